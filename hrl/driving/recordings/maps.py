"""Lanelet2 maps, as the INTERACTION data set ships them."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pyproj
from defusedxml import ElementTree

from hrl.driving.recordings import limits
from hrl.driving.recordings.recording import RoadMap
from hrl.driving.recordings.tables import location_of
from hrl.errors import InputError
from hrl.protocols import Array

_KIND_LETTERS = 40


def find_map(data_path: str | Path) -> Path | None:
    """The map named after a location's folder, or else after a file that holds its cases.

    It lies in that folder, or in a `maps` folder up to two above.
    """
    path = Path(data_path).absolute()
    location = path if path.is_dir() else path.parent
    folders = [location, *(parent / "maps" for parent in [location, *location.parents][:3])]
    names = [location.name, location_of(path, has_cases=True)]
    candidates = (
        folder / f"{name}{suffix}"
        for folder in folders
        for name in names
        for suffix in (".osm", ".osm_xy")
    )
    return next((file for file in candidates if file.is_file()), None)


def read_map(file: str | Path) -> RoadMap:
    """Read an `.osm` map in degrees or an `.osm_xy` map in metres."""
    try:
        if Path(file).stat().st_size > limits.MAP_BYTES:
            raise ValueError(f"it is larger than the limit of {limits.MAP_BYTES >> 20} MiB")
        return _parse(ElementTree.parse(file).getroot())
    except KeyError as error:
        raise InputError(f"the map {file} refers to {error}, which it does not hold") from None
    except (OSError, ParseError, ValueError, LookupError) as error:
        raise InputError(f"cannot read the map {file}: {error}") from error


def _parse(root: Element) -> RoadMap:
    nodes = root.findall("node")
    ways = [way for way in root.findall("way") if way.find("nd") is not None]
    if not nodes or not ways:
        raise ValueError("it holds no nodes or no ways")
    positions = dict(zip((node.attrib["id"] for node in nodes), _project(nodes), strict=True))
    if len(positions) < len(nodes):
        raise ValueError("two nodes have the same id")
    lines = [np.array([positions[nd.attrib["ref"]] for nd in way.findall("nd")]) for way in ways]
    line_of = {way.attrib["id"]: index for index, way in enumerate(ways)}
    lanelets = []
    for relation in root.findall("relation"):
        if _kind(relation) == "lanelet":
            refs = {part.get("role"): part.attrib["ref"] for part in relation.findall("member")}
            lanelets.append((line_of[refs["left"]], line_of[refs["right"]]))
    return RoadMap.from_lines(lines, [_kind(way) for way in ways], lanelets)


def _kind(element: Element) -> str:
    return next(
        (
            tag.get("v", "")[:_KIND_LETTERS]
            for tag in element.findall("tag")
            if tag.get("k") == "type"
        ),
        "",
    )


def _project(nodes: list[Element]) -> Array:
    in_metres = "x" in nodes[0].attrib
    keys = ("x", "y") if in_metres else ("lon", "lat")
    points = np.array([[float(node.attrib[key]) for key in keys] for node in nodes])
    if not in_metres:
        # The data set places its maps near latitude and longitude 0, which is in UTM zone 31.
        utm = pyproj.Proj(proj="utm", zone=31, ellps="WGS84")
        points = np.column_stack(utm(points[:, 0], points[:, 1])) - utm(0.0, 0.0)
    if not (within := (np.abs(points) <= limits.COORDINATE_M).all(axis=1)).all():
        node = nodes[within.argmin()].get("id")
        raise ValueError(f"node {node} has no position within {limits.COORDINATE_M:g} m")
    return points
