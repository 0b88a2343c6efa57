"""`ExpertReplay`: draws an expert's decisions with their ticks, as a replay buffer would."""

import numpy as np

from hrl.demonstrations.dataset import Demonstrations
from hrl.protocols import Array, Planner
from hrl.runtime.arrays import index_ranges
from hrl.transitions import Decisions


class ExpertReplay:
    """Demonstrations as a source of `Decisions`.

    Args:
        demonstrations: the expert's trajectories.
        planner: labels their ticks with options. `None` for a flat policy.
        share: the share of a learner's batch that is to come from here.
    """

    def __init__(
        self, demonstrations: Demonstrations, planner: Planner | None, share: float
    ) -> None:
        self.share = share
        self._ticks, self._labelled = demonstrations.transitions, demonstrations.decisions(planner)
        self._rewards = np.concatenate(
            [
                np.zeros(len(t)) if t.rewards is None else t.rewards
                for t in demonstrations.trajectories
            ]
        )

    def sample(self, n: int, allowed: Array, rng: np.random.Generator) -> Decisions:
        """Draw `n` decisions with replacement. One starts at each of the expert's ticks.

        An expert has no masks, so each decision gets the `(options,)` mask `allowed`.
        """
        starts = rng.integers(len(self._rewards), size=n)
        labelled = self._labelled.take(starts)
        rows = index_ranges(starts, labelled.duration)
        ticks = self._ticks.take(rows)
        mask, never = np.tile(allowed, (n, 1)), np.zeros(n, bool)
        return Decisions(
            stream=np.arange(n),
            mask=mask,
            option=labelled.option,
            duration=labelled.duration,
            next_obs=labelled.next_obs,
            next_mask=mask,
            terminated=labelled.terminated,
            truncated=labelled.ended & ~labelled.terminated,
            forced=never,
            aborted=never,
            substituted=never,
            tick_obs=ticks.obs,
            tick_acts=ticks.acts,
            tick_rewards=self._rewards[rows],
        )
