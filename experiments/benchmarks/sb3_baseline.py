"""Settings and an env with which Stable-Baselines3's PPO does the same work as `OptionsPPO`."""

from dataclasses import asdict
from typing import Any, cast

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import nn

from experiments.config.schema import Config
from hrl.errors import InputError
from hrl.options import OptionsVecEnv
from hrl.options.wrapper import masked_observation
from hrl.settings.learners import PpoSettings
from hrl.settings.networks import PolicySettings


def ppo_settings(config: Config) -> dict[str, Any]:
    """The arguments that `OptionsPPO` and Stable-Baselines3's PPO have in common."""
    ppo, network = config.learner.read_as(PpoSettings), config.policy.read_as(PolicySettings)
    if ppo is None or network is None or network.memory:
        raise InputError("it needs PPO with a network that has no memory")
    shared = {key: value for key, value in asdict(ppo).items() if key != "anneal"}
    return shared | {"seed": config.seed, "device": "cpu"}


def network_of(config: Config) -> PolicySettings:
    """The settings of the policy's network, which `ppo_settings` has checked."""
    return cast(PolicySettings, config.policy.read_as(PolicySettings))


def layers(config: Config) -> dict[str, Any]:
    """Stable-Baselines3's `policy_kwargs` for layers like those of our network."""
    return {"net_arch": network_of(config).hidden, "activation_fn": nn.ReLU}


class LeanVecEnv(OptionsVecEnv):
    """An `OptionsVecEnv` without our records in its infos, which would slow the other side."""

    def step_wait(self) -> VecEnvStepReturn:
        obs, decisions, _ = self.step_decisions(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(decisions.ended).tolist():
            final = masked_observation(decisions.next_obs[row], decisions.next_mask[row])
            truncated = bool(decisions.truncated[row])
            infos[row] = {"terminal_observation": final, "TimeLimit.truncated": truncated}
        return obs, self.executor.rewards(decisions).astype(np.float32), decisions.ended, infos
