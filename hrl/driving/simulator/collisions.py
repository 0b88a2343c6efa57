"""Which vehicles overlap."""

from hrl.driving.kinematics.broad_phase import Sweep, index_all, near, near_ego
from hrl.driving.kinematics.motion import vehicles_overlap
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
def any_overlap(present: Array, sweep: Sweep) -> bool:
    index_all(present, sweep)
    for slot in range(len(present)):
        for other in sweep.slots[near(sweep, present[slot], 0.0, 0.0)]:
            if other < slot and vehicles_overlap(present[slot], present[other]):
                return True
    return False


@kernel
def find_hits(
    vehicles: Array, counts: Array, scenes: Array, slots: Array, sweep: Sweep, hits: Array
) -> None:
    """For each vehicle named, the slot of one that it overlaps, or -1."""
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        nearby = sweep.slots[near_ego(present, scenes, row, slots[row], sweep, 0.0, 0.0)]
        hits[row] = find_hit(present, slots[row], nearby)


@kernel
def find_overlaps(
    vehicles: Array, counts: Array, scenes: Array, sweep: Sweep, overlaps: Array
) -> None:
    """For each scene, whether any two of its vehicles overlap."""
    for row in range(len(scenes)):
        overlaps[row] = any_overlap(vehicles[scenes[row]][: counts[scenes[row]]], sweep)
