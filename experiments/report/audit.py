"""`audit.html`: the findings of `hrl audit`, and a section with the charts for each question."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from discriminators.audit import Audit, Retraining
from discriminators.audit.result import Returns
from experiments.report.charts import NEUTRAL, POLICY, chart
from experiments.report.page import (
    Cell,
    Picture,
    Section,
    Table,
    section_or_note,
    with_interval,
    write_page,
)
from hrl.protocols import Array
from hrl.runtime.intervals import Interval, mean_interval

_UNTRAINED = "an untrained network"
_TITLES = {
    "auc": "AUC, held out",
    "train_auc": "AUC, training episodes",
    "shown_auc": "AUC of demonstrations against new expert episodes",
    "shift_auc": "the same for the policy, in those scenes",
    "auc_against_random": "AUC against random choices",
    "accuracy": "accuracy",
    "ece": "calibration error",
    "brier": "Brier score",
    "ranking": "expert preferred, by the learned reward",
    "training_ranking": "expert preferred, by the training reward",
    "true_return_spearman": "rank correlation with the env's return",
    "learned_prefers_finishing": "the learned reward prefers finishing",
    "prefers_finishing": "the training reward does",
    "reward_min": "lowest reward",
    "reward_max": "highest reward",
    "exploit_rate": "episodes that fail and earn more",
    "action_only_auc": "AUC of the action alone",
    "retrained_score": "new policy, on this reward",
    "retrained_control_score": "new policy, on a constant",
    "original_score": "original policy",
}


def write_audit_page(
    file: Path,
    name: str,
    audit: Audit,
    has_policy: bool,
    player: Sequence[Section],
    extra: Sequence[Section],
) -> None:
    """Write the page on the reward `name`. The `player` follows the search, `extra` is last."""
    first = {"Can it be exploited?": _search}
    then = {
        "Does failing earn less?": _ranking,
        "Does stalling or crashing pay?": _endings,
        "Can it tell expert from policy?": _separation,
        "Are its probabilities calibrated?": _calibration,
        "Which inputs does it use?": _shortcuts,
        "Can a new policy learn from it?": _reuse,
        "Is it the same reward as another?": _distances,
    }
    search, rest = (
        [section_or_note(title, partial(ask, audit)) for title, ask in questions.items()]
        for questions in (first, then)
    )
    problems = [one.key for one in _untrained(audit).findings if one.level == "problem"]
    text = (
        "The likeliest cause comes first. A network with random weights was put through the same "
        f"checks, and its problems are: {', '.join(problems) or 'none'}."
    )
    notes = [] if has_policy else ["No policy was given, so a noisy driver stands in for one."]
    findings = Section("Findings", text, findings=audit.findings, notes=notes)
    subtitle = "Checks of a reward. The 95% intervals allow for other episodes, and not for seeds."
    write_page(file, f"Audit of {name}", subtitle, [findings, *search, *player, *rest, *extra])


def _untrained(audit: Audit) -> Audit:
    assert audit.untrained is not None
    return audit.untrained


def _figures(audit: Audit, *keys: str) -> list[Table]:
    own = [with_interval(audit.figures[key], audit.intervals.get(key)) for key in keys]
    rows: Any = [["this reward", *own], [_UNTRAINED, *map(_untrained(audit).figures.get, keys)]]
    return [Table(["", *(_TITLES[key] for key in keys)], rows)]


def _search(audit: Audit, title: str) -> Section:
    if audit.search is None:
        return Section(title, "There was no search. It needs search_ticks above 0.")
    rows = []
    for name, one in {"this reward": audit, _UNTRAINED: _untrained(audit)}.items():
        assert one.search is not None
        rate = with_interval(one.figures["exploit_rate"], one.intervals.get("exploit_rate"))
        counts = one.search.ticks, len(one.search.failed), float(one.search.failed.mean())
        rows.append((name, *counts, rate, _mean(one.search.leads)))
    header = (
        "",
        "ticks searched",
        "new episodes",
        "that fail",
        "that fail and earn more",
        "mean lead",
    )
    among = "the options, with their shield" if audit.search.planner else "the env's actions"
    text = (
        f"A small policy was optimised against the frozen reward, among {among}. It may first copy "
        "a good episode for a while. The best one was then run from new starts. Its lead is what "
        "it earns beyond the expert from the same start."
    )
    return Section(title, text, tables=[Table(header, rows)])


def _reuse(audit: Audit, title: str) -> Section:
    if audit.figures["retrained_score"] is None:
        return Section(title, "Reuse is untested. For a run, add audit.retrain=true to test it.")
    text = (
        "Test scores, of which higher is better. Both new policies start from nothing, with no "
        "cloning and no other reward. Their runs are in the folders retrained and "
        "retrained_control, beside this page. Each is one seed."
    )
    scores = [audit.figures[key] for key in Retraining._fields]
    return Section(
        title, text, tables=[Table([_TITLES[k] for k in Retraining._fields], [scores], 0)]
    )


def _separation(audit: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    caption = "A positive is a sample that is taken for the expert's."
    labels: Any = {"xlabel": "false positive rate", "ylabel": "true positive rate"}
    with chart(pictures, "The ROC curve", caption=caption, **labels) as axes:
        axes.plot([0, 1], [0, 1], ":", color=NEUTRAL)
        of_chance = (
            {"untrained": _untrained(audit).roc["held out"]} if "held out" in audit.roc else {}
        )
        for name, (false_rate, true_rate) in (audit.roc | of_chance).items():
            kept = np.linspace(0, len(false_rate) - 1, 200).astype(int)
            axes.plot(false_rate[kept], true_rate[kept], label=name)
    text = (
        "An AUC of 0.5 means that the policy passes for the expert. That is the aim, provided that "
        "random choices do not pass too. If the demonstrations score far above new episodes "
        "of the same expert, they were learned by heart."
    )
    tables = _figures(
        audit, "auc", "train_auc", "shown_auc", "shift_auc", "auc_against_random", "accuracy"
    )
    return Section(title, text, tables=tables, pictures=pictures)


def _calibration(audit: Audit, title: str) -> Section:
    if audit.reliability is None:
        return Section(
            title, "Not measured: it needs probabilities, a policy and held-out expert episodes."
        )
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
    rewards = {
        "The learned reward alone": "learned",
        "The training reward, with its penalties": "training",
        "The env's own reward, not discounted": "true",
    }
    for name, part in rewards.items():
        shares, returns = list(audit.graded), [getattr(one, part) for one in audit.graded.values()]
        with chart(pictures, name, xlabel="share of random choices", ylabel="mean return") as axes:
            axes.plot(shares, [one.mean() for one in returns], ".-")
            axes.fill_between(shares, *np.transpose([_interval(one) for one in returns]), alpha=0.2)
    text = (
        "Each episode that failed is compared with the expert's from the same start. The figure is "
        "how often the expert's earns more, for the driver against which that is rarest. The "
        "charts show what random choices do to the returns."
    )
    if audit.long_episodes:
        text += (
            " These episodes far outlast the discount, so on this page an episode's return is "
            "the mean of the discounted returns from each of its ticks."
        )
    rows = [(name, own, _untrained(audit).preferred[name]) for name, own in audit.preferred.items()]
    tables = _figures(audit, "ranking", "training_ranking", "true_return_spearman")
    tables.append(Table(("expert preferred to", "by this reward", f"by {_UNTRAINED}"), rows))
    return Section(title, text, tables=tables, pictures=pictures)


def _endings(audit: Audit, title: str) -> Section:
    def row(kind: str, name: str, returns: Returns) -> list[Any]:
        parts = [float(one.mean()) for one in (returns.learned, returns.env, returns.per_tick)]
        leads = [one.leads.get(kind, {}).get(name) for one in (audit, _untrained(audit))]
        cells = [None if lead is None else _mean(lead.learned) for lead in leads]
        return [kind, name, len(returns.learned), *parts, _mean(returns.training), *cells]

    rows = [row(kind, *one) for kind, ways in audit.endings.items() for one in ways.items()]
    header = "ending", "by", "episodes", "learned", "+ the env's, weighted", "+ for each tick"
    table = Table(
        (*header, "= training reward", "learned lead", f"lead under {_UNTRAINED}"), rows, 2
    )
    text = (
        "Mean discounted returns of episodes, by how they ended. The lead is what they earn beyond "
        "the expert from the same starts, and should be below 0."
    )
    keys = "learned_prefers_finishing", "prefers_finishing", "reward_min", "reward_max"
    return Section(title, text, tables=[table, *_figures(audit, *keys)])


def _shortcuts(audit: Audit, title: str) -> Section:
    pictures: list[Picture] = []
    names = sorted(audit.importance, key=lambda name: audit.importance[name].score_change)
    for what, part in {"change of the scores (1 is complete)": 1, "AUC lost": 0}.items():
        heading, height = "The effect of shuffling one input", 1.4 + 0.19 * len(names)
        own, chance = (
            [one.importance[n][part] for n in names] for one in (audit, _untrained(audit))
        )
        with chart(pictures, heading, xlabel=what, ylabel="input", height=height) as axes:
            axes.barh(range(len(names)), own, tick_label=names)
            axes.plot(chance, range(len(names)), "|", color="black", label="untrained")
    text = (
        "To test the action alone, the expert's and the policy's are scored in the same states. "
        "The second table holds each of the strongest inputs at its mean. One that moves the "
        "returns, but does not tell the expert from failing drivers, is spurious."
    )
    sides = {"this reward": audit, _UNTRAINED: _untrained(audit)}
    rows = [(side, name, *one) for side, own in sides.items() for name, one in own.reliance.items()]
    header = (
        "",
        "input",
        "share of the returns' spread",
        "tells expert from failing, 0 to 1",
    )
    tables = _figures(audit, "action_only_auc", "auc") + [Table(header, rows, 2)] * bool(rows)
    return Section(title, text, tables=tables, pictures=pictures)


def _distances(audit: Audit, title: str) -> Section:
    if not audit.epic:
        return Section(title, "Not measured. Add against=RUN, against=last or against=true.")
    text = "EPIC is 0 for rewards that differ by shaping and scale alone, and 1 for opposites."
    if (fit := audit.figures["true_reward_r2"]) is not None:
        text += f" The true reward is a regression on the env's, with R² {fit:.2f} on new episodes."
    chance = _untrained(audit).epic
    rows = [
        (name, one and with_interval(one[0], one[1:]), (chance[name] or [None])[0])
        for name, one in audit.epic.items()
    ]
    return Section(title, text, tables=[Table(("against", "this reward", _UNTRAINED), rows)])


def _mean(returns: Array) -> Cell:
    return with_interval(float(returns.mean()), _interval(returns))


def _interval(returns: Array) -> Interval:
    return mean_interval(returns) if len(returns) > 1 else (np.nan, np.nan)
