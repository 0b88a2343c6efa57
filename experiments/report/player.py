"""`player_data`: the JSON data of the pages' episode player, templates/player.js.

The player has a menu of entries. Each shows one scene in one or two *views*, side by side.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from experiments.report.driving.player import drawing_data
from hrl.learners import OptionsPolicy
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Array, DecisionRewardModel, Planner
from hrl.rewards import TrainingReward
from hrl.spaces import Choices, option_numbers
from hrl.transitions import Decisions

_MAX_TICKS = 3000  # a longer episode is cut short, to keep the page small
_FENCE = 2.0  # a reward further than so many times the usual range from that is off the scale

# Gives the first so many ticks of an episode. `states` holds a line of text for each and one for
# the end. The scene, if any, is either `traffic` to draw or a `film` of images. `explained`, if
# present, has more keys for each decision, such as the `conflicts` that say why options are masked.
Scene = Callable[[int], dict[str, Any]]


class Judges(NamedTuple):
    """What names and scores the decisions of an agent.

    Attributes:
        options: the names of its options. Empty if its choices are continuous.
        network: the policy whose probabilities are shown, if it is a learned one.
        reward: the training reward. Its `model` is None if there is no learned one.
        gamma: the discount for one tick.
    """

    options: list[str]
    network: OptionsPolicy | None
    reward: TrainingReward
    gamma: float

    def chances(self, episodes: Sequence[Decisions], joined: Decisions) -> Array | None:
        """`(decisions, options)` the network's probabilities. `joined` is the episodes in a row."""
        if self.network is None or not self.options:
            return None
        parts = episodes if self.network.memory else [joined]
        return np.concatenate([self.network.probabilities(one.obs, one.mask) for one in parts])


class Entry(NamedTuple):
    """An entry of the player's menu. A link to `#episode-KEY` opens it."""

    key: int | str
    title: str
    views: Sequence[dict[str, Any]]


def option_names(planner: Planner | None, action_space: gym.Space[Any]) -> list[str]:
    """The names of what a policy chooses from, or none if that is continuous."""
    rules = CheckedPlanner(planner, action_space)
    return (
        list(rules.names) if isinstance(rules.option_space, gym.spaces.Discrete | Choices) else []
    )


def view_of(
    decisions: Decisions,
    scene: Scene,
    judges: Judges,
    label: str = "",
    learned: Array | None = None,
) -> dict[str, Any]:
    """One episode with its scene, decisions and rewards, under the heading `label`.

    `learned` is each tick's learned reward, if `judges` have no model to give it.
    """
    if len(decisions.tick_obs) > _MAX_TICKS:
        decisions = decisions.take(np.flatnonzero(decisions.first_tick < _MAX_TICKS))
        label = f"{label} (first part only)".strip()
    shown = scene(ticks := len(decisions.tick_obs))
    columns = {"tick": decisions.first_tick.tolist()}
    columns |= {name: getattr(decisions, name).tolist() for name in ("forced", "aborted")}
    if judges.options:
        columns |= {"option": option_numbers(decisions.option).tolist()}
        columns |= {"mask": (1 * decisions.mask).tolist()}
    if (chances := judges.chances([decisions], decisions)) is not None:
        columns["chances"] = np.round(chances.astype(float), 3).tolist()
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for row, more in zip(rows, shown.pop("explained", ()), strict=False):
        row |= more
    rewards = {"the env's reward": decisions.tick_rewards}
    if judges.reward.model is not None:
        learned = _learned_rewards(judges, decisions)
    if learned is not None:
        rewards = {"learned reward": learned[:ticks]} | rewards
    curves = [
        {"name": name, "values": [float(f"{value:.4g}") for value in values.tolist()]}
        | {"scale": usual_range(values, int(decisions.duration[-1]))}
        for name, values in rewards.items()
    ]
    own = {"label": label, "options": judges.options, "ticks": ticks}
    return shown | own | {"decisions": rows, "rewards": curves}


def player_data(entries: Sequence[Entry], ticks_per_second: float) -> dict[str, Any]:
    """The data of a `Section`'s player."""
    drawing = drawing_data([view for one in entries for view in one.views])
    episodes = [one._asdict() for one in entries]
    data = drawing | {"ticksPerSecond": ticks_per_second, "episodes": episodes}
    json.dumps(data, allow_nan=False)  # a NaN must fail here, and not with the whole page
    return data


def usual_range(rewards: Array, last_ticks: int) -> tuple[float, float]:
    """The range of a curve's axis. It holds 0, and leaves out spikes that would flatten the rest.

    The last decision has no say in what is usual, since a collision's reward comes with that.
    """
    low, high = np.quantile(
        rewards[:-last_ticks] if len(rewards) > last_ticks else rewards, [0.02, 0.98]
    )
    reach = _FENCE * (max(high, 0) - min(low, 0)) or np.inf
    kept = np.append(rewards[(rewards >= low - reach) & (rewards <= high + reach)], 0.0)
    return float(kept.min()), float(kept.max())


def _learned_rewards(judges: Judges, decisions: Decisions) -> Array:
    """`(ticks,)` the model's rewards. A decision's reward is shared evenly among its ticks."""
    if isinstance(model := judges.reward.model, DecisionRewardModel):
        return np.repeat(model.option_rewards(decisions) / decisions.duration, decisions.duration)
    return TrainingReward(model, env_weight=0.0).of_ticks(decisions)
