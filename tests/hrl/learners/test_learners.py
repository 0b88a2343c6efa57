import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from hrl.demonstrations import Demonstrations, ExpertDecisions
from hrl.errors import InputError
from hrl.learners import OptionsDQN, OptionsPPO, OptionsSAC
from hrl.learners.minibatches import Minibatches
from hrl.options import OptionsWrapper
from hrl.rewards import TrainingReward
from hrl.rollouts import rollout
from hrl.transitions import Decisions
from planners import ActionRepeat, ActionSequences, MountainCarExpert
from tests.toys import Payer, decisions_of, vec_env

LEARNERS = pytest.mark.parametrize("learner", [OptionsPPO, OptionsDQN, OptionsSAC])
SLOW, QUICK, FORBIDDEN = range(3)
STATE = {"obs": np.ones(1, np.float32), "mask": np.array([1, 1, 0], np.int8)}


def choose(policy, obs, mask, deterministic=True):
    return policy.predict({"obs": obs, "mask": mask}, deterministic=deterministic)[0]


def semi_mdp(limit=50):
    """At γ = 0.8, QUICK for ever is worth 2 and SLOW for ever 1.12; blind to durations, 5."""
    pays = [0.0, 1.0, 0.4, 9.0]
    planner = ActionSequences(
        gym.spaces.Discrete(4),
        [[1] + [0] * 9, [2], [3]],
        feasible=lambda obs: np.tile([True, True, False], (len(obs), 1)),
    )
    return vec_env(lambda: Payer(pays), planner, limit=limit)


def trained(learner, env, steps=2000):
    return learner(env=env, gamma=0.8, n_steps=8, learning_rate=3e-3, seed=0).learn(steps)


@LEARNERS
def test_the_optimum_of_a_semi_mdp_is_found(learner):
    assert trained(learner, semi_mdp()).predict(STATE, deterministic=True)[0] == QUICK


@LEARNERS
def test_it_is_missed_when_durations_are_ignored(learner, monkeypatch):
    discounts = f"{learner.__module__}.discounts"
    monkeypatch.setattr(discounts, lambda _, done, gamma: np.where(done, 0.0, gamma))
    assert trained(learner, semi_mdp()).predict(STATE, deterministic=True)[0] == SLOW


@LEARNERS
def test_values_bootstrap_over_a_time_limit(learner):
    planner = ActionRepeat(gym.spaces.Discrete(1), 2)
    policy = trained(learner, vec_env(lambda: Payer([1.0]), planner, limit=3), 8000).policy
    x = policy.inputs(np.ones((1, 1), np.float32))
    if learner is OptionsSAC:
        value = policy.q_values(x, torch.zeros(1, dtype=int)).mean()
    else:
        value = policy.value(x) if learner is OptionsPPO else policy.q_values(x)
    assert value.item() == pytest.approx(1 / (1 - 0.8), rel=0.05)  # 2.44 at most without


@LEARNERS
def test_training_stays_finite_with_1000_options(learner):
    rng = np.random.default_rng(0)
    planner = ActionRepeat(
        gym.spaces.Discrete(1000), 2, feasible=lambda obs: rng.random((len(obs), 1000)) < 0.002
    )
    env = vec_env(lambda: Payer(np.linspace(-1, 1, 1000)), planner)
    model = trained(learner, env, steps=640)
    assert model._n_updates
    assert all(weights.isfinite().all() for weights in model.policy.parameters())


