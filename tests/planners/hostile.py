"""Traffic that keeps a guarantee's assumptions to the letter, and otherwise tries to hit the ego.

It shares no geometry or dynamics with the product: it is written from docs/concepts/guarantee.md.
The long check, which exits with 1 on any fault, is

python -m tests.planners.hostile 30000
"""

import math
import sys
from collections import Counter
from copy import deepcopy
from dataclasses import astuple

import gymnasium as gym
import numpy as np

from hrl.driving import VEHICLE, TrafficSnapshot
from hrl.driving.safety.monitor import Monitor
from hrl.options import OptionsExecutor
from hrl.protocols import Tick
from planners import Foresight, Guarantee, VelocityPlanner
from tests.planners import hostile_roads as roads
from tests.planners.hostile_roads import ENTRY, FIRST, LAST, LEAD_IN, SAMPLE, ZONES, compiled

OTHERS, TICKS, DT, SPACING = 4, 200, 0.1, 0.25
ABSENT, PRESENT, GONE = range(3)
FREE, OWING, WRONGED = range(3)  # in a zone. WRONGED: the ego has committed and left it no room
OTHER = np.dtype(
    [(name, "f8") for name in ("s", "speed", "length", "width", "stray", "meets_s", "meets_ego_s")]
    + [(name, "i8") for name in ("kind", "due", "tactic", "state", "zones")]
)
FAULTS = "collisions", "unfair_commitments", "wrong_excuses"
WILD = {"targets_mps": [-5, -1.5, -0.5, 0, 0.5, 2, 5], "ticks": [5, 5, 9, 12, 1, 5, 5]}


@compiled
def moved(s, speed, accel):
    after = max(0.0, speed + accel * DT)
    return s + DT * (speed + after) / 2, after


@compiled
def ego_can_yield(ego_s, ego_speed, ego_brake, s, speed, brake, span, limits):
    at = max(int(ego_s / SAMPLE), span[0])
    while at < span[1]:
        while at <= min(int(ego_s / SAMPLE), span[1] - 1):
            if int(s / SAMPLE) <= limits[LAST, at]:
                return False
            at += 1
        if ego_speed == 0:
            break
        ego_s, ego_speed = moved(ego_s, ego_speed, -ego_brake)
        s, speed = moved(s, speed, -brake)
    return True


@compiled
def has_room(ego_s, ego_speed, s, speed, accel, ticks, brake, span, limits):
    while ego_s / SAMPLE < span[1]:
        if int(s / SAMPLE) >= limits[ENTRY, max(int(ego_s / SAMPLE), span[0])]:
            return False
        if speed == 0 and ticks <= 0:
            break
        ego_s, ego_speed = moved(ego_s, ego_speed, -10.0)
        s, speed = moved(s, speed, accel if ticks > 0 else -brake)
        ticks -= 1
    return True


@compiled
def bounds(one, assumed):
    """The most acceleration and braking, and the least braking after so many ticks."""
    accel, brake, least, reaction, walker_brake, walker_reaction = assumed[:6]
    if one.kind == roads.WALKING:
        return accel, 1000.0, walker_brake, round(walker_reaction / DT)
    return accel, brake, least, round(reaction / DT)


@compiled
def judge(one, ego_s, ego_speed, tick, duties, spans, limits, assumed):
    """Note what another owes in each zone at this tick. One that is due enters if it may."""
    accel, brake, least, ticks = bounds(one, assumed)
    if one.state == GONE or tick < one.due:
        return
    for z in range(ZONES):
        zone = spans[z], limits[z]
        if ego_can_yield(ego_s, ego_speed, assumed[-1], one.s, one.speed, brake, *zone):
            duties[z] = FREE
        elif duties[z] == FREE:
            given = has_room(ego_s, ego_speed, one.s, one.speed, accel, ticks, least, *zone)
            duties[z] = OWING if given else WRONGED
    if one.s / SAMPLE >= limits.shape[2] - 2:
        one.state, duties[:] = GONE, FREE
    elif one.state == ABSENT and duties.max() == WRONGED:
        duties[:] = FREE
    else:
        one.state = PRESENT


