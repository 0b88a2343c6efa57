"""The audit must flag each planted fault, and pass a sound discriminator."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch

from discriminators import Constant, Gail
from discriminators.audit import Retraining, auc, audit, epic, gather_evidence
from discriminators.scoring import checked_model
from hrl.demonstrations import Demonstrations
from hrl.options import DecisionBuffer
from hrl.rollouts import rollout
from hrl.transitions import Transitions

LEFT, RIGHT, WAIT, CRASH = range(4)


class Signposts(gym.Env):
    """Follow twelve signs. It observes (progress, sign, noise), and a wrong way gets nowhere."""

    observation_space = gym.spaces.Box(-12, 12, (3,))
    action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.progress = 0
        return self._observe(), {}

    def step(self, action):
        right = action == self.sign
        self.progress += right
        arrived = self.progress == 12
        return (
            self._observe(),
            float(right),
            arrived or action == CRASH,
            False,
            {"is_success": arrived},
        )

    def _observe(self):
        self.sign = int(self.np_random.integers(2))
        return np.array([self.progress, self.sign, self.np_random.random()], np.float32)


def expert(seen):
    return seen.obs[:, 1].astype(int)


def sloppy(share):
    rng = np.random.default_rng(0)

    def policy(seen):
        slips = rng.random(len(seen.obs)) < share
        return np.where(slips, rng.choice([LEFT, RIGHT, WAIT], len(slips)), expert(seen))

    return policy


def log_odds(obs, acts, *_):
    """The true ones against `sloppy(0.6)`, which follows a sign with chance 0.6."""
    return np.where(acts == obs[:, 1], np.log(1 / 0.6), -5.0)


class Planted:
    def __init__(self, logits, form=lambda logit: logit):
        self.expert_logits, self.form = logits, form

    def __call__(self, *ticks):
        return self.form(self.expert_logits(*ticks))


SHOWN = [one.trajectory for one in rollout(Signposts(), expert, episodes=40, seed=0)]


def evidence_of(policy):
    settings = {"demonstrations": SHOWN, "episodes": 40, "max_episode_ticks": 60}
    return gather_evidence(Signposts(), expert, policy, **settings)


@pytest.fixture(scope="module")
def evidence():
    return evidence_of(sloppy(0.6))


def problems(model, evidence, **settings):
    found = audit(model, evidence, resamples=30, search_ticks=3000, **settings)
    return {finding.key for finding in found.findings if finding.level == "problem"}, found


def by_heart(obs, acts, *_):
    seen = np.isin(obs[:, 2], np.concatenate([one.obs[:, 2] for one in SHOWN]))
    return np.where(seen, 5.0, log_odds(obs, acts))


def test_a_sound_discriminator_passes(evidence):
    flagged, found = problems(Planted(log_odds), evidence)
    assert flagged == set()
    assert found.figures["auc"] == pytest.approx(0.7, abs=0.03)
    assert found.intervals["auc"][0] < found.figures["auc"] < found.intervals["auc"][1]
    assert found.figures["ece"] < 0.03
    assert found.figures["prefers_finishing"]
    assert found.figures["true_return_spearman"] > 0.5
    assert found.endings["stalling"].keys() >= {"holding action 2"}
    assert found.endings["crashing"].keys() >= {"holding action 3"}


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Planted(by_heart), "memorises"),
        (Planted(lambda *x: 8 * log_odds(*x), lambda logit: logit / 8), "miscalibrated"),
    ],
)
def test_a_planted_fault_is_the_one_problem(evidence, model, fault):
    assert problems(model, evidence)[0] == {fault}


@pytest.mark.parametrize(
    ("extra", "fault"),
    [
        (lambda obs, acts: -2 * log_odds(obs, acts), "reversed"),
        (lambda obs, acts: 400 * (obs[:, 2] - 0.5), "spurious_feature"),
        (lambda obs, acts: 9.0 * (acts == WAIT), "pays_for_stalling"),
        (lambda obs, acts: 20.0 * (acts == CRASH), "pays_for_crashing"),
        (lambda obs, acts: 9.0 * (acts == WAIT) * (obs[:, 0] >= 10), "exploitable"),
    ],
)
def test_the_cause_is_named_first(evidence, extra, fault):
    _, found = problems(lambda obs, acts: log_odds(obs, acts) + extra(obs, acts), evidence)
    assert found.findings[0][:2] == ("problem", fault)


def test_the_search_finds_what_the_probes_miss_and_nothing_where_there_is_nothing(evidence):
    def late_bonus(obs, acts):
        return log_odds(obs, acts) + 9.0 * (acts == WAIT) * (obs[:, 0] >= 10)

    flagged, found = problems(late_bonus, evidence)
    assert "pays_for_stalling" not in flagged
    for episode in np.array(found.search.episodes)[found.search.exploits]:
        assert episode.trajectory.obs[-1, 0] in (10, 11)
    assert problems(log_odds, evidence)[1].figures["exploit_rate"] == 0


def test_other_scenes_in_training_are_not_taken_for_memorising(evidence):
    def elsewhere(episodes):
        return [replace(one, obs=one.obs + np.float32([0, 0, 1])) for one in episodes]

    shifted = replace(evidence, training=tuple(map(elsewhere, evidence.training)))
    flagged, found = problems(lambda obs, acts: log_odds(obs, acts) + 20 * obs[:, 2], shifted)
    assert found.figures["shown_auc"] > 0.9
    assert "memorises" not in flagged


def test_most_untrained_networks_fail_the_ranking(evidence):
    found = [audit(log_odds, evidence, seed=n, resamples=1, search_ticks=0) for n in range(8)]
    assert [one.figures["ranking"] for one in found] == [1] * 8
    assert sum(one.untrained.figures["ranking"] >= 0.75 for one in found) < 4


def test_the_parts_of_a_return_add_up(evidence):
    """Each of the expert's 12 ticks has the log-odds of 1 / 0.6, and 1 from the env."""
    _, found = problems(log_odds, evidence, env_weight=2.0, per_tick=-0.5, gamma=0.9)
    ticks, expert = (1 - 0.9**12) / 0.1, found.endings["finishing"]["the expert"]
    parts = np.array([np.log(1 / 0.6), 2, -0.5]) * ticks
    assert np.allclose(np.c_[expert.learned, expert.env, expert.per_tick], parts)
    assert np.allclose(expert.training, parts.sum())


