"""A Stable-Baselines3 policy that reads the mask from its observation."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from hrl._sampling import SamplingPolicy
from hrl.errors import InputError
from hrl.networks.chunks import in_chunks
from hrl.networks.encoders import Network, is_custom
from hrl.networks.inputs import Inputs
from hrl.networks.memory import Past
from hrl.networks.modes import ModeLock
from hrl.protocols import Array, Policy, Situation
from hrl.trees import TreeBox
from hrl.trees.box import as_rows


class OptionsPolicy(BasePolicy):
    """What the policies of both learners share. Methods on `x` take the output of `inputs`.

    The networks are in eval mode except inside `updating`.

    Args:
        encoder: `auto`, `mlp`, `set`, `cnn`, or your own model: a module, its class or its path.
        hidden, item_hidden: the layers after the encoder, and those for each item of a set.
        memory: the size of an LSTM after them. Methods then take the `past` of their rows, and
            `acting` or `predict` carry it from decision to decision.
        ordered: the options stand in an order, as accelerations do. The deterministic choice is
            then the allowed option nearest to the mean of π, which is how the policy drove on
            average in training. The likeliest one jumps between extremes.
    """

    observation_space: gym.spaces.Dict

    _STATE: ClassVar[dict[str, str]] = {"optimizer": "optimizer", "rng": "rng"}

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        lr_schedule: Schedule,
        *,
        encoder: Any = "auto",
        hidden: Sequence[int] = (64, 64),
        item_hidden: Sequence[int] = (32, 32),
        memory: int = 0,
        ordered: bool = False,
    ) -> None:
        super().__init__(observation_space, action_space)
        self.ordered, self.memory = ordered, memory
        self._network_settings: dict[str, Any] = {
            "encoder": encoder,
            "hidden": list(hidden),
            "item_hidden": list(item_hidden),
            "memory": memory,
        }
        self.inputs = Inputs(self.observation_space["obs"], raw=is_custom(encoder))
        self.rng = np.random.default_rng()
        self._mode = ModeLock()
        self._build()
        self.eval()
        trained = [weights for weights in self.parameters() if weights.requires_grad]
        self.optimizer = torch.optim.Adam(trained, lr_schedule(1.0), eps=1e-5, fused=True)

    @abstractmethod
    def _build(self) -> None:
        """Make the networks."""

    @abstractmethod
    def log_prob(
        self, x: Tensor, options: Tensor, past: Past | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """log π(option | observation), over the options that `mask` allows, or over all."""

    @abstractmethod
    def _scores(self, x: Tensor, past: Past | None) -> tuple[Tensor, Tensor | None]:
        """The logits of π with no mask, or its mean action; and the memory's states afterwards."""

    @abstractmethod
    def _draw(self, scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """A random choice for each row, and its log-probability."""

    def updating(self) -> AbstractContextManager[None]:
        """Training mode for one gradient step. Other threads wait to act until it is over."""
        return self._mode.training(self)

    def acting(self, deterministic: bool = True) -> Policy:
        """This network as a `Policy`. Each call gives one with a memory of its own for each row."""
        return _Acting(self, deterministic)

    def predict(  # type: ignore[override]
        self,
        observation: dict[str, Any],
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """As in Stable-Baselines3. A nested `obs` may also be the env's own value."""
        obs, mask, space = observation["obs"], np.asarray(observation["mask"]), self.inputs.space
        if isinstance(space, TreeBox) and not isinstance(obs, np.ndarray):
            obs = space.flatten(obs) if mask.ndim == 1 else as_rows(space, obs)
        if np.shape(obs) != (*mask.shape[:-1], *(space.shape or ())):
            raise InputError(f"expected an obs of {space} for each mask, got shape {np.shape(obs)}")
        if single := mask.ndim == 1:
            obs, mask = np.asarray(obs)[None], mask[None]
        states = state[0] if state else np.zeros((len(mask), 2 * self.memory), np.float32)
        if episode_start is not None:
            states = states * ~np.asarray(episode_start, bool).reshape(-1, 1)
        choices, _, states = self._step(obs, mask, states, deterministic)
        if isinstance(box := self.action_space, gym.spaces.Box):
            choices = np.clip(choices, box.low, box.high)
        return choices.squeeze(0) if single else choices, (states,) if self.memory else state

    @torch.no_grad()
    def probabilities(self, obs: Array, mask: Array) -> Array:
        """π over discrete options, (rows, options), with 0 for the masked ones.

        With memory, the rows are one episode's decisions from its start.
        """
        if not isinstance(self.action_space, gym.spaces.Discrete):
            raise InputError(f"probabilities expected discrete options, got {self.action_space}")
        with self._mode.evaluating(self):
            if self.memory:
                logits = self._scores(self.inputs(obs), Past(np.array([len(obs)])))[0]
            else:
                logits = in_chunks(lambda chunk: self._scores(self.inputs(chunk), None)[0], obs)
        return logits.masked_fill(~self.tensor(mask).bool(), -math.inf).softmax(dim=1).cpu().numpy()

    def tensor(self, values: Array | Tensor) -> Tensor:
        """`values` on the policy's device, floats as float32."""
        batch = torch.as_tensor(values, device=self.inputs.mean.device)
        return batch.float() if batch.is_floating_point() else batch

    @torch.no_grad()
    def _step(self, obs: Any, mask: Any, states: Any, deterministic: bool) -> tuple[Any, ...]:
        """For each row an allowed option, its log-probability if drawn, and the memory's state."""
        allowed = self.tensor(mask).bool()
        if not allowed.any(dim=1).all():
            raise InputError("expected a mask that allows at least one option, got an empty one")
        past = Past(np.ones(len(allowed), np.int64), self.tensor(states)) if self.memory else None
        with self._mode.evaluating(self):
            scores, after = self._scores(self.inputs(obs), past)
            chosen = (
                (self._best(scores, allowed), None)
                if deterministic
                else self._draw(scores, allowed)
            )
        return tuple(None if part is None else part.cpu().numpy() for part in (*chosen, after))

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self.tensor(
            self.predict(
                {k: v.cpu().numpy() for k, v in observation.items()}, deterministic=deterministic
            )[0]
        )

    def _best(self, logits: Tensor, mask: Tensor) -> Tensor:
        scores = logits.masked_fill(~mask, -math.inf)
        if self.ordered:
            places = torch.arange(mask.shape[1], dtype=logits.dtype, device=mask.device)
            mean = scores.softmax(dim=1) @ places
            scores = (places - mean[:, None]).abs().neg().masked_fill(~mask, -math.inf)
        return scores.argmax(dim=1)

    def _network(self, outputs: int, output_gain: float = 1.0) -> Network:
        return Network(self.inputs, outputs, output_gain=output_gain, **self._network_settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        settings = self._network_settings | {"ordered": self.ordered}
        return {**spaces, "lr_schedule": self._dummy_schedule, **settings}


class _Acting(SamplingPolicy):
    _STATE: ClassVar[dict[str, str]] = {"states": "_states"}

    def __init__(self, network: OptionsPolicy, deterministic: bool) -> None:
        self._network, self._deterministic = network, deterministic
        self._states = np.zeros((0, 2 * network.memory), np.float32)

    def sample(self, situation: Situation) -> tuple[Array, Array | None]:
        (rows, obs, mask, _, first), step = situation, self._network._step
        if not self._network.memory:
            return step(obs, mask, None, self._deterministic)[:2]
        if first is None:
            raise InputError("a policy with memory expected a situation with `first`")
        unseen = max(0, rows.max() + 1 - len(self._states))
        states = self._states = np.pad(self._states, [(0, unseen), (0, 0)])
        states[rows[first]] = 0.0
        choices, log_prob, states[rows] = step(obs, mask, states[rows], self._deterministic)
        return choices, log_prob
