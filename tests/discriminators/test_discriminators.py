import math

import gymnasium as gym
import numpy as np
import pytest
import torch

from discriminators import Airl, Constant, Gail
from discriminators.objectives import gradient_penalty
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.options import DecisionBuffer
from hrl.rewards import TrainingReward
from hrl.rollouts import rollout
from hrl.transitions import Decisions
from hrl.trees import flat_space
from planners import ActionRepeat
from tests.toys import Corridor, Payer, always, vec_env

SPACES = Corridor.observation_space, Corridor.action_space


def drive(chances, episodes=60, env=None):
    rng = np.random.default_rng(0)

    def policy(seen):
        return rng.choice(len(chances), len(seen.rows), p=chances)

    return rollout(env or Corridor(), policy, episodes=episodes, max_episode_ticks=100)


def shown(episodes, spaces=SPACES):
    return Demonstrations([episode.trajectory for episode in episodes], *spaces)


def fitted(discriminator, expert, policy, updates=25, spaces=SPACES):
    experience, demonstrations = DecisionBuffer(20_000, seed=0), shown(expert, spaces)
    experience.add(Decisions.concatenate([episode.decisions for episode in policy]))
    return [discriminator.update(demonstrations, experience) for _ in range(updates)][-1]


def returns_of(discriminator):
    """The discounted returns of finishing, stalling and crashing."""
    runs = (rollout(Corridor(), always(a), max_episode_ticks=100)[0].decisions for a in range(3))
    rewards = (TrainingReward(discriminator, env_weight=0)(run, 0.99) for run in runs)
    return [reward @ 0.99 ** np.arange(len(reward)) for reward in rewards]


POLICIES = pytest.mark.parametrize(
    "chances", [(0.5, 0.4, 0.1), (0.4, 0.59, 0.01), (0.8, 0.19, 0.01)]
)


@POLICIES
def test_the_default_reward_prefers_finishing_where_the_positive_one_prefers_stalling(chances):
    sides = drive((0.8, 0.2, 0)), drive(chances)
    default = Gail(*SPACES, seed=0)
    positive = Gail(*SPACES, reward_form="positive", absorbing_ticks=0, seed=0)
    fitted(default, *sides)
    fitted(positive, *sides)
    finishing, stalling, crashing = returns_of(default)
    assert finishing > max(stalling, crashing)
    finishing, stalling, _ = returns_of(positive)
    assert stalling > finishing


def test_the_negative_reward_prefers_crashing_until_states_absorb():
    sides = drive((0.8, 0.2, 0)), drive((0.8, 0.19, 0.01))
    for absorbing_ticks, best in (0, Corridor.CRASH), (100, Corridor.FORWARD):
        discriminator = Gail(
            *SPACES, reward_form="negative", absorbing_ticks=absorbing_ticks, seed=0
        )
        fitted(discriminator, *sides)
        finishing, _, crashing = returns_of(discriminator)
        assert (finishing > crashing) == (best == Corridor.FORWARD)


def test_the_logit_is_the_log_density_ratio_and_the_forms_follow_from_it():
    env = Payer([0.0, 0.0])
    spaces = env.observation_space, env.action_space
    sides = drive((0.8, 0.2), 40, env), drive((0.4, 0.6), 40, env)
    ticks = (
        np.ones((2, 1), np.float32),
        np.arange(2),
        np.ones((2, 1), np.float32),
        np.zeros(2, bool),
    )
    d = np.array([0.8 / 1.2, 0.2 / 0.8])
    forms = {"logit": np.log(d / (1 - d)), "positive": -np.log(1 - d), "negative": np.log(d)}
    for form, expected in forms.items():
        discriminator = Gail(*spaces, reward_form=form, seed=0)
        fitted(discriminator, *sides, spaces=spaces)
        np.testing.assert_allclose(discriminator(*ticks), expected, atol=0.12)
    np.testing.assert_allclose(discriminator.expert_logits(*ticks), forms["logit"], atol=0.12)


@pytest.mark.parametrize(
    ("inputs", "sees"),
    [("state_action", [0, 1]), ("state", [0]), ("state_next_state", [0, 2])],
)
def test_a_discriminator_sees_its_inputs_only(inputs, sees):
    discriminator = Gail(*SPACES, {"inputs": inputs}, seed=0)
    ticks = [np.ones((1, 2)), np.ones(1, int), np.ones((1, 2)), np.zeros(1, bool)]
    changed = ([*ticks[:n], ticks[n] * 2, *ticks[n + 1 :]] for n in range(3))
    assert [n for n, c in enumerate(changed) if discriminator(*c) != discriminator(*ticks)] == sees


