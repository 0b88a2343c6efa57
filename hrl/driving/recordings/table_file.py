"""From a table as people save it to columns of text or numbers."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hrl.driving.recordings import limits
from hrl.errors import InputError
from hrl.protocols import Array

_HEAD_BYTES, _HEAD_LINES, _CHUNK_ROWS = 2**16, 50, 200_000
_NO_VALUE = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
# Spaces of every width, and apostrophes. The last is Windows' typographic one, read as Latin-1.
_GROUP_MARK = "[ \u00a0\u2007\u2009\u202f'\u2019\u02bc\x92]"
_MINUS = "\u2212"


def plain(name: object) -> str:
    """A column's name without what people change in it: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


class Sheet:
    """A CSV or Parquet file whose header has been found.

    The header is the line among the first of which `misfit` gives the lowest figure.
    """

    def __init__(self, file: Path, misfit: Callable[[Sequence[str]], float]) -> None:
        self.file = file
        with self._errors():
            if file.stat().st_size > limits.TABLE_BYTES:
                raise ValueError(f"it is larger than the limit of {limits.TABLE_BYTES >> 30} GiB")
            with file.open("rb") as stream:
                self._magic = stream.read(4)
            if self._magic == b"PAR1":
                self.header: list[str] = pq.read_schema(file).names
                return
            lines = re.split("\r\n|\r|\n", self._text(_HEAD_BYTES))[:_HEAD_LINES]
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

    def place(self, line: int) -> str:
        return f"{self.file}, {'row' if self._magic == b'PAR1' else 'line'} {line}"

    def read(self, columns: Mapping[str, str]) -> pd.DataFrame:
        """Those of `columns` that it has, under their keys, indexed by their line."""
        names, places = list(map(plain, self.header)), {}
        for key, name in columns.items():
            if names.count(plain(name)) > 1:
                raise InputError(f"{self.file} has two columns named {name}")
            if plain(name) in names:
                places[key] = names.index(plain(name))
        with self._errors():
            table = self._parquet(places) if self._magic == b"PAR1" else self._csv(places)
        if table.empty:
            raise InputError(f"{self.file} has no rows")
        return table

    def numbers(self, table: pd.DataFrame, names: Mapping[str, str]) -> dict[str, Array]:
        """The columns that `names` has keys for, with NaN where a cell holds no value."""
        texts = {key: table[key] for key in names if not _is_numeric(table[key])}
        values = {key: table[key].to_numpy(float, na_value=np.nan) for key in names.keys() - texts}
        for key, cells in self._with_points(texts, names).items():
            values[key] = _floats(cells)
            wrong = ~cells[np.isnan(values[key])].str.lower().isin(_NO_VALUE)
            self._refuse(texts[key], wrong, f"{names[key]} must be a number")
        return values

    def _with_points(
        self, texts: dict[str, pd.Series], names: Mapping[str, str]
    ) -> dict[str, pd.Series]:
        """A file has one decimal mark. The other mark may only group thousands."""
        texts = {key: _ungrouped(cells.astype("string").fillna("")) for key, cells in texts.items()}

        def having(mark: str, cells: pd.Series) -> pd.Series:
            return cells[cells.str.contains(mark, regex=False)]

        def not_grouping(mark: str, cells: pd.Series) -> pd.Series:
            grouped = rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d+)?"
            return ~having(mark, cells).str.fullmatch(grouped)

        if not (commas := [key for key, cells in texts.items() if len(having(",", cells))]):
            return texts
        sure = {mark: sum(not_grouping(mark, one).sum() for one in texts.values()) for mark in ".,"}
        if not any(sure.values()):
            cells = having(",", texts[commas[0]])
            self._refuse(
                cells, cells != "", "cannot tell whether a comma marks decimals or thousands"
            )
        decimal, other = (",", ".") if sure[","] > sure["."] else (".", ",")
        for key, cells in texts.items():
            reason = f"{names[key]} must have the file's decimal mark {decimal!r}"
            self._refuse(cells, not_grouping(other, cells), reason)
            texts[key] = cells.str.replace(other, "").str.replace(decimal, ".")
        return texts

    def _refuse(self, cells: pd.Series, wrong: pd.Series, reason: str) -> None:
        if wrong.any():
            line = wrong.idxmax()
            raise InputError(f"{self.place(line)}: {reason}, got {str(cells[line])[:40]!r}")

    def _parquet(self, places: Mapping[str, int]) -> pd.DataFrame:
        facts = pq.read_metadata(self.file)
        unpacked = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
        if facts.num_rows > limits.ROWS or unpacked > limits.TABLE_BYTES:
            raise ValueError(f"it is beyond {limits.ROWS:,} rows or {limits.TABLE_BYTES >> 30} GiB")
        stored = pq.read_table(self.file, columns=sorted({self.header[n] for n in places.values()}))
        table = pd.DataFrame({key: stored[self.header[n]].to_pandas() for key, n in places.items()})
        return table.set_axis(table.index + 1)

    def _csv(self, places: Mapping[str, int]) -> pd.DataFrame:
        body = self._text(None)
        if self._lines_above:
            body = re.split("\r\n|\r|\n", body, maxsplit=self._lines_above)[-1]
        if "\0" in body:
            raise ValueError("it holds zero bytes, so it is damaged or no text")
        width, parts, rows = len(self.header), [], 0
        for chunk in pd.read_csv(
            io.BytesIO(b"\n" * self._lines_above + body.encode(errors="replace")),
            sep=self._delimiter,
            names=range(width + 1),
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
            wanted = {width, *places.values(), *(place + 1 for place in places.values())}
            parts.append(chunk[sorted(wanted)].set_axis(chunk.index + 1))
        table = pd.concat(parts).iloc[self._lines_above + 1 :].apply(lambda c: c.str.strip())
        table = table[(table != "").any(axis=1)]
        key = max(places.values(), key=lambda place: len(plain(self.header[place])))
        words = table[key][table[key].str.contains(r"[^\d.,+-]")].unique()
        table = table[~table[key].isin([w for w in words if plain(w) == plain(self.header[key])])]
        overlong = table[width] != ""
        shift = int(overlong.all())  # R writes an index column that has no header
        if not shift:
            self._refuse(table[width], overlong, f"expected {width} cells and no more")
        return pd.DataFrame({key: table[place + shift] for key, place in places.items()})

    def _text(self, most_bytes: int | None) -> str:
        limit = most_bytes or limits.TABLE_BYTES
        if packed := self._magic[:2] == b"\x1f\x8b":
            limit = min(
                limit, max(limits.MAP_BYTES, limits.PACKING_RATIO * self.file.stat().st_size)
            )
        with gzip.open(self.file) if packed else self.file.open("rb") as stream:
            data = bytearray()
            while len(data) < limit and (block := stream.read(min(2**24, limit - len(data)))):
                data += block
            if most_bytes is None and stream.read(1):
                raise ValueError(f"it unpacks to more than its limit of {limit >> 20:,} MiB")
        marked = data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        encoding = "utf-16" if marked else "utf-16-le" if data[1:2] == b"\0" else "utf-8-sig"
        try:
            return codecs.getincrementaldecoder(encoding)().decode(data, most_bytes is None)
        except UnicodeError:
            return data.decode("latin-1")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, EOFError, ValueError, csv.Error, zlib.error, pa.ArrowException) as error:
            raise InputError(f"cannot read {self.file}: {' '.join(str(error).split())}") from error


