"""`OptionCritic` against a task so small that every course of it can be listed."""

from itertools import product

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from scipy.stats import norm

from hrl.errors import InputError
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.options import OptionsWrapper
from hrl.rewards import TrainingReward
from hrl.rollouts import rollout
from hrl.transitions import Decisions
from planners.learned import LatentOptions, OptionCritic
from planners.learned.collapse import OptionUse
from planners.learned.networks import Weights

TICKS, STATES = 3, 7  # state 2t − 1 + a follows the action a, and ends the episode if t is 3
RNG = np.random.default_rng(1)
REWARDS = RNG.normal(size=(STATES, 2))
ACTS, ENDS = logit(RNG.choice([0.25, 0.5, 0.75], (2, 2, STATES)))  # each is by option and state
CHOOSES = RNG.choice([0.25, 0.75], STATES)


def after(state, action):
    return 2 * ((state + 1) // 2) + 1 + action


class Tree(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(STATES), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        reward, self.state = REWARDS[self.state, action], after(self.state, action)
        return self.state, reward, self.state > 4, False, {}


def tabular(acts=ACTS, ends=ENDS, actions=Tree.action_space):
    head = np.stack([np.zeros_like(acts), acts, ends], axis=2)[
        ..., -1 - gym.spaces.flatdim(actions) :
    ]
    size = head.shape[2] - 1
    floats = {"mean": np.zeros(STATES), "scale": np.ones(STATES), "head": head}
    floats |= {"hidden": np.tile(np.eye(STATES), (2, 1, 1)), "start": np.zeros((STATES, 2))}
    floats |= {"hidden_bias": np.zeros((2, 1, STATES)), "head_bias": np.zeros((2, 1, size + 1))}
    floats |= {"start_bias": np.zeros(2), "log_std": np.zeros((2, 1, size))}
    floats |= {"action_mean": np.zeros(size), "action_std": np.ones(size)}
    arrays = {name: one.astype(np.float32) for name, one in floats.items()}
    weights = Weights(**arrays, longest=np.full(2, 9), actions=np.zeros(0, int))
    return LatentOptions(Tree.observation_space, actions, weights).sampled()


def chance(probability, happens):
    return probability if happens else 1 - probability


def courses(acts=ACTS, ends=ENDS):
    """Each one's probability, and its ticks: state, option, action, and whether one began."""
    for drawn in product((0, 1), repeat=3 * TICKS):
        state, probability, ticks = 0, 1.0, []
        for begins, option, action in np.reshape(drawn, (TICKS, 3)).tolist():
            if ticks:
                probability *= chance(expit(ends[ticks[-1][1], state]), begins)
            if begins:
                probability *= chance(CHOOSES[state], option)
            elif not ticks or option != ticks[-1][1]:
                probability = 0.0
            probability *= chance(expit(acts[option, state]), action)
            ticks.append((state, option, action, begins))
            state = after(state, action)
        if probability:
            yield probability, ticks


def mean_return(acts, ends):
    return sum(p * sum(REWARDS[s, a] for s, _, a, _ in ticks) for p, ticks in courses(acts, ends))


def true_values():
    sums = np.zeros((2, STATES, 2))
    for probability, ticks in courses():
        for tick, (state, option, _, _) in enumerate(ticks):
            rest = sum(REWARDS[s, a] for s, _, a, _ in ticks[tick:])
            sums[:, state, option] += probability * rest, probability
    return sums[0] / sums[1].clip(1e-12)


@pytest.fixture(scope="module")
def slopes():
    """Of the mean return, by each logit of an action and of an ending."""
    found, logits = np.zeros((2, 2, STATES)), np.stack([ACTS, ENDS])
    for place in np.ndindex(2, 2, 5):
        (step := np.zeros_like(logits))[place] = 1e-5
        found[place] = (mean_return(*logits + step) - mean_return(*logits - step)) / 2e-5
    return found


@pytest.fixture(scope="module")
def everything():
    """Each course as often as its probability says."""
    parts, repeats = [], []
    for probability, ticks in courses():
        states, options, actions, begins = np.array(ticks).T
        first = np.flatnonzero(begins)
        last, never = np.append(first[1:], TICKS) - 1, np.zeros(len(first), bool)
        masks = dict.fromkeys(("mask", "next_mask"), np.ones((len(first), 2), bool))
        flags = dict.fromkeys(("truncated", "forced", "aborted", "substituted"), never)
        own = {"option": options[first], "duration": last + 1 - first, "stream": 0 * first}
        own |= {"next_obs": after(states, actions)[last], "terminated": last == TICKS - 1}
        own |= {"tick_obs": states, "tick_acts": actions, "tick_rewards": REWARDS[states, actions]}
        rows = sum(map(len, parts)) + np.arange(len(first))
        parts.append(Decisions(**own, **masks, **flags))
        repeats.append(np.tile(rows, round(probability * 4**8)))
    return Decisions.concatenate(parts).take(np.concatenate(repeats))


def critic_of(options, **settings):
    learner = OptionsPPO("MlpPolicy", OptionsWrapper(Tree(), options), gamma=1, n_steps=256, seed=0)
    return OptionCritic(options, learner, **settings), learner


def ascent(decisions, values, **settings):
    """The direction in which a step moves the logits, if the critic has these `values`."""
    critic, learner = critic_of(tabular(), ent_coef=0, **settings)
    learner.policy.probabilities = lambda obs, _: np.float32([1 - CHOOSES[obs], CHOOSES[obs]]).T
    critic._critic.values = lambda features: features @ torch.tensor(values).float()
    losses = critic._losses(critic._ticks(decisions, decisions.tick_rewards))
    (losses["action_loss"] + losses["end_loss"]).backward()
    return -critic._weights.head.grad.permute(2, 0, 1)[1:].numpy()


@pytest.mark.parametrize("gae_lambda", [0, 0.7])
def test_with_true_values_both_gradients_are_those_of_the_return(everything, slopes, gae_lambda):
    found = ascent(everything, true_values(), switch_cost=0, gae_lambda=gae_lambda)
    assert abs(slopes).max(axis=(1, 2)).min() > 0.01
    assert found / np.linalg.norm(found) == pytest.approx(slopes / np.linalg.norm(slopes), abs=1e-3)


@pytest.mark.parametrize(("gae_lambda", "is_exact"), [(1, True), (0, False)])
def test_whole_returns_make_up_for_wrong_values(everything, slopes, gae_lambda, is_exact):
    wrong = np.random.default_rng(0).normal(size=(STATES, 2))
    found, true = ascent(everything, wrong, gae_lambda=gae_lambda)[0], slopes[0]
    assert (
        np.allclose(found / np.linalg.norm(found), true / np.linalg.norm(true), 0, 1e-3) == is_exact
    )


def test_the_cost_falls_on_each_chance_to_end(everything):
    free, costly = (ascent(everything, true_values(), switch_cost=cost) for cost in (0, 2))
    visits = np.zeros((2, STATES))
    for probability, ticks in courses():
        for state, option, action, _ in ticks[:-1]:
            visits[option, after(state, action)] += probability / TICKS
    expected = [0 * visits, -2 * visits * expit(ENDS) * expit(-ENDS)]
    assert costly - free == pytest.approx(np.array(expected), abs=1e-4)


def test_the_executor_draws_each_course_as_often_as_it_should():
    rng, seen = np.random.default_rng(0), {}
    episodes = rollout(
        Tree(),
        lambda one: 1 * (rng.random(1) < CHOOSES[one.obs]),
        planner=tabular(),
        episodes=600,
        seed=0,
    )
    for probability, ticks in courses():
        key = ticks[0][2], ticks[1][3]  # the first action, and whether its option ended at once
        seen[key] = seen.get(key, 0) + probability
    keys = [(one.decisions.tick_acts[0], one.decisions.duration[0] == 1) for one in episodes]
    assert {key: keys.count(key) / 600 for key in seen} == pytest.approx(seen, abs=0.05)


def test_it_finds_the_best_course_unless_it_is_anchored():
    def learned(anchor):
        critic, learner = critic_of(options := tabular(), anchor=anchor, learning_rate=0.01)
        for decisions in learner.rounds(8 * 256):
            critic.update(decisions, TrainingReward())
        outputs = options.networks.weights.outputs(np.eye(STATES))
        return mean_return(outputs[..., 1] - outputs[..., 0], outputs[..., 2])

    best = max(sum(REWARDS[s, a] for s, _, a, _ in ticks) for _, ticks in courses())
    first = mean_return(ACTS, ENDS)
    assert learned(0) > best - 0.2 * (best - first)
    assert learned(30) < first + 0.2 * (best - first)


def test_a_clipped_action_has_the_chance_of_all_beyond_the_bound():
    options = tabular(actions=gym.spaces.Box(-1, 1, (1,)))
    critic = OptionCritic(options, critic_of(tabular())[1])
    actions = torch.tensor([[-1.0], [0.2], [1.0]])
    found = critic._log_prob(torch.full((3, 1), 0.5), torch.zeros(3).long(), actions).exp()
    assert found.tolist() == pytest.approx([norm.cdf(-1.5), norm.pdf(0.3), norm.sf(0.5)], 1e-4)


def test_a_learner_that_replays_is_refused():
    options = tabular()
    with pytest.raises(InputError, match="keeps no old decisions"):
        OptionCritic(options, OptionsDQN("MlpPolicy", OptionsWrapper(Tree(), options)))


@pytest.mark.parametrize(
    ("acts", "ends", "chooses", "words"),
    [
        ([9, -9], -9, 0.5, []),
        ([9, -9], 9, 0.5, ["last only 1.0"]),
        ([9, -9], -9, 0, ["100% of the ticks"]),
        ([9, 9], -9, 0.5, ["nearly as all"]),
    ],
)
def test_each_collapse_is_named(acts, ends, chooses, words):
    options, rng = (
        tabular(np.outer(acts, [1, -1] * 3 + [1]), 0 * ENDS + ends),
        np.random.default_rng(0),
    )
    episodes = rollout(
        Tree(), lambda _: 1 * (rng.random(1) < chooses), planner=options, episodes=20
    )
    found = OptionUse.of(options, [one.decisions for one in episodes]).collapses
    assert len(found) == len(words)
    assert all(word in one for word, one in zip(words, found, strict=True))
