"""`HighwayDriving`: three scenes of highway-env (Leurent, 2018) as a driving env."""

from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
from scipy.spatial import KDTree

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING, resample_path
from hrl.driving.kinematics.traffic import (
    FORECASTS,
    MAX_ACCEL_MPS2,
    TICK_S,
    VEHICLE,
    TrafficSnapshot,
    action_space,
    single_scene,
)
from hrl.driving.perception.observations import Observer, checked_observations
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, import_extra
from hrl.runtime.reset_options import refuse_options

__all__ = ["HighwayDriving"]

_envs = import_extra("highway_env.envs", "highway")
_IdmVehicle: Any = import_extra("highway_env.vehicle.behavior", "highway").IDMVehicle


class _IntersectionDriver(_IdmVehicle):
    """A class of its own, since the intersection sets class attributes on its drivers."""


_INTERSECTION = {
    # It tries to spawn once a step, by default with chance 0.6 once a second.
    "spawn_probability": 0.6 * TICK_S,
    "other_vehicles_type": f"{__name__}._IntersectionDriver",
}


class _Scene(NamedTuple):
    """One of highway-env's envs with its settings.

    Attributes:
        exit_m: how far into its route's last lane the ego has arrived.
        path_m: how much of each vehicle's path a snapshot holds. It must outlast any braking.
        easing_m: over this distance a vehicle's offset from its lane's centre falls by a factor e.
        is_exact: whether the ego covers a tick at its mean speed, as planners expect. highway-env
            takes the speed at the tick's start, which lengthens a stop from 30 m/s by 1.5 m.
    """

    env_class: Any
    config: dict[str, Any]
    exit_m: float = 25.0
    path_m: float = 80.0
    easing_m: float = 8.0
    is_exact: bool = False


_SCENES = {
    "roundabout": _Scene(_envs.RoundaboutEnv, {}),
    "intersection": _Scene(_envs.IntersectionEnv, _INTERSECTION),
    "motorway": _Scene(_envs.HighwayEnv, {"vehicles_count": 15}, 400.0, 350.0, 20.0, True),
}


