"""What a stock Stable-Baselines3 algorithm needs to do the same work as our PPO."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import nn

from hrl.errors import InputError
from hrl.options import OptionsVecEnv
from hrl.options.wrapper import masked_observation

_PPO_KEYS = (
    *("learning_rate", "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda"),
    *("clip_range", "ent_coef", "vf_coef", "max_grad_norm"),
)


def ppo_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that our PPO and theirs have in common."""
    if not config["learner"].keys() >= set(_PPO_KEYS) or config["policy"].get("memory", True):
        raise InputError("it needs PPO with a network that has no memory")
    return {key: config["learner"][key] for key in _PPO_KEYS} | {
        "seed": config["seed"],
        "device": "cpu",
    }


def layers(config: Mapping[str, Any]) -> dict[str, Any]:
    return {"net_arch": config["policy"]["hidden"], "activation_fn": nn.ReLU}


class LeanVecEnv(OptionsVecEnv):
    """Its infos hold only what they read, so that they are not charged for our records."""

    def step_wait(self) -> VecEnvStepReturn:
        obs, decisions, _ = self.step_decisions(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(decisions.ended).tolist():
            final = masked_observation(decisions.next_obs[row], decisions.next_mask[row])
            truncated = bool(decisions.truncated[row])
            infos[row] = {"terminal_observation": final, "TimeLimit.truncated": truncated}
        return obs, self.executor.rewards(decisions).astype(np.float32), decisions.ended, infos
