"""The expert's test episodes, cut into a planner's learned options and into its own skills."""

from typing import NamedTuple

import numpy as np

from experiments.tasks.task import Metrics, Task
from hrl.protocols import LabellingPlanner
from hrl.rollouts import Evaluation
from hrl.transitions import Trajectory
from planners.learned import Segments, boundary_f1, segment

_EPISODES = 200


class Cuts(NamedTuple):
    """Some episodes, and how they divide.

    Attributes:
        whose: `expert`, or `policy` in a task without one.
        trajectories: the episodes.
        found: each one's learned options.
        known: each one's true skills, if the expert chooses among options of its own.
        skills: the names of those.
    """

    whose: str
    trajectories: list[Trajectory]
    found: list[Segments]
    known: list[Segments]
    skills: list[str]

    @classmethod
    def of(cls, task: Task, planner: LabellingPlanner, test: Evaluation) -> "Cuts":
        expert, episodes = task.expert() if task.has_expert else None, test.episodes[:_EPISODES]
        if expert is not None:
            episodes = task.episodes(expert, "test", most=_EPISODES)
        trajectories = [one.trajectory for one in episodes]
        found = [segment(planner, one) for one in trajectories]
        if expert is None or expert.planner is None:
            return cls("expert" if expert else "policy", trajectories, found, [], [])
        known = [
            Segments(np.cumsum(own.duration) - own.duration, own.option, own.duration)
            for own in (one.decisions for one in episodes)
        ]
        return cls("expert", trajectories, found, known, list(expert.planner.option_names))

    def metrics(self) -> Metrics:
        if not self.known:
            return {}
        starts = ([one.start for one in side] for side in (self.found, self.known))
        return {"option_boundary_f1": boundary_f1(*starts)}  # type: ignore[arg-type]
