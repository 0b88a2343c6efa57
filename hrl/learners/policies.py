"""`OptionsPolicy`: the base class of the learners' policies, which choose within a mask."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.learners.arguments import refuse_unknown, refuse_unsupported
from hrl.learners.distributions import Distribution, distribution_for, mean_option
from hrl.learners.network_settings import encoder_in, layers_in
from hrl.learners.storage.pickling import stored_as
from hrl.networks.chunks import in_chunks
from hrl.networks.devices import choose_device, to_device
from hrl.networks.encoders import Network, is_custom
from hrl.networks.inputs import Inputs
from hrl.networks.memory import SequenceLayout
from hrl.networks.modes import ModeLock
from hrl.policies.sampling import SamplingPolicy, check_obs_shape
from hrl.protocols import Array, Policy, Situation
from hrl.settings import split_settings, takes
from hrl.settings.networks import PolicySettings
from hrl.spaces import Choices, SetBox
from hrl.trees import TreeBox
from hrl.trees.box import as_rows


@stored_as("policy")
@takes(PolicySettings)
class OptionsPolicy(BasePolicy):
    """Base class of the learners' neural policies. It is the `policy` of a learner.

    It is a Stable-Baselines3 policy whose observation is a dict: `obs` is the low-level env's
    observation, and `mask` says which options may be chosen. Its networks are in eval mode except
    during a gradient step.

    A learner builds its policy, and gives it the first three arguments. The others come from the
    learner's `policy_kwargs`. PPO's policy also takes `log_std_init` (0), the logarithm of a
    continuous action's initial standard deviation, `action_units`, a typical size for each of its
    entries, `share_features_extractor` (False), for one encoder in both actor and critic, and
    `model`, for a whole network of your own with its own value head and recurrent state. DQN's also
    takes `temperature` (1), that of the softmax over Q which stands for π in cloning and AIRL.
    Stable-Baselines3's arguments for gSDE are accepted only at their defaults.

    Args:
        observation_space: a Dict of `obs` and `mask`.
        action_space: the options, or the env's own actions if there is no planner.
        lr_schedule: the learning rate as a function of the share of the training that remains.
        ordered: whether the options stand in an order, as accelerations do. The deterministic
            choice is then the allowed option nearest to the mean of π, which is how the policy
            acted on average in training. The likeliest option jumps between extremes. A number
            above 1 says that they form a grid with rows of that length, with a mean on each axis.
        net_arch: Stable-Baselines3's name for `hidden`. PPO also takes `dict(pi=..., vf=...)`,
            and SAC `dict(pi=..., qf=...)`.
        activation_fn: a class such as `torch.nn.Tanh`, for the hidden layers. By default ReLU.
        ortho_init: orthogonal initial weights, and otherwise torch's own.
        features_extractor_class: a Stable-Baselines3 features extractor, in place of the encoder.
        features_extractor_kwargs: its arguments. Without a class, they select and go to the
            extractor of Stable-Baselines3's stock policy.
        normalize_images: whether images are divided by 255 for a features extractor. Without a
            class, False selects the stock policy's extractor.
        optimizer_class: by default Adam.
        optimizer_kwargs: its arguments. Adam's are by default `eps=1e-5` and `fused=True`.
        **settings: those of `PolicySettings`.

    Attributes:
        inputs: the module that standardises observations. An argument named `x` is its output.
        rng: the generator of the random choices.
    """

    observation_space: gym.spaces.Dict

    _STATE: ClassVar[dict[str, str]] = {"optimizer": "optimizer", "rng": "rng"}
    _PARTS: ClassVar[tuple[str, ...]] = ("pi", "vf")  # the keys of a `net_arch` that is a dict

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        lr_schedule: Schedule,
        *,
        ordered: bool | int = False,
        net_arch: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
        activation_fn: Callable[[], nn.Module] | None = None,
        ortho_init: bool = True,
        features_extractor_class: Callable[..., nn.Module] | None = None,
        features_extractor_kwargs: Mapping[str, Any] | None = None,
        normalize_images: bool = True,
        optimizer_class: Callable[..., torch.optim.Optimizer] | None = None,
        optimizer_kwargs: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        if settings.get("hidden") is None:
            settings.pop("hidden", None)
        elif net_arch is not None:
            raise InputError("hidden and net_arch mean the same; give one of them")
        given, others = split_settings(PolicySettings, settings)
        refuse_unknown("policy_kwargs", refuse_unsupported(**others))
        if activation_fn is not None and (
            isinstance(activation_fn, nn.Module) or not callable(activation_fn)
        ):
            raise InputError(f"activation_fn must be a class, got {activation_fn!r}")
        super().__init__(observation_space, action_space, normalize_images=normalize_images)
        self.ordered, self.memory = ordered, given.memory
        self._settings: dict[str, Any] = {
            "encoder": given.encoder,
            "hidden": list(given.hidden) if net_arch is None else None,
            "item_hidden": list(given.item_hidden),
            "memory": given.memory,
            "net_arch": net_arch,
            "activation_fn": activation_fn,
            "ortho_init": ortho_init,
            "features_extractor_class": features_extractor_class,
            "features_extractor_kwargs": features_extractor_kwargs,
            "normalize_images": normalize_images,
            "optimizer_class": optimizer_class,
            "optimizer_kwargs": optimizer_kwargs,
        }
        self.inputs = Inputs(self.observation_space["obs"], raw=self._takes_raw_inputs())
        self.rng = np.random.default_rng()
        self._mode = ModeLock()
        self._build()
        self.eval()
        if is_usual := optimizer_kwargs is None and optimizer_class in (None, torch.optim.Adam):
            optimizer_kwargs = {"eps": 1e-5, "fused": True}
        trained = [weights for weights in self.parameters() if weights.requires_grad]
        settings = {"lr": lr_schedule(1.0), **(optimizer_kwargs or {})}
        self._make_optimizer = partial(optimizer_class or torch.optim.Adam, trained, **settings)
        if not is_usual:
            try:
                self.optimizer = self._make_optimizer()
            except (TypeError, ValueError) as error:
                raise InputError(f"optimizer_class fails with optimizer_kwargs: {error}") from error

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:  # type: ignore[override]
        """It is made when first used, since torch imports its compiler for that, in a second."""
        return self._make_optimizer()

    @abstractmethod
    def _build(self) -> None:
        """Make the networks."""

    def log_prob(self, x: Tensor, options: Tensor, past: SequenceLayout | None = None) -> Tensor:
        """log π(option | observation) without a mask, as cloning needs it.

        Args:
            x: `(rows, ...)` the observations, as `inputs` returns them.
            options: `(rows,)` the options, or `(rows, ...)` the actions of a flat policy.
            past: for a policy with memory, how the rows form sequences.

        Returns:
            The log-probabilities, `(rows,)`.
        """
        return self._distribution.log_prob(self._scores(x, past)[0], None, options)

    def _masked_log_prob(self, x: Tensor, options: Tensor, mask: Tensor) -> Tensor:
        """log π(option | observation) over the options that `mask` allows, for AIRL."""
        return self._distribution.log_prob(self._scores(x, None)[0], mask, options)

    @abstractmethod
    def _scores(self, x: Tensor, past: SequenceLayout | None) -> tuple[Tensor, Tensor | None]:
        """The unmasked logits of π or its mean action, `(rows, size)`, and the LSTM's new state."""

    @property
    def _distribution(self) -> Distribution:
        """π, as a function of the scores."""
        return distribution_for(self.action_space)

    @property
    def _state_size(self) -> int:
        """How many numbers a row's recurrent state has."""
        return 2 * self.memory

    def _takes_raw_inputs(self) -> bool:
        """Whether a user's code gets the observations, which are then not standardised."""
        return is_custom(encoder_in(self._settings))

    def _training_mode(self) -> AbstractContextManager[None]:
        """A context for one gradient step. Other threads wait to act until it is over."""
        return self._mode.training(self)

    def acting(self, deterministic: bool = True) -> Policy:
        """This network as a `hrl.protocols.Policy`, for rollouts and executors.

        Args:
            deterministic: take the best option, and do not draw one.

        Returns:
            A policy that shares these weights. With memory, it keeps an LSTM state of its own for
                each row.
        """
        return _Acting(self, deterministic)

    def _explorer(self) -> Policy:
        """The policy with which a learner collects."""
        return _Acting(self, deterministic=False)

    def predict(  # type: ignore[override]
        self,
        observation: dict[str, Any],
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """Choose an allowed option for one observation or a batch, as in Stable-Baselines3.

        Args:
            observation: a dict of `obs` and `mask`, `(options,)` or `(rows, options)`. A nested
                `obs` may be a flat row or the env's own value.
            state: for a policy with memory, the state that the previous call returned.
            episode_start: `(rows,)` which rows start an episode, and so lose their state.
            deterministic: take the best option, and do not draw one.

        Returns:
            The choices, and the state for the next call. Continuous actions are clipped to their
                bounds.
        """
        obs, mask, single = self._as_batch(observation)
        if np.isnan(obs).any():
            raise InputError("expected an obs of numbers, got NaN")
        states = self._states_for(len(mask), state, episode_start) if self.memory else None
        choices, _, states = self._step(obs, mask, states, deterministic)
        if isinstance(box := self.action_space, gym.spaces.Box):
            choices = np.clip(choices, box.low, box.high)
        return choices.squeeze(0) if single else choices, (states,) if self.memory else state

    @torch.no_grad()
    def probabilities(self, obs: Array, mask: Array) -> Array:
        """The probability of each option under π.

        Args:
            obs: `(rows, ...)` the low-level observations. For a policy with memory, they are those
                of one episode's decisions, from its start.
            mask: `(rows, options)` which options may be chosen.

        Returns:
            The probabilities, `(rows, options)`, with 0 for the masked options.

        Raises:
            InputError: if the policy is flat, and its actions are not Discrete.
        """
        if not isinstance(self.action_space, gym.spaces.Discrete | Choices):
            raise InputError(f"probabilities expected discrete options, got {self.action_space}")
        mask = as_mask("a mask", mask, (len(obs), int(self.action_space.n)))
        with self._mode.evaluating(self):
            if self.memory:
                logits = self._scores(self.inputs(obs), SequenceLayout(np.array([len(obs)])))[0]
            else:
                logits = in_chunks(lambda chunk: self._scores(self.inputs(chunk), None)[0], obs)
        logits = logits[:, : mask.shape[1]]  # without the means of any parameters
        return logits.masked_fill(~self.tensor(mask).bool(), -math.inf).softmax(dim=1).cpu().numpy()

    def tensor(self, values: Array | Tensor) -> Tensor:
        """Move an array to the policy's device.

        Args:
            values: an array or a tensor of any shape.

        Returns:
            A tensor of the same shape. Floats become float32.
        """
        return to_device(values, self.inputs.mean.device)

    def obs_to_tensor(self, observation: Any) -> tuple[dict[str, Tensor], bool]:
        """As in Stable-Baselines3: a batch of tensors, and whether a batch was given."""
        obs, mask, single = self._as_batch(observation)
        return {"obs": self.tensor(obs), "mask": self.tensor(mask)}, not single

    @classmethod
    def load(cls, path: str, device: torch.device | str = "auto") -> Self:
        """Read a policy from a file that its `save` wrote. It holds pickles, so you must trust it.

        Args:
            path: the file.
            device: torch's device. `auto` chooses as it does for a learner.

        Returns:
            The policy.
        """
        policy = super().load(path, "cpu")
        return policy.to(choose_device(device, policy))

    def _states_for(self, rows: int, state: Any, episode_start: Any) -> Array:
        """The recurrent state that `predict` starts from, `(rows, state size)`."""
        states = state[0] if state else np.zeros((rows, self._state_size), np.float32)
        if np.shape(states) != (shape := (rows, self._state_size)):
            raise InputError(f"expected a state of shape {shape}, got shape {np.shape(states)}")
        if episode_start is None:
            return states
        if (starts := np.asarray(episode_start, bool).reshape(-1, 1)).size not in (1, rows):
            raise InputError(f"expected episode_start for {rows} rows, got {starts.size} values")
        return states * ~starts

    def _stored_settings(self) -> dict[str, Any]:
        """The keyword arguments that build this policy again, with the defaults filled in."""
        return self._settings | {"ordered": self.ordered}

    def _as_batch(self, observation: Any) -> tuple[Array, Array, bool]:
        """The observations and masks as batches, and whether a single one was given."""
        check_has_mask(observation)
        obs, mask, space = observation["obs"], np.asarray(observation["mask"]), self.inputs.space
        if isinstance(space, TreeBox) and not isinstance(obs, np.ndarray):
            obs = space.flatten(obs) if mask.ndim == 1 else as_rows(space, obs)
        if np.shape(obs) != (*mask.shape[:-1], *(space.shape or ())):
            raise InputError(f"expected an obs of {space} for each mask, got shape {np.shape(obs)}")
        if mask.shape[-1:] != (expected := self.observation_space["mask"].shape):
            raise InputError(f"expected masks of shape {expected}, got shape {mask.shape}")
        return (np.asarray(obs)[None], mask[None], True) if mask.ndim == 1 else (obs, mask, False)

    def _inputs_and_mask(self, obs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The networks' input `x` and the mask, from what `obs_to_tensor` returns."""
        if self.memory:
            raise InputError("a policy with memory needs its state; use predict or acting")
        return self.inputs(obs["obs"]), obs["mask"].bool()

    @torch.no_grad()
    def _step(self, obs: Any, mask: Any, states: Any, deterministic: bool) -> tuple[Any, ...]:
        """One decision for each row: the choices, their log-probabilities, the LSTM's new states.

        All are arrays. The second is None if `deterministic`, and the third without memory.
        """
        allowed = self.tensor(mask).bool()
        if not allowed.any(dim=1).all():
            raise InputError("expected a mask that allows at least one option, got an empty one")
        past = SequenceLayout(np.ones(len(mask), int), self.tensor(states)) if self.memory else None
        with self._mode.evaluating(self):
            scores, after = self._scores(self.inputs(obs), past)
            chosen = self._choose(scores, allowed, deterministic)
        return tuple(None if part is None else part.cpu().numpy() for part in (*chosen, after))

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        x, mask = self._inputs_and_mask(observation)
        with torch.no_grad():
            return self._choose(self._scores(x, None)[0], mask, deterministic)[0]

    def _choose(self, scores: Tensor, mask: Tensor, deterministic: bool) -> tuple[Tensor, Any]:
        """The choices, and their log-probabilities or, if they are deterministic, None."""
        if deterministic:
            return self._deterministic_choice(scores, mask), None
        return self._random_choice(scores, mask)

    def _deterministic_choice(self, scores: Tensor, mask: Tensor) -> Tensor:
        """The likeliest allowed choice or, of `ordered` options, the one nearest to π's mean."""
        if self.ordered and isinstance(self.action_space, gym.spaces.Discrete):
            return mean_option(scores, mask, self.ordered)
        return self._distribution.mode(scores, mask)

    def _random_choice(self, scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """A random choice for each row, and its log-probability."""
        return self._distribution.sample(scores, mask, self.rng)

    def _make_network(
        self, outputs: int, output_gain: float = 1.0, part: str = "", **more: Any
    ) -> Network:
        """A network with this policy's settings. `part` is its key if `net_arch` is a dict."""
        settings = self._settings
        return Network(
            self.inputs,
            outputs,
            encoder=encoder_in(settings),
            hidden=settings["hidden"] or layers_in(settings["net_arch"] or [], part, self._PARTS),
            item_hidden=settings["item_hidden"],
            memory=self.memory,
            output_gain=output_gain,
            activation=settings["activation_fn"],
            orthogonal=settings["ortho_init"],
            **more,
        )

    def _get_constructor_parameters(self) -> dict[str, Any]:
        spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        return {**spaces, "lr_schedule": self._dummy_schedule, **self._stored_settings()}


def check_has_mask(observation: Any) -> None:
    """Refuse an observation that is not one of the options layer."""
    if not isinstance(observation, dict) or not {"obs", "mask"} <= observation.keys():
        raise InputError("expected an observation with the keys obs and mask")


def as_mask(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    """`given` as booleans of `shape`. One row may come with or without the axis of rows."""
    try:
        mask = np.asarray(given)
    except ValueError:
        raise InputError(f"expected {name} of shape {shape}, got rows of unequal length") from None
    if (1, *mask.shape)[-max(mask.ndim, 2) :] != (1, *shape)[-max(len(shape), 2) :]:
        raise InputError(f"expected {name} of shape {shape}, got shape {mask.shape}")
    if mask.dtype != bool and not ((mask == 0) | (mask == 1)).all():
        raise InputError(f"expected {name} of booleans, or of zeros and ones, got {given}")
    return mask.astype(bool, copy=False).reshape(shape)


class _Acting(SamplingPolicy):
    """What `OptionsPolicy.acting` returns. It keeps the LSTM's state of each row."""

    _STATE: ClassVar[dict[str, str]] = {"states": "_states"}

    def __init__(self, network: OptionsPolicy, deterministic: bool) -> None:
        self._network, self._deterministic = network, deterministic
        self._states = np.zeros((0, network._state_size), np.float32)

    def drawing(self, rng: np.random.Generator) -> Policy:
        """The same weights as a policy that draws its choices from `rng`, and from nothing else."""
        network = copy.copy(self._network)  # it shares the layers
        network.rng = rng
        return network.acting(deterministic=False)

    def sample(self, situation: Situation) -> tuple[Array, Array | None]:
        rows, obs, mask, _, first = situation
        step, space = self._network._step, self._network.inputs.space
        if isinstance(space, SetBox):
            check_obs_shape(obs, space.shape)
        if not self._network.memory:
            return step(obs, mask, None, self._deterministic)[:2]
        if first is None:
            raise InputError("a policy with memory expected a situation with `first`")
        unseen = max(0, rows.max() + 1 - len(self._states))
        states = self._states = np.pad(self._states, [(0, unseen), (0, 0)])
        states[rows[first]] = 0.0
        choices, log_prob, states[rows] = step(obs, mask, states[rows], self._deterministic)
        return choices, log_prob
