"""Reads and writes local Minari data sets, with the `minari` library."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.demonstrations.imitation_format import StoredTrajectory
from hrl.demonstrations.time_limits import TRUNCATED
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant, import_extra
from hrl.runtime.frames import dense
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, unbatch

METADATA = "data/metadata.json"
_NO_REWARDS = "hrl_has_no_rewards"  # Minari needs rewards, so zeros then stand for them


def read(folder: Path) -> list[StoredTrajectory]:
    """Read the episodes of the data set in `folder`. No env is made, and nothing is downloaded."""
    minari = import_extra("minari", "minari")
    try:
        metadata = json.loads((folder / METADATA).read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():
            # Minari would make the env that the file names, which can import any module.
            raise InputError("this Minari data set does not store its spaces; save it anew")
        episodes = minari.MinariDataset(folder / "data").iterate_episodes()
        return [_trajectory(one, not metadata.get(_NO_REWARDS)) for one in episodes]
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise InputError(f"minari cannot read this data set: {error!r}") from error


def write(
    folder: Path,
    trajectories: Sequence[Trajectory],
    observation_space: gym.Space[Any],
    action_space: gym.Space[Any],
    name: str,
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

    check_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    storage = minari.dataset.minari_storage.MinariStorage.new(
        folder / "data", *trees, jpeg_encoding=False
    )
    storage.update_episodes(map(episode, trajectories))
    name = re.sub(r"[^-\w]", "_", name)
    metadata = {
        "dataset_id": name if re.search(r".-v\d+$", name) else f"{name}-v0",
        "minari_version": minari.__version__,
        _NO_REWARDS: any(one.rewards is None for one in trajectories),
    }
    storage.update_metadata(metadata | {"dataset_size": storage.get_size()})


def _trajectory(episode: Any, has_rewards: bool) -> StoredTrajectory:
    terminal = bool(episode.terminations[-1])
    obs, acts = (
        values if isinstance(values, np.ndarray) else unbatch(values)
        for values in (episode.observations, episode.actions)
    )
    rewards, infos = episode.rewards if has_rewards else None, [json.dumps({TRUNCATED: False})]
    return StoredTrajectory(obs, acts, terminal, rewards, infos, False)  # type: ignore[arg-type]
