"""Options that end by chance, keep a state, or take a parameter."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.stats import norm

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError, MaskedOptionError
from hrl.external import Controller
from hrl.learners import OptionsPPO, OptionsSAC
from hrl.learners.distributions import Parameterised
from hrl.options import GymBatch, OptionsExecutor, OptionsWrapper
from hrl.runtime.state import capture, revive
from hrl.spaces import Choices
from hrl.transitions import Trajectory
from planners import ClosedLoopOptions, Option
from tests.toys import Rail, rail_options

RESTS = Option("rest", act=lambda obs: [0], end_chance=lambda obs: 0.25)


def lengths(env, seed, count):
    env.reset(seed=seed)
    return [env.step(0)[4]["ticks"] for _ in range(count)]


def test_an_option_ends_with_its_chance_and_as_the_seed_says():
    env = OptionsWrapper(Rail(), ClosedLoopOptions([RESTS]))
    found = np.array(lengths(env, 0, 1000))
    assert np.bincount(found)[1:4] / 1000 == pytest.approx([0.25, 0.1875, 0.14], abs=0.035)
    assert lengths(env, 0, 20) == found[:20].tolist() != lengths(env, 1, 20)


def test_the_draws_go_on_from_a_checkpoint_and_ignore_the_other_rows():
    one, three = (
        OptionsExecutor(GymBatch([Rail() for _ in range(n)]), ClosedLoopOptions([RESTS]))
        for n in (1, 3)
    )
    one.reset(seeds=[5])
    three.reset(seeds=[1, 5, 2])
    for _ in range(5):
        assert one.step([0]).duration[0] == three.step([0] * 3).duration[1]
    again = OptionsExecutor(GymBatch([Rail()]), ClosedLoopOptions([RESTS]))
    again.reset(seeds=[5])
    revive(capture(one) | {"env": again.env}, again)
    went_on = [[each.step([0]).duration[0] for _ in range(9)] for each in (one, again)]
    assert went_on[0] == went_on[1]


def test_a_controller_draws_as_the_env_does():
    counting = Option(
        "count",
        begin=lambda obs: [0],
        end_chance=lambda *_: 0.3,
        act=lambda _, n: [n.append(0) or len(n) / 1000],
    )
    planner, env = ClosedLoopOptions([counting]), Rail()
    wrapper = OptionsWrapper(Rail(), planner)
    wrapper.reset(seed=3)
    expected = np.concatenate([wrapper.step(0)[4]["decision"].tick_acts for _ in range(5)])
    controller = Controller(lambda _: [0], planner, env.observation_space, env.action_space)
    controller.reset(seed=3)
    assert np.array_equal([controller(np.zeros(2, np.float32)) for _ in expected], expected)
    assert (expected == np.float32(0.002)).sum() == 5  # each began with a state of its own


@pytest.mark.parametrize("chance", [1.5, None, np.nan])
def test_a_chance_that_is_none_is_refused(chance):
    option = Option("odd", act=lambda obs: [0], end_chance=lambda obs: chance)
    with pytest.raises(InputError, match="end_chance of the option 'odd'"):
        lengths(OptionsWrapper(Rail(), ClosedLoopOptions([option])), 0, 1)


def test_a_state_remembers_where_the_option_began():
    further = Option(
        "further",
        begin=lambda obs: obs[0],
        act=lambda *_: [1],
        is_done=lambda obs, start: obs[0] >= start + 3,
    )
    assert lengths(OptionsWrapper(Rail(), ClosedLoopOptions([further])), 0, 2) == [3, 3]


def test_an_option_goes_to_the_target_that_is_chosen_with_it():
    env = OptionsWrapper(Rail(), rail_options())
    env.reset(seed=0)
    obs, *_, info = env.step(env.action_space.choice(0, 3.5))
    assert (obs["obs"][0], info["ticks"]) == (3.5, 4)
    assert env.step([0, 99])[0]["obs"][0] == 5  # its bound
    with pytest.raises(MaskedOptionError, match="press"):
        env.step(env.action_space.choice(1))
    for wrong in [0.5, 1], [2, 1], [0, np.nan], 0:
        with pytest.raises(InputError, match="option"):
            env.step(wrong)


def test_a_masked_choice_can_be_replaced():
    env = OptionsWrapper(Rail(), rail_options(), on_infeasible="fallback")
    env.reset(seed=0)
    assert env.step([1, 4])[4]["decision"].option.tolist() == [[0, 0]]


def test_only_the_chosen_options_parameter_counts_in_its_probability():
    space = Choices([gym.spaces.Box(0, 4, (1,)), None, gym.spaces.Box(-1, 1, (2,))])
    output = torch.tensor([[0.0, 0, 9, 0.5, 0, 0]]).repeat(2, 1)
    choices, mask = (
        torch.tensor([[0, 4, 7, 7], [1, 7, 7, 7.0]]),
        torch.tensor([[1, 1, 0]] * 2).bool(),
    )
    distribution = Parameterised(space, torch.full((3,), 0.25).log())
    found = distribution.log_prob(output, mask, choices).exp()
    assert found.tolist() == pytest.approx([0.5 * norm.pdf(1, 0.5, 0.25), 0.5], 1e-5)
    drawn = distribution.sample(
        output.repeat(999, 1), mask.repeat(999, 1), np.random.default_rng(0)
    )[0]
    assert [*drawn.mean(0)[:2], drawn[:, 1].std()] == pytest.approx([0.5, 3, 0.5], abs=0.04)


def shown(goal):
    places = np.append(np.arange(0, goal, np.sign(goal)), [goal, goal])
    return Trajectory(np.c_[places, np.full(len(places), goal)], np.diff(places)[:, None], True)


def test_cloning_learns_the_option_and_its_parameter(tmp_path):
    env, planner = Rail(), rail_options()
    episodes = map(shown, np.linspace(-4.5, 4.5, 20))
    expert = Demonstrations(episodes, env.observation_space, env.action_space).decisions(planner)
    assert expert.option[:6].tolist() == [[0, -4.5]] * 5 + [[1, 0]]
    assert expert.duration[:6].tolist() == [5, 4, 3, 2, 1, 1]
    learner = OptionsPPO("MlpPolicy", OptionsWrapper(env, planner), seed=0, n_steps=16)
    learner.clone(expert, 300)
    learner.save(tmp_path / "saved")
    seen = {"obs": np.float32([0, 2.2]), "mask": np.ones(2)}
    assert OptionsPPO.load(tmp_path / "saved").predict(seen, deterministic=True)[
        0
    ] == pytest.approx([0, 2.2], abs=0.25)


def test_what_cannot_take_parameters_says_so():
    with pytest.raises(InputError, match="only PPO"):
        OptionsSAC("MlpPolicy", OptionsWrapper(Rail(), rail_options()))
    with pytest.raises(InputError, match="finite bounds"):
        Option("far", act=print, parameter=gym.spaces.Box(0, np.inf))
    bare = Option("bare", act=lambda *_: [0], parameter=gym.spaces.Box(0, 1))
    with pytest.raises(InputError, match="parameter_of"):
        ClosedLoopOptions([bare]).label(shown(2))
