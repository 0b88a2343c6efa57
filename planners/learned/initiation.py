"""Initiation sets: where each latent option may run, by the vote of a forest."""

from typing import Any

import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array

_TREES, _MOST_LEAVES = 50, 256
_LEAST_VOTE = 0.6  # of that of the option with the most


def grow_forest(features: Array, running: Array, options: int, seed: int) -> dict[str, Array]:
    """Learn where the experts run each option, with extra trees (Geurts, Ernst and Wehenkel 2006).

    A skill mostly gives way to the next where one feature passes a threshold. From a few episodes,
    trees find that feature more often than a network does.

    Args:
        features: `(ticks, features)` as they were observed, so that 0 keeps its meaning.
        running: `(ticks,)` the option of each tick.
        options: how many there are.
        seed: that of the trees.

    Returns:
        The `splits`, `thresholds` and `votes` of `Weights`.
    """
    from sklearn.ensemble import ExtraTreesClassifier  # it is slow to import

    forest = ExtraTreesClassifier(
        _TREES, max_features=0.5, max_leaf_nodes=_MOST_LEAVES, random_state=seed
    ).fit(_with_sizes(features), running)
    trees: list[Any] = [one.tree_ for one in forest.estimators_]
    shape = len(trees), max(one.node_count for one in trees)
    splits, thresholds = np.zeros((*shape, 3), np.int32), np.zeros(shape, np.float32)
    votes = np.zeros((*shape, options), np.float32)
    for number, tree in enumerate(trees):
        own, values = np.s_[number, : tree.node_count], tree.value[:, 0]
        splits[own] = np.stack([tree.feature, tree.children_left, tree.children_right], 1).clip(0)
        thresholds[own] = tree.threshold
        votes[own][:, forest.classes_] = values / values.sum(axis=1, keepdims=True)
    return {"splits": splits, "thresholds": thresholds, "votes": votes}


def check_forest(splits: Array, features: int) -> None:
    """Refuse a damaged forest, in which a walk from a root might never reach a leaf."""
    children, nodes = splits[..., 1:], splits.shape[1]
    is_later = (np.arange(nodes)[:, None] < children) & (children < nodes)
    is_read = (splits[..., 0] >= 0) & (splits[..., 0] < 2 * features)
    if not (is_read & (is_later.all(axis=2) | ~children.any(axis=2))).all():
        raise InputError("the trees that say where the options may run are damaged")


def voted_for(features: Array, splits: Array, thresholds: Array, votes: Array) -> Array:
    """`(rows, options)` whether each option has enough votes. At least one always has."""
    inputs, trees = _with_sizes(features), np.arange(len(splits))
    nodes = np.zeros((len(inputs), len(trees)), int)
    while (split := splits[trees, nodes])[..., 1].any():
        is_low = np.take_along_axis(inputs, split[..., 0], axis=1) <= thresholds[trees, nodes]
        nodes = np.maximum(nodes, np.where(is_low, split[..., 1], split[..., 2]))
    total = votes[trees, nodes].sum(axis=1)
    return total >= _LEAST_VOTE * total.max(axis=1, keepdims=True)


def _with_sizes(features: Array) -> Array:
    """With their absolute values too, one split can ask whether an offset is small."""
    return np.hstack([features, abs(features)])
