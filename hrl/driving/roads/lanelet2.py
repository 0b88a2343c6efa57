"""`read_map`: the reader of Lanelet2 maps.

A map is OpenStreetMap XML. A node is a point, a way is a line through nodes, and a relation of the
type `lanelet` names the ways that are a lane's left and right border.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import ElementTree

from hrl.driving.roads.georeference import project_to_utm
from hrl.driving.roads.road_map import MAX_COORDINATE_M, RoadMap
from hrl.driving.roads.traffic_rules import crossings_of, lanelet_rules
from hrl.errors import InputError
from hrl.protocols import Array

_MAX_FILE_BYTES = 2**27
_MAX_KIND_LETTERS = 40


def read_map(file: str | Path) -> RoadMap:
    """Read a Lanelet2 map.

    Args:
        file: an `.osm` map in degrees, or an `.osm_xy` map in metres.

    Returns:
        The map in metres. A map in true degrees comes in UTM coordinates; `read_table` and
        `read_tracks` move it into those of their tracks.

    Raises:
        InputError: if the file is missing, damaged, or larger than 128 MiB.
    """
    try:
        if Path(file).stat().st_size > _MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB")
        return _parse(ElementTree.parse(file).getroot())
    except KeyError as error:
        raise InputError(f"the map {file} refers to {error}, which it does not hold") from None
    except (OSError, ParseError, ValueError, LookupError) as error:
        raise InputError(f"cannot read the map {file}: {error}") from error


def _parse(root: Element) -> RoadMap:
    nodes, deleted_nodes = _live_elements(root, "node")
    ways, deleted_ways = _live_elements(root, "way")
    node_ids = [_live_refs(way.findall("nd"), deleted_nodes) for way in ways]
    if not nodes or not any(node_ids):
        raise ValueError("it holds no nodes or no ways")
    points, utm_zone = _positions(nodes)
    positions = dict(zip((node.attrib["id"] for node in nodes), points, strict=True))
    if len(positions) < len(nodes):
        raise ValueError("two nodes have the same id")
    lines, kinds, crossings = list[Array](), list[str](), list[tuple[bool, bool]]()
    line_of: dict[str | frozenset[str], int] = {}  # by the id of a way, or those of a split border
    for way, refs in zip(ways, node_ids, strict=True):
        if refs:
            line_of[way.attrib["id"]] = len(lines)
            lines.append(np.array([positions[ref] for ref in refs]))
            kinds.append(_kind(way))
            crossings.append(crossings_of(way))
        elif way.find("nd") is not None:
            deleted_ways.add(way.attrib["id"])

    def border(lanelet: Element, role: str) -> int | None:
        """The line of a border; a new one if it is split, and None if it has been deleted."""
        if not (members := lanelet.findall(f"member[@role='{role}']")):
            raise ValueError(f"the {role} border of lanelet {lanelet.get('id')} is missing")
        refs = list(dict.fromkeys(_live_refs(members, deleted_ways)))
        parts = [line_of[ref] for ref in refs]
        if len(parts) < 2:
            return parts[0] if parts else None
        if line_of.setdefault(frozenset(refs), len(lines)) == len(lines):
            lines.append(_join_lines([lines[part] for part in parts]))
            kinds.append(kinds[parts[0]] if len({kinds[n] for n in parts}) == 1 else "virtual")
            crossings.append((all(all(crossings[n]) for n in parts),) * 2)
        return line_of[frozenset(refs)]

    relations = _live_elements(root, "relation")[0]
    lanelets: dict[Element, tuple[int, int]] = {}
    for one in relations:
        if _kind(one) == "lanelet":
            left, right = border(one, "left"), border(one, "right")
            if left is not None and right is not None:
                lanelets[one] = left, right
    whole_ways = {ref: line for ref, line in line_of.items() if isinstance(ref, str)}
    return replace(
        RoadMap.from_lines(lines, kinds, list(lanelets.values())),
        utm_zone=utm_zone,
        crossings=np.array(crossings),
        rules=lanelet_rules(list(lanelets), relations, ways, whole_ways),
    )


def _live_elements(root: Element, tag: str) -> tuple[list[Element], set[str | None]]:
    """The elements with this tag that are not marked deleted, and the ids of those that are."""
    every = root.findall(tag)
    kept = [one for one in every if one.get("action") != "delete" and one.get("visible") != "false"]
    return kept, {one.get("id") for one in every} - {one.get("id") for one in kept}


def _live_refs(members: Sequence[Element], deleted: set[str | None]) -> list[str]:
    return [one.attrib["ref"] for one in members if one.attrib["ref"] not in deleted]


def _join_lines(parts: list[Array]) -> Array:
    """Join `(points, 2)` parts, in any order and direction, into a line that runs as the first."""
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
    """The value of an element's `type` tag, or "" if it has none."""
    tag = element.find("tag[@k='type']")
    return "" if tag is None else tag.get("v", "")[:_MAX_KIND_LETTERS]


def _positions(nodes: list[Element]) -> tuple[Array, int | None]:
    """`(nodes, 2)` m, and their UTM zone if they are georeferenced."""
    in_metres = "x" in nodes[0].attrib
    keys = ("x", "y") if in_metres else ("lon", "lat")
    given = np.array([[float(node.attrib[key]) for key in keys] for node in nodes])
    points, utm_zone = (given, None) if in_metres else project_to_utm(given)
    if not (within := (np.abs(points) <= MAX_COORDINATE_M).all(axis=1)).all():
        node = nodes[within.argmin()].get("id")
        raise ValueError(f"node {node} has no position within {MAX_COORDINATE_M:g} m")
    return points, utm_zone