def test_one_tick_options_equal_stock_sb3():
    records, compared = [], []

    class Compare(BaseCallback):
        def _on_step(self):
            step = Decisions.concatenate([info["decision"] for info in self.locals["infos"]])
            step.stream[:] = range(3)
            records.append(step)
            return True

        def _on_rollout_end(self):
            decisions, stock = Decisions.concatenate(records), self.model.rollout_buffer
            mask = np.ones((1, 2), np.float32)

            def stock_value(x):
                obs = {"obs": x, "mask": torch.as_tensor(mask).expand(len(x), 2)}
                return self.model.policy.predict_values(obs)[:, 0]

            ours = OptionsPPO(env=cart(), gamma=0.9, gae_lambda=0.8)
            ours.policy.value = stock_value
            values, advantages = ours._values_and_advantages(
                decisions,
                TrainingReward()(decisions, 0.9),
                Minibatches(ours.policy, decisions),
                torch.as_tensor(decisions.obs),
            )
            np.testing.assert_allclose(advantages, stock.advantages.ravel(), atol=1e-4)
            np.testing.assert_allclose(advantages + values, stock.returns.ravel(), atol=1e-4)
            compared.append((decisions.terminated.any(), decisions.truncated.any()))

    def cart():
        return OptionsWrapper(gym.make("CartPole-v1", max_episode_steps=18), None)

    env = DummyVecEnv([cart] * 3)
    stock = PPO(
        "MultiInputPolicy", env, n_steps=64, gamma=0.9, gae_lambda=0.8, seed=0, device="cpu"
    )
    stock.learn(192, Compare())
    assert compared == [(True, True)]


def test_the_dqn_target_by_hand(monkeypatch):
    model = OptionsDQN(env=semi_mdp(), gamma=0.5)
    online, target = torch.tensor([[2.0, 1, 9]]), torch.tensor([[8.0, 16, 99]])
    monkeypatch.setattr(
        model.policy,
        "q_values",
        lambda x, **kind: (target if kind.get("target") else online).expand(len(x), 3),
    )
    batch = decisions_of(
        [2, 1, 1],
        tick_rewards=[1.0, 2, 3, 4],
        next_mask=np.array([[1, 1, 0], [0, 1, 0], [1, 1, 1]], bool),
        truncated=[False, True, False],
        terminated=[False, False, True],
    )
    rewards = TrainingReward()(batch, 0.5)
    assert model._targets(batch, rewards).tolist() == [2 + 8 / 4, 3 + 16 / 2, 4]


def test_each_env_flips_its_own_coin_and_explores_within_the_mask():
    policy = OptionsDQN(env=semi_mdp(), seed=0).policy
    policy.exploration_rate = 0.5
    obs, mask = np.ones((4000, 1), np.float32), np.tile(STATE["mask"], (4000, 1))
    choices = choose(policy, obs, mask, deterministic=False)
    assert FORBIDDEN not in choices
    assert np.mean(choices != choose(policy, obs, mask)) == pytest.approx(0.25, abs=0.03)


def test_dqn_scores_old_ticks_with_the_present_reward():
    model = OptionsDQN(env=semi_mdp(), gamma=0.0, learning_rate=3e-3, seed=0)
    first, *_ = (d for d in model.rounds(64))
    model.learning_starts = 0
    for favourite, action in (SLOW, 1), (QUICK, 2):
        reward = TrainingReward(lambda obs, acts, *_, a=action: acts == a, env_weight=0)
        model.update(first, reward)
        for _ in range(10):  # nothing new but one decision of the other option
            model.update(first.take(np.flatnonzero(first.option != favourite)[:1]), reward)
        assert model.predict(STATE, deterministic=True)[0] == favourite


@LEARNERS
def test_a_saved_model_acts_the_same_and_trains_on(learner, tmp_path):
    model = trained(learner, semi_mdp(), steps=256)
    model.save(tmp_path / "model")
    loaded = learner.load(tmp_path / "model", env=semi_mdp())
    x, options = model.policy.inputs(np.ones((3, 1), np.float32)), torch.arange(3)
    assert torch.equal(loaded.policy.log_prob(x, options), model.policy.log_prob(x, options))
    assert loaded.learn(128, reset_num_timesteps=False).num_timesteps == 384
    assert learner.load(tmp_path / "model").predict(STATE)[0] in (SLOW, QUICK)


@LEARNERS
def test_a_callback_can_stop_a_training(learner):
    model = learner(env=semi_mdp()).learn(9999, lambda local, _: local["self"].num_timesteps < 24)
    assert model.num_timesteps == 24


