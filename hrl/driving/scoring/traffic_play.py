"""Playing `Traffic`, and playing it again from its options.

Actions alone would not do for that, since who may enter depends on what the others have reserved.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hrl.driving.envs.shared import AGENT_NAME
from hrl.driving.envs.traffic import Traffic
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.reserving.snapshot import ReservedSnapshot
from hrl.driving.scoring.playing import AllTogether, Driver, row_of, with_ego_first
from hrl.multiagent import JointExecutor
from hrl.protocols import Array, Planner, Situation
from hrl.rollouts import Episode


class TrafficPlay(AllTogether):
    """Plays a `Traffic`, with a scene for each recording. Its episodes have no `snapshots`."""

    env: Traffic

    def __init__(
        self,
        recordings: Sequence[Recording],
        planner: Planner | None,
        *,
        redecide_forced: bool,
        **env_settings: Any,
    ) -> None:
        env_settings.setdefault("reserved_entry", planner is not None)
        super().__init__(Traffic, recordings, planner, redecide_forced=False, **env_settings)
        self._planner = planner

    def play(self, policy: Driver, most_ticks: int | None = None) -> list[Episode]:
        """With `most_ticks` only the drives are wanted, so the ticks are not observed."""
        planners = {AGENT_NAME: self._planner}
        self._executor = JointExecutor(self.env, planners, observe_ticks=most_ticks is None)
        return super().play(policy, most_ticks)

    def _add_snapshots(self, episodes: Sequence[Episode]) -> None:
        """They would take far too much memory. `snapshots_of` gives those that are wanted."""

    def snapshots_of(
        self, episodes: Sequence[Episode], wanted: Collection[int]
    ) -> dict[int, list[TrafficSnapshot]]:
        """For some of all the episodes, the scene at each tick, with that vehicle in slot 0.

        Those of its decisions have the ledger as it was before the vehicles decided, and the last
        one as it was at the end. The others repeat their decision's.
        """
        numbers = {row_of(episodes[number]): number for number in wanted}
        seen = {number: list[TrafficSnapshot]() for number in wanted}
        agents, ledgers = self.env.simulator.agents, dict[int, Any]()
        for _ in self._ticks(episodes):
            for row, number in list(numbers.items()):
                if self.env._has_entered(row) and agents["ticks"][row] == len(seen[number]):
                    snapshot = self.env.snapshot(AGENT_NAME, np.array([row]))
                    assert isinstance(snapshot, ReservedSnapshot)
                    own, episode = seen[number], episodes[number]
                    if is_last := len(own) == episode.statistics["ticks"]:
                        del numbers[row]
                    is_new = is_last or len(own) in episode.decisions.first_tick
                    ledgers[row] = snapshot.copied() if is_new else ledgers[row]
                    own.append(replace(with_ego_first(snapshot, 0), **ledgers[row]))
            if not numbers:
                break
        return seen

    def _ticks(self, episodes: Sequence[Episode]) -> Iterator[None]:
        options = {row_of(one): iter(one.decisions.option) for one in episodes}

        def as_before(situation: Situation) -> Array:
            return np.array([next(options[row]) for row in situation.rows.tolist()])

        executor = JointExecutor(self.env, {AGENT_NAME: self._planner})
        executor._start(0, self._plays)
        while executor._tick({"shared": as_before}) is not None:
            yield


def write_own_ticks(file: Path, episodes: Sequence[Episode]) -> None:
    """Write each vehicle's own ticks once, with the `frame` on its recording's clock."""
    parts = []
    for number, episode in enumerate(episodes):
        drive, (recording, track) = episode.info["drive"], episode.info["human"]
        ticks = np.arange(len(drive.x))
        own = {"episode": number, "tick": ticks, "frame": episode.info["first_frame"] + ticks}
        own |= {"track_id": recording.track_ids[track], "is_ego": True}
        own |= {name: getattr(drive, name) for name in ("x", "y", "heading", "speed")}
        own |= {"length": recording.length[track], "width": recording.width[track]}
        parts.append(dict(zip(own, np.broadcast_arrays(*own.values()), strict=True)))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    pq.write_table(pa.table(columns), file)
