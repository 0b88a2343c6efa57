"""`summarize_stored`: what stored demonstrations hold, found without their env."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hrl.demonstrations import formats
from hrl.demonstrations.expert_return import episode_returns
from hrl.errors import InputError
from hrl.runtime.frames import dense


def summarize_stored(path: Path) -> dict[str, Any]:
    """The format, the episodes' lengths, endings and returns, and each array's shape and range."""
    if not (episodes := formats.read(path)):
        raise InputError("expected at least one demonstration, got none")
    ticks = [len(one.acts) for one in episodes]
    terminated = sum(one.terminal for one in episodes)
    returns, doubt = episode_returns(episodes), episodes[0].doubt
    return {
        "format": formats.format_of(path),
        "episodes": len(episodes),
        "ticks": sum(ticks),
        "shortest": min(ticks),
        "longest": max(ticks),
        "terminated": terminated,
        "cut_off": len(episodes) - terminated,
        "with_return": len(returns),
        "return_mean": float(np.mean(returns)) if returns else None,
        "return_min": min(returns, default=None),
        "return_max": max(returns, default=None),
        **dict(_describe("observations", [one.obs for one in episodes])),
        **dict(_describe("actions", [one.acts for one in episodes])),
        **({"problem": doubt} if doubt else {}),
    }


def _describe(name: str, episodes: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Yield a line about each leaf. An episode is an array, or a list of nested values."""
    first = episodes[0][0] if isinstance(episodes[0], list) else None
    if isinstance(first, Mapping | tuple):
        for key in first if isinstance(first, Mapping) else range(len(first)):
            yield from _describe(f"{name}.{key}", [[tick[key] for tick in e] for e in episodes])
        return
    if getattr(episodes[0], "shape", ())[1:] == (0,):
        yield name, "none"
        return
    ends, odd = [], 0
    for episode in episodes:
        values = np.asarray(dense(episode))
        if values.dtype.kind not in "biuf":
            yield name, f"{values.dtype}, which are no numbers"
            return
        finite = values[np.isfinite(values)]
        ends += [float(finite.min()), float(finite.max())] if finite.size else []
        odd += values.size - finite.size
    text = f"{values.dtype} {values.shape[1:]}"
    text += f", from {min(ends):.4g} to {max(ends):.4g}" if ends else ""
    yield name, text + f", and {odd:,} values that are not finite" * bool(odd)
