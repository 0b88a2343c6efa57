"""The text files of a run's folder. Reading them is quick: it loads no network."""

import csv
import json
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from experiments.folders import write_whole
from hrl._checks import check_format_version
from hrl.errors import InputError

FORMAT_VERSION = 1


def write_run(folder: Path, config: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    """`run.json` comes last: a folder that has it is a run."""
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / "config.yaml", yaml.safe_dump(dict(config), sort_keys=False).encode())
    header = {"format_version": FORMAT_VERSION, "hrl": version("hrl")}
    write_json(folder / "run.json", header | dict(facts))


def read_header(folder: Path) -> dict[str, Any]:
    if not (folder / "run.json").is_file():
        raise InputError(f"{folder} is not a run: it has no run.json")
    header = _read(folder / "run.json", json.loads)
    check_format_version("a run", header.get("format_version"), FORMAT_VERSION)
    return header


def read_config(folder: Path) -> dict[str, Any]:
    """To look at. To build from it, use `experiments.trust.open_config`."""
    read_header(folder)
    return _read(folder / "config.yaml", yaml.safe_load)


def _read(file: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return dict(parse(file.read_text("utf-8")))
    except (OSError, ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"the run {file.parent} is damaged: {error}") from error


def write_json(file: Path, document: Mapping[str, Any]) -> None:
    write_whole(file, (json.dumps(document, indent=2, allow_nan=False) + "\n").encode())


def write_results(
    folder: Path, metrics: Mapping[str, Any], episodes: Sequence[Mapping[str, Any]]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "episodes.csv", episodes)
    write_json(folder / "metrics.json", metrics)


def write_csv(file: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def inert(cell: Any) -> Any:
        return (
            f"'{cell}"
            if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
            else cell
        )

    with file.open("w", newline="", encoding="utf-8", errors="replace") as stream:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(inert, columns))
        writer.writerows([inert(row.get(name)) for name in columns] for row in rows)
