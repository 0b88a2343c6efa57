"""Latent options that are servos, in a task whose true laws are known."""

import gymnasium as gym
import numpy as np
import pytest

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.protocols import Observed, PlanStatus
from hrl.transitions import Trajectory
from planners.learned import fit_latent, load_options, save_options
from planners.learned.servos import sparse_regression

SPACES = gym.spaces.Box(-np.inf, np.inf, (5,)), gym.spaces.Box(-1, 1, (2,))


def law(obs):
    """The offsets of a key and of a door, and whether it has the key. It goes for them in turn."""
    return np.clip(np.where(obs[..., 4:] > 0, 0.8 * obs[..., 2:4], 0.5 * obs[..., :2]), -1, 1)


def episode(rng):
    obs = [np.append(rng.uniform(-4, 4, 4), 0)]
    for _ in range(24):
        offsets = obs[-1][:4] - np.tile(0.6 * law(obs[-1]), 2)
        obs.append(np.append(offsets, obs[-1][4] or np.hypot(*offsets[:2]) < 0.3))
    obs = np.array(obs, np.float32)
    return Trajectory(obs, law(obs[:-1]), False)


@pytest.fixture(scope="module")
def servos():
    rng = np.random.default_rng(0)
    shown = Demonstrations([episode(rng) for _ in range(12)], *SPACES)
    return fit_latent(shown, size=2, servo_features=2, restarts=3)


def test_they_act_as_the_expert_would_where_it_has_never_been(servos):
    obs = np.random.default_rng(1).uniform(-3, 3, (200, 5)).astype(np.float32)
    labels = servos.label(episode(np.random.default_rng(2)))[0]
    for has_key, option in enumerate(labels[[0, -1]]):
        obs[:, 4] = has_key
        assert servos.networks.actions(obs)[option] == pytest.approx(law(obs), abs=0.05)


def test_each_may_start_only_in_its_own_stage_and_ends_with_it(servos):
    new = episode(np.random.default_rng(3))
    first, has_key = servos.label(new)[0][0], new.obs[:, 4] > 0
    assert 0 < has_key.mean() < 1
    seen, ones = Observed(new.obs, None), np.ones(len(new.obs), int)
    assert np.array_equal(servos.feasible(seen)[:, [1 - first, first]].T, [has_key, ~has_key])
    assert np.array_equal(servos.status(seen, first * ones, ones) == PlanStatus.FINISHED, has_key)


def test_their_file_keeps_the_trees_and_damaged_ones_are_refused(servos, tmp_path):
    save_options(servos, file := tmp_path / "servos.npz")
    seen = Observed(episode(np.random.default_rng(4)).obs, None)
    assert np.array_equal(load_options(file, *SPACES).feasible(seen), servos.feasible(seen))
    with np.load(file) as stored:
        arrays = dict(stored)
    arrays["splits"][0, 1] = 0, 1, 1  # a loop
    np.savez(file, **arrays)
    with pytest.raises(InputError, match="may run are damaged"):
        load_options(file, *SPACES)


def test_sparse_regression_finds_each_fits_own_inputs():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.normal(size=(400, 6)), np.ones(400)])
    true = np.array([[0, 2, 0, 0, -1, 0, 3], [0.5, 0, 0, 0, 0, 0, -1]])
    sides = np.eye(2).repeat(200, axis=1)
    targets = (sides * (true @ inputs.T)).sum(axis=0) + rng.normal(0, 0.05, 400)
    found = sparse_regression(inputs, targets, sides, most=3)
    assert np.array_equal(found != 0, true != 0)
    assert found == pytest.approx(true, abs=0.02)
    assert np.flatnonzero(sparse_regression(inputs, targets, sides, most=1)[0]).tolist() == [1, 6]


def test_discrete_actions_are_refused():
    steps = Trajectory(np.zeros((9, 5), np.float32), np.zeros(8, int), False)
    with pytest.raises(InputError, match="servo_features needs continuous actions"):
        fit_latent(Demonstrations([steps], SPACES[0], gym.spaces.Discrete(2)), servo_features=1)
