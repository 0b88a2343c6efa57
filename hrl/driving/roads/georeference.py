"""Putting a map into the coordinates of its tracks, and checking that it lies under them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyproj
from matplotlib.path import Path as Polygon

from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.recording import Recording, RoadMap
from hrl.protocols import Array

_FICTITIOUS_DEG = 1.0  # this near to latitude and longitude 0 there is only sea
_ZONES = 60
_SAMPLES = 200
_MOVING_MPS = 1.0
_BESIDE_LANELETS_M, _BESIDE_LINES_M = 1.0, 10.0  # the second for a map without lanelets
_LEAST_SHARE_ON_MAP = 0.8


def project(degrees: Array) -> tuple[Array, int | None]:
    """Project `(points, 2)` longitudes and latitudes to metres.

    Returns:
        The points in the UTM zone that they lie in, and that zone, negative in the south.
        INTERACTION's maps have a fictitious place near latitude and longitude 0. Those are
        projected in zone 31 less the position of (0, 0), and have no zone.
    """
    longitude, latitude = np.clip(np.nan_to_num(np.median(degrees, axis=0)), -180, 180)
    if max(abs(longitude), abs(latitude)) < _FICTITIOUS_DEG:
        return np.column_stack(_utm(31)(*degrees.T)) - _utm(31)(0.0, 0.0), None
    zone = (int((longitude + 180) // 6) % _ZONES + 1) * (-1 if latitude < 0 else 1)
    return np.column_stack(_utm(zone)(*degrees.T)), zone


def placed(road_map: RoadMap, origin: tuple[float, float], tracks: Recording) -> RoadMap:
    """A georeferenced map in the coordinates of tracks that are UTM less `origin`, in m.

    A data set may keep to one zone a little beyond its border, and names none. So of the map's
    zone and its neighbours, the one is taken that brings the map nearest to the tracks.
    """
    assert road_map.utm_zone is not None
    own, points = road_map.utm_zone, road_map.points + road_map.utm_origin
    degrees = _utm(own)(points[:, 0], points[:, 1], inverse=True)
    target = np.median([tracks.x, tracks.y], axis=1) + origin
    beside = [(abs(own) - 1 + step) % _ZONES + 1 for step in (-1, 0, 1)]
    zones = [sign * zone for zone in beside for sign in (1, -1)]
    middle = np.median(degrees, axis=1)
    zone = min(zones, key=lambda one: np.abs(_utm(one)(*middle) - target).max())
    there = np.column_stack(_utm(zone)(*degrees))
    if zone == own or not np.isfinite(there).all():
        zone, there = own, points
    return replace(road_map, points=there - origin, utm_zone=zone, utm_origin=origin)


def check_map(road_map: RoadMap, recordings: Sequence[Recording], notes: Notes) -> None:
    """Warn if the vehicles of a file do not drive on the map."""
    positions = _driven_positions(recordings)
    distances = _distances(road_map, positions)
    reach = _BESIDE_LANELETS_M if len(road_map.lanelets) else _BESIDE_LINES_M
    if (share := np.mean(distances <= reach)) >= _LEAST_SHARE_ON_MAP:
        return
    apart = np.median(distances[distances > reach])
    far = f"{apart / 1000:,.0f} km" if apart > 2000 else f"{apart:,.0f} m"
    remedy = "name this location's map with data.map, and check the unit of the positions"
    if road_map.utm_zone is not None and not any(road_map.utm_origin):
        remedy = (
            "it is in true degrees, so the tracks must be in UTM, or have a recordingMeta file "
            "with xUtmOrigin and yUtmOrigin"
        )
    notes.warn(
        "map_off_tracks",
        f"the map does not lie under the tracks: {1 - share:.0%} of their positions are off it, "
        f"typically by {far}; {remedy}",
    )


def _utm(zone: int) -> pyproj.Proj:
    return pyproj.Proj(proj="utm", zone=abs(zone), south=zone < 0, ellps="WGS84")


def _driven_positions(recordings: Sequence[Recording]) -> Array:
    """`(samples, 2)` m. Pedestrians and parked cars may be off the road, so they count last."""
    positions = np.concatenate([np.column_stack([one.x, one.y]) for one in recordings])
    drives = np.concatenate(
        [
            np.repeat(np.isin(np.arange(len(one)), one.egos), np.diff(one.offsets))
            & (one.speed > _MOVING_MPS)
            for one in recordings
        ]
    )
    positions = positions[drives] if drives.any() else positions
    return positions[np.linspace(0, len(positions) - 1, _SAMPLES).astype(int)]


def _distances(road_map: RoadMap, positions: Array) -> Array:
    """From each position to the nearest line of the map in m, and 0 within a lanelet."""
    inside = np.zeros(len(positions), bool)
    for lanelet in range(len(road_map.lanelets)):
        inside |= Polygon(road_map.outline(lanelet)).contains_points(positions)
    starts = road_map.points @ [1, 1j]
    steps = np.diff(starts, append=0)
    steps[road_map.offsets[1:] - 1] = 0  # a line's last point leads nowhere
    squares = np.maximum(np.abs(steps) ** 2, 1e-12)
    distances = np.zeros(len(positions))
    for index in np.flatnonzero(~inside):
        to_position = positions[index] @ [1, 1j] - starts
        along = np.clip((to_position * steps.conj()).real / squares, 0, 1)
        distances[index] = np.abs(to_position - along * steps).min()
    return distances
