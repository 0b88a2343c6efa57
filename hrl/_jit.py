"""The decorator that compiles every kernel of the project."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_digests: dict[str, str] = {}


def kernel(function: Function) -> Function:
    """Compile `function` with Numba, cached on disk and free of the GIL.

    Kernels cannot allocate: callers pass in outputs and scratch space. That spares the reference
    counting which Numba otherwise does each time one kernel hands an array to another.

    Numba's cache notices an edit to a kernel's own file only. The cache's file name comes from
    the function's name, so a digest of the modules whose kernels it can call is appended to that.
    """
    module = function.__module__
    if module not in _digests:
        imported = {
            value.py_func.__module__
            for value in function.__globals__.values()
            if isinstance(value, numba.core.dispatcher.Dispatcher)
        }
        digest = hashlib.sha256(Path(inspect.getfile(function)).read_bytes())
        for name in sorted(imported & _digests.keys()):
            digest.update(_digests[name].encode())
        _digests[module] = digest.hexdigest()[:8]
    function.__qualname__ += f"_{_digests[module]}"
    options: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
    options |= {"_nrt": False, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))
