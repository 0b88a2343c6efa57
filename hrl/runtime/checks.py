"""Checks of users' arguments. Each raises an `InputError` that names the argument and the cause."""

import importlib
import math
import re
from collections.abc import Collection
from importlib.metadata import requires
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType

import psutil

from hrl.errors import InputError

LOCK_FILE = ".hrl-lock"


def check_range(name: str, value: float, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a finite number from `low` to `high`, both included."""
    if isinstance(value, Real) and math.isfinite(value) and low <= value <= high:
        return
    if math.isfinite(high):
        wanted = f"between {low:g} and {high:g}"
    else:
        wanted = f"a number of at least {low:g}" if math.isfinite(low) else "a finite number"
    raise InputError(f"{name} must be {wanted}, got {value!r}")


def check_positive(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number above 0, got {value!r}")


def check_count(name: str, value: int, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, got {value!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def check_fits_memory(name: str, nbytes: float) -> None:
    """Refuse a setting that needs more bytes than the machine has physical memory.

    `name` is the setting as the user knows it, such as "buffer_size=10000000000".
    """
    total = psutil.virtual_memory().total
    if nbytes > total:
        raise InputError(
            f"{name} would need {nbytes / 2**30:,.1f} GiB of memory, and this machine has "
            f"{total / 2**30:,.1f} GiB; choose a smaller value"
        )


def check_vacant(folder: Path) -> None:
    """Refuse to write where something would be overwritten."""
    if folder.exists() and not (folder.is_dir() and all(map(is_lock, folder.iterdir()))):
        raise InputError(f"{folder} exists and is not an empty folder; name another")


def is_lock(file: Path) -> bool:
    """Whether this is a folder's lock, or like the empty `.lock` of a release 1 that was killed."""
    if file.name == ".lock":
        return file.is_file() and not file.stat().st_size
    return file.name == LOCK_FILE and file.exists()


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        marked = re.compile(rf'(.*); extra == "{extra}"')
        needed = [f"'{found[1]}'" for one in requires("hrl") or () if (found := marked.match(one))]
        raise InputError(
            f"{error.name} is not installed. It comes with the extra {extra}: run "
            f"pip install '.[{extra}]' in hrl's checkout, or pip install {' '.join(needed)}"
        ) from error
