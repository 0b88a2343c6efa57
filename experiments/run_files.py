"""The text files of a run's folder. Reading them is quick: it loads no network."""

import csv
import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from hrl.errors import InputError, check_format_version

FORMAT_VERSION = 1


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(dict(config), sort_keys=False), "utf-8")
    write_json(folder / "run.json", {"format_version": FORMAT_VERSION, "hrl": version("hrl")})


def read_config(folder: Path) -> dict[str, Any]:
    if not (folder / "run.json").is_file():
        raise InputError(f"{folder} is not a run: it has no run.json")
    try:
        header = json.loads((folder / "run.json").read_text("utf-8"))
        config = dict(yaml.safe_load((folder / "config.yaml").read_text("utf-8")))
        stored_version = header["format_version"]
    except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
        raise InputError(f"the run {folder} is damaged: {error}") from error
    check_format_version("a run", stored_version, FORMAT_VERSION)
    return config


def write_json(file: Path, document: Mapping[str, Any]) -> None:
    file.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", "utf-8")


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
