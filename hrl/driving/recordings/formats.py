"""`TableFormat`: which column of a track file holds what, and in which unit.

This module defines the formats of INTERACTION, levelX, NGSIM and Argoverse 2, recognises them by a
file's header, and reads a user's own format from a column map.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from hrl.driving.recordings import limits
from hrl.driving.recordings.table_file import TableFile, decode_text, normalize_name
from hrl.errors import InputError
from hrl.runtime.checks import check_choice, check_range

ROLES = {  # what a column can hold, and the key of `UNITS` that applies to it
    **dict.fromkeys(("case", "track", "frame", "kind"), ""),
    **dict.fromkeys(("x", "y", "length", "width"), "length"),
    **dict.fromkeys(("vx", "vy", "speed"), "speed"),
    **{"heading": "angle", "time": "time"},
}
_MISSPELT = 0.75  # the least similarity, as difflib measures it, of a misspelt name
_FOOT_M = 0.3048
UNITS = {  # the first of each is the default
    "length": {"m": 1.0, "ft": _FOOT_M, "cm": 0.01, "mm": 0.001},
    "speed": {"m/s": 1.0, "ft/s": _FOOT_M, "km/h": 1 / 3.6, "mph": 0.44704},
    "angle": {"rad": 1.0, "deg": math.pi / 180},
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
}


@dataclass(frozen=True)
class TableFormat:
    """The columns and units of a track file. A column map is a YAML file with these keys.

    Attributes:
        columns: the name in the header for each role that the table has. The roles `track`, `x`,
            `y`, and `frame` or `time`, are needed. The others are `case`, `kind`, `vx`, `vy`,
            `speed`, `heading`, `length` and `width`. Each value of `case` is a recording of its
            own. `heading` is anticlockwise from the x axis.
        name: the format's name in messages.
        units: the units of `length` (m, ft, cm, mm), `speed` (m/s, ft/s, km/h, mph), `angle`
            (rad, deg) and `time` (s, ms, us, ns). The first of each is the default.
        frame_rate_hz: the rate at which `frame` counts. It is not needed with `time`.
        position: whether x and y are a vehicle's `centre` or the middle of its `front`.
        obstacles: the values of `kind` that are not vehicles. By default they are recognised by
            words such as pedestrian and bicycle.
        optional: the roles whose columns may be absent.
    """

    columns: Mapping[str, str]
    name: str = "column map"
    _: KW_ONLY
    units: Mapping[str, str] = field(default_factory=dict)
    frame_rate_hz: float | None = None
    position: str = "centre"
    obstacles: Sequence[str] | None = None
    optional: Sequence[str] = ()

    def __post_init__(self) -> None:
        for key, kinds in {"columns": Mapping, "units": Mapping, "optional": list | tuple}.items():
            if not isinstance(getattr(self, key), kinds):
                raise InputError(f"{key} has the wrong form: {getattr(self, key)!r}")
        if not isinstance(self.obstacles, list | tuple | None):
            raise InputError(f"obstacles must be a list, got {self.obstacles!r}")
        for role in self.columns:
            check_choice("a key of columns", role, ROLES)
        for quantity, unit in self.units.items():
            check_choice("a key of units", quantity, UNITS)
            check_choice(f"the unit of {quantity}", unit, list(UNITS[quantity]))
        check_choice("position", self.position, ("centre", "front"))
        needed = ["track", "x", "y", "frame" if "time" not in self.required else "time"]
        needed += ["vx", "vy"] if {"vx", "vy"} & set(self.columns) else []
        if missing := [role for role in needed if role not in self.columns]:
            raise InputError(f"columns must name {', '.join(missing)}")
        if self.frame_rate_hz is not None or "time" not in self.required:
            check_range("frame_rate_hz", self.frame_rate_hz, *limits.FRAME_RATES_HZ)  # type: ignore[arg-type]

    @property
    def required(self) -> dict[str, str]:
        """The entries of `columns` that are not `optional`."""
        return {role: name for role, name in self.columns.items() if role not in self.optional}

    def lacking(self, header: Sequence[str]) -> list[str]:
        """Compare a header with this format, ignoring letter case, spaces and punctuation.

        Args:
            header: the names of a table's columns.

        Returns:
            The names of the required columns that it lacks.
        """
        names = set(map(normalize_name, header))
        return [str(one) for one in self.required.values() if normalize_name(one) not in names]

    def to_si(self, role: str) -> float:
        """Get the factor from a column's unit to m, m/s, radians or s.

        Args:
            role: the column's role, such as `x`. A role without a unit has the factor 1.
        """
        quantity = ROLES.get(role, "")
        return UNITS[quantity][self.units[quantity]] if quantity in self.units else 1.0


def _columns(text: str) -> dict[str, str]:
    """Turn `"role=name role=name"` into a `TableFormat.columns`."""
    return dict(pair.split("=") for pair in text.split())


# INTERACTION gives `_POINTS` for every road user, and `_BOXES` for vehicles too.
_POINTS = _columns(
    "track=track_id frame=frame_id time=timestamp_ms kind=agent_type x=x y=y vx=vx vy=vy"
)
_AT_10_HZ: Any = {"units": {"time": "ms"}, "frame_rate_hz": 10, "optional": ("time", "kind")}
_BOXES = _columns("heading=psi_rad length=length width=width")
_LEVELX = "track=trackId frame=frame x=xCenter y=yCenter vx=xVelocity vy=yVelocity heading=heading"
_HIGHD = "track=id frame=frame x=x y=y vx=xVelocity vy=yVelocity"
_NGSIM = "track=Vehicle_ID frame=Frame_ID time=Global_Time x=Local_X y=Local_Y speed=v_Vel"
_ARGOVERSE = "track=track_id frame=timestep kind=object_type x=position_x y=position_y"

INTERACTION = TableFormat(_POINTS | _BOXES, "interaction", **_AT_10_HZ)
LEVELX = TableFormat(
    _columns(f"{_LEVELX} length=length width=width"),
    "levelx",
    units={"angle": "deg"},
    frame_rate_hz=25,
)
HIGHD = TableFormat(_columns(f"{_HIGHD} length=width width=height"), "highd", frame_rate_hz=25)
ARGOVERSE = TableFormat(
    _columns(f"{_ARGOVERSE} vx=velocity_x vy=velocity_y heading=heading"),
    "argoverse2",
    frame_rate_hz=10,
)

# The first format that fits a header is taken, so each precedes those with fewer of its columns.
FORMATS = (
    TableFormat(_POINTS | _BOXES | {"case": "case_id"}, "interaction_v1.2", **_AT_10_HZ),
    INTERACTION,
    LEVELX,
    TableFormat(
        _columns(f"{_NGSIM} length=v_Length width=v_Width case=Location"),
        "ngsim",
        units={"length": "ft", "speed": "ft/s", "time": "ms"},
        frame_rate_hz=10,
        position="front",
        optional=("time", "case"),
    ),
    ARGOVERSE,
    HIGHD,
)
PEDESTRIANS = TableFormat(_POINTS, "interaction_pedestrians", **_AT_10_HZ)


def read_column_map(file: str | Path) -> TableFormat:
    """Read the description of a table format from a YAML file.

    Args:
        file: the column map. Its keys are the attributes of `TableFormat`.

    Raises:
        InputError: if the file cannot be read, or describes no valid format.
    """
    try:
        return TableFormat(**yaml.safe_load(decode_text(Path(file).read_bytes())))
    except (OSError, yaml.YAMLError, TypeError, InputError) as error:
        raise InputError(f"the column map {file}: {error}") from None


def nearest_format(file: Path, columns: TableFormat | None) -> tuple[TableFile, TableFormat]:
    """Open a file, and find the format with the smallest share of columns missing from it.

    If `columns` is given, it is the only format that is tried.
    """
    known = (PEDESTRIANS,) if file.name.lower().startswith("pedestrian") else ()
    candidates = (*FORMATS, *known) if columns is None else (columns,)

    def misfit(form: TableFormat, header: Sequence[str]) -> float:
        return len(form.lacking(header)) / len(form.required)

    source = TableFile(file, lambda header: min(misfit(form, header) for form in candidates))
    return source, min(candidates, key=lambda form: misfit(form, source.header))


def open_table(file: Path, columns: TableFormat | None) -> tuple[TableFile, TableFormat]:
    """Open a file and find its format. It is an `InputError` if a required column is missing."""
    source, form = nearest_format(file, columns)
    if lacking := form.lacking(source.header):
        hint = "; describe another format with data.columns=MAP.yaml" * (columns is None)
        raise InputError(
            f"{file} lacks the column {', '.join(lacking)} of the format {form.name}; "
            f"its header has {', '.join(source.header)[:300]!r}{hint}"
        )
    return source, form


def resembles(header: Sequence[str], form: TableFormat) -> bool:
    """Whether a header seems meant for this format, with some columns misspelt or missing.

    It does if it has three of id, time, x and y, or two of them and enough columns for the rest.
    """
    names = list(map(normalize_name, header))
    found = {
        "time" if role == "frame" else role
        for role, name in form.columns.items()
        if get_close_matches(normalize_name(name), names, 1, _MISSPELT)
    }
    essentials = len(found & {"track", "time", "x", "y"})
    return essentials >= 3 or (essentials == 2 and len(header) >= len(form.required))


def has_cases(form: TableFormat) -> bool:
    """Whether a file of this format may hold several recordings."""
    return form.name == "ngsim" or "case" in form.required
