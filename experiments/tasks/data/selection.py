"""Choosing the recordings of each split, with warnings if they make a poor or leaky test."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.config.schema.envs import DataConfig
from experiments.console import say
from experiments.runs.files import StoredRun, file_digest
from experiments.tasks.data.leakage import Locations, used_by
from experiments.tasks.data.locations import Source, Synthesize, find_locations
from experiments.tasks.data.splits import Numbers, fill_splits
from hrl.driving.recordings import synthetic_roundabout

_USES = {"train": "trained on", "val": "validated on"}
_FEW_VEHICLES, _SMALL_SHARE = 100, 0.1


class Chosen(NamedTuple):
    """The recordings of the splits that a command needs.

    Attributes:
        locations: every recording that `data.path` holds.
        numbers: each split's recording numbers, a list for each location.
        sources: each split's recordings, ready to load.
        settled: values for the `data` keys that would make this very choice again.
    """

    locations: Locations
    numbers: dict[str, Numbers]
    sources: dict[str, list[Source]]
    settled: dict[str, Any]


def choose_recordings(
    data: DataConfig,
    splits: Sequence[str],
    run: StoredRun | None,
    synthesize: Synthesize = synthetic_roundabout,
) -> Chosen:
    """Choose the recordings of `splits`. With a `run`, splits that are unset follow that run's."""
    locations, used, settled = find_locations(data, synthesize), None, {}
    if run is not None and any(data.splits[split] is None for split in splits):
        used = used_by(run, data, locations)
        known = [any(lists) for lists in zip(*used.values(), strict=True)]
        if all(known) and _may_take_map(data, stored := run.typed_config().data):
            settled["map"] = stored.map
            locations = find_locations(replace(data, map=stored.map))
    numbers, sources = fill_splits(locations, data.splits, splits, used), {}
    for split, lists in numbers.items():
        pairs = zip(locations.values(), lists, strict=True)
        sources[split] = [location[number] for location, own in pairs for number in own]
        settled[split] = lists if len(lists) > 1 else lists[0]
        if used is not None and data.splits[split] is None:
            for name, is_known, own in zip(locations, known, lists, strict=True):
                which = "holds the run's own data" if is_known else "is new to the run"
                say(f"{name} {which}. Its recordings for data.{split}: {_listed(own)}")
    return Chosen(locations, numbers, sources, settled)


def split_warnings(
    chosen: Chosen, data: DataConfig, vehicles: Mapping[str, int], run: StoredRun | None
) -> Iterator[str]:
    """Warn of splits that are small, and of test files that are copies or have changed.

    Args:
        chosen: the recordings of the splits.
        data: the config group that they come from.
        vehicles: the number of vehicles in each split.
        run: the stored run that is to be tested, if any.
    """
    for split in ("val", "test"):
        if split in vehicles and data.splits[split] is None and run is None:
            yield from _too_small(split, vehicles[split], chosen)
    if run is None:
        yield from _copies(chosen.sources.get("train", []), chosen.sources.get("test", []))
    elif "test" in chosen.numbers:
        if data.path == run.typed_config().data.path:
            yield from _changed(run, _track_files(chosen.sources["test"]))
        else:
            yield from _saved_again(run, _track_files(chosen.sources["test"]))


def _listed(numbers: Sequence[int]) -> str:
    return textwrap.shorten(", ".join(map(str, numbers)), 100, placeholder=" ...") or "none"


def _may_take_map(data: DataConfig, stored: DataConfig) -> bool:
    """Whether data that has moved can go on with the maps that the run was given."""
    maps = np.ravel(stored.map).tolist()
    fits = data.map is None and np.size(data.path) == np.size(stored.path)
    return fits and any(maps) and all(Path(one).is_file() for one in maps if one)


def _track_files(sources: Sequence[Source]) -> list[Path]:
    """Each recording's track file. A file of cases repeats, and synthetic recordings have none."""
    return [source.files[0] for source in sources if source.files]


def _too_small(split: str, vehicles: int, chosen: Chosen) -> Iterator[str]:
    """Warn of a small split. Its share goes by file sizes, since other splits may not be loaded."""
    held = Counter(_track_files([s for own in chosen.locations.values() for s in own.values()]))
    own = sum(file.stat().st_size / held[file] for file in _track_files(chosen.sources[split]))
    share = own / sum(file.stat().st_size for file in held) if held else 1
    if vehicles < _FEW_VEHICLES and share < _SMALL_SHARE:
        yield (
            f"the default {split} split is small. It has only {vehicles} vehicles, about "
            f"{share:.0%} of the data, so its figures will be noisy. Name more recordings with "
            f"data.{split}=[...]."
        )


def _copies(train: Sequence[Source], test: Sequence[Source]) -> Iterator[str]:
    """Warn of test files that are copies of training files."""
    trained = {file_digest(file): file for file in _track_files(train)}
    for file in dict.fromkeys(_track_files(test) if trained else ()):
        if (twin := trained.get(file_digest(file), file)) != file:
            yield f"{file} in data.test is a copy of {twin} in data.train."


def seen_before(run: StoredRun, data: DataConfig, chosen: Chosen) -> Iterator[str]:
    """Warn of test recordings that `run` has learned from, or a run on which it builds."""
    for earlier in filter(None, (run.origin, run.options_origin)):
        yield from seen_before(earlier, data, chosen)
    used = used_by(run, data, chosen.locations, copies=True)
    for index, name in enumerate(chosen.locations):
        left = set(chosen.numbers["test"][index])
        for split, use in _USES.items():
            if both := sorted(left.intersection(used[split][index])):
                left -= set(both)
                yield (
                    f"the run was {use} the recordings {both} of {name}, "
                    "so this is not a test on unseen data."
                )


def _changed(run: StoredRun, files: Sequence[Path]) -> Iterator[str]:
    """Warn of test files that differ from those on which the run was tested."""
    stored = [(one["file"], one["sha256"]) for one in run.header["data"].get("test", ())]
    for file in dict.fromkeys(files):
        if file.name in dict(stored) and (file.name, file_digest(file)) not in stored:
            yield f"{file} has changed since the run was tested on it."


def _saved_again(run: StoredRun, files: Sequence[Path]) -> Iterator[str]:
    """Warn of a test file with the name and folder of a training file, but with other content."""
    places = {Path(one).name for one in np.ravel(run.typed_config().data.path) if one}
    stored = [one for split in _USES for one in run.header["data"].get(split, ())]
    names, digests = ({one[key] for one in stored} for key in ("file", "sha256"))
    for file in files:
        is_namesake = file.name in names and places & {file.name, file.parent.name}
        if is_namesake and file_digest(file) not in digests:
            yield (
                f"{file} is named like a file that the run has learned from, but differs. "
                "If it is that data saved again, name the run's own test split with data.test."
            )
            return
