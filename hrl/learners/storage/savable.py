"""`SavableLearner`: the part of a learner that has `save`, `load` and `set_parameters`."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import torch
from stable_baselines3.common.save_util import recursive_getattr, recursive_setattr
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import get_system_info

from hrl.errors import InputError
from hrl.learners.collection.collector import Collector
from hrl.learners.collection.environments import as_vec_env, check_same_spaces
from hrl.learners.storage.zip_file import File, read_learner, read_parameters, write_learner


class SavableLearner(Collector):
    """Takes a learner apart for its file, and builds it again. `zip_file` knows the format."""

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Write the settings, the progress and the weights to a zip file, as in Stable-Baselines3.

        Args:
            path: a path, which gets `.zip` if it has no suffix, or an open binary file.
            exclude: the names of attributes to leave out.
            include: the names of attributes to add that are usually left out, such as
                `replay_buffer`.
        """
        left_out = {*self._excluded_save_params(), *(exclude or ())} - {*(include or ())}
        modules, tensors = self._get_torch_save_params()
        left_out |= {name.partition(".")[0] for name in (*modules, *tensors)}
        attributes = {name: value for name, value in vars(self).items() if name not in left_out}
        variables = {name: recursive_getattr(self, name) for name in tensors}
        write_learner(path, attributes, self.get_parameters(), variables)

    @classmethod
    def load(
        cls,
        path: File,
        env: GymEnv | str | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Read a learner from a file that `save` wrote, in this or an earlier release.

        The file holds pickles, so load only what you trust.

        Args:
            path: a path or an open binary file.
            env: the env in which to go on learning. It may have another number of rows.
            device: torch's device for the networks. `auto` chooses as it does for a new learner.
            custom_objects: attributes that replace the stored ones, which are then not unpickled.
            print_system_info: print the library versions of this system and of the one that saved.
            force_reset: start new episodes, instead of going on from the stored observation.
            **kwargs: settings that replace the stored ones, such as `gamma`.

        Returns:
            The learner.

        Raises:
            InputError: if the file is not a saved learner, the env's spaces differ from the stored
                ones, or `policy_kwargs` contradict the stored ones.
        """
        if print_system_info:
            get_system_info()
        saved = read_learner(path, custom_objects, print_system_info)
        attributes = saved.attributes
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
        unstored = {k: v for k, v in (custom_objects or {}).items() if k not in attributes}
        model._replace_settings({k: v for k, v in unstored.items() if hasattr(model, k)} | kwargs)
        model._setup_model()
        model.set_parameters(saved.parameters)
        for name, tensor in saved.variables.items():
            if tensor is not None:  # in place, since an optimiser may hold it
                recursive_setattr(model, f"{name}.data", tensor.data.to(model.device))
        return model

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        """Replace the weights and the optimiser's state.

        Args:
            load_path_or_dict: a dict from `get_parameters`, or a file from `save`.
            exact_match: raise an error unless it holds every module and every weight.
            device: as in Stable-Baselines3, it changes no result: the networks stay where they are.
        """
        if not isinstance(parameters := load_path_or_dict, dict):
            parameters = read_parameters(parameters)
        super().set_parameters(parameters, exact_match, device)

    @abstractmethod
    def _replace_settings(self, settings: dict[str, Any]) -> None:
        """Set the attributes that the caller of `load` has given in place of the stored ones."""

    def _excluded_save_params(self) -> list[str]:
        rebuilt = ["explorer", "lr_schedule", "start_time", "_rng", "_tally", "_chooses_device"]
        unneeded = ["_expert", "_last_original_obs", "_num_timesteps_at_start"]
        return [*super()._excluded_save_params(), *rebuilt, *unneeded]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []
