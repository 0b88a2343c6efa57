"""Fuzzes the readers with damaged tables and maps. Each must be refused, or give usable traffic.

Usage: python -m tests.fuzz_readers [SECONDS] [SEED]
"""

import gzip
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

from hrl.driving.recordings import TableFormat, read_map, read_table
from hrl.driving.scoring.public import evaluate_driving
from hrl.errors import InputError
from tests.hrl.driving.test_recordings import MAP
from tests.hrl.driving.test_tables import CELLS, CLEAN

TOKENS = [*CELLS, ",", ";", "\n", "\r", "\ufeff", "1e15", "-1e7", "800000", "P1", "<", "&", "NA"]
TIMED = TableFormat({"track": "track_id", "time": "frame_id", "x": "x", "y": "y", "case": "width"})


def samples():
    """Yield the bytes of valid files, each with its kind."""
    table = CLEAN[::3].assign(timestamp_ms=CLEAN.frame_id * 100, agent_type="car")
    ngsim = "Vehicle_ID Frame_ID Local_X Local_Y v_Vel a b v_Length v_Width Global_Time c"
    levelx = "trackId frame xCenter yCenter xVelocity yVelocity heading length width a b"
    texts = [table.set_axis(names.split(), axis=1).to_csv() for names in (ngsim, levelx)]
    texts += [table.to_csv(index=False), table.assign(case_id=1).to_csv(sep=";", decimal=",")]
    yield from ((text.encode(), "table") for text in texts)
    yield from [(texts[2].encode(), "timed"), (texts[2].encode("utf-16"), "table")]
    yield from [(table.to_parquet(), "table"), (gzip.compress(texts[2].encode()), "table")]
    highd = "id frame x y xVelocity yVelocity a width height b c"
    yield table.set_axis(highd.split(), axis=1).to_csv().encode(), "table"
    yield b"frameRate,locationId,xUtmOrigin,yUtmOrigin\n25,1,300000.5,5600000.5", "recordingMeta"
    yield b"id,class,drivingDirection\n1,Car,1\n2,Trailer,2", "tracksMeta"
    split = '<way id="8"><nd ref="2"/><nd ref="3"/></way><relation><member ref="8" role="left"/>'
    yield MAP.format("x", "y", 5).replace('<relation id="7">', split).encode(), "map"
    for fill in (("x", "y", 5), ("lon", "lat", 0.001), ("lon", "lat", 40)):
        yield f'<?xml version="1.0" encoding="utf-8"?>{MAP.format(*fill)}'.encode(), "map"


def damaged(data, rng):
    """Replace, repeat or cut off a few cells or bytes, at random."""
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        start = rng.randrange(len(data) + 1)
        end, token = start + rng.choice([0, 1, 1, 5, 60]), rng.choice(TOKENS).encode()
        if rng.random() < 0.6 and (cell := re.compile(rb"[\w.-]+").search(data, start)):
            start, end = cell.span()
        new = rng.choice([token, token, token, rng.randbytes(1), data[start:end] * 2, b""])
        data = data[:start] + new + data[end if rng.random() < 0.97 else len(data) :]
    return data


def check(file, kind):
    """Read a file as a table, a meta file or a map, and drive on the result."""
    highd, road = file.with_name("00_tracks.csv"), file.with_name("road.osm")
    highd.write_text("id,frame,x,y,xVelocity,yVelocity,width,height\n1,0,5,5,0,0,4,2")
    road.write_text(MAP.format("lon", "lat", 40))
    for old in file.parent.glob("00_*Meta.csv"):
        old.unlink()
    if kind.endswith("Meta"):
        file.with_name(f"00_{kind}.csv").write_bytes(file.read_bytes())
    road = read_map(file if kind == "map" else road)
    tracks = file if kind in ("table", "timed") else highd
    table = read_table(tracks, road, TIMED if kind == "timed" else None, strict=False)
    road = table.recordings[0].road_map
    assert all(np.isfinite(road.outline(n)).all() for n in range(len(road.lanelets)))
    figures = evaluate_driving(table.recordings, "expert", max_ticks=3).metrics.values()
    assert all(one is None or np.isfinite(one) for one in (table.mean_speed_mps, *figures))


def main(seconds=180, seed=0):
    rng, known, found, tried = random.Random(seed), list(samples()), set(), 0
    folder, end = Path(tempfile.mkdtemp()), time.time() + seconds
    warnings.simplefilter("error")
    while time.time() < end:
        (data, kind), file, tried = rng.choice(known), folder / "sample", tried + 1
        file.write_bytes(damaged(data, rng))
        try:
            check(file, kind)
        except InputError:
            pass
        except Exception as error:
            ours = [
                f for f in traceback.extract_tb(error.__traceback__) if "site-" not in f.filename
            ]
            if (place := f"{ours[-1].filename}:{ours[-1].lineno}") not in found:
                found.add(place)
                print(file.rename(folder / f"{kind}_{tried}"), place, repr(error)[:200], flush=True)
    print(f"{tried} files, {len(found)} kinds of failure")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
