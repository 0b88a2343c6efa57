import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.atari import make_atari
from hrl.demonstrations import Demonstrations
from hrl.options import DecisionBuffer
from hrl.policies.random import RandomPolicy
from hrl.rollouts import rollout
from hrl.runtime.frames import SharedFrames, shared
from planners.atari import MacroActions

STACKS = np.random.default_rng(0).integers(2, size=(6, 2, 3, 3), dtype=np.uint8)
FRAME_BYTES, TICKS = 84 * 84, 200


@pytest.fixture(scope="module")
def played():
    env = make_atari("freeway")
    planner = MacroActions(env.action_space)
    return env, rollout(env, RandomPolicy(seed=0), planner, seed=0, max_episode_ticks=TICKS)[0]


@given(st.one_of(st.integers(-6, 5), st.slices(6), st.lists(st.integers(0, 5), min_size=1)))
def test_shared_frames_read_like_their_array(index):
    np.testing.assert_array_equal(shared(STACKS)[index], STACKS[index])


def test_they_join_and_compute_like_it():
    frames = shared(STACKS)
    joined = np.concatenate([frames[4:], STACKS[:1]])
    assert isinstance(joined, SharedFrames)
    assert (joined == STACKS[[4, 5, 0]]).all()
    assert (frames.mean(), np.sum(frames[:, 1]), (frames / 2).max()) == (
        STACKS.mean(),
        STACKS[:, 1].sum(),
        0.5,
    )


def test_a_buffer_holds_each_frame_once_and_lets_old_ones_go(played):
    env, episode = played
    buffer = DecisionBuffer(100, seed=0)
    buffer.add(episode.decisions)
    assert 90 * FRAME_BYTES < buffer.nbytes < 110 * FRAME_BYTES
    again = [env.reset(seed=0)[0], *(env.step(action)[0] for action in episode.trajectory.acts)]
    true = {a.tobytes(): b.tobytes() for a, b in itertools.pairwise(again)}
    obs, _, next_obs, _ = buffer.sample_ll(len(buffer))
    assert (type(obs), obs.dtype) == (np.ndarray, np.uint8)
    assert [true[one.tobytes()] for one in obs] == [one.tobytes() for one in next_obs]


def test_so_do_demonstrations_also_after_a_round_trip(played, tmp_path):
    env, episode = played
    spaces = env.observation_space, env.action_space
    Demonstrations([episode.trajectory], *spaces).save(tmp_path)
    ticks = Demonstrations.load(tmp_path, *spaces).transitions
    np.testing.assert_array_equal(ticks.obs, episode.decisions.tick_obs)
    assert np.concatenate([ticks.obs, ticks.next_obs]).nbytes < 1.05 * TICKS * FRAME_BYTES
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < TICKS * FRAME_BYTES
