"""`evaluate`, the one evaluator of all driving envs. It drives each recorded vehicle once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.scoring.explanations import explain_collisions, guarantee_of
from hrl.driving.scoring.likeness import SAMPLED_METRICS, TICKS_IN_10_S, compare_samples
from hrl.driving.scoring.metrics import Drive, compare_drives, mean_of, summarize
from hrl.driving.scoring.playing import AllTogether, Driver, EgoByEgo
from hrl.driving.scoring.red_lights import add_red_lights
from hrl.driving.scoring.trajectories import write_trajectories
from hrl.policies.sampling import CanDraw
from hrl.protocols import Planner
from hrl.rollouts import Episode, Evaluation
from hrl.rollouts.sb3_models import as_policy
from hrl.runtime.checks import check_count
from hrl.runtime.threads import sharing_rows


class Measure(NamedTuple):
    """Some metrics beyond those that every driving env has.

    Attributes:
        names: their keys in `metrics.json`.
        add: puts them, and any columns of theirs, into an evaluation. It also gets the recordings.
    """

    names: tuple[str, ...]
    add: Callable[[Evaluation, Sequence[Recording]], None]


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
    **env_settings: Any,
) -> Evaluation:
    """Score a policy in an env of that class. `evaluate_driving` describes the other arguments."""
    check_samples(samples)
    check_count("threads", threads)
    check_count("seed", seed, least=0)
    recordings, settings = as_recordings(recordings), {"redecide_forced": redecide_forced}
    player: EgoByEgo | AllTogether
    if issubclass(env_class, DrivingBatch):
        player = EgoByEgo(
            env_class, recordings, planner, threads=threads, seed=seed, **settings, **env_settings
        )
    else:
        player = AllTogether(recordings, planner, **settings, **env_settings)
    with sharing_rows(threads):
        episodes = player.play(policy)
    drives = [one.info["drive"] for one in episodes]
    humans = [Drive.recorded(*one.info["human"]) for one in episodes]
    rows = [_row(n, one) | compare_drives(drives[n], humans[n]) for n, one in enumerate(episodes)]
    test = Evaluation(summarize(rows, drives, humans), rows, episodes)
    if samples is not None:
        with sharing_rows(threads):
            _add_samples(test, humans, player, drawing(policy, seed), samples)
    add_red_lights(test)
    for measure in measures:
        measure.add(test, recordings)
    if guarantee := guarantee_of(planner):
        only_row = np.zeros(1, np.int64)
        test.metrics.update(
            explain_collisions(
                guarantee,
                rows,
                lambda n: ((one, only_row) for one in player.snapshots(episodes[n])),
            )
        )
    if trajectories is not None:
        write_trajectories(trajectories, player.env.simulator, player.replays(episodes))
    return test


def check_samples(samples: int | None) -> None:
    """Refuse a number of samples that has no spread. None stands for no sampling."""
    if samples is not None:
        check_count("samples", samples, least=2)


def _row(number: int, episode: Episode) -> dict[str, Any]:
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
    }


def drawing(policy: Any, seed: int) -> Driver:
    """A network then draws its choices, even if it takes its likeliest ones in the test."""
    if policy != "expert" and isinstance(policy := as_policy(policy), CanDraw):
        return policy.drawing(np.random.default_rng(seed))
    return policy


def _add_samples(
    test: Evaluation,
    humans: Sequence[Drive],
    player: EgoByEgo | AllTogether,
    policy: Driver,
    samples: int,
) -> None:
    """Drive each ego's first 10 s so many times more, and add the `SAMPLED_METRICS`."""
    places = [
        [one.info["drive"].places for one in player.play(policy, TICKS_IN_10_S)]
        for _ in range(samples)
    ]
    for row, human, *own in zip(test.rows, humans, *places, strict=True):
        row |= compare_samples(own, human.places)
    test.metrics.update({name: mean_of(test.rows, name) for name in SAMPLED_METRICS})


def _add_waits(test: Evaluation, _: Sequence[Recording]) -> None:
    for row, episode in zip(test.rows, test.episodes, strict=True):
        row["wait_ticks"] = episode.info["wait_ticks"]
    waits = np.array([row["wait_ticks"] for row in test.rows]) * TICK_S
    figures = np.mean(waits > 0), waits.mean(), waits.max()
    test.metrics.update(zip(WAITS.names, map(float, figures), strict=True))


WAITS = Measure(("waited_rate", "wait_mean_s", "wait_max_s"), _add_waits)