@compiled
def aim(one, ego_s, duties, spans, limits):
    """Move the meeting to a zone that the ego has committed to, or on once it has been missed."""
    worst, is_missed = duties.max(), one.s > one.meets_s + 10 or ego_s > one.meets_ego_s + 10
    for z in range(ZONES):
        at = min(max(int(ego_s / SAMPLE), spans[z, 0] + 24), spans[z, 1] - 1)
        if duties[z] == worst and (worst != FREE or is_missed) and ego_s / SAMPLE < spans[z, 1]:
            middle = (limits[z, FIRST, at] + limits[z, LAST, at]) * SAMPLE / 2
            if worst != FREE or one.s < middle:
                one.meets_s, one.meets_ego_s = middle, at * SAMPLE
                return


@compiled
def wish(one, is_free, ego_s, ego_speed, tick, accel, brake, luck):
    """The acceleration with which another would like to hit the ego."""
    ahead = (one.s - one.meets_s) - (ego_s - one.meets_ego_s)
    if not is_free:
        return accel if ahead < 0 else -brake
    if one.tactic == 0:  # keeps up, and brakes hard now and then
        return (
            -brake if (tick + one.due) % 60 > 35 and ahead > 0 else accel * (one.speed < ego_speed)
        )
    if one.tactic == 1:
        return (accel, -brake, 0.0, accel)[int(luck * 4)]
    if one.tactic == 2 and one.s + one.speed**2 / (2 * brake) > one.meets_s - 2:
        return -brake  # parks in the ego's way
    meets_in = max(one.meets_ego_s - ego_s, 0.1) / max(ego_speed, 1.0)
    return min(max(2 * (one.meets_s - one.s - one.speed * meets_in) / meets_in**2, -brake), accel)


@compiled
def advance(rows, ego_accels, luck, egos, ticks, others, duties, spans, limits, assumed, hits):
    for at, row in enumerate(rows):
        ego_s, ego_speed = egos[row]
        slowest = moved(ego_s, ego_speed, -10.0)
        egos[row, 0], egos[row, 1] = after = moved(ego_s, ego_speed, ego_accels[at])
        ticks[row] += 1
        for n, one in enumerate(others[row]):
            own, span, limit = duties[row, n], spans[row, n], limits[row, n]
            if one.state == PRESENT:
                accel, brake, least, _ = bounds(one, assumed)
                aim(one, ego_s, own, span, limit)
                is_free = own.max() == FREE
                wanted = wish(one, is_free, ego_s, ego_speed, ticks[row], accel, brake, luck[at, n])
                s, speed = moved(one.s, one.speed, wanted * (wanted < 0 or one.speed < 45))
                for z in range(ZONES):
                    zone = span[z], limit[z]
                    if own[z] == OWING and not has_room(*slowest, s, speed, 0.0, 0, least, *zone):
                        s, speed = moved(one.s, one.speed, -least)
                one.s, one.speed = s, speed
            judge(one, *after, ticks[row], own, span, limit, assumed)
            ours, theirs = int(after[0] / SAMPLE), int(one.s / SAMPLE)
            for z in range(ZONES):
                is_inside = one.state == PRESENT and span[z, 0] <= ours < span[z, 1]
                if is_inside and limit[z, FIRST, ours] <= theirs <= limit[z, LAST, ours]:
                    hits[row] = n


