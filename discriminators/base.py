"""`LearnedDiscriminator`: the training loop and the reward that `Gail` and `Airl` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softshrink

from discriminators.objectives import OBJECTIVES, REWARD_FORMS, gradient_penalty
from hrl.demonstrations import Demonstrations
from hrl.networks.chunks import in_chunks
from hrl.networks.devices import choose_device
from hrl.networks.encoders import Network
from hrl.networks.inputs import Inputs
from hrl.networks.layers import seeded
from hrl.networks.modes import ModeLock, running_statistics
from hrl.networks.threads import run_in_parallel
from hrl.options import DecisionBuffer
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, check_positive, check_range
from hrl.settings.discriminators import DiscriminatorSettings

_PENALTY_ROWS = 256  # the gradient penalty uses at most this many rows of a batch


class Batch(NamedTuple):
    """Training samples of either the expert or the policy.

    Attributes:
        inputs: the arguments of the discriminator's net, each `(samples, ...)`.
        final_obs: `(terminations, ...)` the next observations of the samples that terminated.
    """

    inputs: tuple[Tensor, ...]
    final_obs: Array


BatchPair = tuple[Batch, Batch]  # the expert's, then the policy's


class LearnedDiscriminator(nn.Module, ABC):
    """Base class of the discriminators: gradient steps, and rewards from expert logits.

    A subclass says how to draw batches and how to turn samples into the inputs of `net`, which
    gives one expert logit a sample.
    """

    _STATE: ClassVar[dict[str, str]] = {"optimizer": "optimizer", "rng": "_rng"}
    _absorbing_margin = 0.0  # for one that release 1.0.0 has pickled

    def __init__(
        self,
        net: nn.Module,
        observation_space: gym.Space[Any],
        given: DiscriminatorSettings,
        objective: str,
        seed: int | None,
        device: str | torch.device,
    ) -> None:
        super().__init__()
        check_choice("objective", objective, OBJECTIVES)
        check_choice("reward_form", given.reward_form, REWARD_FORMS)
        check_positive("max_logit", given.max_logit)
        check_range("absorbing_ticks", given.absorbing_ticks, 0)
        check_range("absorbing_margin", given.absorbing_margin, 0)
        check_range("gradient_penalty", given.gradient_penalty, 0)
        check_positive("learning_rate", given.learning_rate)
        check_range("weight_decay", given.weight_decay, 0)
        check_count("steps", given.steps)
        check_count("batch_size", given.batch_size)
        self.net = net
        self.absorbing_inputs = Inputs(observation_space)
        with seeded(seed):
            self.absorbing = (
                Network(self.absorbing_inputs, 1, output_gain=0.01)
                if given.absorbing_ticks
                else None
            )
        self._objective, self._form = objective, given.reward_form
        self._max_logit, self._absorbing_ticks = given.max_logit, given.absorbing_ticks
        self._absorbing_margin = given.absorbing_margin
        self._penalty, self._free_slope = given.gradient_penalty, float(objective == "wasserstein")
        self._steps, self._batch_size = given.steps, given.batch_size
        self._rng, self._mode = np.random.default_rng(seed), ModeLock()
        self.to(choose_device(device, self)).eval()
        self._adam: dict[str, Any] = {"lr": given.learning_rate, "weight_decay": given.weight_decay}

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        """It is made when first used, since torch imports its compiler for that, in a second."""
        return torch.optim.AdamW(self.parameters(), **self._adam, fused=True)

    @property
    def _device(self) -> torch.device:
        return self.absorbing_inputs.mean.device

    @abstractmethod
    def _batches(self, demonstrations: Demonstrations, experience: DecisionBuffer) -> BatchPair:
        """Draw equally many samples of the expert and of the policy."""

    @abstractmethod
    def _inputs(self, *columns: Array) -> tuple[Tensor, ...]:
        """The arguments of `net` for some samples, given as arrays with a row each."""

    def update(
        self, demonstrations: Demonstrations, experience: DecisionBuffer
    ) -> dict[str, float]:
        """Take `steps` gradient steps, each on a new batch of the expert and one of the policy.

        Args:
            demonstrations: the expert's episodes.
            experience: the policy's recent decisions, with their ticks.

        Returns:
            Means over the steps, for the log. `loss` is the objective a sample, without the
            gradient penalty and absorbing states. `accuracy` is the share of logits with the right
            sign. `expert_logit` and `policy_logit` are the mean logits on each side's samples.
        """
        self.absorbing_inputs.fit(demonstrations.transitions.obs)
        # `to` moves the weights alone, and loading puts the optimiser's moments where they are.
        self.optimizer.load_state_dict(self.optimizer.state_dict())

        def penalise_and_draw(batches: BatchPair, steps_left: int) -> BatchPair | None:
            """The smaller part of a step, which a second thread can do."""
            if self._penalty:
                self._backward_penalty(*batches)
            return self._fair_batches(demonstrations, experience) if steps_left else None

        with self._mode.training(self):
            batches, logged = self._fair_batches(demonstrations, experience), []
            for steps_left in reversed(range(self._steps)):
                self.optimizer.zero_grad()
                rest = partial(penalise_and_draw, batches, steps_left)
                figures, batches = run_in_parallel(partial(self._backward_loss, *batches), rest)
                self.optimizer.step()
                logged.append(figures)
        names = ("loss", "accuracy", "expert_logit", "policy_logit")
        return dict(zip(names, torch.stack(logged).mean(dim=0).tolist(), strict=True))

    def _fair_batches(
        self, demonstrations: Demonstrations, experience: DecisionBuffer
    ) -> BatchPair:
        """`_batches`. If the expert's final states are unknown, both sides' are dealt out anew.

        The absorbing state then learns how often each side terminates, and not the stand-ins.
        """
        expert, policy = self._batches(demonstrations, experience)
        if demonstrations.stride > 1 and self.absorbing is not None:
            # A stride keeps every ending, and only some of the other ticks.
            is_kept = self._rng.random(len(expert.final_obs)) < 1 / demonstrations.stride
            expert = expert._replace(final_obs=expert.final_obs[is_kept])
        if not demonstrations.lacks_final_obs:
            return expert, policy
        ends = self._rng.permutation(np.concatenate([expert.final_obs, policy.final_obs]))
        theirs, ours = np.split(ends, [len(expert.final_obs)])
        return expert._replace(final_obs=theirs), policy._replace(final_obs=ours)

    def _backward_loss(self, expert: Batch, policy: Batch) -> Tensor:
        """Accumulate the gradient of the objective, and return the four figures to log."""
        size, objective = len(expert.inputs[0]), OBJECTIVES[self._objective]
        # One pass over both sides, or a net could tell them apart by their batch statistics.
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

    def _backward_penalty(self, expert: Batch, policy: Batch) -> None:
        """Accumulate the gradient of the gradient penalty."""
        rows = min(len(expert.inputs[0]), _PENALTY_ROWS)
        mix = torch.as_tensor(self._rng.random(rows, np.float32), device=self._device)
        of_expert, of_policy = ([x[:rows] for x in side.inputs] for side in (expert, policy))
        with running_statistics(self.net):  # the mixes are not real data, and may be one row
            penalty = gradient_penalty(self.net, of_expert, of_policy, mix, self._free_slope)
        if penalty.requires_grad:  # false for a net that ignores its inputs
            (self._penalty * penalty).backward()

    def _score(self, function: Callable[..., Tensor], *columns: Any) -> Tensor:
        """`function(*columns)` with no gradient, and in eval mode even after a call of `train`."""
        with self._mode.evaluating(self.net):
            return in_chunks(function, *columns)

    def _logits(self, *columns: Array) -> Tensor:
        return self._score(lambda *chunk: self.net(*self._inputs(*chunk)), *columns)

    def _absorbing_logits(self, final_obs: Array) -> Tensor:
        assert self.absorbing is not None
        return self.absorbing(self.absorbing_inputs(final_obs))[:, 0]

    @torch.no_grad()
    def _rewards(self, expert_logits: Tensor, next_obs: Array, dones: Array) -> Array:
        """`(samples,)` form(logit), plus absorbing_ticks · form(absorbing logit) where `dones`."""

        def form(logits: Tensor) -> Array:
            clipped = logits.clamp(-self._max_logit, self._max_logit)
            return REWARD_FORMS[self._form](clipped).cpu().numpy()

        rewards, dones = form(expert_logits), np.asarray(dones, bool)
        if self.absorbing is not None and dones.any():
            ends = softshrink(self._absorbing_logits(next_obs[dones]), self._absorbing_margin)
            rewards[dones] += self._absorbing_ticks * form(ends)
        return rewards
