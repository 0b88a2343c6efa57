"""`EdgeGrid`: a road's edges sorted into square cells, for an exact and quick off-road check."""

import math
from typing import Any, NamedTuple

import numpy as np
import shapely

from hrl.protocols import Array
from hrl.runtime.checks import check_fits_memory
from hrl.runtime.compiling import kernel

CELL_M = 2.0
OFF_ROAD_M = 0.5  # a vehicle whose centre is farther outside has left the road
FAR_OUTSIDE_M = 1.0  # distances from the road are exact up to this
_BORDER_M = (
    10.0 + math.pi / 10
)  # not round, so that no cell's centre lies on an edge of a drawn map

GRID = np.dtype([("x", "f8"), ("y", "f8"), ("columns", "i8"), ("rows", "i8"), ("first", "i8")])
"""One map's cells: their lowest corner in m, their numbers, and the index of the first."""


class EdgeGrid(NamedTuple):
    """The edges of the roads of some maps.

    Attributes:
        grids: `(maps,)` records of dtype `GRID`.
        on_road: `(cells,)` whether each cell's centre is.
        offsets: `(cells + 1,)` where each cell's edges start in `edges`.
        edges: `(entries, 4)` x and y of both ends of the straight edges near each cell, in m.
    """

    grids: Array
    on_road: Array
    offsets: Array
    edges: Array

    @classmethod
    def of(cls, roads: list[shapely.Geometry]) -> "EdgeGrid":
        grids, on_road, cells, edges, first = np.zeros(len(roads), GRID), [], [], [], 0
        for number, road in enumerate(roads):
            low, high = np.reshape(road.bounds, (2, 2)) + np.array([[-_BORDER_M], [_BORDER_M]])
            columns, rows = np.ceil((high - low) / CELL_M).astype(int).tolist()
            check_fits_memory(f"a map of {(high - low).round()} m", 100 * columns * rows)
            grids[number], first = (*low, columns, rows, first), first + columns * rows
            centres = cell_centres(grids[number], np.arange(columns * rows))
            on_road.append(shapely.contains_xy(road, centres))
            own = segments_of(road.boundary)
            reach = FAR_OUTSIDE_M + CELL_M / math.sqrt(2)
            tree = shapely.STRtree(shapely.linestrings(own))
            near, edge = tree.query(shapely.points(centres), "dwithin", reach)
            cells.append(near + grids[number]["first"])
            edges.append(own[edge].reshape(-1, 4))
        offsets, order = group_by_cell(np.concatenate(cells), first)
        return cls(grids, np.concatenate(on_road), offsets, np.concatenate(edges)[order])


def segments_of(lines: shapely.Geometry) -> Array:
    """The straight pieces of some lines, `(pieces, 2 ends, 2)` m."""
    points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    return np.stack([points[:-1], points[1:]], axis=1)[line[:-1] == line[1:]]


def cell_centres(grid: Any, cells: Array) -> Array:
    """The `(cells, 2)` m of cells that are counted from the grid's first."""
    places = np.column_stack(np.divmod(cells, grid["columns"])[::-1])
    return (places + 0.5) * CELL_M + (grid["x"], grid["y"])


def group_by_cell(cells: Array, count: int) -> tuple[Array, Array]:
    """For entries that lie in `cells`: where each cell's start, and the order that sorts them."""
    offsets = np.concatenate([[0], np.cumsum(np.bincount(cells, minlength=count))])
    return offsets, np.argsort(cells, kind="stable")


@kernel
def cell_at(grid: Any, x: float, y: float) -> int:
    """The index of the cell that holds a position, or −1 beyond the grid."""
    column, row = (x - grid.x) / CELL_M, (y - grid.y) / CELL_M
    if not (0.0 <= column < grid.columns and 0.0 <= row < grid.rows):
        return -1
    return grid.first + int(row) * grid.columns + int(column)


@kernel(inline=False)
def outside_m(table: EdgeGrid, map_index: int, x: float, y: float) -> float:
    """How far a position is outside the road: 0 on it, and at most `FAR_OUTSIDE_M`.

    Each edge between the position and its cell's centre puts the two on different sides.
    """
    grid = table.grids[map_index]
    cell = cell_at(grid, x, y)
    if cell < 0:
        return FAR_OUTSIDE_M
    cx = grid.x + (math.floor((x - grid.x) / CELL_M) + 0.5) * CELL_M - x
    cy = grid.y + (math.floor((y - grid.y) / CELL_M) + 0.5) * CELL_M - y
    is_on_road, least = table.on_road[cell], FAR_OUTSIDE_M**2
    for entry in range(table.offsets[cell], table.offsets[cell + 1]):
        edge = table.edges[entry]
        ax, ay, dx, dy = edge[0] - x, edge[1] - y, edge[2] - edge[0], edge[3] - edge[1]
        straddles = (cx * ay > cy * ax) != (cx * (edge[3] - y) > cy * (edge[2] - x))
        if straddles and (dy * ax > dx * ay) != (dy * (ax - cx) > dx * (ay - cy)):
            is_on_road = not is_on_road
        share = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
        least = min(least, (ax + share * dx) ** 2 + (ay + share * dy) ** 2)
    return 0.0 if is_on_road else math.sqrt(least)
