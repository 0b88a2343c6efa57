"""Saving and restoring the state of objects for checkpoints, without pickles.

A class lists what changes as it runs in `_STATE`, a mapping from stored name to attribute. The
stored names are part of the checkpoint format, so a new one needs a migration. The attributes
can be renamed freely. An object's `state_dict`, if it has one, is stored too.
"""

from collections import deque
from typing import Any

import numpy as np
import torch
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from hrl.errors import InputError
from hrl.runtime.frames import SharedFrames

_KIND = "__kind__"


def is_stateful(value: Any) -> bool:
    return hasattr(value, "_STATE") or hasattr(value, "state_dict")


def capture(value: Any) -> Any:
    """The state of `value` as tensors and plain data, for `torch.load(weights_only=True)`.

    The result may share memory with `value`.
    """
    if is_stateful(value):
        names = getattr(value, "_STATE", {})
        state = {name: capture(getattr(value, attribute)) for name, attribute in names.items()}
        if hasattr(value, "state_dict"):
            state["state_dict"] = capture(value.state_dict())
        return {_KIND: "object", **state}
    if isinstance(value, np.random.Generator):
        return {_KIND: "generator", "state": value.bit_generator.state}
    if isinstance(value, SharedFrames):
        return {_KIND: "frames", "parts": capture(value.distinct())}
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            raise InputError("a state of Python objects, such as an Option's own, cannot be saved")
        data = torch.from_numpy(
            np.require(value, requirements=["C", "W"]).reshape(-1).view(np.uint8)
        )
        return {
            _KIND: "array",
            "data": data,
            "dtype": dtype_to_descr(value.dtype),
            "aligned": value.dtype.isalignedstruct,
            "shape": value.shape,
        }
    if isinstance(value, deque):
        return {_KIND: "deque", "items": capture(list(value)), "maxlen": value.maxlen}
    if isinstance(value, dict):
        return {key: capture(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(capture, value))
    return value.item() if isinstance(value, np.generic) else value


def revive(state: Any, present: Any = None) -> Any:
    """The inverse of `capture`. It builds no objects, but restores the `present` one in place."""
    if isinstance(state, list | tuple):
        return type(state)(map(revive, state))
    if not isinstance(state, dict):
        return state
    match state.get(_KIND):
        case "object":
            if "state_dict" in state:
                present.load_state_dict(revive(state["state_dict"]))
            for name, attribute in getattr(present, "_STATE", {}).items():
                setattr(present, attribute, revive(state[name], getattr(present, attribute, None)))
            return present
        case "generator":
            generator = np.random.default_rng()
            generator.bit_generator.state = state["state"]
            return generator
        case "frames":
            return SharedFrames.of_distinct(*revive(state["parts"]))
        case "array":
            data, dtype = state["data"].numpy().tobytes(), descr_to_dtype(state["dtype"])
            if state["aligned"]:  # NumPy's description drops this, but to Numba it is another type
                dtype = np.dtype([(name, dtype[name]) for name in dtype.names or ()], align=True)
            return np.frombuffer(bytearray(data), dtype).reshape(state["shape"])
        case "deque":
            return deque(revive(state["items"]), state["maxlen"])
    own = present if isinstance(present, dict) else {}
    return {key: revive(part, own.get(key)) for key, part in state.items()}
