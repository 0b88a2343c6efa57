"""`Network`, the body of every actor, critic and discriminator, and the choice of its encoder.

An encoder maps prepared observations to feature vectors, `(rows, features)`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.networks.inputs import Inputs
from hrl.networks.layers import check_weights_fit, cnn, mlp, sum_pool
from hrl.networks.memory import Memory, SequenceLayout
from hrl.networks.threads import one_thread
from hrl.networks.trees import CustomEncoder, tree_encoder
from hrl.runtime.checks import check_count
from hrl.settings import takes
from hrl.settings.networks import PolicySettings
from hrl.spaces import SetBox, is_image
from hrl.trees import TreeBox


def is_custom(encoder: Any) -> bool:
    """Whether `encoder` is a user's model and not a built-in name. It then needs `raw` `Inputs`."""
    return not isinstance(encoder, str) or encoder not in ("auto", "mlp", "set", "cnn")


class SetEncoder(nn.Module):
    """Encodes a `SetBox`: its fixed features, followed by the `sum_pool` of its present items."""

    def __init__(self, space: SetBox, hidden: Sequence[int]) -> None:
        super().__init__()
        self.space = space
        self.item = mlp([len(space.item_features), *hidden])

    def forward(self, obs: Tensor) -> Tensor:
        fixed, items = self.space.split(obs)
        return torch.cat([fixed, sum_pool(self.item, items, items[..., 0] > 0.5)], dim=1)


def build_encoder(inputs: Inputs, kind: Any, item_hidden: Sequence[int]) -> nn.Module:
    """The encoder that `kind` names, or a `CustomEncoder` around a user's model.

    `auto` follows the structure of a nested space. Otherwise it means `set` for a `SetBox`, `cnn`
    for an image, and `mlp`, which only flattens, for anything else.
    """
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


@takes(PolicySettings)
class Network(nn.Module):
    """An encoder, an MLP, an optional LSTM, and a linear head that reads the MLP and the LSTM.

    Args:
        inputs: prepares the observations. The caller applies it, and passes on its output.
        outputs: the size of the output.
        views: how many observations a row has, such as 2 for a state and the next state. They
            share the encoder.
        extra_features: how many more numbers, such as an action, join the encoder's output.
        output_gain: the scale of the head's initial weights.
        activation: makes the MLP's activations, by default ReLUs.
        orthogonal: orthogonal initial weights, and otherwise torch's own. A user's model keeps
            its own either way.
        **settings: those of `PolicySettings`.
    """

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        *,
        views: int = 1,
        extra_features: int = 0,
        output_gain: float = 1.0,
        activation: Callable[[], nn.Module] | None = None,
        orthogonal: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__()
        given = PolicySettings(**settings)
        for size in (*given.hidden, *given.item_hidden):
            check_count("a hidden layer's size", size)
        check_count("memory", memory := given.memory, least=0)
        self.encoder = build_encoder(inputs, given.encoder, given.item_hidden)
        if isinstance(self.encoder, CustomEncoder):
            features = self.encoder.features
        else:
            with torch.no_grad():
                features = self.encoder(torch.zeros(1, *inputs.shape)).shape[1]
        sizes = [views * features + extra_features, *given.hidden]
        check_weights_fit(f"memory={memory}", 4 * int(memory) * int(sizes[-1] + memory))
        self.trunk, self.head = mlp(sizes, activation), nn.Linear(sizes[-1] + memory, outputs)
        self.memory = Memory(sizes[-1], memory) if memory else None
        users_layers = set(self.encoder.modules()) if is_custom(given.encoder) else set()
        with one_thread():  # so that the rounding does not depend on the machine's cores
            for layer in self.modules():
                if orthogonal and layer not in users_layers:
                    self._initialise(layer, output_gain)

    def forward(
        self, *views: Tensor, extra: Tensor | None = None, past: SequenceLayout | None = None
    ) -> Tensor:
        """The output `(rows, outputs)`.

        Args:
            *views: each `(rows, *inputs.shape)`.
            extra: `(rows, extra_features)`.
            past: how the rows form sequences, which a network with memory needs.
        """
        return self.forward_with_state(*views, extra=extra, past=past)[0]

    def forward_with_state(
        self, *views: Tensor, extra: Tensor | None = None, past: SequenceLayout | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """`forward`, and any LSTM's state after each sequence, `(sequences, 2 × memory)`."""
        parts = [self.encoder(view) for view in views] + ([] if extra is None else [extra])
        features = self.trunk(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1))
        if self.memory is None:
            return self.head(features), None
        lstm_output, state = self.memory(features, past)
        return self.head(torch.cat([features, lstm_output], dim=1)), state

    def _initialise(self, layer: nn.Module, output_gain: float) -> None:
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.orthogonal_(layer.weight, output_gain if layer is self.head else 2**0.5)
            # Above 0, or an input of zeros would give no ReLU a gradient.
            nn.init.constant_(layer.bias, 0.0 if layer is self.head else 0.01)
