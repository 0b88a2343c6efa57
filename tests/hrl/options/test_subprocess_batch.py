import os
import signal
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from hrl.atari import atari_batch
from hrl.errors import InputError, WorkerError
from hrl.options import OptionsExecutor, SubprocessBatch
from hrl.rollouts import rollout
from planners.atari import LookAhead, MacroActions

SETTINGS = {"observation": "ram", "sticky": 0.25, "with_state": True}


@pytest.fixture(scope="module")
def remote():
    batch = atari_batch("freeway", 3, workers=2, **SETTINGS)
    yield batch
    batch.close()


def test_it_equals_a_batch_in_this_process(remote):
    def play(batch):
        planner = MacroActions(batch.action_space, [1, 3], LookAhead(1))

        def policy(situation):
            return (situation.mask * [1, 3, 0.5, 1, 4, 0.5]).argmax(axis=1)

        return rollout(batch, policy, planner, episodes=4, seed=0, max_episode_ticks=25)

    theirs, ours = play(remote), play(atari_batch("freeway", 3, **SETTINGS))
    for one, other in zip(theirs, ours, strict=True):
        np.testing.assert_array_equal(one.decisions.tick_obs, other.decisions.tick_obs)
        np.testing.assert_array_equal(one.decisions.mask, other.decisions.mask)
        assert one.info == other.info
    assert len({one.trajectory.obs.tobytes() for one in theirs}) > 2


def test_a_chosen_subset_is_reset(remote):
    executor = OptionsExecutor(remote, None)
    executor.reset(seeds=[0, 1, 2])
    start = executor.obs.copy()
    executor.step([1, 1, 1])
    moved = executor.obs.copy()
    executor.reset(np.array([2, 1]), [2, 1])
    np.testing.assert_array_equal(executor.obs, [moved[0], start[1], start[2]])
    np.testing.assert_array_equal(remote.snapshot(np.array([0])).moments[0].ram, moved[0, -1])


def test_an_envs_error_is_raised_here_and_the_batch_goes_on(remote):
    rows = np.arange(3)
    _, infos = remote.reset(rows, [0, 1, 2], [None] * 3)
    with pytest.raises(InputError, match="got 99"):
        remote.step(rows, np.array([99, 0, 0]))
    assert remote.step(rows, np.zeros(3, int)).infos[1]["frames"] == infos[1]["frames"] + 8


def test_an_env_that_cannot_be_made_says_why():
    with pytest.raises(gym.error.NameNotFound, match="Nothing"):
        SubprocessBatch([partial(gym.make, "Nothing-v0")], 1)


def test_a_dead_worker_raises():
    batch, rows = SubprocessBatch([lambda: gym.make("CartPole-v1")] * 2, 1), np.arange(2)
    batch.reset(rows, [0, 1], [None, None])
    os.kill(batch.pids[0], signal.SIGKILL)
    for _ in range(2):
        with pytest.raises(WorkerError, match="exit code -9"):
            batch.step(rows, np.zeros(2, int))
    batch.close()
    with pytest.raises(WorkerError, match="closed"):
        batch.step(rows, np.zeros(2, int))
