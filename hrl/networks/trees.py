"""Encoders of nested observations: the default one, and the frame around a user's own."""

import copy
import pkgutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.networks.inputs import Inputs, needs_float64
from hrl.networks.layers import cnn, mlp, pooled
from hrl.networks.modes import running_statistics
from hrl.spaces import is_image
from hrl.trees.layout import Fields, Items, Leaf, Node, classes_of, layout_of


def tree_encoder(node: Node, item_hidden: Sequence[int]) -> nn.Module:
    """From standardised rows to features. Each module has `features`, how many it gives."""
    if isinstance(node, Fields):
        return _FieldsEncoder(node, item_hidden)
    return _ListEncoder(node, item_hidden) if isinstance(node, Items) else _LeafEncoder(node)


class _LeafEncoder(nn.Module):
    """A CNN for an image, one-hot for discrete values, and other numbers as they are."""

    def __init__(self, leaf: Leaf) -> None:
        super().__init__()
        self._leaf, self._classes = leaf, classes_of(leaf.space)
        self.inputs = Inputs(leaf.space, standardize=False)
        self.layers = cnn(*self.inputs.shape) if is_image(leaf.space) else nn.Identity()
        with torch.no_grad():
            self.features = self.layers(torch.zeros(1, *self.inputs.shape)).shape[1]

    def forward(self, rows: Tensor) -> Tensor:
        values = rows.reshape(len(rows), *self._leaf.shape)
        return self.layers(self.inputs(values if self._classes is None else self._valid(rows)))

    def _valid(self, rows: Tensor) -> Tensor:
        """A gradient penalty asks about blends of rows, and of items with padding."""
        return rows.round().clamp(rows.new_tensor(self._leaf.low), rows.new_tensor(self._leaf.high))


class _FieldsEncoder(nn.Module):
    def __init__(self, fields: Fields, item_hidden: Sequence[int]) -> None:
        super().__init__()
        self._columns = [columns for _, columns in fields.parts.values()]
        parts: Any = [tree_encoder(node, item_hidden) for node, _ in fields.parts.values()]
        self.parts, self.features = nn.ModuleList(parts), sum(part.features for part in parts)

    def forward(self, rows: Tensor) -> Tensor:
        pairs = zip(self.parts, self._columns, strict=True)
        return torch.cat([part(rows[:, columns]) for part, columns in pairs], dim=1)


class _ListEncoder(nn.Module):
    """The list's length, and the sum over its items after an MLP. Their order is lost."""

    def __init__(self, items: Items, item_hidden: Sequence[int]) -> None:
        super().__init__()
        item: Any = tree_encoder(items.item, item_hidden)
        sizes = [item.features, *item_hidden]
        self._items, self.item, self.features = (
            items,
            nn.Sequential(item, mlp(sizes)),
            1 + sizes[-1],
        )

    def forward(self, rows: Tensor) -> Tensor:
        items = self._items
        summed = pooled(self.item, items.item_rows(rows), items.present(rows))
        return torch.cat([rows[:, :1] / items.max_len, summed], dim=1)


class CustomEncoder(nn.Module):
    """Hands a user's module the env's own values, in their structure and their types.

    `encoder` is a class or function that takes the observation space, its import path, or a
    module to copy. The module is tried out at once, on a few random observations.
    """

    def __init__(
        self, encoder: str | nn.Module | Callable[..., Any], space: gym.Space[Any]
    ) -> None:
        super().__init__()
        tree = getattr(space, "tree", space)
        self._layout, self.model = layout_of(tree), _made(encoder, tree)
        name, tree = type(self.model).__name__, copy.deepcopy(tree)
        tree.seed(0)
        widths, dtype = set(), np.float64 if needs_float64(tree) else np.float32
        for rows in (2, 3):
            batch = np.zeros((rows, self._layout.size), dtype)
            for row in batch:
                self._layout.write(tree.sample(), row)
            try:
                with torch.no_grad():
                    output = self.model.eval()(self._layout.split(torch.as_tensor(batch)))
            except Exception as error:
                raise InputError(f"the model {name} fails on {tree}: {error!r}") from error
            if not isinstance(output, Tensor) or not output.is_floating_point():
                got = (
                    getattr(output, "dtype", "")
                    if isinstance(output, Tensor)
                    else type(output).__name__
                )
                raise InputError(f"expected the model {name} to give a float tensor, got {got}")
            widths.add(output.shape[1:])
            if output.ndim != 2 or len(output) != rows or len(widths) > 1:
                raise InputError(
                    f"expected the model {name} to give (rows, features), with as many features "
                    f"every time, got {tuple(output.shape)} for {rows} rows"
                )
        self.model.train()
        self.features = output.shape[1]

    def forward(self, rows: Tensor) -> Tensor:
        with running_statistics(self) if self.training and len(rows) == 1 else nullcontext():
            return self.model(self._layout.split(rows)).float()


def _made(encoder: Any, space: gym.Space[Any]) -> nn.Module:
    if isinstance(encoder, str):
        try:
            encoder = pkgutil.resolve_name(encoder)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"encoder must be one of auto, mlp, set, cnn or an import path, got {encoder!r}: "
                f"{error}"
            ) from None
    if isinstance(encoder, nn.Module):
        return copy.deepcopy(encoder)
    try:
        model = encoder(space) if callable(encoder) else encoder
    except TypeError as error:
        raise InputError(f"cannot make the model from the observation space: {error}") from error
    if not isinstance(model, nn.Module):
        raise InputError(
            f"expected a model that is a torch.nn.Module, got a {type(model).__name__}"
        )
    return model
