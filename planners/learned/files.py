"""`save_options` and `load_options`: learned options as an `.npz` file, which runs no code."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.formats import Format
from hrl.trees import flat_space
from planners.labels import continuous_entries
from planners.learned.latent import LatentOptions
from planners.learned.networks import Weights
from planners.learned.vocabulary import Vocabulary


def _options_1_to_2(arrays: dict[str, Array]) -> dict[str, Array]:
    return arrays if "sequences" in arrays else Weights._field_defaults | arrays


FORMAT = Format("learned options", (_options_1_to_2,))
_DAMAGE = (OSError, EOFError, LookupError, TypeError, ValueError, NotImplementedError)

LearnedOptions = Vocabulary | LatentOptions


def arrays_of(options: LearnedOptions) -> dict[str, Array]:
    """All that makes these options what they are."""
    if isinstance(options, LatentOptions):
        arrays = options.networks.weights._asdict()
    else:
        lengths = np.array([len(one) for one in options.sequences])
        sequences = np.concatenate(options.sequences)
        arrays = {"sequences": sequences, "lengths": lengths, "units": options.units}
    return arrays | {"action_kind": _action_kind(options.action_space)}


def _action_kind(space: gym.Space[Any]) -> Array:
    """Whether any entry of an action is continuous, and the number of entries or of choices."""
    return np.array([np.any(continuous_entries(space)), gym.spaces.flatdim(space)], int)


def _in_words(kind: Array) -> str:
    return f"{'continuous' if kind[0] else 'discrete'} actions of size {kind[1]}"


def save_options(options: LearnedOptions, file: str | Path | IO[bytes]) -> None:
    """Write learned options.

    Args:
        options: from `fit_vocabulary`, `fit_manoeuvres` or `fit_latent`.
        file: a path that ends in `.npz`, or an open file.
    """
    np.savez(file, format_version=FORMAT.version, **arrays_of(options))  # type: ignore[arg-type]


def load_options(
    file: str | Path, observation_space: gym.Space[Any], action_space: gym.Space[Any]
) -> LearnedOptions:
    """Read learned options, for the env that they were found in or for another.

    Args:
        file: from `save_options`, or a run's `options.npz`.
        observation_space: the env's. Latent options need the same features as before.
        action_space: the env's. Its actions must mean the same as before.

    Raises:
        InputError: if the file is damaged, or the options do not fit the spaces.
    """
    arrays = read_arrays(Path(file))
    with _explaining(Path(file)):
        own, given = arrays.pop("action_kind"), _action_kind(flat_space(action_space))
        if not np.array_equal(own, given):
            raise InputError(
                f"the options are for {_in_words(own)}, but the env has {_in_words(given)}"
            )
        if "sequences" not in arrays:
            return LatentOptions(observation_space, action_space, Weights(**arrays))
        ends = arrays["lengths"].cumsum()[:-1]
        return Vocabulary(action_space, np.split(arrays["sequences"], ends), arrays["units"])


def read_arrays(file: Path) -> dict[str, Array]:
    """What `arrays_of` gave for the options in a file."""
    with _explaining(file), file.open("rb") as stream, np.load(stream) as stored:
        arrays = dict(stored)
        if not all(np.isfinite(one).all() for one in arrays.values()):
            raise ValueError("some of its numbers are not finite")
        return FORMAT.upgrade(arrays, arrays.pop("format_version").item())


@contextmanager
def _explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file} holds no sound options: {error}") from error
