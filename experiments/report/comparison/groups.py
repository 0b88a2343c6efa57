"""Grouping runs that differ only in their seed, and naming the groups."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from experiments.config.keys import PATHS, is_under
from experiments.report.comparison.finished import Finished
from experiments.report.comparison.places import CONDITIONS, SEEN

_WHERE = ("data", "demos", *CONDITIONS)


def group_runs(runs: Sequence[Finished], short: bool = False) -> dict[str, list[Finished]]:
    """Group the runs that differ only in their seed.

    A group is called by its `name=`. If it has none, or shares it with another group, the settings
    that set it apart follow. With `short`, only as many of those are named as it takes, and only
    the ends of paths. A group that was tested on data that it had learned from is marked so.
    """
    groups: dict[str, list[Finished]] = {}
    for name in dict.fromkeys(run.name for run in runs):
        named = [run for run in runs if run.name == name]
        own = _group_by_settings(named, named if name else runs, short)
        for settings, members in own.items():
            suffix = f": {settings}" * (len(own) > 1)
            for run in members:
                label = name + suffix if name else settings
                groups.setdefault(label + f" {SEEN}" * run.tested_on.is_seen, []).append(run)
    return groups


def without_data(run: Finished) -> Finished:
    """The run with only the settings of its method, and none that say where it was used."""
    kept = {
        key: value
        for key, value in run.settings.items()
        if key not in ("run", "env", "run.env") and not is_under(key.removeprefix("run."), _WHERE)
    }
    data = {prefix: digest for prefix, digest in run.data.items() if prefix not in ("", "run.")}
    return run._replace(settings=kept, data=data, tested_on=run.tested_on._replace(is_seen=False))


def _group_by_settings(
    runs: Sequence[Finished], among: Sequence[Finished], short: bool
) -> dict[str, list[Finished]]:
    """A group's name lists the settings in which one of `among` with its components differs."""

    def shown(key: str, value: str) -> str:
        if not short or not is_under(key.removeprefix("run.").removeprefix("init."), PATHS):
            return value
        others = {run.settings.get(key, "") for run in among} - {value}
        return _shortened(value, others)

    def sets_apart(run: Finished, key: str) -> bool:
        parts = key.split(".")
        parents = [".".join(parts[:depth]) for depth in range(1, len(parts))]
        return any(
            other.settings.get(key) != run.settings[key]
            and all(other.settings.get(parent) == run.settings.get(parent) for parent in parents)
            for other in distinct
        )

    def keys_in_name(run: Finished) -> Iterator[str]:
        keys = [key for key in run.settings if sets_apart(run, key)]
        alike = [other for other in distinct if other.settings != run.settings]
        if short:  # whole components say the most
            keys.sort(key=lambda key: "." in key and not key.endswith("data.path"))
        for key in keys:
            left = [other for other in alike if other.settings.get(key) == run.settings[key]]
            if not short or len(left) < len(alike):
                yield key
            alike = left

    distinct = list({frozenset(run.settings.items()): run for run in among}.values())
    named: dict[str, dict[str, list[Finished]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        name = " ".join(f"{key}={shown(key, run.settings[key])}" for key in keys_in_name(run))
        name = name or (
            "all runs" if len(distinct) == 1 and len(runs) == len(among) else "the others"
        )
        named[name]["+".join(filter(None, run.data.values()))].append(run)
    return {
        name if len(by_data) == 1 else f"{name} on the data {data}": members
        for name, by_data in named.items()
        for data, members in by_data.items()
    }


def _shortened(paths: str, others: set[str]) -> str:
    """A path, or a JSON list of them, cut to the fewest last parts that no other ends in."""

    def ends(text: str, parts: int) -> str:
        listed = json.loads(text) if text.startswith('["') else [text]
        return "+".join("/".join(Path(str(one)).parts[-parts:]) for one in listed)

    for parts in range(1, paths.count("/") + 1):
        if ends(paths, parts) not in {ends(other, parts) for other in others}:
            return ends(paths, parts)
    return paths
