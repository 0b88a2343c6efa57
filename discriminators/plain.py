"""`PlainReward`: anybody's function or torch module of `(obs, act)`, or of whole transitions."""

import inspect
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.protocols import Array

_FORMS = "(obs, acts), (obs, acts, next_obs) or (obs, acts, next_obs, dones)"


class PlainReward:
    """Makes a `RewardModel` of a callable that takes the first two, three or four of its arguments.

    Whether it wants arrays or tensors shows at the first call. A module's floats are of its
    weights' type and on their device. Whole numbers, such as discrete actions, stay whole.
    """

    def __init__(self, model: Callable[..., Any]) -> None:
        self._model, self._count = model, _count_of_arguments(model)
        weights = next(model.parameters(), None) if isinstance(model, nn.Module) else None
        self._like = torch.empty(0) if weights is None else weights
        self._kinds: list[Callable[[Array], Any]] = [np.array, self._tensor]  # copies, to write to
        if isinstance(model, nn.Module) and self._count < 4:  # with four it may be a `RewardModel`
            self._kinds.reverse()

    @torch.no_grad()
    def __call__(self, *ticks: Array) -> Any:
        errors = []
        for kind in self._kinds:
            try:
                rewards = self._model(*map(kind, ticks[: self._count]))
            except InputError:
                raise
            except Exception as error:
                errors.append(error)
                continue
            self._kinds = [kind]
            return rewards.double().cpu().numpy() if isinstance(rewards, Tensor) else rewards
        given = ", ".join(f"{one.dtype} {one.shape}" for one in ticks[: self._count])
        causes = "; ".join(dict.fromkeys(f"{type(one).__name__}: {one}" for one in errors))
        raise InputError(
            f"the reward model fails on a batch of {given}, as arrays and as tensors: {causes}"
        ) from errors[0]

    def _tensor(self, values: Array) -> Tensor:
        tensor = torch.tensor(np.asarray(values), device=self._like.device)
        return tensor.to(self._like.dtype) if tensor.is_floating_point() else tensor


def _count_of_arguments(model: Callable[..., Any]) -> int:
    """How many of a tick's four to give it: those that it needs, or all if it takes any number.

    A further one with the default None or False counts too. Any other default is a setting's.
    """
    try:
        signature = inspect.signature(model.forward if isinstance(model, nn.Module) else model)
    except ValueError:  # compiled code may have none, but TorchScript's has a schema
        schema = getattr(getattr(model, "forward", model), "schema", None)
        return 4 if schema is None else sum(one.name != "self" for one in schema.arguments)
    parameters = list(signature.parameters.values())
    for count in (2, 3, 4):
        try:
            signature.bind(*range(count))
        except TypeError:
            continue
        if any(one.kind == one.VAR_POSITIONAL for one in parameters):
            return 4
        optional = (one for one in parameters[count:4] if one.kind != one.KEYWORD_ONLY)
        return count + len(
            list(takewhile(lambda p: p.default is None or p.default is False, optional))
        )
    raise InputError(f"expected a reward of {_FORMS}, each a batch, got one of {signature}")