def test_the_gradient_penalty_by_hand():
    def logits(x, unused):
        return x @ torch.tensor([3.0, 4.0])

    sides = [torch.zeros(2, 2), torch.zeros(2)], [torch.ones(2, 2), torch.ones(2)]
    assert [gradient_penalty(logits, *sides, torch.rand(2), free) for free in (0, 1, 6)] == [
        25,
        16,
        0,
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"gradient_penalty": 1.0},
        {"net": {"spectral_norm": True}},
        {"objective": "wasserstein", "gradient_penalty": 10.0},
    ],
)
def test_regularised_discriminators_separate_the_sides_with_smaller_logits(settings):
    sides = drive((1, 0, 0)), drive((0, 1, 0), 5)
    free, bound = (fitted(Gail(*SPACES, seed=0, **s), *sides) for s in ({}, settings))
    assert 0 < bound["expert_logit"] < free["expert_logit"] / 2
    assert bound["policy_logit"] < 0


def test_a_cnn_discriminator_learns_where_a_dot_is():
    class Dot(Payer):
        observation_space = gym.spaces.Box(0, 255, (8, 8, 1), np.uint8)

        def reset(self, *, seed=None, options=None):
            return np.zeros((8, 8, 1), np.uint8), {}

        def step(self, action):
            image = self.reset()[0]
            image[2 + 4 * action, 3] = 255
            return image, 0.0, False, False, {}

    env = Dot([0, 0])
    spaces = env.observation_space, env.action_space
    discriminator = Gail(*spaces, {"inputs": "state"}, batch_size=32, seed=0)
    figures = fitted(discriminator, drive((1, 0), 1, env), drive((0, 1), 1, env), 8, spaces)
    assert figures["accuracy"] > 0.95


@pytest.mark.parametrize("noise", [1.0, [1.0]])
def test_action_noise_falls_on_both_sides_alike(noise):
    env = gym.make("Pendulum-v1")
    spaces, episodes = (env.observation_space, env.action_space), rollout(env, always(0.0), seed=0)
    noisy = Gail(*spaces, action_noise=noise, seed=0)
    assert fitted(noisy, episodes, episodes, spaces=spaces)["loss"] == pytest.approx(
        math.log(2), abs=0.02
    )


@pytest.mark.parametrize("learner_class", [OptionsPPO, OptionsDQN])
@pytest.mark.parametrize("kind", ["gail", "wasserstein", "airl", "constant"])
def test_the_loop_learns_the_corridor_from_a_discriminator_but_not_from_a_constant(
    learner_class, kind
):
    planner = ActionRepeat(Corridor.action_space, 2)
    learner = learner_class(env=vec_env(Corridor, planner, limit=30), n_steps=16, seed=0)
    small = {"batch_size": 128, "steps": 4, "seed": 0}
    discriminator = {
        "gail": lambda: Gail(*SPACES, **small),
        "wasserstein": lambda: Gail(*SPACES, objective=kind, gradient_penalty=10, **small),
        "airl": lambda: Airl(learner.policy, planner, learner.gamma, **small),
        "constant": Constant,
    }[kind]()
    AdversarialTrainer(learner, discriminator, shown(drive((1, 0, 0), 5))).train(25)
    (episode,) = rollout(Corridor(), learner, planner, max_episode_ticks=30)
    assert episode.statistics["success"] == (kind != "constant")


def test_demonstrations_of_another_env_are_refused():
    learner = OptionsPPO(env=vec_env(lambda: Payer([0.0]), None))
    with pytest.raises(InputError, match=r"observation space .*\[1\].*got .*\[2\]"):
        AdversarialTrainer(learner, Constant(), shown(drive((1, 0, 0), 1)))


@pytest.mark.parametrize("share", [0.0, 0.2])
def test_a_share_of_random_ticks_shows_what_a_cloned_policy_never_does(share):
    spaces = Corridor.observation_space, Corridor.action_space
    shown = [one.trajectory for one in rollout(Corridor(), always(Corridor.FORWARD), episodes=3)]
    demonstrations = Demonstrations(shown, *spaces)
    learner = OptionsPPO(env=vec_env(Corridor, None), n_steps=32, seed=0)
    learner.clone(demonstrations.decisions(None), 200, learning_rate=0.02)
    trainer = AdversarialTrainer(learner, Gail(*spaces, seed=0), demonstrations, random_share=share)
    trainer.train(1)
    astray = np.mean(trainer.experience.sample_ll(200).acts != Corridor.FORWARD)
    assert astray == pytest.approx(share * 2 / 3, abs=0.04)
    assert (trainer.experience.sample(200).option != Corridor.FORWARD).any() == bool(share)


def test_nested_actions_are_told_apart_as_rows_and_take_no_noise():
    class Nested(Payer):
        def __init__(self):
            super().__init__([0.0])
            parts = {"gear": gym.spaces.Discrete(2), "push": gym.spaces.Box(-1, 1, ())}
            self.action_space = gym.spaces.Dict(parts)

        def step(self, action):
            return super().step(0)

    def holding(gear):
        action = {"gear": gear, "push": 0.5}
        return rollout(env, lambda seen: [action] * len(seen.rows), max_episode_ticks=20)

    env = Nested()
    spaces = env.observation_space, env.action_space
    assert fitted(Gail(*spaces, seed=0), holding(0), holding(1), 5, spaces)["accuracy"] == 1
    for space in (env.action_space, flat_space(env.action_space)):
        with pytest.raises(InputError, match="action_noise expected a Box"):
            Gail(env.observation_space, space, action_noise=0.1)
