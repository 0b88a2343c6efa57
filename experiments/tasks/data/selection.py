"""Choosing the recordings of each split, so that none leaks unless the user asks for that."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.config.schema.envs import DataConfig
from experiments.console import say
from experiments.runs.files import DataFile, StoredRun, file_digest
from experiments.tasks.data.copies import find_copies
from experiments.tasks.data.leakage import USES, Locations, saved_again, sources_in, used_by
from experiments.tasks.data.locations import Source, Synthesize, find_locations, find_places
from experiments.tasks.data.splits import Numbers, bracketed, fill_splits
from hrl.driving.recordings import synthetic_roundabout
from hrl.errors import InputError

_FEW_VEHICLES, _SMALL_SHARE = 100, 0.1
_NAME_THEM = "name the splits with data.train, data.val and data.test"


class Chosen(NamedTuple):
    """The recordings of the splits that a command needs.

    Attributes:
        locations: every recording that `data.path` holds.
        numbers: each split's recording numbers, a list for each location.
        sources: each split's recordings, ready to load.
        settled: values for the `data` keys that would make this very choice again.
        by_rule: the splits that neither the user nor a stored run has chosen.
        unseen_by: the run, if any, whose traffic was left out of a test on new locations.
    """

    locations: Locations
    numbers: dict[str, Numbers]
    sources: dict[str, list[Source]]
    settled: dict[str, Any]
    by_rule: list[str]
    unseen_by: StoredRun | None


def choose_recordings(
    data: DataConfig,
    splits: Sequence[str],
    run: StoredRun | None,
    synthesize: Synthesize = synthetic_roundabout,
) -> Chosen:
    """Choose the recordings of `splits`. With a `run`, splits that are unset follow that run's."""
    settled: dict[str, Any] = {}
    used, unset = None, [split for split in splits if data.splits[split] is None]
    if run is not None and data.path is not None:
        settled = _kept_with_moved_data(run, data, bool(unset))
    locations = find_locations(replace(data, **settled), synthesize)
    if run is not None and unset:
        used = used_by(run, data, locations)
        known = [any(lists) for lists in zip(*used.values(), strict=True)]
    numbers, sources = fill_splits(locations, data.splits, splits, used), {}
    unseen_by = None
    if run is not None and used is not None and "test" in unset and data.path is not None:
        unseen_by = run
        numbers["test"] = _unseen(run, data, locations, numbers["test"], used["test"])
    for split, lists in numbers.items():
        sources[split] = sources_in(locations, lists)
        settled[split] = lists if len(lists) > 1 else lists[0]
        if used is not None and data.splits[split] is None:
            for name, is_known, own in zip(locations, known, lists, strict=True):
                which = "holds the run's own data" if is_known else "is new to the run"
                say(f"{name} {which}. Its recordings for data.{split}: {_listed(own)}")
    chosen = Chosen(locations, numbers, sources, settled, unset if run is None else [], unseen_by)
    if run is None and data.strict and (copy := next(_copies(chosen), None)):
        raise InputError(f"{copy} Remove one of them, or name splits that leave one out.")
    return chosen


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
    if run is None and not data.strict:
        yield from _copies(chosen)
    elif run is not None and "test" in chosen.numbers:
        if data.path == run.typed_config().data.path:
            yield from _changed(run, _track_files(chosen.sources["test"]))
        else:
            yield from _namesakes(run, _track_files(chosen.sources["test"]))


def _listed(numbers: Sequence[int]) -> str:
    return textwrap.shorten(", ".join(map(str, numbers)), 100, placeholder=" ...") or "none"


def _kept_with_moved_data(run: StoredRun, data: DataConfig, has_unset: bool) -> dict[str, Any]:
    """If `data.path` holds the run's own data in another place, the keys that go with it."""
    stored, kept = run.typed_config().data, dict[str, Any]()
    is_given_anew = data.path != stored.path or None in data.splits.values()
    if is_given_anew and data.strict and not stored.strict:
        kept["strict"] = False
    if has_unset and _may_take_map(data, stored):
        kept["map"] = stored.map
    if not kept:
        return {}
    digests = {one["sha256"] for part in run.header["data"].values() for one in part}
    places = find_places(replace(data, strict=stored.strict and data.strict))
    is_own = all(digests.intersection(map(file_digest, one.track_files())) for one in places)
    return kept if is_own else {}


def _unseen(
    run: StoredRun, data: DataConfig, locations: Locations, tests: Numbers, own_tests: Numbers
) -> Numbers:
    """Leave out of `tests` what the run has learned from, except where they are its `own_tests`.

    If every file is one that the run has learned from, the user has asked for those.
    """
    places = list(locations.values())
    new = {(i, n) for i, numbers in enumerate(tests) if not own_tests[i] for n in numbers}
    left = set(new)
    for earlier in run.lineage():
        used = used_by(earlier, data, locations, copies=True)
        left -= {(i, n) for split in USES for i, own in enumerate(used[split]) for n in own}
    if not left and not any(own_tests):
        return tests
    for earlier in run.lineage():
        sources = [places[i][n] for i, n in sorted(left)]
        copies = saved_again(earlier, data, locations, sources)
        if copies is None and (doubt := next(_namesakes(earlier, _track_files(sources)), None)):
            raise InputError(doubt)
        seen = set(copies or ())
        left = {(i, n) for i, n in left if places[i][n] not in seen}
    gone = new - left
    unseen = [[n for n in own if (i, n) not in gone] for i, own in enumerate(tests)]
    if not any(unseen):
        raise InputError(
            "data.path holds only traffic that the run has learned from, saved again. To test on "
            "it all the same, name the recordings with data.test=[...]"
        )
    if gone:
        say(f"{len(gone)} recordings that the run has learned from are left out of the test")
    return unseen


