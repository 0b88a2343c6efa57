"""The driving benchmark. Its data comes from `hrl.driving.recordings`."""

from typing import TYPE_CHECKING

from hrl._lazy import lazy_exports

__all__ = [
    "VEHICLE",
    "DrivingBatch",
    "DrivingEnv",
    "Observer",
    "SharedDriving",
    "TrafficSnapshot",
    "evaluate_driving",
    "evaluate_shared",
    "record_driving",
]

if TYPE_CHECKING:
    from hrl.driving.env import DrivingBatch, DrivingEnv
    from hrl.driving.evaluation import evaluate_driving, record_driving
    from hrl.driving.observations import Observer
    from hrl.driving.shared_env import SharedDriving
    from hrl.driving.shared_evaluation import evaluate_shared
    from hrl.driving.traffic import VEHICLE, TrafficSnapshot
else:  # so that reading a recording does not wait for torch
    __getattr__ = lazy_exports(
        __name__,
        {
            "DrivingBatch": "env",
            "DrivingEnv": "env",
            "Observer": "observations",
            "SharedDriving": "shared_env",
            "TrafficSnapshot": "traffic",
            "VEHICLE": "traffic",
            "evaluate_driving": "evaluation",
            "record_driving": "evaluation",
            "evaluate_shared": "shared_evaluation",
        },
    )
