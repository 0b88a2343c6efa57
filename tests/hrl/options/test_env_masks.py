"""No action that an env's own mask rules out reaches it."""

from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from sb3_contrib.common.wrappers import ActionMasker

from hrl.errors import InputError, MaskedOptionError
from hrl.external import Controller
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.options import GymBatch, OptionsVecEnv, OptionsWrapper, SubprocessBatch
from hrl.rollouts import rollout
from planners import ActionRepeat
from tests.foreign_envs import Fenced

ACTIONS = Discrete(3, start=5)


class Strict(gym.Env):
    """Six ticks. At tick 2 only the action 7 is allowed, and at the others 5 and 6."""

    observation_space, action_space = Box(0, 6, (1,)), ACTIONS

    def reset(self, *, seed=None, options=None):
        self.tick = 0
        return self.show(), {}

    def step(self, action):
        assert (action == 7) == (self.tick == 2)
        self.tick += 1
        return self.show(), 0.0, self.tick == 6, False, {}

    def show(self):
        return np.float32([self.tick])

    def allowed(self):
        return [self.tick != 2, self.tick != 2, self.tick == 2]


class ByMethod(Strict):
    def action_masks(self):
        assert self.tick < 6, "nobody chooses in a terminal state"
        return self.allowed()


class ByObservation(Strict):
    observation_space = Dict(tick=Strict.observation_space, action_mask=MultiBinary(3))

    def show(self):
        return {"tick": super().show(), "action_mask": np.int8(self.allowed())}


class OwnBatch:
    """A user's `BatchedEnv`."""

    def __init__(self):
        batch = GymBatch([Strict()])
        self.action_masks = lambda rows: np.array([batch.envs[row].allowed() for row in rows])
        self.num_envs, self.observation_space, self.action_space = (
            1,
            Strict.observation_space,
            ACTIONS,
        )
        for name in "reset", "step", "snapshot", "close":
            setattr(self, name, getattr(batch, name))


def first_allowed(situation):
    return situation.mask.argmax(axis=1)


@pytest.mark.parametrize(
    "make",
    [
        ByMethod,
        ByObservation,
        OwnBatch,
        lambda: gym.wrappers.TimeLimit(ActionMasker(Strict(), Strict.allowed), 9),
    ],
)
@pytest.mark.parametrize(
    ("planner", "durations"), [(None, [1] * 6), (ActionRepeat(ACTIONS, 3), [2, 1, 3])]
)
def test_options_start_and_go_on_only_with_allowed_actions(make, planner, durations):
    (episode,) = rollout(make(), first_allowed, planner)
    assert episode.trajectory.acts.tolist() == [5, 5, 7, 5, 5, 5]
    assert episode.decisions.duration.tolist() == durations


def test_workers_report_their_envs_masks():
    with closing(SubprocessBatch([Fenced] * 3, workers=1)) as batch:
        for one in rollout(batch, first_allowed, ActionRepeat(Discrete(5), 2), episodes=5, seed=0):
            assert one.trajectory.acts.tolist() == [0, 1, 2, 3, 4, 0][: len(one.trajectory)]


@pytest.mark.parametrize("learner", [OptionsPPO, OptionsDQN])
def test_a_learner_explores_within_the_mask(learner):
    env = OptionsVecEnv(GymBatch([ByMethod(), ByMethod()]), None)
    assert learner(env=env, n_steps=12, seed=0, device="cpu").learn(48).num_timesteps >= 48


def test_a_masked_choice_is_refused_or_replaced():
    env = OptionsWrapper(ByMethod(), None)
    assert env.reset()[0]["mask"].tolist() == [1, 1, 0]
    with pytest.raises(MaskedOptionError, match="action 7"):
        env.step(2)
    env = OptionsWrapper(ByMethod(), None, on_infeasible="fallback")
    env.reset()
    assert env.step(2)[-1]["decision"].tick_acts.tolist() == [5]


@pytest.mark.parametrize("env", [ByMethod(), ByObservation()])
def test_a_controller_keeps_to_the_mask(env):
    spaces, masks = (env.observation_space, ACTIONS), getattr(env, "action_masks", None)
    controller = Controller(first_allowed, ActionRepeat(ACTIONS, 3), *spaces, action_masks=masks)
    obs, actions = env.reset()[0], []
    for _ in range(6):
        actions.append(controller(obs))
        obs = env.step(actions[-1])[0]
    assert actions == [5, 5, 7, 5, 5, 5]


def test_a_flat_multidiscrete_choice_is_checked_and_maskable_models_get_the_mask():
    inner = Strict()
    inner.action_space, inner.action_masks = MultiDiscrete([2, 2]), lambda: [1, 1, 0, 1]
    (env := OptionsWrapper(inner, None)).reset()
    assert env.action_masks().tolist() == [True, True, False, True]
    with pytest.raises(MaskedOptionError, match="need a planner"):
        env.step([1, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action_masks": lambda: [0.2, 0.8, 0]}, "3 zeros and ones"),
        ({"action_masks": lambda: [True, False]}, "3 zeros and ones"),
        ({"action_masks": [True] * 3}, r"a method action_masks\(\)"),
        ({"action_space": Box(0, 1, (3,))}, "needs Discrete or MultiDiscrete"),
    ],
)
def test_a_mask_that_cannot_be_honoured_is_refused(changes, message):
    vars(env := ByMethod()).update(changes)
    with pytest.raises(InputError, match=message):
        OptionsWrapper(env, None).reset()


def test_a_mask_is_not_read_through_a_wrapper_that_changes_the_actions():
    class Reversed(gym.ActionWrapper):
        def action(self, action):
            return 12 - action

    with pytest.raises(InputError, match="Reversed changes the actions"):
        OptionsWrapper(Reversed(ByMethod()), None)
