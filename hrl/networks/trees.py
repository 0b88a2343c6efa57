"""Encoders of nested observations: the built-in `tree_encoder`, and `CustomEncoder`."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.networks.inputs import Inputs, needs_float64
from hrl.networks.layers import cnn, mlp, sum_pool
from hrl.networks.modes import running_statistics
from hrl.runtime.plugins import import_member
from hrl.spaces import is_image
from hrl.trees import TreeBox
from hrl.trees.layout import Fields, Items, Leaf, Node, classes_of, layout_of

ModelSource = str | nn.Module | Callable[..., Any]


def tree_encoder(node: Node, item_hidden: Sequence[int]) -> nn.Module:
    """An encoder with the structure of a layout, from `(rows, node.size)` to `(rows, features)`.

    The rows must be standardised. The module has the number `features` as an attribute.
    """
    if isinstance(node, Fields):
        return _FieldsEncoder(node, item_hidden)
    return _ListEncoder(node, item_hidden) if isinstance(node, Items) else _LeafEncoder(node)


class _LeafEncoder(nn.Module):
    """Encodes an image with a CNN and discrete values as one-hots. Other numbers pass unchanged."""

    def __init__(self, leaf: Leaf) -> None:
        super().__init__()
        self._leaf, self._classes = leaf, classes_of(leaf.space)
        self.inputs = Inputs(leaf.space, standardize=False)
        self.layers = cnn(*self.inputs.shape) if is_image(leaf.space) else nn.Identity()
        with torch.no_grad():
            self.features = self.layers(torch.zeros(1, *self.inputs.shape)).shape[1]

    def forward(self, rows: Tensor) -> Tensor:
        leaf = self._leaf
        if self._classes is not None:  # a gradient penalty blends rows, and items with padding
            rows = rows.round().clamp(rows.new_tensor(leaf.low), rows.new_tensor(leaf.high))
        return self.layers(self.inputs(rows.reshape(rows.shape[0], *leaf.shape)))


class _FieldsEncoder(nn.Module):
    """Encodes each part of a Dict or Tuple, and concatenates the results."""

    def __init__(self, fields: Fields, item_hidden: Sequence[int]) -> None:
        super().__init__()
        self._columns = [columns for _, columns in fields.parts.values()]
        parts: Any = [tree_encoder(node, item_hidden) for node, _ in fields.parts.values()]
        self.parts, self.features = nn.ModuleList(parts), sum(part.features for part in parts)

    def forward(self, rows: Tensor) -> Tensor:
        pairs = zip(self.parts, self._columns, strict=True)
        return torch.cat([part(rows[:, columns]) for part, columns in pairs], dim=1)


class _ListEncoder(nn.Module):
    """Encodes a list as its length and the `sum_pool` of its items. Their order is lost."""

    def __init__(self, items: Items, item_hidden: Sequence[int]) -> None:
        super().__init__()
        item: Any = tree_encoder(items.item, item_hidden)
        sizes = [item.features, *item_hidden]
        self._items, self.features = items, 1 + sizes[-1]
        self.item = nn.Sequential(item, mlp(sizes))

    def forward(self, rows: Tensor) -> Tensor:
        items = self._items
        summed = sum_pool(self.item, items.item_rows(rows), items.present(rows))
        return torch.cat([rows[:, :1] / items.max_len, summed], dim=1)


class CustomEncoder(nn.Module):
    """Wraps a user's model, which gets the env's own values in their structure and their dtypes.

    The model is tried out at once, on a few random observations.

    Args:
        encoder: a class or function that takes the observation space, its import path, or a
            module to copy.
        space: the observation space, or its `TreeBox`.

    Attributes:
        features: the size of the model's output.
    """

    def __init__(self, encoder: ModelSource, space: gym.Space[Any]) -> None:
        super().__init__()
        tree = space.tree if isinstance(space, TreeBox) else space
        self._layout, self.model = layout_of(tree), make_model(encoder, tree)
        self.features = self._try_model(tree)

    def forward(self, rows: Tensor) -> Tensor:
        with running_statistics(self) if self.training and len(rows) == 1 else nullcontext():
            return self._call(rows).float()

    def _call(self, rows: Tensor) -> Any:
        return self.model(self._layout.split(rows))

    def _try_model(self, tree: gym.Space[Any]) -> int:
        """Check the model's output on random observations, and return its number of features."""
        name, widths = type(self.model).__name__, set()
        for rows, output in try_out(self.model, self._call, tree):
            if not isinstance(output, Tensor) or not output.is_floating_point():
                got = output.dtype if isinstance(output, Tensor) else type(output).__name__
                raise InputError(f"expected the model {name} to give a float tensor, got {got}")
            widths.add(output.shape[1:])
            if output.ndim != 2 or len(output) != rows or len(widths) > 1:
                raise InputError(
                    f"expected the model {name} to give (rows, features), with as many features "
                    f"every time, got {tuple(output.shape)} for {rows} rows"
                )
        return output.shape[1]


@torch.no_grad()
def try_out(
    model: nn.Module, call: Callable[[Tensor], Any], space: gym.Space[Any]
) -> list[tuple[int, Any]]:
    """Run a user's model on two small random batches, and give the size and the output of each.

    `call` hands the model a batch of flat rows of `space`.
    """
    model.eval()
    try:
        return [(len(batch), call(batch)) for batch in random_batches(space, (2, 3))]
    except Exception as error:
        raise InputError(f"the model {type(model).__name__} fails on {space}: {error!r}") from error
    finally:
        model.train()


def random_batches(space: gym.Space[Any], sizes: Sequence[int]) -> Iterator[Tensor]:
    """Seeded random values of `space` as flat rows of floats, `(size, columns)` for each size."""
    space = copy.deepcopy(space)
    space.seed(0)
    layout, dtype = layout_of(space), np.float64 if needs_float64(space) else np.float32
    for size in sizes:
        batch = np.zeros((size, layout.size), dtype)
        for row in batch:
            layout.write(space.sample(), row)
        yield torch.as_tensor(batch)


def make_model(encoder: Any, space: gym.Space[Any], *more: Any) -> nn.Module:
    """Copy a user's module, or call their class, which may be an import path, with the rest."""
    if isinstance(encoder, str):
        try:
            encoder = import_member(encoder)
        except InputError as error:
            names = "" if more else "encoder must be one of auto, mlp, set, cnn or an import path; "
            raise InputError(f"{names}{error}") from None
    if isinstance(encoder, nn.Module):
        return copy.deepcopy(encoder)
    try:
        model = encoder(space, *more) if callable(encoder) else encoder
    except TypeError as error:
        raise InputError(f"cannot make the model from the observation space: {error}") from error
    if not isinstance(model, nn.Module):
        kind = type(model).__name__
        raise InputError(f"expected a model that is a torch.nn.Module, got a {kind}")
    return model
