import gymnasium as gym
import numpy as np
import pytest
from pettingzoo import ParallelEnv

from discriminators import Gail
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.multiagent import JointExecutor, ParallelWorlds, train_together
from hrl.rollouts import rollout
from planners import ActionRepeat
from tests.nested import Sender, plain, spy, values_of
from tests.toys import Corridor, Counter, Guarded, Payer, always


class Crowd(ParallelEnv):
    """Each agent plays a Gymnasium env of its own, from its tick of entry on."""

    def __init__(self, envs, entries=None):
        self.envs, self.entries, self.possible_agents = envs, entries or {}, list(envs)

    def observation_space(self, agent):
        return self.envs[agent].observation_space

    def action_space(self, agent):
        return self.envs[agent].action_space

    def reset(self, seed=None, options=None):
        self.tick, self.agents = 0, []
        return self._enter(), {}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        results = {agent: self.envs[agent].step(actions[agent]) for agent in self.agents}
        obs, *rest = ({agent: result[i] for agent, result in results.items()} for i in range(5))
        self.agents = [agent for agent in self.agents if not any(results[agent][2:4])]
        self.tick += 1
        return obs | self._enter(), *rest

    def _enter(self):
        new = [agent for agent in self.envs if self.entries.get(agent, 0) == self.tick]
        self.agents += new
        return {agent: self.envs[agent].reset()[0] for agent in new}


def worlds(make, count=1, **settings):
    return ParallelWorlds([make() for _ in range(count)], **settings)


def first_allowed(seen):
    return seen.mask.argmax(axis=1)


def test_agents_come_and_go_and_each_decides_as_it_would_alone():
    limits = {"early": 10, "late": 15, "brief": 2}
    planners = {
        "early": Guarded([[0, 1, 0], [1, 1]], lambda t: [t not in (3, 7), t == 3], danger=7),
        "late": ActionRepeat(Counter.action_space, 4, actions=[1, 0]),
        "brief": ActionRepeat(Counter.action_space, 1, actions=[0, 1]),
    }
    entries = {"late": 5, "brief": 12}
    env = worlds(lambda: Crowd({a: Counter(n) for a, n in limits.items()}, entries), 2)
    played = JointExecutor(env, planners).rollout({"shared": first_allowed}, plays=3)
    for agent, limit in limits.items():
        alone = rollout(Counter(limit), first_allowed, planners[agent])[0].decisions
        assert len(played[agent]) == 3
        for name in ("tick_obs", "tick_acts", "duration", "mask", "aborted", "forced", "truncated"):
            np.testing.assert_array_equal(
                getattr(played[agent][0].decisions, name), getattr(alone, name)
            )


def test_a_world_that_never_ends_is_cut_off():
    env = worlds(lambda: Crowd({"a": Payer([1.0])}), max_ticks=7)
    episodes = JointExecutor(env, {"a": None}).rollout({"shared": always(0)}, plays=2)["a"]
    assert [(e.statistics["return"], e.trajectory.terminal) for e in episodes] == [(7, False)] * 2


@pytest.mark.parametrize("names", [("dict", "tuple"), ("lists", "dict")])
def test_spies_of_two_policies_get_what_their_own_agents_were_sent(names):
    env = worlds(lambda: Crowd({name: Sender(name) for name in names}, {names[1]: 2}))
    planner = ActionRepeat(Sender.action_space, 1)
    executor = JointExecutor(env, lambda _: planner, policy_of=lambda agent: agent)
    spies = {name: spy() for name in names}
    learners = {
        name: OptionsPPO(env=executor.feeds[name], n_steps=10, policy_kwargs={"encoder": encoder})
        for name, (encoder, _) in spies.items()
    }
    for _, seen in spies.values():
        seen.clear()
    train_together(executor, learners, rounds=2)
    for name, (_, seen) in spies.items():
        sent = [plain(value) for value in values_of(name, 0)]
        assert (seen[:5], set(seen)) == (sent[:5], set(sent))


def test_separate_policies_learn_their_own_tasks_in_one_world():
    def make():
        payer = gym.wrappers.TimeLimit(Payer([0.0, 0.0, 0.0, 1.0]), 12)
        walker = gym.wrappers.TimeLimit(Corridor(), 20)
        return Crowd({"payer": payer, "walker": walker, "extra": Counter(3)})

    planners = {"payer": None, "walker": ActionRepeat(Corridor.action_space, [1, 5]), "extra": None}
    executor = JointExecutor(worlds(make, 4), planners, lambda agent: agent, seed=0)
    spaces = Corridor.observation_space, Corridor.action_space
    shown = Demonstrations([rollout(Corridor(), always(0))[0].trajectory], *spaces)
    walker = OptionsPPO(env=executor.feeds["walker"], n_steps=10, learning_rate=5e-3, seed=0)
    payer = OptionsDQN(env=executor.feeds["payer"], n_steps=10, gamma=0.5, seed=0)
    trainers = {"walker": AdversarialTrainer(walker, Gail(*spaces, seed=0), shown), "payer": payer}
    with pytest.raises(InputError, match=r"nobody acts for the policies \['extra'\]"):
        train_together(executor, trainers, rounds=1)
    executor.assign({"extra": always(0)})
    train_together(executor, trainers, rounds=12)
    policies = {"walker": walker, "payer": payer, "extra": always(0)}
    played = JointExecutor(worlds(make), planners, lambda agent: agent).rollout(policies)
    assert played["payer"][0].statistics["return"] == 12
    assert played["walker"][0].info["is_success"]


def test_agents_that_share_a_policy_have_streams_and_memories_of_their_own():
    env = worlds(lambda: Crowd({"a": Counter(4), "b": Counter(6)}, {"b": 1}), 2)
    feed, asked = JointExecutor(env, lambda _: None).feeds["shared"], []

    def policy(seen):
        asked.extend(zip(seen.rows, seen.first, seen.obs[:, 1], strict=True))
        return np.zeros(len(seen.rows), int)

    steps = feed.collect(policy, 60)
    assert (
        {row for row, _, _ in asked}
        == {s for step, _ in steps for s in step.stream}
        == {0, 1, 2, 3}
    )
    assert all(first == (tick == 0) for _, first, tick in asked)


def test_mistakes_are_named():
    crowd = Crowd({"a": Counter(), "b": Corridor()})
    with pytest.raises(InputError, match="ParallelWorlds"):
        JointExecutor(crowd, {})
    with pytest.raises(InputError, match="ParallelEnv, got a Counter"):
        ParallelWorlds([Counter()])
    with pytest.raises(InputError, match="planners to have an entry for 'b'"):
        JointExecutor(ParallelWorlds([crowd]), {"a": None})
    with pytest.raises(InputError, match="a and b share the policy 'shared'"):
        JointExecutor(ParallelWorlds([crowd]), lambda _: None)


def test_nearby_seeds_of_executor_or_learner_share_no_play():
    def seeds(of_executor, of_learner):
        found = []

        class Noting(Crowd):
            def reset(self, seed=None, options=None):
                found.append(seed)
                return super().reset(seed, options)

        env = worlds(lambda: Noting({"a": Counter(1)}), 2)
        feed = JointExecutor(env, lambda _: None, seed=of_executor).feeds["shared"]
        next(OptionsPPO(env=feed, n_steps=3, seed=of_learner).rounds(1))
        return found[-6:]

    runs = [seeds(*pair) for pair in [(0, 0), (1, 0), (0, 1), (None, 0), (None, 1)]]
    assert len({seed for run in runs for seed in run}) == 30
    assert seeds(None, 1) == runs[-1]
