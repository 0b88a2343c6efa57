"""`CompiledCall`, which runs a small network on the CPU as one operation of torch's autograd.

Its results are those of the layers themselves up to rounding, in about half the time.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, TypeGuard, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from hrl.networks.dense_kernels import BLOCK_ROWS, Gradients, Mlp
from hrl.networks.set_kernels import Pass, run_backward, run_forward
from hrl.networks.threads import run_in_parallel
from hrl.protocols import Array
from hrl.spaces import SetBox

Module = TypeVar("Module", bound=nn.Module)

# With more units the products take most of the time, and torch is as quick.
_WIDEST, _WIDEST_WITH_A_SET = 96, 128
_SHARED_ROWS = 2048  # so many are worth a second thread


class CompiledCall(NamedTuple):
    """A network's layers, ready for the kernels.

    Attributes:
        space: the set that the network reads, or None if it is a plain MLP.
        item_sizes: the inputs of the items' MLP, and each of its layers' outputs.
        sizes: the same for the MLP that follows.
        weights: the matrix and the bias of each layer of both.
    """

    space: SetBox | None
    item_sizes: list[int]
    sizes: list[int]
    weights: list[Tensor]

    @classmethod
    def of(
        cls, layers: Sequence[Any], space: SetBox | None = None, item_layers: Sequence[Any] = ()
    ) -> "CompiledCall | None":
        """None unless the layers are small linear ones with ReLUs, and torch is not tracing them.

        Args:
            layers: an MLP that ends in a linear layer.
            space: the set, if the items of one are encoded and summed before that.
            item_layers: their MLP, which ends in a ReLU.
        """
        every = [*item_layers, *layers]
        if len(item_layers) % 2 or len(layers) % 2 == 0 or (space and not item_layers):
            return None
        if not _is_plain_call() or not all(map(is_bare, every, cycle([nn.Linear, nn.ReLU]))):
            return None
        sizes = [layers[0].in_features, *_outputs(layers)]
        item_sizes = [len(space.item_features) if space else 0, *_outputs(item_layers)]
        if max(sizes + item_sizes) > (_WIDEST_WITH_A_SET if space else _WIDEST):
            return None
        weights = [one for layer in every[::2] for one in (layer.weight, layer.bias)]
        return cls(space, item_sizes, sizes, weights) if all(map(_is_plain, weights)) else None

    def __call__(self, in_torch: Callable[..., Tensor], x: Tensor, extra: Tensor | None) -> Tensor:
        """The network's output, `(rows, outputs)`.

        Args:
            in_torch: the same function of `x` and `extra` in plain torch. It serves for what the
                kernels cannot do, such as second derivatives.
            x: `(rows, features)`.
            extra: `(rows, extra features)`, which join a set's sum.
        """
        if not self._takes(x, extra):
            return in_torch(x, extra)
        if torch.is_grad_enabled():
            return _Operation.apply(self, in_torch, x, extra, *self.weights)
        return self._forward(x, extra, keeps=False)[0]

    def _takes(self, x: Tensor, extra: Tensor | None) -> bool:
        if not _is_plain(x):
            return False
        if self.space is None:
            return x.shape[1:] == (self.sizes[0],)
        extra_features = self.sizes[0] - len(self.space.features) - self.item_sizes[-1]
        if extra is None:
            fits = extra_features == 0
        else:
            fits = _is_plain(extra) and extra.shape == (len(x), extra_features)
            fits = fits and not extra.requires_grad
        return fits and x.shape[1:] == self.space.shape and not x.requires_grad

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
        space = self.space
        fixed, places = (len(space.features), space.max_items) if space else (self.sizes[0], 0)
        of_items = Mlp.of(self.item_sizes, weights, rows * places)
        trunk = Mlp.of(self.sizes, weights[self._item_weights :], rows)
        sums = np.zeros(of_items.values.shape[2], np.float32)
        return Pass(fixed, places, of_items, trunk, np.empty(rows + 1, np.int64), sums)

    def _backward(self, given: Tensor, passes: list[Pass], reaches_x: bool) -> list[Tensor | None]:
        """The gradients of `x`, of `extra` and of each of `weights`."""
        of_output, calls = given.contiguous().numpy(), []
        of_x = np.empty((len(given), passes[0].fixed * reaches_x), np.float32)
        shares = np.empty((len(passes), len(passes[0].of_items.weights)), np.float32)
        for rows, own, share in zip(_parts(len(given)), passes, shares, strict=True):
            of_items = Gradients.of(own.of_items, share, BLOCK_ROWS * own.places)
            trunk = Gradients.of(own.trunk, share[self._item_weights :], BLOCK_ROWS)
            calls.append(partial(run_backward, of_output[rows], own, of_items, trunk, of_x[rows]))
        run_in_parallel(*calls)
        found: list[Tensor | None] = [torch.from_numpy(of_x) if reaches_x else None, None]
        flat = shares.sum(axis=0)
        for one in self.weights:
            found.append(torch.from_numpy(flat[: one.numel()].reshape(one.shape)))
            flat = flat[one.numel() :]
        return found

    @property
    def _item_weights(self) -> int:
        return sum(one.numel() for one in self.weights[: 2 * len(self.item_sizes) - 2])


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: CompiledCall, in_torch: Any, *inputs: Any) -> Tensor:
        output, passes = call._forward(inputs[0], inputs[1], keeps=True)
        ctx.held = call, in_torch, passes
        ctx.save_for_backward(*inputs)
        return output

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        call, in_torch, passes = ctx.held
        inputs, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        if not torch.is_grad_enabled():
            return None, None, *call._backward(given[0], passes, needed[0])
        # The gradient is to be differentiated in its turn, as for a gradient penalty.
        wanted = [one for one, is_needed in zip(inputs, needed, strict=True) if is_needed]
        found = iter(torch.autograd.grad(in_torch(*inputs[:2]), wanted, given, create_graph=True))
        return None, None, *(next(found) if is_needed else None for is_needed in needed)


def _parts(rows: int) -> list[slice]:
    """The rows that a thread takes at a time. They are the same for any number of threads."""
    return [slice(None)] if rows < _SHARED_ROWS else [slice(rows // 2), slice(rows // 2, None)]


def _outputs(layers: Sequence[Any]) -> list[int]:
    return [layer.out_features for layer in layers[::2]]


def _is_plain(tensor: Any) -> bool:
    return type(tensor) in (Tensor, nn.Parameter) and tensor.is_cpu and tensor.dtype is torch.float


def _is_plain_call() -> bool:
    """False where torch traces or transforms the call, since it cannot see into a kernel."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"):
        return False
    return not torch._C._are_functorch_transforms_active()


def is_bare(module: nn.Module, kind: type[Module]) -> TypeGuard[Module]:
    """Whether it is of just that class, and has no hook that a kernel would skip."""
    hooks = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
    return type(module) is kind and not hooks
