"""Driving scenarios on synthetic traffic, whose results are stored in `fixtures/golden.npz`.

The results are a record of behaviour, and no proof that it is right. They show that a change to the
simulator, a shield or an evaluator has changed nothing else. If a change is meant to alter them,
`python -m tests.golden` stores them anew. The scenarios use only public names.

Each scenario gives some tables. Options, masks, flags, infos and metrics are kept whole.
Observations, actions and traced vehicles are kept as averages, by column and by episode.
"""

import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

from hrl.driving import (
    DrivingBatch,
    Observer,
    SharedDriving,
    SteeringBatch,
    evaluate_driving,
    evaluate_shared,
    evaluate_steering,
    record_driving,
    record_steering,
)
from hrl.driving.recordings import Recording, synthetic_highway, synthetic_roundabout
from hrl.multiagent import JointExecutor
from hrl.options import OptionsExecutor, OptionsWrapper
from planners import (
    Cruise,
    Foresight,
    Guarantee,
    Idm,
    LaneFollower,
    LanePlanner,
    Shield,
    ShieldedCruise,
    VelocityPlanner,
)
from planners.learned import ManoeuvrePlanner, Vocabulary
from tests.toys import straight

FILE = Path(__file__).parent / "fixtures/golden.npz"
INFO_KEYS = ("location", "recording", "track_id", "outcome", "is_success", "other_track_id")
INFO_KEYS += ("ego", "wait_ticks")

# The traffic


