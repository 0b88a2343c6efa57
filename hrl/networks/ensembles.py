"""`Ensemble`, several networks that run as one, and `follow`, which moves a target network."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hrl.networks.encoders import Network


class Ensemble(nn.Module):
    """Networks of one shape, whose layers are stacked so that each takes one batched product.

    Each hidden layer is standardised before its activation (layer normalisation; Ba, Kiros and
    Hinton 2016). The members keep their own encoders.

    Args:
        members: networks without memory, whose encoders and initial weights it takes over.
    """

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(one.encoder for one in members)
        self.activations = nn.ModuleList(list(members[0].trunk)[1::2])
        self._layers: list[tuple[str, str]] = []
        linear: list[list[Any]] = [[*list(one.trunk)[::2], one.head] for one in members]
        for depth, layers in enumerate(zip(*linear, strict=True)):
            weight = torch.stack([layer.weight.detach().T for layer in layers])
            bias = torch.zeros(len(layers), 1, weight.shape[2])
            if depth < len(self.activations):  # with equal biases, an input of zeros would stay 0
                bias.uniform_(0.0, 0.1)
            self._layers.append((f"weight_{depth}", f"bias_{depth}"))
            for name, values in zip(self._layers[-1], (weight, bias), strict=True):
                self.register_parameter(name, nn.Parameter(values))

    def forward(self, x: Tensor, extra: Tensor | None = None, frozen: bool = False) -> Tensor:
        """Every member's output, `(members, rows, outputs)`.

        Args:
            x: `(rows, ...)` the prepared observations.
            extra: `(rows, extra_features)`, such as an action.
            frozen: let gradients reach `extra` alone, and no weight.
        """
        with torch.set_grad_enabled(torch.is_grad_enabled() and not frozen):
            features = torch.stack([encoder(x) for encoder in self.encoders])
        if extra is not None:
            features = torch.cat([features, extra.expand(len(features), -1, -1)], dim=2)
        for names, activation in zip(self._layers, [*self.activations, None], strict=True):
            weight, bias = (getattr(self, name) for name in names)
            if frozen:
                weight, bias = weight.detach(), bias.detach()
            features = torch.baddbmm(bias, features, weight)
            if activation is not None:
                features = activation(nn.functional.layer_norm(features, features.shape[2:]))
        return features


@torch.no_grad()
def follow(target: nn.Module, source: nn.Module, tau: float) -> None:
    """target ← (1 − tau) · target + tau · source. Buffers, such as BatchNorm's, are copied."""
    weights: list[Tensor] = [*target.parameters()]
    torch._foreach_mul_(weights, 1 - tau)
    torch._foreach_add_(weights, tuple(source.parameters()), alpha=tau)
    for theirs, ours in zip(source.buffers(), target.buffers(), strict=True):
        ours.copy_(theirs)
