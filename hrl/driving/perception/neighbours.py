"""What all forms of observation share: finding the nearest vehicles, and describing one."""

import math
from typing import Any

from hrl.driving.kinematics.geometry import to_frame
from hrl.driving.kinematics.motion import pose_of, straight_on
from hrl.driving.kinematics.traffic import Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

AHEAD_M = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0)
FAR_M = 30.0  # caps `driven` and `remaining`, whose sum would otherwise identify the track
TURNS = tuple(f"turn_{distance:g}m" for distance in AHEAD_M)
MOTION_FEATURES = ("own_accel", "own_jerk")
VEHICLE_FEATURES = ("present", "forward", "left", "speed", "cos", "sin", "distance")


@kernel
def centre_distance(a: Vehicle, b: Vehicle) -> float:
    return math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2)


@kernel
def describe_motion(ego: Vehicle, params: Any, out: Array) -> None:
    """Write the `MOTION_FEATURES` into an observation, if the `ObserverParams` have them."""
    if params.first_motion:
        out[params.first_motion], out[params.first_motion + 1] = ego.accel, ego.jerk


@kernel
def describe_vehicle(ego: Vehicle, other: Vehicle, item: Array) -> None:
    """Write the `VEHICLE_FEATURES` of `other`, in the ego's frame, into `item`."""
    item[0] = 1.0
    item[1], item[2] = to_frame(pose_of(ego), other.x - ego.x, other.y - ego.y)
    item[3] = other.speed
    item[4], item[5] = to_frame(pose_of(ego), other.cos, other.sin)
    item[6] = centre_distance(ego, other)


@kernel
def find_nearest(present: Array, ego: int, nearby: Array, params: Any) -> int:
    """Fill `nearest` of the `ObserverParams` with slots by rising distance. Return how many.

    That distance is from the point `focus_m` ahead of the ego.
    """
    nearest, distances, found = params.nearest, params.distances, 0
    x, y, _, _ = straight_on(present[ego], params.focus_m)
    for slot in nearby:
        if slot == ego or centre_distance(present[ego], present[slot]) > params.radius_m:
            continue
        distance, place = math.sqrt((x - present[slot].x) ** 2 + (y - present[slot].y) ** 2), found
        while place > 0 and (distances[place - 1], nearest[place - 1]) > (distance, slot):
            if place < len(nearest):
                nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
            place -= 1
        if place < len(nearest):
            nearest[place], distances[place] = slot, distance
        found = min(found + 1, len(nearest))
    return found
