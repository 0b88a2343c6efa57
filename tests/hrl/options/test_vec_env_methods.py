"""`OptionsVecEnv` in the place of a `DummyVecEnv`, method by method."""

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecCheckNan, VecMonitor, VecNormalize

from hrl.errors import InputError
from hrl.options import GymBatch, OptionsVecEnv, OptionsWrapper
from hrl.options.batches.subprocess_batch import batch_of
from hrl.protocols import Tick
from hrl.rollouts import rollout
from planners import ActionRepeat
from tests.foreign_envs import Fenced, Thrifty
from tests.toys import always


def wrapped():
    return Monitor(gym.wrappers.TimeLimit(Thrifty(), 9))


@pytest.fixture(scope="module", params=[0, 2], ids=["here", "in workers"])
def batch(request):
    batch = batch_of([lambda: Monitor(gym.wrappers.TimeLimit(Thrifty(), 9))] * 3, request.param)
    yield batch
    batch.close()


@pytest.fixture
def vec(batch):
    vec = OptionsVecEnv(batch, ActionRepeat(batch.action_space, 2), gamma=0.5)
    vec.set_attr("level", 0)
    vec.reset()
    return vec


def test_attributes_and_methods_reach_each_env_through_its_wrappers(vec):
    vec.set_attr("level", 3, indices=[0, -1])
    assert vec.env_method("promote", indices=np.array([2, 1]), by=2) == [5, 2]
    assert vec.get_attr("level") == [3, 2, 5]
    assert vec.get_attr("level", 1) == [2]
    assert vec.executor.situation().snapshot[:, 1].tolist() == [3, 2, 5]
    assert vec.get_attr("total_steps", []) == []
    assert (vec.has_attr("promote"), vec.has_attr("demote")) == (True, False)
    with pytest.raises(AttributeError, match="demote"):
        vec.env_method("demote")
    with pytest.raises(IndexError):
        vec.get_attr("level", 3)
    kinds = Monitor, OptionsWrapper, gym.wrappers.ClipAction
    assert [vec.env_is_wrapped(kind, [1]) for kind in kinds] == [[True], [True], [False]]


def test_a_wrappers_own_attribute_is_set_on_the_wrapper():
    vec = OptionsVecEnv(GymBatch([wrapped()]), None)
    vec.set_attr("_max_episode_steps", 1)
    vec.set_attr("render_mode", None)
    vec.reset()
    assert vec.step([0])[3][0]["TimeLimit.truncated"]
    assert vec.envs[0].unwrapped.render_mode is vec.render_mode is None


def test_the_options_layer_answers_for_its_own_parts(vec):
    assert vec.get_attr("low_level_spaces", 0) == [
        (Thrifty.observation_space, Thrifty.action_space)
    ]
    assert vec.get_attr("observation_space") == [vec.observation_space] * 3
    assert is_masking_supported(vec)
    assert get_action_masks(vec).tolist() == [[True, True]] * 3
    with pytest.raises(InputError, match="options layer"):
        vec.set_attr("action_space", gym.spaces.Discrete(1))
    assert vec.env_method("step", 0, indices=[0, 1])[1][1] == 1.5
    assert vec.env_method("reset", indices=1)[0][0]["obs"] == 0
    assert vec.step([0, 0, 0])[0]["obs"][:, 0].tolist() == [4, 2, 2]


def test_seeds_and_options_hold_for_one_reset(vec):
    vec.seed(7)
    vec.set_options([{"a": 1}, None, {}])
    vec.reset()
    assert vec.get_attr("began_with") == [(7, {"a": 1}), (8, None), (9, None)]
    vec.reset()
    assert vec.get_attr("began_with") == [(None, None)] * 3