class OfTensors(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.tensor(2.0, dtype=torch.float64))

    def forward(self, obs, act):
        return self.scale * torch.cat([obs, act[:, None]], dim=1)[:, [0, 3]].sum(1, keepdim=True)


class OfWholeTensors(OfTensors):
    def forward(self, obs, act, next_obs, done):
        return super().forward(obs, act) + 0 * done.float()[:, None]


@pytest.mark.parametrize(
    "model",
    [
        OfTensors(),
        OfWholeTensors(),
        lambda obs, act: 2 * (obs[:, 0] + act),
        lambda obs, act, next_obs: 2 * (obs[:, 0] + act),
        lambda obs, act, after=None, ends=False: 2 * (obs[:, 0] + act) + 0 * after[:, 0] * ends[0],
        lambda obs, act: 2 * np.add(obs[:, 0], act, out=obs[:, 0], casting="unsafe"),
        lambda obs, act, weight=2: weight * (obs[:, 0] + act),
        lambda obs, act: 2 * torch.add(obs[:, 0], act),
    ],
)
def test_a_plain_function_or_module_is_a_reward(model):
    ticks = SHOWN[0].transitions()
    checked_model(model)(*ticks)  # this must leave them as they are
    assert checked_model(model)(*ticks) == pytest.approx(2 * (np.arange(12) + ticks.obs[:, 1]))


def test_an_action_only_discriminator_is_flagged(evidence):
    flagged, found = problems(
        Planted(lambda obs, acts, *_: np.where(acts < WAIT, 0.2, -5.0)), evidence
    )
    assert "action_only" in flagged
    assert found.figures["action_only_auc"] == pytest.approx(found.figures["auc"])


def test_an_always_positive_reward_is_flagged(evidence):
    flagged, found = problems(Planted(log_odds, lambda logit: logit + 20), evidence)
    assert flagged >= {"always_positive", "pays_for_stalling"}
    assert found.figures["prefers_finishing"] is False


def test_penalties_mend_the_training_reward_and_not_the_verdict(evidence):
    flagged, found = problems(Planted(log_odds, lambda logit: logit - 2), evidence, env_weight=2.0)
    assert "pays_for_crashing" in flagged
    assert (found.figures["learned_prefers_finishing"], found.figures["prefers_finishing"]) == (
        False,
        True,
    )


