"""`DecisionLog`, which writes a test's `decisions.parquet` with a row for each decision."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from experiments.report.player import Judges
from experiments.runs.safe_writing import atomic_file
from hrl.protocols import Array
from hrl.rollouts import Episode
from hrl.spaces import option_numbers
from hrl.transitions import Decisions

DECISIONS = "decisions.parquet"

_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("episode", "tick", "option"), pa.int32()),
        "option_name": pa.string(),
        "choice": pa.list_(pa.float64()),
        "mask": pa.list_(pa.bool_()),
        "probability": pa.float32(),
        "duration": pa.int32(),
        **dict.fromkeys(("forced", "aborted"), pa.bool_()),
        **dict.fromkeys(("reward", "reward_learned", "reward_env"), pa.float32()),
        **dict.fromkeys(("reward_per_tick", "env_return"), pa.float32()),
    }
)
_BATCH_VALUES = 4_000_000  # of observations, which are scored at a time


class DecisionLog:
    """Call it with the episodes of a test in their order, all at once or in parts."""

    def __init__(self, writer: pq.ParquetWriter, judges: Judges) -> None:
        self._writer, self._judges, self._episodes = writer, judges, 0

    def __call__(self, episodes: Sequence[Episode]) -> None:
        own = [one.decisions for one in episodes]
        sizes = [len(one.tick_obs) * np.prod(one.tick_obs.shape[1:]) for one in own]
        batches = iter(np.cumsum(sizes) // _BATCH_VALUES)
        tables = [self._table(list(batch)) for _, batch in groupby(own, lambda _: next(batches))]
        self._writer.write_table(pa.concat_tables(tables))

    def _table(self, episodes: list[Decisions]) -> pa.Table:
        judges, every = self._judges, Decisions.concatenate(episodes)
        numbers = self._episodes + np.arange(len(episodes))
        self._episodes += len(episodes)
        columns: dict[str, Any] = {
            "episode": numbers.repeat(list(map(len, episodes))),
            "tick": np.concatenate([one.first_tick for one in episodes]),
            "mask": _lists(every.mask),
            **{name: getattr(every, name) for name in ("duration", "forced", "aborted")},
            "env_return": np.add.reduceat(every.tick_rewards, every.first_tick),
        }
        if judges.options:
            options = option_numbers(every.option)
            columns |= {"option": options, "option_name": np.array(judges.options, object)[options]}
        if not judges.options or every.option.ndim > 1:
            columns["choice"] = _lists(every.option.astype(float))
        if (chances := judges.chances(episodes, every)) is not None:
            columns["probability"] = chances[np.arange(len(every)), columns["option"]]
        learned, env, per_tick = judges.reward.parts(every, judges.gamma)
        columns |= {"reward_env": env, "reward_per_tick": per_tick}
        if judges.reward.model is not None:
            columns |= {"reward_learned": learned, "reward": learned + env + per_tick}
        unknown = {name: pa.nulls(len(every)) for name in _SCHEMA.names}
        return pa.table(unknown | columns).cast(_SCHEMA)


@contextmanager
def decision_log(folder: Path, judges: Judges) -> Iterator[DecisionLog]:
    """Yield a log, whose file appears in `folder` once it is whole."""
    with ExitStack() as files:
        partial = files.enter_context(atomic_file(folder / DECISIONS))
        writer = files.enter_context(pq.ParquetWriter(partial, _SCHEMA, compression="zstd"))
        yield DecisionLog(writer, judges)


def _lists(rows: Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(rows) + 1) * rows[0].size, rows.ravel())
