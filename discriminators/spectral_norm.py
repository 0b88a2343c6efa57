"""Spectral normalisation that, unlike torch's own, leaves a layer picklable."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize


def with_spectral_norm(layer: nn.Module) -> None:
    """Divide the layer's `weight` by its largest singular value (Miyato et al. 2018), in place."""
    _allow_pickling(parametrizations.spectral_norm(layer))


def _allow_pickling(layer: nn.Module) -> nn.Module:
    """torch makes a class for each parametrised layer, which pickle cannot find by name."""
    type(layer).__reduce__ = _reduce  # type: ignore[method-assign,assignment]
    return layer


def _reduce(layer: nn.Module) -> tuple[Any, ...]:
    return _empty_layer, (parametrize.type_before_parametrizations(layer),), vars(layer)


def _empty_layer(kind: type[nn.Module]) -> nn.Module:
    """A layer with a parametrised `weight`, whose contents pickle then replaces."""
    layer = kind.__new__(kind)
    nn.Module.__init__(layer)
    layer.weight = nn.Parameter(torch.empty(0))
    return _allow_pickling(parametrize.register_parametrization(layer, "weight", nn.Identity()))
