"""`EdgeGrid`: a road's edges sorted into square cells, for an exact and quick off-road check.

Cells come in square tiles, and only the tiles near the road are kept.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from hrl.driving.roads.lane_graph import segments_of
from hrl.driving.roads.polylines import offsets_of, ray_meets
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges
from hrl.runtime.checks import check_fits_memory
from hrl.runtime.compiling import kernel

CELL_M = 2.0
OFF_ROAD_M = 0.5  # a vehicle whose centre is farther outside has left the road
FAR_OUTSIDE_M = 1.0  # distances from the road are exact up to this
_BORDER_M = 10.0 + math.pi / 10  # not round, so that no cell's centre lies on a drawn map's edge
_TILE = 16  # cells a side
_TILE_M = _TILE * CELL_M

GRID = np.dtype([("x", "f8"), ("y", "f8"), ("columns", "i8"), ("rows", "i8"), ("first", "i8")])
"""One map's tiles: their lowest corner in m, their numbers, and the index of the first."""


class EdgeGrid(NamedTuple):
    """The edges of the roads of some maps.

    Attributes:
        grids: `(maps,)` records of dtype `GRID`.
        tiles: `(tiles,)` the index of each one's first cell, or a negative number if it has none.
        on_road: `(cells,)` whether each cell's centre is.
        offsets: `(cells + 1,)` where each cell's edges start in `near`.
        near: `(entries,)` the indices of the edges near each cell.
        edges: `(edges, 4)` x and y of both ends of each straight edge, in m.
    """

    grids: Array
    tiles: Array
    on_road: Array
    offsets: Array
    near: Array
    edges: Array

    @classmethod
    def of(cls, road: shapely.Geometry) -> "EdgeGrid":
        low, high = np.reshape(road.bounds, (2, 2)) + np.array([[-_BORDER_M], [_BORDER_M]])
        columns, rows = np.ceil((high - low) / _TILE_M).astype(int).tolist()
        check_fits_memory(f"a map of {(high - low).round()} m", 200 * columns * rows)
        corners = low + _TILE_M * _places(columns, rows)
        middles = shapely.points(corners + _TILE_M / 2)
        is_kept = shapely.dwithin(road, middles, _TILE_M / math.sqrt(2) + _BORDER_M)
        tiles = np.where(is_kept, _TILE**2 * (is_kept.cumsum() - 1), -1)
        centres = corners[is_kept, None] + CELL_M * (_places(_TILE, _TILE) + 0.5)
        on_road = shapely.contains_xy(road, centres.reshape(-1, 2))
        edges, none = segments_of(road.boundary).reshape(-1, 4), np.zeros(0, np.int32)
        grids = np.array([(*low, columns, rows, 0)], GRID)
        return cls(grids, tiles, on_road, none, none, edges).with_edges_listed()

    def with_edges_listed(self) -> "EdgeGrid":
        """A copy of one map's grid with its `offsets` and `near` filled in."""
        starts, steps = self.edges[:, :2], self.edges[:, 2:] - self.edges[:, :2]
        counts = np.ceil(np.hypot(*steps.T)).astype(np.int64) + 2  # less than 1 m apart
        edge = np.arange(len(counts)).repeat(counts)
        shares = index_ranges(0 * counts, counts) / (counts[edge] - 1)
        reach = FAR_OUTSIDE_M + CELL_M / math.sqrt(2) + 0.5
        offsets, found = self.by_cell(starts[edge] + shares[:, None] * steps[edge], edge, reach)
        return self._replace(offsets=offsets, near=edge[found].astype(np.int32))

    @classmethod
    def joined(cls, parts: Sequence["EdgeGrid"]) -> "EdgeGrid":
        """The grids of several maps as one."""
        cells, edges = (offsets_of([len(part[n]) for part in parts]).tolist() for n in (2, 5))
        grids = np.concatenate([part.grids for part in parts])
        grids["first"] = offsets_of([len(part.tiles) for part in parts])[:-1]
        tiles = [p.tiles + (p.tiles >= 0) * first for p, first in zip(parts, cells, strict=False)]
        return cls(
            grids,
            np.concatenate(tiles),
            np.concatenate([part.on_road for part in parts]),
            joined_offsets([part.offsets for part in parts]),
            np.concatenate([part.near + first for part, first in zip(parts, edges, strict=False)]),
            np.concatenate([part.edges for part in parts]),
        )

    def by_cell(self, points: Array, groups: Array, reach_m: float) -> tuple[Array, Array]:
        """For each cell of one map, the point of each group that is nearest to its centre.

        Args:
            points: `(points, 2)` m.
            groups: `(points,)` the group of each, in ascending order.
            reach_m: a point that is farther from the centre does not count.

        Returns:
            Where each cell's entries start, `(cells + 1,)`, and the index of each entry's point.
        """
        cells, found = len(self.on_road), np.empty(0, np.int32)
        offsets, query = np.zeros(cells + 1, np.int32), (np.array(points), groups, reach_m)
        _list_by_cell(self, query, offsets[1:], found, np.full(cells, -1), np.empty(cells))
        found = np.empty(offsets.cumsum(out=offsets)[-1], np.int32)
        _list_by_cell(self, query, offsets[:-1].copy(), found, np.full(cells, -1), np.empty(cells))
        return offsets, found

    def across(self, rays: Array, most_m: float) -> Array:
        """The m after which each ray, a pose, meets an edge of one map, and at most `most_m`."""
        _cast_rays(self, rays, found := np.full(len(rays), most_m))
        return found


