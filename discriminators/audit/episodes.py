"""The episodes that an audit scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.options import GymBatch
from hrl.policies.random import held_actions, with_noise
from hrl.protocols import Planner, Policy
from hrl.rollouts import Episode, as_policy, rollout
from hrl.transitions import Decisions, Trajectory

NOISE_LEVELS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.6, 1.0)
_FEWEST_EPISODES = 3  # of one way to fail, for its mean to count

Episodes = Sequence[Trajectory]


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordedTrajectory(Trajectory):
    """An episode of the audited policy, with the options that it took and their masks."""

    decisions: Decisions


def recorded(episodes: Sequence[Episode]) -> Episodes:
    """The trajectories of a policy with options, in the form in which AIRL sees their masks."""
    return [RecordedTrajectory(**vars(e.trajectory), decisions=e.decisions) for e in episodes]


@dataclass(frozen=True)
class Evidence:
    """All but `training` are episodes that the discriminator has not trained on.

    Attributes:
        expert, policy: the two sides. Without the expert's, their figures are left out.
        graded: by the share of random choices, from the best driver's 0 to a random policy's 1.
        stalling, crashing: episodes that fail in these ways, by the policy that made them.
        training: the demonstrations that it did train on, and the policy's episodes there.
    """

    observation_space: gym.Space[Any]
    _: KW_ONLY
    expert: Episodes
    policy: Episodes
    graded: Mapping[float, Episodes]
    stalling: Mapping[str, Episodes] = field(default_factory=dict)
    crashing: Mapping[str, Episodes] = field(default_factory=dict)
    training: tuple[Episodes, Episodes] | None = None

    @property
    def finishing(self) -> Episodes:
        return self.expert or self.graded[0.0]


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
    """Run a flat `expert`, noisy forms of it, `policy` with its `planner`, and held actions.

    `demonstrations` are those of the training. Episodes start from `seed` on, which the
    training must not have used.
    """

    def run(driver: Policy, options: Planner | None = None) -> list[Episode]:
        limits: dict[str, Any] = {"episodes": episodes, "max_episode_ticks": max_episode_ticks}
        return rollout(env, driver, options, seed=seed, **limits)

    def noisy(share: float) -> list[Episode]:
        return run(with_noise(expert, env.action_space, share, seed))

    own = run(as_policy(policy, deterministic=False), planner)
    probes = {name: run(held) for name, held in held_actions(env.action_space).items()}
    of_policy = _trajectories if planner is None else recorded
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
    of_policy: Callable[[Sequence[Episode]], Episodes] = recorded,
) -> Evidence:
    """Pick out the failures of the probes, of the random policy and of the policy itself.

    An episode has failed if the env says so, or else if it earned less than the best driver's
    worst. It has crashed early if it terminated within that driver's usual time, and stalled if
    it was cut off or took twice as long. `of_policy` makes trajectories of the policy's episodes,
    and of the noisy ones where it stands in for the expert.
    """
    graded = {share: noisy(share) for share in NOISE_LEVELS[1:]}
    best = expert or policy
    least = min(one.statistics["return"] for one in best)
    usual = np.median([one.statistics["ticks"] for one in best])
    of_best = _trajectories if expert else of_policy
    drivers = {name: (episodes, _trajectories) for name, episodes in probes.items()}
    named = {**drivers, "random actions": (graded[1.0], of_best), "the policy": (policy, of_policy)}
    stalling, crashing = {}, {}
    for name, (episodes, trajectories) in named.items():
        failed = trajectories(
            [
                e
                for e in episodes
                if not e.statistics.get("success", e.statistics["return"] >= least)
            ]
        )
        stalling[name] = [one for one in failed if not one.terminal or len(one) >= 2 * usual]
        crashing[name] = [one for one in failed if one.terminal and len(one) < usual]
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
    return {name: group for name, group in failures.items() if len(group) >= _FEWEST_EPISODES}
