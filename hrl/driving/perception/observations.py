"""`Observer`, which turns a `TrafficSnapshot` into the feature vectors of a driving policy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex, near_ego
from hrl.driving.kinematics.geometry import angle_of, to_frame
from hrl.driving.kinematics.motion import LEADER_BOUND_M, find_leader, pose_ahead, pose_of
from hrl.driving.kinematics.traffic import VEHICLE, SnapshotArrays, TrafficSnapshot, Vehicle
from hrl.driving.navigation.forecasts import MOST_LANES
from hrl.driving.navigation.snapshot import as_steering, steering_arrays
from hrl.driving.perception.conflict_points import (
    CONFLICT_FEATURES,
    PathSamples,
    describe_conflict_point,
    find_conflict_points,
)
from hrl.driving.perception.lane_features import (
    LANE_FEATURES,
    LANE_NEIGHBOUR_FEATURES,
    observe_lanes,
)
from hrl.driving.perception.neighbours import (
    AHEAD_M,
    FAR_M,
    MOTION_FEATURES,
    TURNS,
    VEHICLE_FEATURES,
    centre_distance,
    describe_motion,
    describe_vehicle,
    find_nearest,
)
from hrl.driving.roads.signals import AMBER, RED
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, check_fits_memory, check_positive
from hrl.runtime.compiling import kernel
from hrl.runtime.plugins import named_functions
from hrl.runtime.threads import over_rows
from hrl.settings import takes
from hrl.settings.driving import ObserverSettings
from hrl.spaces import SetBox

_BOUND = 1000.0  # every built-in feature is clipped to ± this
_LARGEST = 1e18  # of a user's feature, so that its square still fits a float32
_NO_LEADER_M = 25.0
_SECTORS = 5
_FOCUS_M = 8.0  # with `motion`. Traffic ahead tells more about the next move than that behind

_EGO_FEATURES = ("speed", "driven", "remaining", *TURNS, "leader_gap", "leader_closing_speed")
_SECTOR_EGO_FEATURES = ("speed", "curvature")
_EGO_SIZE, _VEHICLE_SIZE = len(_EGO_FEATURES), len(VEHICLE_FEATURES)
_NEIGHBOUR_SIZE = _VEHICLE_SIZE + len(CONFLICT_FEATURES)
_FORMS = {  # each with the features of the ego, and of another vehicle
    "neighbours": (_EGO_FEATURES, VEHICLE_FEATURES + CONFLICT_FEATURES),
    "sectors": (_SECTOR_EGO_FEATURES, VEHICLE_FEATURES),
    "lanes": (LANE_FEATURES, LANE_NEIGHBOUR_FEATURES),
}
_MOVING = ("speed", "own_accel", "lane_offset", "lane_heading")  # their changes are the motion
_BYTES_PER_NEIGHBOUR = 500  # in the space's bounds and in `ObserverParams`


class ObserverParams(NamedTuple):
    """The settings of an `Observer` as kernels take them, with scratch space for one thread.

    Attributes:
        sectors: whether the form is `sectors`.
        radius_m: how far the ego sees.
        focus_m: how far ahead lies the point to which the neighbours are nearest.
        first_motion: the column of the `MOTION_FEATURES`, or 0 if there are none.
        first_item: the column at which the other vehicles begin.
        nearest: `(neighbours,)` the slots of the nearest vehicles.
        distances: `(neighbours,)` their distances from that point in m.
        samples: their sampled paths.
    """

    sectors: bool
    radius_m: float
    focus_m: float
    first_motion: int
    first_item: int
    nearest: Array
    distances: Array
    samples: PathSamples

    @classmethod
    def of(cls, observer: "Observer") -> "ObserverParams":
        count = observer.neighbours
        paths = MOST_LANES if observer.form == "lanes" else count
        scratch = np.empty(count, np.int64), np.empty(count), PathSamples.empty(paths)
        columns = len(_FORMS[observer.form][0]) * observer.motion, observer._feature_columns.stop
        sectors, radius_m = observer.form == "sectors", float(observer.radius_m)
        return cls(sectors, radius_m, _FOCUS_M * observer.motion, columns[0], columns[1], *scratch)


@takes(ObserverSettings)
@dataclass(frozen=True)
class Observer(ObserverSettings):
    """Turns traffic snapshots into observation vectors, in metres, seconds and radians.

    A vector holds the ego's features, of which the first is always its speed, and then those of
    some other vehicles in the ego's frame. Places that no vehicle fills are zeros. `space` names
    every feature.
    """

    def __post_init__(self) -> None:
        check_choice("form", self.form, _FORMS)
        check_count("neighbours", self.neighbours)
        check_fits_memory(f"neighbours={self.neighbours}", self.neighbours * _BYTES_PER_NEIGHBOUR)
        check_positive("radius_m", self.radius_m)
        if taken := self._features.keys() & {*self._ego_features, "turn", "leader", "action"}:
            raise InputError(f"the name {min(taken)} is taken; give your feature another")
        object.__setattr__(self, "features", tuple(self.features))  # so that it can be hashed

    @cached_property
    def space(self) -> SetBox:
        """The space of one observation. It has the names in `features` and `item_features`."""
        names, own = (*self._ego_features, *self._features), list(self._features)
        items = _SECTORS if self.form == "sectors" else self.neighbours
        bound = np.inf if own and not self.clip_features else _BOUND
        motion = [name for name in _MOVING if self.motion and name in self._ego_features]
        of_items = _FORMS[self.form][1] + ("accel",) * (self.motion and self.form == "neighbours")
        return SetBox(names, of_items, items, bound, standalone=own, motion=motion)

    def __call__(self, snapshot: TrafficSnapshot) -> Array:
        """Observe the traffic.

        Args:
            snapshot: the traffic around the egos.

        Returns:
            The observation of each ego, `(rows, features)` float32.
        """
        obs = np.zeros((len(snapshot), *self.space.shape), np.float32)
        over_rows(lambda rows: self._fill_in(snapshot.take(rows), obs[rows]), len(snapshot))
        if self.features and len(snapshot):
            obs[:, self._feature_columns] = self._feature_values(snapshot)
        return obs

    def _fill_in(self, snapshot: TrafficSnapshot, obs: Array) -> None:
        """Write the built-in features into `obs`, which holds zeros."""
        params, index = ObserverParams.of(self), SpatialIndex.empty(snapshot.vehicles)
        if self.form == "lanes":
            scratch = params, np.empty(MOST_LANES, VEHICLE), np.arange(MOST_LANES)
            observe_lanes(steering_arrays(as_steering(snapshot)), scratch, index, obs)
            obs.clip(-_BOUND, _BOUND, out=obs)
        else:
            _observe_all(snapshot.arrays, params, index, obs)

    @cached_property
    def _features(self) -> dict[str, Callable[..., Any]]:
        return named_functions("features", self.features, ["snapshot"])

    @property
    def _ego_features(self) -> tuple[str, ...]:
        return (*_FORMS[self.form][0], *(MOTION_FEATURES if self.motion else ()))

    @property
    def _feature_columns(self) -> slice:
        """The columns of the user's features, which the kernel leaves at 0."""
        return slice(len(self._ego_features), len(self._ego_features) + len(self.features))

    def _feature_values(self, snapshot: TrafficSnapshot) -> Array:
        """The user's features, `(rows, features)`."""
        columns = []
        for name, feature in self._features.items():
            column = np.asarray(feature(snapshot))
            if column.shape != (len(snapshot),) or column.dtype.kind not in "biuf":
                raise InputError(
                    f"expected the feature {name} to give a number for each ego, of shape "
                    f"({len(snapshot)},), got {column.dtype} of shape {column.shape}"
                )
            column = column.astype(float)
            if self.clip_features:
                column = column.clip(-_BOUND, _BOUND)
            if not (fits := np.abs(column) <= _LARGEST).all():
                value = str(column[~fits][0]).replace("nan", "NaN")
                raise InputError(
                    f"expected the feature {name} to give numbers, got {value}; each must be "
                    f"finite and within ±{_LARGEST:.0e}"
                )
            columns.append(column)
        return np.column_stack(columns)