def crowded(recording):
    """The same tracks in half the time, so that they get in each other's way."""
    return replace(recording, first_frame=recording.first_frame // 2)


def measured(*recordings):
    """With a tracker's small errors. Exact lines make ties, which rounding would then decide."""
    rng = np.random.default_rng(0)

    def blurred(one):
        x, y, heading, speed = rng.normal(0, 0.001, (4, len(one.x)))
        blur = {"x": x, "y": y, "heading": heading, "speed": np.abs(speed)}
        return replace(one, **{name: getattr(one, name) + blur[name] for name in blur})

    return [blurred(one) for one in recordings]


@cache
def roundabouts():
    return measured(synthetic_roundabout(1, 20), crowded(synthetic_roundabout(2, 32, number=1)))


@cache
def two_maps():
    """With these seeds no plan of the lane planner lies within rounding of a threshold."""
    return measured(synthetic_highway(3, 12), crowded(synthetic_roundabout(2, 16, number=1)))


@cache
def street():
    """A truck with its trailer, four cars of which one is parked, and two pedestrians."""
    walker = {"length": np.full(120, 0.6), "width": np.full(120, 0.6)}
    vehicles = [
        straight(x=20.3, speed=7.1, frames=110),
        straight(x=-10.2, y=0.2, speed=np.linspace(8.3, 6.2, 130), frames=130),
        straight(x=70.4, y=-45.1, heading=1.53, speed=6.3, frames=120, first=7),
        straight(x=110.7, y=3.6, heading=3.14, speed=9.2, frames=100, first=21),
        straight(x=55.2, y=-2.3, speed=0, frames=160),
    ]
    obstacles = [
        straight(x=15.4, speed=7.1, frames=110),
        straight(x=40.6, y=-7.7, heading=1.6, speed=1.3, frames=120) | walker,
        straight(x=85.1, y=8.2, heading=-1.4, speed=1.1, frames=120, first=15) | walker,
    ]
    tracks = [
        pd.DataFrame(track).assign(track_id=number, is_vehicle=number <= len(vehicles))
        for number, track in enumerate(vehicles + obstacles, start=1)
    ]
    return measured(Recording.from_rows(0, dict(pd.concat(tracks).items()), location="street"))


# What a user may add


def crowd(snapshot):
    ego, (others, present) = snapshot.ego[:, None], snapshot.others()
    distance = np.hypot(others["x"] - ego["x"], others["y"] - ego["y"])
    return (present & (distance < 15)).sum(axis=1)


def keeps_distance(snapshot, accel, ticks):
    """A rule whose verdict changes while a plan runs, so that it also aborts."""
    final_speed = snapshot.ego_speed[:, None] + accel * ticks * 0.1
    return (final_speed < 9.13) & ((accel < 0.7) | (crowd(snapshot)[:, None] < 2))


def gentle(snapshot, accel, ticks):
    return np.abs(accel) < 1.7


class SpeedLimit:
    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        too_fast = snapshot.ego_speed[:, None] + accel * ticks * 0.1 > 7.13
        return np.where(too_fast, snapshot.slot[:, None], -1), ticks


class CautiousShield(Shield):
    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        return super().conflicts(snapshot, accel, ticks + 10, earliest=earliest)


class RandomDriver:
    """Draws allowed options, the later ones more often, so that the vehicles get on.

    Each episode has its own generator, so that the draws do not depend on how rows are batched.
    """

    def __init__(self):
        self._episodes, self._rngs = Counter(), {}

    def __call__(self, situation):
        options = []
        for row, ego, mask, is_first in zip(
            situation.rows, situation.snapshot.ego, situation.mask, situation.first, strict=True
        ):
            if is_first:
                vehicle = int(ego["track_id"]), round(ego["length"] * 1000)
                self._episodes[vehicle] += 1
                self._rngs[row] = np.random.default_rng([*vehicle, self._episodes[vehicle]])
            options.append(draw_option(self._rngs[row], mask))
        return np.array(options)


def draw_option(rng, mask):
    weights = mask * (1.0 + np.arange(len(mask)) % 12) ** 3  # there are twelve changes of speed
    return np.searchsorted(weights.cumsum(), rng.uniform(0, weights.sum()))


def weaving(situation):
    """A flat steering policy that sooner or later leaves the road."""
    ego = situation.snapshot.ego
    return np.column_stack([np.cos(ego["x"] / 9), 0.02 * np.sin(ego["y"] / 7 + ego["length"])])


# Tables


def column_averages(values):
    values = np.asarray(values, float).reshape(len(values), -1)
    return pd.DataFrame({"mean": values.mean(axis=0), "size": np.abs(values).mean(axis=0)})


def mask_texts(masks):
    return ["".join(map(str, mask.astype(int))) for mask in masks]


def info_columns(info):
    return {key: info[key] for key in INFO_KEYS if key in info}


def decision_tables(parts, infos):
    """The tables of some `Decisions`, each of which has the info that came with it."""

    def joined(name):
        return np.concatenate([getattr(part, name) for part in parts])

    tables = {name: column_averages(joined(name)) for name in ("tick_obs", "next_obs", "tick_acts")}
    tables["episodes"] = pd.DataFrame(
        info_columns(info)
        | {name: getattr(part, name).sum() for name in ("duration", "terminated", "truncated")}
        | {"reward": part.tick_rewards.sum(), "last_reward": part.tick_rewards[-1]}
        | {name: np.abs(getattr(part, name)).mean() for name in ("tick_obs", "tick_acts")}
        for part, info in zip(parts, infos, strict=True)
    )
    if joined("mask").shape[1] > 1:
        names = "option", "duration", "forced", "aborted", "substituted", "terminated", "truncated"
        columns = {name: joined(name) for name in names}
        columns |= {"mask": mask_texts(joined("mask")), "next_allowed": joined("next_mask").sum(1)}
        tables["decisions"] = pd.DataFrame(columns)
    return tables


def episode_tables(episodes):
    return decision_tables([one.decisions for one in episodes], [one.info for one in episodes])


def trace_table(file):
    """Averages of each episode's traced vehicles, apart for the ego and the others."""
    trace = pd.read_parquet(file)
    trace = trace.assign(cos=np.cos(trace.heading), sin=np.sin(trace.heading))
    groups = trace.drop(columns="heading").groupby(["episode", "is_ego"])
    return groups.mean().assign(rows=groups.size()).reset_index()


# Ways to drive


def evaluated(evaluate, recordings, planner=None, policy=None, *, traced=False, **settings):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "trajectories.parquet") if traced else None
        test = evaluate(
            recordings(), policy or RandomDriver(), planner, trajectories=file, **settings
        )
        tables = {"trajectories": trace_table(file)} if traced else {}
    metrics = pd.DataFrame(sorted(test.metrics.items()), columns=["name", "value"])
    tables |= {"metrics": metrics, "rows": pd.DataFrame(test.rows)}
    return tables | episode_tables(test.episodes)


