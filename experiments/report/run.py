"""The page `report.html` of a training or an evaluation: metrics, episodes, options and curves."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from experiments.config.instantiate import Component
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.experiment import Experiment
from experiments.report.charts import ALARM, POLICY, chart
from experiments.report.domain import DomainReport
from experiments.report.learned_options import found_options, option_learning
from experiments.report.page import (
    Picture,
    Section,
    Table,
    folder_name,
    noting_failure,
    section_or_note,
    with_interval,
    write_page,
)
from experiments.report.player import Entry, Judges, player_data, view_of
from experiments.runs.intervals import Test, estimate
from experiments.tasks.cuts import Cuts
from experiments.tasks.data.splits import bracketed
from hrl.learners import OptionsPolicy
from hrl.protocols import Array
from hrl.rollouts import Evaluation
from hrl.spaces import option_numbers

# By title and vertical axis, the keys of the log that a chart shows, with their labels.
_CURVES = {
    ("Collisions in validation", "share of episodes"): {
        "val/collision_rate": "all",
        "val/at_fault_collision_rate": "at fault",
        "val/blocking_collision_rate": "blocking",
    },
    ("Episodes that succeed", "share of episodes"): {
        "rollout/success_rate": "training",
        "val/arrival_rate": "validation",
    },
    ("Told apart from the humans", "accuracy (0.5 is chance)"): {"val/told_apart": "validation"},
    ("The distance from the humans' motion", "Wasserstein-1 distance"): {
        "val/accel_w1_mps2": "acceleration, m/s²",
        "val/jerk_w1_mps3": "jerk, m/s³",
    },
    ("The distance from the human at 10 s", "m"): {
        "val/rwse_10s_all_m": "RWSE of all",
        "val/energy_score_10s_m": "energy score",
    },
    ("The distance from the human over 5 s", "ADE, m"): {"val/ade_5s_m": "validation"},
    ("The env's return", "mean return"): {
        "rollout/ep_rew_mean": "training",
        "val/return_mean": "validation",
    },
    ("The discriminator's accuracy", "accuracy (0.5 is chance)"): {
        "discriminator/accuracy": "on its batches"
    },
    ("The discriminator's scores", "mean logit"): {
        "discriminator/policy_logit": "policy",
        "discriminator/expert_logit": "expert",
    },
    ("The shield in training", "share"): {
        "rollout/masked_share": "options masked",
        "rollout/abort_rate": "decisions aborted",
        "rollout/fallback_rate": "decisions forced",
    },
}
_MOST_POINTS = 500


class TrainedModels(NamedTuple):
    """A trained policy, its discriminator, and the run and round that they come from."""

    network: OptionsPolicy
    discriminator: Any
    run: Path
    round: int


def write_report(
    folder: Path,
    experiment: Experiment,
    test: Evaluation,
    domain: DomainReport,
    judges: Judges,
    trained: TrainedModels | None,
    video_notes: Sequence[str],
    cuts: Cuts | None = None,
    collapses: Sequence[str] = (),
) -> None:
    """Write `report.html` into `folder`. A part that cannot be made is replaced by a note.

    Learned options come with their `cuts`, and with any `collapses`.
    """
    config, options = experiment.config, judges.options
    player = section_or_note("Episodes", partial(_player, test, domain, judges))
    data = Section("Data", tables=[_data(experiment)], notes=experiment.task.warnings)
    sections = [_figures(test, domain), player, *domain.sections()]
    sections.insert(0 if data.notes else 1, data)
    if cuts is not None:
        given = cuts, options, experiment.task.action_space, experiment.learned_options
        found = partial(found_options, *given)
        sections.append(section_or_note("The options that were found", found))
    if trained and config.option_critic.enabled:
        logged = _read_log(trained.run), options, collapses
        changes = partial(option_learning, *logged)
        sections.append(section_or_note("How the options have changed", changes))
    if options:
        sections.append(section_or_note("Options", partial(_option_use, test, options)))
    if trained:
        curves = section_or_note("Learning", partial(_learning_curves, trained))
        sections += [curves] if curves.pictures or curves.notes else []
    if video_notes:
        sections.append(Section("Videos", notes=video_notes))
    settings = yaml.safe_dump(to_plain(config), sort_keys=False, allow_unicode=True)
    subtitle = f"{_agent_name(config, trained)}, seed {config.seed}, tested on {_place(config)}"
    sections.append(Section("Settings", listing=settings))
    write_page(
        folder / "report.html", config.name or folder_name(Path(config.out)), subtitle, sections
    )


def _agent_name(config: Config, trained: TrainedModels | None) -> str:
    if trained is not None:
        return f"The policy of the run {folder_name(Path(config.run or config.out))}"
    rule = config.policy.target if isinstance(config.policy, Component) else None
    return config.model or rule or "The expert"


def _data(experiment: Experiment) -> Table:
    """Where the policy and the runs that it comes from have learned, and where it was tested."""
    config, origin = experiment.config, experiment.sources.origin
    rows = [("tested on", _place(config), _split(config, "test"))]
    trainings = (
        [] if config.run or config.model or isinstance(config.policy, Component) else [config]
    )
    while origin is not None:
        trainings.append(origin.typed_config())
        origin = origin.origin
    for number, one in enumerate(trainings):
        before = "before that, " * bool(number)
        rows.append((f"{before}validated on", _place(one), _split(one, "val")))
        shown = Path(one.demos).name if one.demos else _split(one, "train")
        if not one.demos and "id" in one.env.node and not one.env.node.get("expert"):
            shown = "no demonstrations"
        rows.append((f"{before}trained on", _place(one), shown))
    return Table(("", "data", "part"), rows, 3)


def _place(config: Config) -> str:
    paths = np.ravel(config.data.path or []).tolist()
    name = config.env.node.get("id") or config.env.node.get("game")
    return name or ", ".join(Path(one).name for one in paths) or "synthetic traffic"


def _split(config: Config, split: str) -> str:
    key = f"{'demo' if split == 'train' else split}_episodes"
    if key in config.env.node:
        return f"{config.env.node[key]:,} episodes"
    return f"recordings {bracketed(config.data.splits[split])}"


def _figures(test: Evaluation, domain: DomainReport) -> Section:
    episodes = Test(pd.DataFrame(test.rows), test.metrics)
    found = {key: estimate(key, episodes) for key in domain.columns}
    own = {k: with_interval(test.metrics[k], one.interval) for k, one in found.items() if one}
    drivers: dict[str, Any] = {"this policy": test.metrics | own}
    notes: list[str] = []
    with noting_failure("The comparison with other drivers", notes):
        drivers |= domain.baselines()
    rows = [(name, *map(metrics.get, domain.columns)) for name, metrics in drivers.items()]
    table = Table(("", *domain.columns.values()), rows)
    text = (
        f"On {len(test.rows):,} test episodes. The 95% intervals allow for other episodes, and "
        f"leave out how much another seed would differ. {domain.remark}"
    ).strip()
    if len(test.episodes) < len(test.rows):
        notes.append(
            f"Only the first line covers the whole test. The others, and the rest of this page, "
            f"show the {len(test.episodes):,} episodes of its first window of scenarios."
        )
    return Section("Figures", text, tables=[table], notes=notes)


def _player(test: Evaluation, domain: DomainReport, judges: Judges, title: str) -> Section:
    entries = [
        Entry(n, text, [view_of(test.episodes[n].decisions, partial(domain.scene, n), judges)])
        for n, text in domain.played.items()
    ]
    player = player_data(entries, domain.ticks_per_second)
    return Section(title, domain.legend, player=player, notes=domain.notes)


def _option_use(test: Evaluation, options: list[str], title: str) -> Section:
    def column(name: str) -> Array:
        return np.concatenate([getattr(one.decisions, name) for one in test.episodes])

    chosen, mask = option_numbers(column("option")), column("mask")
    used, masked = np.bincount(chosen, minlength=len(options)) / len(chosen), 1 - mask.mean(axis=0)
    pictures: list[Picture] = []
    labels: Any = {"xlabel": "share of decisions", "ylabel": "option"}
    labels["height"] = 1.3 + 0.2 * len(options)
    for heading, caption, shares, colour in (
        ("How often each option was chosen", "", used, POLICY),
        (
            "How often each was masked",
            "One that is only a fallback nearly always is.",
            masked,
            ALARM,
        ),
    ):
        with chart(pictures, heading, caption=caption, **labels) as axes:
            axes.barh(range(len(options)), shares, color=colour, tick_label=options)
            axes.set(xlim=(0, None), ylim=(len(options) - 0.5, -0.5))
    rates = {
        "decisions": len(chosen),
        "ticks a decision": float(column("duration").mean()),
        "options masked": float(masked.mean()),
        "aborted": float(column("aborted").mean()),
        "forced to the fallback": float(column("forced").mean()),
    }
    return Section(title, tables=[Table(list(rates), [list(rates.values())], 0)], pictures=pictures)


def _read_log(run: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(run / "logs" / "progress.csv")
    except (OSError, ValueError):
        return pd.DataFrame()


def _learning_curves(trained: TrainedModels, title: str) -> Section:
    """Plot `progress.csv`, which has a row for each round. A run without it gets no curves."""
    log = _read_log(trained.run)
    pictures: list[Picture] = []
    for (heading, ylabel), lines in _CURVES.items():
        if not (logged := {name: log[key].dropna() for key, name in lines.items() if key in log}):
            continue
        with chart(pictures, heading, xlabel="round", ylabel=ylabel, height=2.6) as axes:
            for name, values in logged.items():
                values = values.iloc[:: 1 + len(values) // _MOST_POINTS]
                axes.plot(values, ".-" if len(values) < 30 else "-", lw=1.2, label=name)
            axes.axvline(trained.round, color="black", ls=":", lw=1)
    text = f"The dotted line marks round {trained.round}, whose checkpoint was tested."
    return Section(title, text, pictures=pictures)
