"""Learned options behind the driving shields."""

import numpy as np
import pytest

from hrl.demonstrations import Demonstrations
from hrl.driving import DrivingEnv
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from hrl.rollouts import rollout
from planners import Foresight, Guarantee, Shield
from planners.learned import (
    LatentOptions,
    ManoeuvrePlanner,
    ShieldedOptions,
    Vocabulary,
    fit_latent,
)
from planners.learned.driving import ACCELERATIONS, lane_manoeuvres
from tests.toys import scene, straight

MANOEUVRES = Vocabulary(
    ACCELERATIONS, [np.full((ticks, 1), accel) for ticks in (3, 8) for accel in (-2.0, 1.0)]
)


def behind_a_standing_car():
    return DrivingEnv([scene(straight(frames=200), straight(x=40, speed=0, frames=150))])


def speeding_up():
    """Latent options with one skill, which is to accelerate with 1 m/s²."""
    env = DrivingEnv([scene(straight())])
    episodes = rollout(env, lambda seen: np.ones((len(seen.rows), 1)), episodes=1, seed=0)
    spaces = env.observation_space, env.action_space
    shown = Demonstrations([one.trajectory for one in episodes], *spaces)
    return fit_latent(shown, 1, iterations=3, restarts=1)


def outcome(planner, option):
    env = OptionsWrapper(behind_a_standing_car(), planner)
    obs, info = env.reset(options={"ego": 0})
    while "outcome" not in info:
        obs, *_, info = env.step(option if obs["mask"][option] else obs["mask"].argmax())
    return info["outcome"]


def test_a_manoeuvre_plays_its_stretch():
    planner = ManoeuvrePlanner(MANOEUVRES, shield=Shield())
    env = OptionsWrapper(DrivingEnv([scene(straight())]), planner)
    env.reset(seed=0)
    assert env.step(3)[-1]["decision"].tick_acts.ravel() == pytest.approx([1] * 8)
    assert env.step(0)[-1]["decision"].tick_acts.ravel() == pytest.approx([-2] * 3)
    assert planner.option_names[::2] == ["-2.00 m/s² for 0.3 s", "-2.00 m/s² for 0.8 s", "evade"]


@pytest.mark.parametrize("kind", [ManoeuvrePlanner, ShieldedOptions])
@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ({"shield": None}, "collision"),
        ({"shield": Shield()}, "arrived"),
        ({"shield": None, "guarantee": Guarantee()}, "arrived"),
    ],
)
def test_the_checks_stop_an_option_that_would_crash(kind, checks, expected):
    is_latent = kind is ShieldedOptions
    options = speeding_up() if is_latent else MANOEUVRES
    assert outcome(kind(options, **checks), 0 if is_latent else 3) == expected


def test_lane_options_take_the_changes_of_speed_of_one_length():
    names = lane_manoeuvres(MANOEUVRES, Foresight()).option_names
    assert {name.partition(", ")[2].split()[0] for name in names[:-1]} == {"-1.6", "+0.8"}


def test_options_of_another_kind_are_refused():
    latent = speeding_up()
    assert isinstance(latent, LatentOptions)
    with pytest.raises(InputError, match="expected a Vocabulary"):
        ManoeuvrePlanner(latent)
    with pytest.raises(InputError, match="expected LatentOptions"):
        ShieldedOptions(MANOEUVRES)
