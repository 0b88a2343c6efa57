"""`Vocabulary` and `fit_vocabulary`: open-loop options from the experts' recurring actions."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.settings import takes
from hrl.settings.planners import VocabularySettings
from hrl.spaces import OneHot, action_names
from hrl.trees import TreeBox
from planners.labels import continuous_entries
from planners.sequences import ActionSequences

_MOST_STRETCHES = 50_000  # of one length that are clustered

Word = tuple[int, ...]  # the numbers of some successive actions


class Vocabulary(ActionSequences):
    """A planner whose options each play a stretch of actions that `fit_vocabulary` has found.

    Args:
        action_space: the env's action space.
        sequences: the actions of each option, `(ticks, ...)`.
        units: the size of each entry of a continuous action, in which labels count its errors.

    Attributes:
        sequences: those actions.
    """

    def __init__(
        self, action_space: gym.Space[Any], sequences: Sequence[Array], units: Array | float = 1.0
    ) -> None:
        super().__init__(action_space, list(map(list, sequences)))
        self.action_space, self.units = self._space, np.asarray(units, float)
        self.sequences = [self._actions[k, :ticks] for k, ticks in enumerate(self._durations)]
        self.option_names = [_name(self._space, k, one) for k, one in enumerate(self.sequences)]

    def _errors(self, planned: Array, demonstrated: Array) -> Array:
        return super()._errors(planned / self.units, demonstrated / self.units)


@takes(VocabularySettings)
def fit_vocabulary(
    demonstrations: Demonstrations,
    size: int = VocabularySettings.size,
    ticks: int | Sequence[int] = VocabularySettings.ticks,
    *,
    seed: int = 0,
) -> Vocabulary:
    """Find the stretches of actions that recur in some demonstrations.

    Continuous actions are clustered with k-means, with as many options for each length. Discrete
    ones are merged by byte-pair encoding (Gage 1994): each action that the experts take is an
    option, and the most frequent pair of successive options becomes another, again and again.

    Args:
        demonstrations: the experts' episodes.
        seed: that of the clustering.

    Raises:
        InputError: if the actions are partly continuous, or `size` is too small for them.
    """
    demonstrations.check_has_actions("finding options")
    space, actions = demonstrations.action_space, [one.acts for one in demonstrations.trajectories]
    if isinstance(space, OneHot) or not np.any(continuous_entries(space)):
        return Vocabulary(space, _merged(actions, size, max(checked_lengths(size, ticks))))
    if isinstance(space, TreeBox):
        raise InputError(f"a vocabulary needs actions that are discrete or one Box, got {space}")
    assert isinstance(space, gym.spaces.Box)
    centres = clustered(actions, size, ticks, seed)
    if space.dtype is not None and space.dtype.kind != "f":
        centres = [one.round() for one in centres]
    return Vocabulary(space, [one.clip(space.low, space.high) for one in centres], _spread(actions))


def checked_lengths(size: int, ticks: int | Sequence[int]) -> list[int]:
    check_count("size", size)
    lengths = list(ticks) if isinstance(ticks, Sequence) else [ticks]
    if not lengths:
        raise InputError("expected at least one length in ticks")
    for length in lengths:
        check_count("each of ticks", length)
    return sorted(set(lengths))


def clustered(
    actions: Sequence[Array],
    size: int,
    ticks: int | Sequence[int],
    seed: int,
    as_manoeuvres: bool = False,
) -> list[Array]:
    """The centres of the stretches of each length, in the order of their first entry's mean.

    Args:
        actions: `(ticks, ...)` those of each episode.
        size: the most centres, of all lengths together.
        ticks: the lengths.
        seed: that of k-means.
        as_manoeuvres: each centre holds one action all the way, and the lowest stretch is one.
    """
    from sklearn.cluster import KMeans

    lengths, rng, found = checked_lengths(size, ticks), np.random.default_rng(seed), []
    if size < (least := len(lengths) * (1 + as_manoeuvres)):
        raise InputError(f"expected a size of at least {least} for these lengths, got {size}")
    if lengths[-1] > (longest := max(map(len, actions))):
        raise InputError(f"ticks has {lengths[-1]}, but the longest demonstration has {longest}")
    shape, spread = actions[0].shape[1:], _spread(actions).ravel()
    rows = [one.reshape(len(one), -1) / spread for one in actions]
    for length in lengths:
        windows = [sliding_window_view(one, length, 0) for one in rows if len(one) >= length]
        stretches = np.concatenate([w.mean(axis=2) if as_manoeuvres else w for w in windows])
        points = rng.permutation(stretches.reshape(len(stretches), -1))[:_MOST_STRETCHES]
        count = min(size // len(lengths) - as_manoeuvres, len(np.unique(points, axis=0)))
        centres = KMeans(count, n_init=3, random_state=seed).fit(points).cluster_centers_
        if as_manoeuvres and not np.isclose(lowest := stretches.min(), centres.min()):
            centres = np.vstack([centres, [lowest]])
        profiles = centres.reshape(len(centres), len(spread), -1).transpose(0, 2, 1) * spread
        profiles = np.broadcast_to(profiles, (len(centres), length, len(spread)))
        found += list(profiles[profiles[..., 0].mean(axis=1).argsort()].reshape(-1, length, *shape))
    return found


def _spread(actions: Sequence[Array]) -> Array:
    """The standard deviation of each entry of an action, or 1 where it never varies."""
    spread = np.concatenate(actions).std(axis=0, dtype=float)
    return np.where(spread > 0, spread, 1.0)


def _merged(actions: Sequence[Array], size: int, longest: int) -> list[Array]:
    letters, numbers = np.unique(np.concatenate(actions), axis=0, return_inverse=True)
    if size < len(letters):
        raise InputError(
            f"expected a size of at least {len(letters)}, the experts' distinct actions"
        )
    episodes = np.split(numbers.ravel(), np.cumsum(list(map(len, actions)))[:-1])
    texts: list[list[Word]] = [[(number,) for number in one.tolist()] for one in episodes]
    words: dict[Word, None] = {(number,): None for number in range(len(letters))}
    while len(words) < size:
        pairs = (pair for text in texts for pair in pairwise(text))
        best = Counter(pair for pair in pairs if len(pair[0] + pair[1]) <= longest).most_common(1)
        if not best or best[0][1] < 2:  # what occurs once does not recur
            break
        first, second = best[0][0]
        words[first + second] = None
        texts = [_joined(text, first, second) for text in texts]
    return [letters[list(word)] for word in sorted(words, key=lambda word: (len(word), word))]


def _joined(text: list[Word], first: Word, second: Word) -> list[Word]:
    joined: list[Word] = []
    for word in text:
        if word == second and joined and joined[-1] == first:
            joined[-1] = first + second
        else:
            joined.append(word)
    return joined


def _name(space: gym.Space[Any], number: int, sequence: Array) -> str:
    if not isinstance(space, gym.spaces.Discrete):
        return f"stretch {number}, {len(sequence)} ticks"
    runs = [(action_names(space)[one], len(list(run))) for one, run in groupby(sequence.tolist())]
    return ", ".join(f"{name} × {ticks}" for name, ticks in runs)
