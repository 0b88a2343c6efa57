"""What the Gymnasium and the Stable-Baselines3 face of the executor both show."""

from typing import Any

import numpy as np

from hrl.protocols import Array
from hrl.transitions import Decisions


def masked_observation(obs: Array, mask: Array) -> dict[str, Array]:
    return {"obs": obs.copy(), "mask": mask.astype(np.int8)}


def decision_info(decisions: Decisions, index: int) -> dict[str, Any]:
    """The keys that the options layer adds to the `info` of a decision's last tick."""
    return {
        "ticks": int(decisions.duration[index]),
        "fallback": bool(decisions.forced[index]),
        "aborted": bool(decisions.aborted[index]),
        "substituted": bool(decisions.substituted[index]),
        "decision": decisions if len(decisions) == 1 else decisions.take([index]),
    }