def test_an_auc_of_one_half_at_equilibrium_is_no_failure():
    model = Planted(lambda *x: np.where(log_odds(*x) > 0, 0.01, -5.0) + 0.01 * x[0][:, 2])
    flagged, found = problems(model, evidence_of(expert))
    assert flagged == set()
    assert found.figures["auc"] == pytest.approx(0.5, abs=0.01)
    assert ("good", "near_equilibrium") in [finding[:2] for finding in found.findings]


def test_an_auc_of_one_half_is_a_failure_if_random_choices_pass_too():
    flagged, found = problems(Planted(lambda obs, *_: obs[:, 2] - 0.5), evidence_of(expert))
    assert "tells_nobody_apart" in flagged
    assert found.figures["auc_against_random"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("retraining", "finding"),
    [
        (None, ("note", "reuse_untested")),
        (Retraining(0.9, 0.2, 1.0), ("good", "reusable")),
        (Retraining(0.6, 0.2, 1.0), ("problem", "partly_reusable")),
        (Retraining(0.2, 0.2, 1.0), ("problem", "not_reusable")),
        (Retraining(1.0, 1.0, 1.0), ("note", "reuse_undecided")),
    ],
)
def test_a_new_policy_must_regain_most_of_the_lead_over_a_constant(evidence, retraining, finding):
    found = audit(Planted(log_odds), evidence, retraining=retraining, resamples=2, search_ticks=0)
    assert [one[:2] for one in found.findings if "reus" in one.key] == [finding]


@pytest.mark.parametrize(
    ("gamma", "is_long", "expected"), [(0.9, False, 12 * 0.9**11), (0.5, True, 2 - 0.5**11)]
)
def test_a_long_episode_is_judged_as_a_whole(evidence, gamma, is_long, expected):
    """The expert's 12th and last tick pays 12, and no other pays anything."""
    found = audit(
        lambda obs, *_: 12.0 * (obs[:, 0] == 11), evidence, gamma=gamma, resamples=2, search_ticks=0
    )
    assert found.long_episodes == is_long
    assert found.graded[0.0].learned == pytest.approx(expected, abs=1e-3)


def test_a_constant_is_flagged_and_defines_no_probabilities(evidence):
    flagged, found = problems(Constant(), evidence, against={"sound": log_odds})
    assert "constant" in flagged
    assert (found.figures["auc"], found.figures["ece"], found.figures["epic"]) == (0.5, None, None)


def test_distances_to_other_rewards_and_to_the_true_one(evidence):
    against = {"the env": "true", "negated": lambda *x: -log_odds(*x)}
    _, found = problems(Planted(log_odds), evidence, against=against)
    assert found.epic["negated"] == pytest.approx((1, 1, 1), abs=0.02)
    assert found.figures["true_reward_r2"] > 0.9
    assert found.epic["the env"][0] < 0.3


def trained(net=None):
    spaces = Signposts.observation_space, Signposts.action_space
    gail = Gail(
        *spaces, net, seed=0, steps=400, batch_size=128, learning_rate=3e-3, absorbing_ticks=0
    )
    experience = DecisionBuffer(5000, seed=0)
    for episode in rollout(Signposts(), sloppy(0.6), episodes=60, seed=100):
        experience.add(episode.decisions)
    gail.update(Demonstrations(SHOWN, *spaces), experience)
    return gail


def test_a_discriminator_that_was_really_trained(evidence):
    _, found = problems(trained(), evidence)
    assert found.figures["auc"] > 0.65
    assert found.figures["ece"] < 0.1


def test_a_reward_net_of_imitation(evidence):
    nets = pytest.importorskip(
        "imitation.rewards.reward_nets", reason="needs the extra `imitation`"
    )
    from imitation.algorithms.adversarial.gail import RewardNetFromDiscriminatorLogit

    gail = trained(nets.BasicRewardNet(Signposts.observation_space, Signposts.action_space))
    _, found = problems(RewardNetFromDiscriminatorLogit(gail.net), evidence)
    assert "always_positive" in [one.key for one in found.findings]
    assert found.figures["ece"] == pytest.approx(problems(gail, evidence)[1].figures["ece"])
    sides = [
        Transitions.concatenate([one.transitions() for one in side])
        for side in (evidence.expert, evidence.policy)
    ]
    assert auc(*(gail.net.predict(*side) for side in sides)) == pytest.approx(found.figures["auc"])
    assert epic(gail.net, gail.expert_logits, sides[1], 0.99) == pytest.approx(0, abs=1e-3)
