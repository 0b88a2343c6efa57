"""Random streams, recorded log-probabilities, eval mode, devices and memory."""

import copy
import threading
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.external import PolicyServer
from hrl.learners import OptionsDQN, OptionsPPO, OptionsSAC
from hrl.networks.inputs import Inputs
from hrl.options import GymBatch, OptionsVecEnv
from hrl.options.checked_planner import CheckedPlanner
from hrl.options.mixed_buffer import MixedBuffer
from hrl.options.running_options import RunningOptions
from hrl.protocols import Tick
from hrl.rewards import TrainingReward
from hrl.rollouts import rollout
from hrl.runtime.state import capture, revive
from hrl.transitions import Decisions, with_log_probs
from planners import ActionRepeat
from tests.hrl.learners.helpers import (
    THREE,
    Noise,
    Regularised,
    batch,
    expert,
    logged,
    single,
    weights,
)
from tests.toys import always, decisions_of

REGULARISED = {"policy_kwargs": {"encoder": Regularised}}
SEEN = {"obs": np.float32([0.1, 0.2, 0.3]), "mask": np.ones(3, np.int8)}
NO_LAST = ActionRepeat(THREE, 2, feasible=lambda obs: np.tile([1, 1, 0], (len(obs), 1)))


def env_seeds(make, seed):
    envs = [Noise() for _ in range(16)]
    make(OptionsVecEnv(GymBatch(envs), None), seed=seed, n_steps=1).learn(1)
    return [env.seeds[0] for env in envs]


def test_nearby_seeds_share_no_env_stream(make):
    seeds = [seed for run in (0, 1, 2, 2**31) for seed in env_seeds(make, run)]
    assert len(set(seeds)) == 64
    assert max(seeds) < 10**9
    assert env_seeds(make, 1) == seeds[16:32]


def test_a_subclass_is_asked_to_seed_itself_also_with_a_numpy_seed():
    class Seeded(OptionsPPO):
        def set_random_seed(self, seed=None):
            super().set_random_seed(seed)
            self.own_seed = seed

    model = Seeded(env=batch(), seed=np.int64(3))
    assert model.own_seed == 3
    assert torch.equal(weights(model), weights(OptionsPPO(env=batch(), seed=3)))


def test_predict_refuses_nan(make):
    with pytest.raises(InputError, match="got NaN"):
        make(batch()).predict({"obs": [0, np.nan, 0], "mask": [1, 1, 1]})


def test_set_random_seed_repeats_the_episodes_and_the_choices(make):
    model = make(batch())
    rounds = []
    for seed in 5, 6, 5:
        model.set_random_seed(seed)
        rounds.append(next(model.rounds(1)))
    assert rounds[0] == rounds[2] != rounds[1]


def test_the_two_halves_of_a_mixed_buffer_draw_apart():
    buffer = MixedBuffer(400, 0.5, seed=0)
    for half in buffer, buffer.other:
        half.add(decisions_of([1] * 99, tick_acts=np.arange(99)))
    ours, theirs = buffer.sample_ll(20).acts.reshape(2, 10)
    assert ours.tolist() != theirs.tolist()


def test_records_compare_and_hash_by_value():
    one, same = decisions_of([2, 1]), decisions_of([2, 1])
    assert one == same == replace(same, log_prob=np.full(2, np.nan))
    assert len({one, same}) == 1
    assert one != decisions_of([2, 1], tick_rewards=[0.0, 0, 1])
    assert one != decisions_of([1, 2])
    assert one != replace(same, log_prob=np.zeros(2))
    assert one != "records"


def test_unknown_log_probabilities_are_nan_among_known_ones():
    known = with_log_probs(decisions_of([1, 1], substituted=[True, False]), np.array([-1.0, -2.0]))
    both = Decisions.concatenate([decisions_of([3]), known])
    np.testing.assert_array_equal(both.take([2, 1, 0]).log_prob, [-2, np.nan, np.nan])


