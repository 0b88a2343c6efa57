"""`RunningOptions` gives the same records whether options run in one call or a tick at a time."""

import gymnasium as gym
import numpy as np
import pytest

from hrl.options import OptionsExecutor
from hrl.options.checked_planner import CheckedPlanner
from hrl.options.running_options import RunningOptions
from hrl.protocols import PlanStatus, Tick
from hrl.runtime.state import capture, revive
from hrl.transitions import Decisions

SPACE = gym.spaces.Box(0, 100, (1,))
STARTS = np.array([[0.0], [10.0], [20.0], [30.0]], np.float32)
ROWS = np.arange(4)


class Line:
    """An action moves a row along a line and is its reward. 13 terminates, and 21 truncates."""

    num_envs, observation_space, action_space = 4, SPACE, SPACE

    def reset(self, rows, seeds, options):
        self.places = STARTS.copy()
        return self.places[rows], {}

    def step(self, rows, actions):
        self.places[rows] += actions
        obs = self.places[rows]
        return Tick(obs, actions[:, 0], obs[:, 0] == 13, np.isin(obs[:, 0], (13, 21)), {})

    def snapshot(self, rows):
        return self.places[rows]

    def close(self):
        pass


class Walk:
    """Five steps of 1, which are infeasible at 32."""

    option_names, fallback = ("walk",), 0

    def feasible(self, snapshot):
        return np.ones((len(snapshot), 1), bool)

    def start(self, snapshot, options):
        return np.ones((len(options), 5))

    def act(self, snapshot, plans, elapsed):
        return np.take_along_axis(plans, elapsed[:, None], axis=1)

    def status(self, snapshot, plans, elapsed):
        status = np.where(elapsed == plans.shape[1], PlanStatus.FINISHED, PlanStatus.RUNNING)
        return np.where(snapshot[:, 0] == 32, PlanStatus.INFEASIBLE, status)


def in_one_call():
    executor = OptionsExecutor(Line(), Walk())
    executor.reset()
    return executor.step([0] * 4)


def tick_by_tick(restore=lambda running: running):
    env, running, moving, parts = Line(), running_options(4), ROWS, []
    running.begin_episodes(ROWS, env.reset(ROWS, None, None)[0], env.snapshot)
    while len(moving):
        actions = running.decide_and_act(moving, lambda seen: 0 * seen.rows, env.snapshot)
        if ended := running.advance_and_finish(moving, env.step(moving, actions), env.snapshot):
            moving, parts = np.setdiff1d(moving, ended.stream), [*parts, ended]
        running = restore(running)
    records = Decisions.concatenate(parts)
    return records.take(records.stream.argsort())


def through_checkpoints():
    """A checkpoint may hold more or fewer rows than the object into which it is read."""

    def restore(running):
        larger = revive(capture(running), running_options(7))
        return revive(capture(larger), running_options(4))

    return tick_by_tick(restore)


def running_options(num_rows):
    return RunningOptions(CheckedPlanner(Walk(), SPACE), SPACE, SPACE, num_rows)


@pytest.mark.parametrize("run", [in_one_call, tick_by_tick, through_checkpoints])
def test_an_option_finishes_terminates_truncates_or_aborts(run):
    records = run()
    assert records.duration.tolist() == [5, 3, 1, 2]
    assert records.terminated.tolist() == [False, True, False, False]
    assert records.truncated.tolist() == [False, False, True, False]
    assert records.aborted.tolist() == [False, False, False, True]
    assert records.tick_obs[:, 0].tolist() == [0, 1, 2, 3, 4, 10, 11, 12, 20, 30, 31]
    assert records.next_obs[:, 0].tolist() == [5, 13, 21, 32]
    assert records.tick_rewards.tolist() == [1] * 11


def test_plans_may_change_their_shape_and_dtype_between_steps():
    class Changing(Walk):
        def start(self, snapshot, options):
            return np.full((1, 2), 0.5) if snapshot[0, 0] else np.array([[3]])

    executor = OptionsExecutor(Line(), Changing())
    executor.reset()
    first, second = executor.step([0], [0]), executor.step([0], [0])
    assert first.tick_acts.tolist() == [[3]]
    assert second.tick_acts.tolist() == [[0.5], [0.5]]
    assert first.tick_obs.tolist() == [[0]]  # a record shares no memory with the next


def test_what_a_planner_notes_in_its_plans_comes_back():
    class Growing(Walk):
        def act(self, snapshot, plans, elapsed):
            plans *= 2
            return plans[:, :1]

        def status(self, snapshot, plans, elapsed):
            plans += 1
            return np.where(elapsed == 3, PlanStatus.FINISHED, PlanStatus.RUNNING)

    executor = OptionsExecutor(Line(), Growing())
    executor.reset()
    assert executor.step([0], rows=[0]).tick_acts.ravel().tolist() == [2, 6, 14]
