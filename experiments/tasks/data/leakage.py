"""Finding the recordings that a stored run has seen, even if they were moved or saved again."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from experiments.config.schema.envs import DataConfig
from experiments.runs.files import DataFile, StoredRun, file_digest
from experiments.tasks.data.copies import find_copies
from experiments.tasks.data.locations import Source, find_locations
from experiments.tasks.data.splits import SPLITS, Numbers
from hrl.errors import InputError

Locations = Mapping[str, Mapping[int, Source]]
USES = {"train": "trained on", "val": "validated on"}


def saved_again(
    run: StoredRun,
    data: DataConfig,
    locations: Locations,
    sources: Sequence[Source],
    uses: Collection[str] = USES,
) -> list[Source] | None:
    """Those of `sources` that hold traffic which `run` had in the splits `uses`.

    The run's own files are looked for in `locations`, which come from `data`, and then where they
    once were. If they are in neither place as they were, the result is None.
    """
    stored = run.typed_config().data
    if not sources or stored.path is None or not any(map(run.header["data"].get, uses)):
        return []
    if (learned := _learned_from(run, data, locations, uses)) is None:
        with suppress(InputError, OSError):
            learned = _learned_from(run, stored, find_locations(stored, tell=lambda _: None), uses)
    if learned is None:
        return None
    outlines = [source.outline() for source in (*learned, *sources)]
    seen = {outlines[b].tracks.tobytes() for a, b in find_copies(outlines) if a < len(learned) <= b}
    pairs = zip(sources, outlines[len(learned) :], strict=True)
    return [source for source, outline in pairs if outline.tracks.tobytes() in seen]


def sources_in(locations: Locations, numbers: Numbers) -> list[Source]:
    """The recordings with these numbers, which are a list for each location."""
    pairs = zip(locations.values(), numbers, strict=True)
    return [location[number] for location, own in pairs for number in own]


def _learned_from(
    run: StoredRun, data: DataConfig, locations: Locations, uses: Collection[str]
) -> list[Source] | None:
    """The recordings of the run's splits `uses`, or None unless `locations` hold them all."""
    used = used_by(run, data, locations)
    sources = [source for use in uses for source in sources_in(locations, used[use])]
    then = {entry["sha256"] for use in uses for entry in run.header["data"].get(use, ())}
    now = {file_digest(file) for source in sources for file in source.files}
    return sources if then <= now else None


def used_by(
    run: StoredRun, data: DataConfig, locations: Locations, *, copies: bool = False
) -> dict[str, Numbers]:
    """Find the recordings of `locations` that were in each of a run's splits, by the files' hashes.

    Args:
        run: the stored run.
        data: the config group that `locations` come from.
        locations: the recordings at hand, by location and number.
        copies: of several equal files, count all, and not only the one with the stored name.
    """
    stored = run.typed_config().data
    if data.path is None:
        same = stored.path is None and stored.synthetic.seed == data.synthetic.seed
        same &= len({stored.synthetic.road, data.synthetic.road} - {None}) < 2
        (numbers,) = locations.values()
        return {s: [[n for n in numbers if same and n in (stored.splits[s] or ())]] for s in SPLITS}
    files = {source.files[0] for sources in locations.values() for source in sources.values()}
    by_digest: dict[str, list[DataFile]] = {}
    for file in sorted(files, key=str):
        by_digest.setdefault(file_digest(file), []).append(file)
    used = {}
    for split in SPLITS:
        found = []
        for entry in run.header["data"].get(split, ()):
            equal = by_digest.get(entry["sha256"], [])
            found += [one for one in equal if one.name == entry["file"] and not copies] or equal
        used[split] = _numbers_in(found, locations, stored.splits[split] or [])
    return used


def _numbers_in(files: Sequence[DataFile], locations: Locations, stored: list[Any]) -> Numbers:
    """The numbers of the recordings in `files`, as a list for each location.

    A file of cases holds many recordings, of which only the `stored` numbers were used.
    """
    homes = {one.files[0]: name for name, sources in locations.items() for one in sources.values()}
    in_order = list(dict.fromkeys(homes[file] for file in files))
    is_nested = all(isinstance(one, list) for one in stored)
    lists = [own for own in stored if own] if is_nested else [stored]
    if len(lists) != len(in_order):  # some locations are not here
        lists = [[number for own in lists for number in own]] * len(in_order)
    cases, numbers, used = dict(zip(in_order, map(set, lists), strict=True)), [], set(files)
    for name, sources in locations.items():
        held = Counter(one.files[0] for one in sources.values())
        own = [(n, held[one.files[0]]) for n, one in sources.items() if one.files[0] in used]
        numbers.append(sorted(n for n, count in own if count == 1 or n in cases[name]))
    return numbers
