"""The settings of the policies' and the discriminators' networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """The settings that all networks share.

    Args:
        encoder: `auto`, `mlp`, `set`, `cnn`, or the import path of your own model. In Python it may
            also be that module or its class.
        hidden: the sizes of the layers after the encoder.
        item_hidden: the sizes of the layers that each item of a set or list passes through.
    """

    encoder: str | Callable[..., Any] = "auto"
    hidden: Sequence[int] = (64, 64)
    item_hidden: Sequence[int] = (32, 32)


@dataclass(frozen=True, kw_only=True)
class PolicySettings(NetworkSettings):
    """The settings of `hrl.learners.OptionsPolicy`.

    Args:
        memory: the size of an LSTM after the hidden layers, or 0 for none. Its state is carried
            from decision to decision. Only PPO can have one.
    """

    memory: int = 0


@dataclass(frozen=True, kw_only=True)
class TickNetSettings(NetworkSettings):
    """The settings of `discriminators.TickNet`.

    Args:
        inputs: which parts of a tick it reads: `state_action`, `state` or `state_next_state`.
        normalize_inputs: whether to standardise observations and continuous actions by the
            expert's mean and standard deviation.
        spectral_norm: whether to divide each layer's weights by their largest singular value
            (Miyato et al. 2018), which limits the network's slope.
    """

    inputs: str = "state_action"
    normalize_inputs: bool = True
    spectral_norm: bool = False
