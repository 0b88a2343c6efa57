"""What works with Stable-Baselines3's PPO and DQN works with ours, or is refused."""

import inspect
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from stable_baselines3 import DQN, PPO
from stable_baselines3.common import callbacks
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize
from stable_baselines3.ppo import MlpPolicy
from torch import nn

from hrl.errors import InputError
from hrl.external import PolicyServer
from hrl.learners import OptionsDQN, OptionsPPO, OptionsSAC
from hrl.options import OptionsWrapper
from hrl.rewards import TrainingReward
from planners import ActionRepeat
from tests.hrl.learners.helpers import (
    THREE,
    Noise,
    Regularised,
    batch,
    logged,
    single,
    weights,
)
from tests.toys import Payer, vec_env

TWICE = ActionRepeat(THREE, 2)
IMAGE = Box(0, 255, (36, 36, 1), np.uint8)


def ppo(env=None, **settings):
    return OptionsPPO(env=env or batch(), **({"n_steps": 8, "seed": 0} | settings))


def dqn(env=None, **settings):
    return OptionsDQN(env=env or batch(), **({"learning_starts": 0, "seed": 0} | settings))


def first_round(model, callback=None):
    return next(model.rounds(1, callback))


def updated(model):
    """After one update, whose figures are still in the logger."""
    model.update(first_round(model), TrainingReward())
    return model


@pytest.mark.parametrize(("ours", "stock"), [(OptionsPPO, PPO), (OptionsDQN, DQN)])
def test_all_arguments_can_be_given_in_the_stock_order(ours, stock):
    stock_defaults = {
        name: one.default for name, one in inspect.signature(stock).parameters.items()
    }
    given = stock_defaults | {"policy": "MlpPolicy", "env": single(), "gamma": 0.5, "seed": 7}
    model = ours(*given.values())
    for name in "learning_rate", "batch_size", "gamma", "max_grad_norm", "seed":
        assert getattr(model, name) == given[name]