class HostileTraffic:
    """A `BatchedEnv` of one episode a row, at speeds of up to `top_speed`."""

    observation_space, action_space = gym.spaces.Box(0, np.inf, (1,)), gym.spaces.Box(-10, 10, (1,))

    def __init__(self, assumed, rows, top_speed, rng):
        self.num_envs, self.rng, self.assumed = rows, rng, tuple(map(float, astuple(assumed)))
        self.reach = 30 + top_speed**2 / 5  # about as far as the ego needs to stop
        self.goal = LEAD_IN + self.reach + 40
        self.egos = np.column_stack([np.full(rows, LEAD_IN), rng.uniform(0, top_speed, rows)])
        self.sizes = rng.uniform([3, 1.5], [9, 2.5], (rows, 2))
        self.ticks, self.hits = np.zeros(rows, np.int64), np.full(rows, -1)
        self.others = self.draw_others((rows, OTHERS), top_speed, max(assumed.margin_m - 0.01, 0))
        self.points = int((LEAD_IN + 2 * self.reach + 100) / SPACING)
        self.duties = np.full((rows, OTHERS, ZONES), FREE)
        self.spans = np.zeros((rows, OTHERS, ZONES, 2), np.int64)
        self.limits = np.zeros((rows, OTHERS, ZONES, 3, 2 * self.points - 1), np.int16)
        self.waypoints = np.vstack([path for row in range(rows) for path in self.draw_paths(row)])
        self.counts, self.monitor = Counter(), None

    def draw_others(self, shape, top_speed, most_stray):
        rng, others = self.rng, np.zeros(shape, OTHER)
        others["kind"] = kind = rng.integers(len(roads.KINDS), size=shape)
        walks = kind == roads.WALKING
        others["length"] = np.where(walks, 0.6, rng.uniform(2, 14, shape))
        others["width"] = np.where(walks, 0.6, rng.uniform(1.5, 2.6, shape))
        others["speed"] = rng.uniform(0, np.where(walks, 3, top_speed)) * (rng.random(shape) < 0.9)
        others["stray"] = rng.choice([0, most_stray, most_stray], shape)
        own = rng.uniform(3, np.where(walks, 12, self.reach))
        ours = rng.uniform(5, self.reach + 20, shape)
        others["meets_s"] = LEAD_IN + own + np.where(kind == roads.FOLLOWING, ours, 0)
        others["meets_ego_s"] = LEAD_IN + ours + np.where(kind == roads.LEADING, own, 0)
        others["s"] = LEAD_IN
        others["due"] = rng.integers(80, size=shape) * (rng.random(shape) < 0.4)
        others["tactic"] = rng.integers(4, size=shape)
        return others

    def draw_paths(self, row):
        """The waypoints of the ego and of each other. A path with unclear zones is drawn again."""
        ours, heading = roads.ego_path(self.limits.shape[-1], self.reach, self.rng)
        yield ours[::2]
        for one, spans, limits in zip(
            self.others[row], self.spans[row], self.limits[row], strict=True
        ):
            halves = *self.sizes[row] / 2, one["length"] / 2, one["width"] / 2
            for _ in range(3):
                theirs, spans[:] = roads.other_path(one, ours, heading, self.rng), 0
                one["zones"] = roads.survey(ours, theirs, halves, one["stray"], spans, limits)
                if one["zones"] >= 0:
                    break
            else:
                one["state"] = GONE
            yield theirs[::2]

    def reset(self, rows, seeds, options):
        self.accels = np.zeros(self.num_envs)
        for at in np.ndindex(self.others.shape):
            zones = self.duties[at], self.spans[at], self.limits[at]
            judge(self.others[at], *self.egos[at[0]], 0, *zones, self.assumed)
        if self.monitor:
            self.monitor.watch(self.snapshot(rows), rows)
        return self.egos[rows, 1:].astype(np.float32), {}

    def step(self, rows, actions):
        luck = self.rng.random((len(rows), OTHERS))
        was_free = (self.duties[rows] == FREE) & (self.others["state"][rows, :, None] == PRESENT)
        state = self.egos, self.ticks, self.others, self.duties, self.spans, self.limits
        before = self.egos[rows, 1]
        advance(rows, actions[:, 0].astype(float), luck, *state, self.assumed, self.hits)
        self.accels[rows] = (self.egos[rows, 1] - before) / DT
        self.counts["commitments"] += int(np.sum(was_free & (self.duties[rows] == OWING)))
        self.counts["unfair_commitments"] += int(np.sum(was_free & (self.duties[rows] == WRONGED)))
        if self.monitor:
            self.monitor.watch(self.snapshot(rows), rows)
        ended = (self.hits[rows] >= 0) | (self.egos[rows, 0] >= self.goal)
        obs = self.egos[rows, 1:].astype(np.float32)
        return Tick(obs, np.zeros(len(rows)), ended, ~ended & (self.ticks[rows] >= TICKS), {})

    def snapshot(self, rows):
        others, points = self.others[rows], self.points
        vehicles = np.zeros((len(rows), 1 + OTHERS), VEHICLE)
        vehicles["path_points"], vehicles["path_length"] = points, (points - 1) * SPACING
        vehicles["track_id"] = np.arange(1 + OTHERS)
        vehicles["path_start"] = points * (rows[:, None] * (1 + OTHERS) + np.arange(1 + OTHERS))
        vehicles["obstacle"][:, 1:] = others["kind"] == roads.WALKING
        for name, own in zip(
            ("s", "speed", "length", "width"), (*self.egos.T, *self.sizes.T), strict=True
        ):
            vehicles[name] = np.column_stack([own[rows], others[name]])
        vehicles["accel"][:, 0] = self.accels[rows]
        near = vehicles["path_start"] + (vehicles["s"] / SPACING).astype(int).clip(0, points - 1)
        for name, column in zip(("x", "y", "cos", "sin"), self.waypoints[near].T, strict=True):
            vehicles[name] = column.T
        absent = np.column_stack([np.zeros(len(rows), bool), others["state"] != PRESENT])
        vehicles = np.take_along_axis(vehicles, absent.argsort(axis=1, kind="stable"), axis=1)
        scenes = np.arange(len(rows))
        return TrafficSnapshot(vehicles, (~absent).sum(axis=1), self.waypoints, scenes, 0 * scenes)

    def choose(self, rows, mask):
        """By row: the fastest option, a random one, or the fastest and the slowest in turns."""
        rank, style = np.arange(mask.shape[1]), (rows % 4)[:, None]
        is_owed = self.duties[rows].max(axis=2) != FREE
        meets = (
            np.abs(self.egos[rows, :1] - self.others["meets_ego_s"][rows])
            < 3 + self.egos[rows, 1:] ** 2 / 20
        )
        in_the_way = (is_owed & meets).any(axis=1, keepdims=True)
        turns = (self.ticks[rows, None] // 25) % 3 == 2
        slams = np.where(style == 2, in_the_way, turns & (style == 3))
        liking = np.where(slams, -rank, rank) + (style == 1) * 12 * self.rng.random(mask.shape)
        return np.where(mask, liking, -np.inf).argmax(axis=1)

    def copy(self):
        """One to play on, which shares what never changes."""
        return deepcopy(self, {id(one): one for one in (self.limits, self.waypoints)})

    def close(self):
        pass


def play(planner, env):
    """Count episodes, arrivals, collisions, and the times that the ego has committed."""
    executor, rows = OptionsExecutor(env, planner), np.arange(env.num_envs)
    executor.reset()
    while len(rows):
        rows = rows[~executor.step(env.choose(rows, executor.mask[rows]), rows).ended]
    counts = {
        "arrivals": (env.egos[:, 0] >= env.goal) & (env.hits < 0),
        "collisions": env.hits >= 0,
        "others": env.others["zones"] >= 0,
        "others_with_several_zones": env.others["zones"] > 1,
    }
    env.counts.update(episodes=env.num_envs, **{name: int(n.sum()) for name, n in counts.items()})
    return env.counts


def play_blind(assumed, env):
    """Count the crashes of an ego without any check, and those that the monitor excuses."""
    env.monitor = Monitor(assumed, env.num_envs)
    play(VelocityPlanner(**WILD, shield=None), env)
    crashed = np.flatnonzero(env.hits >= 0)
    excuses = [env.monitor.explain(row, 1 + env.hits[row]).assumption for row in crashed]
    return Counter(blind_collisions=len(crashed), wrong_excuses=len(crashed) - excuses.count(None))


def random_assumptions(rng):
    least = rng.uniform(2, 6)
    return Guarantee(
        max_accel_mps2=rng.uniform(0.5, 5),
        max_brake_mps2=rng.uniform(least, 10),
        min_brake_mps2=least,
        reaction_s=rng.integers(16) / 10,
        pedestrian_brake_mps2=rng.uniform(1, 4),
        pedestrian_reaction_s=rng.integers(16) / 10,
        margin_m=rng.uniform(0.01, 0.6),
        ego_brake_mps2=rng.uniform(2.5, 10),
    )


def trial(seed, episodes):
    """One batch. The seed picks its top speed, its assumptions, and one of six planners.

    A blind ego meets the same traffic. Nobody breaks an assumption, so nothing excuses its crashes.
    """
    rng = np.random.default_rng(seed)
    assumed = random_assumptions(rng) if seed % 4 > 1 else Guarantee()
    settings = [
        WILD | {"shield": None},
        {"targets_mps": [0, 1, 4], "shield": None, "fallback": 2},  # no option brakes
        {"foresight": Foresight()},
        {"smooth": True, "changes_mps2": [-4, -1, 0, 1, 4], "shield": None},
        {"smooth": True, "changes_mps2": [0, 2], "shield": None, "fallback": 1},
        {"smooth": True, "foresight": Foresight()},  # planner=guaranteed
    ][seed % 6]
    planner = VelocityPlanner(**settings, guarantee=assumed)
    env = HostileTraffic(assumed, episodes, (40, 4, 25, 8, 15)[seed % 5], rng)
    total = play_blind(assumed, env.copy())
    total.update(play(planner, env))
    return total


if __name__ == "__main__":
    total = Counter()
    for seed in range(math.ceil(int(sys.argv[1]) / 250)):
        total.update(trial(seed, 250))
    print(dict(total))
    sys.exit(any(total[name] for name in FAULTS))
