"""`CompiledCall`, which runs a small network of sets on the CPU as one operation of autograd.

Its results are those of the layers themselves up to rounding, in two thirds of the time. A plain
MLP gains nothing in this way. Torch's transforms and tracers cannot see into a kernel, so it is
used only inside `using_kernels`, which our own steps of training and acting enter.
"""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, TypeGuard, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hrl.networks.dense_kernels import BLOCK_ROWS, Gradients, Mlp
from hrl.networks.layers import sum_pool
from hrl.networks.modes import uses_kernels
from hrl.networks.set_kernels import Pass, run_backward, run_forward
from hrl.networks.threads import run_in_parallel
from hrl.protocols import Array
from hrl.spaces import SetBox

Module = TypeVar("Module", bound=nn.Module)

_WIDEST = 128  # with more units the products take most of the time, and torch is as quick
_SHARED_ROWS = 2048  # so many are worth a second thread


class CompiledCall(NamedTuple):
    """A network's layers, ready for the kernels.

    Attributes:
        space: the set that the network reads.
        item_sizes: the inputs of the items' MLP, and each of its layers' outputs.
        sizes: the same for the MLP that follows.
        weights: the matrix and the bias of each layer of both.
    """

    space: SetBox
    item_sizes: list[int]
    sizes: list[int]
    weights: list[Tensor]

    @classmethod
    def of(
        cls, layers: Sequence[Any], space: SetBox, item_layers: Sequence[Any]
    ) -> "CompiledCall | None":
        """None outside `using_kernels`, and unless the layers are small linear ones with ReLUs.

        Args:
            layers: an MLP that ends in a linear layer.
            space: the set, whose items are encoded and summed before that.
            item_layers: their MLP, which ends in a ReLU.
        """
        if not _may_use_kernels():
            return None
        of_items = _mlp_of(item_layers, ends_in_relu=True)
        trunk = _mlp_of(layers, ends_in_relu=False)
        if not of_items or not trunk or of_items[0][0] != len(space.item_features):
            return None
        if max(of_items[0] + trunk[0]) > _WIDEST:
            return None
        return cls(space, of_items[0], trunk[0], of_items[1] + trunk[1])

    def __call__(self, x: Tensor, extra: Tensor | None = None) -> Tensor:
        """The network's output, `(rows, outputs)`, for inputs that it `takes`.

        Args:
            x: `(rows, features)`.
            extra: `(rows, extra features)`, which join a set's sum.
        """
        if torch.is_grad_enabled():
            return _Operation.apply(self, x, extra, *self.weights)
        return self._forward(x, extra, keeps=False)[0]

    def takes(self, x: Tensor, extra: Tensor | None = None) -> bool:
        """Whether the inputs fit. The kernels give no gradient for either."""
        if not _is_plain(x):
            return False
        extra_features = self.sizes[0] - len(self.space.features) - self.item_sizes[-1]
        if extra is None:
            fits = extra_features == 0
        else:
            fits = _is_plain(extra) and extra.shape == (len(x), extra_features)
            fits = fits and not extra.requires_grad
        return fits and x.shape[1:] == self.space.shape and not x.requires_grad

    def _in_torch(self, x: Tensor, extra: Tensor | None, *weights: Tensor) -> Tensor:
        """The same function of the inputs and the weights, in plain torch."""
        first = 2 * len(self.item_sizes) - 2
        fixed, items = self.space.split(x)
        summed = sum_pool(partial(_with_relus, weights[:first]), items, items[..., 0] > 0.5)
        x = torch.cat([fixed, summed, *([] if extra is None else [extra])], dim=1)
        return linear(_with_relus(weights[first:-2], x), *weights[-2:])

    def _forward(self, x: Tensor, extra: Tensor | None, keeps: bool) -> tuple[Tensor, list[Pass]]:
        """The output and, if it `keeps` them, the values that `_backward` needs."""
        weights = np.concatenate([one.numpy() for one in self.weights], axis=None)
        inputs, out = x.contiguous().numpy(), np.empty((len(x), self.sizes[-1]), np.float32)
        joined = np.empty((len(x), 0), np.float32) if extra is None else extra.contiguous().numpy()
        passes, calls = [], []
        for rows in _parts(len(x)) if keeps else [slice(None)]:
            passes.append(self._pass(weights, len(out[rows]) if keeps else BLOCK_ROWS))
            calls.append(
                partial(run_forward, inputs[rows], joined[rows], passes[-1], keeps, out[rows])
            )
        run_in_parallel(*calls)
        return torch.from_numpy(out), passes

    def _pass(self, weights: Array, rows: int) -> Pass:
        """A `Pass` with room for so many rows."""
        fixed, places = len(self.space.features), self.space.max_items
        of_items = Mlp.of(self.item_sizes, weights, rows * places)
        trunk = Mlp.of(self.sizes, weights[self._item_weights :], rows)
        sums = np.zeros(of_items.values.shape[2], np.float32)
        return Pass(fixed, places, of_items, trunk, np.empty(rows + 1, np.int64), sums)

    def _backward(self, given: Tensor, passes: list[Pass]) -> list[Tensor]:
        """The gradient of each of `weights`."""
        of_output, calls = given.contiguous().numpy(), []
        shares = np.empty((len(passes), len(passes[0].of_items.weights)), np.float32)
        for rows, own, share in zip(_parts(len(given)), passes, shares, strict=True):
            of_items = Gradients.of(own.of_items, share, BLOCK_ROWS * own.places)
            trunk = Gradients.of(own.trunk, share[self._item_weights :], BLOCK_ROWS)
            calls.append(partial(run_backward, of_output[rows], own, of_items, trunk))
        run_in_parallel(*calls)
        found, flat = [], shares.sum(axis=0)
        for one in self.weights:
            found.append(torch.from_numpy(flat[: one.numel()].reshape(one.shape)))
            flat = flat[one.numel() :]
        return found

    @property
    def _item_weights(self) -> int:
        return sum(one.numel() for one in self.weights[: 2 * len(self.item_sizes) - 2])


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: CompiledCall, *inputs: Any) -> Tensor:
        output, ctx.passes = call._forward(inputs[0], inputs[1], keeps=True)
        ctx.call = call
        ctx.save_for_backward(*inputs)
        return output

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[1:]
        if not torch.is_grad_enabled():
            return None, None, None, *ctx.call._backward(given[0], ctx.passes)
        # The gradient is to be differentiated in its turn. The views keep out every other path from
        # a weight to the output.
        inputs: list[Any] = [None if one is None else one.view_as(one) for one in ctx.saved_tensors]
        wanted = [one for one, is_needed in zip(inputs, needed, strict=True) if is_needed]
        output = ctx.call._in_torch(*inputs)
        found = iter(torch.autograd.grad(output, wanted, given, create_graph=True))
        return None, *(next(found) if is_needed else None for is_needed in needed)