def checked_observations(observer: Observer, snapshot: TrafficSnapshot) -> Array:
    """Call `observer`, and raise an `InputError` if a subclass's answer does not fit its space."""
    obs, shape = observer(snapshot), (len(snapshot), *observer.space.shape)
    if np.shape(obs) != shape:
        raise InputError(
            f"expected {type(observer).__name__} to give the shape of its space, {shape}, got "
            f"{np.shape(obs)}. To add a column you need no subclass: list a function of the "
            "snapshot in Observer(features=[...]), which is env.observer.features in a config"
        )
    return obs


def check_observations_fit(space: gym.Space[Any], count: int, cause: str) -> None:
    """Raise an `InputError` that names `cause` if `count` observations do not fit in memory."""
    features = math.prod(space.shape or ())
    what = f"{cause}, with {features:,} features an observation (see the observer's neighbours),"
    check_fits_memory(what, int(count) * features * 4)


@kernel
def _turn(waypoints: Array, ego: Vehicle, distance: float) -> float:
    """The heading of the path `distance` metres ahead less the present one, in radians."""
    _, _, cos, sin = pose_ahead(waypoints, ego, distance)
    forward, left = to_frame(pose_of(ego), cos, sin)
    return angle_of(forward, left)


@kernel
def _observe_neighbours(
    waypoints: Array, present: Array, slot: int, nearby: Array, params: ObserverParams, out: Array
) -> None:
    ego = present[slot]
    remaining = max(0.0, ego.path_length - ego.s)
    out[0], out[1], out[2] = ego.speed, min(ego.s, FAR_M), min(remaining, FAR_M)
    for index in range(len(AHEAD_M)):
        out[3 + index] = _turn(waypoints, ego, AHEAD_M[index])
    gap, closing_speed = find_leader(waypoints, present, slot, nearby)
    if ego.light in (AMBER, RED) and ego.light_m + ego.length < min(gap, _NO_LEADER_M):
        gap, closing_speed = ego.light_m + ego.length, ego.speed  # as if one stood behind the line
    out[_EGO_SIZE - 2], out[_EGO_SIZE - 1] = min(gap, _NO_LEADER_M), closing_speed

    found = find_nearest(present, slot, nearby, params)
    find_conflict_points(waypoints, present, ego, params.nearest[:found], params.samples)
    size = _NEIGHBOUR_SIZE + (params.first_motion > 0)
    for index in range(found):
        other, item = present[params.nearest[index]], out[params.first_item + index * size :]
        if params.first_motion:
            item[_NEIGHBOUR_SIZE] = other.accel
        describe_vehicle(ego, other, item)
        describe_conflict_point(ego, other, index, params.samples, item[_VEHICLE_SIZE:])


