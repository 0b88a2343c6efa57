"""`Osm` writes small Lanelet2 maps. Points are complex numbers, and tags are `"key=value,…"`."""

from itertools import count

import numpy as np
import pyproj

from hrl.driving.recordings import read_map

_UTM = pyproj.Proj(proj="utm", zone=31, ellps="WGS84")


def _tags(text):
    pairs = (pair.split("=") for pair in text.split(",") if pair)
    return "".join(f"<tag k='{key}' v='{value}'/>" for key, value in pairs)


class Osm:
    """A map in degrees near (0, 0). Points at one place and height are one node."""

    def __init__(self):
        self._ids, self._nodes, self._parts = count(1), {}, []

    def way(self, points, tags="", height=0):
        keys = [(np.round(complex(point), 4), height) for point in points]
        refs = [self._nodes.setdefault(key, next(self._ids)) for key in keys]
        return self._add("way", "".join(f"<nd ref='{ref}'/>" for ref in refs) + _tags(tags))

    def lanelet(self, left, right, tags="", elements=(), height=0):
        """Each border is the id of a way, or points."""
        left, right = (n if isinstance(n, int) else self.way(n, "", height) for n in (left, right))
        members = [("way", left, "left"), ("way", right, "right")]
        members += [("relation", one, "regulatory_element") for one in elements]
        return self._relation(members, f"type=lanelet,{tags}")

    def lane(self, start, end, tags="", elements=(), height=0):
        """A straight lanelet, 4 m wide."""
        ends, side = np.array([start, end]), 2j * (end - start) / abs(end - start)
        return self.lanelet(ends + side, ends - side, tags, elements, height)

    def element(self, tags, **ways):
        members = [("way", ref, role) for role, refs in ways.items() for ref in np.ravel(refs)]
        return self._relation(members, f"type=regulatory_element,{tags}")

    def sign(self, subtype):
        return self.way([-9 - 9j, -9 - 8j], f"type=traffic_sign,subtype={subtype}")

    def light(self, *stop_lines):
        head = self.way([-9 - 7j, -9 - 6j], "type=traffic_light")
        lines = [self.way(line, "type=stop_line") for line in stop_lines]
        return self.element("subtype=traffic_light", refers=head, ref_line=lines)

    def write(self, file):
        (east, north), nodes = _UTM(0, 0), []
        for (place, height), number in self._nodes.items():
            lon, lat = _UTM(east + place.real, north + place.imag, inverse=True)
            tag = _tags(f"ele={height}" if height else "")
            nodes.append(f"<node id='{number}' lat='{lat:.14f}' lon='{lon:.14f}'>{tag}</node>")
        file.write_text(f"<osm>{''.join(nodes + self._parts)}</osm>")
        return file

    def read(self, folder):
        return read_map(self.write(folder / "map.osm"))

    def _relation(self, members, tags):
        text = "".join(f"<member type='{a}' ref='{b}' role='{c}'/>" for a, b, c in members)
        return self._add("relation", text + _tags(tags))

    def _add(self, kind, text):
        number = next(self._ids)
        self._parts.append(f"<{kind} id='{number}'>{text}</{kind}>")
        return number
