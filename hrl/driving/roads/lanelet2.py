"""`read_map`: the reader of Lanelet2 maps.

A map is OpenStreetMap XML. A node is a point, a way is a line through nodes, and a relation of the
type `lanelet` names the ways that are a lane's left and right border.
"""

import math
import sys
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import iterparse

from hrl.driving.roads.borders import run_backwards
from hrl.driving.roads.georeference import project_to_utm
from hrl.driving.roads.road_map import MAX_COORDINATE_M, RoadMap
from hrl.driving.roads.traffic_rules import Joint, Regulations, crossings_of, tags_of
from hrl.errors import InputError
from hrl.protocols import Array

_MAX_FILE_BYTES = 2**27
_MAX_KIND_LETTERS = 40
_TAGS, _UNTAGGED = ("local_x", "local_y", "ele"), [math.nan] * 3


def read_map(file: str | Path) -> RoadMap:
    """Read a Lanelet2 map.

    Args:
        file: an `.osm` map in degrees or with Autoware's tags `local_x` and `local_y`, or an
            `.osm_xy` map in metres.

    Returns:
        The map in metres. A map in true degrees comes in UTM coordinates, unless it has those
        tags too. `read_table` and `read_tracks` move it into the coordinates of their tracks.

    Raises:
        InputError: if the file is missing, damaged, or larger than 128 MiB.
    """
    try:
        if Path(file).stat().st_size > _MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB")
        with Path(file).open("rb") as stream:
            # Entities can be declared only before the root. So the slow parser, which refuses them,
            # need not read further.
            next(iterparse(stream, ["start"]))
            stream.seek(0)
            return _parse(_Elements(stream))
    except KeyError as error:
        raise InputError(f"the map {file} refers to {error}, which it does not hold") from None
    except (OSError, ParseError, ValueError, LookupError) as error:
        raise InputError(f"cannot read the map {file}: {error}") from error


