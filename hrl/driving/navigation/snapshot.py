"""`SteeringSnapshot`: all that the observer and the planner of a steering ego may know."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from hrl.driving.kinematics.traffic import SnapshotArrays, TrafficSnapshot
from hrl.driving.navigation.forecasts import FORECAST, MOST_LANES, STRAIGHT_ON
from hrl.driving.navigation.tables import RoadTables
from hrl.errors import InputError
from hrl.protocols import Array

# A snapshot's `arrays`, and its roads, routes, forecasts and agents, as kernels take them.
SteeringArrays: TypeAlias = tuple[SnapshotArrays, RoadTables, Array, Array, Array]


@dataclass(frozen=True)
class SteeringSnapshot(TrafficSnapshot):
    """A `TrafficSnapshot` with the map and each ego's route, and with no recorded path.

    An ego's path is the driving line of its lane. The other vehicles have no path, but `forecasts`.
    Where egos share a scene, `vehicles` and `routes` hold the lanes of them all. So read those
    through `ego`, `route` and `others`.

    Args:
        vehicles: as in a `TrafficSnapshot`.
        counts: likewise.
        waypoints: the driving lines of all lanes.
        scene: `(rows,)` the scene of each ego.
        slot: `(rows,)` the slot of each ego in its scene.
        roads: the lanes and the road's edges, as arrays.
        routes: `(agents,)` records with an ego's `goal_x` and `goal_y`, its `lane`, its `s` along
            that and its `offset` to the left, the `remaining_m` and the lane `changes` to the goal.
        forecasts: `(scenes, slots, 8)` records with a `lane` that each vehicle could take, or −1
            for straight on, and its `chance`.
        agent: `(rows,)` each ego's place in `routes`. With one ego a scene, it equals `scene`.
    """

    roads: RoadTables
    routes: Array
    forecasts: Array
    agent: Array

    _BY_ROW: ClassVar = (*TrafficSnapshot._BY_ROW, "agent")

    @property
    def route(self) -> Array:
        """A copy of each ego's record in `routes`, `(rows,)`."""
        return self.routes[self.agent]

    def others(self) -> tuple[Array, Array]:
        """The vehicles around each ego. Its scene's other egos have no path either.

        Returns:
            A copy of its scene, and where that holds another vehicle, as in a `TrafficSnapshot`.
        """
        vehicles, present = super().others()
        for name in "s", "path_length", "path_start", "path_points", "light", "light_m":
            vehicles[name][present] = 0
        return vehicles, present

    def without_routes(self) -> SteeringSnapshot:
        """Forget the lanes of the other vehicles.

        Returns:
            A snapshot in which they are all expected to go straight on. Egos that share a scene get
            a copy each, without the others' routes.
        """
        own = self if len(self.routes) == len(self.counts) else self._scene_for_each_ego()
        straight = np.zeros((1, 1, MOST_LANES), FORECAST)
        straight["lane"], straight["chance"][..., 0] = STRAIGHT_ON, 1.0
        return replace(own, forecasts=np.broadcast_to(straight, own.forecasts.shape))

    def _scene_for_each_ego(self) -> Self:
        """A copy in which each row has a scene of its own, with only what that ego may know."""
        (vehicles, _), rows = self.others(), np.arange(len(self))
        return replace(
            self,
            vehicles=vehicles,
            counts=self.counts[self.scene],
            scene=rows,
            routes=self.route,
            forecasts=self.forecasts[self.scene, : vehicles.shape[1]],
            agent=rows,
            origins=self._origins_by_row,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[TrafficSnapshot]) -> SteeringSnapshot:
        """Join several snapshots.

        Args:
            parts: the snapshots, from envs with the same maps.

        Returns:
            One snapshot with the egos of all parts, in their order.
        """
        own = [as_steering(part) for part in parts]
        roads = own[0].roads
        if not all(p.roads is roads or np.array_equal(p.waypoints, roads.waypoints) for p in own):
            raise InputError("expected the steering envs of one batch to have the same maps")
        no_paths = [replace(part, waypoints=roads.waypoints[:0]) for part in own]
        joined = TrafficSnapshot.concatenate(no_paths)
        forecasts, first = np.zeros((*joined.vehicles.shape, MOST_LANES), FORECAST), 0
        for part in own:
            forecasts[first : first + len(part.counts), : part.vehicles.shape[1]] = part.forecasts
            first += len(part.counts)
        routes = np.concatenate([part.routes for part in own]).astype(own[0].routes.dtype)
        firsts = np.cumsum([0, *(len(part.routes) for part in own)])
        agent = np.concatenate([p.agent + first for p, first in zip(own, firsts, strict=False)])
        fields: dict[str, Any] = vars(joined) | {"waypoints": roads.waypoints}
        return cls(**fields, roads=roads, routes=routes, forecasts=forecasts, agent=agent)


def steering_arrays(seen: SteeringSnapshot) -> SteeringArrays:
    """The fields that the kernels of steering take."""
    return seen.arrays, seen.roads, seen.routes, seen.forecasts, seen.agent


def as_steering(snapshot: object) -> SteeringSnapshot:
    """Return `snapshot`, or raise an `InputError` if it does not come from a steering env."""
    if not isinstance(snapshot, SteeringSnapshot):
        raise InputError(
            f"expected the snapshot of a steering env, got {type(snapshot).__name__}; "
            "lane options and the observer's form lanes are for experiment=steering"
        )
    return snapshot