def _ungrouped(cells: pd.Series) -> pd.Series:
    """Text cells without the spaces or apostrophes that group thousands, and with a plain minus."""
    if not cells.str.contains(f"{_GROUP_MARK}|{_MINUS}").any():
        return cells
    cells = cells.str.replace(_MINUS, "-")
    grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+([.,]\d*)?")
    return cells.mask(grouped, cells.str.replace(_GROUP_MARK, "", regex=True))


def _floats(cells: pd.Series) -> Array:
    """NaN for what is no number. Arrow is ten times as quick, but gives up at the first such."""
    try:
        return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
    except pa.ArrowException:
        return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)


def _is_numeric(cells: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(cells))


def labels(cells: pd.Series) -> Array:
    """Ids or kinds as text, in which `1007`, `1007.0`, `1007,0` and `1 007` are the same."""
    codes, distinct = pd.factorize(cells.astype("string").fillna(""))
    cells = _ungrouped(pd.Series(distinct))
    grouped = cells.str.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+")
    # Beside 999 and 1,001, the id 1,000 is not 1 with three decimals.
    if cells.str.fullmatch(r"\d{1,3}").any() and not cells[grouped].str.endswith("000").all():
        cells = cells.mask(grouped, cells.str.replace("[.,]", "", regex=True))
    texts = [re.sub(r"^\+?(-?\d+)[.,]0*$", r"\1", text) for text in cells]
    return np.array(["" if text.lower() in _NO_VALUE else text for text in texts], object)[codes]
