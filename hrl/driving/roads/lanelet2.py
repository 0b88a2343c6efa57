"""The reader of Lanelet2 maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import ElementTree

from hrl.driving.recordings import limits
from hrl.driving.recordings.recording import RoadMap
from hrl.driving.roads.georeference import project
from hrl.errors import InputError
from hrl.protocols import Array

_KIND_LETTERS = 40


def read_map(file: str | Path) -> RoadMap:
    """Read an `.osm` map in degrees or an `.osm_xy` map in metres.

    A map in true degrees comes in UTM coordinates. `read_table` and `read_tracks` move it into
    those of their tracks.
    """
    try:
        if Path(file).stat().st_size > limits.MAP_BYTES:
            raise ValueError(f"it is larger than the limit of {limits.MAP_BYTES >> 20} MiB")
        return _parse(ElementTree.parse(file).getroot())
    except KeyError as error:
        raise InputError(f"the map {file} refers to {error}, which it does not hold") from None
    except (OSError, ParseError, ValueError, LookupError) as error:
        raise InputError(f"cannot read the map {file}: {error}") from error


def _parse(root: Element) -> RoadMap:
    nodes, deleted_nodes = _elements(root, "node")
    ways, deleted_ways = _elements(root, "way")
    node_ids = [_refs(way.findall("nd"), deleted_nodes) for way in ways]
    if not nodes or not any(node_ids):
        raise ValueError("it holds no nodes or no ways")
    points, utm_zone = _positions(nodes)
    positions = dict(zip((node.attrib["id"] for node in nodes), points, strict=True))
    if len(positions) < len(nodes):
        raise ValueError("two nodes have the same id")
    lines, kinds = list[Array](), list[str]()
    line_of: dict[str | frozenset[str], int] = {}  # by the id of a way, or those of a split border
    for way, refs in zip(ways, node_ids, strict=True):
        if refs:
            line_of[way.attrib["id"]] = len(lines)
            lines.append(np.array([positions[ref] for ref in refs]))
            kinds.append(_kind(way))
        elif way.find("nd") is not None:
            deleted_ways.add(way.attrib["id"])

    def border(lanelet: Element, role: str) -> int | None:
        """The line of a border; a new one if it is split, and None if it has been deleted."""
        if not (members := [one for one in lanelet.findall("member") if one.get("role") == role]):
            raise ValueError(f"the {role} border of lanelet {lanelet.get('id')} is missing")
        refs = list(dict.fromkeys(_refs(members, deleted_ways)))
        parts = [line_of[ref] for ref in refs]
        if len(parts) < 2:
            return parts[0] if parts else None
        if line_of.setdefault(frozenset(refs), len(lines)) == len(lines):
            lines.append(_joined([lines[part] for part in parts]))
            kinds.append(kinds[parts[0]] if len({kinds[n] for n in parts}) == 1 else "virtual")
        return line_of[frozenset(refs)]

    relations = [one for one in _elements(root, "relation")[0] if _kind(one) == "lanelet"]
    borders = [(border(one, "left"), border(one, "right")) for one in relations]
    lanelets = [(left, right) for left, right in borders if left is not None and right is not None]
    return replace(RoadMap.from_lines(lines, kinds, lanelets), utm_zone=utm_zone)


def _elements(root: Element, tag: str) -> tuple[list[Element], set[str | None]]:
    """The elements of a kind, without those that an editor has marked deleted, and their ids."""
    every = root.findall(tag)
    kept = [one for one in every if one.get("action") != "delete" and one.get("visible") != "false"]
    return kept, {one.get("id") for one in every} - {one.get("id") for one in kept}


def _refs(members: Sequence[Element], deleted: set[str | None]) -> list[str]:
    return [one.attrib["ref"] for one in members if one.attrib["ref"] not in deleted]


def _joined(parts: list[Array]) -> Array:
    """One line from `(points, 2)` parts in any order and direction. It runs as the first does."""
    line, *rest = parts
    while rest:
        ends = np.array([part[[0, -1]] for part in rest])
        gaps = np.linalg.norm(ends[:, :, None] - line[[0, -1]], axis=-1)
        index, its_end, own_end = np.unravel_index(gaps.argmin(), gaps.shape)
        part = rest.pop(index)[:: -1 if its_end else 1]  # from the joint onwards
        part = part[1:] if gaps.min() == 0 else part
        line = np.concatenate([line, part] if own_end else [part[::-1], line])
    return line


def _kind(element: Element) -> str:
    return next(
        (
            tag.get("v", "")[:_KIND_LETTERS]
            for tag in element.findall("tag")
            if tag.get("k") == "type"
        ),
        "",
    )


def _positions(nodes: list[Element]) -> tuple[Array, int | None]:
    """`(nodes, 2)` m, and their UTM zone if they are georeferenced."""
    in_metres = "x" in nodes[0].attrib
    keys = ("x", "y") if in_metres else ("lon", "lat")
    points, utm_zone = np.array([[float(node.attrib[key]) for key in keys] for node in nodes]), None
    if not in_metres:
        points, utm_zone = project(points)
    if not (within := (np.abs(points) <= limits.COORDINATE_M).all(axis=1)).all():
        node = nodes[within.argmin()].get("id")
        raise ValueError(f"node {node} has no position within {limits.COORDINATE_M:g} m")
    return points, utm_zone
