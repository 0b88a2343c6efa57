"""`as_policy` makes a `Policy` of any model, and `ModelPolicy` is a Stable-Baselines3 model's."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.wrapper import masked_observation
from hrl.protocols import Array, Policy, Situation
from hrl.spaces import has_mask
from hrl.trees import TreeBox, flat_space


def as_policy(
    model: Any, deterministic: bool = True, *, observation_space: gym.Space[Any] | None = None
) -> Policy:
    """Make a `Policy` of a learner, a network or a Stable-Baselines3 model, flat or on options.

    A recurrent model keeps a state for each row, which starts from zeros in each episode. Images
    are transposed as the model wants them. If the model's env has a `VecNormalize`, observations
    are normalised with its statistics, which stay as they are.

    Args:
        model: what to convert. A function of a `Situation` is returned as it is.
        deterministic: whether a model takes its likeliest choice.
        observation_space: the low-level env's. `rollout`, `PolicyServer` and `JointExecutor`
            supply it. Only a model of Dict observations that hold images needs it.
    """
    space = None if observation_space is None else flat_space(observation_space)
    if isinstance(model, ModelPolicy) and space is not None:
        return model.with_space(space)
    network = getattr(model, "policy", model)  # a learner or a loaded run holds one
    if hasattr(network, "acting"):
        return network.acting(deterministic)
    if not hasattr(model, "predict"):
        if not callable(model):
            raise InputError(f"expected a policy or an SB3 model, got a {type(model).__name__}")
        return model
    # Imported late, so that a plain function needs no Stable-Baselines3.
    from stable_baselines3.common.base_class import BaseAlgorithm

    normalizer = None
    if isinstance(model, BaseAlgorithm):
        normalizer = model.get_vec_normalize_env()
        if (normalizer is None or _is_blank(normalizer)) and was_normalized(vars(model)):
            raise InputError(
                "this model was trained under VecNormalize but has no statistics now; load it with "
                "env=VecNormalize.load(file, envs). If that normalised only the rewards, give "
                "model.policy in its place"
            )
    return ModelPolicy(model, deterministic, normalizer, space)


class ModelPolicy:
    """Calls a model's `predict` with observations in the form that it was trained on.

    For a recurrent model it keeps a state for each row.

    Args:
        model: an algorithm or a policy, with Stable-Baselines3's `predict`.
        deterministic: passed to `predict`.
        normalizer: the `VecNormalize` that it was trained under. It is never updated.
        space: the space of the situations' `obs`. Dict observations that hold images need it.

    Attributes:
        takes_masks: whether `predict` has an argument `action_masks`, as MaskablePPO's has.
    """

    def __init__(
        self,
        model: Any,
        deterministic: bool,
        normalizer: Any = None,
        space: gym.Space[Any] | None = None,
    ) -> None:
        self._model, self._deterministic, self._normalizer = model, deterministic, normalizer
        self._space = space
        arguments = inspect.signature(model.predict).parameters
        self.takes_masks = "action_masks" in arguments
        self._takes_state = {"state", "episode_start"} <= arguments.keys()
        self._states: list[Array] = []  # each is (layers, rows, size), as in sb3-contrib

    def with_space(self, space: gym.Space[Any]) -> "ModelPolicy":
        """The same model for observations of `space`, with a state of its own."""
        return ModelPolicy(self._model, self._deterministic, self._normalizer, space)

    def drawing(self, rng: np.random.Generator) -> "ModelPolicy":
        """The same model as a policy that samples. It draws from torch, which `rng` seeds."""
        import torch  # late, so that a plain function needs no torch

        torch.manual_seed(int(rng.integers(2**63)))
        return ModelPolicy(self._model, False, self._normalizer, self._space)

    def __call__(self, situation: Situation) -> Array:
        rows, extra = situation.rows, dict[str, Any]()
        if self.takes_masks:  # a mask of one entry stands in where the choices are not Discrete
            extra["action_masks"] = situation.mask if situation.mask.shape[1] > 1 else None
        if self._takes_state:
            extra |= {"state": self._state_of(situation), "episode_start": situation.first}
        obs = self._observation(situation)
        choices, states = self._model.predict(obs, deterministic=self._deterministic, **extra)
        if states is not None and self._takes_state:
            if situation.first is None:
                raise InputError("a recurrent model expected a situation with `first`")
            self._keep_states(states, rows)
        return choices

    def _state_of(self, situation: Situation) -> tuple[Array, ...] | None:
        if not self._states:
            return None
        self._make_room(situation.rows)
        for part in self._states:
            part[:, situation.rows[situation.first]] = 0
        # `take` keeps each array in one piece, as cuDNN needs. Indexing would not.
        return tuple(part.take(situation.rows, axis=1) for part in self._states)

    def _keep_states(self, states: tuple[Array, ...], rows: Array) -> None:
        shapes = [np.shape(part) for part in states]
        if any(len(shape) != 3 or shape[1] != len(rows) for shape in shapes):
            raise InputError(
                f"expected the model's state to be arrays of (layers, {len(rows)} rows, size), "
                f"got shapes {shapes}"
            )
        self._states = self._states or [part[:, :0] for part in states]
        self._make_room(rows)
        for kept, part in zip(self._states, states, strict=True):
            kept[:, rows] = part

    def _make_room(self, rows: Array) -> None:
        if (more := rows.max() + 1 - self._states[0].shape[1]) > 0:
            self._states = [np.pad(part, [(0, 0), (0, more), (0, 0)]) for part in self._states]

    def _observation(self, situation: Situation) -> Any:
        wanted, obs = self._model.observation_space, situation.obs
        seen: Any = obs
        if is_on_options(wanted, self._space):
            seen = masked_observation(obs, situation.mask)
        elif isinstance(wanted, gym.spaces.Dict):
            seen = self._tree_box(wanted).split(obs)
        if self._normalizer is not None:
            seen = self._normalizer.normalize_obs(
                _in_layout_of(seen, self._normalizer.observation_space)
            )
        return _in_layout_of(seen, wanted)

    def _tree_box(self, wanted: gym.spaces.Dict) -> TreeBox:
        if self._space is None:
            if any(len(part.shape or ()) == 3 for part in wanted.values()):
                raise InputError(
                    "a model of Dict observations with images needs the env's observation_space, "
                    "as an argument of as_policy"
                )
            self._space = TreeBox(wanted)
        if not isinstance(self._space, TreeBox):
            raise InputError(f"the model observes {wanted}, but the env gives {self._space}")
        return self._space


def is_on_options(model_space: Any, env_space: gym.Space[Any] | None) -> bool:
    """Whether a model observes the options layer's `obs` and `mask`, and not an env's own."""
    if not has_mask(model_space):
        return False
    has_both_keys = isinstance(env_space, TreeBox) and has_mask(env_space.tree)
    return not has_both_keys or model_space["obs"].shape == getattr(env_space, "shape", None)


def was_normalized(saved: Mapping[str, Any]) -> bool | None:
    """Whether a model was trained under `VecNormalize`, or None if its attributes do not tell.

    An on-policy algorithm keeps an original observation only then. An off-policy one always
    does, and shows it only by a last observation that its env cannot have given.
    """
    last, original = saved.get("_last_obs"), saved.get("_last_original_obs")
    if last is None and original is None:
        return None
    if original is None or "learning_starts" not in saved:
        return original is not None
    if last is None:
        return None
    space = saved["observation_space"]
    parts = [(last, original, space)]
    if isinstance(last, Mapping):
        parts = [(last[key], original[key], space[key]) for key in last]
    return any(_looks_normalized(*part) for part in parts) or None


def _is_blank(normalizer: Any) -> bool:
    """Whether a `VecNormalize` scales observations, but has never seen one."""
    if not normalizer.norm_obs:
        return False
    moments = normalizer.obs_rms
    return all(
        one.count < 1 for one in (moments.values() if isinstance(moments, dict) else [moments])
    )


def _looks_normalized(seen: Array, raw: Array, space: gym.Space[Any]) -> bool:
    """Whether `seen` has another dtype than `raw`, or alone lies outside the bounds of a Box."""
    if seen.dtype != raw.dtype or not isinstance(space, gym.spaces.Box):
        return seen.dtype != raw.dtype
    raw_fits, seen_fits = (((one >= space.low) & (one <= space.high)).all() for one in (raw, seen))
    return bool(raw_fits and not seen_fits)


def _in_layout_of(batch: Any, space: Any) -> Any:
    """A batch, or a dict of batches, with its images' channels where `space` has them."""
    if isinstance(space, gym.spaces.Dict):
        if not isinstance(batch, Mapping) or batch.keys() != space.spaces.keys():
            got = f"the keys {list(batch)}" if isinstance(batch, Mapping) else "no dict"
            raise InputError(f"the model observes the keys {list(space)}, but the env gives {got}")
        return {key: _in_layout_of(batch[key], part) for key, part in space.items()}
    shape, wanted = np.shape(batch)[1:], getattr(space, "shape", None)
    if wanted is None or shape == wanted:
        return batch
    if len(shape) == 3 and (shape[2], *shape[:2]) == wanted:
        return np.moveaxis(batch, -1, 1)
    raise InputError(
        f"the model observes {space}, but the env gives shape {shape}. Give the env the wrappers "
        "that the model was trained with, such as a frame stack"
    )
