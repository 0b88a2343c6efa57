"""Reads and writes folders of demonstrations in the `imitation` library's format.

That is a Hugging Face dataset: Arrow IPC streams with one row for each trajectory. Our folders also
have `hrl.json`, with the version of our format and the spaces.
"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pyarrow as pa

from hrl.demonstrations.stored import LACKS_FINAL_OBS, StoredTrajectory
from hrl.demonstrations.time_limits import TRUNCATED, checked_terminal, with_ending
from hrl.errors import InputError, errors_about
from hrl.protocols import Array
from hrl.runtime.formats import Format
from hrl.runtime.frames import is_stack, shared
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, flat_space
from hrl.trees.layout import Fields, Items, Node

FORMAT = Format("demonstrations")
_DATA_FILE = "data-00000-of-00001.arrow"


def describe_space(space: gym.Space[Any]) -> dict[str, Any]:
    """Describe a space as JSON, in the same way under every version of Gymnasium."""
    space = flat_space(space)
    base = next(kind for kind in type(space).__mro__ if kind.__module__.startswith("gymnasium"))
    description: dict[str, Any] = {"type": base.__name__, "shape": list(space.shape or ())}
    for name in ("n", "nvec", "start", "low", "high"):
        if hasattr(space, name):
            values = np.ravel(getattr(space, name))
            uniform = (values == values[0]).all()
            description[name] = " ".join(f"{v:.6g}" for v in (values[:1] if uniform else values))
    if isinstance(space, TreeBox):
        description["tree"] = _describe_layout(space.layout)
    return description


def _describe_layout(node: Node) -> Any:
    if isinstance(node, Fields):
        return [[str(key), _describe_layout(part)] for key, (part, _) in node.parts.items()]
    if isinstance(node, Items):
        return {"max_len": node.max_len, "item": _describe_layout(node.item)}
    return describe_space(node.space)


def check_same_space(what: str, expected: gym.Space[Any], stored: dict[str, Any]) -> None:
    """Raise an `InputError` unless `stored` is the description of the space `expected`."""
    if (own := describe_space(expected)) != stored:
        raise InputError(f"expected demonstrations with the env's {what} space {own}, got {stored}")


def write(
    folder: Path,
    trajectories: Sequence[Trajectory],
    observation_space: gym.Space[Any],
    action_space: gym.Space[Any],
    lacks_final_obs: bool = False,
) -> None:
    """Write trajectories into an empty folder."""
    has_rewards = all(one.rewards is not None for one in trajectories)
    first = trajectories[0].obs
    # The format holds every stack of frames whole, and compression takes the copies out again.
    compression = "zstd" if is_stack(first.shape[1:], first.dtype) else None
    options = pa.ipc.IpcWriteOptions(compression=compression)
    schema = _to_row(trajectories[0], has_rewards).schema
    with pa.ipc.new_stream(folder / _DATA_FILE, schema, options=options) as stream:
        for one in trajectories:
            stream.write_batch(_to_row(one, has_rewards))
    with (folder / _DATA_FILE).open("rb") as data:
        fingerprint = hashlib.file_digest(data, "sha256").hexdigest()[:16]
    documents = {
        "hrl.json": {
            "format_version": FORMAT.version,
            "observation_space": describe_space(observation_space),
            "action_space": describe_space(action_space),
            **({LACKS_FINAL_OBS: True} if lacks_final_obs else {}),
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


def read(folder: Path, *spaces: gym.Space[Any]) -> list[StoredTrajectory]:
    """Read a folder's trajectories. If it records its spaces, they must equal any that are given.

    `spaces` are the observation space and the action space, or neither.
    """
    if not (folder / "state.json").is_file():
        raise InputError("expected a folder of demonstrations, got no state.json there")
    try:
        header = {}
        if saved_by_hrl := (folder / "hrl.json").exists():
            header = json.loads((folder / "hrl.json").read_bytes())
            header = FORMAT.upgrade(header, header["format_version"])
            for what, space in zip(("observation", "action"), spaces, strict=False):
                check_same_space(what, space, header[f"{what}_space"])
        trajectories = list[StoredTrajectory]()
        for entry in json.loads((folder / "state.json").read_bytes())["_data_files"]:
            with pa.ipc.open_stream(folder / Path(entry["filename"]).name) as stream:
                for batch in stream:
                    for row in range(len(batch)):
                        with errors_about(f"trajectory {len(trajectories)}"):
                            trajectories.append(_from_row(batch, row, saved_by_hrl))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"the demonstrations are damaged: {error!r}") from error
    lacks = bool(header.get(LACKS_FINAL_OBS))
    return [one._replace(lacks_final_obs=lacks and one.terminal) for one in trajectories]


def _to_row(trajectory: Trajectory, with_rewards: bool) -> pa.RecordBatch:
    last_info = json.dumps({TRUNCATED: not trajectory.terminal})
    columns = {
        "obs": _nest(trajectory.obs),
        "acts": _nest(trajectory.acts),
        "infos": pa.array([["{}"] * (len(trajectory) - 1) + [last_info]]),
        "terminal": pa.array([trajectory.terminal]),
    }
    if with_rewards:
        columns["rews"] = _nest(np.asarray(trajectory.rewards, np.float64))
    return pa.RecordBatch.from_pydict(columns)


def _from_row(batch: pa.RecordBatch, row: int, saved_by_hrl: bool) -> StoredTrajectory:
    rewards = _unnest(batch["rews"][row].values) if "rews" in batch.schema.names else None
    obs, acts = (_unnest(batch[name][row].values) for name in ("obs", "acts"))
    terminal = checked_terminal(batch["terminal"][row].as_py())
    stored = StoredTrajectory(shared(obs), acts, terminal, rewards, saved_by_hrl=saved_by_hrl)
    if saved_by_hrl:  # in our files, `terminal` always means terminated
        return stored
    infos = batch["infos"][row].values if "infos" in batch.schema.names else None
    return with_ending(stored, None if infos is None else infos[-1:].to_pylist())


def _nest(values: Array) -> pa.Array:
    """Turn an array into one Arrow cell of nested lists."""
    nested = pa.array(values.ravel())
    for size in reversed(values.shape):
        offsets = np.arange(0, len(nested) + 1, size, dtype=np.int32)
        nested = pa.ListArray.from_arrays(offsets, nested)
    return nested


def _unnest(nested: pa.Array) -> Array:
    """Turn the values of an Arrow cell of nested lists into an array."""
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