class _Elements:
    """A file's elements that are not marked deleted. Most are nodes, so those are kept compactly.

    Attributes:
        node_ids: the id of each node.
        in_metres: whether the nodes have `x` and `y`, and not `lon` and `lat`.
        numbers: for each node those two, and its tags `local_x`, `local_y` and `ele`, or NaN.
        ways: each without its nodes, and the ids of those.
        deleted: by tag, the ids of the elements that are.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self.node_ids, self.in_metres, self.numbers = list[str](), False, array("d")
        self.ways, self.relations = dict[Element, list[str]](), list[Element]()
        self.deleted: dict[str, set[str | None]] = {"node": set(), "way": set(), "relation": set()}
        for _, one in ElementTree.iterparse(stream):
            if one.tag not in self.deleted:
                continue
            if one.get("action") == "delete" or one.get("visible") == "false":
                self.deleted[one.tag].add(one.get("id"))
            elif one.tag == "node":
                self._add_node(one)
            elif one.tag == "way":
                self.ways[one] = [sys.intern(part.attrib["ref"]) for part in one.findall("nd")]
                one[:] = one.findall("tag")
            else:
                self.relations.append(one)
        self.deleted["node"] -= set(self.node_ids)
        self.deleted["way"] -= {one.get("id") for one in self.ways}

    def _add_node(self, node: Element) -> None:
        self.in_metres |= not self.node_ids and "x" in node.attrib
        self.node_ids.append(sys.intern(node.attrib["id"]))
        x, y = ("x", "y") if self.in_metres else ("lon", "lat")
        self.numbers.extend((_number(node.get(x, "")), _number(node.get(y, ""))))
        tags = tags_of(node) if len(node) else None
        self.numbers.extend([_number(tags.get(key, "")) for key in _TAGS] if tags else _UNTAGGED)
        node.clear()


def _parse(given: _Elements) -> RoadMap:
    ways, deleted_ways, relations = list(given.ways), given.deleted["way"], given.relations
    node_ids = [[r for r in own if r not in given.deleted["node"]] for own in given.ways.values()]
    if not given.node_ids or not any(node_ids):
        raise ValueError("it holds no nodes or no ways")
    tagged = np.frombuffer(given.numbers).reshape(len(given.node_ids), -1)[:, 2:]
    points, utm_zone, utm_points = _positions(given)
    number_of = {node_id: number for number, node_id in enumerate(given.node_ids)}
    if len(number_of) < len(given.node_ids):
        raise ValueError("two nodes have the same id")
    lines, kinds, crossings = list[list[int]](), list[str](), list[tuple[bool, bool]]()
    line_of: dict[str | frozenset[str], int] = {}  # by the id of a way, or those of a split border

    def add_line(numbers: list[int], kind: str, crossing: tuple[bool, bool]) -> int:
        lines.append(numbers)
        kinds.append(kind)
        crossings.append(crossing)
        return len(lines) - 1

    for way, refs in zip(ways, node_ids, strict=True):
        if refs:
            numbers = [number_of[ref] for ref in refs]
            line_of[way.attrib["id"]] = add_line(numbers, _kind(way), crossings_of(way))
        elif given.ways[way]:
            deleted_ways.add(way.attrib["id"])

    def border(lanelet: Element, role: str) -> int | None:
        """The line of a border; a new one if it is split, and None if it has been deleted."""
        if not (members := [one for one in lanelet.findall("member") if one.get("role") == role]):
            raise ValueError(f"the {role} border of lanelet {lanelet.get('id')} is missing")
        refs = list(dict.fromkeys(_live_refs(members, deleted_ways)))
        parts = [line_of[ref] for ref in refs]
        if len(parts) < 2:
            return parts[0] if parts else None
        if frozenset(refs) not in line_of:
            joined = _join_lines([lines[part] for part in parts], points)
            kind = kinds[parts[0]] if len({kinds[n] for n in parts}) == 1 else "virtual"
            is_open = all(all(crossings[n]) for n in parts)
            line_of[frozenset(refs)] = add_line(joined, kind, (is_open, is_open))
        return line_of[frozenset(refs)]

    lanelets: dict[Element, tuple[int, int]] = {}
    for one in relations:
        if _kind(one) == "lanelet":
            left, right = border(one, "left"), border(one, "right")
            if left is not None and right is not None:
                lanelets[one] = left, right

    def joints(lanelet: Element) -> tuple[Joint, Joint]:
        left, right = (lines[line] for line in lanelets[lanelet])
        is_reversed = run_backwards(points[left], points[right])
        left, right = left[:: -1 if is_reversed[0] else 1], right[:: -1 if is_reversed[1] else 1]
        return (left[0], right[0]), (left[-1], right[-1])

    line_across = cache(lambda joint: add_line(list(joint), "stop_line", (False, False)))
    whole_ways = {ref: line for ref, line in line_of.items() if isinstance(ref, str)}
    regulations = Regulations(list(lanelets), relations, ways, whole_ways, joints, line_across)
    rules, lights = regulations.rules(), regulations.lights()
    used = np.fromiter(chain.from_iterable(lines), np.int64)
    heights = np.nan_to_num(tagged[used, 2], posinf=0, neginf=0)
    return RoadMap(
        points=points[used],
        offsets=np.cumsum([0, *map(len, lines)]),
        kinds=np.array(kinds),
        lanelets=np.array(list(lanelets.values()), np.int64).reshape(-1, 2),
        utm_zone=utm_zone,
        crossings=np.array(crossings),
        rules=rules,
        lights=lights,
        heights=heights if heights.any() else None,
        nodes=used,
        utm_points=None if utm_points is None else utm_points[used],
    )


def _live_refs(members: Sequence[Element], deleted: set[str | None]) -> list[str]:
    return [ref for one in members if (ref := one.attrib["ref"]) not in deleted]


def _join_lines(parts: list[list[int]], points: Array) -> list[int]:
    """Join lines of nodes, in any order and direction, into one that runs as the first."""
    line, *rest = parts
    while rest:
        ends = points[[[part[0], part[-1]] for part in rest]]
        gaps = np.linalg.norm(ends[:, :, None] - points[[line[0], line[-1]]], axis=-1)
        index, its_end, own_end = np.unravel_index(gaps.argmin(), gaps.shape)
        part = rest.pop(index)[:: -1 if its_end else 1]  # from the joint onwards
        part = part[1:] if gaps.min() == 0 else part
        line = line + part if own_end else part[::-1] + line
    return line


def _kind(element: Element) -> str:
    """The value of an element's `type` tag, or "" if it has none."""
    return tags_of(element).get("type", "")[:_MAX_KIND_LETTERS]


def _positions(nodes: _Elements) -> tuple[Array, int | None, Array | None]:
    """Where the nodes are.

    Returns:
        `(nodes, 2)` m, their UTM zone if they are georeferenced, and their `(nodes, 2)` m in that
        zone if the first are those of the tags.
    """
    numbers, in_metres = np.frombuffer(nodes.numbers).reshape(-1, 2 + len(_TAGS)), nodes.in_metres
    given, local = numbers[:, :2], numbers[:, 2:4]
    points, utm_zone = (given, None) if in_metres else project_to_utm(given)
    has_own, has_local = ((np.abs(one) <= MAX_COORDINATE_M).all(axis=1) for one in (points, local))
    if has_local.all() and not in_metres:
        return (local, utm_zone, points) if utm_zone and has_own.all() else (local, None, None)
    if not has_own.all():
        node = nodes.node_ids[max(has_own, has_local, key=np.sum).argmin()]
        raise ValueError(f"node {node} has no position within {MAX_COORDINATE_M:g} m")
    return points, utm_zone, None


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
