"""Episodes as the data that templates/player.js shows."""

from typing import Any

import numpy as np

from discriminators.scoring import scorer
from experiments.report.domain import Exhibits
from hrl.driving.rendering import COLOURS
from hrl.learners import OptionsPolicy
from hrl.protocols import Array, DecisionRewardModel
from hrl.rollouts import Evaluation
from hrl.transitions import Decisions

_MOST_TICKS = 3000  # of an episode; more would make the page heavy


def playback_of(
    test: Evaluation,
    exhibits: Exhibits,
    options: list[str],
    network: OptionsPolicy | None,
    discriminator: Any,
) -> dict[str, Any]:
    """The domain adds `states`, a line of text for each tick and one for the end; a `traffic`
    or a `film` to draw; and `conflicts`, for each decision what rules each option out.
    """
    episodes = []
    for number, title in exhibits.notable().items():
        decisions = test.episodes[number].decisions
        if len(decisions.tick_obs) > _MOST_TICKS:
            decisions = decisions.take(np.flatnonzero(decisions.first_tick < _MOST_TICKS))
            title += ", its start"
        ticks = len(decisions.tick_obs)
        domain = exhibits.playback(number, ticks)
        columns = {
            "tick": decisions.first_tick.tolist(),
            "forced": decisions.forced.tolist(),
            "aborted": decisions.aborted.tolist(),
        }
        if options:
            columns |= {"option": decisions.option.tolist(), "mask": (1 * decisions.mask).tolist()}
        if options and network is not None:
            columns["chances"] = _rounded(network.probabilities(decisions.obs, decisions.mask))
        if "conflicts" in domain:
            columns["conflicts"] = domain.pop("conflicts")
        rewards = {"the env's reward": _rounded(decisions.tick_rewards)}
        if discriminator is not None:
            rewards = {"learned reward": _rounded(_by_tick(discriminator, decisions))} | rewards
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        shown = {
            "title": title,
            "ticks": ticks,
            "decisions": rows,
            "rewards": list(rewards.items()),
        }
        episodes.append(domain | shown)
    shared = {"options": options, "colours": COLOURS, "ticksPerSecond": exhibits.ticks_per_second}
    return exhibits.shared_playback() | shared | {"episodes": episodes}


def _by_tick(model: Any, decisions: Decisions) -> Array:
    if isinstance(model, DecisionRewardModel):
        return np.repeat(model.option_rewards(decisions) / decisions.duration, decisions.duration)
    return scorer(model)(decisions.transitions())


def _rounded(values: Array) -> list[Any]:
    return np.round(values.astype(float), 3).tolist()