@kernel(inline=False)
def _observe_sectors(
    waypoints: Array, present: Array, slot: int, nearby: Array, params: ObserverParams, out: Array
) -> None:
    ego = present[slot]
    out[0], out[1] = ego.speed, _turn(waypoints, ego, 2.0) / 2.0
    for other_slot in nearby:
        other = present[other_slot]
        distance = centre_distance(ego, other)
        if other_slot != slot and distance <= params.radius_m:
            forward, left = to_frame(pose_of(ego), other.x - ego.x, other.y - ego.y)
            turns = math.atan2(left, forward) / (2 * math.pi)
            sector = math.floor(turns * _SECTORS + 0.5) % _SECTORS
            item = out[params.first_item + sector * _VEHICLE_SIZE :]
            if item[0] == 0.0 or distance < item[_VEHICLE_SIZE - 1]:
                describe_vehicle(ego, other, item)


@kernel
def observe(
    waypoints: Array, present: Array, slot: int, nearby: Array, params: ObserverParams, out: Array
) -> None:
    """Write the observation of one ego into `out`.

    Args:
        waypoints: `(points, 4)` the table of paths.
        present: `(vehicles,)` the ego's scene.
        slot: the ego's slot.
        nearby: slots that include every vehicle that it can see, and its leader.
        params: the observer's settings and scratch space.
        out: `(features,)` float32.
    """
    for index in range(len(out)):
        out[index] = 0.0
    if params.sectors:
        _observe_sectors(waypoints, present, slot, nearby, params, out)
    else:
        _observe_neighbours(waypoints, present, slot, nearby, params, out)
    describe_motion(present[slot], params, out)
    for index in range(len(out)):
        out[index] = min(max(out[index], np.float32(-_BOUND)), np.float32(_BOUND))


@kernel
def _observe_all(
    snapshot: SnapshotArrays, params: ObserverParams, index: SpatialIndex, obs: Array
) -> None:
    vehicles, counts, waypoints, scenes, slots = snapshot
    reach = max(params.radius_m, LEADER_BOUND_M)
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        nearby = index.slots[near_ego(index, snapshot, row, reach, 0.0)]
        observe(waypoints, present, slots[row], nearby, params, obs[row])
