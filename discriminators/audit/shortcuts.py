"""Tests for shortcuts, such as judging by the action alone: which inputs does a model use?"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from discriminators.audit.classification import auc
from discriminators.scoring import checked_model
from hrl.protocols import Array
from hrl.spaces import SetBox, channels_last, is_image
from hrl.transitions import Transitions
from hrl.trees import TreeBox
from hrl.trees.layout import Fields

ACTION, OBSERVATION = "action", "whole observation"
_MAX_COLUMN_GROUPS = 12
_SHARED_STATES = 16


class Importance(NamedTuple):
    """How much a model's scores depend on one input, measured by shuffling that input.

    Attributes:
        auc_lost: the AUC before shuffling minus the AUC after.
        score_change: √(mean (after − before)² / 2) / std(before). Shuffling the scores themselves
            gives 1. Unlike `auc_lost`, it is still informative when the AUC is one half.
    """

    auc_lost: float
    score_change: float


def action_only_auc(model: Any, expert: Transitions, policy: Transitions, seed: int = 0) -> float:
    """The AUC that a model reaches from the actions alone.

    Each action is scored in the same 16 states, drawn from both sides' ticks, and gets its mean
    score. The states then say nothing about the side.

    Args:
        model: a `RewardModel`, or a reward net of the `imitation` library.
        expert: the expert's ticks.
        policy: the policy's ticks.
        seed: the seed that picks the states.

    Returns:
        The `auc` of those mean scores.
    """
    scores = action_only_scores(model, Transitions.concatenate([expert, policy]), seed)
    return auc(*np.split(scores, [len(expert.obs)]))


def action_only_scores(model: Any, ticks: Transitions, seed: int = 0) -> Array:
    """`(ticks,)` each action's mean score over a few states of `ticks`, the same ones for all."""
    score, size = checked_model(model), len(ticks.obs)
    shared = np.random.default_rng(seed).integers(size, size=_SHARED_STATES)
    batches = (ticks.take(np.full(size, row))._replace(acts=ticks.acts) for row in shared)
    return np.mean([score(*batch) for batch in batches], axis=0)


def permutation_importance(
    model: Any,
    expert: Transitions,
    policy: Transitions,
    groups: Mapping[str, Sequence[int] | Array] | None = None,
    seed: int = 0,
) -> dict[str, Importance]:
    """Permutation importance (Breiman 2001): how the scores change when one input is shuffled.

    The input is shuffled across the ticks of both sides. The next observation is shuffled together
    with the observation.

    Args:
        model: a `RewardModel`, or a reward net of the `imitation` library.
        expert: the expert's ticks.
        policy: the policy's ticks.
        groups: named groups of columns of the flattened observation, to shuffle one at a time.
        seed: the seed of the shuffle.

    Returns:
        A pair `(auc_lost, score_change)` for `"action"`, for `"whole observation"` and for each
        of `groups`. The first is the fall in the AUC. The second is the root mean square change
        of the scores, scaled so that shuffling the scores themselves gives 1.
    """
    score, ticks = checked_model(model), Transitions.concatenate([expert, policy])
    shuffled = ticks.take(np.random.default_rng(seed).permutation(len(ticks.obs)))

    def mixed(intact: Array, donor: Array, columns: Sequence[int] | Array) -> Array:
        flat = intact.reshape(len(intact), -1).copy()
        flat[:, columns] = donor.reshape(len(donor), -1)[:, columns]
        return flat.reshape(intact.shape)

    def importance(batch: Transitions) -> Importance:
        after = score(*batch)
        aucs = [auc(*np.split(scores, [len(expert.obs)])) for scores in (before, after)]
        change = np.sqrt(np.mean((after - before) ** 2) / 2)
        spread = before.std() or change  # if all scores were equal, any change counts as 1
        return Importance(aucs[0] - aucs[1], float(change / spread) if change else 0.0)

    before = score(*ticks)
    importances = {
        ACTION: importance(ticks._replace(acts=shuffled.acts)),
        OBSERVATION: importance(shuffled._replace(acts=ticks.acts)),
    }
    for name, columns in (groups or {}).items():
        obs = mixed(ticks.obs, shuffled.obs, columns)
        next_obs = mixed(ticks.next_obs, shuffled.next_obs, columns)
        importances[name] = importance(ticks._replace(obs=obs, next_obs=next_obs))
    return importances


def held_at(obs: Array, columns: Sequence[int], ticks: Transitions) -> Transitions:
    """`ticks`, with some columns of their flattened observations set to those of one `obs`."""

    def held(batch: Array) -> Array:
        flat = np.array(batch).reshape(len(batch), -1)
        flat[:, columns] = obs.ravel()[columns]
        return flat.reshape(batch.shape)

    return ticks._replace(obs=held(ticks.obs), next_obs=held(ticks.next_obs))


def feature_groups(space: gym.Space[Any]) -> dict[str, list[int]]:
    """Named groups of the flattened observation's columns, for `permutation_importance`.

    A `SetBox` is grouped by the first word of its features' names and by its items' features, a
    nested space by its parts, an image by bands of rows, and any other array along its last axis.
    """
    groups: dict[str, list[int]] = {}
    if isinstance(space, SetBox):
        own, items = space.split(np.arange(space.shape[0]))
        for name, column in zip(space.features, own.tolist(), strict=True):
            group = name if name in space.standalone else name.split("_")[0]
            groups.setdefault(group, []).append(column)
        groups["all of the others"] = items.ravel().tolist()
        for name, of_items in zip(space.item_features[1:], items.T[1:].tolist(), strict=True):
            groups[f"the others' {name}"] = of_items
    elif isinstance(space, TreeBox) and isinstance(space.layout, Fields):
        every = list(range(space.shape[0]))
        groups = {f"part {key}": every[at] for key, (_, at) in space.layout.parts.items()}
    elif space.shape and not isinstance(space, TreeBox):
        columns, word = np.arange(np.prod(space.shape)).reshape(space.shape), "feature"
        if is_image(space):
            word, columns = "image row", np.moveaxis(columns, int(not channels_last(space)), -1)
        size = columns.shape[-1]
        for part in np.array_split(np.arange(size), min(size, _MAX_COLUMN_GROUPS)):
            name = f"{word} {part[0]}" if len(part) == 1 else f"{word}s {part[0]} to {part[-1]}"
            groups[name] = columns[..., part].ravel().tolist()
    return groups
