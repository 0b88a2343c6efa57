"""`JointExecutor` runs options for several agents, and `train_together` trains their policies."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import repeat, zip_longest
from typing import Any, ClassVar

import numpy as np

from hrl.errors import InputError
from hrl.monitor import episode_statistics
from hrl.multiagent.checked import CheckedJointEnv
from hrl.multiagent.parallel import ParallelWorlds
from hrl.multiagent.protocol import JointEnv
from hrl.options.action_masks import ActionMasks
from hrl.options.checked_planner import CheckedPlanner
from hrl.options.decision_feed import DecisionFeed
from hrl.options.running_options import RunningOptions
from hrl.protocols import Planner, Policy
from hrl.rewards import TrainingReward
from hrl.rollouts import Episode, as_policy
from hrl.runners import JointPlanner, JointRunner
from hrl.runtime.checks import check_count
from hrl.runtime.seeds import derive_seed
from hrl.transitions import Decisions

_QUEUED_DECISIONS = 64  # for each stream, while its policy's learner is not collecting
_Ended = dict[Any, tuple[Decisions, list[dict[str, Any]]]]


class _Agent:
    """One of the env's `agents`: its rows, their running options and the name of its policy."""

    _STATE: ClassVar[dict[str, str]] = {"tracker": "options", "present": "present"}

    def __init__(
        self, env: JointEnv, name: Any, planner: CheckedPlanner, policy: Hashable, first_stream: int
    ) -> None:
        self.seats = seats = env.agents[name]
        self.planner, self.policy, self.first_stream = planner, policy, first_stream
        self.spaces, masks = (seats.observation_space, seats.action_space), None
        if hasattr(env, "action_masks"):
            masks = ActionMasks(planner, seats.action_space, partial(env.action_masks, name), name)
        self.options = RunningOptions(planner, *self.spaces, seats.rows, masks)
        self.present = np.zeros(seats.rows, bool)


