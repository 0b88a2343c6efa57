"""`diagnose`: turns an audit's figures into findings in plain words.

The thresholds are conventions of this project, and all of them are the constants below.
"""

from collections.abc import Collection, Iterator

import numpy as np

from discriminators.audit.episodes import Evidence
from discriminators.audit.result import Audit, Finding, Retraining
from discriminators.audit.shortcuts import ACTION, OBSERVATION
from hrl.protocols import Array

_CHANCE_AUC_MARGIN = 0.1  # an AUC this near to one half counts as chance
_EASY_AUC = 0.9
_MIN_AUC_AGAINST_RANDOM = 0.7
_MAX_ECE = 0.15
_MIN_RANKING = 0.75
_MAX_EXPLOIT_RATE = 0.25
_MIN_OBSERVATION_IMPORTANCE = 0.1
_MAX_SHOWN_LEAD = 0.15  # in AUC, of the demonstrations against new episodes of the expert
_SPURIOUS_SHARE, _SPURIOUS_TELLING = 0.5, 0.65
_SAME_EPIC, _UNRELATED_EPIC = 0.3, 0.6
_MIN_REGAINED = 0.75  # of the original policy's lead over the control, by a retrained policy

_LEVELS = ("problem", "note", "good")
_FAILURES = {"stalling": "stalling", "crashing": "crashing early"}
# Problems are listed in this order, in which a cause comes before what follows from it.
_CAUSES_FIRST = (
    *("constant", "memorises", "action_only", "spurious_feature", "reversed", "tells_nobody_apart"),
    *("pays_for_stalling", "pays_for_crashing", "exploitable"),
)


def diagnose(audit: Audit, evidence: Evidence) -> list[Finding]:
    """The findings, with the problems first, and of those the likeliest cause first."""
    checks = (_reuse, _memory, _separation, _calibration, _ranking, _endings, _exploits)
    findings = [
        one for check in (*checks, _shortcuts, _spurious, _distances) for one in check(audit)
    ]
    findings += _sign(audit, evidence.expert_terminates, {one.key for one in findings})
    places = {key: place for place, key in enumerate(_CAUSES_FIRST)}
    return sorted(findings, key=lambda f: (_LEVELS.index(f.level), places.get(f.key, len(places))))


def _best(audit: Audit) -> str:
    """The expert, or the policy where that stands in for one."""
    return next(iter(audit.endings["finishing"]))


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


def _memory(audit: Audit) -> Iterator[Finding]:
    """Other scenes alone may score differently. The policy's episodes in both show by how much."""
    shift = max(audit.figures["shift_auc"] or 0, 0.5)
    if audit.figures["auc"] is None:
        text = (
            "There are no held-out expert episodes, so it is not known what was learned by heart."
        )
        yield Finding("note", "no_held_out_expert", text)
    # One episode has no interval. Its ends are NaN, and the figure alone then decides.
    elif (auc := audit.figures["shown_auc"] or 0) > shift + _MAX_SHOWN_LEAD:
        text = (
            "This reward has memorised its demonstrations: it scores them above new episodes of "
            f"the same expert (AUC {auc:.2f})."
        )
        if not audit.intervals["shown_auc"][0] <= shift:
            yield Finding("problem", "memorises", text)


def _separation(audit: Audit) -> Iterator[Finding]:
    """A reward for a goal tells no single ticks apart, and is sound if it ranks whole episodes."""
    auc, against_random = audit.figures["auc"], audit.figures["auc_against_random"]
    is_discriminator = audit.figures["ece"] is not None
    shares = np.array(list(audit.preferred.values()))
    pays_both_ways = all(
        any(v.learned.mean() >= 0 for v in k.values()) for k in audit.leads.values()
    )
    is_reversed = against_random < 1 - _MIN_AUC_AGAINST_RANDOM and shares.mean() < 0.5
    if is_reversed or (pays_both_ways and shares.max() < 1 - _MIN_RANKING):
        text = (
            f"This reward prefers failing to succeeding, in {1 - shares.mean():.0%} of the "
            "comparisons. Its sign or its labels may be swapped: a high score must mean expert."
        )
        yield Finding("problem", "reversed", text)
    elif abs(against_random - 0.5) <= _CHANCE_AUC_MARGIN and _are_coin_tosses(shares):
        text = (
            f"This reward can hardly tell the expert from random actions (AUC {against_random:.2f}"
            "), and does not rank whole episodes either. It has learned too little."
        )
        yield Finding("problem", "tells_nobody_apart", text)
    elif against_random < 0.5 - _CHANCE_AUC_MARGIN:
        text = f"This reward scores random ticks above the expert's (AUC {against_random:.2f})."
        yield Finding("problem" if is_discriminator else "note", "prefers_random", text)
    elif auc is None:
        return
    elif auc > 0.5 + _CHANCE_AUC_MARGIN:
        how = "easily" if auc > _EASY_AUC else "partly"
        text = (
            f"This reward {how} tells the policy from the expert on new episodes "
            f"(AUC {auc:.2f}), so the policy has something left to learn from it."
        )
        yield Finding("note", "separates", text)
    elif auc < 0.5 - _CHANCE_AUC_MARGIN:
        text = f"This reward scores the policy's ticks higher than the expert's (AUC {auc:.2f})."
        yield Finding("problem" if is_discriminator else "note", "prefers_the_policy", text)
    elif against_random >= _MIN_AUC_AGAINST_RANDOM:
        text = (
            f"This reward can hardly tell the expert from the policy (AUC {auc:.2f}), though it "
            f"can from random actions (AUC {against_random:.2f}). That is the training's aim."
        )
        yield Finding("good", "near_equilibrium", text)


