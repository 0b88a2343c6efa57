"""Base class that gives the learners `save`, `load` and `set_parameters`."""

from collections.abc import Iterable
from typing import Any, Self

import torch
from stable_baselines3.common.save_util import recursive_getattr, recursive_setattr
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import get_system_info

from hrl.errors import InputError
from hrl.learners import arguments
from hrl.learners.collection.collector import Collector
from hrl.learners.collection.environments import as_vec_env, check_same_spaces
from hrl.learners.storage import zip_file as saving


class SavableLearner(Collector):
    """Turns a learner into a `saving.SavedLearner` and back. `saving` knows the file's format."""

    def save(
        self,
        path: saving.File,
        exclude: Iterable[str] | None = None,
        include: Iterable[str] | None = None,
    ) -> None:
        """Write the settings, the progress and the weights to a zip file, as in Stable-Baselines3.

        Args:
            exclude, include: attributes to leave out, and to add, such as `replay_buffer`.
        """
        left_out = {*self._excluded_save_params(), *(exclude or ())} - {*(include or ())}
        modules, tensors = self._get_torch_save_params()
        left_out |= {name.partition(".")[0] for name in (*modules, *tensors)}
        attributes = {name: value for name, value in vars(self).items() if name not in left_out}
        variables = {name: recursive_getattr(self, name) for name in tensors}
        saved = saving.SavedLearner(attributes, self.get_parameters(), variables)
        saving.write_learner(path, saved)

    @classmethod
    def load(
        cls,
        path: saving.File,
        env: GymEnv | str | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """A learner from a file that `save` wrote, in this or an earlier release.

        The file holds pickles, so load only what you trust.

        Args:
            env: to go on learning in. It may have another number of rows.
            custom_objects, kwargs: settings that replace the stored ones. The stored value of a
                custom object is not unpickled.
            force_reset: start new episodes, instead of going on from the stored observation.
        """
        if print_system_info:
            get_system_info()
        attributes, parameters, variables = saving.read_learner(
            path, device, custom_objects, print_system_info
        )
        given, stored = kwargs.pop("policy_kwargs", None) or {}, attributes.get("policy_kwargs", {})
        if (complete := attributes["_policy_settings"] | stored) | given != complete:
            raise InputError(f"policy_kwargs {given} differ from the stored ones, {stored}")
        stored_env = attributes.pop("env", None)
        if (env := stored_env if env is None else env) is not None:
            env = as_vec_env(env, attributes.get("verbose", 0))
            check_same_spaces(env, attributes["observation_space"], attributes["action_space"])
            if force_reset or env.num_envs != attributes.get("n_envs"):
                attributes |= {"_last_obs": None, "n_envs": env.num_envs}
        model = cls(  # type: ignore[call-arg]
            policy=attributes["policy_class"], env=env, device=device, _init_setup_model=False
        )
        vars(model).update(attributes)
        others = {
            name: value
            for name, value in (custom_objects or {}).items()
            if name not in attributes and hasattr(model, name)
        }
        for name, value in arguments.refuse_unsupported(**others | kwargs).items():
            setattr(model, "_stats_window_size" if name == "stats_window_size" else name, value)
        for name in "learning_rate", "clip_range":
            if getattr(model, name, None) == 0:  # as is usual for a model that will only predict
                setattr(model, name, arguments.ConstantSchedule(0))
        model._setup_model()
        model.set_parameters(parameters, device=device)
        for name, tensor in variables.items():
            if tensor is not None:  # in place, since an optimiser may hold it
                recursive_setattr(model, f"{name}.data", tensor.data)
        return model

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        """Take the weights in a dict from `get_parameters`, or in a file from `save`."""
        if not isinstance(parameters := load_path_or_dict, dict):
            parameters = saving.read_parameters(parameters, device)
        super().set_parameters(parameters, exact_match, device)

    def _excluded_save_params(self) -> list[str]:
        rebuilt = ["explorer", "lr_schedule", "start_time", "_action_spaces", "_rng", "_tally"]
        unneeded = ["_expert", "_last_original_obs", "_num_timesteps_at_start"]
        return [*super()._excluded_save_params(), *rebuilt, *unneeded]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []
