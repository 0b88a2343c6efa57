"""`reward_maps`: heat maps of a learned driving reward, for `audit.html`.

They show the reward by action and speed, by action and gap to the leader, and along the road.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import CenteredNorm

from discriminators.audit import Evidence
from discriminators.audit.model_adapter import ModelAdapter
from experiments.report.charts import chart
from experiments.report.driving.scenery import MAP, draw_scenery, scenery_by_location
from experiments.report.page import Picture, Section, section_or_note
from experiments.tasks import DrivingTask
from hrl.driving.kinematics.geometry import arc_length
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.protocols import Array, Planner
from hrl.spaces import SetBox
from hrl.transitions import Transitions

_ACCELS_MPS2 = np.arange(-5, 3.1, 0.5)
_FEATURES = {  # each with its axis label and the edges of its bins
    "speed": ("speed, m/s", np.arange(0, 13.0)),
    "leader_gap": ("gap to the leader, m", np.arange(2, 23.0, 2)),
}
_MIN_STATES, _MAX_STATES = 5, 100  # in a bin; one with fewer stays blank
_COLOUR_MAP = "RdBu"

Egos = Sequence[tuple[Recording, int]]  # each a recording and the index of a track in it


class _Actions(NamedTuple):
    """The actions to try in each state: rows of `acts`, their names, and the axis label."""

    rows: Array
    names: Sequence[str]
    title: str


def reward_maps(
    task: DrivingTask, egos: Egos, model: ModelAdapter, planner: Planner | None, evidence: Evidence
) -> Section:
    """The audit's section on a driving reward. `egos` has the ego of each of `evidence.policy`."""

    def section(title: str) -> Section:
        pictures = _action_maps(model, planner, evidence) + _road_maps(task, egos, model, evidence)
        text = "Blue is a positive reward and red a negative one. Blank means too few states."
        return Section(title, text, pictures=pictures)

    return section_or_note("What has it learned?", section)


def _action_maps(model: ModelAdapter, planner: Planner | None, evidence: Evidence) -> list[Picture]:
    space, pictures = evidence.observation_space, list[Picture]()
    assert isinstance(space, SetBox)
    episodes = [*evidence.expert, *evidence.policy]
    seen = Transitions.concatenate([model.samples(one).transitions for one in episodes])
    actions = _actions(model, planner, seen)
    for feature, (label, edges) in _FEATURES.items():
        if feature not in space.features:
            continue
        bins = np.digitize(seen.obs[:, space.features.index(feature)], edges)
        by_bin = [_rewards(model, seen.take(bins == n), actions) for n in range(1, len(edges))]
        with chart(
            pictures,
            f"The mean reward by {label.split(',')[0]}",
            xlabel=label,
            ylabel=actions.title,
            caption="Each action is tried in real states.",
            height=3.5,
        ) as axes:
            rows, means = np.arange(len(actions.rows) + 1) - 0.5, np.transpose(by_bin)
            cells = axes.pcolormesh(edges, rows, means, cmap=_COLOUR_MAP, norm=CenteredNorm())
            named = range(0, len(actions.rows), 1 if model.per_decision else 2)
            axes.set_yticks(named, [actions.names[row] for row in named])
            _colour_bar(axes, cells)
    return pictures


def _road_maps(
    task: DrivingTask, egos: Egos, model: ModelAdapter, evidence: Evidence
) -> list[Picture]:
    pictures: list[Picture] = []
    for location, scenery in scenery_by_location(task).items():
        places, rewards = _along_the_road(model, evidence, egos, location)
        if not len(rewards):
            continue
        title = f"The mean reward of the policy's driving along {location}"
        with chart(pictures, title, **MAP) as axes:
            draw_scenery(axes, scenery)
            limit = np.percentile(np.abs(rewards), 90) or 1.0
            grid: Any = {"gridsize": 70, "extent": scenery.bounds.T.ravel(), "linewidths": 0}
            tiles = axes.hexbin(places[:, 0], places[:, 1], rewards, cmap=_COLOUR_MAP, **grid)
            tiles.set_clim(-limit, limit)
            _colour_bar(axes, tiles)
    return pictures


def _actions(model: ModelAdapter, planner: Planner | None, seen: Transitions) -> _Actions:
    """The planner's options for a model of decisions, and otherwise a range of accelerations."""
    if model.per_decision and planner is not None:
        names = [name for name in planner.option_names if name != "evade"]
        ticks = np.full(len(names), seen.acts[:, -1].max())
        return _Actions(np.column_stack([np.arange(len(names)), ticks]), names, "option")
    rows = np.column_stack([_ACCELS_MPS2, np.ones_like(_ACCELS_MPS2)]).astype(np.float32)
    names = [f"{accel:g}" for accel in _ACCELS_MPS2]
    return _Actions(rows[:, : seen.acts.shape[1]], names, "acceleration, m/s²")


def _rewards(model: ModelAdapter, states: Transitions, actions: _Actions) -> Array:
    """`(actions,)` the mean reward over `states`. A tried acceleration also sets the next speed."""
    if len(states.obs) < _MIN_STATES:
        return np.full(len(actions.rows), np.nan)
    kept = np.linspace(0, len(states.obs) - 1, min(len(states.obs), _MAX_STATES)).astype(int)
    tried = states.take(np.tile(kept, len(actions.rows)))
    acts = np.repeat(actions.rows, len(kept), axis=0)
    tried = tried._replace(acts=acts, dones=np.zeros_like(tried.dones))
    if not model.per_decision:
        tried.next_obs[:, 0] = np.maximum(tried.obs[:, 0] + tried.acts[:, 0] * TICK_S, 0)
    return model.reward(*tried).reshape(len(actions.rows), -1).mean(axis=1)


def _along_the_road(
    model: ModelAdapter, evidence: Evidence, egos: Egos, location: str
) -> tuple[Array, Array]:
    """The positions `(samples, 2)` in m and the rewards `(samples,)` of the policy at a location.

    An ego follows its human's path, so its position is found by integrating its speed along that.
    """
    places, rewards = [np.zeros((0, 2))], [np.zeros(0)]
    for episode, (recording, track) in zip(evidence.policy, egos, strict=True):
        if recording.location == location:
            samples, speed = model.samples(episode), episode.obs[:, 0]
            driven_m = ((np.cumsum(speed) - (speed + speed[0]) / 2) * TICK_S)[samples.start_ticks]
            path = recording.x[recording.rows(track)], recording.y[recording.rows(track)]
            places.append(np.transpose([np.interp(driven_m, arc_length(*path), c) for c in path]))
            rewards.append(model.reward(*samples.transitions))
    return np.concatenate(places), np.concatenate(rewards)


def _colour_bar(axes: Any, cells: Any) -> None:
    cells.set_rasterized(True)
    axes.grid(False)
    axes.figure.colorbar(cells, label="reward", shrink=0.8)
