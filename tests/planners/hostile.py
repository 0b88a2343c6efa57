"""Traffic that keeps a guarantee's assumptions to the letter, and otherwise tries to hit the ego.

It shares no geometry or dynamics with the product: it is written from docs/concepts/guarantee.md.
The ego drives along the x axis. The long check, which exits with 1 on any collision, is

python -m tests.planners.hostile 100000
"""

import math
import sys
from collections import Counter
from dataclasses import astuple

import gymnasium as gym
import numba
import numpy as np

from hrl.driving import VEHICLE, TrafficSnapshot
from hrl.options import OptionsExecutor
from hrl.protocols import Tick
from planners import Foresight, Guarantee, VelocityPlanner

OTHERS, TICKS, DT = 4, 200, 0.1
SPACING, SAMPLE = 0.25, 0.05  # m between waypoints, and between the poses that are tested
KINDS = CROSSING, MERGING, LEADING, FOLLOWING, TURNING_OFF, WALKING = range(6)
ABSENT, FREE, OWING, WRONGED, GONE = range(5)  # WRONGED: the ego has committed and left it no room
OTHER = np.dtype(
    [(name, "f8") for name in ("s", "speed", "length", "width", "stray", "meets_s", "meets_x")]
    + [(name, "i8") for name in ("kind", "due", "tactic", "state")]
)
WILD = {"targets_mps": [-5, -1.5, -0.5, 0, 0.5, 2, 5], "ticks": [5, 5, 9, 12, 1, 5, 5]}

compiled = numba.njit(cache=True)


@compiled
def pose(path, s):
    index = min(int(s / SPACING), len(path) - 2)
    share = s / SPACING - index
    (x, y, angle), (next_x, next_y, next_angle) = path[index], path[index + 1]
    return x + share * (next_x - x), y + share * (next_y - y), angle + share * (next_angle - angle)


@compiled
def touching(x, y, angle, length, width, ego_length, ego_width):
    """The interval of the ego's positions at which it overlaps a box. It may be empty."""
    cos, sin, low, high = math.cos(angle), math.sin(angle), -math.inf, math.inf
    for along, across in (1.0, 0.0), (0.0, 1.0), (cos, sin), (-sin, cos):
        reach = ego_length * abs(along) + ego_width * abs(across)
        reach += length * abs(along * cos + across * sin) + width * abs(across * cos - along * sin)
        centre = x * along + y * across
        if abs(along) > 1e-9:
            low = max(low, centre / along - reach / 2 / abs(along))
            high = min(high, centre / along + reach / 2 / abs(along))
        elif abs(centre) >= reach / 2:
            high = -math.inf
    return (low, high) if low < high else (math.inf, -math.inf)


@compiled
def survey(paths, others, sizes, limits):
    """For each place of another: the ego must stay before `limits[0]`, or beyond `limits[1]`."""
    for row, n in np.ndindex(others.shape):
        one, (before, beyond) = others[row, n], limits[row, n]
        length, width = sizes[row] + 2 * (abs(one.stray) + SAMPLE)
        for at in range(len(before)):
            x, y, angle = pose(paths[row, n], (at + 0.5) * SAMPLE)
            before[at], beyond[at] = touching(x, y, angle, one.length, one.width, length, width)
        for at in range(1, len(before)):
            before[-1 - at] = min(before[-1 - at], before[-at])
            beyond[at] = max(beyond[at], beyond[at - 1])


@compiled
def moved(s, speed, accel):
    after = max(0.0, speed + accel * DT)
    return s + DT * (speed + after) / 2, after


@compiled
def ego_can_yield(ego_s, ego_speed, ego_brake, s, speed, brake, before):
    while s / SAMPLE < len(before):
        if ego_s >= before[int(s / SAMPLE)]:
            return False
        if ego_speed == 0:
            break
        ego_s, ego_speed = moved(ego_s, ego_speed, -ego_brake)
        s, speed = moved(s, speed, -brake)
    return True


@compiled
def has_room(ego_s, ego_speed, s, speed, accel, ticks, brake, beyond):
    while ego_s > beyond[min(int(s / SAMPLE), len(beyond) - 1)]:
        if speed == 0 and ticks <= 0:
            return True
        ego_s, ego_speed = moved(ego_s, ego_speed, -10.0)
        s, speed = moved(s, speed, accel if ticks > 0 else -brake)
        ticks -= 1
    return False


