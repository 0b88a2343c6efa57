"""Config keys: which of them change no result, which name files, and access by dotted name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# They change no result, so they do not set runs apart and may differ on resuming.
INCIDENTAL = (
    *("out", "threads", "device", "report", "video", "output", "resume", "trust"),
    *("runs", "against", "audit", "bench", "imitation_python"),
    *("train.save_every", "env.workers", "env.save_frames"),
)

# They name files or folders, which are made absolute.
PATHS = (
    *("out", "run", "model", "vec_normalize", "demos", "audit.demos"),
    *("data.path", "data.map", "data.columns", "discriminator.run"),
)

ABSENT: Any = object()


def leaves(node: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no mapping, with its dotted key."""
    for name, value in node.items():
        key = f"{prefix}{name}"
        yield from leaves(value, f"{key}.") if isinstance(value, dict) else [(key, value)]


def is_under(key: str, parents: Iterable[str]) -> bool:
    """Whether a dotted key is one of `parents`, or lies below one."""
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def get(node: Any, key: str, default: Any = None) -> Any:
    for name in key.split("."):
        if not isinstance(node, dict) or name not in node:
            return default
        node = node[name]
    return node


def put(node: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key, or with `ABSENT` remove it."""
    *parents, last = key.split(".")
    for name in parents:
        if not isinstance(node.get(name), dict):
            if value is ABSENT:
                return
            node[name] = {}
        node = node[name]
    if value is ABSENT:
        node.pop(last, None)
    else:
        node[last] = value
