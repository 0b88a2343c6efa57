"""`SharedFrames`: batches of stacked image frames that store each distinct frame once.

Successive Atari observations share three of their four frames, so this saves most of a buffer's
memory.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hrl.runtime.arrays import Array

# A frame's array is a view of its key, and both go when the last stack that shows it does.
_FRAMES: weakref.WeakValueDictionary[bytes, Array] = weakref.WeakValueDictionary()


def is_stack(shape: tuple[int, ...], dtype: Any) -> bool:
    """Whether one observation is a uint8 image with several channels first."""
    return dtype == np.uint8 and len(shape) == 3 and 1 < shape[0] < shape[2]


def shared(obs: Any) -> Any:
    """A batch of stacks as `SharedFrames`, and any other batch as it is."""
    if isinstance(obs, SharedFrames) or not is_stack(obs.shape[1:], obs.dtype):
        return obs
    return SharedFrames(_interned(obs), obs.shape[2:])


def _interned(stacks: Array) -> Array:
    """(rows, frames) objects: for each frame, the one array in `_FRAMES` that has its pixels."""
    frames = np.empty(stacks.shape[:2], object)
    for place in np.ndindex(frames.shape):
        pixels = stacks[place].tobytes()
        frames[place] = _FRAMES.setdefault(pixels, np.frombuffer(pixels, np.uint8))
    return frames


def room_for(batch: Any, rows: int) -> Any:
    """Zeros for `rows` entries like those of `batch`, with shared frames if they are stacks."""
    if is_stack(batch.shape[1:], batch.dtype):
        return shared(np.zeros((1, *batch.shape[1:]), np.uint8))[np.zeros(rows, np.int64)]
    return np.zeros((rows, *batch.shape[1:]), batch.dtype)


def dense(batch: Any) -> Any:
    """`SharedFrames` as an ordinary array, and anything else as it is."""
    return np.asarray(batch) if isinstance(batch, SharedFrames) else batch


class SharedFrames(NDArrayOperatorsMixin):
    """Reads like a uint8 array of (rows, frames, height, width), but equal frames are one object.

    Taking rows and `np.concatenate` keep the sharing. Anything else works on a dense copy.
    """

    dtype, ndim = np.dtype(np.uint8), 4

    def __init__(self, frames: Array, frame_shape: tuple[int, ...]) -> None:
        self._frames, self.shape = frames, (*frames.shape, *frame_shape)

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def nbytes(self) -> int:
        distinct = {id(frame): frame.nbytes for frame in self._frames.flat}
        return self._frames.nbytes + sum(distinct.values())

    def distinct(self) -> tuple[Array, Array]:
        """The distinct frames, (distinct, height, width), and indices into them, (rows, frames)."""
        ids = np.array([id(frame) for frame in self._frames.flat], np.uint64)
        _, firsts, which = np.unique(ids, return_index=True, return_inverse=True)
        frames = np.array([self._frames.flat[first] for first in firsts], np.uint8)
        return frames.reshape(-1, *self.shape[2:]), which.reshape(self._frames.shape)

    @classmethod
    def of_distinct(cls, frames: Array, which: Array) -> SharedFrames:
        """The inverse of `distinct`."""
        return cls(_interned(frames[:, None])[:, 0][which], frames.shape[1:])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple) or index is None or np.ndim(index) > 1:
            return np.asarray(self)[index]
        if isinstance(index, int | np.integer):
            return np.asarray(self[[index]])[0]
        return SharedFrames(self._frames[index], self.shape[2:])

    def __setitem__(self, rows: Array | slice, stacks: Any) -> None:
        self._frames[rows] = shared(stacks)._frames

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        pixels = np.concatenate([np.empty(0, np.uint8), *self._frames.flat])
        return pixels.reshape(self.shape).astype(dtype or np.uint8, copy=False)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **settings: Any) -> Any:
        return getattr(ufunc, method)(*map(dense, inputs), **settings)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function is np.concatenate and len(args) == 1 and not kwargs:
            frames = np.concatenate([shared(part)._frames for part in args[0]])
            return SharedFrames(frames, self.shape[2:])
        return function(*map(_all_dense, args), **{k: _all_dense(v) for k, v in kwargs.items()})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


def _all_dense(value: Any) -> Any:
    return list(map(dense, value)) if type(value) in (list, tuple) else dense(value)
