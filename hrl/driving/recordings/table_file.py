"""`TableFile`: reads columns of numbers and labels from a CSV or Parquet file.

It accepts files as people and spreadsheets save them: in several encodings, with various
separators, decimal marks and thousands marks, with title lines, and compressed with gzip.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import is_numeric_dtype

from hrl.driving.recordings import limits
from hrl.errors import InputError
from hrl.protocols import Array

_HEAD_BYTES, _HEAD_LINES, _CHUNK_ROWS = 2**16, 50, 200_000
_NO_VALUE = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
# Spaces of every width, and apostrophes. The last is Windows' typographic one, read as Latin-1.
_GROUP_MARK = "[ \u00a0\u2007\u2009\u202f'\u2019\u02bc\x92]"
_MINUS = "\u2212"
# Among all that chardet knows, a table's few letters often suggest a wrong code page.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "latin-1")


def decode_text(data: bytes | bytearray) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, and turn every kind of line end into a newline.

    What cannot be decoded, such as a character that the end of `data` cuts in two, becomes U+FFFD.
    """
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return io.TextIOWrapper(io.BytesIO(data), found["encoding"], errors="replace").read()


def normalize_name(name: object) -> str:
    """Reduce a column's name to its letters and digits, in lower case, for comparing names."""
    return _letters_and_digits(str(name))


@lru_cache(maxsize=4096)  # finding a header compares the same names thousands of times
def _letters_and_digits(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


class TableFile:
    """A CSV or Parquet file. Opening it finds the header, and reads only the file's start.

    Args:
        file: the file. Its kind is told from its first bytes, not from its name.
        misfit: scores how badly a list of names fits the expected header. Of a CSV file's first
            50 lines, each split at each possible separator, the lowest score is the header.

    Attributes:
        header: the names of the columns, as the file writes them.
    """

    def __init__(self, file: Path, misfit: Callable[[Sequence[str]], float]) -> None:
        self.file = file
        with self._as_input_errors():
            if file.stat().st_size > limits.TABLE_BYTES:
                raise ValueError(f"it is larger than the limit of {limits.TABLE_BYTES >> 30} GiB")
            with file.open("rb") as stream:
                magic = stream.read(4)
            self._is_parquet, self._is_gzip = magic == b"PAR1", magic[:2] == b"\x1f\x8b"
            if self._is_parquet:
                self.header: list[str] = pq.read_schema(file).names
                return
            lines = self._read_text(_HEAD_BYTES).split("\n")[:_HEAD_LINES]
            candidates = [
                (next(csv.reader([line], delimiter=mark, skipinitialspace=True)), number, mark)
                for number, line in enumerate(lines)
                for mark in ",;\t|"
                if line.strip()
            ]
            if not candidates:
                raise ValueError("it is empty")
        best = min(candidates, key=lambda one: (misfit(one[0]), one[1], -len(one[0])))
        self.header, self._lines_above, self._delimiter = best

    def locate(self, line: int) -> str:
        """The file and the line, for the start of an error message."""
        return f"{self.file}, {'row' if self._is_parquet else 'line'} {line}"

    def read(self, columns: Mapping[str, str]) -> pd.DataFrame:
        """Read some columns. A CSV file's cells stay text; `numbers` and `as_labels` parse them.

        Args:
            columns: the name in the header for each wanted key. Absent columns are left out.

        Returns:
            A column for each key, indexed by the line in the file, from 1.
        """
        names, positions = list(map(normalize_name, self.header)), {}
        for key, name in columns.items():
            if names.count(normalize_name(name)) > 1:
                raise InputError(f"{self.file} has two columns named {name}")
            if normalize_name(name) in names:
                positions[key] = names.index(normalize_name(name))
        with self._as_input_errors():
            table = (self._read_parquet if self._is_parquet else self._read_csv)(positions)
        if table.empty:
            raise InputError(f"{self.file} has no rows")
        return table

    def numbers(self, table: pd.DataFrame, names: Mapping[str, str]) -> dict[str, Array]:
        """Parse columns as floats, and refuse a cell that is neither a number nor a missing value.

        Args:
            table: what `read` returned.
            names: the keys to parse, each with the name by which error messages call it.

        Returns:
            A `(rows,)` array for each key, with NaN for missing values.
        """
        texts = {key: table[key] for key in names if not is_numeric_dtype(table[key])}
        values = {key: table[key].to_numpy(float, na_value=np.nan) for key in names.keys() - texts}
        for key, cells in self._with_decimal_points(texts, names).items():
            values[key] = _parse_floats(cells)
            wrong = ~cells[np.isnan(values[key])].str.lower().isin(_NO_VALUE)
            self._refuse(texts[key], wrong, f"{names[key]} must be a number")
        return values

    def _with_decimal_points(
        self, texts: dict[str, pd.Series], names: Mapping[str, str]
    ) -> dict[str, pd.Series]:
        """Rewrite numbers with a decimal point. A file may have only one decimal mark."""
        texts = {key: _without_group_marks(cells) for key, cells in texts.items()}

        def containing(mark: str, cells: pd.Series) -> pd.Series:
            return cells[cells.str.contains(mark, regex=False)]

        def not_grouping(mark: str, cells: pd.Series) -> pd.Series:
            grouped = rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d+)?"
            return ~containing(mark, cells).str.fullmatch(grouped)

        if not (commas := [key for key, cells in texts.items() if len(containing(",", cells))]):
            return texts
        # A mark that cannot be grouping thousands is a vote for it as the decimal mark.
        votes = {m: sum(not_grouping(m, cells).sum() for cells in texts.values()) for m in ".,"}
        if not any(votes.values()):
            cells = containing(",", texts[commas[0]])
            reason = "cannot tell whether a comma marks decimals or thousands"
            self._refuse(cells, cells != "", reason)
        decimal, other = (",", ".") if votes[","] > votes["."] else (".", ",")
        for key, cells in texts.items():
            reason = f"{names[key]} must have the file's decimal mark {decimal!r}"
            self._refuse(cells, not_grouping(other, cells), reason)
            texts[key] = cells.str.replace(other, "").str.replace(decimal, ".")
        return texts

    def _refuse(self, cells: pd.Series, wrong: pd.Series, reason: str) -> None:
        """Raise an error that names the first cell that `wrong` marks, if there is one."""
        if wrong.any():
            line = wrong.idxmax()
            raise InputError(f"{self.locate(line)}: {reason}, got {str(cells[line])[:40]!r}")

    def _read_parquet(self, positions: Mapping[str, int]) -> pd.DataFrame:
        meta = pq.read_metadata(self.file)
        unpacked = sum(meta.row_group(n).total_byte_size for n in range(meta.num_row_groups))
        if meta.num_rows > limits.ROWS or unpacked > limits.TABLE_BYTES:
            raise ValueError(f"it is beyond {limits.ROWS:,} rows or {limits.TABLE_BYTES >> 30} GiB")
        names = {key: self.header[n] for key, n in positions.items()}
        stored = pq.read_table(self.file, columns=sorted(set(names.values())))
        table = pd.DataFrame({key: stored[name].to_pandas() for key, name in names.items()})
        return table.set_axis(table.index + 1)

    def _read_csv(self, positions: Mapping[str, int]) -> pd.DataFrame:
        body = self._read_text(None).split("\n", self._lines_above)[-1]
        if "\0" in body:
            raise ValueError("it holds zero bytes, so it is damaged or no text")
        width, parts, rows = len(self.header), [], 0
        for chunk in pd.read_csv(
            io.BytesIO(b"\n" * self._lines_above + body.encode()),
            sep=self._delimiter,
            names=range(width + 1),  # one more, to catch rows with a surplus cell
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=_CHUNK_ROWS,
        ):
            if not isinstance(chunk.index, pd.RangeIndex):  # pandas has taken surplus cells for one
                raise ValueError(f"its header, at line {self._lines_above + 1}, has a stray quote")
            if (rows := rows + len(chunk)) > limits.ROWS:
                raise ValueError(f"it has more rows than the limit of {limits.ROWS:,}")
            wanted = {width, *positions.values(), *(n + 1 for n in positions.values())}
            parts.append(chunk[sorted(wanted)].set_axis(chunk.index + 1))
        table = pd.concat(parts).iloc[self._lines_above + 1 :].apply(lambda c: c.str.strip())
        table = table[(table != "").any(axis=1)]
        # Concatenated files repeat the header. The longest name is the least likely to be a value.
        names = [normalize_name(name) for name in self.header]
        probe = max(positions.values(), key=lambda n: len(names[n]))
        words = table[probe][table[probe].str.contains(r"[^\d.,+-]")].unique()
        table = table[~table[probe].isin([w for w in words if normalize_name(w) == names[probe]])]
        overlong = table[width] != ""
        shift = int(overlong.all())  # R writes an index column that has no header
        if not shift:
            self._refuse(table[width], overlong, f"expected {width} cells and no more")
        return pd.DataFrame({key: table[n + shift] for key, n in positions.items()})

    def _read_text(self, max_bytes: int | None) -> str:
        """The start of the file or, with `None`, all of it."""
        limit = max_bytes or limits.TABLE_BYTES
        if self._is_gzip:
            by_ratio = limits.PACKING_RATIO * self.file.stat().st_size
            limit = min(limit, max(limits.UNPACKED_BYTES, by_ratio))
        with gzip.open(self.file) if self._is_gzip else self.file.open("rb") as stream:
            data = bytearray()
            while len(data) < limit and (block := stream.read(min(2**24, limit - len(data)))):
                data += block
            if max_bytes is None and stream.read(1):
                raise ValueError(f"it unpacks to more than its limit of {limit >> 20:,} MiB")
        return decode_text(data)

    @contextmanager
    def _as_input_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, EOFError, ValueError, csv.Error, zlib.error, pa.ArrowException) as error:
            raise InputError(f"cannot read {self.file}: {' '.join(str(error).split())}") from error


