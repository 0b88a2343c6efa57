"""`write_trajectories`: every vehicle's state at every tick of some episodes, as a Parquet file."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hrl.driving.scoring.playing import Replay
from hrl.driving.simulator import Simulator
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges

# Values are rounded to multiples of these. Their last bytes are then 0, and take no room.
_STEPS = {"x": 2.0**-13, "y": 2.0**-13, "heading": 2.0**-16, "speed": 2.0**-16}
_PACKING = {
    "compression": "zstd",
    "use_dictionary": ["episode", "tick", "track_id", "length", "width"],
}


def write_trajectories(file: Path, simulator: Simulator, replays: Iterable[Replay]) -> None:
    """Write the episodes that `replays` plays in `simulator`, in the order of their numbers."""
    with ExitStack() as files:
        writer = None
        for replay in replays:
            ticks = [_tick_columns(simulator, rows, numbers) for rows, numbers in replay]
            columns = {name: np.concatenate([t[name] for t in ticks]) for name in ticks[0]}
            columns |= {name: np.round(columns[name] / one) * one for name, one in _STEPS.items()}
            table = pa.table(columns)
            if writer is None:
                writer = files.enter_context(pq.ParquetWriter(file, table.schema, **_PACKING))
            writer.write_table(table.sort_by("episode"))


def _tick_columns(simulator: Simulator, rows: Array, numbers: Array) -> dict[str, Array]:
    """The present scene of each of the agents `rows`, with its own vehicle first."""
    scenes, own_slots = simulator.locate(rows)
    counts = simulator.counts[scenes]
    place, own = index_ranges(np.zeros_like(counts), counts), own_slots.repeat(counts)
    slots = np.where(place == 0, own, place - (place <= own))
    vehicles = simulator.vehicles[scenes.repeat(counts), slots]
    return {
        "episode": numbers.repeat(counts),
        "tick": simulator.agents["ticks"][rows].repeat(counts),
        "track_id": vehicles["track_id"],
        "is_ego": place == 0,
        **{name: vehicles[name] for name in ("x", "y")},
        "heading": np.arctan2(vehicles["sin"], vehicles["cos"]),
        **{name: vehicles[name] for name in ("speed", "length", "width")},
    }
