"""The fused kernel must do exactly what the executor's own loop does."""

from dataclasses import fields

import numpy as np
import pytest

from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.perception.observations import Observer
from hrl.errors import InputError
from hrl.options import OptionsExecutor
from hrl.policies.random import RandomPolicy
from planners import Shield, VelocityPlanner

PAPER = {"targets_mps": [0, 2, 6, 10], "relative": False, "fallback": 0}


class Looped(VelocityPlanner):
    """A subclass may have changed anything, so it is never fused."""


def play(executor, steps, **limits):
    policy, rng = RandomPolicy(seed=0), np.random.default_rng(0)
    executor.reset(seeds=range(executor.env.num_envs))
    for _ in range(steps):
        rows = rng.permutation(executor.env.num_envs)[5:]
        decisions = executor.step(policy(executor.situation(rows)), rows, **limits)
        yield decisions, list(executor.infos), executor.forced.copy()
        if decisions.ended.any():
            executor.reset(rows[decisions.ended])


@pytest.mark.parametrize(
    ("planner", "env", "settings", "limits"),
    [
        ({}, {"start_jitter_ticks": 30}, {}, {}),
        ({}, {"forecast": "heading", "max_ticks": 53}, {"redecide_forced": True}, {}),
        ({"shield": None}, {"traffic": "replay"}, {}, {"max_episode_ticks": 47}),
        (
            PAPER | {"ticks": [1, 9, 5, 2], "shield": Shield("circles", ignore_followers=False)},
            {"observer": Observer("sectors")},
            {},
            {},
        ),
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_it_equals_the_loop(roundabout, planner, env, settings, limits, threads):
    def executor(kind):
        batch = DrivingBatch([roundabout], 100, **env)
        return OptionsExecutor(batch, kind(**planner), threads=threads, **settings)

    fused, looped = executor(VelocityPlanner), executor(Looped)
    assert (fused._fused is None, looped._fused is None) == (False, True)
    seen = dict.fromkeys(["terminated", "aborted", "forced"], 0)
    for ours, theirs in zip(play(fused, 30, **limits), play(looped, 30, **limits), strict=True):
        for field in fields(ours[0]):
            values = getattr(ours[0], field.name), getattr(theirs[0], field.name)
            np.testing.assert_array_equal(*values, field.name, strict=True)
        assert ours[1] == theirs[1]
        np.testing.assert_array_equal(ours[2], theirs[2])
        seen = {name: count + getattr(ours[0], name).sum() for name, count in seen.items()}
    assert seen["terminated"]
    assert all(seen.values()) or planner == {"shield": None}


def test_an_env_with_a_step_of_its_own_is_stepped(roundabout):
    class Paying(DrivingBatch):
        def step(self, rows, actions):
            return super().step(rows, actions)._replace(rewards=np.ones(len(rows)))

    decisions, _, _ = next(play(OptionsExecutor(Paying([roundabout], 8), VelocityPlanner()), 1))
    assert (decisions.tick_rewards == 1).all()


def test_an_episode_that_was_ended_behind_its_back_is_refused(roundabout):
    env = DrivingBatch([roundabout], max_ticks=1)
    executor = OptionsExecutor(env, VelocityPlanner(shield=None))
    executor.reset()
    env.step(np.array([0]), np.zeros(1))
    with pytest.raises(InputError, match="expected reset"):
        executor.step([0])
