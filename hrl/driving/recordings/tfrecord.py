"""TensorFlow's TFRecord files, read without TensorFlow.

A record is a little-endian uint64 length, its checksum, so many bytes, and their checksum.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hrl.errors import InputError
from hrl.runtime.checks import import_extra

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_AGAIN = "fetch the file again"


def record_offsets(file: Path) -> list[int]:
    """The byte at which each record of a file starts. Only their lengths are read."""
    with _opened(file) as (stream, size):
        if not size:
            raise ValueError("it is empty")
        offsets = []
        while (offset := stream.tell()) < size:
            offsets.append(offset)
            stream.seek(_length(stream, size) + _FOOTER.size, 1)
        return offsets


def read_record(file: Path, offset: int) -> bytes:
    """The content of the record that starts at this byte."""
    with _opened(file) as (stream, size):
        stream.seek(offset)
        data = stream.read(_length(stream, size))
        if (checksum(data),) != _FOOTER.unpack(stream.read(_FOOTER.size)):
            raise ValueError(f"the record at byte {offset:,} is damaged; {_AGAIN}")
        return data


def _length(stream: BinaryIO, size: int) -> int:
    """Read a record's header, and make sure that the file holds all of the record."""
    offset, header = stream.tell(), stream.read(_HEADER.size)
    if len(header) == _HEADER.size:
        length, stated = _HEADER.unpack(header)
        if stated != checksum(header[:8]):
            or_else = ", or it is no uncompressed TFRecord file" * (offset == 0)
            raise ValueError(f"the record at byte {offset:,} is damaged{or_else}; {_AGAIN}")
        if stream.tell() + length + _FOOTER.size <= size:
            return length
    raise ValueError(f"it is cut off within the record at byte {offset:,}; {_AGAIN}")


def checksum(data: bytes) -> int:
    """CRC-32C, rotated and shifted as the format has it."""
    crc = import_extra("google_crc32c", "waymo").value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@contextmanager
def _opened(file: Path) -> Iterator[tuple[BinaryIO, int]]:
    try:
        with file.open("rb") as stream:
            yield stream, file.stat().st_size
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
