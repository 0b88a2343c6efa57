"""Speed of `OptionsPPO` against sb3-contrib's MaskablePPO, with the same env and settings."""

from typing import Any

import gymnasium as gym
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor

from experiments.benchmarks.sb3_baseline import LeanVecEnv, layers, network_of, ppo_settings
from experiments.benchmarks.timing import Figures, interleaved, with_ratio
from experiments.experiment import Experiment
from hrl.learners import OptionsLearner
from hrl.networks import data_parallel
from hrl.networks.encoders import Network
from hrl.networks.threads import thread_count
from hrl.runtime.checks import import_extra

_ROUNDS = 3  # in a turn


class _OurEncoder(BaseFeaturesExtractor):
    """Our encoder as a features extractor, so that both sides train the same network."""

    def __init__(self, space: gym.Space[Any], ours: OptionsLearner, **settings: Any) -> None:
        network = Network(ours.policy.inputs, 1, **settings)
        super().__init__(space, network.trunk[0].in_features)  # type: ignore[arg-type]
        self.inputs, self.encoder = ours.policy.inputs, network.encoder

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        return self.encoder(self.inputs(observation["obs"]))


def learners(experiment: Experiment) -> tuple[OptionsLearner, Any]:
    """Build our learner, and a MaskablePPO with the same networks, batches, epochs and threads."""
    config, contrib = experiment.config, import_extra("sb3_contrib", "bench")
    settings, ours = ppo_settings(config), experiment.learner()
    batch: Any = experiment.task.training_env()
    encoder = {"encoder": network_of(config).encoder, "item_hidden": network_of(config).item_hidden}
    network = layers(config) | {
        "features_extractor_class": _OurEncoder,
        "features_extractor_kwargs": {"ours": ours, **encoder},
        "share_features_extractor": False,
    }
    env = LeanVecEnv(batch, experiment.planner, threads=thread_count())
    return ours, contrib.MaskablePPO("MultiInputPolicy", env, policy_kwargs=network, **settings)


def beside_maskable_ppo(experiment: Experiment, repeats: int) -> Figures:
    """Measure how many decisions a second each of the two learners trains on."""
    ours, theirs = learners(experiment)
    decisions = _ROUNDS * ours.n_steps * ours.n_envs

    def our_turn() -> int:
        with data_parallel(ours.policy):
            ours.learn(decisions, reset_num_timesteps=False)
        return decisions

    def their_turn() -> int:
        theirs.learn(decisions, reset_num_timesteps=False)
        return decisions

    sides = {"ppo_decisions_per_s": our_turn, "maskable_ppo_decisions_per_s": their_turn}
    return with_ratio(interleaved(sides, repeats), "vs_maskable_ppo")
