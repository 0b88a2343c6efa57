"""`ingredients`: a hash of the code, the libraries and the data from which a job's figures come."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path

import yaml

from experiments.config.keys import PATHS
from experiments.runs.files import file_digest
from hrl.driving.recordings import find_map

_PACKAGES = ("hrl", "hrl.conf", "planners", "discriminators", "experiments")


def ingredients(arguments: Sequence[str], data: Path) -> str:
    """Hash our code, the libraries' versions, and the data that overrides name, with its map.

    Args:
        arguments: the words of the job's command line.
        data: the folder in which their relative paths start.
    """
    named_data: list[Path] = []
    for key, _, value in (word.partition("=") for word in arguments):
        if key in PATHS:
            named = yaml.safe_load(value) if value.startswith("[") else [value]
            named_data += [data / str(one) for one in named]
    roots = [*(Path(str(files(package))) for package in _PACKAGES), *named_data]
    roots += [found for one in named_data if one.exists() and (found := find_map(one))]
    parts = [_libraries(), *(list(_contents(root)) for root in roots)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _contents(root: Path) -> Iterator[tuple[str, str]]:
    for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
        if file.is_file() and "__pycache__" not in file.parts:
            yield file.relative_to(root).as_posix(), file_digest(file)


@cache
def _libraries() -> list[tuple[str, str]]:
    return sorted((one.name, one.version) for one in distributions())