def test_a_record_keeps_the_probability_of_its_choice():
    model = OptionsPPO(env=batch(NO_LAST), n_steps=20, seed=0)
    model.policy.actor.head.weight.data.zero_()
    model.policy.actor.head.bias.data = torch.tensor([0.1, 0.3, 0.6]).log()
    records = next(model.rounds(1))
    np.testing.assert_allclose(np.exp(records.log_prob), 0.25 + 0.5 * records.option, rtol=1e-5)


def test_dqn_records_the_probability_of_exploring():
    model = OptionsDQN(env=batch(NO_LAST), n_steps=20, exploration_initial_eps=0.5, seed=0)
    records = next(model.rounds(1))
    greedy = model.predict({"obs": records.obs, "mask": records.mask}, deterministic=True)[0]
    expected = np.where(records.option == greedy, 0.75, 0.25)
    np.testing.assert_allclose(np.exp(records.log_prob), expected, rtol=1e-5)


@pytest.mark.parametrize(("chance", "ratio"), [(0.25, 2.0), (np.nan, 1.0)])
def test_ppos_ratio_is_against_the_policy_that_acted(chance, ratio):
    model = OptionsPPO(env=batch(NO_LAST), n_steps=4, n_epochs=1, seed=0)
    records = next(model.rounds(1))
    model.policy.actor.head.weight.data.zero_()  # both allowed options now have the chance 1/2
    model.update(replace(records, log_prob=np.full(8, np.log(chance))), TrainingReward())
    assert logged(model, "train/approx_kl") == pytest.approx(ratio - 1 - np.log(ratio), abs=1e-6)


def test_a_feed_keeps_the_probabilities_of_a_policy_that_has_since_changed():
    env = Noise()
    server = PolicyServer(env.observation_space, THREE, NO_LAST, always(0))
    model = OptionsPPO(env=server.feed(), n_steps=4, seed=0)
    head, episode = model.policy.actor.head, server.start_episode()
    head.weight.data.zero_()
    for tick in range(9):
        if tick == 1:  # a rule has begun the first option
            server.train_with(model)
        if tick == 5:  # in the middle of the third
            head.bias.data[0] = 50.0
        server.get_action(episode, SEEN["obs"])
    np.testing.assert_allclose(np.exp(next(model.rounds(1)).log_prob), [np.nan, 0.5, 0.5, 1])


def test_a_tracker_resumes_from_a_state_without_log_probabilities():
    def tracker():
        return RunningOptions(CheckedPlanner(NO_LAST, THREE), Noise().observation_space, THREE, 1)

    old, row, obs = tracker(), np.array([0]), SEEN["obs"][None]
    tick = Tick(obs, np.ones(1), np.zeros(1, bool), np.zeros(1, bool), {})
    old.begin_episodes(row, obs, lambda _: obs)
    old.decide_and_act(row, always(1), lambda _: obs)
    old.advance_and_finish(row, tick, lambda _: obs)
    stored = capture(old)
    rows = revive(stored["state"])
    names = [name for name in rows.dtype.names if name != "log_prob"]
    stored["state"] = capture(rows[names].astype([(name, rows.dtype[name]) for name in names]))
    new = revive(stored, tracker())
    new.decide_and_act(row, always(0), lambda _: obs)
    records = new.advance_and_finish(row, tick, lambda _: obs)
    assert (records.tick_acts.tolist(), records.log_prob) == ([1, 1], None)


def test_cloning_takes_the_target_network_along():
    model = OptionsDQN(env=single(), seed=0, **REGULARISED)
    before = weights(model.policy.target)
    model.clone(expert(), 3)
    assert not torch.equal(weights(model.policy.target), before)
    torch.testing.assert_close(model.policy.target.state_dict(), model.policy.online.state_dict())


