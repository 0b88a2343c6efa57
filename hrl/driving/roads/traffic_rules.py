"""What the tags and regulatory elements of a Lanelet2 map mean for a car.

The meanings are those of Lanelet2's tagging guide (Poggenhans et al., 2018).
"""

import math
import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from hrl.driving.roads.road_map import LaneletRules

_YES, _NO = ("yes", "true", "1"), ("no", "false", "0")
_ROADS = ("", "road", "highway", "play_street", "exit")
_STOP_SIGNS = ("usR1-1", "de206")
_MARKINGS = {"dashed": (True, True), "solid_dashed": (True, False), "dashed_solid": (False, True)}
_MPS = {"": 1 / 3.6, "kmh": 1 / 3.6, "km/h": 1 / 3.6, "mph": 0.44704, "mps": 1.0, "m/s": 1.0}
_SPEED = re.compile(r"(?:de274-)?(\d+(?:\.\d*)?)\s*(\S*)")  # de274 is Germany's sign
_SIGNS = {"de274": "30", "de274_1": "30", "de274_1-20": "20", "de310": "50"}  # km/h


def tags_of(element: Element) -> dict[str, str]:
    return {tag.get("k", ""): tag.get("v", "").strip() for tag in element.findall("tag")}


def crossings_of(way: Element) -> tuple[bool, bool]:
    """Whether a car may cross a line to the line's left, and to its right."""
    tags = tags_of(way)
    if "lane_change" in tags:
        return (tags["lane_change"] in _YES,) * 2
    if {"lane_change:left", "lane_change:right"} & tags.keys():
        return tags.get("lane_change:left") in _YES, tags.get("lane_change:right") in _YES
    is_painted = tags.get("type") in ("line_thin", "line_thick")
    return _MARKINGS.get(tags.get("subtype", "") if is_painted else "", (False, False))


def lanelet_rules(
    lanelets: Sequence[Element],
    relations: Sequence[Element],
    ways: Sequence[Element],
    line_of: Mapping[str, int],
) -> tuple[LaneletRules, ...]:
    """The rules of each of `lanelets`. A reference to something that is missing is passed over.

    `line_of` gives the index of a way's line in the map, by the way's id.
    """
    index = {one.get("id"): number for number, one in enumerate(lanelets)}
    elements = {one.get("id"): one for one in relations}
    signs = {way.get("id"): tags_of(way).get("subtype", "") for way in ways}
    rules = []
    for lanelet in lanelets:
        tags, own_id = tags_of(lanelet), lanelet.get("id", "")
        limits, lines, yields_to, must_stop = list[str](), list[int](), list[int](), False
        for element in (elements[r] for r in _refs(lanelet, "regulatory_element") if r in elements):
            own, shown = tags_of(element), [signs.get(r, "") for r in _refs(element, "refers")]
            if own.get("subtype") == "speed_limit":
                limits += [own["sign_type"]] if "sign_type" in own else shown
            elif own_id in _refs(element, "yield"):
                lines += [line_of[ref] for ref in _refs(element, "ref_line") if ref in line_of]
                yields_to += [index[ref] for ref in _refs(element, "right_of_way") if ref in index]
                must_stop |= own.get("subtype") == "all_way_stop"
                must_stop |= any(sign in _STOP_SIGNS for sign in shown)
        limit = _speed_limit([*limits, *filter(None, [tags.get("speed_limit")])], tags)
        one_way = tags.get("one_way") not in _NO
        given = must_stop, tuple(lines), tuple(yields_to)
        rules.append(LaneletRules(own_id, _is_for_cars(tags), one_way, limit, *given))
    return tuple(rules)


def _refs(relation: Element, role: str) -> list[str]:
    return [member.get("ref", "") for member in relation.findall(f"member[@role='{role}']")]


def _is_for_cars(tags: Mapping[str, str]) -> bool:
    if any(key.startswith("participant:") for key in tags):
        return tags.get("participant:vehicle:car", tags.get("participant:vehicle")) in _YES
    return tags.get("subtype", "") in _ROADS


def _speed_limit(posted: Sequence[str], tags: Mapping[str, str]) -> float:
    """The first posted limit in m/s, or NaN if that is no speed. Without one, Lanelet2's own."""
    if posted:
        found = _SPEED.fullmatch(_SIGNS.get(posted[0], posted[0].lower()))
        return float(found[1]) * _MPS.get(found[2], math.nan) if found else math.nan
    by_kind = {"highway": 130, "play_street": 7}
    return (
        by_kind.get(tags.get("subtype", ""), 100 if tags.get("location") == "nonurban" else 50)
        / 3.6
    )
