"""The dynamics of a vehicle that steers, and their inverse: a kinematic bicycle without slip.

Over a tick the vehicle holds an acceleration and a curvature, so its centre moves along an arc.
`motion.move` gives the arc's length.
"""

import math

import gymnasium as gym
import numpy as np

from hrl.driving.kinematics.geometry import Pose, to_frame
from hrl.driving.kinematics.motion import move
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S
from hrl.runtime.compiling import kernel

MAX_CURVATURE = 0.3  # per metre
_SMALL_TURN = 0.11


def steering_space() -> gym.spaces.Box:
    """The action space: an acceleration in m/s², and a curvature per metre that turns left."""
    most = np.array([MAX_ACCEL_MPS2, MAX_CURVATURE], np.float32)
    return gym.spaces.Box(-most, most)


@kernel
def clip_curvature(curvature: float) -> float:
    return min(max(curvature, -MAX_CURVATURE), MAX_CURVATURE)


@kernel
def along_arc(pose: Pose, curvature: float, metres: float) -> Pose:
    """The pose after `metres` of an arc. Its chord points half way between the two headings."""
    half_turn = 0.5 * curvature * metres
    if abs(half_turn) < _SMALL_TURN:  # Taylor's series, which are then exact to the last digit
        x = half_turn * half_turn
        cos = 1.0 + x * (-1 / 2 + x * (1 / 24)) + x**3 * (-1 / 720 + x * (1 / 40320))
        share = 1.0 + x * (-1 / 6 + x * (1 / 120)) + x**3 * (-1 / 5040 + x * (1 / 362880))
    else:
        cos, share = math.cos(half_turn), math.sin(half_turn) / half_turn
    sin, chord = share * half_turn, share * metres
    dx, dy = pose[2] * cos - pose[3] * sin, pose[3] * cos + pose[2] * sin
    return pose[0] + chord * dx, pose[1] + chord * dy, dx * cos - dy * sin, dy * cos + dx * sin


@kernel
def inverse(pose: Pose, speed: float, next_pose: Pose, next_speed: float) -> tuple[float, float]:
    """The acceleration and curvature that give the next speed and heading, before any clipping."""
    accel = (next_speed - speed) / TICK_S
    metres = move(0.0, speed, accel)[0]
    cos, sin = to_frame(pose, next_pose[2], next_pose[3])
    return accel, math.atan2(sin, cos) / metres if metres else 0.0
