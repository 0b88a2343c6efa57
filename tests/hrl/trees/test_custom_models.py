from functools import partial

import numpy as np
import pytest
import torch

from discriminators import Airl, Gail
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.external import PolicyServer
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.options import GymBatch, OptionsVecEnv, OptionsWrapper, SubprocessBatch
from hrl.rollouts import rollout
from hrl.trees import unbatch
from planners import ActionRepeat
from tests.nested import SPACES, Sender, plain, spy, values_of
from tests.toys import always

PLANNER = ActionRepeat(Sender.action_space, 1)
every_space = pytest.mark.parametrize("name", SPACES)


def sent(name, *seeds):
    return {plain(value) for seed in seeds for value in values_of(name, seed)}


def spied_on(env, learner_class=OptionsPPO, memory=0, **settings):
    encoder, seen = spy()
    policy = {"encoder": encoder, "memory": memory}
    learner = learner_class(env=env, n_steps=10, policy_kwargs=policy, seed=0, **settings)
    seen.clear()
    return learner, seen


@every_space
@pytest.mark.parametrize("memory", [0, 4])
def test_a_spy_gets_what_a_single_env_sent(name, memory):
    learner, seen = spied_on(OptionsWrapper(Sender(name), PLANNER), memory=memory)
    learner.learn(10)
    assert seen[:10] == [plain(value) for value in values_of(name, 0)[:-1]] * 2
    assert set(seen) == sent(name, 0)


@every_space
def test_and_a_vector_env_through_the_replay_buffer(name):
    env = OptionsVecEnv(GymBatch([Sender(name, seed) for seed in range(3)]), PLANNER)
    learner, seen = spied_on(env, OptionsDQN, learning_starts=0, gradient_steps=1)
    learner.learn(30)
    assert seen[3:6] == [plain(values_of(name, seed)[1]) for seed in range(3)]
    assert set(seen[30:]) == sent(name, 0, 1, 2)


def test_and_envs_in_another_process():
    batch = SubprocessBatch([partial(Sender, "lists", seed) for seed in range(2)], 1)
    learner, seen = spied_on(OptionsVecEnv(batch, PLANNER))
    learner.learn(20)
    assert set(seen) == sent("lists", 0, 1)
    assert plain(batch.snapshot(np.array([1]))) == plain(values_of("lists", 1)[:1])
    batch.close()


@every_space
def test_and_an_external_simulator_with_interleaved_episodes(name):
    server = PolicyServer(SPACES[name], Sender.action_space, PLANNER)
    learner, seen = spied_on(server.feed(), memory=4)
    server.train_with(learner)
    left = {server.start_episode(): values_of(name, seed) for seed in range(3)}
    expected = []
    for episode in np.random.default_rng(0).permutation([*left] * 6).tolist():
        obs = left[episode].pop(0)
        if left[episode]:
            server.get_action(episode, obs)
            expected.append(plain(obs))
        else:
            server.end_episode(episode, obs)
    assert seen == expected
    learner.learn(10)
    assert set(seen[len(expected) :]) == sent(name, 0, 1, 2)


@every_space
@pytest.mark.parametrize("kind", ["gail", "airl"])
def test_and_so_does_a_discriminators(name, kind):
    (encoder, seen), spaces = spy(), (SPACES[name], Sender.action_space)
    learner = OptionsPPO(env=OptionsWrapper(Sender(name), PLANNER), n_steps=10, seed=0)
    shown = Demonstrations([rollout(Sender(name, 1), always(1))[0].trajectory], *spaces)
    settings = {"net": {"encoder": encoder}, "steps": 2, "batch_size": 8, "seed": 0}
    model = (
        Gail(*spaces, **settings)
        if kind == "gail"
        else Airl(learner.policy, PLANNER, 0.9, **settings)
    )
    seen.clear()
    AdversarialTrainer(learner, model, shown).train(1)
    assert set(seen) <= sent(name, 0, 1)
    assert len(set(seen) - sent(name, 0)) >= 2


@every_space
@pytest.mark.parametrize("custom", [False, True])
def test_a_gradient_penalty_works_on_trees(name, custom):
    spaces = SPACES[name], Sender.action_space
    learner = OptionsPPO(env=OptionsWrapper(Sender(name), PLANNER), n_steps=10, seed=0)
    shown = Demonstrations([rollout(Sender(name, 1), always(1))[0].trajectory], *spaces)
    net = {"encoder": spy()[0] if custom else "auto"}
    model = Gail(*spaces, net, gradient_penalty=0.1, steps=20, learning_rate=0.01, seed=0)
    AdversarialTrainer(learner, model, shown).train(1)
    assert model.expert_logits(*shown.transitions).mean() > 0


class Gives(torch.nn.Module):
    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def forward(self, tree):
        return self.answer(len(unbatch(tree)))


@pytest.mark.parametrize(
    ("encoder", "reason"),
    [
        (lambda space: object(), "torch.nn.Module, got a object"),
        (42, "torch.nn.Module, got a int"),
        ("no.such.Model", "import path"),
        (Gives, "fails on Dict"),
        (Gives(lambda rows: np.ones((rows, 2))), "float tensor, got ndarray"),
        (Gives(lambda rows: (torch.ones(rows, 2), [])), "float tensor, got tuple"),
        (Gives(lambda rows: torch.ones(rows, 2, dtype=int)), "float tensor, got torch.int64"),
        (Gives(torch.ones), r"got \(2,\) for 2 rows"),
        (Gives(lambda rows: torch.ones(2, 4)), r"got \(2, 4\) for 3 rows"),
        (Gives(torch.eye), "as many features"),
    ],
)
def test_a_bad_model_is_refused_when_it_is_built(encoder, reason):
    with pytest.raises(InputError, match=reason):
        OptionsPPO(env=OptionsWrapper(Sender("lists"), None), policy_kwargs={"encoder": encoder})


def test_a_models_own_weights_are_kept():
    model = torch.nn.Linear(2, 3)
    env = OptionsWrapper(Sender("tuple"), None)
    wrapped = torch.nn.Sequential(Gives(lambda rows: torch.ones(rows, 2)), model)
    policy = OptionsPPO(env=env, policy_kwargs={"encoder": wrapped}).policy
    assert torch.equal(policy.critic.encoder.model[1].weight, model.weight)


def test_a_saved_learner_acts_the_same_and_trains_on(tmp_path):
    def env():
        return OptionsVecEnv(GymBatch([Sender("lists", seed) for seed in range(4)]), PLANNER)

    learner = OptionsPPO(env=env(), n_steps=10, policy_kwargs={"memory": 4}, seed=0).learn(40)
    learner.save(tmp_path / "model")
    loaded, obs = OptionsPPO.load(tmp_path / "model", env()), env().reset()

    def chances(model):
        return model.policy.probabilities(obs["obs"], obs["mask"])

    np.testing.assert_array_equal(chances(loaded), chances(learner))
    tree = {"obs": values_of("lists", 0)[0], "mask": np.ones(2)}
    assert loaded.predict(tree, deterministic=True)[0] == chances(learner)[0].argmax()
    assert chances(loaded.learn(400))[:, 1].mean() > chances(learner)[:, 1].mean() + 0.1
