"""A format of track tables is a description: which column holds what, and in which unit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from hrl.driving.recordings import limits
from hrl.driving.recordings.table_file import Sheet, plain
from hrl.errors import InputError
from hrl.runtime.checks import check_choice, check_range

ROLES = (
    *("case", "track", "frame", "time", "kind"),
    *("x", "y", "vx", "vy", "speed", "heading", "length", "width"),
)
_MISSPELT = 0.75  # difflib's similarity, from which on a name is taken for a misspelling
_FOOT_M = 0.3048
UNITS = {  # the first of each is the default
    "length": {"m": 1.0, "ft": _FOOT_M, "cm": 0.01, "mm": 0.001},
    "speed": {"m/s": 1.0, "ft/s": _FOOT_M, "km/h": 1 / 3.6, "mph": 0.44704},
    "angle": {"rad": 1.0, "deg": math.pi / 180},
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
}
_QUANTITIES = {
    **dict.fromkeys(("x", "y", "length", "width"), "length"),
    **dict.fromkeys(("vx", "vy", "speed"), "speed"),
    **{"heading": "angle", "time": "time"},
}


@dataclass(frozen=True)
class TableFormat:
    """What a column map in YAML holds.

    Attributes:
        columns: the header of each role that the table has. It needs `track`, `x`, `y`, and
            `frame` or `time`. Each value of `case` is a recording of its own. `heading` is
            anticlockwise from the x axis.
        units: of `length`, `speed`, `angle` and `time`; by default m, m/s, rad and s.
        frame_rate_hz: of `frame`. It is not needed with `time`.
        position: whether x and y are a vehicle's `centre` or the middle of its `front`.
        obstacles: the values of `kind` that are no vehicles. By default they are known by words
            such as pedestrian and bicycle.
        optional: roles whose columns may be absent.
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
        return {role: name for role, name in self.columns.items() if role not in self.optional}

    def lacking(self, header: Sequence[str]) -> list[str]:
        names = set(map(plain, header))
        return [str(name) for name in self.required.values() if plain(name) not in names]

    def to_si(self, role: str) -> float:
        """The factor from the table's unit to metres, seconds and radians."""
        quantity = _QUANTITIES.get(role, "")
        return UNITS[quantity][self.units[quantity]] if quantity in self.units else 1.0


def _columns(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


_INTERACTION = _columns(
    "track=track_id frame=frame_id time=timestamp_ms kind=agent_type x=x y=y vx=vx vy=vy"
)
_AT_10_HZ: Any = {"units": {"time": "ms"}, "frame_rate_hz": 10, "optional": ("time", "kind")}
_BOXES = _columns("heading=psi_rad length=length width=width")
_LEVELX = "track=trackId frame=frame x=xCenter y=yCenter vx=xVelocity vy=yVelocity heading=heading"
_HIGHD = "track=id frame=frame x=x y=y vx=xVelocity vy=yVelocity"
_NGSIM = "track=Vehicle_ID frame=Frame_ID time=Global_Time x=Local_X y=Local_Y speed=v_Vel"
_ARGOVERSE = "track=track_id frame=timestep kind=object_type x=position_x y=position_y"

LEVELX = TableFormat(
    _columns(f"{_LEVELX} length=length width=width"),
    "levelx",
    units={"angle": "deg"},
    frame_rate_hz=25,
)
HIGHD = TableFormat(_columns(f"{_HIGHD} length=width width=height"), "highd", frame_rate_hz=25)

# The first that fits a header is taken, so each stands before those that it includes.
FORMATS = (
    TableFormat(_INTERACTION | _BOXES | {"case": "case_id"}, "interaction_v1.2", **_AT_10_HZ),
    TableFormat(_INTERACTION | _BOXES, "interaction", **_AT_10_HZ),
    LEVELX,
    TableFormat(
        _columns(f"{_NGSIM} length=v_Length width=v_Width case=Location"),
        "ngsim",
        units={"length": "ft", "speed": "ft/s", "time": "ms"},
        frame_rate_hz=10,
        position="front",
        optional=("time", "case"),
    ),
    TableFormat(
        _columns(f"{_ARGOVERSE} vx=velocity_x vy=velocity_y heading=heading"),
        "argoverse2",
        frame_rate_hz=10,
    ),
    HIGHD,
)
PEDESTRIANS = TableFormat(_INTERACTION, "interaction_pedestrians", **_AT_10_HZ)


def read_column_map(file: str | Path) -> TableFormat:
    """A YAML file with the attributes of `TableFormat` as its keys."""
    try:
        return TableFormat(**yaml.safe_load(Path(file).read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, InputError) as error:
        raise InputError(f"the column map {file}: {error}") from None


def nearest_format(file: Path, columns: TableFormat | None) -> tuple[Sheet, TableFormat]:
    """A file's header, and the format of which it lacks the least. Only its start is read."""
    known = (PEDESTRIANS,) if file.name.lower().startswith("pedestrian") else ()
    forms = (*FORMATS, *known) if columns is None else (columns,)

    def misfit(form: TableFormat, header: Sequence[str]) -> float:
        return len(form.lacking(header)) / len(form.required)

    sheet = Sheet(file, lambda header: min(misfit(form, header) for form in forms))
    return sheet, min(forms, key=lambda form: misfit(form, sheet.header))


def open_table(file: Path, columns: TableFormat | None) -> tuple[Sheet, TableFormat]:
    """A file's header and format. A file that lacks a column is refused."""
    sheet, form = nearest_format(file, columns)
    if lacking := form.lacking(sheet.header):
        hint = "; describe another format with data.columns=MAP.yaml" * (columns is None)
        raise InputError(
            f"{file} lacks the column {', '.join(lacking)} of the format {form.name}; "
            f"its header has {', '.join(sheet.header)[:300]!r}{hint}"
        )
    return sheet, form


def resembles(header: Sequence[str], form: TableFormat) -> bool:
    """Whether a header seems meant for this format, with some columns misspelt or missing.

    It does if it has three of id, time, x and y, or two of them and enough columns for the rest.
    """
    names = list(map(plain, header))
    found = {
        "time" if role == "frame" else role
        for role, name in form.columns.items()
        if get_close_matches(plain(name), names, 1, _MISSPELT)
    }
    essentials = len(found & {"track", "time", "x", "y"})
    return essentials >= 3 or (essentials == 2 and len(header) >= len(form.required))


def has_cases(form: TableFormat) -> bool:
    """Whether a file of this format may hold several recordings."""
    return form.name == "ngsim" or "case" in form.required
