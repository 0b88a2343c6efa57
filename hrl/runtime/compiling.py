"""The decorator that compiles every kernel of the project."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OWN_IMPORT = re.compile(r"^from ((?:hrl|planners)[\w.]*) import", re.MULTILINE)


@overload
def kernel(function: Function) -> Function: ...
@overload
def kernel(*, inline: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, *, inline: bool = True) -> Any:
    """Compile `function` with Numba, cached on disk and free of the GIL.

    Kernels cannot allocate: callers pass in outputs and scratch space. That spares the reference
    counting which Numba otherwise does each time one kernel hands an array to another. A kernel
    is copied into those that call it, unless `inline` is false, which compiles sooner.

    Numba's cache notices an edit to a kernel's own file only. The cache's file name comes from
    the function's name, so a digest of its module and of all that this imports is appended to that.
    Where Numba finds no folder to write to, each process compiles anew. A shared temporary folder
    would not be safe, since the cache holds pickles.
    """
    if function is None:
        return partial(kernel, inline=inline)
    function.__qualname__ += f"_{_digest(function.__module__)}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    options |= {"_nrt": False, "forceinline": inline, "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
    _warn_of_no_cache()
    return numba.njit(**options)(function)


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "hrl cannot write to its own folder or to the user's cache folder, so each process "
        "compiles its kernels anew. To keep them, set NUMBA_CACHE_DIR to a folder of your own."
    )


@cache
def _digest(module: str) -> str:
    if hasattr(sys.modules[module], "__path__"):
        return ""  # a package may import the module that imports it
    source = Path(str(sys.modules[module].__file__)).read_text("utf-8")
    imported = [_digest(name) for name in _OWN_IMPORT.findall(source)]
    # With the version, environments that share a checkout do not overwrite each other's cache.
    return hashlib.sha256("".join([numba.__version__, source, *imported]).encode()).hexdigest()[:8]


@contextmanager
def on_first_compile(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` once, when a kernel is not found in the cache."""

    class Listener(event.Listener):
        has_told = False

        def on_start(self, _: Any) -> None:
            if not self.has_told:
                self.has_told = True
                tell()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