def recorded(record, recordings, planner=None, **settings):
    trajectories = record(
        recordings(), RandomDriver() if planner else "expert", planner, **settings
    )
    return {
        "episodes": pd.DataFrame(
            {"ticks": len(one), "terminal": one.terminal} for one in trajectories
        ),
        "obs": column_averages(np.concatenate([one.obs for one in trajectories])),
        "acts": column_averages(np.concatenate([one.acts for one in trajectories])),
    }


def stepped(batch, recordings, planner, *, on_tick=None, **settings):
    """Steps six rows as a training does: a row draws a new ego when its episode has ended."""
    env = batch(recordings(), 6, **settings)
    executor = OptionsExecutor(env, planner)
    executor.reset(seeds=list(range(6)))
    rng, steps, infos = np.random.default_rng(0), [], []
    for _ in range(50):
        options = [draw_option(rng, mask) for mask in executor.mask]
        steps.append(executor.step(np.array(options), on_tick=on_tick))
        ended = np.flatnonzero(steps[-1].ended)
        infos += [info_columns(executor.infos[row]) for row in ended]
        if len(ended):
            executor.reset(ended)
    tables = decision_tables(steps, [{}] * len(steps))
    return tables | {"steps": tables["episodes"], "episodes": pd.DataFrame(infos)}


def played(recordings, planner, **settings):
    """Five plays in two scenes of the shared env."""
    executor = JointExecutor(SharedDriving(recordings(), 2, **settings), {"vehicle": planner})
    episodes = executor.rollout({"shared": RandomDriver()}, plays=5, seed=3)["vehicle"]
    return episode_tables(sorted(episodes, key=lambda one: one.info["ego"]))


def through_gymnasium(name, recordings, **settings):
    """Four episodes of random actions, of which some exceed the bounds."""
    env, rng = gym.make(name, recordings=recordings(), **settings), np.random.default_rng(0)
    seen, episodes = [], []
    for seed in range(4):
        obs, first_info = env.reset(seed=seed)
        seen.append(obs)
        rewards, terminated, truncated = [], False, False
        while not (terminated or truncated):
            action = rng.normal([1, 0], [6, 0.02])[: env.action_space.shape[0]]
            obs, reward, terminated, truncated, info = env.step(action)
            seen.append(obs)
            rewards.append(reward)
        ending = {"ticks": len(rewards), "reward": sum(rewards), "terminated": terminated}
        episodes.append(info_columns(info) | ending | {"first_track_id": first_info["track_id"]})
    return {"episodes": pd.DataFrame(episodes), "obs": column_averages(seen)}


def explained(name, recordings, planner, explain):
    """What `explain` says at each of 60 decisions in a Gymnasium env."""
    env = OptionsWrapper(gym.make(name, recordings=recordings()), planner)
    (obs, _), rng, answers = env.reset(seed=1), np.random.default_rng(0), []
    for _ in range(60):
        answers.append(explain(planner, env.unwrapped.snapshot()))
        obs, _, terminated, truncated, _ = env.step(draw_option(rng, obs["mask"]))
        if terminated or truncated:
            obs, _ = env.reset()
    return {"answers": pd.DataFrame(answers)}


def conflicts_and_rules(planner, snapshot):
    answers = {}
    for option in (0, 4, 7, 11):
        conflict = planner.explain(snapshot, option)
        answers[f"conflict_{option}"] = str(conflict and tuple(conflict))
        answers[f"rules_{option}"] = " ".join(planner.broken_rules(snapshot, option))
    return answers