def _without_group_marks(cells: pd.Series) -> pd.Series:
    """Cells as text, with an ASCII minus and no spaces or apostrophes between thousands."""
    cells = cells.astype("string").fillna("")
    if not cells.str.contains(f"{_GROUP_MARK}|{_MINUS}").any():
        return cells
    cells = cells.str.replace(_MINUS, "-")
    grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+([.,]\d*)?")
    return cells.mask(grouped, cells.str.replace(_GROUP_MARK, "", regex=True))


def _parse_floats(cells: pd.Series) -> Array:
    """NaN stands for a cell that is no number. Arrow is ten times as fast, but stops at one."""
    try:
        return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
    except pa.ArrowException:
        return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)


def as_labels(cells: pd.Series) -> Array:
    """Parse ids or kinds as text, so that `1007`, `1007.0`, `1007,0` and `1 007` are the same."""
    codes, distinct = pd.factorize(cells.astype("string").fillna(""))
    cells = _without_group_marks(pd.Series(distinct))
    grouped = cells.str.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+")
    # Beside 999 and 1,001, the id 1,000 is not 1 with three decimals.
    if cells.str.fullmatch(r"\d{1,3}").any() and not cells[grouped].str.endswith("000").all():
        cells = cells.mask(grouped, cells.str.replace("[.,]", "", regex=True))
    texts = [re.sub(r"^\+?(-?\d+)[.,]0*$", r"\1", text) for text in cells]
    return np.array(["" if text.lower() in _NO_VALUE else text for text in texts], object)[codes]
