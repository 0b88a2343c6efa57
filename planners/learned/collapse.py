"""`OptionUse`: how a policy uses latent options, and whether they have collapsed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hrl.protocols import Array
from hrl.transitions import Decisions
from planners.learned.latent import LatentOptions
from planners.learned.networks import Networks

_LEAST_TICKS, _MOST_SHARE, _NEARLY = 1.5, 0.95, 0.25
_MOST_TICKS = 20_000  # on which their actions are compared


class OptionUse(NamedTuple):
    """Figures of some episodes.

    Attributes:
        ticks: the mean length of an option.
        most_share: the share of the ticks of the option that runs most.
        are_alike: whether one of them would act nearly as all do together.
    """

    ticks: float
    most_share: float
    are_alike: bool

    @classmethod
    def of(cls, options: LatentOptions, episodes: Sequence[Decisions]) -> "OptionUse":
        whole = Decisions.concatenate(episodes)
        running = whole.option.repeat(whole.duration)
        some = slice(None, None, 1 + len(running) // _MOST_TICKS)
        are_alike = one_does_all(options.networks, whole.tick_obs[some], running[some])
        return cls(whole.duration.mean(), np.bincount(running).max() / len(running), are_alike)

    @property
    def collapses(self) -> list[str]:
        """A sentence for each way in which the options have collapsed."""
        found = []
        if self.ticks < _LEAST_TICKS:
            found.append(f"they last only {self.ticks:.1f} ticks")
        if self.most_share > _MOST_SHARE:
            found.append(f"one runs for {self.most_share:.0%} of the ticks")
        elif self.are_alike:
            found.append("one of them would act nearly as all do together")
        return [f"The options have collapsed: {one}." for one in found]


def one_does_all(options: Networks, obs: Array, running: Array) -> bool:
    """Whether one option acts nearly as the `running` ones do, compared with a constant action."""
    actions = options.actions(obs)
    together = actions[running, np.arange(len(running))]
    if actions.dtype.kind != "f":
        constant = 1 - np.unique(together, return_counts=True)[1].max() / len(together)
        return (actions != together).mean(axis=1).min() <= _NEARLY * constant
    units = options.weights.action_std.reshape(together.shape[1:])
    alone = (abs(actions - together) / units).reshape(len(actions), -1).mean(axis=1)
    return alone.min() <= _NEARLY * (abs(together - np.median(together, axis=0)) / units).mean()