def reasons_and_curves(planner, snapshot):
    ends = {aim: curve[-1] for aim, curve in planner.curves(snapshot, 20).items()}
    answers = {f"{aim} {axis}": end[n] for aim, end in ends.items() for n, axis in enumerate("xy")}
    return answers | {"reasons": ",".join(map(str, planner.reasons(snapshot)))}


# The scenarios

BOX, UNSHIELDED = VelocityPlanner(), VelocityPlanner(shield=None)
FORESIGHT = VelocityPlanner(foresight=Foresight())
GUARANTEED = VelocityPlanner(foresight=Foresight(), guarantee=Guarantee())
GUARANTEE_ALONE = VelocityPlanner(shield=None, guarantee=Guarantee(), fallback=1)
CIRCLES = VelocityPlanner([-3, -1, 0, 1, 2], [3, 5, 8, 5, 10], shield=Shield("circles"), fallback=1)
PAPER = VelocityPlanner(
    [0, 1, 2, 4, 6, 8, 10],
    relative=False,
    fallback=0,
    shield=Shield(
        "circle",
        margin_long_m=0,
        margin_lat_m=0,
        tail_ticks=1,
        tail_decel_mps2=10,
        ignore_followers=False,
    ),
)
RULED = VelocityPlanner(rules=[keeps_distance], comfort_rules=[gentle])
EVERY_CHECK = VelocityPlanner(
    foresight=Foresight(), guarantee=Guarantee(), rules=[keeps_distance], comfort_rules=[gentle]
)
MANOEUVRES = ManoeuvrePlanner(
    Vocabulary(
        gym.spaces.Box(-10, 10, (1,)),
        [np.full((ticks, 1), accel) for ticks in (3, 8) for accel in (-3.0, -0.5, 1.0)],
    ),
    foresight=Foresight(),
)
LANES, UNSHIELDED_LANES = LanePlanner(), LanePlanner(shield=None)
WITH_CROWD = Observer(neighbours=3, radius_m=30, features=[crowd])
TRAINING = {"start_jitter_ticks": 30, "max_ticks": 90, "arrival_reward": 2, "collision_reward": -3}


def speed(*args, recordings=roundabouts, max_ticks=200, **settings):
    return partial(evaluated, evaluate_driving, recordings, *args, max_ticks=max_ticks, **settings)


def shared(*args, recordings=roundabouts, max_ticks=200, **settings):
    return partial(evaluated, evaluate_shared, recordings, *args, max_ticks=max_ticks, **settings)


def steering(*args, max_ticks=350, **settings):
    return partial(evaluated, evaluate_steering, two_maps, *args, max_ticks=max_ticks, **settings)


