"""Encoders from prepared observations to feature vectors, and the network built on them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.networks.inputs import Inputs
from hrl.networks.layers import check_weights_fit, cnn, mlp, pooled
from hrl.networks.memory import Memory, Past
from hrl.networks.threads import one_thread
from hrl.networks.trees import CustomEncoder, tree_encoder
from hrl.runtime.checks import check_count
from hrl.spaces import SetBox, is_image
from hrl.trees import TreeBox


def is_custom(encoder: Any) -> bool:
    """Whether this is a user's model, which needs `Inputs` that are `raw`."""
    return not isinstance(encoder, str) or encoder not in ("auto", "mlp", "set", "cnn")


class SetEncoder(nn.Module):
    def __init__(self, space: SetBox, hidden: Sequence[int]) -> None:
        super().__init__()
        self.space = space
        self.item = mlp([len(space.item_features), *hidden])

    def forward(self, obs: Tensor) -> Tensor:
        own, items = self.space.split(obs)
        return torch.cat([own, pooled(self.item, items, items[..., 0] > 0.5)], dim=1)


def build_encoder(inputs: Inputs, kind: Any, item_hidden: Sequence[int]) -> nn.Module:
    """`auto` follows a nested space, and is `set` for a `SetBox`, `cnn` for an image, or `mlp`."""
    space = inputs.space
    if is_custom(kind):
        return CustomEncoder(kind, space)
    if kind == "auto" and isinstance(space, TreeBox):
        return tree_encoder(space.layout, item_hidden)
    if kind in ("auto", "set") and isinstance(space, SetBox):
        return SetEncoder(space, item_hidden)
    if kind in ("auto", "cnn") and is_image(space):
        return cnn(*inputs.shape)
    if kind in ("auto", "mlp"):
        return nn.Flatten()
    wanted = "a SetBox" if kind == "set" else "a uint8 Box of three axes"
    raise InputError(f"the {kind} encoder expected {wanted}, got {space}")


class Network(nn.Module):
    """An encoder and an MLP, from what `inputs` gives to `outputs` numbers.

    With `views` above 1 it takes several observations through the one encoder. `extra_features`
    more numbers, such as an action, join after it. With `memory`, an LSTM of that size follows
    the MLP, and its output joins the MLP's. `activation` makes the MLP's activations, by default
    ReLUs. Without `orthogonal` the layers keep torch's own initial weights.
    """

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        *,
        encoder: Any = "auto",
        hidden: Sequence[int] = (64, 64),
        item_hidden: Sequence[int] = (32, 32),
        memory: int = 0,
        views: int = 1,
        extra_features: int = 0,
        output_gain: float = 1.0,
        activation: Callable[[], nn.Module] | None = None,
        orthogonal: bool = True,
    ) -> None:
        super().__init__()
        for size in (*hidden, *item_hidden):
            check_count("a hidden layer's size", size)
        check_count("memory", memory, least=0)
        self.encoder = build_encoder(inputs, encoder, item_hidden)
        features: Any = getattr(self.encoder, "features", None)
        if features is None:
            with torch.no_grad():
                features = self.encoder(torch.zeros(1, *inputs.shape)).shape[1]
        sizes = [views * features + extra_features, *hidden]
        check_weights_fit(f"memory={memory}", 4 * int(memory) * int(sizes[-1] + memory))
        self.trunk, self.head = mlp(sizes, activation), nn.Linear(sizes[-1] + memory, outputs)
        self.memory = Memory(sizes[-1], memory) if memory else None
        theirs = set(self.encoder.modules()) if is_custom(encoder) else set()
        with one_thread():  # whose rounding does not depend on the machine's cores
            for layer in (layer for layer in self.modules() if orthogonal and layer not in theirs):
                self._initialise(layer, output_gain)

    def forward(
        self, *views: Tensor, extra: Tensor | None = None, past: Past | None = None
    ) -> Tensor:
        return self.recall(*views, extra=extra, past=past)[0]

    def recall(
        self, *views: Tensor, extra: Tensor | None = None, past: Past | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and the memory's state after each of the sequences of `past`."""
        parts = [self.encoder(view) for view in views] + ([] if extra is None else [extra])
        features = self.trunk(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1))
        if self.memory is None:
            return self.head(features), None
        remembered, state = self.memory(features, past)
        return self.head(torch.cat([features, remembered], dim=1)), state

    def _initialise(self, layer: nn.Module, output_gain: float) -> None:
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.orthogonal_(layer.weight, output_gain if layer is self.head else 2**0.5)
            # Above 0, or an input of zeros would give no ReLU a gradient.
            nn.init.constant_(layer.bias, 0.0 if layer is self.head else 0.01)
