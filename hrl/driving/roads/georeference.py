"""Projection of maps from degrees to UTM, and from there into a data set's local coordinates."""

from dataclasses import replace

import numpy as np
import pyproj

from hrl.driving.roads.road_map import RoadMap
from hrl.protocols import Array

_FICTITIOUS_DEG = 1.0  # there is only sea this near to latitude and longitude 0
_ZONES = 60


def project_to_utm(degrees: Array) -> tuple[Array, int | None]:
    """Project `(points, 2)` longitudes and latitudes to metres.

    Returns:
        The `(points, 2)` m in the UTM zone that they lie in, and that zone, negative in the south.
        INTERACTION's maps have a fictitious place near latitude and longitude 0. Those are
        projected in zone 31, count from the position of (0, 0), and have the zone `None`.
    """
    longitude, latitude = np.clip(np.nan_to_num(np.median(degrees, axis=0)), -180, 180)
    if max(abs(longitude), abs(latitude)) < _FICTITIOUS_DEG:
        return np.column_stack(_utm(31)(*degrees.T)) - _utm(31)(0.0, 0.0), None
    zone = (int((longitude + 180) // 6) % _ZONES + 1) * (-1 if latitude < 0 else 1)
    return np.column_stack(_utm(zone)(*degrees.T)), zone


def move_to_origin(road_map: RoadMap, origin: tuple[float, float], near: Array) -> RoadMap:
    """Express a georeferenced map in coordinates that count from a UTM origin.

    A data set may keep to one zone a little beyond that zone's border, and does not name it. So
    the map's own zone and its neighbours are tried, and the one that fits `near` best is taken.
    A map that states metres of its own keeps them, unless there is an origin or UTM fits better.

    Args:
        road_map: a map with a `utm_zone`.
        origin: the easting and northing in m from which the new coordinates count.
        near: `(2,)` m, a position on or near the map in the new coordinates.
    """
    assert road_map.utm_zone is not None
    if road_map.utm_points is not None:
        in_utm = replace(road_map, points=road_map.utm_points, utm_points=None)
        moved_map = move_to_origin(in_utm, origin, near)
        own_m, utm_m = (np.hypot(*(one.points - near).T).min() for one in (road_map, moved_map))
        if any(origin) or utm_m < own_m:
            return moved_map
        return replace(road_map, utm_zone=None, utm_points=None)
    own_zone, points = road_map.utm_zone, road_map.points + road_map.utm_origin
    degrees = _utm(own_zone)(points[:, 0], points[:, 1], inverse=True)
    target = near + origin
    neighbours = [(abs(own_zone) - 1 + step) % _ZONES + 1 for step in (-1, 0, 1)]
    zones = [sign * zone for zone in neighbours for sign in (1, -1)]
    middle = np.median(degrees, axis=1)
    zone = min(zones, key=lambda one: np.abs(_utm(one)(*middle) - target).max())
    moved = np.column_stack(_utm(zone)(*degrees))
    if zone == own_zone or not np.isfinite(moved).all():
        zone, moved = own_zone, points
    return replace(road_map, points=moved - origin, utm_zone=zone, utm_origin=origin)


def _utm(zone: int) -> pyproj.Proj:
    return pyproj.Proj(proj="utm", zone=abs(zone), south=zone < 0, ellps="WGS84")
