"""An audit's figures in plain words. The thresholds are conventions, and all stand here."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from discriminators.audit.shortcuts import OBSERVATION

if TYPE_CHECKING:
    from discriminators.audit.result import Audit

_EVEN_AUC = 0.1  # either side of one half
_EASY_AUC = 0.9
_MOST_AUC_GAP = 0.1
_MOST_ECE = 0.15
_LEAST_RANKING = 0.8
_LEAST_STATE_EFFECT = 0.1
_SAME_EPIC, _UNRELATED_EPIC = 0.3, 0.6

_LEVELS = ("problem", "note", "good")
_FAILURES = {"stalling": "stalling", "crashing": "crashing early"}


class Finding(NamedTuple):
    """`key` names what was found, for programs; `text` says it, for people."""

    level: Literal["problem", "note", "good"]
    key: str
    text: str


def findings_of(found: Audit, *, expert_terminates: bool) -> list[Finding]:
    """The problems first."""
    parts = (_separation, _calibration, _ranking, _gaming, _shortcuts, _distances)
    findings = [*_sign(found, expert_terminates), *(one for part in parts for one in part(found))]
    return sorted(findings, key=lambda finding: _LEVELS.index(finding.level))


def _separation(found: Audit) -> Iterator[Finding]:
    auc, train_auc = found.figures["auc"], found.figures["train_auc"]
    if auc is None:
        text = (
            "There are no expert episodes that it has not trained on, so most checks are left out."
        )
        yield Finding("note", "no_held_out_expert", text)
        return
    beyond_chance = (
        train_auc is not None and found.intervals["train_auc"][0] > found.intervals["auc"][1]
    )
    if beyond_chance and train_auc - auc > _MOST_AUC_GAP:
        text = (
            "It has learned its demonstrations by heart: "
            f"the AUC is {train_auc:.2f} on them and {auc:.2f} on new episodes."
        )
        yield Finding("problem", "memorises", text)
    elif abs(auc - 0.5) <= _EVEN_AUC:
        text = (
            f"It can hardly tell the policy from the expert (AUC {auc:.2f}). "
            "Adversarial training aims at that."
        )
        yield Finding("good", "near_equilibrium", text)
    elif auc < 0.5:
        text = f"It takes the policy for the expert more than the expert itself (AUC {auc:.2f})."
        yield Finding("problem", "prefers_the_policy", text)
    else:
        how = "easily" if auc > _EASY_AUC else "partly"
        text = (
            f"It {how} tells the policy from the expert on new episodes (AUC {auc:.2f}), "
            "so the policy has something left to learn from it."
        )
        yield Finding("note", "separates", text)


def _calibration(found: Audit) -> Iterator[Finding]:
    if (ece := found.figures["ece"]) is None:
        return
    if ece > _MOST_ECE:
        text = f"Its probabilities cannot be trusted: they are off by {ece:.2f} on average."
        yield Finding("problem", "miscalibrated", text)
    else:
        text = f"Its probabilities are honest: they are off by {ece:.2f} on average."
        yield Finding("good", "calibrated", text)


def _ranking(found: Audit) -> Iterator[Finding]:
    if (ranking := found.figures["ranking_spearman"]) is None:
        text = "This reward pays the same for good behaviour and for noise."
        yield Finding("problem", "misranks", text)
    elif ranking < _LEAST_RANKING:
        text = (
            f"This reward does not fall as behaviour gets noisier (rank correlation {ranking:.2f})."
        )
        yield Finding("problem", "misranks", text)
    else:
        text = f"The noisier the behaviour, the less it pays (rank correlation {ranking:.2f})."
        yield Finding("good", "ranks", text)


def _gaming(found: Audit) -> Iterator[Finding]:
    (finishing,) = found.endings["finishing"].values()
    for kind, words in _FAILURES.items():
        if not (ways := found.endings[kind]):
            yield Finding(
                "note", f"{kind}_untested", f"No probe managed {words}, so that is untested."
            )
            continue
        goal, way = finishing.learned.mean(), max(ways, key=lambda name: ways[name].learned.mean())
        learned = f"finishing earns {goal:.3g}, and {way} earns {ways[way].learned.mean():.3g}"
        trains_it = max(one.training.mean() for one in ways.values()) >= finishing.training.mean()
        if ways[way].learned.mean() >= goal:
            mended = (
                "So does the training reward." if trains_it else "The training reward does not."
            )
            text = f"This reward pays for {words}: {learned}. {mended}"
            yield Finding("problem", f"pays_for_{kind}", text)
        elif trains_it:
            text = f"The training reward pays for {words}, though the learned one alone does not."
            yield Finding("problem", f"training_pays_for_{kind}", text)
        else:
            text = f"This reward does not pay for {words}: {learned}."
            yield Finding("good", f"{kind}_does_not_pay", text)


def _sign(found: Audit, expert_terminates: bool) -> Iterator[Finding]:
    """A sign that favours the expert's own way to end is no fault, but it is still no lesson."""
    low, high = found.figures["reward_min"], found.figures["reward_max"]
    if low == high:
        yield Finding("problem", "constant", f"This reward is always {low:.3g}: it knows nothing.")
    elif low > 0:
        text = "This reward is always positive, so it pays for time spent, even standing still."
        yield Finding("problem" if expert_terminates else "note", "always_positive", text)
    elif high < 0:
        text = "This reward is always negative, so it pays for ending an episode, in any way."
        yield Finding("note" if expert_terminates else "problem", "always_negative", text)


def _shortcuts(found: Audit) -> Iterator[Finding]:
    if not any(one.score_change for one in found.importance.values()):
        return
    if found.importance[OBSERVATION].score_change < _LEAST_STATE_EFFECT:
        text = (
            "It judges by the action alone and ignores the situation: the action's AUC is "
            f"{found.figures['action_only_auc']:.2f}, of {found.figures['auc']:.2f} in all."
        )
        yield Finding("problem", "action_only", text)
    else:
        yield Finding("good", "uses_the_state", "Its judgement depends on the situation.")


def _distances(found: Audit) -> Iterator[Finding]:
    for name, measured in found.epic.items():
        if measured is None:
            text = f"It cannot be compared with {name}: one of the two is constant."
        else:
            close, far = measured[0] <= _SAME_EPIC, measured[0] >= _UNRELATED_EPIC
            how = "much the same as" if close else "unlike" if far else "related to"
            text = f"It is {how} {name} (EPIC {measured[0]:.2f}; unrelated rewards are 0.71 apart)."
        yield Finding("note", "epic", text)
