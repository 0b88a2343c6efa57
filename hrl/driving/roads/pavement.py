"""`paved_areas`: the road between some edges, which need not be closed, as polygons."""

from contextlib import suppress

import numpy as np
import shapely
from scipy.spatial import Delaunay, KDTree, QhullError

from hrl.driving.roads.road_map import STOREY_M
from hrl.driving.roads.survey_lines import TOLERANCE_M, divided
from hrl.protocols import Array

EDGE_STEP_M = 5.0  # with points so close, hardly a triangle between them crosses an edge
_WIDEST_M = 70.0  # of a road or a junction


def paved_areas(edges: Array, offsets: Array, loose_ends: Array) -> list[Array]:
    """Triangulate the edges' points, and join the triangles that lie to the left of their edges.

    Args:
        edges: `(points, 3)` m, at most `EDGE_STEP_M` apart, with the road on their left.
        offsets: `(edges + 1,)` where each edge starts, and then the number of points.
        loose_ends: `(points, 3)` m at which lanes leave the map. The road reaches to them.

    Returns:
        Rings of `(points, 3)` m. Where the road encloses an island, it is cut into several.
    """
    points = np.concatenate([edges, loose_ends])
    with suppress(QhullError):  # all points lie in a row, and enclose nothing
        mesh = Delaunay(points[:, :2] - points[0, :2])
        is_road = _is_road(points, offsets, mesh.simplices)
        # The neighbour k lies opposite the corner k, and a missing one has the index −1.
        triangle, corner = np.nonzero(is_road[:, None] & ~np.append(is_road, False)[mesh.neighbors])
        sides = mesh.simplices[triangle[:, None], (corner[:, None] + [1, 2]) % 3]
        road = shapely.build_area(shapely.multilinestrings(points[sides, :2]))
        rings = shapely.get_exterior_ring(_without_holes(road))
        rings = shapely.simplify(rings, TOLERANCE_M / 4, preserve_topology=False)
        rings = rings[shapely.get_num_coordinates(rings) > 3]
        plane = shapely.get_coordinates(rings)
        heights = points[KDTree(points[:, :2]).query(plane)[1], 2]
        starts = np.append(0, shapely.get_num_coordinates(rings).cumsum())
        return divided(np.column_stack([plane, heights]), starts)
    return []


def _is_road(points: Array, offsets: Array, triangles: Array) -> Array:
    """`(triangles,)` whether a corner has each on its road side, and none at that height off it."""
    places, count = points[:, 0] + 1j * points[:, 1], offsets[-1]
    before, after = np.arange(len(points)), np.arange(len(points))
    before[:count] -= 1
    after[:count] += 1
    before[offsets[:-1]], after[offsets[1:] - 1] = offsets[:-1], offsets[1:] - 1
    corners = places[triangles]
    back, ahead = places[before[triangles]] - corners, places[after[triangles]] - corners
    inward = corners.mean(axis=1, keepdims=True) - corners
    is_end = (back == 0) | (ahead == 0)  # another edge may go on there, in any direction
    back, ahead = np.where(back == 0, -ahead, back), np.where(ahead == 0, -back, ahead)
    turn = 2 * np.pi
    is_left = np.angle(inward * ahead.conj()) % turn < np.angle(back * ahead.conj()) % turn
    is_left &= ahead != 0
    z = points[triangles, 2]
    is_overruled = (is_left[:, None] & (np.abs(z[:, :, None] - z[:, None]) > STOREY_M)).any(axis=2)
    is_small = np.abs(corners - np.roll(corners, 1, axis=1)).max(axis=1) <= _WIDEST_M
    return is_small & is_left.any(axis=1) & (is_left | is_end | is_overruled).all(axis=1)


def _without_holes(road: shapely.Geometry) -> Array:
    """Polygons that add up to `road`. Each is halved through a hole, until only cracks are left."""
    whole, waiting = [], shapely.get_parts(road)
    while len(waiting):
        rings, owner = shapely.get_rings(waiting, return_index=True)
        west, _, east, _ = shapely.bounds(rings).T
        is_hole = (np.diff(owner, prepend=-1) == 0) & (east - west > TOLERANCE_M)
        owner, middles = owner[is_hole], (west + east)[is_hole] / 2
        holed, first, count = np.unique(owner, return_index=True, return_counts=True)
        whole += list(np.delete(waiting, holed))
        cuts = middles[np.lexsort((middles, owner))][first + count // 2]
        west, south, east, north = (shapely.bounds(waiting[holed]) + np.array([-1, -1, 1, 1])).T
        halves = shapely.box([west, cuts], south, [cuts, east], north)
        parts = shapely.get_parts(shapely.intersection(waiting[holed], halves).ravel())
        waiting = parts[shapely.area(parts) > 0]
    return np.array(whole, object)
