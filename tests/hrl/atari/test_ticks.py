"""Where a tick starts and ends, and what it shows, against ale-py's own env."""

import gymnasium as gym
import numpy as np
import pytest
from ale_py.env import AtariEnv

from hrl.atari import make_atari

FIRE = 1
RAW = {"resize": "none", "grey": False, "stack": 1, "channels_first": False}


def raw(game, **settings):
    plain = {"noops": 0, "fire_on_reset": False, "lives": "unused"}
    return make_atari(game, **(RAW | plain | settings))


def bare(game):
    return AtariEnv(game, frameskip=1, repeat_action_probability=0.0)


def bare_frames(game, action, most):
    """The screen and the RAM at the start and after each frame, until the game is over."""
    env = bare(game)
    frames = [(env.reset(seed=0)[0], env.ale.getRAM())]
    while len(frames) <= most and not env.ale.game_over():
        frames.append((env.step(action)[0], env.ale.getRAM()))
    return tuple(zip(*frames, strict=True))


def last_step(env, action):
    env.reset(seed=0)
    while not any((step := env.step(action))[2:4]):
        pass
    return step


@pytest.mark.parametrize(("game", "height"), [("freeway", 210), ("air_raid", 250)])
def test_the_raw_screen_is_the_emulators(game, height):
    env, (screens, _) = raw(game, frame_skip=1), bare_frames(game, 1, 5)
    assert env.observation_space.shape == (height, 160, 3)
    seen = [env.reset(seed=0)[0], *(env.step(1)[0] for _ in range(5))]
    np.testing.assert_array_equal(seen, screens)
    stacked = make_atari(game, resize="none")
    assert stacked.reset(seed=0)[0].shape == stacked.observation_space.shape == (4, height, 160)


@pytest.mark.parametrize(("max_frames", "pooled"), [(41, 1), (42, 2), (43, 2), (44, 2)])
def test_a_tick_that_the_cap_cuts_short_shows_its_own_frames(max_frames, pooled):
    screens, rams = bare_frames("freeway", 1, max_frames)
    screen, _, _, truncated, _ = last_step(raw("freeway", max_frames=max_frames), 1)
    assert truncated
    np.testing.assert_array_equal(screen, np.max(screens[-pooled:], axis=0))
    ram = last_step(raw("freeway", max_frames=max_frames, observation="ram"), 1)[0]
    np.testing.assert_array_equal(ram[0], rams[-1])


@pytest.mark.parametrize("frame_skip", [4, 7, 100])
def test_a_tick_in_which_the_game_ends_shows_its_own_frames(frame_skip):
    screens, _ = bare_frames("breakout", FIRE, 10_000)
    played = (len(screens) - 1) % frame_skip
    assert played
    screen, _, terminated, _, info = last_step(raw("breakout", frame_skip=frame_skip), FIRE)
    assert (terminated, info["frames"]) == (True, len(screens) - 1)
    np.testing.assert_array_equal(screen, np.max(screens[-played:][-2:], axis=0))


def test_a_game_that_ends_during_its_opening_fire_starts_on_the_new_games_screen():
    env = raw("space_invaders", fire_on_reset=True, frame_skip=100, max_frames=150)
    screen, info = env.reset(seed=0)
    assert info["frames"] == 0
    np.testing.assert_array_equal(screen, bare("space_invaders").reset(seed=0)[0])


def test_a_fixed_number_of_noops():
    env, (screens, _) = raw("freeway", noops=7, fixed_noops=True), bare_frames("freeway", 0, 7)
    for seed in range(4):
        screen, info = env.reset(seed=seed)
        assert info["frames"] == 7
        np.testing.assert_array_equal(screen, screens[7])


@pytest.mark.parametrize(("settings", "capped"), [({}, True), ({"max_frames": 0}, False)])
def test_without_a_cap_no_game_is_truncated(settings, capped):
    class Aged:
        def __init__(self, ale):
            self.ale = ale

        def __getattr__(self, name):
            return (lambda: 10**9) if name == "getEpisodeFrameNumber" else getattr(self.ale, name)

    env = raw("freeway", **settings)
    env.reset(seed=0)
    env.unwrapped.ale = Aged(env.unwrapped.ale)
    assert env.step(0)[3] == capped


@pytest.mark.parametrize("lives", ["episodic", "reset"])
def test_a_tick_stops_at_a_lost_life_as_gymnasiums_does(lives):
    theirs = gym.wrappers.AtariPreprocessing(bare("breakout"), 0, terminal_on_life_loss=True)
    frame = last_step(theirs, FIRE)[4]["episode_frame_number"]
    assert frame % 4
    stopping = raw("breakout", lives=lives, skip_stops_at_lost_life=True)
    screen, _, terminated, _, info = last_step(stopping, FIRE)
    assert (terminated, info["frames"], info["lives"]) == (True, frame, 4)
    screens = bare_frames("breakout", FIRE, frame)[0]
    np.testing.assert_array_equal(screen, np.max(screens[-(frame % 4) :][-2:], axis=0))
    assert last_step(raw("breakout", lives=lives), FIRE)[4]["frames"] == frame + -frame % 4
