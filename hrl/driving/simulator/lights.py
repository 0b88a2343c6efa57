"""`LightTables`: the traffic lights of some recordings, as the flat arrays that kernels read."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.recordings import Recording
from hrl.driving.roads.signals import OFF
from hrl.driving.simulator.replay import start_frames
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_BEYOND_M = 15.0  # a human who stopped for a light has it ahead, though the path ends before it
_OF_TRACK = np.dtype(
    [
        *[(name, "i8") for name in ("first_state", "ticks", "lights")],  # its recording's states
        ("frame", "i8"),  # to which their first row belongs, on the simulator's clock
        ("repeats", "i8"),
        *[(name, "i8") for name in ("first_passage", "end_passage")],
    ]
)
_PASSAGE = np.dtype([("s", "f8"), ("light", "i8")])


class LightTables(NamedTuple):
    """What the lights show, and where the recorded paths pass them.

    Attributes:
        tracks: `(tracks,)` where each one's entries are. It is empty if there are no lights.
        states: the `Signals.states` of one recording after another, flattened.
        passages: the `s` at which the front of a vehicle on its path is at the line of a `light`.
    """

    tracks: Array
    states: Array
    passages: Array


@lru_cache(maxsize=2)
def light_tables(recordings: tuple[Recording, ...], in_step: bool = False) -> LightTables:
    """Build the tables. The recordings follow one another on the clock of the `ReplayTables`."""
    count = sum(map(len, recordings)) * any(one.signals is not None for one in recordings)
    tracks, states, passed = np.zeros(count, _OF_TRACK), [np.zeros(0, np.uint8)], list[Any]()
    first = first_state = 0
    for one, clock in zip(recordings, start_frames(recordings, in_step), strict=True):
        own, first = tracks[first : first + len(one)], first + len(one)
        if (signals := one.signals) is not None:
            own["first_state"], (own["ticks"], own["lights"]) = first_state, signals.states.shape
            own["frame"] = clock + signals.first_frame - one.first_frame.min()
            own["repeats"] = signals.repeats
            states.append(signals.states.ravel().astype(np.uint8))
            first_state += signals.states.size
            for track in one.egos.tolist():
                own["first_passage"][track] = len(passed)
                passed += passages_of(one, track, _BEYOND_M)
                own["end_passage"][track] = len(passed)
    return LightTables(tracks, np.concatenate(states), np.array(passed, _PASSAGE))


def passages_of(recording: Recording, track: int, beyond_m: float) -> list[tuple[float, int]]:
    """The `passages` of a whole recorded track."""
    if recording.road_map is None or not recording.road_map.lights:
        return []
    from hrl.driving.navigation.passages import passages  # SciPy, only where it is needed
    from hrl.driving.navigation.road import road_of

    rows, graph = recording.rows(track), road_of(recording.road_map).graph
    places, heading = np.c_[recording.x[rows], recording.y[rows]], recording.heading[rows.stop - 1]
    return list(passages(graph, places, heading, recording.length[track], beyond_m))


@kernel
def show_light(tables: LightTables, track: int, frame: int, light: int, to: Vehicle) -> None:
    """Set the `light` of a vehicle to the state of a light of a track's recording."""
    own = tables.tracks[track]
    row = (frame - own.frame) % own.ticks if own.repeats else frame - own.frame
    is_known = 0 <= row < own.ticks
    to.light = tables.states[own.first_state + row * own.lights + light] if is_known else OFF


@kernel(inline=False)
def see_lights(tables: LightTables, present: Array, frame: int) -> None:
    """Let the controlled vehicles that keep to their paths see their next light."""
    for vehicle in present:
        if vehicle.controlled and vehicle.path_points:
            own, vehicle.light = tables.tracks[vehicle.track], OFF
            for passage in tables.passages[own.first_passage : own.end_passage]:
                if passage.s >= vehicle.s:
                    vehicle.light_m = passage.s - vehicle.s
                    show_light(tables, vehicle.track, frame, passage.light, vehicle)
                    break