@compiled
def bounds(one, assumed):
    """The most acceleration and braking, and the least braking after so many ticks."""
    accel, brake, least, reaction, walker_brake, walker_reaction = assumed[:6]
    if one.kind == WALKING:
        return accel, 1000.0, walker_brake, round(walker_reaction / DT)
    return accel, brake, least, round(reaction / DT)


@compiled
def judge(one, ego_s, ego_speed, tick, limits, assumed):
    """Note what another owes at this tick. One that is due enters if it may."""
    accel, brake, least, ticks = bounds(one, assumed)
    if one.state == GONE or tick < one.due:
        return
    if one.s / SAMPLE >= limits.shape[1] - 10:
        one.state = GONE
    elif ego_can_yield(ego_s, ego_speed, assumed[-1], one.s, one.speed, brake, limits[0]):
        one.state = FREE
    elif one.state in (ABSENT, FREE):
        given = has_room(ego_s, ego_speed, one.s, one.speed, accel, ticks, least, limits[1])
        one.state = OWING if given else WRONGED if one.state == FREE else ABSENT


@compiled
def wish(one, ego_s, ego_speed, tick, accel, brake, luck):
    """The acceleration with which another would like to hit the ego."""
    ahead = (one.s - one.meets_s) - (ego_s - one.meets_x)
    if one.state != FREE:
        return accel if ahead < 0 else -brake
    if one.tactic == 0:  # keeps up, and brakes hard now and then
        return (
            -brake if (tick + one.due) % 60 > 35 and ahead > 0 else accel * (one.speed < ego_speed)
        )
    if one.tactic == 1:
        return (accel, -brake, 0.0, accel)[int(luck * 4)]
    if one.tactic == 2 and one.s + one.speed**2 / (2 * brake) > one.meets_s - 2:
        return -brake  # parks in the ego's way
    meets_in = max(one.meets_x - ego_s, 0.1) / max(ego_speed, 1.0)
    return min(max(2 * (one.meets_s - one.s - one.speed * meets_in) / meets_in**2, -brake), accel)


@compiled
def advance(rows, ego_accels, luck, egos, ticks, sizes, others, paths, limits, assumed, hits):
    for at, row in enumerate(rows):
        ego_s, ego_speed = egos[row]
        slowest = moved(ego_s, ego_speed, -10.0)
        for n, one in enumerate(others[row]):
            if one.state not in (ABSENT, GONE):
                accel, brake, least, _ = bounds(one, assumed)
                wanted = wish(one, ego_s, ego_speed, ticks[row], accel, brake, luck[at, n])
                s, speed = moved(one.s, one.speed, wanted * (wanted < 0 or one.speed < 45))
                beyond = limits[row, n, 1]
                if one.state == OWING and not has_room(*slowest, s, speed, 0.0, 0, least, beyond):
                    s, speed = moved(one.s, one.speed, -least)
                one.s, one.speed = s, speed
        egos[row, 0], egos[row, 1] = ego_s, ego_speed = moved(ego_s, ego_speed, ego_accels[at])
        ticks[row] += 1
        for n, one in enumerate(others[row]):
            judge(one, ego_s, ego_speed, ticks[row], limits[row, n], assumed)
            if one.state not in (ABSENT, GONE):
                x, y, angle = pose(paths[row, n], one.s)
                x, y = x - one.stray * math.sin(angle), y + one.stray * math.cos(angle)
                low, high = touching(
                    x, y, angle, one.length, one.width, sizes[row, 0], sizes[row, 1]
                )
                hits[row] = one.kind if low < ego_s < high else hits[row]