def _may_take_map(data: DataConfig, stored: DataConfig) -> bool:
    """Whether data that has moved can go on with the maps that the run was given."""
    maps = np.ravel(stored.map).tolist()
    fits = data.map is None and np.size(data.path) == np.size(stored.path)
    return fits and any(maps) and all(Path(one).is_file() for one in maps if one)


def _track_files(sources: Sequence[Source]) -> list[DataFile]:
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


def _copies(chosen: Chosen) -> Iterator[str]:
    """Name the recordings that hold the same traffic in two splits, or twice in a default one.

    A copy within `train` only weighs its traffic more.
    """
    homes = {
        location[n]: (split, name, f"recording {n} of {name} ({location[n].files[0].name})")
        for split, lists in chosen.numbers.items()
        for (name, location), own in zip(chosen.locations.items(), lists, strict=True)
        for n in own
        if location[n].files
    }
    named = list(homes.values())
    for pair in find_copies([source.outline() for source in homes]):
        (split, place, first), (other, other_place, second) = (named[index] for index in pair)
        counts_twice = place == other_place and split != "train" and split in chosen.by_rule
        if split != other or counts_twice:
            yield f"{second} in data.{other} is a copy of {first} in data.{split}."


def seen_before(run: StoredRun, data: DataConfig, chosen: Chosen) -> Iterator[str]:
    """Warn of test recordings that `run` has learned from, or a run on which it builds.

    Raises:
        InputError: if the default rule has put such recordings into the test, or ones that the
            run was trained on into the validation.
    """
    tests = chosen.sources["test"]
    if chosen.unseen_by is run:  # only its own test recordings have not been compared yet
        own_tests = set(sources_in(chosen.locations, used_by(run, data, chosen.locations)["test"]))
        tests = [source for source in tests if source in own_tests]
    for earlier in run.lineage():
        used = used_by(earlier, data, chosen.locations, copies=True)
        for split, use in ("test", "train"), ("test", "val"), ("val", "train"):
            lists = zip(chosen.locations, chosen.numbers.get(split, ()), used[use], strict=False)
            for name, own, theirs in lists:
                if not (both := sorted(set(own) & set(theirs))):
                    continue
                seen = f"the run was {USES[use]} the recordings {bracketed(both)} of {name}"
                if split in chosen.by_rule:
                    raise InputError(f"{seen}, which data.{split} takes by default; {_NAME_THEM}")
                if split == "test":
                    yield f"{seen}, so this is not a test on unseen data."
        if data.path is None:
            continue
        # A strict training has shown that its splits hold no copies of one another.
        known = [*USES, "test"] if earlier.typed_config().data.strict else USES
        told = {one for use in known for one in sources_in(chosen.locations, used[use])}
        copies_among = partial(saved_again, earlier, data, chosen.locations)
        for copy in copies_among([one for one in tests if one not in told]) or ():
            if "test" in chosen.by_rule:
                raise InputError(_taken_by_default(copy, "test"))
            yield (
                f"{copy.files[0]} holds traffic that the run has learned from, so this is not a "
                "test on unseen data."
            )
        vals = chosen.sources["val"] if "val" in chosen.by_rule else ()
        if copies := copies_among([one for one in vals if one not in told], ["train"]):
            raise InputError(_taken_by_default(copies[0], "val"))


def _taken_by_default(copy: Source, split: str) -> str:
    return (
        f"{copy.files[0]}, which the default data.{split} would take, holds traffic that the run "
        f"has learned from; {_NAME_THEM}"
    )


def _changed(run: StoredRun, files: Sequence[DataFile]) -> Iterator[str]:
    """Warn of test files that differ from those on which the run was tested."""
    stored = {(one["file"], one["sha256"]) for one in run.header["data"].get("test", ())}
    names = dict(stored)
    for file in dict.fromkeys(files):
        if file.name in names and (file.name, file_digest(file)) not in stored:
            yield f"{file} has changed since the run was tested on it."


def _namesakes(run: StoredRun, files: Sequence[DataFile]) -> Iterator[str]:
    """Warn of a test file with the name and folder of a training file, but with other content."""
    places = {Path(one).name for one in np.ravel(run.typed_config().data.path) if one}
    stored = [one for split in USES for one in run.header["data"].get(split, ())]
    names, digests = ({one[key] for one in stored} for key in ("file", "sha256"))
    for file in files:
        is_namesake = file.name in names and places & {file.name, file.parent.name}
        if is_namesake and file_digest(file) not in digests:
            yield (
                f"{file} is named like a file that the run has learned from, but differs. "
                "If it is that data saved again, name the run's own test split with data.test."
            )
            return