def test_the_target_network_gets_the_running_statistics():
    policy = OptionsDQN(env=single(), learning_starts=0, seed=0, **REGULARISED).learn(8).policy
    online, target = (network.encoder.model[1] for network in (policy.online, policy.target))
    assert online.running_mean.any()
    assert torch.equal(target.running_mean, online.running_mean)


def test_only_an_update_is_in_training_mode(make):
    model = make(single(), batch_size=1, **REGULARISED)
    modes = set()
    for layer in model.policy.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.register_forward_pre_hook(
                lambda layer, _: modes.add((layer.training, torch.is_grad_enabled()))
            )
    model.predict(SEEN)
    model.clone(expert(), 1)
    model.learn(8)
    model.policy.set_training_mode(True)
    assert len({int(model.predict(SEEN, deterministic=True)[0]) for _ in range(20)}) == 1
    assert modes - {(True, False)} == {(True, True), (False, False)}  # SAC's critics judge π so
    assert (True, False) not in modes or isinstance(model, OptionsSAC)


def test_a_failed_update_leaves_eval_mode(make):
    model = make(single(), **REGULARISED)
    with pytest.raises(FloatingPointError):
        model.update(next(model.rounds(1)), lambda records, _: np.full(len(records), np.nan))
    assert not any(layer.training for layer in model.policy.modules())


def test_another_thread_acts_only_between_gradient_steps():
    policy = copy.deepcopy(OptionsPPO(env=single(), **REGULARISED).policy)
    events = []
    policy.actor.encoder.register_forward_pre_hook(lambda one, _: events.append(one.training))
    server = threading.Thread(target=policy.predict, args=(SEEN,))
    with policy._training_mode():
        server.start()
        server.join(0.05)
        events.append("stepped" if policy.actor.encoder.training else "disturbed")
    server.join()
    assert events == ["stepped", False]


class NoFloat64(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        assert getattr(result, "dtype", None) != torch.float64, function
        return result


WIDE = gym.spaces.Box(-1, 1, (3,), np.float64)


@pytest.mark.parametrize("seen", [WIDE, gym.spaces.Dict(a=WIDE, b=THREE)])
def test_no_tensor_is_float64(make, seen):
    with NoFloat64():
        model = make(single(observations=seen))
        model.clone(expert(Noise(seen)), 1, lasting_weight=0.1)
        before = weights(model)
        assert not torch.equal(weights(model.learn(8)), before)


def test_a_custom_model_gets_float64_only_where_it_is_needed_and_can_be_had():
    assert Inputs(THREE, raw=True).to("meta")(np.array([2])).dtype == torch.float32
    assert Inputs(WIDE, raw=True)(np.full((1, 3), 0.1))[0, 0].item() == 0.1
    with pytest.raises(InputError, match="use float32 observations"):
        Inputs(WIDE, raw=True).to("meta")(np.zeros((1, 3)))


@pytest.mark.parametrize(
    ("learner", "settings", "name"),
    [
        (OptionsDQN, {"buffer_size": 10**13}, "buffer_size"),
        (OptionsDQN, {"buffer_size": 10**7}, "buffer_size"),  # too large only with its images
        (OptionsPPO, {"n_steps": 10**9}, "n_steps"),
        (OptionsPPO, {"policy_kwargs": {"hidden": [10**7, 10**7]}}, "layers"),
        (OptionsPPO, {"policy_kwargs": {"memory": 10**7}}, "memory"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_at_once(learner, settings, name):
    env = single(observations=gym.spaces.Box(0, 255, (600, 600, 3), np.uint8))
    with pytest.raises(InputError, match=f"{name}.*GiB of memory"):
        learner(env=env, **settings)


def test_so_is_the_discriminators_buffer():
    env = Noise()
    shown = [rollout(env, always(1))[0].trajectory]
    shown = Demonstrations(shown, env.observation_space, env.action_space)
    with pytest.raises(InputError, match="buffer_size=10000000000000 would need"):
        AdversarialTrainer(OptionsPPO(env=single()), lambda *_: 0, shown, buffer_size=10**13)
