"""The training loop and the reward that all learned discriminators share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.utils import get_device
from torch import Tensor, nn

from discriminators.objectives import OBJECTIVES, REWARD_FORMS, gradient_penalty
from hrl.demonstrations import Demonstrations
from hrl.networks.chunks import in_chunks
from hrl.networks.encoders import Network
from hrl.networks.inputs import Inputs
from hrl.networks.modes import ModeLock, running_statistics
from hrl.networks.threads import side_by_side
from hrl.options import DecisionBuffer
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, check_positive, check_range

_PENALTY_ROWS = 256


class Batch(NamedTuple):
    """One side's samples: the inputs of `logits`, and the observations on which episodes ended."""

    inputs: tuple[Tensor, ...]
    final_obs: Array


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Initialise networks from `seed`, and leave torch's global generator as it was."""
    with torch.random.fork_rng(devices=[], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        yield


class LearnedDiscriminator(nn.Module, ABC):
    """Learns to tell the expert's samples from the policy's.

    It is in eval mode except during `update`. It can be moved with `to`, copied and pickled, and
    goes on learning afterwards.

    Args:
        objective: `gail` (cross-entropy) or `wasserstein`.
        reward_form: `logit`, `positive` for −log(1 − D), or `negative` for log D.
        max_logit: logits are clipped to ± this before they become rewards.
        absorbing_ticks: a terminated episode rests in its final state, which a second network
            scores, and earns that score this many times over. γ / (1 − γ) is a rest for ever.
            Without it, the sign of the rewards decides whether ending is good, whatever the end.
            0 turns it off.
        gradient_penalty: the weight of a penalty on the slope between the two sides' samples:
            on all of it for `gail`, and on its excess over 1 for `wasserstein`.
        steps, batch_size: batches in each update, and samples from each side in a batch.
    """

    _STATE: ClassVar[dict[str, str]] = {"optimizer": "optimizer", "rng": "_rng"}

    def __init__(
        self,
        net: nn.Module,
        observation_space: gym.Space[Any],
        *,
        objective: str = "gail",
        reward_form: str = "logit",
        max_logit: float = 5.0,
        absorbing_ticks: float = 100.0,
        gradient_penalty: float = 0.0,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        steps: int = 8,
        batch_size: int = 512,
        seed: int | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        super().__init__()
        check_choice("objective", objective, OBJECTIVES)
        check_choice("reward_form", reward_form, REWARD_FORMS)
        check_positive("max_logit", max_logit)
        check_range("absorbing_ticks", absorbing_ticks, 0)
        check_range("gradient_penalty", gradient_penalty, 0)
        check_positive("learning_rate", learning_rate)
        check_range("weight_decay", weight_decay, 0)
        check_count("steps", steps)
        check_count("batch_size", batch_size)
        self.net = net
        self.absorbing_inputs = Inputs(observation_space)
        with seeded(seed):
            self.absorbing = (
                Network(self.absorbing_inputs, 1, output_gain=0.01) if absorbing_ticks else None
            )
        self._objective, self._form = objective, reward_form
        self._max_logit, self._absorbing_ticks = max_logit, absorbing_ticks
        self._penalty, self._free_slope = gradient_penalty, float(objective == "wasserstein")
        self._steps, self._batch_size = steps, batch_size
        self._rng, self._mode = np.random.default_rng(seed), ModeLock()
        self.to(get_device(device)).eval()
        self.optimizer = torch.optim.AdamW(
            self.parameters(), learning_rate, weight_decay=weight_decay, fused=True
        )

    @property
    def _device(self) -> torch.device:
        return self.absorbing_inputs.mean.device

    @abstractmethod
    def _batches(
        self, demonstrations: Demonstrations, experience: DecisionBuffer
    ) -> tuple[Batch, Batch]:
        """Equally many samples of the expert and of the policy."""

    def update(
        self, demonstrations: Demonstrations, experience: DecisionBuffer
    ) -> dict[str, float]:
        self.absorbing_inputs.fit(demonstrations.transitions.obs)
        # `to` moves the weights alone, and loading puts the optimiser's moments where they are.
        self.optimizer.load_state_dict(self.optimizer.state_dict())
        draw, steps = partial(self._batches, demonstrations, experience), []
        with self._mode.training(self):
            batches = draw()
            for left in reversed(range(self._steps)):
                self.optimizer.zero_grad()
                aside = partial(self._flatten_and_draw, batches, draw if left else None)
                figures, batches = side_by_side(partial(self._tell_apart, *batches), aside)
                self.optimizer.step()
                steps.append(figures)
        names = ("loss", "accuracy", "expert_logit", "policy_logit")
        return dict(zip(names, torch.stack(steps).mean(dim=0).tolist(), strict=True))

    def _tell_apart(self, expert: Batch, policy: Batch) -> Tensor:
        """Add the objective's gradient, and give the figures to log."""
        size, objective = len(expert.inputs[0]), OBJECTIVES[self._objective]
        # One pass over both sides, so that a net with batch statistics cannot tell them by those.
        both = map(torch.cat, zip(expert.inputs, policy.inputs, strict=True))
        expert_logits, policy_logits = self.net(*both).split(size)
        total = loss = objective(expert_logits, policy_logits) / size
        if self.absorbing is not None and len(expert.final_obs) + len(policy.final_obs):
            ends = (self._absorbing_logits(side.final_obs) for side in (expert, policy))
            total = total + objective(*ends) / size
        total.backward()
        with torch.no_grad():
            accuracy = torch.cat([expert_logits > 0, policy_logits < 0]).float().mean()
            return torch.stack([loss / 2, accuracy, expert_logits.mean(), policy_logits.mean()])

    def _flatten_and_draw(
        self, batches: tuple[Batch, Batch], draw: Callable[[], Any] | None
    ) -> Any:
        """The smaller part of a step: the penalty, and the next step's batches."""
        if self._penalty:
            self._flatten(*batches)
        return draw() if draw else None

    def _flatten(self, expert: Batch, policy: Batch) -> None:
        """Add the gradient of the penalty on the slope."""
        rows = min(len(expert.inputs[0]), _PENALTY_ROWS)
        mix = torch.as_tensor(self._rng.random(rows, np.float32), device=self._device)
        ours, theirs = ([x[:rows] for x in side.inputs] for side in (expert, policy))
        with running_statistics(self.net):  # blends are no data, and may be a single row
            slope = gradient_penalty(self.net, ours, theirs, mix, self._free_slope)
        if slope.requires_grad:  # a net that reads nothing has none
            (self._penalty * slope).backward()

    def _score(self, function: Callable[..., Tensor], *columns: Any) -> Tensor:
        """`function(*columns)` with no gradient, and in eval mode even after a call of `train`."""
        with self._mode.evaluating(self.net):
            return in_chunks(function, *columns)

    def _absorbing_logits(self, final_obs: Array) -> Tensor:
        assert self.absorbing is not None
        return self.absorbing(self.absorbing_inputs(final_obs))[:, 0]

    @torch.no_grad()
    def _rewards(self, expert_logits: Tensor, next_obs: Array, dones: Array) -> Array:
        def form(logits: Tensor) -> Array:
            clipped = logits.clamp(-self._max_logit, self._max_logit)
            return REWARD_FORMS[self._form](clipped).cpu().numpy()

        rewards, dones = form(expert_logits), np.asarray(dones, bool)
        if self.absorbing is not None and dones.any():
            rewards[dones] += self._absorbing_ticks * form(self._absorbing_logits(next_obs[dones]))
        return rewards
