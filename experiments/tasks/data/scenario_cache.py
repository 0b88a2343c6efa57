"""`convert_scenarios`: scenarios that are read once, and then kept in a cache.

The cache holds only arrays, and no path. An entry is named by a hash of its scenario's bytes, in a
folder that is named by a hash of the readers' code. So it is never out of date, and any number of
processes and machines may share it. A catalogue spares a later start from opening every entry. It
holds for as long as the files keep their sizes and times.
"""

import hashlib
import json
import multiprocessing
import os
import uuid
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from experiments.runs.files import KnownFile, file_digest
from experiments.tasks.data.copies import Outline
from hrl.driving.recordings import Recording
from hrl.driving.recordings.arrays_of import from_arrays, to_arrays
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.scenarios import Scenario, read_scenario
from hrl.driving.recordings.tfrecord import read_record
from hrl.errors import InputError
from hrl.protocols import Array

_READERS = ("hrl.driving.recordings", "hrl.driving.roads")
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error)
_FOR_EACH_PROCESS = 200  # with fewer scenarios, starting one would not pay
_TOLD_EVERY = 1000
_LEAST_KM = 0.5


class Converted(NamedTuple):
    """A scenario in the cache.

    Attributes:
        scenario: where it comes from.
        files: those of `scenario`, with their hashes. Of Waymo's file only its own record counts.
        outline: by which a copy of it is known.
        lane_km: the length of its lanes, and at least 0.5. Its cost in memory grows with that.
    """

    scenario: Scenario
    files: tuple[KnownFile, ...]
    outline: Outline
    lane_km: float

    def load(self) -> Recording:
        """Read it from the cache. An entry that is gone or damaged is made again."""
        digests = [one.sha256 for one in self.files]
        try:
            with _opened(_entry(digests)) as arrays:
                return from_arrays({k: arrays[k] for k in arrays if k not in ("about", "outline")})
        except _DAMAGE:
            if _digests(self.scenario) != digests:
                raise InputError(f"{self.files[0]} has changed since this command began") from None
            return _convert(self.scenario, digests)


def convert_scenarios(
    scenarios: Sequence[Scenario], tell: Callable[[str], None]
) -> tuple[list[Converted], Notes]:
    """Bring scenarios into the cache, where needed. The notes sum up what is irregular in them."""
    paths = dict.fromkeys(file for one in scenarios for file in one.files)
    states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in map(Path.stat, paths)]
    catalogue = _folder() / "catalogues" / f"{_hash([states, [o.offset for o in scenarios]])}.npz"
    try:
        abouts, outlines = _summary_in(catalogue)
    except _DAMAGE:
        summaries = list(_summaries(scenarios, tell))
        abouts = [about for (about,), _ in summaries]
        outlines = np.concatenate([outline for _, outline in summaries])
        if os.access(_folder(), os.W_OK):  # somebody else's cache may be only for reading
            _write(catalogue, _summary(abouts, outlines))
    notes, converted = Notes(), []
    tracks = np.split(outlines, np.cumsum([about["egos"] for about in abouts])[:-1])
    for one, about, own in zip(scenarios, abouts, tracks, strict=True):
        notes.counts.update(about["notes"])
        known = zip(one.files, about["digests"], strict=True)
        files = tuple(KnownFile(file, one.offset, digest) for file, digest in known)
        converted.append(Converted(one, files, Outline(own, about["enough"]), about["lane_km"]))
    return converted, notes


Summary = tuple[list[dict[str, Any]], Array]  # a mapping for each scenario, and all their outlines


def _summaries(scenarios: Sequence[Scenario], tell: Callable[[str], None]) -> Iterator[Summary]:
    processes = min(joblib.cpu_count(), len(scenarios) // _FOR_EACH_PROCESS)
    if processes < 2 or multiprocessing.current_process().daemon:
        yield from _telling(map(_summary_of, scenarios), len(scenarios), tell)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        yield from _telling(pool.map(_summary_of, scenarios, chunksize=20), len(scenarios), tell)


def _telling(done: Iterator[Summary], count: int, tell: Callable[[str], None]) -> Iterator[Summary]:
    for number, summary in enumerate(done):
        if number % _TOLD_EVERY == 0 and count >= _FOR_EACH_PROCESS:
            tell(f"Converting scenarios into {_folder().parent}: {number:,} of {count:,}")
        yield summary


def _summary_of(scenario: Scenario) -> Summary:
    try:
        return _summary_in(_entry(digests := _digests(scenario)))
    except InputError:
        raise
    except _DAMAGE:
        _convert(scenario, digests)
        return _summary_in(_entry(digests))


def _convert(scenario: Scenario, digests: list[str]) -> Recording:
    table = read_scenario(scenario)
    outline = Outline.of(recording := table.recordings[0])
    about = {"digests": digests, "notes": Counter(table.notes.counts), "enough": outline.enough}
    about |= {"egos": len(outline.tracks), "lane_km": max(_lane_km(recording), _LEAST_KM)}
    _write(_entry(digests), to_arrays(recording) | _summary([about], outline.tracks))
    return recording


def _lane_km(recording: Recording) -> float:
    if (road_map := recording.road_map) is None:
        return 0.0
    arc = np.append(0.0, np.hypot(*np.diff(road_map.points, axis=0).T).cumsum())
    lengths = arc[road_map.offsets[1:] - 1] - arc[road_map.offsets[:-1]]
    return float(lengths[road_map.lanelets].sum() / 2 / 1000)


def _digests(scenario: Scenario) -> list[str]:
    if scenario.offset is None:
        return list(map(file_digest, scenario.files))
    return [hashlib.sha256(read_record(scenario.file, scenario.offset)).hexdigest()]


def _summary(abouts: list[dict[str, Any]], outlines: Array) -> dict[str, Array]:
    return {"about": np.array(json.dumps(abouts).encode()), "outline": outlines}


def _summary_in(file: Path) -> Summary:
    with _opened(file) as arrays:
        return json.loads(arrays["about"].item()), arrays["outline"]


_opened = partial(np.load, allow_pickle=False)


def _write(file: Path, arrays: Mapping[str, Array]) -> None:
    """The file appears whole, also if several processes write it at once."""
    own = file.with_name(f"{uuid.uuid4().hex}.partial.npz")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(own, allow_pickle=False, **arrays)
        own.replace(file)
    except OSError as error:
        if own.is_file():
            own.unlink()
        raise InputError(
            f"cannot write the cache of scenarios in {_folder().parent}: {error.strerror}; "
            "name another folder with the environment variable HRL_CACHE"
        ) from None


def _entry(digests: list[str]) -> Path:
    name = _hash(digests)
    return _folder() / name[:2] / f"{name}.npz"


def _folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hrl"
    return Path(os.environ.get("HRL_CACHE") or home).expanduser() / "scenarios" / _code_digest()


@cache
def _code_digest() -> str:
    code = [file for name in _READERS for file in Path(str(package_files(name))).glob("*.py")]
    own = [Path(__file__), Path(__file__).with_name("copies.py")]
    return _hash(sorted(map(file_digest, [*code, *own])))[:16]


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
