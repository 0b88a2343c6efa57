from dataclasses import replace

import numpy as np
import pytest
import torch

from discriminators import Airl
from discriminators.audit import audit, gather_evidence
from hrl.demonstrations import Demonstrations, ExpertDecisions
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.options.mixed_buffer import MixedBuffer
from hrl.rollouts import rollout
from planners import ActionRepeat
from tests.toys import Corridor, always, decisions_of, vec_env

PLANNER = ActionRepeat(Corridor.action_space, 2)
CHANCES = [0.6, 0.39, 0.01]
LEARNERS = pytest.mark.parametrize("learner_class", [OptionsPPO, OptionsDQN])


@torch.no_grad()
def hold(network, outputs):
    network.head.weight.zero_()
    network.head.bias.copy_(torch.tensor(outputs))


def known_airl(learner_class, g=0.0, h=0.0, **settings):
    """With γ = 0.5, constant g and h, and π = `CHANCES` where nothing is masked."""
    policy = learner_class(env=vec_env(Corridor, PLANNER), seed=0).policy
    if hasattr(policy, "actor"):
        hold(policy.actor, np.log(CHANCES))
    else:
        hold(policy.online, [0.0, *np.log(CHANCES) * policy.temperature])
    airl = Airl(policy, PLANNER, 0.5, max_logit=99, seed=0, **{"absorbing_ticks": 0} | settings)
    hold(airl.net.reward.network, [g])
    hold(airl.net.potential, [h])
    return airl


def records(durations, **columns):
    obs = np.ones((sum(durations), 2), np.float32)
    return decisions_of(durations, tick_obs=obs, next_obs=obs[: len(durations)], **columns)


@LEARNERS
def test_the_logit_by_hand(learner_class):
    airl = known_airl(learner_class, g=0.25, h=2.0)
    decisions = records(
        [3, 1, 1],
        option=[0, 1, 2],
        mask=np.array([[1, 1, 1], [0, 1, 1], [0, 0, 1]], bool),
        terminated=[False, True, False],
    )
    shaping = np.array([2 / 8 - 2, 0 - 2, 2 / 2 - 2])
    expected = 0.25 + shaping - np.log([0.6, 0.39 / 0.4, 1.0])
    np.testing.assert_allclose(airl.option_rewards(decisions), expected, atol=1e-5)
    np.testing.assert_allclose(airl.expert_logits(decisions), expected, atol=1e-5)
    assert not any(key.startswith("_policy") for key in airl.state_dict())


@LEARNERS
def test_an_expert_has_had_every_option(learner_class):
    obs, going = np.ones((3, 2), np.float32), np.zeros(3, bool)
    expert = ExpertDecisions(obs, np.arange(3), np.ones(3, int), obs, going, going)
    logits = known_airl(learner_class).expert_logits(expert)
    np.testing.assert_allclose(logits, -np.log(CHANCES), atol=1e-5)


@LEARNERS
def test_an_update_masks_the_policys_decisions_and_the_random_ones(learner_class):
    experience = MixedBuffer(100, share=0.5, seed=0)
    experience.add(records([1] * 4, option=[2] * 4, mask=[[False, False, True]] * 4))
    experience.other.add(records([1] * 4, option=[2] * 4, mask=[[False, True, True]] * 4))
    shown = [rollout(Corridor(), always(Corridor.FORWARD))[0].trajectory]
    demonstrations = Demonstrations(shown, Corridor.observation_space, Corridor.action_space)
    figures = known_airl(learner_class, steps=1).update(demonstrations, experience)
    assert figures["policy_logit"] == pytest.approx((0 - np.log(0.01 / 0.4)) / 2, abs=1e-5)
    assert figures["expert_logit"] == pytest.approx(-np.log(0.6), abs=1e-5)


def test_a_tick_is_scored_as_a_decision_for_its_nearest_option():
    obs, airl = np.ones((3, 2), np.float32), known_airl(OptionsPPO, g=0.25, h=2.0)
    ticks = obs, np.array([2, 0, 1]), obs, np.array([False, False, True])
    expected = 0.25 + np.array([1 - 2, 1 - 2, 0 - 2]) - np.log([0.01, 0.6, 0.39])
    for score in airl, airl.expert_logits:
        np.testing.assert_allclose(score(*ticks), expected, atol=1e-5)


@pytest.mark.parametrize(("logit", "paid"), [(-2.5, 0), (2.5, 0), (-4, -1), (-200, -99)])
def test_an_ending_counts_only_beyond_the_margin(logit, paid):
    airl = known_airl(OptionsPPO, absorbing_ticks=10, absorbing_margin=3)
    hold(airl.absorbing, [float(logit)])
    forced = records([1, 1], mask=[[True, False, False]] * 2, terminated=[False, True])
    assert airl.option_rewards(forced) == pytest.approx([0, 10 * paid], abs=1e-3)


def test_a_policy_may_override_log_prob():
    class Mine(OptionsPPO.policy_aliases["MultiInputPolicy"]):
        def log_prob(self, x, options, past=None):
            return super().log_prob(x, options, past)

    airl = known_airl(lambda **settings: OptionsPPO(Mine, **settings))
    forced = records([1], option=[2], mask=[[False, False, True]])
    assert airl.option_rewards(forced) == pytest.approx([0], abs=1e-5)


def test_an_audit_pays_the_policy_under_its_masks():
    class OnlyWaiting(ActionRepeat):
        def feasible(self, snapshot):
            return np.tile([False, True, False], (len(snapshot), 1))

    planner, limits = OnlyWaiting(Corridor.action_space, 2), {"episodes": 3, "max_episode_ticks": 9}
    evidence = gather_evidence(Corridor(), always(Corridor.FORWARD), always(1), planner, **limits)
    found = audit(known_airl(OptionsPPO), evidence, gamma=1.0, against={"it": "true"}, resamples=2)
    np.testing.assert_allclose(found.endings["stalling"]["the policy"].training, 0, atol=1e-5)
    certain = found.endings["stalling"]["holding action 1"].training  # so it is paid no −log π
    np.testing.assert_allclose(certain, 0, atol=1e-5)
    as_expert = replace(evidence, expert=[replace(evidence.policy[0], decisions=None)])
    found = audit(known_airl(OptionsPPO), as_expert, gamma=1.0, resamples=2, search_ticks=0)
    unshielded = found.endings["finishing"]["the expert"].training
    np.testing.assert_allclose(unshielded, -5 * np.log(0.39), atol=1e-5)
