"""`label_aims`: the lateral aim with which our controller would have steered as an expert did."""

import numpy as np

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.navigation.controller import KEEP, LEAST_RESPONSE_M, RESPONSE_S
from hrl.driving.perception.lane_features import LANE_FEATURES
from hrl.errors import InputError
from hrl.protocols import Array

_WINDOW_TICKS = 10
_CHANGE_TICKS = 35  # a move towards a lane is a change if the expert is in that lane so soon
_JUMP_M = 1.5  # of the offset within a tick, when the route goes over to another lane
_LEAST_M = 0.5  # one who covers less in the window is not steering
_COLUMNS = ("speed", "lane_offset", "lane_heading", "rule_change_left", "rule_change_right")


def label_aims(obs: Array, shift_m: float) -> Array:
    """The aim of each tick, `(ticks,)`, from observations `(ticks + 1, features)`.

    The controller's law, solved for the target's distance to the left of the expert, gives
    L²·(change of heading error per metre) + 2·L·sin(heading error). This is averaged over the next
    second, and rounded to a shift.
    """
    if obs.ndim != 2 or obs.shape[1] < len(LANE_FEATURES):
        raise InputError(f"expected the steering env's observations, got {obs.shape[1:]}")
    speed, offset, heading, left, right = obs[:, list(map(LANE_FEATURES.index, _COLUMNS))].T
    jumps = np.diff(offset)
    changes = np.where(np.abs(jumps) > _JUMP_M, -np.sign(jumps), 0.0)
    metres = TICK_S * (speed[:-1] + speed[1:]) / 2
    turns = np.where(changes, 0.0, np.diff(heading))
    driven, turned, drifted = (
        _sums_ahead(one, _WINDOW_TICKS) for one in (metres, turns, metres * np.sin(heading[1:]))
    )
    response = np.maximum(LEAST_RESPONSE_M, RESPONSE_S * speed[:-1])
    aside = response * (response * turned + 2 * drifted) / np.maximum(driven, _LEAST_M)
    side = np.where(driven > _LEAST_M, np.round(aside / shift_m).clip(-1, 1), 0)
    is_allowed = np.where(side > 0, left[:-1], right[:-1]) > 0
    is_change = is_allowed & (side * _sums_ahead(changes, _CHANGE_TICKS) > 0)
    return (KEEP + side * (1 + is_change)).astype(np.int64)


def _sums_ahead(values: Array, ticks: int) -> Array:
    """For each tick, the sum of its value and the next `ticks` − 1."""
    sums, starts = np.concatenate([[0.0], np.cumsum(values, dtype=float)]), np.arange(len(values))
    return sums[np.minimum(starts + ticks, len(values))] - sums[starts]
