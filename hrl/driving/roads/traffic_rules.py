"""What the tags and regulatory elements of a Lanelet2 map mean for a car.

The meanings are those of Lanelet2's tagging guide (Poggenhans et al., 2018), and of Autoware's
additions to it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

from hrl.driving.roads.road_map import LaneletRules, Light

Joint = tuple[int, int]  # the nodes on the left and right border at one end of a lanelet

_YES, _NO = ("yes", "true", "1"), ("no", "false", "0")
_ROADS = ("", "road", "highway", "play_street", "exit")
_STOP_SIGNS, _GIVE_WAY_SIGNS = {"usR1-1", "de206", "stop_sign"}, {"usR1-2", "de205"}
_MARKINGS = {"dashed": (True, True), "solid_dashed": (True, False), "dashed_solid": (False, True)}
_MPS = {
    **dict.fromkeys(("", "kmh", "km/h"), 1 / 3.6),
    **dict.fromkeys(("mph", "m/h"), 0.44704),
    **dict.fromkeys(("mps", "m/s"), 1.0),
}
_SPEED = re.compile(r"(?:de274-)?(\d+(?:\.\d*)?(?:e[-+]?\d)?)\s*(\S*)")  # de274 is Germany's sign
_SIGNS = {"de274": "30", "de274_1": "30", "de274_1-20": "20", "de310": "50"}  # km/h


def tags_of(element: Element) -> dict[str, str]:
    return {tag.get("k", ""): tag.get("v", "").strip() for tag in element.findall("tag")}


def crossings_of(way: Element) -> tuple[bool, bool]:
    """Whether a car may cross a line to the line's left, and to its right."""
    tags = tags_of(way)
    if "lane_change" in tags:
        return (tags["lane_change"] in _YES,) * 2
    # To Lanelet2, `lane_change:left=no` says nothing by itself, while its twin closes both ways.
    if tags.get("lane_change:left") in _YES or "lane_change:right" in tags:
        return tags.get("lane_change:left") in _YES, tags.get("lane_change:right") in _YES
    is_painted = tags.get("type") in ("line_thin", "line_thick")
    return _MARKINGS.get(tags.get("subtype", "") if is_painted else "", (False, False))


