import gymnasium as gym
import numpy as np
import pytest
import torch

from discriminators import Airl
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.external import Controller
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.learners.minibatches import SequenceMinibatches
from hrl.options import OptionsWrapper
from hrl.rollouts import rollout
from planners import ActionSequences
from tests.toys import vec_env

WALK, LEFT, RIGHT = range(3)


class Maze(gym.Env):
    """A sign at the start says which way to turn after six steps. It observes (sign, steps)."""

    observation_space = gym.spaces.Box(-1, 6, (2,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.steps = self.np_random.choice([-1, 1]), 0
        return np.array([self.sign, 0], np.float32), {}

    def step(self, action):
        assert (action == WALK) == (self.steps < 6), "the mask must prevent this"
        self.steps += action == WALK
        reward = 0.0 if action == WALK else float(self.sign * (1 if action == RIGHT else -1))
        return np.array([0, self.steps], np.float32), reward, action != WALK, False, {}


def feasible(obs):
    steps = obs[:, 1]
    return np.column_stack([steps <= 5, steps <= 3, steps == 6, steps == 6])


PLANNER = ActionSequences(
    Maze.action_space, [[WALK], [WALK] * 3, [LEFT], [RIGHT]], feasible=feasible
)


def learner_with(memory, **settings):
    policy = {"memory": memory, "hidden": [32]}
    settings = {"n_steps": 16, "learning_rate": 5e-3, "gamma": 0.9, **settings}
    return OptionsPPO(env=vec_env(Maze, PLANNER, 16), policy_kwargs=policy, seed=0, **settings)


def score(policy):
    episodes = rollout(vec_env(Maze, PLANNER), policy, episodes=100, seed=1000)
    return np.mean([one.statistics["return"] for one in episodes])


@pytest.fixture(scope="module")
def trained():
    return learner_with(16).learn(6000)


def test_an_lstm_solves_what_a_feed_forward_policy_cannot(trained):
    assert score(trained) == 1
    assert score(learner_with(0).learn(6000)) < 0.3


class OwnModel(torch.nn.Module):
    state_size = 15

    def __init__(self, space, outputs):
        super().__init__()
        self.cell = torch.nn.GRUCell(2, self.state_size)
        self.logits, self.value = (torch.nn.Linear(self.state_size, n) for n in (outputs, 1))

    def forward(self, obs, state):
        state = self.cell(obs, state)
        return self.logits(state), self.value(state)[:, 0], state


def test_so_does_a_users_model_with_its_own_state_and_value_head(tmp_path):
    settings = {"n_steps": 16, "learning_rate": 2e-2, "gamma": 0.9, "seed": 0}
    env = vec_env(Maze, PLANNER, 16)
    learner = OptionsPPO(env=env, policy_kwargs={"model": OwnModel}, **settings)
    value_head = learner.policy.critic.model.model.value.weight
    before = value_head.clone()
    learner.learn(6000).save(tmp_path / "own.zip")
    assert score(OptionsPPO.load(tmp_path / "own.zip")) == 1
    assert not torch.equal(before, value_head)


def test_a_plain_word_as_the_model_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"expected module\.name"):
        OptionsPPO(env=vec_env(Maze, PLANNER), policy_kwargs={"model": "planted"})


def test_a_users_model_must_return_all_its_parts():
    class Forgetful(OwnModel):
        def forward(self, obs, state):
            return super().forward(obs, state)[:2]

    with pytest.raises(InputError, match=r"\[\(2, 4\), \(2,\), \(2, 15\)\]"):
        OptionsPPO(env=vec_env(Maze, PLANNER), policy_kwargs={"model": Forgetful})


def test_predict_and_a_controller_carry_the_state_and_reset_it(trained):
    env, state, start, rewards = OptionsWrapper(Maze(), PLANNER), None, True, []
    obs = env.reset(seed=0)[0]
    while len(rewards) < 20:
        option, state = trained.predict(obs, state, np.array([start]), deterministic=True)
        obs, reward, start, _, _ = env.step(option)
        if start:
            rewards.append(reward)
            obs = env.reset()[0]
    maze = Maze()
    controller = Controller(trained, PLANNER, maze.observation_space, maze.action_space)
    for seed in range(10):
        obs = maze.reset(seed=seed)[0]
        controller.reset()
        for _ in range(7):
            obs, reward, *_ = maze.step(controller(obs))
        rewards.append(reward)
    assert rewards == [1] * 30
    fresh = trained.predict(first := env.reset(seed=0)[0])[1]
    np.testing.assert_array_equal(trained.predict(first, state, np.array([True]))[1], fresh)
    assert (trained.predict(first, state, np.array([False]))[1][0] != fresh[0]).any()


def test_training_sees_the_probabilities_of_whole_episodes_across_rounds(trained):
    policy, states, found = trained.policy, {}, []
    episodes = rollout(Maze(), policy.acting(False), PLANNER, episodes=4, seed=0)
    whole = [one.decisions for one in episodes]
    expected = [policy.probabilities(d.obs, d.mask)[np.arange(len(d)), d.option] for d in whole]
    stream = type(whole[0]).concatenate(whole)
    for rows in np.array_split(np.arange(len(stream)), 5):
        part = stream.take(rows)
        x, mask, options = policy.inputs(part.obs), *map(policy.tensor, (part.mask, part.option))
        found.append(SequenceMinibatches(policy, part, x, states).log_probs(x, mask, options).exp())
    np.testing.assert_allclose(torch.cat(found), np.concatenate(expected), rtol=1e-4)
    assert not states


def test_cloning_teaches_it_too():
    maze = Maze()

    def expert(seen):
        return [WALK if seen.obs[0, 1] < 6 else RIGHT if maze.sign > 0 else LEFT]

    shown = [one.trajectory for one in rollout(maze, expert, episodes=10, seed=0)]
    learner, spaces = learner_with(16), (maze.observation_space, maze.action_space)
    learner.clone(Demonstrations(shown, *spaces).decisions(PLANNER), 150, learning_rate=0.01)
    assert score(learner) == 1


def test_what_cannot_have_memory_says_so(trained):
    with pytest.raises(InputError, match="use PPO"):
        OptionsDQN(env=vec_env(Maze, PLANNER), policy_kwargs={"memory": 4})
    with pytest.raises(InputError, match="without memory"):
        Airl(trained.policy, PLANNER, 0.9)
