"""Collision detection: kernels that find the vehicles whose rectangles overlap."""

from hrl.driving.kinematics.broad_phase import SpatialIndex, index_all, near, near_ego
from hrl.driving.kinematics.motion import vehicles_overlap
from hrl.driving.kinematics.traffic import SnapshotArrays
from hrl.protocols import Array
from hrl.runtime.compiling import kernel


@kernel
def find_hit(present: Array, slot: int, nearby: Array) -> int:
    """The lowest slot among `nearby` whose vehicle overlaps that of `slot`, or -1."""
    hit = -1
    for other in nearby:
        if other != slot and vehicles_overlap(present[slot], present[other]):
            hit = other if hit < 0 else min(hit, other)
    return hit


@kernel(inline=False)
def any_overlap(present: Array, index: SpatialIndex) -> bool:
    """Whether any two vehicles of a scene overlap."""
    index_all(present, index)
    for slot in range(len(present)):
        for other in index.slots[near(index, present[slot], 0.0, 0.0)]:
            if other < slot and vehicles_overlap(present[slot], present[other]):
                return True
    return False


@kernel
def find_hits(snapshot: SnapshotArrays, index: SpatialIndex, hits: Array) -> None:
    """Fill `hits`, `(rows,)`, with `find_hit` for each ego of a snapshot."""
    vehicles, counts, _, scenes, slots = snapshot
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        nearby = index.slots[near_ego(index, snapshot, row, 0.0, 0.0)]
        hits[row] = find_hit(present, slots[row], nearby)