class JointExecutor:
    """Runs every agent's options, and sorts their records by policy.

    All agents move at every tick, and each decides again when its own option has ended.

    Args:
        env: the worlds, such as `ParallelWorlds`.
        planners: each agent's planner, as a mapping or a function of its name. An agent with
            `None` has a flat policy.
        policy_of: the name of each agent's policy, in the same form. By default they all share
            one, named `shared`. Agents of one policy need equal spaces and equally many options.
        seed: seeds the worlds in which learners collect. It is mixed with the learners' seeds.
        observe_ticks: false lets `hrl.driving.Traffic` observe only at decisions, which is several
            times as fast. Each tick's record then repeats its decision's observation, which is all
            that AIRL and the learners read.
        **settings: `on_infeasible` and `redecide_forced`, as for `OptionsExecutor`.

    Attributes:
        feeds: by policy, the env to give its learner.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "env": "env",
        "agents": "_agents",
        "is_training": "_is_training",
    }

    def __init__(
        self,
        env: JointEnv,
        planners: Mapping[Any, Planner | None] | Callable[[Any], Planner | None],
        policy_of: Mapping[Any, Hashable] | Callable[[Any], Hashable] = lambda _: "shared",
        *,
        seed: int | None = None,
        observe_ticks: bool = True,
        **settings: Any,
    ) -> None:
        if not isinstance(env, JointEnv):
            raise InputError(
                f"expected a JointEnv, got a {type(env).__name__}; "
                "put PettingZoo envs into hrl.multiagent.ParallelWorlds"
            )
        self.env, self._seed, self._is_training = env, seed, False
        # `ParallelWorlds` checks the results of each of its envs.
        self._checked = env if type(env) is ParallelWorlds else CheckedJointEnv(env)
        self._agents: dict[Any, _Agent] = {}
        self._teams: dict[Hashable, dict[Any, _Agent]] = defaultdict(dict)
        self._planners, self._policy_of, self._settings = planners, policy_of, settings
        for name in env.agents:
            self._add_agent(name, _entry(policy_of, name, "policy_of"))
        self.feeds = {policy: self._make_feed(team) for policy, team in self._teams.items()}
        self._runner: JointRunner | None = None
        if not observe_ticks and len(self._agents) == 1:
            (planner,) = (agent.planner.planner for agent in self._agents.values())
            self._runner = planner._joint_runner(env) if isinstance(planner, JointPlanner) else None

    def assign(self, policies: Mapping[Hashable, Any]) -> None:
        """Say who acts for a policy while the learner of another collects.

        Args:
            policies: by the policy's name, a learner or anything that `as_policy` takes. A learner
                acts as it does when it collects.
        """
        for name, policy in policies.items():
            feed = _entry(self.feeds, name, "the executor's policies")
            acting = getattr(policy, "explorer", policy)
            feed.policy = as_policy(acting, observation_space=feed.low_level_spaces[0])

    def rollout(
        self,
        policies: Mapping[Hashable, Any],
        *,
        plays: int = 1,
        seed: int | None = None,
        deterministic: bool = True,
    ) -> dict[Any, list[Episode]]:
        """Play the worlds to their end, to evaluate policies or to record them.

        It empties the worlds, so it is refused once a learner has collected in them.

        Args:
            policies: by the policy's name, anything that `as_policy` takes.
            plays: how many episodes of a whole world to run.
            seed: seeds the plays.
            deterministic: whether a model takes its likeliest choice.

        Returns:
            By agent, its episodes in the order in which they ended.
        """
        check_count("plays", plays)
        acting = {}
        for name, feed in self.feeds.items():
            policy, space = _entry(policies, name, "policies"), feed.low_level_spaces[0]
            acting[name] = as_policy(policy, deterministic, observation_space=space)
        if self._is_training:
            raise InputError("this executor's worlds are in training; make another to evaluate")
        self._start(seed, plays)
        episodes: dict[Any, list[Episode]] = {name: [] for name in self._agents}
        parts: dict[tuple[Any, int], list[tuple[Decisions, int]]] = defaultdict(list)
        while (ended := self._tick(acting)) is not None:
            for name, (decisions, infos) in ended.items():
                for index, row in enumerate(decisions.stream.tolist()):
                    parts[name, row].append((decisions, index))
                for index in np.flatnonzero(decisions.ended).tolist():
                    own = parts.pop((name, int(decisions.stream[index])))
                    episodes.setdefault(name, []).append(_episode(own, infos[index]))
        return episodes

    def _add_agent(self, name: Any, policy: Hashable) -> None:
        planner = _entry(self._planners, name, "planners")
        checked = CheckedPlanner(planner, self.env.agents[name].action_space, **self._settings)
        team = self._teams[policy]
        first_stream = sum(one.seats.rows for one in team.values())
        agent = _Agent(self.env, name, checked, policy, first_stream)
        first_name, first = next(iter(team.items()), (name, agent))
        kinds = [(*one.spaces, one.planner.option_space) for one in (first, agent)]
        if kinds[0] != kinds[1]:
            raise InputError(
                f"{first_name} and {name} share the policy {policy!r}, but their observations, "
                f"actions or options differ: {kinds[0]} and {kinds[1]}"
            )
        team[name] = self._agents[name] = agent

    def _add_newcomer(self, name: Any) -> None:
        if (policy := _entry(self._policy_of, name, "policy_of")) not in self.feeds:
            raise InputError(
                f"the agent {name!r} needs the policy {policy!r}, which none of the first agents "
                "has; give the env possible_agents that name it"
            )
        self._add_agent(name, policy)

    def _make_feed(self, team: Mapping[Any, _Agent]) -> DecisionFeed:
        first = next(iter(team.values()))
        usual = sum(agent.seats.usual for agent in team.values())
        sizes: dict[str, Any] = {"num_envs": usual, "capacity": _QUEUED_DECISIONS * usual}
        feed = DecisionFeed(first.planner, *first.spaces, refill=self._refill, **sizes)
        feed.executor = self
        return feed

    def _refill(self) -> None:
        """Advance the training worlds by one tick, and queue the finished options in the feeds."""
        policies = {name: feed.policy for name, feed in self.feeds.items() if feed.policy}
        if missing := [name for name in self.feeds if name not in policies]:
            raise InputError(f"nobody acts for the policies {missing}; call assign() first")
        if not self._is_training:
            seeds = (feed.requested_seed for feed in self.feeds.values())
            self._start(derive_seed("worlds", self._seed, *seeds), None)
            self._is_training = True
        for name, (decisions, infos) in (self._tick(policies) or {}).items():
            agent = self._agents[name]
            streams = decisions.stream + agent.first_stream
            self.feeds[agent.policy].put(replace(decisions, stream=streams), infos)

    def _start(self, seed: int | None, plays: int | None) -> None:
        self.env.reset(seed, plays)
        for name, agent in self._agents.items():
            agent.present[:] = False
            if agent.planner.draws and (first := derive_seed(f"draws of {name}", seed)) is not None:
                agent.options.seed(rows := np.arange(agent.seats.rows), first + rows)

    def _tick(self, policies: Mapping[Hashable, Policy]) -> _Ended | None:
        """Move all agents by one tick.

        Returns:
            By agent, the records and infos of the options that have ended. It is `None` when all
            plays are over.
        """
        env, moves, ended = self.env, {}, {}
        if (entries := self._checked.admit()) is None:
            return None
        for name in entries:
            if name not in self._agents:
                self._add_newcomer(name)
        for name, agent in self._agents.items():
            snapshots = partial(env.snapshot, name)
            if name in entries:
                agent.options.begin_episodes(*entries[name], snapshots)
                agent.present[entries[name][0]] = True
            if self._runner is not None:
                return self._run_ahead(name, policies[agent.policy], self._runner)
            if len(rows := np.flatnonzero(agent.present)):
                policy, first_row = policies[agent.policy], agent.first_stream
                moves[name] = rows, agent.options.decide_and_act(rows, policy, snapshots, first_row)
        for name, tick in self._checked.step(moves).items():
            agent, rows = self._agents[name], moves[name][0]
            agent.present[rows[tick.terminated | tick.truncated]] = False
            if decisions := agent.options.advance_and_finish(
                rows, tick, partial(env.snapshot, name)
            ):
                ended[name] = decisions, [tick.infos.get(r, {}) for r in decisions.stream.tolist()]
        return ended

    def _run_ahead(self, name: Any, policy: Policy, runner: JointRunner) -> _Ended:
        """`_tick` for as many ticks as no agent has to decide."""
        agent, snapshots = self._agents[name], partial(self.env.snapshot, name)
        rows = np.flatnonzero(agent.present)
        if (ran := agent.options.decide_and_run(rows, policy, snapshots, runner)) is None:
            return {}
        decisions, infos = ran
        agent.present[decisions.stream[decisions.ended]] = False
        return {name: (decisions, list(map(infos.get, decisions.stream.tolist(), repeat({}))))}


def train_together(executor: JointExecutor, trainers: Mapping[Hashable, Any], rounds: int) -> None:
    """Train several policies in the same worlds, a round of each in turn.

    Args:
        executor: runs the worlds.
        trainers: by the policy's name, a learner or an `AdversarialTrainer`. The learner's env must
            be that policy's entry of `executor.feeds`. A bare learner learns from the env's reward.
        rounds: how many rounds each is trained for.
    """
    check_count("rounds", rounds, least=0)
    learners = {name: getattr(one, "learner", one) for name, one in trainers.items()}
    for name, learner in learners.items():
        if learner.env is not _entry(executor.feeds, name, "the executor's policies"):
            raise InputError(f"expected the learner of {name!r} to have feeds[{name!r}] as its env")
    executor.assign(learners)
    each = [
        one.rounds(rounds) if hasattr(one, "learner") else _rounds_on_env_reward(one, rounds)
        for one in trainers.values()
    ]
    for _ in zip_longest(*each):
        pass


def _rounds_on_env_reward(learner: Any, rounds: int) -> Iterator[None]:
    for decisions in learner.rounds(learner._timesteps_of(rounds), reset_num_timesteps=False):
        yield learner.update(decisions, TrainingReward())


def _entry(table: Any, name: Any, what: str) -> Any:
    """The entry for `name` of a mapping or a function. `what` names that in an error."""
    if callable(table):
        return table(name)
    if not isinstance(table, Mapping) or name not in table:
        got = list(table) if isinstance(table, Mapping) else f"a {type(table).__name__}"
        raise InputError(f"expected {what} to have an entry for {name!r}, got {got}")
    return table[name]


def _episode(parts: list[tuple[Decisions, int]], info: dict[str, Any]) -> Episode:
    decisions = Decisions.concatenate([step.take([index]) for step, index in parts])
    statistics = episode_statistics(decisions.tick_rewards, decisions=len(decisions), info=info)
    return Episode(decisions, info, statistics)
