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
from hrl.driving.kinematics.bicycle import along_arc
from hrl.driving.kinematics.geometry import arc_length
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.navigation.controller import KEEP
from hrl.driving.recordings import Recording
from hrl.protocols import Array, Planner
from hrl.spaces import SetBox
from hrl.transitions import Trajectory, Transitions
from planners import LanePlanner

_ACCELS_MPS2 = np.arange(-5, 3.1, 0.5)
_JERKS_MPS3 = np.arange(-3, 3.1, 0.5)
_FEATURES = {  # each with its axis label and the edges of its bins
    "speed": ("speed, m/s", np.arange(0, 13.0)),
    "leader_gap": ("gap to the leader, m", np.arange(2, 23.0, 2)),
}
_MIN_STATES, _MAX_STATES = 5, 100  # in a bin; one with fewer stays blank
_MOST_MAPS = 6  # each scenario is a location of its own
_COLOUR_MAP = "RdBu"

Egos = Sequence[tuple[Recording, int]]  # each a recording and the index of a track in it


class _Actions(NamedTuple):
    """The actions to try in each state: rows of `acts`, their names, and the axis label."""

    rows: Array
    names: Sequence[str]
    title: str


def reward_maps(
    egos: Egos, model: ModelAdapter, planner: Planner | None, evidence: Evidence
) -> Section:
    """The audit's section on a driving reward. `egos` has the ego of each start."""

    def section(title: str) -> Section:
        pictures = _action_maps(model, planner, evidence) + _road_maps(egos, model, evidence)
        text = "Blue is a positive reward and red a negative one. Blank means too few states."
        if model.per_decision:
            text += " These pictures show AIRL's term g alone, without its shaping."
        return Section(title, text, pictures=pictures)

    return section_or_note("What has it learned?", section)


def _action_maps(model: ModelAdapter, planner: Planner | None, evidence: Evidence) -> list[Picture]:
    space, pictures = evidence.observation_space, list[Picture]()
    assert isinstance(space, SetBox)
    episodes = [*evidence.finishing, *evidence.policy]
    seen = Transitions.concatenate([model.samples(one).transitions for one in episodes])
    actions = _actions(model, planner, seen, space)
    steers = episodes[0].acts.shape[1] > 1 and not (model.per_decision and planner is not None)
    for feature, (label, edges) in _FEATURES.items():
        if feature not in space.features:
            continue
        bins = np.digitize(seen.obs[:, space.features.index(feature)], edges)
        by_bin = [
            _rewards(model, seen.take(bins == n), actions, steers, space)
            for n in range(1, len(edges))
        ]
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


def _road_maps(egos: Egos, model: ModelAdapter, evidence: Evidence) -> list[Picture]:
    pictures: list[Picture] = []
    for location, scenery in list(scenery_by_location(egos).items())[:_MOST_MAPS]:
        places, rewards = _along_the_road(model, evidence, egos, location)
        if not len(rewards):
            continue
        driver = "the policy's" if evidence.has_policy else "a noisy driver's"
        title = f"The mean reward of {driver} driving along {location}"
        with chart(pictures, title, **MAP) as axes:
            draw_scenery(axes, scenery)
            limit = np.percentile(np.abs(rewards), 90) or 1.0
            grid: Any = {"gridsize": 70, "extent": scenery.bounds.T.ravel(), "linewidths": 0}
            tiles = axes.hexbin(places[:, 0], places[:, 1], rewards, cmap=_COLOUR_MAP, **grid)
            tiles.set_clim(-limit, limit)
            _colour_bar(axes, tiles)
    return pictures