class Regulations:
    """The regulatory elements of a map. A reference to something that is missing is passed over.

    Args:
        lanelets: the relations that are lanelets, in the order of their indices.
        relations: all relations.
        ways: all ways.
        line_of: the index of a way's line in the map, by the way's id.
        joints: gives the start and the end of a lanelet.
        line_across: adds a line across a joint to the map, and gives its index.
    """

    def __init__(
        self,
        lanelets: Sequence[Element],
        relations: Sequence[Element],
        ways: Sequence[Element],
        line_of: Mapping[str, int],
        joints: Callable[[Element], tuple[Joint, Joint]],
        line_across: Callable[[Joint], int],
    ) -> None:
        self._lanelets, self._line_of = lanelets, line_of
        self._joints, self._line_across = joints, line_across
        self._index = {one.get("id"): number for number, one in enumerate(lanelets)}
        self._elements = {one.get("id"): one for one in relations}
        self._way_tags = {way.get("id"): tags_of(way) for way in ways}

    def rules(self) -> tuple[LaneletRules, ...]:
        """The rules of each lanelet."""
        return tuple(map(self._rules_of, self._lanelets))

    def lights(self) -> tuple[Light, ...]:
        """The lights for cars, once for each stop line.

        One that has none stops traffic at the end of each of its lanelets, except where another of
        them follows.
        """
        controlled, lights = defaultdict[Element, list[int]](list), list[Light]()
        for number, lanelet in enumerate(self._lanelets):
            for kind, element in self._elements_of(lanelet):
                if kind == "traffic_light" and _is_for_cars(tags_of(lanelet)):
                    controlled[element].append(number)
        for element, numbers in controlled.items():
            at_line = defaultdict(list, dict.fromkeys(self._lines(element, "ref_line"), numbers))
            if not at_line:
                joints = {number: self._joints(self._lanelets[number]) for number in numbers}
                starts = {start for start, _ in joints.values()}
                for number, (_, end) in joints.items():
                    if end not in starts:
                        at_line[self._line_across(end)].append(number)
            lights += [Light(element.attrib["id"], tuple(own), n) for n, own in at_line.items()]
        return tuple(lights)

    def _rules_of(self, lanelet: Element) -> LaneletRules:
        tags, own_id = tags_of(lanelet), lanelet.get("id", "")
        limits, signed, must_stop = list[str](), list[str](), False
        lines, yields_to = list[int](), list[int]()
        for kind, element in self._elements_of(lanelet):
            signs = self._signs(element)
            if kind == "speed_limit":
                limits += signs
            elif kind == "traffic_sign":
                # A bare number is a sign's place in some catalogue.
                signed += [sign for sign in signs if not sign.isdigit() and _speed(sign) > 0]
                must_stop |= not _STOP_SIGNS.isdisjoint(signs)
                if (_STOP_SIGNS | _GIVE_WAY_SIGNS).intersection(signs):
                    drawn = self._lines(element, "ref_line")
                    lines += drawn or [self._line_across(self._joints(lanelet)[1])]
            elif kind == "road_marking":
                lines += self._lines(element, "refers", of_type="stop_line")
            elif own_id in _refs(element, "yield"):
                lines += self._lines(element, "ref_line")
                others = _refs(element, "right_of_way")
                yields_to += [self._index[ref] for ref in others if ref in self._index]
                must_stop |= kind == "all_way_stop" or not _STOP_SIGNS.isdisjoint(signs)
        tagged = _for_cars(tags, "speed_limit:") or tags.get("speed_limit")
        posted = [*limits, *filter(None, [tagged]), *signed]
        limit = _speed(posted[0]) if posted else _usual_speed(tags)
        one_way = tags.get("one_way", _for_cars(tags, "one_way:")) not in _NO
        given = must_stop, tuple(lines), tuple(yields_to)
        return LaneletRules(own_id, _is_for_cars(tags), one_way, limit, *given)

    def _elements_of(self, lanelet: Element) -> Iterator[tuple[str, Element]]:
        """A lanelet's regulatory elements, each after its subtype."""
        for ref in dict.fromkeys(_refs(lanelet, "regulatory_element")):
            if (element := self._elements.get(ref)) is not None:
                yield tags_of(element).get("subtype", ""), element

    def _signs(self, element: Element) -> list[str]:
        """The types of the signs that an element refers to, or else the one that it names."""
        shown = (self._way_tags.get(ref, {}).get("subtype") for ref in _refs(element, "refers"))
        return [*filter(None, shown)] or [*filter(None, [tags_of(element).get("sign_type")])]

    def _lines(self, element: Element, role: str, of_type: str | None = None) -> list[int]:
        refs = [ref for ref in _refs(element, role) if ref in self._line_of]
        return [self._line_of[r] for r in refs if of_type in (None, self._way_tags[r].get("type"))]


def _refs(relation: Element, role: str) -> list[str]:
    return [one.get("ref", "") for one in relation.findall("member") if one.get("role") == role]


def _for_cars(tags: Mapping[str, str], prefix: str) -> str | None:
    """The value of a tag for vehicles, or else for cars. Lanelet2 lets the wider one decide."""
    return tags.get(f"{prefix}vehicle", tags.get(f"{prefix}vehicle:car"))


def _is_for_cars(tags: Mapping[str, str]) -> bool:
    if any(key.startswith("participant") for key in tags):
        return tags.get("participant", _for_cars(tags, "participant:")) in _YES
    return tags.get("subtype", "") in _ROADS


def _speed(posted: str) -> float:
    """What a tag or a sign says in m/s, or NaN if that is no speed."""
    found = _SPEED.fullmatch(_SIGNS.get(posted, posted.lower()))
    return float(found[1]) * _MPS.get(found[2], math.nan) if found else math.nan


def _usual_speed(tags: Mapping[str, str]) -> float:
    """Lanelet2's limit in m/s for a kind of road in Germany."""
    by_place = 100 if tags.get("location") == "nonurban" else 50
    return {"highway": 130, "play_street": 7}.get(tags.get("subtype", ""), by_place) / 3.6
