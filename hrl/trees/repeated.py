"""`Repeated`, the space of lists with a maximum length, and bounds for Gymnasium's `Sequence`."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector.utils import batch_space, iterate

from hrl.errors import InputError
from hrl.runtime.checks import check_count


class Repeated(gym.Space[list[Any]]):
    """The space of lists of at most `max_len` items, such as the vehicles in sight.

    Args:
        space: the space of one item, which may be nested itself.
        max_len: the greatest number of items, at least 1.
        seed: the seed for `sample`.
    """

    def __init__(self, space: gym.Space[Any], max_len: int, seed: int | None = None) -> None:
        if not isinstance(space, gym.Space):
            raise InputError(f"expected a space for the list's items, got {space!r}")
        check_count("max_len", max_len)
        self.space, self.max_len = space, int(max_len)
        super().__init__(None, None, seed)

    @property
    def is_np_flattenable(self) -> bool:
        """False, since Gymnasium's `flatten` does not know this space. `TreeBox` flattens it."""
        return False

    def seed(self, seed: int | None = None) -> Any:
        """Seed this space and that of its items."""
        used = super().seed(seed)
        self.space.seed(int(self.np_random.integers(2**31)))
        return used

    def sample(self, mask: Any = None, probability: Any = None) -> list[Any]:
        """A list of random items, with a uniformly drawn length. The arguments are ignored."""
        return [self.space.sample() for _ in range(self.np_random.integers(self.max_len + 1))]

    def contains(self, x: Any) -> bool:
        """Whether `x` is a list or tuple of at most `max_len` values of the items' space."""
        fits = isinstance(x, list | tuple) and len(x) <= self.max_len
        return fits and all(map(self.space.contains, x))

    def items_of(self, value: Any) -> Any:
        """The items in one of an env's values. A subclass may read another form than a list.

        Args:
            value: what the env gives for this space.

        Returns:
            The items as a list or tuple. A value that is no list at all is returned as it is.
        """
        return value

    def __repr__(self) -> str:
        return f"Repeated({self.space}, {self.max_len})"

    def __eq__(self, other: object) -> bool:
        same_bound = isinstance(other, Repeated) and other.max_len == self.max_len
        return same_bound and self.space == other.space  # type: ignore[attr-defined]


class _Stacked(Repeated):
    """A bounded `Sequence` with `stack=True`, whose values are arrays with a row for each item."""

    def items_of(self, value: Any) -> Any:
        return value if isinstance(value, list) else list(iterate(batch_space(self.space), value))


def bounded(space: gym.Space[Any], max_len: int | Mapping[str, int]) -> Any:
    """Replace each of Gymnasium's `Sequence`s in a space by a `Repeated`.

    Args:
        space: any space, which may be nested.
        max_len: one maximum length for all lists, or one for each list by its path, such as
            `{"players": 4, "players[].items": 8}`.

    Returns:
        The space with its lists bounded.
    """
    return _bounded(space, max_len, "")


def _bounded(space: gym.Space[Any], max_len: int | Mapping[str, int], path: str) -> Any:
    if isinstance(space, gym.spaces.Dict):
        parts = ((key, _bounded(s, max_len, child_path(path, key))) for key, s in space.items())
        return gym.spaces.Dict(OrderedDict(parts))
    if isinstance(space, gym.spaces.Tuple):
        return gym.spaces.Tuple([_bounded(s, max_len, f"{path}[{i}]") for i, s in enumerate(space)])
    if isinstance(space, Repeated):
        return type(space)(_bounded(space.space, max_len, f"{path}[]"), space.max_len)
    if not isinstance(space, gym.spaces.Sequence):
        return space
    if isinstance(max_len, Mapping) and path not in max_len:
        raise InputError(f"expected a max_len for {path!r}, got one for {list(max_len)}")
    bound = max_len[path] if isinstance(max_len, Mapping) else max_len
    items = _bounded(space.feature_space, max_len, f"{path}[]")
    return (_Stacked if space.stack else Repeated)(items, bound)


def child_path(path: str, key: object) -> str:
    """The path of the entry `key` of the Dict at `path`."""
    return f"{path}.{key}" if path else str(key)


class BoundSequences(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper that gives each `Sequence` in an env's observation space a maximum length.

    The observations themselves are not changed.

    Args:
        env: the env to wrap.
        max_len: one maximum length for all lists, or one for each path; see `bounded`.
    """

    def __init__(self, env: gym.Env[Any, Any], max_len: int | Mapping[str, int]) -> None:
        gym.Wrapper.__init__(self, env)
        gym.utils.RecordConstructorArgs.__init__(self, max_len=max_len)
        self.observation_space = bounded(env.observation_space, max_len)
