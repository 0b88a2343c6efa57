"""The expert's test episodes, cut into a planner's learned options and into its own skills."""

from typing import NamedTuple

from experiments.tasks.task import Metrics, Task
from hrl.protocols import LabellingPlanner
from hrl.rollouts import Episode, Evaluation
from hrl.spaces import option_numbers
from hrl.transitions import Trajectory
from planners.learned import Segments, boundary_f1, segment
from planners.learned.segments import matched_share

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
        if not task.has_expert:
            episodes = test.episodes[:_EPISODES]
            trajectories = [one.trajectory for one in episodes]
            return cls("policy", trajectories, list(map(_decided, episodes)), [], [])
        expert = task.expert()
        episodes = task.episodes(expert, "test", most=_EPISODES)
        trajectories = [one.trajectory for one in episodes]
        found = [segment(planner, one) for one in trajectories]
        if expert.planner is None:
            return cls("expert", trajectories, found, [], [])
        known = list(map(_decided, episodes))
        return cls("expert", trajectories, found, known, list(expert.planner.option_names))

    def metrics(self) -> Metrics:
        if not self.known:
            return {}
        starts = ([one.start for one in side] for side in (self.found, self.known))
        return {
            "option_boundary_f1": boundary_f1(*starts),  # type: ignore[arg-type]
            "option_accuracy": matched_share(self.found, self.known),
        }


def _decided(episode: Episode) -> Segments:
    """The options that were really chosen in an episode."""
    decisions = episode.decisions
    return Segments(decisions.first_tick, option_numbers(decisions.option), decisions.duration)
