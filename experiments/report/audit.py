"""`audit.html`: the findings of `hrl audit`, and a section with the charts for each question."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from discriminators.audit import Audit, Retraining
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
from hrl.runtime.intervals import Interval, mean_interval

_TITLES = {
    "auc": "AUC, held out",
    "train_auc": "AUC, training episodes",
    "auc_against_random": "AUC against random choices",
    "accuracy": "accuracy",
    "ece": "calibration error",
    "brier": "Brier score",
    "ranking_spearman": "learned reward",
    "training_ranking_spearman": "training reward",
    "true_return_spearman": "learned against true return, by episode",
    "action_only_auc": "AUC of the action alone",
    "retrained_score": "new policy, on this reward",
    "retrained_control_score": "new policy, on a constant",
    "original_score": "original policy",
}


def write_audit_page(file: Path, run: Path, audit: Audit, extra: Sequence[Section]) -> None:
    """Write the page of the audit of `run`. The `extra` sections come last."""
    questions = {
        "Can a new policy learn from it?": _reuse,
        "Can it tell expert from policy?": _separation,
        "Are its probabilities calibrated?": _calibration,
        "Does better behaviour earn more?": _ranking,
        "Does stalling or crashing pay?": _exploits,
        "Which inputs does it use?": _shortcuts,
        "Is it the same reward as another?": _distances,
    }
    sections = [Section("Findings", findings=audit.findings)]
    sections += [section_or_note(title, partial(ask, audit)) for title, ask in questions.items()]
    subtitle = (
        "Checks of the learned reward. The 95% intervals allow for other episodes, not seeds."
    )
    write_page(file, f"Audit of {folder_name(run)}", subtitle, [*sections, *extra])


def _figures(audit: Audit, *keys: str) -> list[Table]:
    cells = [with_interval(audit.figures[key], audit.intervals.get(key)) for key in keys]
    return [Table([_TITLES[key] for key in keys], [cells], text_columns=0)]


def _reuse(audit: Audit, title: str) -> Section:
    if audit.figures["retrained_score"] is None:
        return Section(title, "Reuse is untested. Add audit.retrain=true to test it.")
    text = (
        "Test scores, of which higher is better. Both new policies start from nothing, with no "
        "cloning and no other reward. Their runs are in the folders retrained and "
        "retrained_control, beside this page. Each is one seed."
    )
    return Section(title, text, tables=_figures(audit, *Retraining._fields))


def _separation(audit: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    caption = "A positive is a sample that is taken for the expert's."
    labels: Any = {"xlabel": "false positive rate", "ylabel": "true positive rate"}
    with chart(pictures, "The ROC curve", caption=caption, **labels) as axes:
        axes.plot([0, 1], [0, 1], ":", color=NEUTRAL)
        for name, (false_rate, true_rate) in audit.roc.items():
            kept = np.linspace(0, len(false_rate) - 1, 200).astype(int)
            axes.plot(false_rate[kept], true_rate[kept], label=name)
    text = (
        "An AUC of 0.5 means that the policy passes for the expert. That is the aim, provided that "
        "random choices do not pass too. A far higher AUC on the training episodes than on new "
        "ones means that they were learned by heart."
    )
    tables = _figures(audit, "auc", "train_auc", "auc_against_random", "accuracy")
    return Section(title, text, tables=tables, pictures=pictures)


def _calibration(audit: Audit, title: str) -> Section:
    if audit.reliability is None:
        return Section(title, "Not measured: it needs probabilities and held-out expert episodes.")
    predicted, observed, weight = audit.reliability
    pictures: list[Picture] = []
    caption = "A dot's area is its share of the samples."
    labels: Any = {"xlabel": "predicted P(expert)", "ylabel": "observed share"}
    with chart(pictures, "The reliability diagram", caption=caption, **labels) as axes:
        axes.plot([0, 1], [0, 1], ":", color=NEUTRAL)
        axes.plot(predicted, observed, lw=1)
        axes.scatter(predicted, observed, 600 * weight, POLICY)
    text = "Expert and policy weigh equally. Always predicting one half has a Brier score of 0.25."
    return Section(title, text, tables=_figures(audit, "ece", "brier"), pictures=pictures)


def _ranking(audit: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    rewards = (  # in the order of the fields of `Returns`
        "The learned reward alone",
        "The training reward, with its penalties",
        "The env's own reward, not discounted",
    )
    shares, by_reward = list(audit.graded), zip(*audit.graded.values(), strict=True)
    for name, returns in zip(rewards, by_reward, strict=True):
        with chart(pictures, name, xlabel="share of random choices", ylabel="mean return") as axes:
            axes.plot(shares, [one.mean() for one in returns], ".-")
            bounds = np.transpose([_interval(one) for one in returns])
            axes.fill_between(shares, *bounds, alpha=0.2)
    text = (
        "A growing share of the expert's choices is made at random. The figures are rank "
        "correlations, which are 1 if every step of noise lowers the return."
    )
    if audit.long_episodes:
        text += (
            " These episodes far outlast the discount, so here and below an episode's return is "
            "the mean of the discounted returns from each of its ticks."
        )
    keys = "ranking_spearman", "training_ranking_spearman", "true_return_spearman"
    return Section(title, text, tables=_figures(audit, *keys), pictures=pictures)


def _exploits(audit: Audit, title: str) -> Section:
    rows = [
        (kind, name, len(returns.learned), _mean(returns.learned), _mean(returns.training))
        for kind, ways in audit.endings.items()
        for name, returns in ways.items()
    ]
    table = Table(("ending", "by", "episodes", "learned reward", "training reward"), rows, 2)
    text = "Mean discounted returns of episodes, by how they ended. Finishing should pay best."
    return Section(title, text, tables=[table])


def _shortcuts(audit: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    ranked = dict(sorted(audit.importance.items(), key=lambda item: item[1].score_change))
    changes = [one.score_change for one in ranked.values()]
    losses = [one.auc_lost for one in ranked.values()]
    bars = {"change of the scores (1 is complete)": changes, "AUC lost": losses}
    for what, values in bars.items() if ranked else ():
        heading, height = "The effect of shuffling one input", 1.2 + 0.19 * len(ranked)
        with chart(pictures, heading, xlabel=what, ylabel="input", height=height) as axes:
            axes.barh(range(len(ranked)), values, tick_label=list(ranked))
    text = "To test the action alone, the expert's and the policy's are scored in the same states."
    tables = _figures(audit, "action_only_auc", "auc")
    return Section(title, text, tables=tables, pictures=pictures)


def _distances(audit: Audit, title: str) -> Section:
    if not audit.epic:
        return Section(title, "Not measured. Add against=RUN, against=last or against=true.")
    text = "EPIC is 0 for rewards that differ by shaping and scale alone, and 1 for opposites."
    if (fit := audit.figures["true_reward_r2"]) is not None:
        text += f" The true reward is a regression on the env's, with R² {fit:.2f} on new episodes."
    rows = [
        (name, with_interval(one[0], one[1:]) if one else None) for name, one in audit.epic.items()
    ]
    return Section(title, text, tables=[Table(("against", "EPIC"), rows)])


def _mean(returns: Array) -> Cell:
    return with_interval(float(returns.mean()), _interval(returns))


def _interval(returns: Array) -> Interval:
    return mean_interval(returns) if len(returns) > 1 else (np.nan, np.nan)
