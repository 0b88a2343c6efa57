"""Latent options, on experts who walk to one end of a line or the other, as they please."""

import gymnasium as gym
import numpy as np
import pytest

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from hrl.transitions import Trajectory
from planners.learned import boundary_f1, fit_latent, load_options, save_options, segment

QUICK = {"iterations": 18, "restarts": 1, "hidden": 8}
DISCRETE, BOX = gym.spaces.Discrete(2, start=3), gym.spaces.Box(-1, 1, (1,))


class Line(gym.Env):
    """It observes its place from 0 to 6 and a coin, and its snapshot is of no use."""

    observation_space = gym.spaces.Box(-40, 40, (2,))

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 3
        return self._obs(), {}

    def step(self, action):
        self.place += 1 if np.sum(action) > (3 if self.action_space == DISCRETE else 0) else -1
        return self._obs(), 0.0, False, False, {}

    def snapshot(self):
        return np.zeros((1, 5))

    def _obs(self):
        return np.array([self.place, self.np_random.integers(2)], np.float32)


def shown(space, goes_right):
    """Episodes in which `goes_right(obs, before, rng)` decides, and the ticks of their turns."""
    rng, env, episodes, turns = np.random.default_rng(0), Line(space), [], []
    for seed in range(30):
        obs, right = [env.reset(seed=seed)[0]], [seed % 2]
        for _ in range(30):
            right.append(int(goes_right(obs[-1], right[-1], rng)))
            obs.append(env.step(action(space, right[-1]))[0])
        episodes.append(Trajectory(np.array(obs), action(space, np.array(right[1:])), False))
        turns.append(np.flatnonzero(np.diff(right[1:])) + 1)
    return Demonstrations(episodes, env.observation_space, space), turns


def action(space, right):
    return right + 3 if space == DISCRETE else np.float32(right - 0.5)[..., None]


def to_and_fro(obs, before, rng):
    return obs[0] == 0 or (before and obs[0] != 6)


@pytest.fixture(scope="module", params=[DISCRETE, BOX], ids=["discrete", "continuous"])
def walks(request):
    demonstrations, turns = shown(request.param, to_and_fro)
    return demonstrations, turns, fit_latent(demonstrations, 2, **QUICK)


def test_hidden_skills_are_found(walks):
    demonstrations, turns, options = walks
    found = [segment(options, one).start for one in demonstrations.trajectories]
    assert boundary_f1(found, turns, tolerance=0) == 1


def test_each_option_runs_to_its_end_also_from_a_file(walks, tmp_path):
    demonstrations, _, options = walks
    save_options(options, tmp_path / "options.npz")
    line = Line(demonstrations.action_space)
    loaded = load_options(tmp_path / "options.npz", line.observation_space, line.action_space)
    env, ends = OptionsWrapper(line, loaded), []
    for option in range(2):
        env.reset(seed=0)
        ends.append(env.step(option)[0]["obs"][0])
    assert sorted(ends) == [0, 6]
    with pytest.raises(InputError, match=r"for 2 features .* the env has 1"):
        load_options(tmp_path / "options.npz", BOX, line.action_space)


def test_an_option_that_misses_its_end_stops_all_the_same(walks):
    demonstrations, _, options = walks
    env = OptionsWrapper(line := Line(demonstrations.action_space), options)
    line.step = lambda action: (np.float32([3, 0]), 0.0, False, False, {})
    env.reset(seed=0)
    assert env.step(0)[-1]["decision"].duration == 9  # half as long again as the experts' 6


def test_a_seed_repeats_a_fit():
    demonstrations, settings = shown(DISCRETE, to_and_fro)[0], QUICK | {"iterations": 4}
    first, again, other = (
        fit_latent(demonstrations, 1, **settings, seed=seed).networks.weights.head
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def use(options, demonstrations):
    """The mean ticks of an option, and the share of the ticks that the less used one has."""
    cuts = [segment(options, one) for one in demonstrations.trajectories]
    _, numbers, ticks = map(np.concatenate, zip(*cuts, strict=True))
    return ticks.mean(), np.bincount(numbers, ticks, minlength=2).min() / ticks.sum()


@pytest.mark.filterwarnings("ignore:one of the options")
def test_the_cost_of_an_ending_keeps_options_from_changing_at_every_tick():
    demonstrations = shown(DISCRETE, lambda obs, before, rng: rng.random() < 0.5 - obs[0] / 20)[0]
    free, costly = (
        use(fit_latent(demonstrations, 2, **QUICK, **settings), demonstrations)[0]
        for settings in ({"switch_cost": 0}, {})
    )
    assert free < 2
    assert costly > 5


@pytest.mark.filterwarnings("ignore:one of the options")
def test_the_least_share_keeps_one_option_from_doing_everything():
    demonstrations = shown(
        DISCRETE, lambda obs, before, rng: obs[1] if 0 < obs[0] < 6 else obs[0] < 3
    )[0]
    free, shared = (
        use(fit_latent(demonstrations, 2, **QUICK, **settings), demonstrations)[1]
        for settings in ({"least_share": 0}, {"least_share": 0.8})
    )
    assert free < 0.05
    assert shared > 0.25


def test_a_collapse_that_remains_is_reported():
    with pytest.warns(UserWarning, match="one of the options does nearly all"):
        fit_latent(shown(DISCRETE, lambda *_: True)[0], 2, **QUICK | {"iterations": 4})


def test_single_actions_can_stay_options():
    options = fit_latent(shown(DISCRETE, to_and_fro)[0], 1, iterations=1, keep_actions=True)
    env = OptionsWrapper(Line(DISCRETE), options)
    env.reset(seed=0)
    assert options.option_names == ["skill 0", "action 3", "action 4"]
    assert [env.step(k)[-1]["decision"].tick_acts.tolist() for k in (2, 1)] == [[4], [3]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 0}, "size must be"),
        ({"size": 1000}, "900 ticks are too few"),
        ({"switch_cost": -1}, "switch_cost must be"),
        ({"least_share": 2}, "least_share must be"),
        ({"keep_actions": True}, "needs Discrete actions"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit_latent(shown(BOX, to_and_fro)[0], **settings)
