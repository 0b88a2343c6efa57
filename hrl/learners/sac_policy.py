"""`SacPolicy`: the policy of `OptionsSAC`."""

import copy
from functools import partial
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.learners.distributions import Distribution, SquashedGaussian, masked
from hrl.learners.policies import OptionsPolicy
from hrl.learners.storage.pickling import stored_as
from hrl.networks.ensembles import Ensemble, follow
from hrl.networks.memory import SequenceLayout
from hrl.runtime.checks import check_count


class Outlook(NamedTuple):
    """What the policy would do in some states, as the critics judge it.

    Attributes:
        values: `(critics, rows)` each critic's expectation of Q under π.
        entropy: `(rows,)` the entropy of π in nats. For a Box both come from one drawn action.
    """

    values: Tensor
    entropy: Tensor


@stored_as("sac_policy")
class SacPolicy(OptionsPolicy):
    """An actor for π, critics for Q with their target copies, and the temperature α.

    For options, π is a softmax within the mask and a critic gives the Q of every option. For a Box,
    π is a `SquashedGaussian` and a critic reads the action. The critics have layer normalisation,
    which bounds their values for actions that they have never seen (Ball et al. 2023).

    Args:
        *args: see `OptionsPolicy`.
        n_critics: how many critics there are.
        **kwargs: see `OptionsPolicy`.

    Attributes:
        log_alpha: the logarithm of α, the weight of the entropy.
    """

    _PARTS = ("pi", "qf")

    def __init__(self, *args: Any, n_critics: int = 2, **kwargs: Any) -> None:
        check_count("n_critics", n_critics)
        self.n_critics = n_critics
        super().__init__(*args, **kwargs)

    def _build(self) -> None:
        if self.memory:
            raise InputError(
                "SAC replays single decisions, so it has no memory; use PPO, learner=ppo"
            )
        space: Any = self.action_space
        self._gaussian = SquashedGaussian(_bounded(space)) if is_box(space) else None
        size = gym.spaces.flatdim(space)
        self.actor = self._make_network(self._distribution.size, 0.01, "pi")
        outputs, action_size = (1, size) if is_box(space) else (size, 0)
        critic = partial(self._make_network, outputs, 0.1, "qf", extra_features=action_size)
        self.critics = Ensemble([critic() for _ in range(self.n_critics)])
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_alpha = nn.Parameter(torch.zeros(()))

    def train(self, mode: bool = True) -> Self:
        """Set the mode of actor and critics. The target networks stay in eval mode."""
        super().train(mode)
        if mode:
            self.targets.eval()
        return self

    def update_target(self, tau: float) -> None:
        """Move the target networks towards the critics, by the share `tau`."""
        follow(self.targets, self.critics, tau)

    def q_values(self, x: Tensor, options: Tensor) -> Tensor:
        """Each critic's Q of the given options or actions, `(critics, rows)`."""
        if self._gaussian is not None:
            return self.critics(x, self._gaussian.to_squashed(options))[..., 0]
        return self.critics(x)[:, torch.arange(len(x), device=x.device), options]

    def outlook(self, x: Tensor, mask: Tensor, target: bool = False) -> Outlook:
        """Judge π by the critics or by their targets. Gradients reach the actor alone."""
        critics, output = self.targets if target else self.critics, self.actor(x)
        if self._gaussian is not None:
            action, log_density = self._gaussian.squashed_sample(output, self.rng)
            return Outlook(critics(x, action, frozen=True)[..., 0], -log_density)
        log_p = masked(output, mask).log_softmax(dim=1)
        chances, q = log_p.exp(), critics(x, frozen=True)
        return Outlook((chances * q).sum(dim=2), -(chances * log_p).sum(dim=1))

    def forward(self, obs: dict[str, Tensor], deterministic: bool = False) -> Tensor:
        """The choices, from what `obs_to_tensor` gives."""
        return self._predict(obs, deterministic)

    @property
    def _distribution(self) -> Distribution:
        return self._gaussian or super()._distribution

    def _scores(self, x: Tensor, past: SequenceLayout | None) -> tuple[Tensor, None]:
        return self.actor(x), None

    def _stored_settings(self) -> dict[str, Any]:
        return super()._stored_settings() | {"n_critics": self.n_critics}


def is_box(space: gym.Space[Any]) -> bool:
    return isinstance(space, gym.spaces.Box)


def _bounded(space: gym.spaces.Box) -> gym.spaces.Box:
    if not space.is_bounded() or not np.issubdtype(np.dtype(space.dtype), np.floating):
        raise InputError(
            f"SAC expected a Box of floats with finite bounds, got {space}; use PPO, learner=ppo"
        )
    return space
