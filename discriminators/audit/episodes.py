"""`Evidence`, the episodes that an audit scores, and the functions that run and sort them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from discriminators.audit.trials import Driver, Trials
from hrl.errors import InputError
from hrl.policies.random import RandomPolicy, held_actions, in_runs
from hrl.protocols import Planner, Policy
from hrl.rollouts import Episode, as_policy
from hrl.transitions import Decisions, Trajectory

NOISE_LEVELS = (0.05, 0.1, 0.2, 0.35, 0.6)  # shares of choices that are made at random
RANDOM = "random actions"

_MIN_FAILURES = 3  # a way to fail counts only if it has this many episodes
_SHORTFALL = 0.25  # of the best driver's lead over random actions, by which an episode has failed
_LEAST_CLOCK, _CLOCK_SPREAD = 1000, 0.05  # long games of nearly one length end by their own clock
_MOST_TIMES, _RUN_TICKS = 8, 3  # of the driver that holds each random action for a while
_STAND_IN_NOISE = 0.35  # of the driver that takes the place of a policy
# Each of the worse drivers runs for about so many of the best one's ticks, within these episodes.
_TICKS_OF_WORSE, _FEWEST, _MOST = 6000, 4, 40

Episodes = Sequence[Trajectory]
Manner = Literal["as trained", "noisy", "certain"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Driven(Trajectory):
    """An episode that the audit has run.

    Attributes:
        start: its place among the starts of the `Trials`.
        decisions: the options that it took and their masks, if they are the audited policy's.
        manner: how random its driver is, on which AIRL's reward depends.
    """

    start: int
    decisions: Decisions | None
    manner: Manner


def driven(
    episodes: Iterable[Episode], starts: Iterable[int], manner: Manner, on_options: bool = False
) -> list[Driven]:
    """The episodes' trajectories, each with its start."""
    return [
        Driven(**vars(one.trajectory), start=start, manner=manner, decisions=own)
        for one, start in zip(episodes, starts, strict=False)
        for own in [one.decisions if on_options else None]
    ]


