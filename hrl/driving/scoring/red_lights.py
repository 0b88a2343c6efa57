"""How often the egos, and their humans, cross a stop line at red."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from hrl.driving.kinematics.geometry import arc_length
from hrl.driving.recordings import Recording
from hrl.driving.roads.signals import AMBER, RED
from hrl.driving.scoring.metrics import Drive, mean_of
from hrl.rollouts import Evaluation

LIGHT_METRICS = ("red_light_rate", "avoidable_red_light_rate", "human_red_light_rate")
_REACTION_S, _BRAKE_MPS2 = 0.5, 4.0  # with which a vehicle counts as able to stop


def note_red_lights(test: Evaluation, recordings: Sequence[Recording]) -> bool:
    """Add a column for each of the `LIGHT_METRICS` if a recording has lights, and say so."""
    if all(one.signals is None for one in recordings):
        return False
    for row, episode in zip(test.rows, test.episodes, strict=True):
        recording, track = episode.info["human"]
        rows = recording.driven(track)
        human = Drive.recorded(recording, track)._replace(heading=recording.heading[rows])
        start = recording.first_frame[track] + rows.start - recording.offsets[track]
        ours = reds_run(recording, track, episode.info["drive"], episode.info["first_frame"])
        row["red_light"], row["avoidable_red_light"] = bool(ours), any(ours)
        row["human_red_light"] = bool(reds_run(recording, track, human, start))
    return True


def sum_up_red_lights(rows: list[dict[str, Any]], had_lights: list[bool]) -> dict[str, Any]:
    """The `LIGHT_METRICS`, or none if there were no lights."""
    if not any(had_lights):
        return {}
    for row, key in product(rows, LIGHT_METRICS):
        row.setdefault(key.removesuffix("_rate"), False)
    return {key: mean_of(rows, key.removesuffix("_rate")) for key in LIGHT_METRICS}


def reds_run(recording: Recording, track: int, drive: Drive, first_frame: int) -> list[bool]:
    """For each line that a vehicle's front has crossed at red, whether it could have stopped.

    It could if it had the room at any tick since the light left green. The light must be red both
    before and after the tick of the crossing.
    """
    if recording.signals is None or recording.road_map is None or drive.heading is None:
        return []
    from hrl.driving.navigation.passages import passages
    from hrl.driving.navigation.road import road_of  # SciPy, only where it is needed

    graph, driven, found = road_of(recording.road_map).graph, arc_length(drive.x, drive.y), []
    for metres, light in passages(graph, drive.places, drive.heading[-1], recording.length[track]):
        tick = min(int(np.searchsorted(driven, metres, "right")), len(driven) - 1)
        states = recording.signals.at(first_frame + np.arange(tick + 1), light)
        if (states[-2:] == RED).all():
            since = np.logical_and.accumulate(np.isin(states, (AMBER, RED))[::-1])[::-1]
            speed = drive.speed[: tick + 1]
            needed = speed * (_REACTION_S + speed / (2 * _BRAKE_MPS2))
            found.append(bool((since & (needed < metres - driven[: tick + 1])).any()))
    return found
