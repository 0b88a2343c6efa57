"""`was_tested_on_seen_data`: whether a stored run's policy had learned from its test recordings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from experiments.config.keys import get
from experiments.runs.files import StoredRun, read_run
from hrl.errors import InputError

# Recordings may share a map or a column map, and have equal companions, such as no pedestrians.
_NO_TRACKS = (".osm", ".yaml", ".yml", ".json", "pedestrian_", "recordingmeta", "tracksmeta")
_WARNINGS = re.compile("not a test on unseen data|in data.test is a copy of")


def was_tested_on_seen_data(run: StoredRun) -> bool:
    """Whether the run, or one on which it builds, was trained or validated on a test recording.

    The files' hashes tell. So does a warning of the time, when the files' content was at hand.
    """
    return any(map(_WARNINGS.search, run.header.get("warnings") or ())) or any(
        _share_a_recording(run, trained, split)
        for trained in _trainings(run)
        for split in ("train", "val")
    )


def _trainings(run: StoredRun, seen: frozenset[Path] = frozenset()) -> Iterator[StoredRun]:
    """The run and all whose weights, options or frozen reward went into it."""
    for one in run.lineage():
        if not one.is_evaluation:
            yield one
        # Of a frozen reward's run, only the folder is stored.
        if (folder := get(one.config, "discriminator.run")) and Path(folder) not in seen:
            with suppress(InputError):
                yield from _trainings(read_run(Path(folder)), seen | {Path(folder)})


def _share_a_recording(tested: StoredRun, trained: StoredRun, split: str) -> bool:
    ours, theirs = _track_files(tested, "test"), _track_files(trained, split)
    numbers = _numbers(tested, "test"), _numbers(trained, split)
    if not ours and not theirs:
        seeds = [get(one.config, "data.synthetic.seed") for one in (tested, trained)]
        return seeds[0] is not None and seeds[0] == seeds[1] and _overlap(*numbers)
    # A file of cases holds many recordings, so the splits may share it and none of those.
    has_cases = any(
        sum(map(len, lists)) > len(files)
        for lists, files in zip(numbers, (ours, theirs), strict=True)
    )
    twins = [(a, b) for a, digest in ours for b, other in theirs if digest == other]
    return any((a != b and not has_cases) or _overlap(*numbers) for a, b in twins)


def _track_files(run: StoredRun, split: str) -> list[tuple[str, str]]:
    """The name and the hash of each."""
    files = ((one["file"], one["sha256"]) for one in run.header["data"].get(split, ()))
    return [one for one in files if not any(part in one[0].lower() for part in _NO_TRACKS)]


def _numbers(run: StoredRun, split: str) -> list[set[Any]]:
    """The recording numbers of a split, a set for each location."""
    given = run.config["data"].get(split) or []
    is_nested = any(isinstance(one, list) for one in given)
    return [set(np.ravel(one).tolist()) for one in (given if is_nested else [given])]


def _overlap(ours: list[set[Any]], theirs: list[set[Any]]) -> bool:
    if len(ours) != len(theirs):  # then the locations cannot be matched
        ours, theirs = [set().union(*ours)], [set().union(*theirs)]
    return any(a & b for a, b in zip(ours, theirs, strict=True))
