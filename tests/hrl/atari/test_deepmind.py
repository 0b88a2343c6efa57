"""The preset `deepmind` against Stable-Baselines3's wrappers around ale-py's own env."""

import numpy as np
import pytest
from ale_py.env import AtariEnv
from stable_baselines3.common.atari_wrappers import AtariWrapper, NoopResetEnv

from hrl.atari import make_atari


def reference(game, **settings):
    return AtariWrapper(AtariEnv(game, frameskip=1, repeat_action_probability=0.0), **settings)


def with_noops(env, count):
    inner = env
    while not isinstance(inner, NoopResetEnv):
        inner = inner.env
    inner.override_num_noops = count
    return env


@pytest.mark.parametrize(
    ("game", "training", "least_ends"),
    [("breakout", True, 6), ("space_invaders", True, 2), ("ms_pacman", False, 1)],
)
def test_frames_rewards_and_ends_match(game, training, least_ends):
    ours = make_atari(game, training=training, noops=7, fixed_noops=True)
    theirs = with_noops(reference(game, terminal_on_life_loss=training, clip_reward=training), 7)
    stack, frame = ours.reset(seed=0)[0], theirs.reset(seed=0)[0]
    frames, ends, rewards = [frame[..., 0]] * 4, 0, set()
    for action in np.random.default_rng(0).integers(ours.action_space.n, size=650):
        np.testing.assert_array_equal(stack, frames[-4:])
        (stack, *outcome, _), (frame, *expected, _) = ours.step(action), theirs.step(action)
        assert outcome == expected
        if not ours.unwrapped.ale.game_over():  # where theirs is stale
            np.testing.assert_array_equal(stack[-1], frame[..., 0])
        frames.append(frame[..., 0])
        rewards.add(outcome[0])
        if outcome[1]:
            stack, frames, ends = ours.reset()[0], [theirs.reset()[0][..., 0]] * 4, ends + 1
    assert ends >= least_ends
    assert max(rewards) == 1 if training else max(rewards) >= 10


def test_games_start_after_1_to_30_noops_and_two_ticks_of_fire():
    pong, freeway = make_atari("pong"), make_atari("freeway")
    starts = {freeway.reset(seed=seed)[1]["frames"] for seed in range(40)}
    assert min(starts) >= 1
    assert 20 < max(starts) <= 30
    assert pong.reset(seed=3)[1]["frames"] == freeway.reset(seed=3)[1]["frames"] + 8


def test_the_score_is_of_the_whole_game_and_unclipped_also_in_training():
    env, rng = make_atari("ms_pacman"), np.random.default_rng(0)
    env.reset(seed=0)
    clipped, terminated = 0, False
    while not terminated:
        _, reward, terminated, _, info = env.step(rng.integers(9))
        clipped += reward
    assert info["score"] >= 10 * clipped > 0
    assert env.reset()[1]["score"] == info["score"]
    assert env.reset(seed=0)[1]["score"] == 0
