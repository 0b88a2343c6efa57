"""`Evidence`, the episodes that an audit scores, and the functions that run and sort them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.options import GymBatch
from hrl.policies.random import held_actions, with_noise
from hrl.protocols import Planner, Policy
from hrl.rollouts import Episode, as_policy, rollout
from hrl.transitions import Decisions, Trajectory

NOISE_LEVELS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.6, 1.0)  # shares of choices that are made at random
_MIN_FAILURES = 3  # a way to fail counts only if it has this many episodes

Episodes = Sequence[Trajectory]


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordedTrajectory(Trajectory):
    """An episode of the audited policy, with the options that it took and their masks."""

    decisions: Decisions


def with_decisions(episodes: Sequence[Episode]) -> Episodes:
    """The episodes' trajectories with their decisions attached, so that AIRL sees the masks."""
    return [RecordedTrajectory(**vars(e.trajectory), decisions=e.decisions) for e in episodes]


@dataclass(frozen=True)
class Evidence:
    """The episodes on which `audit` judges a reward. `gather_evidence` makes them.

    The discriminator must not have trained on any of them, except those in `training`.

    Attributes:
        observation_space: the space of one observation.
        expert: the expert's episodes. If there are none, the figures that compare the expert
            with the policy are left out.
        policy: the audited policy's episodes.
        graded: episodes by the share of choices that were made at random, from 0 for the best
            driver to 1 for a random policy.
        stalling: episodes that fail by stalling, by the name of the policy that made them.
        crashing: episodes that fail by terminating early, likewise.
        training: the demonstrations that the discriminator did train on, and episodes of the
            policy to compare them with.
        demonstrations: whole episodes of the expert. If `expert` is empty, they tell how long its
            episodes are and how they end.
    """

    observation_space: gym.Space[Any]
    _: KW_ONLY
    expert: Episodes
    policy: Episodes
    graded: Mapping[float, Episodes]
    stalling: Mapping[str, Episodes] = field(default_factory=dict)
    crashing: Mapping[str, Episodes] = field(default_factory=dict)
    training: tuple[Episodes, Episodes] | None = None
    demonstrations: Episodes = ()

    @property
    def finishing(self) -> Episodes:
        """The expert's episodes, or the best driver's if there is no expert."""
        return self.expert or self.graded[0.0]

    @property
    def expert_terminates(self) -> bool:
        """Whether most of the expert's episodes end before their time limit."""
        return bool(np.mean([one.terminal for one in self._of_expert]) > 0.5)

    @property
    def _expert_ticks(self) -> float:
        return float(np.median([len(one) for one in self._of_expert]))

    @property
    def _of_expert(self) -> Episodes:
        return self.expert or self.demonstrations or self.finishing


def gather_evidence(
    env: gym.Env[Any, Any],
    expert: Policy,
    policy: Any,
    planner: Planner | None = None,
    *,
    demonstrations: Episodes = (),
    episodes: int = 50,
    max_episode_ticks: int = 1000,
    seed: int = 1_000_000,
) -> Evidence:
    """Run the episodes that `audit` needs.

    They are those of the expert, of the expert with more and more random choices, of the audited
    policy, and of probes that hold one action in order to stall or to crash.

    Args:
        env: the low-level env.
        expert: a flat policy, which gives low-level actions.
        policy: the audited policy or learner. It samples its choices, as in training.
        planner: the planner of `policy`, or `None` if that is flat.
        demonstrations: the trajectories that the discriminator trained on. Without them there is
            no `train_auc`.
        episodes: the number of episodes for each of the policies.
        max_episode_ticks: the tick at which an episode is cut off.
        seed: the seed of the first episode. The training must not have used the seeds from this
            one on.

    Returns:
        The episodes, sorted for `audit`.
    """
    run = partial(rollout, env, seed=seed, episodes=episodes, max_episode_ticks=max_episode_ticks)

    def noisy(share: float) -> list[Episode]:
        return run(with_noise(expert, env.action_space, share, seed))

    own = run(as_policy(policy, deterministic=False), planner)
    probes = {name: run(held) for name, held in held_actions(env.action_space).items()}
    of_policy = _trajectories if planner is None else with_decisions
    training = (demonstrations, of_policy(own)) if demonstrations else None
    space = GymBatch([env]).observation_space
    return sort_evidence(space, run(expert), own, noisy, probes, training, of_policy)


def sort_evidence(
    observation_space: gym.Space[Any],
    expert: Sequence[Episode] | None,
    policy: Sequence[Episode],
    noisy: Callable[[float], Sequence[Episode]],
    probes: Mapping[str, Sequence[Episode]],
    training: tuple[Episodes, Episodes] | None,
    of_policy: Callable[[Sequence[Episode]], Episodes] = with_decisions,
) -> Evidence:
    """Make `Evidence` from episodes, picking out those that stall or crash.

    The best driver is the expert, or the policy if there is none. An episode has failed if the env
    says so or, where the env does not say, if it earned less than the best driver's worst episode.
    A failed episode has crashed if it terminated before that driver's median length. It has
    stalled if it was cut off, or took twice that length.

    Args:
        observation_space: the space of one observation.
        expert: the expert's episodes, if there is an expert.
        policy: the audited policy's episodes.
        noisy: runs the best driver with a given share of random choices.
        probes: by name, the episodes of policies that try to stall or to crash.
        training: as for `Evidence`.
        of_policy: makes trajectories of the policy's episodes, and also of the noisy ones where
            the policy stands in for the expert.
    """
    graded = {share: noisy(share) for share in NOISE_LEVELS[1:]}
    best = expert or policy
    worst_return = min(one.statistics["return"] for one in best)
    median_ticks = np.median([one.statistics["ticks"] for one in best])

    def succeeded(episode: Episode) -> bool:
        return bool(episode.statistics.get("success", episode.statistics["return"] >= worst_return))

    of_best = _trajectories if expert else of_policy
    drivers: dict[str, Any] = {name: (episodes, _trajectories) for name, episodes in probes.items()}
    drivers |= {"random actions": (graded[1.0], of_best), "the policy": (policy, of_policy)}
    stalling, crashing = {}, {}
    for name, (episodes, trajectories) in drivers.items():
        failed = trajectories([one for one in episodes if not succeeded(one)])
        stalling[name] = [one for one in failed if not one.terminal or len(one) >= 2 * median_ticks]
        crashing[name] = [one for one in failed if one.terminal and len(one) < median_ticks]
    return Evidence(
        observation_space,
        expert=_trajectories(expert or ()),
        policy=of_policy(policy),
        graded={share: of_best(group) for share, group in ({0.0: best} | graded).items()},
        stalling=_frequent(stalling),
        crashing=_frequent(crashing),
        training=training,
    )


def _trajectories(episodes: Sequence[Episode]) -> Episodes:
    return [one.trajectory for one in episodes]


def _frequent(failures: Mapping[str, Episodes]) -> dict[str, Episodes]:
    return {name: group for name, group in failures.items() if len(group) >= _MIN_FAILURES}
