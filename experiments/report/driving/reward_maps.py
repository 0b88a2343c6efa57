"""What a driving reward has learned: over speeds, over gaps, and along the road."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import CenteredNorm

from discriminators.audit import Evidence
from discriminators.audit.model_adapter import Subject
from experiments.report.charts import chart, draw_scenery
from experiments.report.driving.report import sceneries_of
from experiments.report.page import Picture, Section, section_or_note
from experiments.tasks import DrivingTask
from hrl.driving.kinematics.geometry import arc_length
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.protocols import Array, Planner
from hrl.spaces import SetBox
from hrl.transitions import Transitions

_ACCELS_MPS2 = np.arange(-5, 3.1, 0.5)
_AXES = {
    "speed": ("speed, m/s", np.arange(0, 13.0)),
    "leader_gap": ("gap to the leader, m", np.arange(2, 23.0, 2)),
}
_STATES_IN_A_BIN = 100
_FEWEST_STATES = 5
_COLOURS = "RdBu"


class _Actions(NamedTuple):
    """What is tried in each state, as rows of a model's `acts`, with a name for each."""

    rows: Array
    names: Sequence[str]
    title: str


def reward_maps(
    task: DrivingTask,
    egos: Sequence[tuple[Recording, int]],
    subject: Subject,
    planner: Planner | None,
    evidence: Evidence,
) -> Section:
    """The audit's section on a driving reward. `egos` are those of the evidence's episodes."""
    draw = partial(_draw_maps, task, egos, subject, planner, evidence)
    return section_or_note("What has it learned?", draw)


def _draw_maps(
    task: DrivingTask,
    egos: Sequence[tuple[Recording, int]],
    subject: Subject,
    planner: Planner | None,
    evidence: Evidence,
    title: str,
) -> Section:
    space, pictures = task.observation_space, list[Picture]()
    assert isinstance(space, SetBox)
    episodes = [*evidence.expert, *evidence.policy]
    seen = Transitions.concatenate([subject.samples(one).transitions for one in episodes])
    actions = _actions(subject, planner, seen)
    for feature, (label, edges) in _AXES.items():
        if feature not in space.features:
            continue
        bins = np.digitize(seen.obs[:, space.features.index(feature)], edges)
        columns = [_rewards(subject, seen.take(bins == n), actions) for n in range(1, len(edges))]
        caption = (
            f"By {label.split(',')[0]}. Each cell tries one action in real states of its column."
        )
        with chart(pictures, caption, height=3.3, xlabel=label, ylabel=actions.title) as axes:
            rows = np.arange(len(actions.rows) + 1) - 0.5
            cells = axes.pcolormesh(
                edges, rows, np.transpose(columns), cmap=_COLOURS, norm=CenteredNorm()
            )
            named = range(0, len(actions.rows), 1 if subject.per_decision else 2)
            axes.set_yticks(named, [actions.names[row] for row in named])
            _colour_bar(axes, cells)
    for location, scenery in sceneries_of(task).items():
        places, rewards = _along_the_road(subject, evidence, egos, location)
        if len(rewards):
            caption = f"The mean reward of the policy's driving along {location}."
            with chart(pictures, caption, wide=True, height=5) as axes:
                draw_scenery(axes, scenery)
                limit = np.percentile(np.abs(rewards), 90) or 1.0
                area: Any = scenery.bounds.T.ravel()
                x, y = places.T
                tiles = axes.hexbin(
                    x, y, rewards, gridsize=70, extent=area, cmap=_COLOURS, linewidths=0
                )
                tiles.set_clim(-limit, limit)
                _colour_bar(axes, tiles)
    text = "Blue is paid and red is punished. A blank column holds too few states."
    return Section(title, text, pictures=pictures)


def _actions(subject: Subject, planner: Planner | None, seen: Transitions) -> _Actions:
    if subject.per_decision and planner is not None:
        names = [name for name in planner.option_names if name != "evade"]
        ticks = np.full(len(names), seen.acts[:, -1].max())
        return _Actions(np.column_stack([np.arange(len(names)), ticks]), names, "option")
    rows = np.column_stack([_ACCELS_MPS2, np.ones_like(_ACCELS_MPS2)]).astype(np.float32)
    names = [f"{accel:g}" for accel in _ACCELS_MPS2]
    return _Actions(rows[:, : seen.acts.shape[1]], names, "acceleration, m/s²")


def _rewards(subject: Subject, states: Transitions, actions: _Actions) -> Array:
    """The mean reward of each action. The next speed follows an acceleration that is tried."""
    if len(states.obs) < _FEWEST_STATES:
        return np.full(len(actions.rows), np.nan)
    kept = np.linspace(0, len(states.obs) - 1, min(len(states.obs), _STATES_IN_A_BIN)).astype(int)
    tried = states.take(np.tile(kept, len(actions.rows)))
    tried = tried._replace(
        acts=np.repeat(actions.rows, len(kept), axis=0), dones=tried.dones & False
    )
    if not subject.per_decision:
        tried.next_obs[:, 0] = np.maximum(tried.obs[:, 0] + tried.acts[:, 0] * TICK_S, 0)
    return subject.reward(tried).reshape(len(actions.rows), -1).mean(axis=1)


def _along_the_road(
    subject: Subject, evidence: Evidence, egos: Sequence[tuple[Recording, int]], location: str
) -> tuple[Array, Array]:
    places, rewards = [np.zeros((0, 2))], [np.zeros(0)]
    for episode, (recording, track) in zip(evidence.policy, egos, strict=True):
        if recording.location == location:
            samples, speed = subject.samples(episode), episode.obs[:, 0]
            driven = ((np.cumsum(speed) - (speed + speed[0]) / 2) * TICK_S)[samples.start_ticks]
            path = recording.x[recording.rows(track)], recording.y[recording.rows(track)]
            places.append(np.column_stack([np.interp(driven, arc_length(*path), c) for c in path]))
            rewards.append(subject.reward(samples.transitions))
    return np.concatenate(places), np.concatenate(rewards)


def _colour_bar(axes: Any, cells: Any) -> None:
    cells.set_rasterized(True)
    axes.grid(False)
    axes.figure.colorbar(cells, label="reward", shrink=0.8)
