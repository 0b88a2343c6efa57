"""`player_data`: the JSON data of the page's episode player, templates/player.js."""

from typing import Any

import numpy as np

from discriminators.scoring import checked_model
from experiments.report.domain import DomainReport
from hrl.driving.rendering import COLOURS
from hrl.learners import OptionsPolicy
from hrl.protocols import Array, DecisionRewardModel, OptionRewardModel
from hrl.rollouts import Evaluation
from hrl.spaces import option_numbers
from hrl.transitions import Decisions

_MAX_TICKS = 3000  # a longer episode is cut short, to keep the page small


def player_data(
    test: Evaluation,
    domain: DomainReport,
    options: list[str],
    network: OptionsPolicy | None,
    discriminator: Any,
) -> dict[str, Any]:
    """The worst episodes and some typical ones, with their decisions and rewards.

    Args:
        test: the tested episodes.
        domain: picks the episodes, and supplies their scenes.
        options: the names of the options. Empty if the policy's choices are continuous.
        network: the policy whose probabilities are shown, if it is a learned one.
        discriminator: the model whose reward is shown beside the env's, if there is one.
    """
    episodes = []
    for number, title in domain.notable().items():
        decisions = test.episodes[number].decisions
        if len(decisions.tick_obs) > _MAX_TICKS:
            decisions = decisions.take(np.flatnonzero(decisions.first_tick < _MAX_TICKS))
            title += ", first part only"
        ticks = len(decisions.tick_obs)
        scene = domain.player_episode(number, ticks)
        columns = {
            "tick": decisions.first_tick.tolist(),
            "forced": decisions.forced.tolist(),
            "aborted": decisions.aborted.tolist(),
        }
        if options:
            columns |= {"option": option_numbers(decisions.option).tolist()}
            columns |= {"mask": (1 * decisions.mask).tolist()}
        if options and network is not None:
            columns["chances"] = _rounded(network.probabilities(decisions.obs, decisions.mask))
        rewards = {"the env's reward": _rounded(decisions.tick_rewards)}
        if discriminator is not None:
            rewards = {
                "learned reward": _rounded(_tick_rewards(discriminator, decisions))
            } | rewards
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for row, more in zip(rows, scene.pop("explained", ()), strict=False):
            row |= more
        timeline = {"ticks": ticks, "decisions": rows, "rewards": list(rewards.items())}
        episodes.append(scene | {"title": title} | timeline)
    shared = {"options": options, "colours": COLOURS, "ticksPerSecond": domain.ticks_per_second}
    return domain.player_shared() | shared | {"episodes": episodes}


def _tick_rewards(model: Any, decisions: Decisions) -> Array:
    """`(ticks,)` the model's rewards. A decision's reward is shared evenly among its ticks."""
    if isinstance(model, DecisionRewardModel):
        return np.repeat(model.option_rewards(decisions) / decisions.duration, decisions.duration)
    if isinstance(model, OptionRewardModel):
        return model.tick_rewards(decisions)
    return checked_model(model)(*decisions.transitions())


def _rounded(values: Array) -> list[Any]:
    return np.round(values.astype(float), 3).tolist()
