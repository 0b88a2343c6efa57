"""`hrl inspect`: what some track files hold, and what is irregular in them."""

import json
from collections import Counter
from typing import Any

from experiments import console
from experiments.locations import column_map, find_places
from hrl._checks import check_choice
from hrl.driving.recordings import read_map, read_table
from hrl.driving.traffic import TICK_S
from hrl.errors import InputError


def main(config: dict[str, Any]) -> None:
    check_choice("output", config["output"], ("text", "json"))
    data = config["data"]
    if data["path"] is None:
        raise InputError("say what to inspect: data.path=FILE or data.path=FOLDER")
    formats, maps, warnings = dict[str, None](), [], []
    sums, irregular = Counter[str](), Counter[str]()
    speed_sum = 0.0
    for place in find_places(data):
        if place.map_file is not None:
            lanelets = len(read_map(place.map_file).lanelets)
            maps.append(f"{place.map_file.name} ({lanelets} lanelets)")
        for file in place.files.values():
            table = read_table(file, columns=column_map(data))
            formats[table.format] = None
            speed_sum += table.mean_speed_mps * table.rows
            sums.update(
                files=1, recordings=len(table.recordings), rows=table.rows, tracks=table.tracks
            )
            for one in table.recordings:
                sums.update(vehicles=len(one.egos), ticks=one.ticks)
            irregular += table.notes.counts
            warnings += [f"{file.name}: {warning}" for warning in table.notes.warnings()]
    seconds = round(sums.pop("ticks") * TICK_S, 1)
    facts = {"format": ", ".join(formats), **sums, "seconds": seconds}
    facts |= {"mean_speed_mps": speed_sum / sums["rows"], "map": ", ".join(maps) or None}
    if config["output"] == "json":
        print(json.dumps(facts | {"irregular": irregular, "warnings": warnings}, indent=2))
        return
    console.show_table(facts)
    for warning in warnings:
        print(warning)