def joined_offsets(parts: Sequence[Array]) -> Array:
    """The offsets into several tables, once those are joined."""
    return offsets_of(np.concatenate([np.diff(one) for one in parts])).astype(np.int32)


def _places(columns: int, rows: int) -> Array:
    """`(rows × columns, 2)` the column and the row of each place, row after row."""
    return np.column_stack(np.divmod(np.arange(columns * rows), columns)[::-1])


@kernel
def cell_at(table: EdgeGrid, map_index: int, x: float, y: float) -> int:
    """The index of the cell that holds a position, or −1 far from the road."""
    grid = table.grids[map_index]
    across, up = (x - grid.x) / CELL_M, (y - grid.y) / CELL_M
    if not (0.0 <= across < grid.columns * _TILE and 0.0 <= up < grid.rows * _TILE):
        return -1
    column, row = int(across), int(up)
    first = table.tiles[grid.first + row // _TILE * grid.columns + column // _TILE]
    return first + row % _TILE * _TILE + column % _TILE if first >= 0 else -1


@kernel
def _list_by_cell(
    table: EdgeGrid,
    query: tuple[Array, Array, float],
    ends: Array,
    found: Array,
    group_of: Array,
    least: Array,
) -> None:
    """Advance each cell's `ends` by its entries, and write those if `found` has room."""
    (points, groups, reach), grid = query, table.grids[0]
    for index, point in enumerate(points):
        x, y = (point[0] - grid.x) / CELL_M - 0.5, (point[1] - grid.y) / CELL_M - 0.5
        for row in range(math.ceil(y - reach / CELL_M), math.floor(y + reach / CELL_M) + 1):
            aside = math.sqrt(max((reach / CELL_M) ** 2 - (row - y) ** 2, 0.0))
            for column in range(math.ceil(x - aside), math.floor(x + aside) + 1):
                centre = grid.x + (column + 0.5) * CELL_M, grid.y + (row + 0.5) * CELL_M
                cell, square = cell_at(table, 0, *centre), (column - x) ** 2 + (row - y) ** 2
                if cell >= 0 and group_of[cell] != groups[index]:
                    group_of[cell], least[cell] = groups[index], math.inf
                    ends[cell] += 1
                if cell >= 0 and len(found) and square < least[cell]:
                    found[ends[cell] - 1], least[cell] = index, square


@kernel
def _cast_rays(table: EdgeGrid, rays: Array, found: Array) -> None:
    for row, ray in enumerate(rays):
        metres = FAR_OUTSIDE_M  # a cell lists every edge that is so near to any of its points
        while metres - FAR_OUTSIDE_M < found[row]:
            cell = cell_at(table, 0, ray[0] + metres * ray[2], ray[1] + metres * ray[3])
            for entry in range(table.offsets[cell], table.offsets[cell + 1] if cell >= 0 else 0):
                edge = table.edges[table.near[entry]]
                found[row] = min(found[row], ray_meets(ray, edge[0], edge[1], edge[2], edge[3]))
            metres += 2.0 * FAR_OUTSIDE_M


@kernel(inline=False)
def outside_m(table: EdgeGrid, map_index: int, x: float, y: float) -> float:
    """How far a position is outside the road: 0 on it, and at most `FAR_OUTSIDE_M`.

    Each edge between the position and its cell's centre puts the two on different sides.
    """
    grid, cell = table.grids[map_index], cell_at(table, map_index, x, y)
    if cell < 0:
        return FAR_OUTSIDE_M
    cx = grid.x + (math.floor((x - grid.x) / CELL_M) + 0.5) * CELL_M - x
    cy = grid.y + (math.floor((y - grid.y) / CELL_M) + 0.5) * CELL_M - y
    is_on_road, least = table.on_road[cell], FAR_OUTSIDE_M**2
    for entry in range(table.offsets[cell], table.offsets[cell + 1]):
        edge = table.edges[table.near[entry]]
        ax, ay, dx, dy = edge[0] - x, edge[1] - y, edge[2] - edge[0], edge[3] - edge[1]
        straddles = (cx * ay > cy * ax) != (cx * (edge[3] - y) > cy * (edge[2] - x))
        if straddles and (dy * ax > dx * ay) != (dy * (ax - cx) > dx * (ay - cy)):
            is_on_road = not is_on_road
        share = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
        least = min(least, (ax + share * dx) ** 2 + (ay + share * dy) ** 2)
    return 0.0 if is_on_road else math.sqrt(least)
