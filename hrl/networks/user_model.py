"""`UserModel`: a user's whole actor-critic network, with its own value head and recurrent state."""

from contextlib import nullcontext
from typing import Any, Literal

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.networks.memory import SequenceLayout
from hrl.networks.modes import running_statistics
from hrl.networks.trees import ModelSource, make_model, try_out
from hrl.runtime.checks import check_count
from hrl.trees import TreeBox
from hrl.trees.layout import layout_of

Outputs = tuple[Tensor, Tensor, Tensor | None]  # the actor's output, the values, the next state


class UserModel(nn.Module):
    """Wraps a user's module, and runs it along sequences if it has a state.

    The module is built as `Model(observation_space, outputs)`. Its `forward(obs)` returns the
    actor's output `(rows, outputs)` and the values `(rows,)`. If it has an attribute `state_size`,
    `forward(obs, state)` takes one step of each row, and also returns the next state. A state is
    `(rows, state_size)`, and zeros at the start of an episode.

    Args:
        source: the module's class, its import path, or a module to copy.
        space: the observation space, or its `TreeBox`.
        outputs: the number of options, or the size of an action.

    Attributes:
        state_size: the module's, or 0 if it has no state.
    """

    def __init__(self, source: ModelSource, space: gym.Space[Any], outputs: int) -> None:
        super().__init__()
        tree = space.tree if isinstance(space, TreeBox) else space
        self._layout, self.model = layout_of(tree), make_model(source, tree, outputs)
        self.state_size = getattr(self.model, "state_size", 0)
        check_count("the model's state_size", self.state_size, least=0)
        self._try_model(tree, outputs)

    def forward(self, x: Tensor, past: SequenceLayout | None) -> Outputs:
        """The outputs for the flat rows `x`, and the state after each of their sequences."""
        if not self.state_size:
            return self._step(x, None)
        if past is None:
            raise InputError("a network with memory expected to be told its rows' sequences")
        lengths, state = past
        if lengths is None:
            return self._step(x, state)
        if state is None:
            state = torch.zeros(len(lengths), self.state_size, device=x.device)
        starts, rows, outputs, values = np.cumsum(lengths) - lengths, [], [], []
        for step in range(lengths.max()):
            going = np.flatnonzero(lengths > step)
            rows.append(starts[going] + step)
            output, value, after = self._step(x[rows[-1]], state[going])
            assert after is not None
            state = state.index_copy(0, torch.as_tensor(going, device=x.device), after)
            outputs.append(output)
            values.append(value)
        order = np.concatenate(rows).argsort()
        return torch.cat(outputs)[order], torch.cat(values)[order], state

    def _step(self, x: Tensor, state: Tensor | None) -> Outputs:
        with running_statistics(self) if self.training and len(x) == 1 else nullcontext():
            output, value, *after = self._call(x, state)
        return output.float(), value.float(), after[0].float() if after else None

    def _call(self, x: Tensor, state: Tensor | None) -> Any:
        return self.model(self._layout.split(x), *[state] * bool(self.state_size))

    def _try_model(self, tree: gym.Space[Any], outputs: int) -> None:
        def first_step(x: Tensor) -> Any:
            return self._call(x, torch.zeros(len(x), self.state_size))

        for rows, given in try_out(self.model, first_step, tree):
            parts = given if isinstance(given, tuple | list) else [given]
            shapes = [tuple(one.shape) if isinstance(one, Tensor) else one for one in parts]
            wanted = [(rows, outputs), (rows,)] + [(rows, self.state_size)] * bool(self.state_size)
            if shapes != wanted:
                raise InputError(
                    f"expected the model {type(self.model).__name__} to give its output, its "
                    f"values and, if it has a state_size, its next state. For {rows} rows these "
                    f"have the shapes {wanted}, but it gave {shapes}"
                )


class ModelOutput(nn.Module):
    """One output of a `UserModel`, with the methods of the `Network` whose place it takes.

    Attributes:
        head: for the value, a scale and a shift, which PPO adapts to the returns.
    """

    def __init__(self, model: UserModel, part: Literal["policy", "value"]) -> None:
        super().__init__()
        self.model, self._is_value = model, part == "value"
        if self._is_value:
            self.head = nn.Linear(1, 1)
            nn.init.ones_(self.head.weight)
            nn.init.zeros_(self.head.bias)

    def forward(self, x: Tensor, *, past: SequenceLayout | None = None) -> Tensor:
        return self.forward_with_state(x, past=past)[0]

    def forward_with_state(
        self, x: Tensor, *, past: SequenceLayout | None = None
    ) -> tuple[Tensor, Tensor | None]:
        output, value, state = self.model(x, past)
        return self.head(value[:, None]) if self._is_value else output, state
