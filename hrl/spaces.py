"""The spaces `SetBox`, `OneHot` and `Choices`, and small questions about any Gymnasium space."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array

__all__ = ["Choices", "OneHot", "SetBox"]


class SetBox(gym.spaces.Box):
    """A vector that holds some features of its own and then a padded set of items.

    The layout is `[*features, *item 0, *item 1, ...]`. Our networks encode the items without
    regard to their order. To a library that does not know this class it is an ordinary Box.

    Args:
        features: the names of the features that come first, such as the ego's speed.
        item_features: the names of each item's features. The first must be 1 where the item is
            present and 0 where it is padding.
        max_items: the number of slots for items.
        bound: every value lies between `-bound` and `bound`.
        standalone: those of `features` that an audit judges one by one. It groups the others by
            the first word of their names.
        motion: those of `features` whose changes show how the agent moves. If there are any,
            AIRL's reward reads those changes in place of the option.
    """

    standalone: tuple[str, ...] = ()
    motion: tuple[str, ...] = ()

    def __init__(
        self,
        features: Sequence[str],
        item_features: Sequence[str],
        max_items: int,
        bound: float = np.inf,
        *,
        standalone: Sequence[str] = (),
        motion: Sequence[str] = (),
    ) -> None:
        self.features, self.standalone = tuple(features), tuple(standalone)
        self.item_features, self.motion = tuple(item_features), tuple(motion)
        self.max_items = max_items
        size = len(self.features) + max_items * len(self.item_features)
        super().__init__(-bound, bound, (size,), np.float32)

    def split(self, obs: Any) -> tuple[Any, Any]:
        """Separate the leading features from the items.

        Args:
            obs: (..., size) an array or a tensor of observations.

        Returns:
            The features, (..., features), and the items, (..., max_items, item_features).
        """
        head = len(self.features)
        shape = (*obs.shape[:-1], self.max_items, len(self.item_features))
        return obs[..., :head], obs[..., head:].reshape(shape)


class OneHot(gym.spaces.Box):
    """A space of vectors with a single 1 among zeros.

    Args:
        size: the length of a vector, which is the number of choices.
    """

    def __init__(self, size: int) -> None:
        super().__init__(0, 1, (size,), np.float32)

    def sample(self, *args: Any, **kwargs: Any) -> Array:
        return np.eye(self.shape[0], dtype=np.float32)[self.np_random.integers(self.shape[0])]

    def contains(self, x: Any) -> bool:
        values = np.asarray(x)
        return values.shape == self.shape and np.count_nonzero(values) == 1 and 1 in values


class Choices(gym.spaces.Box):
    """What a policy chooses from if some options take a parameter.

    A choice is a vector: the option's number, and then the parameters of all options in their
    order. Only that of the chosen option is read.

    Args:
        parameters: for each option, a bounded Box of floats, or `None`.

    Attributes:
        n: the number of options.
        owners: for each entry after the first, the option whose parameter it is part of.
    """

    def __init__(self, parameters: Sequence[gym.spaces.Box | None]) -> None:
        self.parameters, self.n = tuple(parameters), len(parameters)
        boxes = {number: one for number, one in enumerate(parameters) if one is not None}
        for number, one in boxes.items():
            check_parameter_space(one, number)
        self.owners = np.repeat(list(boxes), [one.low.size for one in boxes.values()])
        low = np.concatenate([[0], *(one.low.ravel() for one in boxes.values())])
        high = np.concatenate([[self.n - 1], *(one.high.ravel() for one in boxes.values())])
        super().__init__(low.astype(np.float32), high.astype(np.float32), dtype=np.float32)

    def choice(self, option: int, parameter: Any = None) -> Array:
        """Make a choice.

        Args:
            option: its number.
            parameter: its parameter. By default that is the middle of its Box.
        """
        choice = self.low / 2 + self.high / 2
        choice[0] = option
        if parameter is not None:
            choice[1:][self.owners == option] = np.ravel(parameter)
        return choice

    def parameter(self, choice: Array) -> Array | None:
        """The parameter of the chosen option, within its bounds, or `None` if it takes none.

        Args:
            choice: a value of this space.
        """
        if (box := self.parameters[int(choice[0])]) is None:
            return None
        own = choice[1:][self.owners == choice[0]]
        return own.reshape(box.shape).astype(box.dtype).clip(box.low, box.high)

    def sample(self, mask: Any = None, probability: Any = None) -> Array:
        """A uniformly random choice.

        Args:
            mask: which options may be drawn, as for a `Discrete` space.
            probability: their chances, likewise.
        """
        numbers = gym.spaces.Discrete(self.n, seed=self.np_random)
        choice = super().sample()
        choice[0] = numbers.sample(mask, probability)
        return choice

    def contains(self, x: Any) -> bool:
        return super().contains(x) and x[0] % 1 == 0


def check_parameter_space(space: object, option: object) -> None:
    is_box = isinstance(space, gym.spaces.Box) and space.low.dtype.kind == "f"
    if not (is_box and space.is_bounded() and (space.low < space.high).all()):  # type: ignore[attr-defined]
        raise InputError(
            f"expected a Box of floats with finite bounds that differ as the parameter of the "
            f"option {option!r}, got {space}"
        )


def choices_of(planner: object) -> Choices | None:
    """The `Choices` of a planner of which some option takes a parameter."""
    boxes = getattr(planner, "parameter_spaces", ())
    return Choices(boxes) if any(one is not None for one in boxes) else None


def option_numbers(choices: Array) -> Array:
    """`(rows,)` the options of a planner's choices, with or without parameters."""
    return choices if choices.ndim == 1 else choices[:, 0].astype(np.int64)


class NamedActions(gym.spaces.Discrete):
    """A `Discrete` action space whose `meanings` name the actions."""

    def __init__(self, meanings: Sequence[str]) -> None:
        super().__init__(len(meanings))
        self.meanings = tuple(meanings)


def action_names(space: gym.spaces.Discrete) -> dict[int, str]:
    """What to call each action in a table or a picture."""
    if isinstance(space, NamedActions):
        return dict(enumerate(space.meanings))
    return {action: f"action {action}" for action in range(space.start, space.start + space.n)}


def allocate(space: gym.Space[Any], rows: int) -> Array:
    """Zeros with room for `rows` values of `space`."""
    if space.shape is None:
        raise InputError(f"expected a space whose values are arrays, got {space}")
    return np.zeros((rows, *space.shape), space.dtype)


def is_image(space: gym.Space[Any]) -> bool:
    """Whether the space is a uint8 Box with three axes."""
    return isinstance(space, gym.spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8


def channels_last(image: gym.Space[Any]) -> bool:
    """Whether an image is (height, width, channels). The shorter outer axis counts as channels."""
    assert image.shape is not None
    return image.shape[2] < image.shape[0]


def has_mask(space: object) -> bool:
    """Whether this is an observation space of the options layer: a Dict of `obs` and `mask`."""
    return isinstance(space, gym.spaces.Dict) and set(space.spaces) == {"obs", "mask"}
