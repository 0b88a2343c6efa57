"""`write_audit`, which writes `audit.json` and `audit.html`."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from discriminators.audit import Audit, Evidence
from discriminators.audit.episodes import Arena, Manner, driven
from discriminators.audit.model_adapter import ModelAdapter, adapt
from experiments.report.audit import write_audit_page
from experiments.report.driving import player as driving
from experiments.report.driving.reward_maps import reward_maps
from experiments.report.gym import player as gym_player
from experiments.report.page import Section, section_or_note
from experiments.report.player import Entry, Judges, Scene, option_names, player_data, view_of
from experiments.runs.files import write_json
from hrl.driving import DrivingBatch
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.scoring.playing import Ego, replay_egos
from hrl.protocols import Planner
from hrl.rewards import TrainingReward
from hrl.rollouts import Episode

FORMAT_VERSION = 2
_MOST_PLAYED = 4


def write_audit(
    out: Path,
    name: str,
    reward: Any,
    found: Audit,
    evidence: Evidence,
    films: gym_player.Films | None,
    source: Mapping[str, Any] | None = None,
) -> None:
    """Write both files for the `reward` of that `name`. `source` says where it comes from.

    `films` draw the episodes, except in a driving env.
    """
    assert found.untrained is not None
    assert evidence.arena is not None
    about = {"format_version": FORMAT_VERSION, "reward": name, "run": None, "checkpoint": None}
    untrained = {"untrained": _document(found.untrained)}
    write_json(out / "audit.json", about | dict(source or {}) | _document(found) | untrained)
    model, arena, player, maps = adapt(reward), evidence.arena, [], []
    if found.search is not None and found.search.exploits.any():
        player.append(section_or_note("The exploits", partial(_player, found, arena, model, films)))
    if isinstance(arena.trials.env, DrivingBatch):
        egos = _egos(arena.trials.env, arena)
        maps.append(reward_maps(egos, model, arena.planner, evidence))
    write_audit_page(out / "audit.html", name, found, evidence.has_policy, player, maps)


def _document(found: Audit) -> dict[str, Any]:
    endings = {
        kind: {
            name: {"episodes": len(one.learned)}
            | {k: float(v.mean()) for k, v in one._asdict().items()}
            for name, one in ways.items()
        }
        for kind, ways in found.endings.items()
    }
    return {
        **found.figures,
        "long_episodes": found.long_episodes,
        "intervals": {k: v for k, v in found.intervals.items() if not math.isnan(v[0])},
        "epic_by_reward": {name: one and one[0] for name, one in found.epic.items()},
        "returns": endings,
        "preferred": found.preferred,
        "importance": {name: one._asdict() for name, one in found.importance.items()},
        "reliance": {name: one._asdict() for name, one in found.reliance.items()},
        "findings": [finding._asdict() for finding in found.findings],
    }


def _egos(env: DrivingBatch, arena: Arena) -> list[Ego]:
    everyone = env._control_class.egos(env._recordings)
    return [everyone[ego] for ego in arena.trials.egos]


def _player(
    found: Audit, arena: Arena, model: ModelAdapter, films: gym_player.Films | None, title: str
) -> Section:
    """The exploits that earn most, each beside the best driver's episode from the same start."""
    search, env = found.search, arena.trials.env
    assert search is not None

    def scene(episode: Episode, start: int, planner: Planner | None) -> Scene:
        if isinstance(env, DrivingBatch):
            episode.info["human"] = _egos(env, arena)[start]
            ticks = replay_egos(env, [arena.trials.egos[start]], [episode])
            return partial(driving.traffic_scene, episode, map(env.snapshot, ticks), planner, {})
        assert films is not None
        return partial(films.scene, episode, arena.trials.seeds[start])

    def view(
        episode: Episode, start: int, planner: Planner | None, manner: Manner, label: str
    ) -> Any:
        samples = model.samples(driven([episode], [start], manner, planner is not None)[0])
        lengths = np.diff(samples.start_ticks, append=len(episode.decisions.tick_obs))
        learned = np.repeat(model.learner_reward(*samples.transitions) / lengths, lengths)
        judges = Judges(option_names(planner, env.action_space), None, TrainingReward(), 1.0)
        return view_of(episode.decisions, scene(episode, start, planner), judges, label, learned)

    entries = []
    for start in [n for n in np.argsort(-search.leads).tolist() if search.exploits[n]][
        :_MOST_PLAYED
    ]:
        episode, earned = search.episodes[start], search.returns.learned[start]
        ending = f"{_ending(episode)} after {episode.statistics['ticks']} ticks"
        label = f"the search's policy earns {earned:.3g}: {ending}"
        views = [view(episode, start, search.planner, "certain", label)]
        if arena.best_driver is not None:
            label = f"{_best(found)} earns {earned - search.leads[start]:.3g}"
            views.append(
                view(arena.best[start], start, arena.best_driver.planner, "as trained", label)
            )
        entries.append(Entry(start, f"{ending}, {search.leads[start]:.3g} more", views))
    text = f"These episodes earn more than {_best(found)} does from the same start, and yet fail. "
    if isinstance(env, DrivingBatch):
        legend = driving.STEERING_LEGEND if env._control.steers else driving.LEGEND
        return Section(title, text + legend, player=player_data(entries, 1 / TICK_S))
    assert films is not None
    player = player_data(entries, films.ticks_per_second)
    return Section(title, text + gym_player.LEGEND, player=player, notes=films.notes)


def _best(found: Audit) -> str:
    return next(iter(found.endings["finishing"]))


def _ending(episode: Episode) -> str:
    return str(
        episode.info.get("outcome") or ("ended" if episode.trajectory.terminal else "cut off")
    )
