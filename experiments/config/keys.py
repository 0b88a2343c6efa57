"""Dotted keys, such as `train.rounds`, in a config that is plain data.

The code that compares, checks and edits stored configs uses these. It treats all keys alike.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# These keys change no result, so they do not tell runs apart and may differ on resuming.
INCIDENTAL = (
    *("out", "threads", "device", "report", "video", "output", "resume", "trust"),
    *("runs", "against", "audit", "bench", "imitation_python", "episodes", "what_if"),
    *("name", "tracker", "test", "trajectories", "decisions", "demos_format", "search", "table"),
    *("train.save_every", "env.workers", "env.save_frames"),
)

# These keys name files or folders, which are made absolute.
PATHS = (
    *("out", "run", "init", "model", "vec_normalize", "demos", "audit.demos", "audit.weights"),
    *("data.path", "data.map", "data.columns", "discriminator.run", "planner.from"),
    "env.traffic",
)

ABSENT: Any = object()  # stands for a key that is not there


def leaves(node: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of everything in `node` that is not a mapping."""
    for name, value in node.items():
        key = f"{prefix}{name}"
        yield from leaves(value, f"{key}.") if isinstance(value, dict) else [(key, value)]


def is_under(key: str, parents: Iterable[str]) -> bool:
    """Whether a dotted key is one of `parents`, or lies below one."""
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def get(node: Any, key: str, default: Any = None) -> Any:
    """Return the value of a dotted key, or `default` if it is not there."""
    for name in key.split("."):
        if not isinstance(node, dict) or name not in node:
            return default
        node = node[name]
    return node


def put(node: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. The value `ABSENT` removes it."""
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
