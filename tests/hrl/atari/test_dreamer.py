"""Each setting of the preset `dreamer`, against the bare emulator."""

import cv2
import numpy as np
import pytest
from PIL import Image

from hrl.atari import PRESETS, make_atari
from hrl.atari.emulator import load_game
from hrl.errors import InputError

FIRE, RIGHT, LEFT = 1, 3, 4


def started(game="breakout", **settings):
    env = make_atari(game, "dreamer", **{"sticky": 0.0, **settings})
    return env, *env.reset(seed=0)


def screens(frames):
    ale = load_game("freeway")
    ale.reset_game()
    return [(ale.act(0), ale.getScreenRGB())[1] for _ in range(frames)]


def first_image(**settings):
    return started("freeway", **settings)[0].step(0)[0]["image"]


def until_a_life_is_lost(env, info):
    lives, marks = info["lives"], []
    while info["lives"] == lives:
        obs, _, terminated, _, info = env.step(FIRE)
        marks.append(bool(obs["is_terminal"]))
    assert not any(marks[:-1])
    return marks[-1], terminated


def test_the_observation_is_a_colour_image_and_a_flag():
    env, obs, _ = started()
    assert set(obs) == {"image", "is_terminal"}
    assert (obs["image"].shape, obs["image"].dtype, obs["is_terminal"]) == ((64, 64, 3), "uint8", 0)
    assert env.observation_space.contains(obs)


@pytest.mark.parametrize("repeat", [1, 2, 5])
def test_an_action_repeats_and_the_last_two_frames_are_pooled(repeat):
    pooled = np.max(screens(repeat)[-2:], axis=0)
    expected = cv2.resize(pooled, (64, 64), interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(first_image(frame_skip=repeat), expected)
    assert started(frame_skip=repeat)[0].step(0)[4]["frames"] == repeat


def test_one_hot_actions_do_what_indices_do():
    (plain, *_), (hot, *_) = started(), started(one_hot=True)
    for action in [FIRE, RIGHT, RIGHT, LEFT]:
        expected = plain.step(action)[0]["image"]
        np.testing.assert_array_equal(hot.step(np.eye(18)[action])[0]["image"], expected)
    assert hot.action_space.sample().sum() == 1
    for env, wrong in [(hot, np.ones(18)), (hot, 1), (plain, np.eye(18)[1]), (plain, -1)]:
        with pytest.raises(InputError, match="expected an action"):
            env.step(wrong)


@pytest.mark.parametrize("size", [1, 33, 210])
def test_any_size(size):
    assert first_image(size=size).shape == (size, size, 3)


def test_grey():
    grey = first_image(grey=True)
    assert grey.shape == (64, 64, 1)
    np.testing.assert_allclose(grey[..., 0], first_image() @ [0.299, 0.587, 0.114], atol=1.5)


def test_pillow_resizing():
    pooled = Image.fromarray(np.max(screens(4)[-2:], axis=0))
    expected = pooled.resize((64, 64), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(first_image(resize="pillow"), expected)
    assert (first_image() != expected).any()


def test_noops_are_off_unless_asked_for():
    assert started()[2]["frames"] == 0
    env = started(noops=3)[0]
    assert {env.reset(seed=seed)[1]["frames"] for seed in range(15)} == {1, 2, 3}


def test_a_quarter_of_the_frames_repeat_the_action_before():
    def repeats(**settings):
        env = make_atari("freeway", "dreamer", frame_skip=1, observation="ram", **settings)
        taken, step = [], env.unwrapped.step
        env.unwrapped.step = lambda action: (taken.append(action), step(action))[1]
        env.reset(seed=0)
        for tick in range(1500):
            env.step(tick % 18)
        return np.mean(np.array(taken) != np.arange(1500) % 18)

    assert repeats() == pytest.approx(0.25, abs=0.04)
    assert repeats(sticky=0) == 0


def test_all_actions_or_the_needed_ones():
    assert started()[0].action_space.n == 18
    assert started(actions="needed")[0].action_space.meanings == ("NOOP", "FIRE", "RIGHT", "LEFT")


@pytest.mark.parametrize(
    ("lives", "training", "marked", "ends"),
    [
        ("unused", True, False, False),
        ("discount", True, True, False),
        ("reset", True, True, True),
        ("reset", False, False, False),
    ],
)
def test_lives(lives, training, marked, ends):
    env, _, info = started(lives=lives, training=training)
    assert until_a_life_is_lost(env, info) == (marked, ends)
    if ends:
        assert env.reset()[1]["lives"] == 5
    else:
        obs, *_, info = env.step(0)
        assert (obs["is_terminal"], info["lives"]) == (False, 4)


def test_game_over_is_terminal():
    env, terminated = started()[0], False
    while not terminated:
        obs, _, terminated, _, info = env.step(FIRE)
    assert (obs["is_terminal"], info["lives"]) == (True, 0)


def test_the_cap_on_frames_truncates():
    assert PRESETS["dreamer"].max_frames == 108_000
    env = started(max_frames=10)[0]
    steps = [env.step(0) for _ in range(3)]
    assert [step[2:4] for step in steps] == [(False, False), (False, False), (False, True)]
    assert (steps[-1][0]["is_terminal"], steps[-1][4]["frames"]) == (False, 10)
