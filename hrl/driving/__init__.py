"""The driving benchmark: its envs, observations and evaluation.

Its data comes from `hrl.driving.recordings`.
"""

from typing import TYPE_CHECKING

from hrl.runtime.lazy import lazy_exports

__all__ = [
    "VEHICLE",
    "DrivingBatch",
    "DrivingEnv",
    "LaneGraph",
    "Observer",
    "SharedDriving",
    "SteeringBatch",
    "SteeringEnv",
    "SteeringSnapshot",
    "Traffic",
    "TrafficDriver",
    "TrafficSnapshot",
    "evaluate_driving",
    "evaluate_shared",
    "evaluate_steering",
    "evaluate_traffic",
    "record_driving",
    "record_steering",
    "recorded_actions",
]

if TYPE_CHECKING:
    from hrl.driving.envs.learned_traffic import TrafficDriver
    from hrl.driving.envs.shared import SharedDriving
    from hrl.driving.envs.speed import DrivingBatch, DrivingEnv
    from hrl.driving.envs.steering import SteeringBatch, SteeringEnv
    from hrl.driving.envs.traffic import Traffic
    from hrl.driving.kinematics.traffic import VEHICLE, TrafficSnapshot
    from hrl.driving.navigation.snapshot import SteeringSnapshot
    from hrl.driving.perception.observations import Observer
    from hrl.driving.roads.lane_graph import LaneGraph
    from hrl.driving.scoring.public import (
        evaluate_driving,
        evaluate_shared,
        evaluate_steering,
        evaluate_traffic,
        record_driving,
        record_steering,
    )
    from hrl.driving.simulator.expert import recorded_actions
else:  # so that reading a recording does not wait for torch
    __getattr__ = lazy_exports(
        __name__,
        {
            "DrivingBatch": "envs.speed",
            "DrivingEnv": "envs.speed",
            "SteeringBatch": "envs.steering",
            "SteeringEnv": "envs.steering",
            "SteeringSnapshot": "navigation.snapshot",
            "LaneGraph": "roads.lane_graph",
            "evaluate_steering": "scoring.public",
            "evaluate_traffic": "scoring.public",
            "TrafficDriver": "envs.learned_traffic",
            "record_steering": "scoring.public",
            "Observer": "perception.observations",
            "SharedDriving": "envs.shared",
            "Traffic": "envs.traffic",
            "TrafficSnapshot": "kinematics.traffic",
            "VEHICLE": "kinematics.traffic",
            "evaluate_driving": "scoring.public",
            "record_driving": "scoring.public",
            "recorded_actions": "simulator.expert",
            "evaluate_shared": "scoring.public",
        },
    )