class Arena(NamedTuple):
    """Where the search for exploits runs.

    Attributes:
        trials: the env and its starts.
        planner: the options among which the search chooses, if any.
        leads: from each start, an episode whose beginning the search may copy. There may be none.
        best: from each start, the episode of the expert or else of the policy, if there is either.
        best_driver: the one of those two.
        falls_short: whether an episode has failed, if the env does not say.
        few: how many of the starts the worse drivers have run from.
    """

    trials: Trials
    planner: Planner | None
    leads: Sequence[Episode]
    best: Sequence[Episode]
    best_driver: Driver | None
    falls_short: Callable[[Trajectory], bool]
    few: int

    def has_failed(self, episode: Episode) -> bool:
        success = episode.statistics.get("success")
        return self.falls_short(episode.trajectory) if success is None else not success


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
        failing: episodes that fail in any way, likewise.
        training: the demonstrations that the discriminator did train on, and episodes of the
            policy to compare them with.
        demonstrations: whole episodes of the expert. If `expert` is empty, they tell how long its
            episodes are and how they end.
        has_policy: false if `policy` holds the episodes of a stand-in, which makes random choices.
        arena: the env, for the search for exploits. Without it there is no search.
    """

    observation_space: gym.Space[Any]
    _: KW_ONLY
    expert: Episodes
    policy: Episodes
    graded: Mapping[float, Episodes]
    stalling: Mapping[str, Episodes] = field(default_factory=dict)
    crashing: Mapping[str, Episodes] = field(default_factory=dict)
    failing: Mapping[str, Episodes] = field(default_factory=dict)
    training: tuple[Episodes, Episodes] | None = None
    demonstrations: Episodes = ()
    has_policy: bool = True
    arena: Arena | None = None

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

    @property
    def _best_name(self) -> str:
        return "the policy" if self.has_policy and not self.expert else "the expert"

    @property
    def _noisiest(self) -> Episodes:
        return self.graded[max(self.graded)]


def gather_evidence(
    env: Any,
    expert: Any,
    policy: Any = None,
    planner: Planner | None = None,
    *,
    demonstrations: Episodes = (),
    held_out: Episodes = (),
    episodes: int = 50,
    max_episode_ticks: int = 1000,
    seed: int = 1_000_000,
) -> Evidence:
    """Run the episodes that `audit` needs.

    They are those of the expert, of the expert with more and more random choices, of the audited
    policy, and of probes that hold one action in order to stall or to crash.

    Args:
        env: the low-level env: a Gymnasium env or a `BatchedEnv`. Given an id, or a function that
            makes the env, several copies run side by side, which is faster.
        expert: a flat policy, which gives low-level actions. In driving, `"expert"` stands for the
            recorded humans. With `None` there must be a policy or demonstrations.
        policy: the policy or learner against which the reward was learned, if any. It samples its
            choices, as in training.
        planner: the planner of `policy`, or `None` if that is flat.
        demonstrations: the trajectories that the discriminator trained on. Without them there is
            no `train_auc`.
        held_out: other trajectories of the expert, in place of those that `expert` would give.
        episodes: the number of episodes of the expert and of the policy. The others run fewer.
        max_episode_ticks: the tick at which an episode is cut off.
        seed: the seed of the first episode. The training must not have used the seeds from this
            one on.

    Returns:
        The episodes, sorted for `audit`.
    """
    trials = Trials(env, episodes, max_episode_ticks, seed)
    drivers = drivers_of(trials, expert, policy, planner)
    probes = held_actions(trials.env.action_space)
    return run_evidence(trials, *drivers, probes, demonstrations, held_out)


def drivers_of(
    trials: Trials, expert: Any, policy: Any, planner: Planner | None
) -> tuple[Driver | None, Driver | None]:
    """The expert and the policy of `gather_evidence`."""
    if policy is None and planner is not None:
        raise InputError("planner belongs to a policy; give that too")
    space = trials.env.observation_space
    own = None if expert is None else Driver(expert)
    if policy is None:
        return own, None
    return own, Driver(as_policy(policy, False, observation_space=space), planner)


def run_evidence(
    trials: Trials,
    expert: Driver | None,
    policy: Driver | None,
    probes: Mapping[str, Policy],
    shown: Episodes = (),
    held_out: Episodes = (),
    training_trials: Trials | None = None,
) -> Evidence:
    """Run each driver, and pick out the episodes that fail, stall or crash.

    The best driver is the expert, or the policy if there is none. An episode has failed if the env
    says so. Where the env does not, it must earn less than the best driver ever did, and fall short
    by a quarter of that driver's lead over random actions. A failed episode has crashed if it
    terminated sooner than that driver's from the same start. It has stalled if it was cut off, or
    took twice that driver's median length, or ran until a game's clock ended it.

    Args:
        trials: where to run.
        expert: the expert, if there is one.
        policy: the audited policy, if there is one.
        probes: by name, flat policies that try to stall or to crash.
        shown: the demonstrations that the discriminator trained on.
        held_out: episodes of the expert, in place of those that `expert` drives.
        training_trials: where the policy runs to be compared with `shown`; by default `trials`.
    """
    if not (expert or policy or shown or held_out):
        raise InputError("an audit needs an expert, a policy or demonstrations, and has none")
    every, best_driver = range(len(trials)), expert or policy
    played = trials.run(policy) if policy else []
    best = trials.run(expert) if expert else played
    of_best: Episodes = driven(best, every, "as trained", not expert) or held_out or shown
    ticks = np.median([len(one) for one in of_best])
    few = every[: int(np.clip(_TICKS_OF_WORSE / ticks, _FEWEST, _MOST))]

    def worse(
        driver: Driver, manner: Manner, noise: float = 0.0, times: int = 1
    ) -> list[tuple[Episode, Driven]]:
        episodes = trials.run(driver, starts := list(few) * times, noise=noise)
        return list(zip(episodes, driven(episodes, starts, manner, driver is policy), strict=True))

    at_random = worse(Driver(RandomPolicy(trials.env.action_space, trials.seeds[0])), "noisy")
    noisy = {n: worse(best_driver, "noisy", n) for n in NOISE_LEVELS if best_driver is not None}
    runs = {name: worse(Driver(probe), "certain") for name, probe in probes.items()}
    runs[RANDOM] = at_random
    # Where episodes are short, ways to crash are often rare, and many tries are cheap.
    if (times := min(int(_TICKS_OF_WORSE / ticks / len(few)), _MOST_TIMES)) > 1:
        wandering = in_runs(RandomPolicy(trials.env.action_space, trials.seeds[0] + 1), _RUN_TICKS)
        runs["random actions in runs"] = worse(Driver(wandering), "noisy", times=times)
    runs["the policy"] = list(zip(played, driven(played, every, "as trained", True), strict=True))
    planner = policy.planner if policy else None
    is_short = _standard_of(of_best, [one for _, one in at_random])
    arena = Arena(
        trials, planner, played if planner else best, best, best_driver, is_short, len(few)
    )

    def failures(groups: Mapping[str, Any]) -> dict[str, list[Driven]]:
        return {n: [d for e, d in own if arena.has_failed(e)] for n, own in groups.items()}

    failed = failures(runs)
    usual = [len(one.decisions.tick_obs) for one in best] or [ticks] * len(trials)
    has_clock = ticks > _LEAST_CLOCK and np.ptp(usual) < _CLOCK_SPREAD * ticks
    long = (1 - _CLOCK_SPREAD) * ticks if has_clock else 2 * ticks
    usual = list(np.minimum(usual, long))
    stalling = {n: [e for e in g if not e.terminal or len(e) >= long] for n, g in failed.items()}
    crashing = {
        n: [e for e in g if e.terminal and len(e) < usual[e.start]] for n, g in failed.items()
    }
    if not _frequent(crashing):  # it is rare, and no driver has enough of them alone
        crashing = {"any driver": [one for own in crashing.values() for one in own]}
    failed |= failures({f"{share:.0%} random choices": own for share, own in noisy.items()})
    graded = {share: [one for _, one in own] for share, own in (noisy | {1.0: at_random}).items()}
    own = [one for _, one in runs["the policy"]] or graded.get(_STAND_IN_NOISE, graded[1.0])
    compared: Episodes = own
    if training_trials is not None and policy is not None:
        compared = driven(
            training_trials.run(policy), range(len(training_trials)), "as trained", True
        )
    return Evidence(
        trials.env.observation_space,
        expert=held_out or (of_best if expert else ()),
        policy=own,
        graded={0.0: of_best} | graded,
        stalling=_frequent(stalling),
        crashing=_frequent(crashing),
        failing=_frequent(failed),
        training=(shown, compared) if shown else None,
        has_policy=policy is not None,
        arena=arena,
    )


def _standard_of(best: Episodes, at_random: Episodes) -> Callable[[Trajectory], bool]:
    """Whether an episode falls short of the best ones. Without their rewards, its end decides."""
    if any(one.rewards is None for one in best):
        if np.mean([one.terminal for one in best]) > 0.5:
            return lambda episode: not episode.terminal
        shortest = min(map(len, best))
        return lambda episode: episode.terminal and len(episode) < shortest

    def total(episode: Trajectory) -> float:
        assert episode.rewards is not None
        return float(episode.rewards.sum())

    good, bad = (np.array(list(map(total, side))) for side in (best, at_random))
    least = min(good.min(), good.mean() - _SHORTFALL * max(good.mean() - bad.mean(), 0))
    return lambda episode: total(episode) < least


def _frequent(failures: Mapping[str, Episodes]) -> dict[str, Episodes]:
    return {name: group for name, group in failures.items() if len(group) >= _MIN_FAILURES}