class HostileTraffic:
    """A `BatchedEnv` of one episode a row, at speeds of up to `top_speed`."""

    observation_space, action_space = gym.spaces.Box(0, np.inf, (1,)), gym.spaces.Box(-10, 10, (1,))

    def __init__(self, assumed, rows, top_speed, rng):
        self.num_envs, self.rng, self.assumed = rows, rng, tuple(map(float, astuple(assumed)))
        self.reach = 30 + top_speed**2 / 5  # about as far as the ego needs to stop
        self.egos = np.column_stack([np.zeros(rows), rng.uniform(0, top_speed, rows)])
        self.sizes = rng.uniform([3, 1.5], [9, 2.5], (rows, 2))
        self.ticks, self.hits = np.zeros(rows, np.int64), np.full(rows, -1)
        self.others = self.draw_others((rows, OTHERS), top_speed, assumed.margin_m - SAMPLE)
        self.paths = self.draw_paths(int((2 * self.reach + 20) / SPACING))
        samples = int((self.paths.shape[2] - 1) * SPACING / SAMPLE)
        self.limits = np.empty((rows, OTHERS, 2, samples), np.float32)
        survey(self.paths, self.others, self.sizes, self.limits)
        x, y, angle = self.paths.reshape(-1, 3).T
        lane = np.arange(self.paths.shape[2])[:, None] * [SPACING, 0, 0, 0] + [0, 0, 1, 0]
        self.waypoints = np.vstack([lane, np.column_stack([x, y, np.cos(angle), np.sin(angle)])])
        self.commitments = 0

    def draw_others(self, shape, top_speed, most_stray):
        rng, others = self.rng, np.zeros(shape, OTHER)
        others["kind"] = kind = rng.integers(len(KINDS), size=shape)
        walks = kind == WALKING
        others["length"] = np.where(walks, 0.6, rng.uniform(2, 14, shape))
        others["width"] = np.where(walks, 0.6, rng.uniform(1.5, 2.6, shape))
        others["speed"] = rng.uniform(0, np.where(walks, 3, top_speed)) * (rng.random(shape) < 0.9)
        others["stray"] = rng.choice([-most_stray, 0, most_stray], shape)
        others["meets_s"] = rng.uniform(3, np.where(walks, 12, self.reach))
        others["meets_x"] = rng.uniform(5, self.reach + 20, shape)
        others["meets_x"] += np.where(kind == LEADING, others["meets_s"], 0)
        behind = others["meets_s"] - rng.uniform(5, self.reach, shape)
        others["meets_x"] = np.where(kind == FOLLOWING, behind, others["meets_x"])
        others["due"] = rng.integers(80, size=shape) * (rng.random(shape) < 0.4)
        others["tactic"] = rng.integers(4, size=shape)
        return others

    def draw_paths(self, points):
        """Straight, but for a bend that ends where one merges, or starts where one turns off."""
        rng, shape, kind = self.rng, self.others.shape, self.others["kind"][..., None]
        side = rng.choice([-1, 1], (*shape, 1))
        crosses, bends = (
            side * np.radians(rng.uniform(*r, side.shape)) for r in [(20, 160), (5, 90)]
        )
        meets = (self.others["meets_s"][..., None] / SPACING).astype(int)
        beyond = (np.arange(points) - meets) * SPACING / rng.uniform(8, 40, side.shape)
        angle = np.select(
            [kind == MERGING, kind == TURNING_OFF, (kind == CROSSING) | (kind == WALKING)],
            [bends * np.clip(-beyond, 0, 1), bends * np.clip(beyond, 0, 1), crosses + 0 * beyond],
        )
        places = np.cumsum(SPACING * np.exp(1j * angle), axis=2)
        places += self.others["meets_x"][..., None] - np.take_along_axis(places, meets, axis=2)
        return np.stack([places.real, places.imag + rng.uniform(-1, 1, side.shape), angle], axis=3)

    def reset(self, rows, seeds, options):
        for row, n in np.ndindex(self.others.shape):
            judge(self.others[row, n], *self.egos[row], 0, self.limits[row, n], self.assumed)
        return self.egos[rows, 1:].astype(np.float32), {}

    def step(self, rows, actions):
        luck, owed = self.rng.random((len(rows), OTHERS)), self.others["state"][rows] != FREE
        state = self.egos, self.ticks, self.sizes, self.others, self.paths, self.limits
        advance(rows, actions[:, 0].astype(float), luck, *state, self.assumed, self.hits)
        self.commitments += np.sum(~owed & (self.others["state"][rows] == OWING))
        ended = (self.hits[rows] >= 0) | (self.egos[rows, 0] >= self.reach + 40)
        obs = self.egos[rows, 1:].astype(np.float32)
        return Tick(obs, np.zeros(len(rows)), ended, ~ended & (self.ticks[rows] >= TICKS), {})

    def snapshot(self, rows):
        others, points = self.others[rows], self.paths.shape[2]
        vehicles = np.zeros((len(rows), 1 + OTHERS), VEHICLE)
        vehicles["path_points"], vehicles["path_length"] = points, (points - 1) * SPACING
        vehicles["track_id"] = np.arange(1 + OTHERS)
        vehicles["path_start"][:, 1:] = points * (1 + rows[:, None] * OTHERS + np.arange(OTHERS))
        vehicles["obstacle"][:, 1:] = others["kind"] == WALKING
        for name, own in zip(
            ("s", "speed", "length", "width"), (*self.egos.T, *self.sizes.T), strict=True
        ):
            vehicles[name] = np.column_stack([own[rows], others[name]])
        near = vehicles["path_start"] + (vehicles["s"] / SPACING).astype(int).clip(0, points - 1)
        for name, column in zip(("x", "y", "cos", "sin"), self.waypoints.T, strict=True):
            vehicles[name] = column[near]
        absent = np.column_stack(
            [np.zeros(len(rows), bool), np.isin(others["state"], (ABSENT, GONE))]
        )
        vehicles = np.take_along_axis(vehicles, absent.argsort(axis=1, kind="stable"), axis=1)
        scenes = np.arange(len(rows))
        return TrafficSnapshot(vehicles, (~absent).sum(axis=1), self.waypoints, scenes, 0 * scenes)

    def choose(self, rows, mask):
        """By row: the fastest option, a random one, or the fastest and the slowest in turns."""
        rank, style = np.arange(mask.shape[1]), (rows % 4)[:, None]
        is_owed = np.isin(self.others["state"][rows], (OWING, WRONGED))
        meets = (
            np.abs(self.egos[rows, :1] - self.others["meets_x"][rows])
            < 3 + self.egos[rows, 1:] ** 2 / 20
        )
        in_the_way = (is_owed & meets).any(axis=1, keepdims=True)
        turns = (self.ticks[rows, None] // 25) % 3 == 2
        slams = np.where(style == 2, in_the_way, turns & (style == 3))
        liking = np.where(slams, -rank, rank) + (style == 1) * 12 * self.rng.random(mask.shape)
        return np.where(mask, liking, -np.inf).argmax(axis=1)

    def close(self):
        pass


def play(planner, assumed, episodes, top_speed, rng):
    """Count episodes, collisions, arrivals, and the times that the ego has committed."""
    env = HostileTraffic(assumed, episodes, top_speed, rng)
    executor, rows = OptionsExecutor(env, planner), np.arange(episodes)
    executor.reset()
    while len(rows):
        rows = rows[~executor.step(env.choose(rows, executor.mask[rows]), rows).ended]
    arrived = (env.egos[:, 0] >= env.reach + 40) & (env.hits < 0)
    counts = {"collisions": env.hits >= 0, "arrivals": arrived, "commitments": env.commitments}
    return Counter(episodes=episodes, **{name: int(np.sum(one)) for name, one in counts.items()})


def random_assumptions(rng):
    least = rng.uniform(2, 6)
    return Guarantee(
        max_accel_mps2=rng.uniform(0.5, 5),
        max_brake_mps2=rng.uniform(least, 10),
        min_brake_mps2=least,
        reaction_s=rng.integers(16) / 10,
        pedestrian_brake_mps2=rng.uniform(1, 4),
        pedestrian_reaction_s=rng.integers(16) / 10,
        margin_m=rng.uniform(SAMPLE, 0.6),
        ego_brake_mps2=rng.uniform(2.5, 10),
    )


def trial(seed, episodes):
    """One batch. The seed picks its top speed, its assumptions, and one of three planners."""
    rng = np.random.default_rng(seed)
    assumed = random_assumptions(rng) if seed % 2 else Guarantee()
    settings = [
        WILD | {"shield": None},
        {"targets_mps": [0, 1, 4], "shield": None, "fallback": 2},  # no option brakes
        {"foresight": Foresight()},  # planner=guaranteed
    ][seed % 3]
    planner = VelocityPlanner(**settings, guarantee=assumed)
    return play(planner, assumed, episodes, (40, 4, 25, 8, 15)[seed % 5], rng)


if __name__ == "__main__":
    total = Counter()
    for seed in range(math.ceil(int(sys.argv[1]) / 250)):
        total.update(trial(seed, 250))
    print(dict(total))
    sys.exit(total["collisions"] > 0)
