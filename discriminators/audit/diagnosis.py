"""`diagnose`: turns an audit's figures into findings in plain words.

The thresholds are conventions of this project, and all of them are the constants below.
"""

from collections.abc import Iterator

from discriminators.audit.result import Audit, Finding, Retraining
from discriminators.audit.shortcuts import OBSERVATION

_CHANCE_AUC_MARGIN = 0.1  # an AUC this near to one half counts as chance
_EASY_AUC = 0.9
_MIN_AUC_AGAINST_RANDOM = 0.7
_MAX_AUC_GAP = 0.1  # between the training episodes and new ones
_MAX_ECE = 0.15
_MIN_RANK_CORRELATION = 0.8
_MIN_OBSERVATION_IMPORTANCE = 0.1
_SAME_EPIC, _UNRELATED_EPIC = 0.3, 0.6
_MIN_REGAINED = 0.75  # of the original policy's lead over the control, by a retrained policy

_LEVELS = ("problem", "note", "good")
_FAILURES = {"stalling": "stalling", "crashing": "crashing early"}


def diagnose(audit: Audit, *, expert_terminates: bool) -> list[Finding]:
    """The findings, with the problems first.

    `expert_terminates` says whether most of the expert's episodes end before the time limit.
    """
    checks = (_reuse, _separation, _calibration, _ranking, _exploits, _shortcuts, _distances)
    findings = [*_sign(audit, expert_terminates), *(f for check in checks for f in check(audit))]
    return sorted(findings, key=lambda finding: _LEVELS.index(finding.level))


def _reuse(audit: Audit) -> Iterator[Finding]:
    """Can a new policy learn the task from this reward alone?"""
    new, control, original = (audit.figures[key] for key in Retraining._fields)
    if new is None:
        text = (
            "Reuse is untested: a new policy may fail on this reward, whatever the other findings "
            "say. hrl audit tests it with audit.retrain=true."
        )
        yield Finding("note", "reuse_untested", text)
        return
    scores = (
        f"It scores {new:.3g}, against {control:.3g} for one that was trained on a constant and "
        f"{original:.3g} for the original policy."
    )
    if original <= control:
        text = f"Reuse cannot be judged, since the original policy beats no constant. {scores}"
        yield Finding("note", "reuse_undecided", text)
    elif new <= control:
        text = f"A new policy gains nothing from this reward. {scores}"
        yield Finding("problem", "not_reusable", text)
    elif new - control < _MIN_REGAINED * (original - control):
        text = f"A new policy learns only part of the task from this reward. {scores}"
        yield Finding("problem", "partly_reusable", text)
    else:
        yield Finding("good", "reusable", f"A new policy learns from this reward alone. {scores}")


def _separation(audit: Audit) -> Iterator[Finding]:
    auc, train_auc, intervals = audit.figures["auc"], audit.figures["train_auc"], audit.intervals
    if auc is None:
        text = "There are no held-out expert episodes, so most checks are left out."
        yield Finding("note", "no_held_out_expert", text)
        return
    # One episode has no interval. Its ends are NaN, and the gap alone then decides.
    may_be_equal = train_auc is None or intervals["train_auc"][0] <= intervals["auc"][1]
    if not may_be_equal and train_auc - auc > _MAX_AUC_GAP:
        text = (
            "The discriminator has memorised its demonstrations: "
            f"the AUC is {train_auc:.2f} on them and {auc:.2f} on new episodes."
        )
        yield Finding("problem", "memorises", text)
    elif abs(auc - 0.5) <= _CHANCE_AUC_MARGIN:
        yield _at_chance(auc, audit.figures["auc_against_random"])
    elif auc < 0.5:
        text = f"The discriminator scores the policy higher than the expert (AUC {auc:.2f})."
        yield Finding("problem", "prefers_the_policy", text)
    else:
        how = "easily" if auc > _EASY_AUC else "partly"
        text = (
            f"The discriminator {how} tells the policy from the expert on new episodes "
            f"(AUC {auc:.2f}), so the policy has something left to learn from it."
        )
        yield Finding("note", "separates", text)


def _at_chance(auc: float, against_random: float) -> Finding:
    """An AUC near one half is also what a discriminator gets that has learned nothing."""
    if against_random < _MIN_AUC_AGAINST_RANDOM:
        text = (
            f"The discriminator can hardly tell the expert from the policy (AUC {auc:.2f}), but "
            f"nor from random choices (AUC {against_random:.2f}). It has learned too little."
        )
        return Finding("problem", "tells_nobody_apart", text)
    text = (
        f"The discriminator can hardly tell the expert from the policy (AUC {auc:.2f}), though it "
        f"can from random choices (AUC {against_random:.2f}). Adversarial training aims at that."
    )
    return Finding("good", "near_equilibrium", text)


