"""Writing into `out=`: one process at a time, and no file ever half there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from hrl._checks import LOCK_FILE
from hrl.errors import InputError


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which ends with the process. An unused folder goes again."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} exists and is not an empty folder; name another")
    new = [one for one in (folder, *folder.parents) if not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another process is at work in {folder}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):
            for one in new:
                one.rmdir()


def write_whole(file: Path, content: bytes | memoryview) -> None:
    """The old file stays until the new one is on the disk."""
    partial = file.with_name(f"{file.name}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, f"cannot write {file}: {error.strerror}") from error
