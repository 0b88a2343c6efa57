"""The columns of `episodes.csv` by which a bad episode is found and traced to its cause."""

from typing import Any

import numpy as np

from hrl.driving.scoring.metrics import STANDING_MPS, Drive
from hrl.rollouts import Episode
from hrl.rollouts.failures import trouble_before_end

LEAD_UP_TICKS = 20  # about what it takes to stop from the speeds of a town


def lead_up(episode: Episode) -> dict[str, Any]:
    """`led_by`, `other_age_ticks` and `human_gap_m`, of an episode whose info has its `drive`."""
    info = episode.info
    gap = mean_gap(info["drive"], Drive.recorded(*info["human"]))
    return {
        "led_by": _led_by(episode),
        "other_age_ticks": info["other_age_ticks"],
        "human_gap_m": gap,
    }


def mean_gap(ego: Drive, human: Drive) -> float:
    """The mean distance in m over the human's ticks. An ego that ended sooner stays there."""
    ticks = np.minimum(np.arange(len(human.x)), len(ego.x) - 1)
    return float(np.hypot(ego.x[ticks] - human.x, ego.y[ticks] - human.y).mean())


def _led_by(episode: Episode) -> str | None:
    """The first of the explanations that fits. Those that leave the policy no choice come first."""
    info, decisions, speed = episode.info, episode.decisions, episode.info["drive"].speed
    if info["outcome"] == "arrived":
        return None
    stands = bool((speed[-LEAD_UP_TICKS // 2 :] < STANDING_MPS).all())
    if info["outcome"] == "timeout":
        allowed = decisions.mask.sum(axis=1)
        is_held = decisions.forced[-1] or allowed[-1] < allowed.max()
        return "too_slow" if not stands else "held_by_shield" if is_held else "stood_by_choice"
    if len(speed) - 1 <= LEAD_UP_TICKS:
        return "bad_start"
    if info["other_age_ticks"] is not None and info["other_age_ticks"] <= LEAD_UP_TICKS:
        return "just_appeared"
    if stands:
        return "had_stopped"
    return trouble_before_end(decisions, LEAD_UP_TICKS) or "own_choice"
