"""What led to a failed episode, as far as its decisions tell."""

from hrl.transitions import Decisions


def trouble_before_end(decisions: Decisions, ticks: int) -> str | None:
    """`forced_fallback` or `aborted_plan`, if an episode had such a decision in its last ticks."""
    is_late = decisions.first_tick + decisions.duration > decisions.duration.sum() - ticks
    if decisions.forced[is_late].any():
        return "forced_fallback"
    return "aborted_plan" if decisions.aborted[is_late].any() else None
