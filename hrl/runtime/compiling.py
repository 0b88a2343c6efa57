"""The `kernel` decorator, which compiles a function with Numba and caches it on disk."""

import hashlib
import inspect
import itertools
import logging
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from enum import Enum
from functools import cache, partial
from numbers import Number
from typing import Any, TypeVar, overload

import numba
import numpy as np
from llvmlite import binding
from numba.core import event  # documented as Numba's "Event API"
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature

Function = TypeVar("Function", bound=Callable[..., Any])

_CONSTANT_TYPES = (Number, str, bytes, tuple, np.ndarray, np.generic, np.dtype)
# Each module's digest as it was loaded. Its file may have been edited since.
_DIGESTS: dict[str, str] = {}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# A use of Numba's internals: `_nrt=False` turns off the counting of references to arrays.
# With counting the driving kernels run half as fast, and no documented option avoids it.
# A Numba that no longer has the option gives the same results, only slower.
with suppress(AttributeError):
    if numba.core.cpu.CPUTargetOptions._nrt:
        _OPTIONS["_nrt"] = False


@overload
def kernel(function: Function) -> Function: ...
@overload
def kernel(*, inline: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, *, inline: bool = True) -> Any:
    """Compile a function with Numba. It releases the GIL, and is cached on disk.

    A kernel cannot allocate or return an array, because reference counting is off. Its caller
    passes in the outputs and any scratch space. It may call other kernels and Numba intrinsics,
    and use the constants that are defined or imported above it.

    Numba renews a cached kernel only when the kernel's own file changes. It names the cache file
    after the function, so we append a digest of the kernel's other ingredients to that name.
    Where Numba finds no folder to write to, each process compiles anew. A shared temporary folder
    would not be safe, since the cache holds pickles.

    Args:
        function: the function to compile.
        inline: whether its code is copied into the kernels that call it. That runs faster and
            takes longer to compile.
    """
    if function is None:
        return partial(kernel, inline=inline)
    _DIGESTS[function.__module__] = _digest(function.__module__)
    function.__qualname__ += f"_{_DIGESTS[function.__module__]}"
    compiled = numba.njit(forceinline=inline, **_OPTIONS)(function)
    try:
        compiled._cache = _CheckedCache(function)  # where `cache=True` puts Numba's own
    except RuntimeError:
        _warn_of_no_cache()
    return compiled


class _CheckedCache(FunctionCache):
    """Numba's cache, except that code for other types of arguments is never taken from it.

    Numba numbers a function's files without a lock. Two jobs that compile it at once for different
    types may both take the same number, and leave the index of one with the code of the other.
    That code would misread its arguments. Here it counts as a miss, and compiling replaces it.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        is_right = found is not None and found.signature.args == normalize_signature(sig)[0]
        return found if is_right else None


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "hrl cannot write to its own folder or to the user's cache folder, so each process "
        "compiles its kernels anew. To keep them, set NUMBA_CACHE_DIR to a folder of your own."
    )


def _digest(module: str) -> str:
    """A hash of all that Numba may compile into the kernels of a module.

    That is the module's source, the values of its constants, and the digests of our modules from
    which it takes kernels, intrinsics, named tuples or enums. Ordinary functions and classes
    cannot be compiled, so an edit to a file that supplies only those recompiles nothing.
    """
    packages = "hrl", "planners", module.partition(".")[0]
    parts: list[Any] = [_compiler(), inspect.getsource(sys.modules[module])]
    for name, value in vars(sys.modules[module]).items():
        if isinstance(value, _CONSTANT_TYPES) and not name.startswith("__"):
            parts.append(value)
        elif (home := _defining_module(value)) != module and home.partition(".")[0] in packages:
            parts.append(_DIGESTS.get(home) or _DIGESTS.setdefault(home, _digest(home)))
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


@cache
def _compiler() -> list[Any]:
    """Numba's version and options, and the processor that it compiles for.

    Numba does not lock its cache. So machines that share one, such as a cluster's nodes, must not
    share its file names, or one of them may load code with instructions that it lacks.
    """
    host = [binding.get_process_triple(), binding.get_host_cpu_name()]
    with suppress(RuntimeError):  # LLVM cannot list them on every system
        host.append(binding.get_host_cpu_features().flatten())
    chosen = [getattr(numba.config, name) for name in ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX")]
    return [numba.__version__, _OPTIONS, host, chosen]


def _defining_module(value: Any) -> str:
    """The name of the module that a global comes from, or "" if no kernel can use the global."""
    if inspect.ismodule(value):
        return "" if hasattr(value, "__path__") else value.__name__  # a package may import us
    if inspect.isfunction(value) or (
        isinstance(value, type) and not issubclass(value, tuple | Enum)
    ):
        return ""
    return getattr(value, "__module__", None) or ""


def while_compiling(notify: Callable[[int], None]) -> AbstractContextManager[None]:
    """A context in which `notify` is called whenever a function is not found in the cache.

    It gets the number of those that have been compiled before.
    """
    numbers = itertools.count()

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            notify(next(numbers))

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