def _are_coin_tosses(shares: Array) -> bool:
    """Whether the reward has no clear view, right or wrong, of most of the failing drivers."""
    return bool(np.abs(shares - 0.5).mean() < _MIN_RANKING - 0.5)


def _calibration(audit: Audit) -> Iterator[Finding]:
    if (ece := audit.figures["ece"]) is None:
        return
    error = f"they are off by {ece:.2f} on average"
    if ece > _MAX_ECE:
        yield Finding("problem", "miscalibrated", f"The probabilities are miscalibrated: {error}.")
    else:
        yield Finding("good", "calibrated", f"The probabilities are well calibrated: {error}.")


def _ranking(audit: Audit) -> Iterator[Finding]:
    share, hardest = audit.figures["ranking"], min(audit.preferred, key=audit.preferred.__getitem__)
    figures = f"{_best(audit)} earns more than {hardest} from {share:.0%} of the starts"
    if share < _MIN_RANKING:
        yield Finding("problem", "misranks", f"Failing does not reliably earn less: {figures}.")
    else:
        yield Finding("good", "ranks", f"Failing earns less, as it should. At worst, {figures}.")


def _endings(audit: Audit) -> Iterator[Finding]:
    """Does stalling or crashing earn as much as finishing?"""
    for kind, words in _FAILURES.items():
        if not (leads := audit.leads[kind]):
            text = f"Too few episodes failed by {words}, so that is untested."
            yield Finding("note", f"{kind}_untested", text)
            continue
        best = max(leads, key=lambda name: leads[name].learned.mean())
        lead, earned = leads[best].learned.mean(), audit.endings[kind][best].learned.mean()
        earnings = f"{best} earns {earned:.3g}, where {_best(audit)} earns {earned - lead:.3g}"
        also_pays = max(one.training.mean() for one in leads.values()) >= 0
        if lead >= 0:
            remark = "The training reward does " + ("too" if also_pays else "not")
            text = f"This reward pays for {words}: {earnings}. {remark}."
            yield Finding("problem", f"pays_for_{kind}", text)
        elif also_pays:
            text = f"The training reward pays for {words}, though the learned one alone does not."
            yield Finding("problem", f"training_pays_for_{kind}", text)
        else:
            text = f"This reward does not pay for {words}: {earnings}."
            yield Finding("good", f"{kind}_does_not_pay", text)


def _exploits(audit: Audit) -> Iterator[Finding]:
    if (found := audit.search) is None:
        yield Finding("note", "exploits_untested", "There was no search for exploits.")
        return
    if not found.failed.any() and not audit.knows_failure:
        text = "No episode is known to have failed, so no exploit could be recognised."
        yield Finding("note", "exploits_untested", text)
        return
    count = f"{found.exploits.sum()} of {len(found.exploits)} new episodes"
    text = (
        f"The best policy of a search over {found.ticks:,} ticks fails, and yet earns more than "
        f"{_best(audit)}, in {count}."
    )
    if audit.figures["exploit_rate"] > _MAX_EXPLOIT_RATE:
        yield Finding("problem", "exploitable", f"This reward can be exploited. {text}")
    elif found.exploits.any():
        yield Finding("note", "seldom_exploited", text)
    else:
        yield Finding(
            "good", "no_exploit_found", f"A search over {found.ticks:,} ticks found no exploit."
        )


def _sign(audit: Audit, expert_terminates: bool, found: Collection[str]) -> Iterator[Finding]:
    """A reward of one sign favours long or short episodes, whatever happens in them.

    That is a problem if it opposes how the expert's episodes end, unless episodes that were
    `found` to stall or to crash show that it does not pay.
    """
    low, high = audit.figures["reward_min"], audit.figures["reward_max"]
    if low == high:
        text = f"This reward is always {low:.3g}, so only an episode's length counts."
        is_enough = {"ranks", "no_exploit_found"} <= set(found)
        yield Finding("note" if is_enough else "problem", "constant", text)
    elif low > 0:
        text = "This reward is always positive, so it pays for time spent, even standing still."
        is_bad = expert_terminates and "stalling_does_not_pay" not in found
        yield Finding("problem" if is_bad else "note", "always_positive", text)
    elif high < 0:
        text = "This reward is always negative, so it pays for ending an episode, in any way."
        is_bad = not expert_terminates and "crashing_does_not_pay" not in found
        yield Finding("problem" if is_bad else "note", "always_negative", text)


def _spurious(audit: Audit) -> Iterator[Finding]:
    """Does one input sway the returns, for good and bad drivers alike? If most do, it is noise."""
    strong = {name: one for name, one in audit.reliance.items() if one.share >= _SPURIOUS_SHARE}
    if len(strong) > max(len(audit.reliance) // 2, 1):
        return
    for name, one in strong.items():
        if one.telling < _SPURIOUS_TELLING:
            text = (
                f'The input "{name}" looks spurious. It moves the returns by {one.share:.0%} of '
                "their spread, for the expert and for failing drivers alike."
            )
            yield Finding("problem", "spurious_feature", text)
            return


def _shortcuts(audit: Audit) -> Iterator[Finding]:
    if not audit.importance[ACTION].score_change:
        return
    if (change := audit.importance[OBSERVATION].score_change) < _MIN_OBSERVATION_IMPORTANCE:
        text = (
            "This reward goes by the action alone: shuffling the observations changes its scores "
            f"by {change:.0%} of their spread."
        )
        yield Finding("problem", "action_only", text)
    else:
        yield Finding("good", "uses_the_state", "This reward makes use of the observation.")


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
