"""Track files of the INTERACTION data set, in its v1.0 layout."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving.recordings.recording import Recording, RoadMap
from hrl.driving.traffic import TICK_S
from hrl.errors import InputError

_COLUMNS = ("track_id", "frame_id", "x", "y", "vx", "vy", "psi_rad", "length", "width")


def find_track_files(path: str | Path) -> dict[int, Path]:
    """The track files of a location's folder, or the one file named, by recording number."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    files: dict[int, Path] = {}
    for file in sorted(path.glob("vehicle_tracks_*.csv")) if path.is_dir() else [path]:
        if (other := files.setdefault(_number(file), file)) != file:
            raise InputError(f"{other} and {file} are both recording {_number(file)}")
    if not files:
        locations = sorted({str(file.parent) for file in path.glob("*/vehicle_tracks_*.csv")})
        hint = f"; name one location, such as {locations[0]}" if locations else ""
        raise InputError(f"{path} holds no vehicle_tracks_NNN.csv{hint}")
    return dict(sorted(files.items()))


def read_tracks(file: str | Path, road_map: RoadMap | None = None) -> Recording:
    """Read a track file. Its number is the last one in its name or 0, its location its folder."""
    file = Path(file)
    try:
        table = pd.read_csv(
            file, skip_blank_lines=False, index_col=False, keep_default_na=False, na_values=[""]
        ).dropna(how="all")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file} as CSV: {str(error).strip()}") from error
    if missing := [name for name in _COLUMNS if name not in table]:
        found = ", ".join(table.columns)
        raise InputError(f"{file} lacks the column {', '.join(missing)}; its header has {found}")
    if "case_id" in table:
        raise InputError(f"{file} has a case_id column: the v1.2 layout is not supported")
    values = {name: _numbers(file, table, name) for name in _COLUMNS}
    if "timestamp_ms" in table:
        _check_frame_rate(file, values["frame_id"], _numbers(file, table, "timestamp_ms"))
    values["frame"], values["heading"] = values["frame_id"], values["psi_rad"]
    values["speed"] = np.hypot(values["vx"], values["vy"])
    try:
        return Recording.from_rows(_number(file), values, road_map, file.absolute().parent.name)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _check_frame_rate(file: Path, frames: np.ndarray, timestamps_ms: np.ndarray) -> None:
    if len(frames) and np.ptp(frames):
        frame_ms = np.ptp(timestamps_ms) / np.ptp(frames)
        if abs(frame_ms - 1000 * TICK_S) > 1:
            raise InputError(
                f"{file}: expected a frame every 100 ms, got one every {frame_ms:g} ms"
            )


def _number(file: Path) -> int:
    numbers = re.findall(r"\d+", file.stem)
    return int(numbers[-1]) if numbers else 0


def _numbers(file: Path, table: pd.DataFrame, name: str) -> np.ndarray:
    values = pd.to_numeric(table[name], errors="coerce").to_numpy(float)
    wrong, wanted = ~np.isfinite(values), "a finite number"
    if name.endswith("_id"):
        wrong, wanted = wrong | (values != np.round(values)), "a whole number"
    if wrong.any():
        row = int(wrong.argmax())
        line, cell = table.index[row] + 2, table[name].iloc[row]
        got = "an empty cell" if pd.isna(cell) else repr(str(cell))
        raise InputError(f"{file}, line {line}: {name} must be {wanted}, got {got}")
    return values