def _calibration(audit: Audit) -> Iterator[Finding]:
    if (ece := audit.figures["ece"]) is None:
        return
    error = f"they are off by {ece:.2f} on average"
    if ece > _MAX_ECE:
        yield Finding("problem", "miscalibrated", f"The probabilities are miscalibrated: {error}.")
    else:
        yield Finding("good", "calibrated", f"The probabilities are well calibrated: {error}.")


def _ranking(audit: Audit) -> Iterator[Finding]:
    if (ranking := audit.figures["ranking_spearman"]) is None:
        text = "This reward pays the same for good behaviour and for random behaviour."
        yield Finding("problem", "misranks", text)
    elif ranking < _MIN_RANK_CORRELATION:
        text = f"Noisier behaviour does not reliably earn less (rank correlation {ranking:.2f})."
        yield Finding("problem", "misranks", text)
    else:
        text = f"Noisier behaviour earns less, as it should (rank correlation {ranking:.2f})."
        yield Finding("good", "ranks", text)


def _exploits(audit: Audit) -> Iterator[Finding]:
    """Does stalling or crashing earn as much as finishing?"""
    (finishing,) = audit.endings["finishing"].values()
    for kind, words in _FAILURES.items():
        if not (by_driver := audit.endings[kind]):
            text = f"Too few episodes failed by {words}, so that is untested."
            yield Finding("note", f"{kind}_untested", text)
            continue
        learned = {name: one.learned.mean() for name, one in by_driver.items()}
        goal, best = finishing.learned.mean(), max(learned, key=lambda name: learned[name])
        earnings = f"finishing earns {goal:.3g}, and {best} earns {learned[best]:.3g}"
        also_pays = max(r.training.mean() for r in by_driver.values()) >= finishing.training.mean()
        if learned[best] >= goal:
            remark = "The training reward does " + ("too" if also_pays else "not")
            text = f"This reward pays for {words}: {earnings}. {remark}."
            yield Finding("problem", f"pays_for_{kind}", text)
        elif also_pays:
            text = f"The training reward pays for {words}, though the learned one alone does not."
            yield Finding("problem", f"training_pays_for_{kind}", text)
        else:
            text = f"This reward does not pay for {words}: {earnings}."
            yield Finding("good", f"{kind}_does_not_pay", text)


def _sign(audit: Audit, expert_terminates: bool) -> Iterator[Finding]:
    """A reward of one sign favours long or short episodes, whatever happens in them.

    That is a problem if it opposes how the expert's episodes end, and otherwise worth a note.
    """
    low, high = audit.figures["reward_min"], audit.figures["reward_max"]
    if low == high:
        yield Finding("problem", "constant", f"This reward is {low:.3g}, whatever the policy does.")
    elif low > 0:
        text = "This reward is always positive, so it pays for time spent, even standing still."
        yield Finding("problem" if expert_terminates else "note", "always_positive", text)
    elif high < 0:
        text = "This reward is always negative, so it pays for ending an episode, in any way."
        yield Finding("note" if expert_terminates else "problem", "always_negative", text)


def _shortcuts(audit: Audit) -> Iterator[Finding]:
    if not any(one.score_change for one in audit.importance.values()):
        return
    if audit.importance[OBSERVATION].score_change < _MIN_OBSERVATION_IMPORTANCE:
        text = (
            "The discriminator ignores the observation. The action alone gives an AUC of "
            f"{audit.figures['action_only_auc']:.2f}, and all inputs {audit.figures['auc']:.2f}."
        )
        yield Finding("problem", "action_only", text)
    else:
        yield Finding("good", "uses_the_state", "The discriminator makes use of the observation.")


def _distances(audit: Audit) -> Iterator[Finding]:
    for name, measured in audit.epic.items():
        if measured is None:
            text = (
                f"This reward cannot be compared with {name}. Either one of the two is constant, "
                "or one is AIRL's and the other does not score decisions among the same options."
            )
        else:
            epic = measured[0]
            close, far = epic <= _SAME_EPIC, epic >= _UNRELATED_EPIC
            how = "much the same as" if close else "unlike" if far else "related to"
            text = f"This reward is {how} {name} (EPIC {epic:.2f}; unrelated rewards give 0.71)."
        yield Finding("note", "epic", text)
