"""The learners compute and log what their docstrings say."""

import math
import re

import pytest
import torch
from gymnasium.spaces import Box

from hrl.learners import OptionsDQN, OptionsLearner, OptionsPPO
from hrl.learners.minibatches import Minibatch
from hrl.learners.ppo import _Samples
from tests.hrl.learners.helpers import single


def test_the_clipped_objective_by_hand():
    model = OptionsPPO(env=single(), ent_coef=0.1)
    torch.nn.init.zeros_(model.policy.actor.head.weight)  # each of two allowed options gets 1/2
    ratios, advantages = torch.tensor([2.0, 2.0, 0.5, 1.1]), torch.tensor([1.0, -1.0, -2.0, 3.0])
    mask, options = torch.tensor([[True, False, True]] * 4), torch.tensor([0, 2, 0, 2])
    rows = _Samples(torch.zeros(4, 3), mask, options, (0.5 / ratios).log(), advantages, None, None)
    loss, figures = model._actor_loss(Minibatch(torch.arange(4)), rows, 0.2)
    objective = (1.2 * 1 + 2.0 * -1 + 0.8 * -2 + 1.1 * 3) / 4
    assert loss.item() == pytest.approx(-objective - 0.1 * math.log(2))
    assert figures["clip_fraction"] == 3 / 4


@pytest.mark.parametrize("kind", [OptionsPPO, OptionsDQN])
def test_every_logged_figure_is_explained(kind):
    if kind is OptionsPPO:
        model = kind(env=single(actions=Box(-1, 1, (2,))), n_steps=8, clip_range_vf=1.0)
    else:
        model = kind(env=single(), learning_starts=0)
    names = model.learn(8, log_interval=None).logger.name_to_value
    rows = re.findall(r"(?m)^\s*\|.*", kind.__doc__ + OptionsLearner.__doc__)
    explained = set(re.findall(r"`([\w/]+)`", "".join(rows)))
    assert "train/loss" in names
    assert [name for name in names if not {name, name.removeprefix("train/")} & explained] == []