SCENARIOS = {
    "speed-expert": speed(policy="expert", traffic="replay", traced=True),
    "speed-cruise-sectors": speed(policy=Cruise(), observer=Observer("sectors")),
    "speed-idm-heading": speed(policy=Idm(), forecast="heading"),
    "speed-shielded-cruise": speed(FORESIGHT, ShieldedCruise(FORESIGHT)),
    "speed-unshielded": speed(UNSHIELDED, samples=2, traced=True),
    "speed-box": speed(BOX),
    "speed-box-replay-heading": speed(BOX, traffic="replay", forecast="heading"),
    "speed-circles-redecide": speed(CIRCLES, redecide_forced=True),
    "speed-paper": speed(PAPER, traffic="replay", observer=Observer("sectors")),
    "speed-foresight": speed(FORESIGHT, samples=2, threads=2),
    "speed-foresight-heading": speed(FORESIGHT, forecast="heading", redecide_forced=True),
    "speed-guaranteed-replay": speed(GUARANTEED, traffic="replay"),
    "speed-guaranteed-traced": speed(GUARANTEED, traced=True),
    "speed-guarantee-alone": speed(GUARANTEE_ALONE, traffic="replay", forecast="heading"),
    "speed-rules-and-feature": speed(RULED, observer=WITH_CROWD),
    "speed-every-check": speed(EVERY_CHECK, traffic="replay"),
    "speed-own-shield": speed(VelocityPlanner(shield=SpeedLimit())),
    "speed-shield-subclass": speed(VelocityPlanner(shield=CautiousShield(), foresight=Foresight())),
    "speed-manoeuvres": speed(MANOEUVRES),
    "speed-street-cruise": speed(policy=Cruise(), recordings=street, traced=True),
    "speed-street-box": speed(BOX, recordings=street),
    "speed-street-guaranteed": speed(GUARANTEED, recordings=street),
    "speed-recorded-expert": partial(recorded, record_driving, roundabouts),
    "speed-recorded-options": partial(recorded, record_driving, roundabouts, UNSHIELDED),
    "speed-stepped": partial(stepped, DrivingBatch, roundabouts, FORESIGHT, **TRAINING),
    "speed-stepped-by-tick": partial(
        stepped, DrivingBatch, roundabouts, EVERY_CHECK, on_tick=len, traffic="replay", **TRAINING
    ),
    "speed-gymnasium": partial(through_gymnasium, "hrl/Driving-v0", roundabouts, **TRAINING),
    "speed-explained": partial(
        explained, "hrl/Driving-v0", roundabouts, EVERY_CHECK, conflicts_and_rules
    ),
    "shared-expert": shared(policy="expert"),
    "shared-crawling": shared(policy=Cruise(0.4), max_ticks=60, start_jitter_ticks=20),
    "shared-half-guarantee-alone": shared(
        GUARANTEE_ALONE, controlled_share=0.5, forecast="heading", traffic="replay"
    ),
    "shared-unshielded": shared(UNSHIELDED, traced=True),
    "shared-foresight": shared(FORESIGHT, samples=2),
    "shared-half-box-heading": shared(
        BOX, controlled_share=0.5, forecast="heading", redecide_forced=True, traced=True
    ),
    "shared-half-guaranteed-replay": shared(GUARANTEED, controlled_share=0.5, traffic="replay"),
    "shared-street-rules": shared(RULED, recordings=street, observer=WITH_CROWD),
    "shared-windows": partial(played, roundabouts, BOX, window_ticks=80, **TRAINING),
    "shared-half-windows": partial(
        played, roundabouts, PAPER, window_ticks=120, controlled_share=0.5, **TRAINING
    ),
    "steering-expert": steering(policy="expert", traffic="replay", traced=True),
    "steering-weaving": steering(policy=weaving, standing_reward=-0.1),
    "steering-follower": steering(LANES, LaneFollower(LANES)),
    "steering-unshielded": steering(UNSHIELDED_LANES, samples=2, traced=True),
    "steering-shielded": steering(LANES, observer=Observer("lanes", features=[crowd])),
    "steering-replay-heading": steering(
        LANES, traffic="replay", forecast="heading", redecide_forced=True
    ),
    "steering-recorded-expert": partial(recorded, record_steering, two_maps),
    "steering-stepped": partial(
        stepped, SteeringBatch, two_maps, LANES, standing_reward=-0.1, **TRAINING
    ),
    "steering-gymnasium": partial(through_gymnasium, "hrl/Steering-v0", two_maps, **TRAINING),
    "steering-explained": partial(
        explained, "hrl/Steering-v0", two_maps, LANES, reasons_and_curves
    ),
}


def as_stored(column):
    """Numbers become float32, with NaN where there is none, and anything else becomes text."""
    if any(isinstance(value, str) for value in column):
        return np.array([value.encode() if isinstance(value, str) else b"" for value in column])
    return column.to_numpy(np.float32, na_value=np.nan)


def results_of(scenario):
    """By `scenario/table`, each of a scenario's tables as a structured array."""
    return {
        f"{scenario}/{name}": np.rec.fromarrays(
            [as_stored(table[column]) for column in sorted(table)], names=sorted(table)
        )
        for name, table in SCENARIOS[scenario]().items()
    }


if __name__ == "__main__":
    tables = {name: table for one in SCENARIOS for name, table in results_of(one).items()}
    np.savez_compressed(FILE, **tables)
    print(f"stored {len(tables)} tables of {len(SCENARIOS)} scenarios in {FILE}")