def test_infos_and_frames_outlast_an_env_that_reuses_them(vec):
    first = vec.get_images()
    infos = [vec.step([0, 0, 0])[3][0] for _ in range(3)]
    assert [info["seen"]["ticks"][0] for info in infos] == [2, 4, 5]
    assert vec.reset_infos[0]["seen"]["ticks"][0] == 0
    vec.step([0, 0, 0])
    assert not np.any(first)
    assert vec.render()[::2, ::2, 0].tolist() == [[2, 2], [2, 0]]
    assert (vec.render_mode, vec.metadata["render_fps"]) == ("rgb_array", 7)


def test_a_rollout_gets_frames_and_scores_from_every_env(batch):
    episodes = rollout(batch, always(0), episodes=4, frames=True)
    assert [frame[0, 0, 0] for frame in episodes[2].frames] == [0, 1, 2, 3, 4, 5]
    assert episodes[0].info["seen"]["ticks"] == 5
    assert episodes[3].statistics["normalized_return"] == 0.5


def test_stock_wrappers_and_helpers_work_around_it(vec):
    outer = VecCheckNan(VecNormalize(vec, norm_obs_keys=["obs"]), raise_exception=True)
    model = PPO("MultiInputPolicy", outer, device="cpu")
    assert evaluate_policy(model, outer, 3, return_episode_rewards=True) == ([5] * 3, [5] * 3)
    monitored = VecMonitor(
        OptionsVecEnv(GymBatch([Thrifty()]), vec.executor.checked_planner.planner, gamma=1)
    )
    assert evaluate_policy(model, monitored, 1, return_episode_rewards=True) == ([5], [3])


def test_a_flat_policy_gets_the_envs_own_masks():
    vec = OptionsVecEnv(GymBatch([Fenced(), Fenced()]), None)
    vec.reset()
    vec.step([0, 0])
    assert get_action_masks(vec).tolist() == [[False, True, False, False, False]] * 2


class Lanes:
    """A natively batched env."""

    num_envs, observation_space, action_space = 2, Thrifty.observation_space, Thrifty.action_space
    render_mode, level = "rgb_array", 0

    def reset(self, rows, seeds, options):
        return np.zeros((len(rows), 1)), {}

    def step(self, rows, actions):
        return Tick(np.ones((len(rows), 1)), *np.zeros((3, len(rows))), {})

    def snapshot(self, rows):
        return rows

    def render(self, row):
        return np.full((1, 1, 3), row + 1)

    def promote(self):
        self.level += 1
        return self.level

    def widths(self):
        return np.array([3, 4])

    def close(self):
        pass


def test_the_rows_of_a_batched_env_change_together_or_not_at_all():
    vec = OptionsVecEnv(lanes := Lanes(), None)
    vec.set_attr("level", 3)
    assert vec.env_method("promote") == vec.get_attr("level") == [4, 4]
    assert vec.env_method("widths") == [3, 4]
    assert vec.render()[:, 0, 0].tolist() == [1, 2]
    for call, message in [
        (lambda: vec.set_attr("level", 9, 0), "some rows only"),
        (lambda: vec.env_method("promote", indices=[1, 1]), "some rows only"),
        (lambda: vec.set_attr("levle", 9), "no attribute levle"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert lanes.level == 4


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("obs", np.ones(1), r"shape \(2, 1\)"),
        ("obs", np.array([[0], [np.nan]], np.float32), r"got nan at \[1, 0\]"),
        ("rewards", 0.0, "one reward for each of 2"),
        ("terminated", False, "one terminated for each of 2"),
        ("infos", [{}, {}], "infos by row"),
        ("infos", {"speed": np.ones(2)}, "the key 'speed'"),
    ],
)
def test_a_batched_envs_malformed_step_is_refused(part, value, message):
    vec = OptionsVecEnv(lanes := Lanes(), None)
    vec.reset()
    lanes.step = lambda rows, acts: Lanes.step(lanes, rows, acts)._replace(**{part: value})
    with pytest.raises(InputError, match=f"the env Lanes: .*{message}"):
        vec.step([0, 0])