class HighwayDriving(gym.Env[Array, Array]):
    """The Gymnasium env `hrl/Highway-v0`, with the observations and snapshots of `hrl.driving`.

    highway-env places the vehicles, drives the traffic, and keeps the ego in its route's lane. It
    steps once a tick.

    **Observation:** the vector of the `Observer`. Paths start at the vehicles, so the feature
    `driven` is 0.

    **Action:** an acceleration in m/s², within ±10.

    **Reward:** the share of the route that the tick covered, less 1 in a collision.

    **Episode end:** terminated in a collision or 25 m into the route's last lane (on the motorway
    after 400 m), truncated after `max_ticks`.

    **Info:** `crashed`, `distance_m` and `is_success`.

    Args:
        scene: `roundabout`, `intersection` or `motorway`, which has four lanes at 20 to 30 m/s.
        forecast: `route` shows the other vehicles' paths to observer and planner, and `heading`
            hides them.
        observer: computes the observations; by default `Observer()`.
        max_ticks: the time limit of an episode, in ticks of 0.1 s.
        render_mode: `rgb_array` for highway-env's own pictures.

    Attributes:
        highway: the env of highway-env inside.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    def __init__(
        self,
        scene: str = "roundabout",
        *,
        forecast: str = "route",
        observer: Observer | None = None,
        max_ticks: int = 250,
        render_mode: str | None = None,
    ) -> None:
        check_choice("scene", scene, _SCENES)
        check_choice("forecast", forecast, FORECASTS)
        check_count("max_ticks", max_ticks)
        self._scene = _SCENES[scene]
        along = np.arange(round(self._scene.path_m / WAYPOINT_SPACING)) * WAYPOINT_SPACING
        self._offset_decay = np.exp(-along / self._scene.easing_m)[:, None]
        rates = dict.fromkeys(("simulation_frequency", "policy_frequency"), round(1 / TICK_S))
        unobserved = {"observation": {"type": "AttributesObservation", "attributes": ["time"]}}
        self.highway = self._scene.env_class(self._scene.config | rates | unobserved, render_mode)
        self.render_mode = render_mode
        self._observer, self._max_ticks = observer or Observer(), max_ticks
        self.observation_space, self.action_space = self._observer.space, action_space()
        self._paths: dict[tuple[Any, ...], tuple[Array, KDTree]] = {}
        self._knows_routes, self._running = forecast == "route", False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: seeds the traffic.
            options: there are none, so any is refused.
        """
        refuse_options("HighwayDriving", options)
        super().reset(seed=seed)
        self.highway.reset(seed=int(self.np_random.integers(2**63)))
        ego = self.highway.vehicle
        lanes = [self.highway.road.network.get_lane(index) for index in self._lanes_ahead(ego)]
        behind = lanes[0].local_coordinates(ego.position)[0]
        to_last_lane = max(0.0, sum(lane.length for lane in lanes[:-1]) - behind)
        self._route_m = to_last_lane + self._scene.exit_m
        self._driven_m, self._ticks, self._running = 0.0, 0, True
        return self._observe(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Advance by one tick of 0.1 s.

        Args:
            action: one acceleration in m/s².
        """
        if not self._running:
            raise InputError("expected reset() before this step, got an episode that has ended")
        if np.size(action) != 1 or not np.isfinite(action).all():
            raise InputError(f"expected one finite acceleration, got {action}")
        ego = self.highway.vehicle
        least = max(-MAX_ACCEL_MPS2, -ego.speed / TICK_S)
        accel = min(max(np.asarray(action).item(), least), MAX_ACCEL_MPS2)
        ego.target_speed = ego.speed + accel / ego.KP_A  # its controller then asks for `accel`
        covered = max(0.0, ego.speed) * TICK_S
        if self._scene.is_exact:
            ego.position += ego.direction * accel * TICK_S**2 / 2
            covered += accel * TICK_S**2 / 2
        self.highway.step(self.highway.action_type.actions_indexes["IDLE"])
        self._driven_m, self._ticks = self._driven_m + covered, self._ticks + 1
        crashed = bool(ego.crashed)
        arrived = not crashed and bool(self._driven_m >= self._route_m)
        truncated = not (crashed or arrived) and self._ticks >= self._max_ticks
        self._running = not (crashed or arrived or truncated)
        info = {"crashed": crashed, "distance_m": self._driven_m, "is_success": arrived}
        reward = float(covered / self._route_m - crashed)
        return self._observe(), reward, crashed or arrived, truncated, info

    def snapshot(self) -> TrafficSnapshot:
        """The traffic as a planner may know it."""
        return self._snapshot

    def render(self) -> Any:
        """highway-env's picture of the scene."""
        return self.highway.render()

    def close(self) -> None:
        self.highway.close()

    def _observe(self) -> Array:
        """Take a snapshot of highway-env's vehicles, and compute the observation from it."""
        ego = self.highway.vehicle
        present = [ego, *(other for other in self.highway.road.vehicles if other is not ego)]
        paths = [self._path_ahead(vehicle) for vehicle in present]
        slots = np.zeros(len(present), VEHICLE)
        slots["x"], slots["y"] = np.array([vehicle.position for vehicle in present]).T
        slots["cos"], slots["sin"] = np.array([vehicle.direction for vehicle in present]).T
        slots["speed"] = [max(0.0, vehicle.speed) for vehicle in present]
        slots["length"], slots["width"] = np.array([(v.LENGTH, v.WIDTH) for v in present]).T
        slots["path_points"] = [len(path) for path in paths]
        slots["path_start"] = np.cumsum(slots["path_points"]) - slots["path_points"]
        slots["path_length"] = slots["path_points"] * WAYPOINT_SPACING
        slots["track_id"] = np.arange(len(present))
        slots["path_length"][0], slots["controlled"][0] = self._route_m - self._driven_m, True
        self._snapshot = single_scene(slots, np.concatenate(paths))
        if not self._knows_routes:
            self._snapshot = self._snapshot.without_routes()
        return checked_observations(self._observer, self._snapshot)[0]

    def _lanes_ahead(self, vehicle: Any) -> list[Any]:
        """The indices of the lanes from a vehicle's present one to the end of its route."""
        network = self.highway.road.network
        lanes, route = [vehicle.target_lane_index], list(vehicle.route or ())
        while route and route[-1][:2] != lanes[-1][:2] and len(lanes) <= len(vehicle.route):
            lane = network.get_lane(lanes[-1])
            lanes.append(network.next_lane(lanes[-1], route, lane.position(lane.length, 0)))
        return lanes

    def _path_ahead(self, vehicle: Any) -> Array:
        """The waypoints of a path that starts at the vehicle and eases onto its lanes' centre."""
        key = (vehicle.target_lane_index, *(vehicle.route or ()))
        if key not in self._paths:
            lanes = map(self.highway.road.network.get_lane, self._lanes_ahead(vehicle))
            points = [
                (*lane.position(s, 0), lane.heading_at(s))
                for number, lane in enumerate(lanes)
                # A vehicle takes on its next lane a little before that starts.
                for s in np.arange(0.0 if number else -vehicle.LENGTH, lane.length, 1.0)
            ]
            centre = resample_path(*np.array(points).T)
            self._paths[key] = centre, KDTree(centre[:, :2])
        centre, tree = self._paths[key]
        _, nearest = tree.query(vehicle.position)
        path = centre[nearest : nearest + len(self._offset_decay)].copy()
        path[:, :2] += (vehicle.position - path[0, :2]) * self._offset_decay[: len(path)]
        return path
