import gymnasium as gym
import numpy as np
import pytest

from hrl.errors import InputError
from hrl.options import OptionsWrapper
from hrl.rollouts import rollout
from hrl.transitions import Trajectory
from planners import (
    ActionRepeat,
    ActionSequences,
    ClosedLoopOptions,
    MountainCarExpert,
    Option,
    TwoGoalsExpert,
)
from tests.toys import Counter

BOX = gym.spaces.Box(-1, 1, (1,))


def actions_of(planner, *options):
    env = OptionsWrapper(Counter(), planner)
    env.reset()
    return [env.step(option)[-1]["decision"].tick_acts.tolist() for option in options]


def test_action_repeat_numbers_by_duration_then_action():
    planner = ActionRepeat(Counter.action_space, [1, 3], actions=[0, 1])
    assert actions_of(planner, 1, 2, 3) == [[1], [0, 0, 0], [1, 1, 1]]
    assert planner.option_names == ["0 × 1", "1 × 1", "0 × 3", "1 × 3"]


def test_sequences_may_differ_in_length():
    planner = ActionSequences(Counter.action_space, [[0, 1, 1], [1]])
    assert actions_of(planner, 0, 1, 0) == [[0, 1, 1], [1], [0, 1, 1]]


@pytest.mark.parametrize(
    ("space", "sequences", "message"),
    [
        (Counter.action_space, [[0], []], "at least one action in option 1, got an empty plan"),
        (Counter.action_space, [], "at least one sequence"),
        (Counter.action_space, [[3]], r"in Discrete\(3\), got 3"),
        (Counter.action_space, [[0.5]], "got 0.5"),
        (BOX, [[[2.0]]], r"got \[2.0\]"),
    ],
)
def test_bad_sequences_are_refused(space, sequences, message):
    with pytest.raises(InputError, match=message):
        ActionSequences(space, sequences)


def test_continuous_actions_are_labelled_with_the_nearest():
    shown = Trajectory(np.zeros((4, 1)), np.array([[0.9], [0.2], [-0.3]]), False)
    options, durations = ActionRepeat(BOX, 2, actions=[-1, 0, 1]).label(shown)
    assert (options.tolist(), durations.tolist()) == ([2, 1, 1], [2, 2, 1])


def closed_loop():
    def early(obs):
        return obs[1] < 3

    alternate = Option(
        "alternate",
        act=lambda obs: int(obs[1]) % 2,
        is_done=lambda obs: obs[1] == 3,
        can_start=early,
    )
    return ClosedLoopOptions(
        [alternate, Option("hold", act=lambda obs: 1, is_done=lambda obs: False, max_ticks=2)]
    )


def test_closed_loop_options_start_act_and_end_by_their_tests():
    assert actions_of(closed_loop(), 0, 1) == [[0, 1, 0], [1, 1]]
    assert closed_loop().feasible(np.array([[1, 0], [1, 3]])).tolist() == [[1, 1], [0, 1]]


def test_closed_loop_options_label_a_trajectory():
    obs = np.column_stack([np.ones(7), np.arange(7)])
    options, durations = closed_loop().label(Trajectory(obs, np.array([0, 1, 0, 1, 1, 1]), False))
    assert (options[:5].tolist(), durations[:5].tolist()) == ([0, 0, 0, 1, 1], [3, 2, 1, 2, 2])


@pytest.mark.parametrize(("goal", "reward"), [("red", 1), ("blue", -1)])
def test_both_goals_end_the_episode_and_the_expert_reaches_its_own(goal, reward):
    episodes = rollout(gym.make("hrl/TwoGoals-v0"), TwoGoalsExpert(goal), episodes=300, seed=0)
    assert {(e.statistics["return"], e.trajectory.terminal) for e in episodes} == {(reward, True)}


def test_the_mountain_car_expert_arrives():
    episodes = rollout(gym.make("MountainCar-v0"), MountainCarExpert(), episodes=10, seed=0)
    assert all(episode.trajectory.terminal for episode in episodes)


@pytest.mark.parametrize("answer", [0.3, None, "no", np.array([True, False]), np.nan])
@pytest.mark.parametrize("test", ["is_done", "can_start"])
def test_an_options_test_must_give_a_truth_value(test, answer):
    tests = {"is_done": lambda obs: 1.0, "can_start": lambda obs: np.array([True])}
    planner = ClosedLoopOptions([Option("go", act=lambda obs: 0, **tests)])
    assert rollout(Counter(2), lambda seen: [0], planner)[0].decisions.duration.tolist() == [1, 1]
    planner = ClosedLoopOptions(
        [Option("go", act=lambda obs: 0, **tests | {test: lambda _: answer})]
    )
    with pytest.raises(InputError, match=f"True or False from {test} of the option 'go'"):
        rollout(Counter(2), lambda seen: [0], planner)


@pytest.mark.parametrize(
    ("method", "answer"),
    [("feasible", [[0.3]]), ("feasible", [[None]]), ("status", [0.3]), ("status", [3])],
)
def test_a_planners_probability_is_not_read_as_a_verdict(method, answer):
    setattr(planner := ActionSequences(Counter.action_space, [[0, 0]]), method, lambda *_: answer)
    with pytest.raises(InputError, match=r"expected (True or False|a PlanStatus) .* planner"):
        rollout(Counter(2), lambda seen: [0], planner)
