"""Reads and writes local Minari data sets, with the `minari` library."""

import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.demonstrations.stored import LACKS_FINAL_OBS, StoredTrajectory, filling
from hrl.errors import InputError
from hrl.runtime.checks import import_extra
from hrl.runtime.frames import dense
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, unbatch

METADATA = "data/metadata.json"
_NO_REWARDS = "hrl_has_no_rewards"  # Minari needs rewards, so zeros then stand for them
_LOSSY = (
    "its images are stored as JPEG, and a discriminator would tell them from the env's by their "
    "artefacts alone; record them anew with Minari's jpeg_encoding=False"
)


def read(folder: Path) -> list[StoredTrajectory]:
    """Read the episodes of the data set in `folder`. No env is made, and nothing is downloaded."""
    minari = import_extra("minari", "minari")
    try:
        metadata = json.loads((folder / METADATA).read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():
            # Minari would make the env that the file names, which can import any module.
            raise InputError("this Minari data set does not store its spaces; save it anew")
        data = minari.MinariDataset(folder / "data")
        leaves = _leaves(gym.spaces.Tuple([data.observation_space, data.action_space]))
        has_images = any(map(minari.dataset.minari_storage.is_image_space, leaves))
        doubt = _LOSSY if has_images and data.storage.jpeg_encoding else None
        return [_trajectory(one, metadata, doubt) for one in data.iterate_episodes()]
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise InputError(f"minari cannot read this data set: {error!r}") from error


def id_for(folder: Path) -> str:
    """A data set's id: its place in Minari's own folder, or elsewhere just its folder's name."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    folder = folder.resolve()
    return folder.relative_to(root).as_posix() if root in folder.parents else folder.name


def write(
    folder: Path,
    trajectories: Sequence[Trajectory],
    observation_space: gym.Space[Any],
    action_space: gym.Space[Any],
    name: str,
    lacks_final_obs: bool,
) -> None:
    """Write a data set into a folder that is new or empty. `name` is made into its id."""
    minari, collector = (import_extra(m, "minari") for m in ("minari", "minari.data_collector"))
    spaces = observation_space, action_space
    trees = [space.tree if isinstance(space, TreeBox) else space for space in spaces]
    try:
        for tree in trees:
            minari.serialization.serialize_space(tree)
    except NotImplementedError:
        raise InputError(f"Minari cannot hold the space {tree}; use the default format") from None
    name = re.sub(r"[^-\w/]", "_", name)
    name = name if re.search(r"[^/]-v\d+$", name) else f"{name}-v0"
    try:
        minari.dataset.minari_dataset.parse_dataset_id(name)
    except (ValueError, TypeError):
        raise InputError(f"Minari takes no id {name}; expected NAMESPACE/NAME-v0") from None

    def episode(one: Trajectory) -> Any:
        is_last = np.arange(len(one)) == len(one) - 1
        obs, acts = (
            space.split(dense(rows)) if isinstance(space, TreeBox) else dense(rows)
            for space, rows in zip(spaces, (one.obs, one.acts), strict=True)
        )
        return collector.EpisodeBuffer(
            observations=obs,
            actions=acts,
            rewards=np.zeros(len(one)) if one.rewards is None else one.rewards,
            terminations=is_last & one.terminal,
            truncations=is_last & (not one.terminal),
        )

    with filling(folder):
        storage = minari.dataset.minari_storage.MinariStorage.new(
            folder.absolute() / "data", *trees, jpeg_encoding=False
        )
        with _HeldErrors(storage._file_path, "r+") as file:
            storage._file_path = file  # h5py takes a file object in place of a path
            storage.update_episodes(map(episode, takewhile(lambda _: not file.error, trajectories)))
        storage.update_metadata(
            {
                "dataset_id": name,
                "minari_version": minari.__version__,
                _NO_REWARDS: any(one.rewards is None for one in trajectories),
                LACKS_FINAL_OBS: lacks_final_obs,
            }
        )


class _HeldErrors(io.FileIO):
    """A file that hides a failed write, and raises its error only when it is closed.

    The HDF5 library crashes the process when it cannot write a file that it has to close.
    """

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0

    def __exit__(self, *exception: Any) -> None:
        self.close()
        if self.error:
            raise self.error from None


def _leaves(space: gym.Space[Any]) -> Iterator[gym.Space[Any]]:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        for part in space.values() if isinstance(space, gym.spaces.Dict) else space:
            yield from _leaves(part)
    else:
        yield space


def _trajectory(episode: Any, metadata: dict[str, Any], doubt: str | None) -> StoredTrajectory:
    # An episode that has gone on after such a flag was not ended by it.
    terminal = bool(episode.terminations[-1] and not episode.terminations[:-1].any())
    obs, acts = (
        values if isinstance(values, np.ndarray) else unbatch(values)
        for values in (episode.observations, episode.actions)
    )
    return StoredTrajectory(
        obs,  # type: ignore[arg-type]
        acts,  # type: ignore[arg-type]
        terminal,
        None if metadata.get(_NO_REWARDS) else episode.rewards,
        lacks_final_obs=terminal and bool(metadata.get(LACKS_FINAL_OBS)),
        doubt=doubt,
    )
