"""`closeness`: how near a policy comes to its demonstrations, which needs no reward."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from experiments.config.allowed import Permit
from experiments.evaluation.agents import network_agent
from experiments.loading import Run, open_experiment
from experiments.tasks import GymTask
from hrl.protocols import Array
from hrl.transitions import Trajectory

_MOST_TICKS = 1000


def closeness_of_run(folder: Path) -> float:
    """The `closeness` of a run's validation episodes. It must be one that the user has trained."""
    experiment = open_experiment(folder, Permit(trust=True))
    experiment.prepare("val")
    agent, task = network_agent(Run(experiment, "best").policy, experiment), experiment.task
    assert isinstance(task, GymTask)  # every other task has a score
    episodes = task.episodes(agent, "val", most=task.num_episodes["val"])
    shown = experiment.whole_demonstrations.trajectories
    return closeness([one.trajectory for one in episodes], shown)


def closeness(episodes: Sequence[Trajectory], demonstrations: Sequence[Trajectory]) -> float:
    """Minus the energy distance, E|x - x'| + E|y - y'| - 2 E|x - y|, so 0 is the best.

    x is a tick of the episodes and y one of the demonstrations. A tick is its observation and
    its action. Each entry is in units of its spread in the demonstrations, and the two parts
    weigh the same, however many entries they have.
    """
    ours, theirs = _ticks(episodes), _ticks(demonstrations)
    for index, shown in enumerate(theirs):
        mean, spread = shown.mean(0), shown.std(0)
        spread = np.where(spread > 1e-6, spread, 1) * np.sqrt(shown.shape[1])
        ours[index], theirs[index] = (ours[index] - mean) / spread, (shown - mean) / spread
    x, y = torch.tensor(np.hstack(ours)), torch.tensor(np.hstack(theirs))
    return float(torch.cdist(x, x).mean() + torch.cdist(y, y).mean() - 2 * torch.cdist(x, y).mean())


def _ticks(episodes: Sequence[Trajectory]) -> list[Array]:
    """The observations and the actions of a fixed sample of the ticks, each (ticks, entries)."""
    ticks = [(one, tick) for one in episodes for tick in range(len(one))]
    chosen = [ticks[i] for i in np.random.default_rng(0).permutation(len(ticks))[:_MOST_TICKS]]
    return [
        np.array([np.ravel(getattr(one, part)[tick]) for one, tick in chosen], float)
        for part in ("obs", "acts")
    ]
