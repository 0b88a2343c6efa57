"""Keeping the trials of a search comparable: the same settings, data and code for all of them."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from experiments.cli.launch import job_of
from experiments.cli.overrides import quoted_text
from experiments.cli.search_space import key_of
from experiments.config.keys import ABSENT, INCIDENTAL, PATHS, get, is_under, leaves, put
from experiments.config.plain import to_plain
from experiments.runs.files import StoredRun, file_digest
from hrl.errors import InputError

Inputs = dict[str, str]  # a hash for each thing that a trial has read, under its name in messages
Kept = dict[str, Any]  # settings by their dotted keys, with ... for one that is to be absent

_MODULE = "the module "
# The search has its own record of the rounds, since a user may train one of its trials further.
_NOT_KEPT = (*INCIDENTAL, "run", "model", "train.rounds", "discriminator.model")


def kind_of(overrides: Sequence[str], groups: Sequence[str]) -> tuple[str, ...]:
    """Those of a trial's overrides that give it other components or other data than another."""
    keys = {word: key_of(word) for word in overrides}
    return tuple(w for w, key in keys.items() if key in groups or is_under(key, ("data", *PATHS)))


def inputs_of(header: Mapping[str, Any], config: Mapping[str, Any] | None = None) -> Inputs:
    """What a run's header says that it has read, and the files that its `config` names now."""
    inputs = {f"{_MODULE}{name}": digest for name, digest in header["code"].items()}
    for part, files in header["data"].items():
        inputs[f"the {part} data"] = " ".join(one["sha256"] for one in files)
    if header["init"]:
        inputs["the file of init"] = header["init"]["sha256"]
    for key, file in _named_files(config) if config else ():
        inputs.setdefault(f"the file of {key}", file_digest(file))
    return inputs


def changed(then: Inputs, now: Inputs) -> str | None:
    """Name one input that differs, if any does."""
    return next((name for name in then if then[name] != now.get(name, then[name])), None)


def settings_to_keep(run: StoredRun, inputs: Inputs, composed: DictConfig) -> Kept:
    """Refuse to go on with a search, if the trial `run` could not be repeated today.

    Args:
        run: one of its trials.
        inputs: what that trial has read.
        composed: the config that the search's command would give that trial today.

    Returns:
        The trial's settings where defaults have changed since, and the splits that it filled in.
    """
    # Imported late, so that a wrong command line does not wait for torch.
    from experiments.training.resuming import reopen

    config, command_line = job_of(composed)
    own = (experiment := reopen(run, config, command_line)).config
    if own.env.target != config.env.target:
        raise InputError(f"cannot resume {run.folder} in another env; give the search's own line")
    kept = dict(_differences(to_plain(config), to_plain(own)))
    header = experiment.run_header("train")
    modules = (name.removeprefix(_MODULE) for name in inputs if name.startswith(_MODULE))
    header["code"] = {name: _module_digest(name) for name in modules}
    if name := changed(inputs, inputs_of(header, to_plain(own))):
        raise InputError(
            f"cannot resume {run.folder.parent}: {name} has changed since {run.folder}"
        )
    return kept


def with_kept(kept: Kept, config: dict[str, Any]) -> dict[str, Any]:
    for key, value in kept.items():
        put(config, key, ABSENT if value is ... else value)
    return config


def as_overrides(kept: Kept) -> list[str]:
    """What a user types to get these settings."""
    return [f"~{key}" if one is ... else f"++{key}={_as_typed(one)}" for key, one in kept.items()]


def _named_files(config: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    """The files that settings name, such as a column map or another run's weights."""
    inside = {
        "init": f"checkpoints/{config['checkpoint']}.pt",
        "discriminator.run": f"checkpoints/{get(config, 'discriminator.checkpoint')}.pt",
        "planner.from": "options.npz",
    }
    for key, value in leaves(config):
        if isinstance(value, str) and not is_under(key, INCIDENTAL):
            with suppress(OSError):  # such as text that is too long to be a name
                if (file := Path(value, inside.get(key, ""))).is_file():
                    yield key, file


def _module_digest(name: str) -> str:
    """Hash the file that an import would take, without running it. Empty if there is none."""
    top, *below = name.split(".")
    spec = PathFinder.find_spec(top, sys.path) or find_spec(top)
    for part in below:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return file_digest(Path(spec.origin)) if spec and spec.origin and spec.has_location else ""


def _differences(
    now: Mapping[str, Any], then: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for name in {**now, **then}:
        key, ours, theirs = f"{prefix}{name}", now.get(name, ...), then.get(name, ...)
        if _has_plain_keys(ours) and _has_plain_keys(theirs):
            yield from _differences(ours, theirs, f"{key}.")
        elif ours != theirs and not is_under(key, _NOT_KEPT):
            yield key, theirs


def _has_plain_keys(node: Any) -> bool:
    """Whether it is a mapping whose entries dotted keys can name."""
    return isinstance(node, dict) and all(isinstance(one, str) and "." not in one for one in node)


def _as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_as_typed(one)}" for name, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    if isinstance(value, str):
        return quoted_text(value)
    return repr(value) if isinstance(value, float) else json.dumps(value)
