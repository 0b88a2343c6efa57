"""Drivers who try to collide in `Traffic`, and a judge who knows none of hrl's geometry.

The judge takes the poses that the vehicles have driven through, and asks shapely. The long check,
which exits with 1 on any overlap, also uses the maps and recordings of a folder of data:

python -m tests.planners.hostile_traffic 1000000 [DATA]
"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from hrl.driving import DrivingBatch, Observer, Traffic, TrafficDriver, recordings
from hrl.driving.recordings.loading import as_recordings
from hrl.multiagent import JointExecutor
from planners import TrafficPlanner

AIMS, SCENES, MAX_TICKS, DENSER = 5, 16, 400, 4
CHANGES = [TrafficPlanner()._options[0], [-4, -1, 0, 1, 4]]


def overlaps(rows):
    """How many pairs of boxes overlap. A row is a time, x, y, a heading, a length and a width."""
    time, x, y, heading, length, width = rows.T
    reach = np.hypot(length, width) / 2
    tree = KDTree(np.column_stack([x, y, 100 * time]), balanced_tree=False, compact_nodes=False)
    a, b = tree.query_pairs(2 * reach.max(), output_type="ndarray").T
    pairs = np.stack([a, b])[:, np.hypot(x[a] - x[b], y[a] - y[b]) < reach[a] + reach[b]]
    near, pairs = np.unique(pairs, return_inverse=True)
    corners = length[near, None] * [1, 1, -1, -1] + 1j * width[near, None] * [1, -1, -1, 1]
    corners = (x + 1j * y)[near, None] + np.exp(1j * heading[near, None]) * corners / 2
    boxes = shapely.polygons(np.stack([corners.real, corners.imag], axis=2))
    return int(shapely.intersects(*boxes[pairs.reshape(2, -1)]).sum())


class Heedless(TrafficPlanner):
    """It masks nothing, so every choice is put to the check that is made when it is reserved."""

    def feasible(self, snapshot):
        return np.ones((len(snapshot), len(self.option_names)), bool)


def hostile_policy(space, targets, rng):
    """By vehicle: at random, flat out, flat out at its nearest neighbour, or slamming in turns."""
    left = len(space.features) + space.item_features.index("left")
    aim, rank = np.divmod(np.arange(AIMS * targets + 1), targets)

    def choose(seen):
        style, rows = (seen.rows % 4)[:, None], len(seen.rows)
        slams = (style == 3) & (rng.random((rows, 1)) < 0.3)
        liking = np.where(slams, -rank, rank) * (style != 0) / targets
        liking += (style == 2) * 0.3 * np.sign(seen.obs[:, left, None]) * (aim - 2) * (aim < AIMS)
        liking += 0.2 * rng.random(seen.mask.shape) * (1 + 0.2 * rank / targets)
        return np.where(seen.mask, liking, -np.inf).argmax(axis=1)

    return choose


def trial(recording, seed, plays=SCENES, reserves=True, by_tick=False):
    """Play windows of a recording. The seed picks the options, and whether masks are heeded."""
    changes, rng = CHANGES[seed // 2 % 2], np.random.default_rng(seed)
    planner = (TrafficPlanner, Heedless)[seed % 2](changes, reserves=reserves)
    observer = Observer("lanes", motion=True, neighbours=1)
    settings = {"window_ticks": 200, "start_jitter_ticks": 20, "max_ticks": MAX_TICKS}
    env = Traffic([recording], plays, observer=observer, **settings)
    (simulator := env.simulator).start_logging(MAX_TICKS)
    policy, counts = hostile_policy(observer.space, len(changes), rng), Counter()
    executor = JointExecutor(env, {"vehicle": planner}, observe_ticks=by_tick)
    executor._start(seed, plays)
    ended = []
    while (steps := executor._tick({"shared": policy})) is not None:
        ended += [row for one, _ in steps.values() for row in one.stream[one.ended]]
    rows = []
    for row, agent, track in zip(
        ended, simulator.agents[ended], simulator.tracks_of(np.array(ended)), strict=True
    ):
        x, y, _, heading = simulator.log[row, : agent["ticks"] + 1, :4].T
        time = row // simulator.seats * 10**6 + agent["due"] + agent["waited"] + np.arange(len(x))
        size = recording.length[track], recording.width[track]
        rows.append(np.column_stack(np.broadcast_arrays(time, x, y, heading, *size)))
        counts.update(trips=int(agent["ticks"] >= 10), ticks=int(agent["ticks"]))
        counts.update(metres=int(np.hypot(np.diff(x), np.diff(y)).sum()))
    counts["overlaps"] = overlaps(np.concatenate(rows))
    return counts


def trial_with_outsider(recording, seed, scenes=SCENES):
    """The same drivers around an ego that reserves nothing, and speeds and slams at random."""
    planner, rng = TrafficPlanner(), np.random.default_rng(seed)
    observer = Observer("lanes", motion=True, neighbours=1)
    driver = TrafficDriver(hostile_policy(observer.space, planner.ordered, rng), planner, observer)
    env = DrivingBatch([recording], scenes, traffic=driver, max_ticks=MAX_TICKS // 2)
    running, rows, counts = np.arange(scenes), [], Counter()
    env.reset(running, rng.integers(2**31, size=scenes).tolist(), [None] * scenes)
    host, seen = env._others._host, set()
    while len(running):
        if len(rows) % 10 == 0:
            actions = rng.choice(np.float32([-10, 0, 10]), (scenes, 1))
        tick = env.step(running, actions[running])
        vehicles = host.simulator.vehicles[running]
        is_driven = np.arange(vehicles.shape[1]) < host.simulator.counts[running, None]
        is_driven &= vehicles["controlled"] & (vehicles["track"] != host._guests[running, None])
        scene, own = running[is_driven.nonzero()[0]], vehicles[is_driven]
        poses = own["x"], own["y"], np.arctan2(own["sin"], own["cos"])
        rows.append(
            np.column_stack([scene * 10**6 + len(rows), *poses, own["length"], own["width"]])
        )
        seen |= set(zip(scene.tolist(), own["track"].tolist(), strict=True))
        counts.update(ticks=len(own), metres=int(own["speed"].sum() / 10))
        running = running[~(tick.terminated | tick.truncated)]
    counts.update(beside_outsiders=len(seen), overlaps=overlaps(np.concatenate(rows)))
    return counts


def denser(recording):
    return replace(recording, first_frame=recording.first_frame // DENSER)


def synthetic(seed=0):
    makers = (
        recordings.synthetic_roundabout,
        recordings.synthetic_highway,
        recordings.synthetic_town,
    )
    return [denser(make(seed, 200.0)) for make in makers]


def from_data(data):
    """A recording of each location, four times as dense, and random trips on every other map."""
    for folder in sorted((data / "interaction/recorded_trackfiles").iterdir()):
        yield denser(as_recordings(folder / "vehicle_tracks_000.csv")[0])
    maps = [recordings.read_map(file) for file in sorted((data / "maps").glob("*.osm"))]
    for name in "waymo", "argoverse2", "argoverse2_scenarios":
        found = recordings.find_scenarios(data / "formats" / name)
        maps += [recordings.read_scenario(one).recordings[0].road_map for one in found]
    for road_map in maps:
        yield recordings.random_trips(road_map, per_minute=240, seconds=120)


if __name__ == "__main__":
    places, total = (
        [*synthetic(), *(from_data(Path(sys.argv[2])) if sys.argv[2:] else ())],
        Counter(),
    )
    for number, recording in zip(count(), cycle(places)):
        if total["trips"] >= int(sys.argv[1]):
            break
        lap, place = divmod(number, len(places))
        total.update(trial(recording, lap + place * 10**5, 64, by_tick=lap % 9 == 8))
        total.update(trial_with_outsider(recording, number))
    print(f"on {len(places)} maps: {dict(total)}")
    sys.exit(total["overlaps"] > 0)
