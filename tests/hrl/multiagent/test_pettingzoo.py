"""The optional parts of PettingZoo's interface."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from pettingzoo import ParallelEnv

from hrl.errors import InputError, MaskedOptionError
from hrl.learners import OptionsPPO
from hrl.multiagent import JointExecutor, ParallelWorlds
from hrl.policies.random import RandomPolicy
from planners import ActionRepeat, ActionSequences
from tests.foreign_envs import ACTIONS, listed
from tests.toys import always


class Gate(ParallelEnv):
    """Six ticks, with no `possible_agents`. At tick 2 only action 2 is allowed, else 0 and 1."""

    def __init__(self, where="info", actions=None, newcomer=False):
        self.where, self.actions, self.newcomer = where, actions or Discrete(3), newcomer
        if where == "method":
            self.action_masks = lambda agent: self.mask()

    def observation_space(self, agent):
        clock = Box(0, 6, (1,))
        return Dict(observation=clock, action_mask=MultiBinary(3)) if self.where == "obs" else clock

    def action_space(self, agent):
        return self.actions

    def mask(self):
        return np.int8([0, 0, 1] if self.tick == 2 else [1, 1, 0])

    def reset(self, seed=None, options=None):
        self.agents, self.tick, self.got = ["first"], 0, []
        return self.show()

    def step(self, actions):
        self.tick += 1
        self.got.append(actions["first"])
        if self.newcomer and self.tick == 3:
            self.agents.append("second")
        (obs, infos), ended = self.show(), dict.fromkeys(self.agents, self.tick == 6)
        self.agents = [agent for agent in self.agents if not ended[agent]]
        return obs, dict.fromkeys(obs, 1.0), ended, dict.fromkeys(obs, False), infos

    def show(self):
        obs = np.float32([self.tick])
        if self.where == "obs":
            obs = {"observation": obs, "action_mask": self.mask()}
        info = {"action_mask": self.mask()} if self.where == "info" else {}
        return dict.fromkeys(self.agents, obs), dict.fromkeys(self.agents, info)


def play(env, policy, planner=None):
    executor = JointExecutor(ParallelWorlds([env]), lambda agent: planner)
    return executor.rollout({"shared": policy})


@pytest.mark.parametrize("where", ["obs", "info", "method"])
def test_a_flat_learner_keeps_to_the_action_mask(where):
    executor = JointExecutor(ParallelWorlds([env := Gate(where)]), {"first": None})
    OptionsPPO(env=executor.feeds["shared"], n_steps=6, seed=0).learn(12)
    assert [action == 2 for action in env.got] == [False, False, True, False, False, False]
    with pytest.raises(MaskedOptionError, match="option 0"):
        play(Gate(where), always(0))


def test_an_option_is_aborted_before_a_masked_action_and_cannot_start_with_one():
    env = Gate(actions=Discrete(3, start=5))
    planner = ActionRepeat(env.actions, 3)
    decisions = play(env, lambda seen: seen.mask.argmax(axis=1), planner)["first"][0].decisions
    assert env.got == [5, 5, 7, 5, 5, 5]
    assert decisions.mask.tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 0]]
    assert decisions.aborted.tolist() == [True, True, False]


def test_a_masked_action_is_never_sent():
    env = Gate()
    with pytest.raises(MaskedOptionError, match=r"action 0 of first .* action_mask \[0 0 1\]"):
        play(env, always(0), ActionSequences(env.actions, [[0] * 6]))
    assert env.got == [0, 0]


def test_each_entry_of_a_multidiscrete_has_its_mask():
    env = Gate(actions=MultiDiscrete([2, 3]))
    env.mask = lambda: (np.int8([1, 1]), np.int8([1, 0, 1]))
    play(env, RandomPolicy(seed=0), ActionRepeat(env.actions, 1, actions=[[0, 1], [1, 2]]))
    assert listed(env.got) == [[1, 2]] * 6
    with pytest.raises(MaskedOptionError):
        play(env, lambda seen: [[0, 1]])


def test_a_mask_that_allows_nothing_rules_nothing_out():
    env = Gate()
    env.mask = lambda: np.zeros(3)
    play(env, always(1))
    assert env.got == [1] * 6


def test_agents_are_added_as_they_appear():
    played = play(Gate(newcomer=True), RandomPolicy(seed=0))
    assert {name: one.statistics["ticks"] for name, (one,) in played.items()} == {
        "first": 6,
        "second": 3,
    }
    executor = JointExecutor(ParallelWorlds([Gate(newcomer=True)]), lambda _: None, str.upper)
    with pytest.raises(InputError, match="needs the policy 'SECOND'"):
        executor.rollout({"FIRST": RandomPolicy(seed=0)})


def test_an_agent_gets_nested_actions():
    space, (action, _) = ACTIONS["nested"]
    env = Gate(None, space)
    play(env, always(0), ActionRepeat(space, 2, actions=[action]))
    assert listed(env.got) == [listed(action)] * 6


@pytest.mark.parametrize(
    ("name", "result", "message"),
    [
        ("mask", np.ones(2), "first: expected an action_mask of 3"),
        ("show", ({"first": np.float32([np.nan])}, {}), "first: expected a finite"),
        ("show", ({"first": np.zeros(2)}, {}), r"first: .*got shape \(2,\)"),
        ("step", ({}, 1.0, {}, {}, {}), "reward as a dict by agent"),
        ("step", ({}, {}, {}, {}), "got 4 values"),
    ],
)
def test_a_malformed_result_is_refused_with_the_envs_name(name, result, message):
    env = Gate()
    setattr(env, name, lambda *_: result)
    with pytest.raises(InputError, match=f"the env Gate.*{message}"):
        play(env, always(0))
