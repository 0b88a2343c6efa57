"""Settings that follow others, as `env.expert.goal` does with `${env.kwargs.goal}` in its file.

A run's `config.yaml` has only their values. Its `run.json` has the links, so that they still hold
when a command starts from the run and changes the setting that they follow.
"""

import re
from collections.abc import Mapping
from typing import Any

from experiments.config.keys import leaves
from experiments.runs.files import StoredRun

_REFERENCE = re.compile(r"\$\{([\w.]+)\}")  # to a key, and so not the call of a resolver


def links_in(unresolved: Mapping[str, Any]) -> dict[str, Any]:
    """The links of a plain config whose interpolations have not been worked out, by key."""
    return {key: value for key, value in leaves(unresolved) if _is_link(value)}


def links_of(run: StoredRun) -> dict[str, Any]:
    """A run's links, and nothing else that its `run.json` may hold in their place."""
    return links_in(stored) if isinstance(stored := run.header.get("links"), dict) else {}


def followed_keys(links: Mapping[str, Any]) -> set[str]:
    """The dotted keys that the links refer to."""
    found = set()
    for key, link in links.items():
        for name in _REFERENCE.findall(str(link)):
            up = len(name) - len(name.lstrip("."))  # `${.x}` is beside the key, `${..x}` above it
            found.add(".".join([*key.split(".")[:-up], name[up:]]))
    return found


def _is_link(value: Any) -> bool:
    rest, references = _REFERENCE.subn("", str(value))
    return references > 0 and "$" not in rest and "\\" not in rest
