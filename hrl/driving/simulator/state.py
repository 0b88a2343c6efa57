"""The simulator's state as plain arrays: scenes, the vehicles in them, and their agents.

A scene has a *seat* for each of some consecutive tracks of its recording. Seat `k` of scene `n` is
agent number `n × seats + k`, which is also its row in an env. That number stays the same while the
vehicle's *slot*, its place among those that are present, shifts as others leave. A track without a
seat replays its record.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hrl.driving.simulator.lights import LightTables
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

# An agent's status. It is controlled from `WAITING` on, and its episode is over from `TIMEOUT` on.
REPLAYED, ABSENT, WAITING, DRIVING, TIMEOUT, ARRIVED, COLLISION, OFFROAD = range(8)
OUTCOMES = {TIMEOUT: "timeout", ARRIVED: "arrived", COLLISION: "collision", OFFROAD: "offroad"}
NEVER = 2**62  # as a frame

SCENE = np.dtype(
    [
        ("frame", "i8"),  # the present time, on the clock of the `ReplayTables`
        ("end_frame", "i8"),  # from which on no recorded vehicle enters
        ("first_track", "i8"),  # that of its first seat
        ("next_due", "i8"),  # the earliest `due` of its waiting agents, or `NEVER`
        ("last_entry", "i8"),  # the frame at which an agent last entered
        ("unfinished", "i8"),  # how many of its agents are on the road or still to come
    ]
)

AGENT = np.dtype(
    [
        ("status", "i8"),
        ("slot", "i8"),
        ("due", "i8"),  # the frame from which on it enters, as soon as its spot is free
        ("waited", "i8"),  # the ticks from then until it did
        ("ticks", "i8"),  # since it entered
        ("hit", "i8"),  # the slot of a vehicle that it overlaps, or −1
        ("hit_ticks", "i8"),  # since that vehicle entered
        ("accel", "f8"),  # its command for the next tick, in m/s²
        ("curvature", "f8"),  # and per metre, if it steers
        ("steers", "?"),  # or else it keeps to its recorded path
        ("hit_follows", "?"),  # whether the vehicle that it overlaps was following it
        ("overlapped", "?"),  # whether any two vehicles did while it drove. It is kept with the log
    ],
    align=True,
)

Agent: TypeAlias = Any  # one record of dtype AGENT, inside a kernel
LOGGED = ("x", "y", "speed", "heading", "nearest_m", "driven_m")  # in m, m/s and radians


class SceneState(NamedTuple):
    """The state and the settings of a `Simulator`, as kernels take them.

    Attributes:
        vehicles: `(scenes, slots)` records of dtype `VEHICLE`.
        counts: `(scenes,)` how many slots are in use.
        scenes: `(scenes,)` records of dtype `SCENE`.
        agents: `(scenes × seats,)` records of dtype `AGENT`.
        log: `(agents, ticks + 1, 6)` what `LOGGED` names. With no rows, nothing is logged.
        seats: how many each scene has.
        max_ticks: the time limit of an agent.
        reactive: whether IDM takes over the vehicles that would run into an agent.
        lights: the recordings' traffic lights.
    """

    vehicles: Array
    counts: Array
    scenes: Array
    agents: Array
    log: Array
    seats: int
    max_ticks: int
    reactive: bool
    lights: LightTables


@kernel
def agent_number(state: SceneState, scene: int, track: int) -> int:
    """The number of the agent of a track that has a seat."""
    return scene * state.seats + track - state.scenes[scene].first_track


@kernel
def status_of(state: SceneState, scene: int, track: int) -> int:
    """The status of any track, also of one without a seat."""
    has_seat = 0 <= track - state.scenes[scene].first_track < state.seats
    return state.agents[agent_number(state, scene, track)].status if has_seat else REPLAYED