def _parts(rows: int) -> list[slice]:
    """The rows that a thread takes at a time. They are the same for any number of threads."""
    return [slice(None)] if rows < _SHARED_ROWS else [slice(rows // 2), slice(rows // 2, None)]


def _with_relus(weights: Sequence[Tensor], x: Tensor) -> Tensor:
    for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
        x = linear(x, matrix, bias).relu()
    return x


def _mlp_of(layers: Sequence[Any], ends_in_relu: bool) -> tuple[list[int], list[Tensor]] | None:
    """The sizes and the weights, if linear layers and ReLUs take turns and fit one another."""
    if not layers or len(layers) % 2 == ends_in_relu:
        return None
    if not all(map(is_bare, layers, cycle([nn.Linear, nn.ReLU]))):
        return None
    sizes, weights = [layers[0].in_features], list[Tensor]()
    for layer in layers[::2]:
        matrix, bias = layer.weight, layer.bias
        if not (_is_plain(matrix) and _is_plain(bias) and matrix.shape == (*bias.shape, sizes[-1])):
            return None
        sizes.append(len(bias))
        weights += matrix, bias
    return sizes, weights


def _is_plain(tensor: Any) -> bool:
    is_float = type(tensor) in (Tensor, nn.Parameter) and tensor.dtype is torch.float
    return is_float and tensor.is_cpu and tensor.layout is torch.strided


def _may_use_kernels() -> bool:
    """Also false if a user has asked torch to compile, to cast or to watch all that runs."""
    if torch.compiler.is_compiling() or not uses_kernels.get():
        return False
    return not (torch.is_autocast_enabled("cpu") or nn.modules.module._global_forward_hooks)


def is_bare(module: nn.Module, kind: type[Module]) -> TypeGuard[Module]:
    """Whether it is of just that class, with no hook or patch that a kernel would skip."""
    hooks = module._forward_hooks or module._forward_pre_hooks
    hooks = hooks or module._backward_hooks or module._backward_pre_hooks
    return type(module) is kind and not hooks and "forward" not in vars(module)
