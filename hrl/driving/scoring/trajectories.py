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


def write_trajectories(file: Path, simulator: Simulator, replays: Iterable[Replay]) -> None:
    """Write the episodes that `replays` plays in `simulator`, in the order of their numbers."""
    with ExitStack() as files:
        writer = None
        for replay in replays:
            ticks = [_tick_columns(simulator, rows, numbers) for rows, numbers in replay]
            table = pa.table({name: np.concatenate([t[name] for t in ticks]) for name in ticks[0]})
            writer = writer or files.enter_context(pq.ParquetWriter(file, table.schema))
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
