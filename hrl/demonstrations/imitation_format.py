"""The folder format of demonstrations.

It is the `imitation` library's: a Hugging Face dataset of Arrow IPC streams with a row a
trajectory. `hrl.json` adds our format's version and the spaces.
"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pyarrow as pa

from hrl.demonstrations.time_limits import TRUNCATED
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_vacant
from hrl.runtime.formats import Format
from hrl.runtime.frames import is_stack, shared
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, flat_space
from hrl.trees.layout import Fields, Items, Node

FORMAT = Format("demonstrations")
_DATA_FILE = "data-00000-of-00001.arrow"


class StoredTrajectory(NamedTuple):
    """A row of a folder, not yet checked.

    Attributes:
        infos: the last tick's alone, as JSON text.
        is_ours: this project wrote it, and not `imitation`.
    """

    obs: Array
    acts: Array
    terminal: bool
    rewards: Array | None
    infos: list[str]
    is_ours: bool


def describe(space: gym.Space[Any]) -> dict[str, Any]:
    """A space as JSON, in the same words under every version of Gymnasium."""
    space = flat_space(space)
    base = next(kind for kind in type(space).__mro__ if kind.__module__.startswith("gymnasium"))
    description: dict[str, Any] = {"type": base.__name__, "shape": list(space.shape or ())}
    for name in ("n", "nvec", "start", "low", "high"):
        if hasattr(space, name):
            values = np.ravel(getattr(space, name))
            uniform = (values == values[0]).all()
            description[name] = " ".join(f"{v:.6g}" for v in (values[:1] if uniform else values))
    if isinstance(space, TreeBox):
        description["tree"] = _structure(space.layout)
    return description


def _structure(node: Node) -> Any:
    if isinstance(node, Fields):
        return [[str(key), _structure(part)] for key, (part, _) in node.parts.items()]
    if isinstance(node, Items):
        return {"max_len": node.max_len, "item": _structure(node.item)}
    return describe(node.space)


def check_same(what: str, expected: gym.Space[Any], stored: dict[str, Any]) -> None:
    if describe(expected) != stored:
        raise InputError(
            f"expected demonstrations with the env's {what} space {describe(expected)}, "
            f"got {stored}"
        )


def write(
    folder: Path,
    trajectories: Sequence[Trajectory],
    observation_space: gym.Space[Any],
    action_space: gym.Space[Any],
) -> None:
    check_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    has_rewards = all(one.rewards is not None for one in trajectories)
    first = trajectories[0].obs
    # The format holds every stack of frames whole, and compression takes the copies out again.
    packing = pa.ipc.IpcWriteOptions(
        compression="zstd" if is_stack(first.shape[1:], first.dtype) else None
    )
    schema = _row(trajectories[0], has_rewards).schema
    with pa.ipc.new_stream(folder / _DATA_FILE, schema, options=packing) as stream:
        for one in trajectories:
            stream.write_batch(_row(one, has_rewards))
    with (folder / _DATA_FILE).open("rb") as data:
        fingerprint = hashlib.file_digest(data, "sha256").hexdigest()[:16]
    documents = {
        "hrl.json": {
            "format_version": FORMAT.version,
            "observation_space": describe(observation_space),
            "action_space": describe(action_space),
        },
        "dataset_info.json": {"citation": "", "description": "", "homepage": "", "license": ""},
        "state.json": {
            "_data_files": [{"filename": _DATA_FILE}],
            "_fingerprint": fingerprint,
            "_format_columns": None,
            "_format_kwargs": {},
            "_format_type": None,
            "_output_all_columns": False,
            "_split": None,
        },
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document, indent=2) + "\n")


def read(
    folder: Path, observation_space: gym.Space[Any], action_space: gym.Space[Any]
) -> list[StoredTrajectory]:
    if not (folder / "state.json").is_file():
        raise InputError("expected a folder of demonstrations, got no state.json there")
    try:
        if ours := (folder / "hrl.json").exists():
            header = json.loads((folder / "hrl.json").read_text())
            header = FORMAT.upgrade(header, header["format_version"])
            check_same("observation", observation_space, header["observation_space"])
            check_same("action", action_space, header["action_space"])
        trajectories = []
        for entry in json.loads((folder / "state.json").read_text())["_data_files"]:
            with pa.ipc.open_stream(folder / Path(entry["filename"]).name) as stream:
                for batch in stream:
                    trajectories += [_stored(batch, row, ours) for row in range(len(batch))]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"the demonstrations are damaged: {error!r}") from error
    return trajectories


def _row(trajectory: Trajectory, with_rewards: bool) -> pa.RecordBatch:
    columns = {
        "obs": _nest(trajectory.obs),
        "acts": _nest(trajectory.acts),
        "infos": pa.array([["{}"] * (len(trajectory) - 1) + [_info(trajectory.terminal)]]),
        "terminal": pa.array([trajectory.terminal]),
    }
    if with_rewards:
        columns["rews"] = _nest(np.asarray(trajectory.rewards, np.float64))
    return pa.RecordBatch.from_pydict(columns)


def _stored(batch: pa.RecordBatch, row: int, ours: bool) -> StoredTrajectory:
    rewards = _unnest(batch["rews"][row].values) if "rews" in batch.schema.names else None
    obs, acts = (_unnest(batch[name][row].values) for name in ("obs", "acts"))
    terminal, infos = batch["terminal"][row].as_py(), []
    if ours:  # where `terminal` has always meant terminated
        infos = [_info(terminal)]
    elif "infos" in batch.schema.names and (cell := batch["infos"][row].values) is not None:
        infos = cell[-1:].to_pylist()
    return StoredTrajectory(shared(obs), acts, terminal, rewards, infos, ours)


def _info(terminal: bool) -> str:
    """The last tick's, from which a copy that `imitation` saves can be read without doubt."""
    return json.dumps({TRUNCATED: not terminal})


def _nest(values: Array) -> pa.Array:
    """An array as one cell of nested lists."""
    nested = pa.array(values.ravel())
    for size in reversed(values.shape):
        offsets = np.arange(0, len(nested) + 1, size, dtype=np.int32)
        nested = pa.ListArray.from_arrays(offsets, nested)
    return nested


def _unnest(nested: pa.Array) -> Array:
    shape = [len(nested)]
    while hasattr(nested.type, "value_type"):
        sizes = np.unique(nested.value_lengths())
        if len(sizes) != 1:
            raise InputError(f"expected arrays of one shape, got lengths {sizes.tolist()}")
        shape.append(int(sizes[0]))
        nested = nested.flatten()
    if not pa.types.is_primitive(nested.type):
        raise InputError(f"expected arrays of numbers, got {nested.type}")
    return nested.to_numpy(zero_copy_only=False).reshape(shape).copy()