@LEARNERS
def test_predict_keeps_to_the_mask(learner):
    model = learner(env=semi_mdp(), seed=0)
    assert {int(model.predict(STATE)[0]) for _ in range(50)} == {SLOW, QUICK}
    assert {int(model.predict(STATE, action_masks=[0, 1, 1])[0]) for _ in range(20)} == {QUICK}
    with pytest.raises(InputError, match="got an empty one"):
        model.predict(STATE | {"mask": np.zeros(3, np.int8)})
    with pytest.raises(InputError, match="keys obs and mask"):
        model.predict(STATE["obs"])


@LEARNERS
def test_cloning_alone_climbs_the_mountain(learner):
    env = gym.make("MountainCar-v0")
    planner = ActionRepeat(env.action_space, 2)
    episodes = rollout(env, MountainCarExpert(), episodes=10, seed=0)
    shown = Demonstrations(
        [e.trajectory for e in episodes], env.observation_space, env.action_space
    )
    model = learner(env=OptionsWrapper(env, planner), seed=0)
    model.clone(shown.decisions(planner), steps=200)
    assert all(e.trajectory.terminal for e in rollout(env, model, planner, episodes=5, seed=99))


def test_prioritized_cloning_draws_hard_decisions_more_often_but_keeps_the_odds(monkeypatch):
    """A tenth of the decisions are in a state where the expert takes option 1 one time in ten."""
    monkeypatch.setattr("hrl.learners.cloning._STEPS_PER_RANKING", 20)
    env = gym.make("MountainCar-v0")
    model = OptionsPPO(env=OptionsWrapper(env, ActionRepeat(env.action_space, 1)), seed=0)
    obs, options = np.zeros((100, 2), np.float32), np.zeros(100, int)
    obs[:10], options[0], never = 1, 1, np.zeros(100, bool)
    batches, policy = [], model.policy
    policy.inputs.register_forward_pre_hook(lambda _, given: batches.append(given[0]))
    expert = ExpertDecisions(obs, options, np.ones_like(options), obs, never, never)
    model.clone(expert, 300, prioritized=True)
    assert batches[-1].mean() > 0.3
    chance = policy.log_prob(policy.inputs(obs[:1]), torch.tensor([1])).exp().item()
    assert chance == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("learner", [OptionsPPO, OptionsSAC])
def test_a_continuous_action_is_learned(learner):
    class Aim(Payer):
        def __init__(self):
            self.action_space = gym.spaces.Box(-3, 3, (2,))

        def step(self, action):
            return self.reset()[0], -np.square(action - [1, -2]).sum(), True, False, {}

    model = trained(learner, vec_env(Aim, None))
    action, _ = model.predict(STATE | {"mask": np.ones(1, np.int8)}, deterministic=True)
    np.testing.assert_allclose(action, [1, -2], atol=0.3)


def test_an_env_without_options_or_with_changed_observations_is_refused():
    with pytest.raises(InputError, match="wrap it in OptionsWrapper"):
        OptionsPPO(env=gym.make("CartPole-v1"))
    with pytest.raises(InputError, match="changes the observations"):
        OptionsPPO(env=VecNormalize(semi_mdp(), norm_obs_keys=["obs"])).learn(8)


@pytest.mark.parametrize(
    ("ordered", "mask", "choice"),
    [
        (False, [1, 1, 1, 1], 3),
        (True, [1, 1, 1, 1], 2),
        (True, [1, 0, 0, 1], 3),
        (True, [1, 1, 1, 0], 1),
    ],
)
def test_of_ordered_options_the_allowed_one_nearest_to_the_mean_is_chosen(ordered, mask, choice):
    env = vec_env(lambda: Payer([0, 0, 0, 0]), None)
    policy = OptionsPPO(env=env, policy_kwargs={"ordered": ordered}, seed=0).policy
    chances = np.array([0.3, 0.1, 0.2, 0.4])
    policy.actor.head.weight.data.zero_()
    policy.actor.head.bias.data.copy_(torch.tensor(chances).log())
    obs, mask = np.ones((1, 1), np.float32), np.array([mask], bool)
    assert choose(policy, obs, mask).tolist() == [choice]
    assert policy.probabilities(obs, mask) == pytest.approx(chances * mask / (chances * mask).sum())