def _actions(
    model: ModelAdapter, planner: Planner | None, seen: Transitions, space: SetBox
) -> _Actions:
    """For a model of decisions a range of jerks, or else the options. Otherwise accelerations."""
    if model.per_decision and space.motion:
        return _Actions(_JERKS_MPS3, [f"{jerk:g}" for jerk in _JERKS_MPS3], "jerk, m/s³")
    if model.per_decision and planner is not None:
        options = [n for n, name in enumerate(planner.option_names) if name != "evade"]
        if isinstance(planner, LanePlanner):  # the other aims would only repeat the picture
            options = options[KEEP * planner.ordered :][: planner.ordered]
        names, ticks = [planner.option_names[n] for n in options], seen.acts[:, -1].max()
        return _Actions(np.column_stack([options, np.full(len(names), ticks)]), names, "option")
    rows = np.column_stack([_ACCELS_MPS2, np.ones((len(_ACCELS_MPS2), 2))]).astype(np.float32)
    names = [f"{accel:g}" for accel in _ACCELS_MPS2]
    return _Actions(rows[:, : seen.acts.shape[1]], names, "acceleration, m/s²")


def _rewards(
    model: ModelAdapter, states: Transitions, actions: _Actions, steers: bool, space: SetBox
) -> Array:
    """`(actions,)` the mean reward over `states`. A tried acceleration also sets the next speed."""
    if len(states.obs) < _MIN_STATES:
        return np.full(len(actions.rows), np.nan)
    kept = np.linspace(0, len(states.obs) - 1, min(len(states.obs), _MAX_STATES)).astype(int)
    tried = states.take(np.tile(kept, len(actions.rows)))
    acts = np.repeat(actions.rows, len(kept), axis=0)
    own_accel = space.features.index("own_accel") if space.motion else None
    if model.per_decision and space.motion:  # the decision is kept, and its motion is changed
        jerk, acts, first = acts, tried.acts.copy(), 1 + steers
        mean = tried.obs[:, own_accel] + jerk * TICK_S * (acts[:, -1] + 1) / 2
        acts[:, first] = np.maximum(mean * TICK_S, -tried.obs[:, 0] / acts[:, -1])
        acts[:, first + 1] = jerk * TICK_S
    else:
        if space.motion:  # or the model would judge a jump to that acceleration
            tried.obs[:, own_accel] = tried.next_obs[:, own_accel] = acts[:, 0]
        if steers:  # it keeps its curvature
            acts[:, 1] = tried.acts[:, 1]
    tried = tried._replace(acts=acts, dones=np.zeros_like(tried.dones))
    if not model.per_decision:
        tried.next_obs[:, 0] = np.maximum(tried.obs[:, 0] + tried.acts[:, 0] * TICK_S, 0)
    return model.reward(*tried).reshape(len(actions.rows), -1).mean(axis=1)


def _along_the_road(
    model: ModelAdapter, evidence: Evidence, egos: Egos, location: str
) -> tuple[Array, Array]:
    """The positions `(samples, 2)` in m and the policy's rewards `(samples,)` at a location."""
    places, rewards = [np.zeros((0, 2))], [np.zeros(0)]
    for episode, (recording, track) in zip(evidence.policy, egos, strict=False):
        if recording.location == location:
            samples = model.samples(episode)
            places.append(_positions(episode, recording, track)[samples.start_ticks])
            rewards.append(model.reward(*samples.transitions))
    return np.concatenate(places), np.concatenate(rewards)


def _positions(episode: Trajectory, recording: Recording, track: int) -> Array:
    """`(ticks + 1, 2)` m, from the ego's speeds and its curvatures, or else its human's path."""
    rows, speed = recording.driven(track), episode.obs[:, 0].astype(float)
    metres, path = (speed[1:] + speed[:-1]) * TICK_S / 2, (recording.x[rows], recording.y[rows])
    if episode.acts.shape[1] == 1:
        driven = np.append(0, metres.cumsum())
        return np.transpose([np.interp(driven, arc_length(*path), axis) for axis in path])
    poses = [
        (
            path[0][0],
            path[1][0],
            np.cos(recording.heading[rows][0]),
            np.sin(recording.heading[rows][0]),
        )
    ]
    for curvature, step in zip(episode.acts[:, 1].tolist(), metres, strict=True):
        poses.append(along_arc(poses[-1], curvature, step))
    return np.array(poses)[:, :2]


def _colour_bar(axes: Any, cells: Any) -> None:
    cells.set_rasterized(True)
    axes.grid(False)
    axes.figure.colorbar(cells, label="reward", shrink=0.8)