@pytest.mark.parametrize(
    ("learner", "settings", "reason"),
    [
        (ppo, {"use_sde": True}, "gSDE"),
        (ppo, {"sde_sample_freq": 4}, "gSDE"),
        (ppo, {"policy_kwargs": {"squash_output": True}}, "gSDE"),
        (ppo, {"rollout_buffer_kwargs": {"a": 1}}, "durations"),
        (dqn, {"replay_buffer_class": ReplayBuffer}, "durations"),
        (dqn, {"train_freq": 4, "n_steps": 3}, "n-step returns"),
        (dqn, {"train_freq": (1, "tick")}, "step, episode"),
        (dqn, {"policy_kwargs": {"net_arch": {"pi": [4]}}}, "net_arch must be"),
        (dqn, {"policy_kwargs": {"log_std_init": -1}}, "no argument log_std_init"),
        (dqn, {"policy_kwargs": {"action_units": [1]}}, "only PPO's policy has it"),
        (ppo, {"train_freq": 4}, "no argument train_freq"),
        (ppo, {"policy": "LstmPolicy"}, "one of MultiInputPolicy"),
        (ppo, {"policy": "CnnPolicy"}, "cnn encoder expected"),
        (ppo, {"policy": type("Mine", (MlpPolicy,), {})}, "knows masks"),
        (ppo, {"policy_kwargs": {"net_arch": [4], "hidden": [4]}}, "one of them"),
        (ppo, {"policy_kwargs": {"activation_fn": nn.Tanh()}}, "must be a class"),
        (ppo, {"policy_kwargs": {"optimizer_kwargs": {"momentum": 1}}}, "momentum"),
        (ppo, {"policy_kwargs": {"features_extractor_kwargs": {"a": 1}}}, "unexpected keyword"),
        (ppo, {"policy_kwargs": {"features_extractor_class": NatureCNN}}, "CnnPolicy"),
        (ppo, {"clip_range_vf": 0}, "above 0"),
        (ppo, {"env": "Nowhere-v0"}, "cannot make the env"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(learner, settings, reason):
    with pytest.raises(InputError, match=reason):
        learner(**settings)


def test_the_stock_buffers_are_refused():
    model = ppo()
    assert not hasattr(model, "rollout_buffer")
    for use in (
        model.train,
        model.collect_rollouts,
        lambda: model.rollout_buffer,
        lambda: model.learn(1, lambda seen, _: seen["rollout_buffer"]),
    ):
        with pytest.raises(InputError, match=r"rounds\(\)"):
            use()


@pytest.mark.parametrize(
    ("policy", "convolves"),
    [("MultiInputPolicy", True), ("CnnPolicy", True), ("MlpPolicy", False), (MlpPolicy, False)],
)
def test_the_policys_name_chooses_the_encoder(make, policy, convolves):
    layers = make(single(observations=IMAGE), policy=policy).policy.modules()
    assert any(isinstance(layer, nn.Conv2d) for layer in layers) == convolves


def test_an_env_id_gives_a_flat_policy_and_timesteps_may_be_a_float(make):
    assert make("CartPole-v1", policy="MlpPolicy").learn(1e1).num_ticks == 12


def test_action_units_scale_a_continuous_policy_and_its_noise():
    def draws(**settings):
        policy = ppo(single(actions=Box(-99, 99, (2,))), policy_kwargs=settings, seed=0).policy
        nn.init.ones_(policy.actor.head.bias)
        obs = {key: np.ones((5, *one.shape)) for key, one in policy.observation_space.items()}
        return np.array([policy.predict(obs, deterministic=one)[0] for one in (True, False)])

    assert draws(action_units=[2, 0.01]) == pytest.approx(draws() * [2, 0.01], rel=1e-4)
    with pytest.raises(InputError, match="action_units for each entry"):
        draws(action_units=[1])


def test_policy_kwargs_shape_the_networks_and_the_optimizer():
    settings = {
        "net_arch": {"pi": [5], "vf": [7, 6]},
        "activation_fn": nn.Tanh,
        "log_std_init": -2,
        "ortho_init": False,
        "optimizer_class": torch.optim.SGD,
        "optimizer_kwargs": {"momentum": 0.5},
    }
    policy = ppo(single(actions=Box(-1, 1, (2,))), policy_kwargs=settings).policy
    assert [layer.out_features for layer in policy.actor.trunk[::2]] == [5]
    assert [layer.out_features for layer in policy.critic.trunk[::2]] == [7, 6]
    assert {type(layer) for layer in policy.critic.trunk[1::2]} == {nn.Tanh}
    assert policy.log_std.tolist() == [-2, -2]
    assert policy.actor.head.bias.all()
    assert (type(policy.optimizer), policy.optimizer.defaults["momentum"]) == (torch.optim.SGD, 0.5)


class Spy(BaseFeaturesExtractor):
    def __init__(self, space, width):
        super().__init__(space, width)
        self.bias = nn.Parameter(torch.ones(width))

    def forward(self, obs):
        self.seen = obs
        return self.bias.expand(len(obs["obs"] if isinstance(obs, dict) else obs), -1)


@pytest.mark.parametrize("name", ["MultiInputPolicy", "CnnPolicy"])
@pytest.mark.parametrize(("normalize", "white"), [(True, 1), (False, 255)])
def test_a_features_extractor_gets_what_the_stock_policy_gives_it(name, normalize, white):
    settings = {
        "features_extractor_class": Spy,
        "features_extractor_kwargs": {"width": 4},
        "normalize_images": normalize,
        "share_features_extractor": True,
    }
    model = updated(ppo(single(observations=IMAGE), policy=name, policy_kwargs=settings))
    model.predict({"obs": IMAGE.high, "mask": np.ones(3)})
    (spy,) = (layer for layer in model.policy.modules() if isinstance(layer, Spy))
    seen = spy.seen["obs"] if name == "MultiInputPolicy" else spy.seen
    assert torch.equal(seen, torch.full((1, 1, 36, 36), float(white)))
    assert (spy.bias != 1).all()


@pytest.mark.parametrize(
    ("image", "settings", "features"),
    [
        (IMAGE, {"features_extractor_kwargs": {"features_dim": 12}}, 12),
        (Box(0, 1, (1, 36, 36)), {"normalize_images": False}, 512),
    ],
)
def test_the_stock_extractor_takes_its_settings(make, image, settings, features):
    model = make(single(observations=image), policy="CnnPolicy", policy_kwargs=settings).learn(4)
    extractors = [layer for layer in model.policy.modules() if isinstance(layer, NatureCNN)]
    networks = 5 if isinstance(model, OptionsSAC) else 2
    assert [one.features_dim for one in extractors] == [features] * networks


def test_schedules_follow_the_training():
    model = ppo(learning_rate=lambda left: 0.01 * left, clip_range=lambda left: 0.1 + left)
    seen = []
    for decisions in model.rounds(32):
        model.update(decisions, TrainingReward())
        seen += [model.policy.optimizer.param_groups[0]["lr"], logged(model, "train/clip_range")]
    assert seen == pytest.approx([0.01, 1.1, 0.005, 0.6])
    assert ppo().clip_range(0.5) == ppo().clip_range == 0.2


def test_the_scheduled_clip_range_limits_the_update():
    loose, tight = (updated(ppo(clip_range=lambda _, c=c: c, n_epochs=20)) for c in (9, 1e-3))
    assert logged(loose, "train/approx_kl") > 5 * logged(tight, "train/approx_kl")


def test_target_kl_stops_before_the_step_that_exceeds_it():
    model = ppo(target_kl=1e-4, learning_rate=0.1, n_epochs=9)
    model.policy.inputs.fit(np.array([[-1.0] * 3, [1.0] * 3]))
    once = ppo(learning_rate=0.1, n_epochs=1)
    assert logged(updated(model), "train/n_updates") == 2
    once.policy.inputs.load_state_dict(model.policy.inputs.state_dict())
    assert torch.equal(weights(model), weights(updated(once)))


def test_clip_range_vf_holds_the_values_back():
    def moved(**settings):
        model = ppo(learning_rate=1e-4, n_epochs=40, policy_kwargs={"net_arch": []}, **settings)
        records = first_round(model)
        model.policy.inputs.fit(records.obs)
        before = model.policy.value(x := model.policy.inputs(records.obs))
        model.update(records.take([0]), TrainingReward(per_tick=9))
        return (model.policy.value(x) - before)[0].item()

    assert 0 < moved(clip_range_vf=1e-4) < moved() / 2


def test_advantages_can_stay_as_they_are():
    def loss(**settings):
        model = ppo(vec_env(lambda: Payer([3.0, 3.0]), None), gamma=0, n_epochs=1, **settings)
        model.policy.actor.head.weight.data.zero_()
        model.policy.critic.head.weight.data.zero_()
        return logged(updated(model), "train/policy_gradient_loss")

    assert (loss(), loss(normalize_advantage=False)) == pytest.approx((0, -3))


@pytest.mark.parametrize(
    ("settings", "timesteps", "updates"),
    [
        ({"train_freq": 3, "gradient_steps": 1}, 12, 2),
        ({"train_freq": (3, "step"), "gradient_steps": -1}, 12, 12),
        ({"train_freq": (2, "episode"), "gradient_steps": 1}, 12, 1),
        ({"train_freq": 1, "n_steps": 1, "gradient_steps": 0}, 8, 0),
    ],
)
def test_train_freq_and_gradient_steps_set_the_number_of_batches(settings, timesteps, updates):
    model = dqn(**settings).learn(7, log_interval=None)
    assert (model.num_timesteps, logged(model, "train/n_updates")) == (timesteps, updates)


def test_the_target_is_copied_once_an_interval():
    model, copied_at = dqn(train_freq=1, gradient_steps=1, target_update_interval=6), []
    for decisions in model.rounds(20):
        if torch.equal(weights(model.q_net), weights(model.q_net_target)):
            copied_at.append(model.num_timesteps)
        model.update(decisions, TrainingReward())
    assert copied_at == [2, 6, 12, 18]  # they start equal


def test_dqns_exploration_can_be_replaced():
    model = dqn()
    model.exploration_schedule = lambda _: 0.125
    assert model.learn(1).exploration_rate == model.policy.exploration_rate == 0.125


def test_dqns_counts_may_be_whole_floats():
    model = dqn(learning_starts=2e1, target_update_interval=1e4, gradient_steps=1)
    assert model.learn(32)._n_updates == 1


def test_dqn_can_update_batch_normalisation_on_its_first_decision():
    model = dqn(single(), train_freq=1, policy_kwargs={"encoder": Regularised})
    assert not torch.equal(weights(model), weights(model.learn(1)))


class Target(Payer):
    def __init__(self, space, best):
        self.action_space, self.best = space, best

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.reset()[0], -np.abs(action - np.array(self.best)).sum(), True, False, {}


@pytest.mark.parametrize(
    ("space", "best"),
    [
        (MultiDiscrete([3, 4]), [2, 1]),
        (MultiDiscrete([[3, 2]], start=[[-1, 5]]), [[-1, 6]]),
        (MultiBinary(3), [1, 0, 1]),
        (Box(-np.inf, np.inf, (1,)), [2]),
    ],
)
def test_ppo_learns_each_kind_of_action(space, best):
    model = ppo(vec_env(lambda: Target(space, best), None), learning_rate=0.02).learn(640)
    action = model.predict({"obs": np.ones(1), "mask": np.ones(1)}, deterministic=True)[0]
    np.testing.assert_allclose(action + getattr(space, "start", 0), best, atol=0.4)


def test_the_options_of_a_discrete_space_count_from_zero(make):
    records = first_round(make(single(actions=Discrete(3, start=-1))))
    np.testing.assert_array_equal(records.tick_acts, records.option - 1)


@pytest.mark.parametrize("space", [THREE, MultiDiscrete([2, 3]), MultiBinary(2), Box(-1, 1, (2,))])
def test_the_policys_methods_agree_with_the_stock_distributions(space):
    env = single(actions=space)
    policy = ppo(env, policy_kwargs={"ortho_init": False}).policy
    seen = env.reset(seed=0)[0]
    seen["mask"][1:2] = 0
    obs, is_batch = policy.obs_to_tensor({key: np.stack([seen[key]] * 3000) for key in seen})
    actions, values, log_prob = policy(obs)
    stock = policy.get_distribution(obs)
    assert is_batch
    assert values.shape == (3000, 1)
    torch.testing.assert_close(log_prob, stock.log_prob(actions.float()))
    again, _, entropy = policy.evaluate_actions(obs, actions)
    torch.testing.assert_close((again, entropy), (policy.predict_values(obs), stock.entropy()))
    assert -log_prob.mean().item() == pytest.approx(entropy[0].item(), abs=0.05)
    assert torch.equal(policy(obs, deterministic=True)[0].float(), stock.mode().float())
    assert space is not THREE or 1 not in actions


def test_q_net_gives_the_values_that_the_choice_follows():
    model, seen = dqn(), single().reset(seed=0)[0]
    obs = model.policy.obs_to_tensor(seen)[0]
    assert (
        model.q_net(obs).argmax() == model.policy(obs) == model.predict(seen, None, None, True)[0]
    )


def test_a_policy_can_be_saved_alone(make, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # for Stable-Baselines3 2.2
    policy = make(single(), policy_kwargs={"net_arch": [5], "activation_fn": nn.Tanh}).policy
    policy.save(tmp_path / "policy")
    loaded, obs = type(policy).load(tmp_path / "policy"), np.float32([[1, 0, -1]])
    np.testing.assert_array_equal(
        *(p.probabilities(obs, np.ones((1, 3))) for p in (policy, loaded))
    )


def test_stock_callbacks_evaluate_save_and_stop(make, tmp_path):
    enough = callbacks.StopTrainingOnRewardThreshold(-1)
    evaluation = callbacks.EvalCallback(
        Monitor(single(TWICE)), enough, eval_freq=9, best_model_save_path=tmp_path, verbose=0
    )
    saving = callbacks.CheckpointCallback(8, tmp_path, save_replay_buffer=True)
    model = make(single(TWICE)).learn(99, [evaluation, saving])
    assert model.num_timesteps == 9
    assert torch.equal(weights(type(model).load(tmp_path / "best_model")), weights(model))
    assert model.learn(99, callbacks.StopTrainingOnMaxEpisodes(2)).num_timesteps == 6
    if isinstance(model, OptionsDQN):
        model.load_replay_buffer(tmp_path / "rl_model_replay_buffer_8_steps.pkl")
        assert (model.replay_buffer.num_decisions, len(model.replay_buffer)) == (4, 8)


def test_a_loaded_replay_buffer_can_be_trained_on(tmp_path):
    first, second = dqn(gradient_steps=0).learn(64), dqn(gamma=0, learning_rate=0.01)
    first.save_replay_buffer(tmp_path / "buffer")
    assert len(pickle.loads((tmp_path / "buffer.pkl").read_bytes())) == 64
    with pytest.raises(InputError, match="buffer is empty"):
        second.train(1)
    with pytest.raises(InputError, match="2 options"):
        dqn(single(actions=Discrete(2))).load_replay_buffer(tmp_path / "buffer")
    second.load_replay_buffer(tmp_path / "buffer")
    second.train(60, batch_size=64)
    assert evaluate_policy(second, Monitor(single()), 2) == (12, 0)


def test_logs_can_be_dumped_in_the_middle_of_a_round(make, tmp_path):
    model = make(single(), n_steps=8)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(8, lambda *_: model.num_timesteps != 6 or model.dump_logs() or True)
    log = pd.read_csv(tmp_path / "progress.csv")
    assert log["time/total_timesteps"].tolist() == [6, 8]
    assert log["rollout/ep_len_mean"].tolist() == [6, 6]
    assert (log["time/fps"] >= 0).all()
    assert log["time/iterations"].iloc[-1] == 1


def test_callbacks_find_the_stock_locals():
    model, found = ppo(single(actions=Box(-0.1, 0.1, (2,)))).learn(8), []

    def check(seen, _):
        values, log_probs, _ = model.policy.evaluate_actions(
            seen["obs_tensor"], torch.as_tensor(seen["actions"])
        )
        torch.testing.assert_close((seen["values"], seen.get("log_probs")), (values, log_probs))
        assert seen["rewards"] == pytest.approx(seen["clipped_actions"].sum())
        found.append((seen["total_timesteps"], seen["iteration"], seen["n_steps"]))
        return True

    model.learn(16, check, reset_num_timesteps=False)
    assert found == [(24, iteration, step) for iteration in range(2) for step in range(8)]


@pytest.mark.parametrize(
    ("learner", "settings", "expected"),
    [
        (ppo, {}, {"values", "log_probs"}),
        (ppo, {"policy_kwargs": {"memory": 2}}, {"log_probs"}),
        (dqn, {}, {"log_probs", "replay_buffer"}),
    ],
)
def test_a_callback_can_ask_which_locals_there_are(learner, settings, expected):
    names, found = ["values", "log_probs", "rollout_buffer", "replay_buffer"], []

    def ask(seen, _):
        found.append({name for name in names if name in seen})
        found.append({name for name in names if seen.get(name) is not None})
        return False

    learner(**settings).learn(1, ask)
    assert found == [expected] * 2


def test_the_progress_bar_counts_the_timesteps(make, capsys):
    pytest.importorskip("tqdm")
    make(batch()).learn(8).learn(16, reset_num_timesteps=False, progress_bar=True)
    assert "16/16" in capsys.readouterr().out


def test_a_single_env_gets_a_monitor_that_does_not_change_the_log(make):
    env = OptionsWrapper(Noise(), ActionRepeat(THREE, 2, actions=[1]), gamma=0.5)
    model = make(env).learn(4)
    assert model.get_env().env_method("get_episode_rewards") == [[3 * (1 + 0.5)]]
    assert list(model.ep_info_buffer) == [{"r": 6, "l": 3}]
    assert make(env, monitor_wrapper=False).get_env().envs == [env]


def test_a_monitors_episodes_are_the_logged_ones(make):
    env = make_vec_env(Noise, 2, wrapper_class=lambda env: OptionsWrapper(env, TWICE))
    assert [one["l"] for one in make(env).learn(8).ep_info_buffer] == [6, 6]  # ticks
    episodes = make(VecMonitor(batch(TWICE))).learn(8).ep_info_buffer
    assert [(one["l"], "t" in one) for one in episodes] == [(3, True)] * 2


def test_set_env_takes_any_number_of_rows_but_no_other_spaces(make):
    model = make(single()).learn(4)
    model.set_env(batch(n=3), force_reset=False)
    assert model.learn(1, reset_num_timesteps=False).num_timesteps == 16
    with pytest.raises(InputError, match="spaces do not match"):
        model.set_env(single(actions=Discrete(2)))


def paid(records, gamma=0.5):
    return TrainingReward()(records, gamma)


def test_an_outer_wrapper_changes_the_rewards():
    env = gym.wrappers.TransformReward(OptionsWrapper(Noise(), TWICE, gamma=0.9), lambda r: -r)
    records = first_round(ppo(env))
    assert paid(records) == pytest.approx(-1.9 * records.option)
    assert records.option.any()


def test_without_one_the_learners_own_discount_applies():
    records = first_round(ppo(VecMonitor(vec_env(Noise, TWICE, gamma=0.9))))
    assert paid(records) == pytest.approx(1.5 * records.option)


def test_vec_normalize_scales_the_rewards_and_not_the_log():
    env = VecNormalize(batch(), training=False, norm_obs=False)
    env.ret_rms.var = np.float64(16)
    records = first_round(model := ppo(env))
    assert paid(records) == pytest.approx(records.option / 4)
    assert model.ep_info_buffer[0]["r"] == records.option[0:12:2].sum()


def test_a_callback_changes_the_rewards_in_place():
    records = first_round(ppo(batch(TWICE)), lambda seen, _: seen["rewards"].fill(7) or True)
    assert paid(records).tolist() == [7] * 16


def test_an_outer_wrapper_changes_the_actions():
    env = gym.wrappers.RescaleAction(single(actions=Box(0, 10, (1,))), -1, 1)
    records = first_round(ppo(env))
    assert records.tick_acts == pytest.approx(5 + 5 * records.option.clip(-1, 1), abs=1e-5)


class Editor(gym.Wrapper):
    def __init__(self, env, edit):
        super().__init__(env)
        self.edit = edit

    def step(self, action):
        return self.edit(*self.env.step(action))


def test_an_outer_wrapper_ends_episodes():
    stopped = first_round(ppo(Editor(single(), lambda o, r, _, t, i: (o, r, True, t, i))))
    assert (stopped.terminated.all(), stopped.truncated.any()) == (True, False)
    cut = first_round(ppo(gym.wrappers.TimeLimit(single(), 1)))
    assert (cut.terminated.any(), cut.truncated.all()) == (False, True)
    with pytest.raises(InputError, match="hides the end"):
        ppo(Editor(single(), lambda o, r, _, t, i: (o, r, False, t, i))).learn(8)


def test_an_outer_wrapper_narrows_the_mask():
    class Narrow(gym.ObservationWrapper):
        def observation(self, seen):
            return seen | {"mask": np.int8([0, 1, 0])}

    records = first_round(ppo(DummyVecEnv([lambda: Narrow(single())])))
    assert {*map(tuple, records.mask), *map(tuple, records.next_mask[:5])} == {(0, 1, 0)}
    assert not records.log_prob.any()


def test_wrappers_that_cannot_work_are_refused():
    env = gym.Wrapper(single())
    env.action_space = Discrete(2)
    with pytest.raises(InputError, match="mask of 3 does not fit"):
        ppo(env)
    feed = PolicyServer(Noise().observation_space, THREE, None).feed()
    with pytest.raises(InputError, match="VecMonitor cannot wrap it"):
        ppo(VecMonitor(feed))
    with pytest.raises(InputError, match="in steps"):
        dqn(feed, train_freq=(1, "episode"))
