"""`audit.html`: the findings, and the evidence for each question."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from discriminators.audit import Audit
from experiments.report.charts import NEUTRAL, POLICY, chart
from experiments.report.page import (
    Cell,
    Picture,
    Section,
    Table,
    folder_name,
    section_or_note,
    with_interval,
    write_page,
)
from hrl.protocols import Array
from hrl.runtime.bootstrap import bootstrap_interval

_TITLES = {
    "auc": "AUC, held out",
    "train_auc": "AUC, training episodes",
    "accuracy": "accuracy",
    "ece": "calibration error",
    "brier": "Brier score",
    "ranking_spearman": "learned reward",
    "training_ranking_spearman": "training reward",
    "true_return_spearman": "learned return with the env's, by episode",
    "action_only_auc": "AUC of the action alone",
}


def write_audit_page(file: Path, run: Path, found: Audit, more: Sequence[Section]) -> None:
    questions = {
        "Can it tell expert from policy?": _separation,
        "Are its probabilities honest?": _calibration,
        "Does it rank behaviour rightly?": _ranking,
        "Can it be gamed?": _gaming,
        "Does it lean on a shortcut?": _shortcuts,
        "Is it the same reward as another?": _distances,
    }
    sections = [Section("Findings", findings=found.findings)]
    sections += [section_or_note(title, partial(ask, found)) for title, ask in questions.items()]
    subtitle = "Below a figure is its 95% interval, from resampling whole episodes."
    write_page(file, f"Audit of {folder_name(run)}", subtitle, [*sections, *more])


def _figures(found: Audit, *keys: str) -> list[Table]:
    cells = [with_interval(found.figures[key], found.intervals.get(key)) for key in keys]
    return [Table([_TITLES[key] for key in keys], [cells], text_columns=0)]


def _separation(found: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    with chart(
        pictures, "ROC", xlabel="policy taken for expert", ylabel="expert recognised"
    ) as axes:
        axes.plot([0, 1], [0, 1], ":", color=NEUTRAL)
        for name, (false, true) in found.roc.items():
            kept = np.linspace(0, len(false) - 1, 200).astype(int)
            axes.plot(false[kept], true[kept], label=name)
    text = (
        "An AUC of 0.5 means that the policy passes for the expert, which is the aim. What should "
        "worry you is a far higher AUC on the training episodes than on new ones."
    )
    tables = _figures(found, "auc", "train_auc", "accuracy")
    return Section(title, text, tables=tables, pictures=pictures)


def _calibration(found: Audit, title: str) -> Section:
    if found.reliability is None:
        return Section(
            title, "Not measured: that needs probabilities and held-out expert episodes."
        )
    predicted, observed, weight = found.reliability
    pictures: list[Picture] = []
    caption = "Reliability. A dot's area is its share of the samples."
    with chart(
        pictures, caption, xlabel="its probability of expert", ylabel="share of expert"
    ) as axes:
        axes.plot([0, 1], [0, 1], ":", color=NEUTRAL)
        axes.plot(predicted, observed, lw=1)
        axes.scatter(predicted, observed, 600 * weight, POLICY)
    text = "Both sides weigh half. Always saying one half has a Brier score of 0.25."
    return Section(title, text, tables=_figures(found, "ece", "brier"), pictures=pictures)


def _ranking(found: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    captions = {
        "learned": "The learned reward alone.",
        "training": "The training reward, with its penalties.",
        "true": "The env's own reward, not discounted.",
    }
    for part, caption in captions.items():
        returns = [getattr(level, part) for level in found.graded.values()]
        with chart(
            pictures, caption, xlabel="share of random choices", ylabel="mean return"
        ) as axes:
            axes.plot(list(found.graded), [one.mean() for one in returns], ".-")
            bounds = np.transpose([bootstrap_interval(np.mean, one) for one in returns])
            axes.fill_between(list(found.graded), *bounds, alpha=0.2)
    text = (
        "A growing share of the expert's choices is left to chance. The figures are rank "
        "correlations, which are 1 if every step of noise lowers the return."
    )
    keys = "ranking_spearman", "training_ranking_spearman", "true_return_spearman"
    tables = _figures(found, *keys)
    return Section(title, text, tables=tables, pictures=pictures)


def _gaming(found: Audit, title: str) -> Section:
    rows = [
        (kind, name, len(returns.learned), _mean(returns.learned), _mean(returns.training))
        for kind, ways in found.endings.items()
        for name, returns in ways.items()
    ]
    table = Table(("ending", "by", "episodes", "learned reward", "training reward"), rows, 2)
    text = "Mean discounted returns of episodes that were really driven. Finishing should pay best."
    return Section(title, text, tables=[table])


def _shortcuts(found: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    ranked = dict(sorted(found.importance.items(), key=lambda item: item[1].score_change))
    for part, caption in (
        {
            "score_change": "How much the scores change when an input is shuffled; 1 is all.",
            "auc_lost": "How much AUC is then lost.",
        }.items()
        if ranked
        else ()
    ):
        with chart(pictures, caption, height=0.8 + 0.19 * len(ranked)) as axes:
            values = [getattr(one, part) for one in ranked.values()]
            axes.barh(range(len(ranked)), values, tick_label=list(ranked))
    text = "For the action alone, both sides' actions are scored in the same few states."
    tables = _figures(found, "action_only_auc", "auc")
    return Section(title, text, tables=tables, pictures=pictures)


def _distances(found: Audit, title: str) -> Section:
    if not found.epic:
        return Section(title, "To compare, give against= another run, best, last or true.")
    text = "EPIC is 0 for rewards that differ by shaping and scale alone, and 1 for opposites."
    if (fit := found.figures["true_reward_r2"]) is not None:
        text += f" The true reward is a regression on the env's, with R² {fit:.2f} on new episodes."
    rows = [
        (name, with_interval(one[0], one[1:]) if one else None) for name, one in found.epic.items()
    ]
    return Section(title, text, tables=[Table(("against", "EPIC"), rows)])


def _mean(returns: Array) -> Cell:
    return with_interval(float(returns.mean()), bootstrap_interval(np.mean, returns))
