"""`SteeringTask`: driving in which the policy also steers, to a goal on a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.runs.files import StoredRun
from experiments.tasks.driving import DrivingTask
from hrl.driving.envs.journeys import check_drivable
from hrl.driving.envs.steering import SteeringBatch
from hrl.driving.navigation.controller import KEEP
from hrl.driving.recordings import synthetic_highway
from hrl.driving.scoring.evaluator import Measure
from hrl.driving.scoring.manner import STEERING
from hrl.protocols import Array, Policy, Situation
from planners import LanePlanner


class SteeringTask(DrivingTask):
    """A `DrivingTask` on `hrl.driving.SteeringBatch`. Without data it has the synthetic highway."""

    _measures: Sequence[Measure] = (STEERING,)
    _batch, _env_id, _synthesize = SteeringBatch, "hrl/Steering-v0", staticmethod(synthetic_highway)

    def prepare(self, splits: Sequence[str], run: StoredRun | None = None) -> dict[str, Any]:
        settled = super().prepare(splits, run)
        for split in splits:
            if len(self.windows[split]) == 1:
                check_drivable(self.recordings(split))
        return settled

    @classmethod
    def probes(cls) -> dict[str, Policy]:
        probes = {name: keeping_its_lane(policy) for name, policy in super().probes().items()}
        return probes | {"going straight on": lambda seen: np.zeros((len(seen.rows), 2))}


def keeping_its_lane(accelerate: Policy) -> Policy:
    """A flat policy with the accelerations of another, and the curvatures of the aim `keep`."""
    planner = LanePlanner(shield=None)

    def drive(seen: Situation) -> Array:
        plans = planner.start(seen.snapshot, np.full(len(seen.rows), KEEP * planner.ordered))
        plans["accel"] = accelerate(seen)[:, 0]
        return planner.act(seen.snapshot, plans, np.zeros(len(plans), int))

    return drive
