"""`evaluate`, the one evaluator of all driving envs. It drives each recorded vehicle once."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.shared import SharedDriving
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.envs.traffic import Traffic
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.scoring.explanations import (
    Ticks,
    explain_collisions,
    guarantee_of,
    unexplained_rate,
)
from hrl.driving.scoring.lead_up import lead_up
from hrl.driving.scoring.likeness import SAMPLED_METRICS, TICKS_IN_10_S, compare_samples
from hrl.driving.scoring.metrics import Drive, compare_drives, mean_of, summarize
from hrl.driving.scoring.playing import AllTogether, Driver, Ego, EgoByEgo
from hrl.driving.scoring.red_lights import LIGHT_METRICS, note_red_lights, sum_up_red_lights
from hrl.driving.scoring.traffic_play import TrafficPlay, write_own_ticks
from hrl.driving.scoring.trajectories import write_trajectories
from hrl.policies.sampling import CanDraw
from hrl.protocols import Planner
from hrl.rollouts import Episode, Evaluation
from hrl.rollouts.sb3_models import as_policy
from hrl.runtime.checks import check_count
from hrl.runtime.threads import sharing_rows

# The metrics, and the columns of `episodes.csv`, that compare the egos with their humans.
_OF_LIKENESS = re.compile("told|_w1_|_jsd|rwse|error|ade_|energy|human_(?!ticks)")


class Measure(NamedTuple):
    """Some metrics beyond those that every driving env has.

    Attributes:
        names: their keys in `metrics.json`.
        note: puts columns into the rows of one window's evaluation, which has no metrics yet. It
            also gets the recordings, and returns whatever else `sum_up` needs of them.
        sum_up: gives the metrics, from the rows of all windows and from what `note` has returned.
    """

    names: tuple[str, ...]
    note: Callable[[Evaluation, Sequence[Recording]], Any]
    sum_up: Callable[[list[dict[str, Any]], list[Any]], Mapping[str, float | None]]


def evaluate(
    env_class: type[DrivingBase],
    measures: Sequence[Measure],
    recordings: Recordings,
    policy: Driver,
    planner: Planner | None = None,
    *,
    trajectories: Path | None = None,
    threads: int = 1,
    samples: int | None = None,
    seed: int = 0,
    redecide_forced: bool = False,
    later: Iterable[Sequence[Recording]] = (),
    watch: Callable[[Sequence[Episode]], None] | None = None,
    **env_settings: Any,
) -> Evaluation:
    """Score a policy in an env of that class. `evaluate_driving` describes the other arguments.

    `later` are further windows of recordings, of which one is in memory at a time. They count in
    the metrics and the rows. The episodes and the trajectories are those of `recordings` alone,
    but `watch` is given the episodes of each window in turn.
    """
    check_samples(samples)
    check_count("threads", threads)
    check_count("seed", seed, least=0)
    settings: dict[str, Any] = {"redecide_forced": redecide_forced, **env_settings}
    measures, guarantee = [RED_LIGHTS, *measures], guarantee_of(planner)
    drawn = drawing(policy, seed) if samples else policy
    control = env_class._control_class
    rows, first_episodes = list[dict[str, Any]](), list[Episode]()
    drives, humans, notes = list[Drive](), list[Drive](), [list[Any]() for _ in measures]
    for window in chain([as_recordings(recordings)], later):
        window = control.judged(window)
        if rows and not control.egos(window):
            for measure, own in zip(measures, notes, strict=True):
                own.append(measure.note(Evaluation({}, [], []), window))
            continue
        player = player_of(env_class, window, planner, None, threads=threads, seed=seed, **settings)
        with sharing_rows(threads):
            part = _play(player, policy, len(rows))
            if samples is not None:
                _add_samples(part, player, drawn, samples)
        for measure, own in zip(measures, notes, strict=True):
            own.append(measure.note(part, window))
        if guarantee:
            explain_collisions(guarantee, part.rows, partial(_ticks_of, player, part.episodes))
        if trajectories is not None and not rows and isinstance(player, TrafficPlay):
            write_own_ticks(trajectories, part.episodes)
        elif trajectories is not None and not rows:
            write_trajectories(trajectories, player.env.simulator, player.replays(part.episodes))
        if watch is not None:
            watch(part.episodes)
        first_episodes, rows = first_episodes or part.episodes, rows + part.rows
        drives += [one.info["drive"] for one in part.episodes]
        humans += [Drive.recorded(*one.info["human"]).detached() for one in part.episodes]
        del player, part  # before the next window is loaded
    metrics = summarize(rows, drives, humans)
    if samples is not None:
        metrics |= {name: mean_of(rows, name) for name in SAMPLED_METRICS}
    for measure, own in zip(measures, notes, strict=True):
        metrics |= measure.sum_up(rows, own)
    if guarantee:
        metrics |= unexplained_rate(rows)
    if not first_episodes[0].info["human"][0].has_humans:
        for figures in metrics, *rows:
            figures.update(dict.fromkeys(filter(_OF_LIKENESS.search, figures)))
    return Evaluation(metrics, rows, first_episodes)


def player_of(
    env_class: type[DrivingBase],
    recordings: Sequence[Recording],
    planner: Planner | None,
    only: Sequence[Ego] | None,
    *,
    threads: int = 1,
    seed: int = 0,
    **settings: Any,
) -> EgoByEgo | AllTogether:
    """What plays an env of that class. Unless `only` is None, it has a single scene.

    Where several vehicles drive together, `only` names them.
    """
    recordings = env_class._control_class.judged(recordings)
    if issubclass(env_class, DrivingBatch):
        settings |= {} if only is None else {"rows": 1}
        return EgoByEgo(env_class, recordings, planner, threads=threads, seed=seed, **settings)
    if env_class is Traffic:
        return TrafficPlay(recordings, planner, only=only or (), **settings)
    assert issubclass(env_class, SharedDriving)
    return AllTogether(env_class, recordings, planner, only=only or (), **settings)


def _play(player: EgoByEgo | AllTogether, policy: Driver, first_number: int) -> Evaluation:
    episodes = player.play(policy)
    rows = [episode_row(number, one) for number, one in enumerate(episodes, first_number)]
    return Evaluation({}, rows, episodes)


def _ticks_of(player: EgoByEgo | AllTogether, episodes: Sequence[Episode], number: int) -> Ticks:
    return ((one, np.zeros(1, np.int64)) for one in player.snapshots(episodes[number]))


def check_samples(samples: int | None) -> None:
    """Refuse a number of samples that has no spread. None stands for no sampling."""
    if samples is not None:
        check_count("samples", samples, least=2)


def episode_row(number: int, episode: Episode) -> dict[str, Any]:
    """The columns of `episodes.csv` that come from the episode alone."""
    info, decisions = episode.info, episode.decisions
    return {
        **{name: info[name] for name in ("recording", "track_id", "outcome")},
        "ticks": episode.statistics["ticks"],
        "other_track_id": info.get("other_track_id"),
        **{name: info[name] for name in ("cause", "any_overlap", "distance_m")},
        **{name: info[name] for name in ("end_x_m", "end_y_m", "location")},
        "episode": number,
        "decisions": len(decisions),
        "fallbacks": int(decisions.forced.sum()),
        "aborts": int(decisions.aborted.sum()),
        **compare_drives(info["drive"], Drive.recorded(*info["human"])),
        **lead_up(episode),
    }


def drawing(policy: Any, seed: int) -> Driver:
    """A network then draws its choices, even if it takes its likeliest ones in the test."""
    if policy != "expert" and isinstance(policy := as_policy(policy), CanDraw):
        return policy.drawing(np.random.default_rng(seed))
    return policy


def _add_samples(
    test: Evaluation, player: EgoByEgo | AllTogether, policy: Driver, samples: int
) -> None:
    """Drive each ego's first 10 s so many times more, and add columns for the `SAMPLED_METRICS`."""
    places = [
        [one.info["drive"].places for one in player.play(policy, TICKS_IN_10_S)]
        for _ in range(samples)
    ]
    for row, episode, *own in zip(test.rows, test.episodes, *places, strict=True):
        row |= compare_samples(own, Drive.recorded(*episode.info["human"]).places)


def _note_waits(test: Evaluation, _: Sequence[Recording]) -> None:
    for row, episode in zip(test.rows, test.episodes, strict=True):
        row["wait_ticks"] = episode.info["wait_ticks"]


def _sum_up_waits(rows: list[dict[str, Any]], _: list[None]) -> dict[str, float]:
    waits = np.array([row["wait_ticks"] for row in rows]) * TICK_S
    figures = np.mean(waits > 0), waits.mean(), waits.max()
    return dict(zip(WAITS.names, map(float, figures), strict=True))


WAITS = Measure(("waited_rate", "wait_mean_s", "wait_max_s"), _note_waits, _sum_up_waits)
RED_LIGHTS = Measure(LIGHT_METRICS, note_red_lights, sum_up_red_lights)
