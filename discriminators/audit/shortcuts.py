"""Which inputs a model's scores rest on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from discriminators.audit.classification import auc
from discriminators.scoring import scorer
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.spaces import SetBox, channels_last, is_image
from hrl.transitions import Transitions
from hrl.trees import TreeBox
from hrl.trees.layout import Fields

ACTION, OBSERVATION = "action", "whole observation"
_MOST_COLUMNS = 12


class Importance(NamedTuple):
    """What shuffling an input does.

    Attributes:
        auc_lost: by how much the AUC falls.
        score_change: the root mean square change of the scores, where 1 is what shuffling the
            scores themselves gives. Unlike `auc_lost` it still tells when the AUC is one half.
    """

    auc_lost: float
    score_change: float


def action_only_auc(model: Any, expert: Transitions, policy: Transitions, seed: int = 0) -> float:
    """The AUC that is left when both sides' actions are scored in the same states."""
    scores = action_only_scores(model, Transitions.concatenate([expert, policy]), seed)
    return auc(*np.split(scores, [len(expert.obs)]))


def action_only_scores(model: Any, ticks: Transitions, seed: int = 0, states: int = 16) -> Array:
    """Each action's mean score over a few states of `ticks`, the same ones for all."""
    check_count("states", states)
    score, size = scorer(model), len(ticks.obs)
    shared = np.random.default_rng(seed).integers(size, size=states)
    batches = (ticks.take(np.full(size, row))._replace(acts=ticks.acts) for row in shared)
    return np.mean([score(batch) for batch in batches], axis=0)


def permutation_importance(
    model: Any,
    expert: Transitions,
    policy: Transitions,
    groups: Mapping[str, Sequence[int] | Array] | None = None,
    seed: int = 0,
) -> dict[str, Importance]:
    """Shuffle the action, the whole observation, and each group of its columns, across both sides.

    The columns are those of the flattened observation. The next observation moves with it.
    """
    score, ticks = scorer(model), Transitions.concatenate([expert, policy])
    shuffled = ticks.take(np.random.default_rng(seed).permutation(len(ticks.obs)))

    def mixed(ours: Array, theirs: Array, columns: Sequence[int] | Array) -> Array:
        flat = ours.reshape(len(ours), -1).copy()
        flat[:, columns] = theirs.reshape(len(ours), -1)[:, columns]
        return flat.reshape(ours.shape)

    def importance(batch: Transitions) -> Importance:
        after = score(batch)
        aucs = [auc(*np.split(scores, [len(expert.obs)])) for scores in (before, after)]
        change = np.sqrt(np.mean((after - before) ** 2) / 2)
        spread = before.std() or change  # scores that were all alike have changed wholly
        return Importance(aucs[0] - aucs[1], float(change / spread) if change else 0.0)

    before = score(ticks)
    found = {
        ACTION: importance(ticks._replace(acts=shuffled.acts)),
        OBSERVATION: importance(shuffled._replace(acts=ticks.acts)),
    }
    for name, columns in (groups or {}).items():
        obs = mixed(ticks.obs, shuffled.obs, columns)
        next_obs = mixed(ticks.next_obs, shuffled.next_obs, columns)
        found[name] = importance(ticks._replace(obs=obs, next_obs=next_obs))
    return found


def feature_groups(space: gym.Space[Any]) -> dict[str, list[int]]:
    """A `SetBox`'s features by their first word; a tree's parts; an image's rows; or columns."""
    groups: dict[str, list[int]] = {}
    if isinstance(space, SetBox):
        own, items = space.split(np.arange(space.shape[0]))
        for name, column in zip(space.features, own.tolist(), strict=True):
            groups.setdefault(name.split("_")[0], []).append(column)
        groups["all of the others"] = items.ravel().tolist()
        for name, theirs in zip(space.item_features[1:], items.T[1:].tolist(), strict=True):
            groups[f"the others' {name}"] = theirs
    elif isinstance(space, TreeBox) and isinstance(space.layout, Fields):
        every = list(range(space.shape[0]))
        groups = {f"part {key}": every[at] for key, (_, at) in space.layout.parts.items()}
    elif space.shape and not isinstance(space, TreeBox):
        columns, word = np.arange(np.prod(space.shape)).reshape(space.shape), "feature"
        if is_image(space):
            word, columns = "image row", np.moveaxis(columns, int(not channels_last(space)), -1)
        size = columns.shape[-1]
        for part in np.array_split(np.arange(size), min(size, _MOST_COLUMNS)):
            name = f"{word} {part[0]}" if len(part) == 1 else f"{word}s {part[0]} to {part[-1]}"
            groups[name] = columns[..., part].ravel().tolist()
    return groups
