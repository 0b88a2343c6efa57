"""The `imitation` library's GAIL on a Gymnasium env, for a fixed CPU time, tested as ours is.

Run it with a Python that has the extra `imitation`. It takes the overrides of `hrl train`, from
which it reads the env, the demonstrations, the seed and `out`, and it writes `metrics.json`.

    python -m experiments.benchmarks.imitation_baseline SECONDS experiment=continuous env.id=...
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from experiments.benchmarks.imitation_gail import imitation_module, their_transitions
from experiments.config.schema import parse_config
from experiments.experiment import Experiment
from experiments.runs.files import write_json
from experiments.tasks.task import Agent

# Usual settings, not tuned. The library needs a full batch of the expert's ticks, of which there
# may be as few as 100.
_ENVS = 8
_PPO: dict[str, Any] = {"n_steps": 512, "batch_size": 256, "n_epochs": 10, "learning_rate": 3e-4}
_GAIL = {"demo_batch_size": 100, "n_disc_updates_per_round": 8}


def train_and_test(experiment: Experiment, cpu_seconds: float, out: Path) -> None:
    """Train until this process has used `cpu_seconds`, and test the last policy."""
    demos, seed = experiment.demonstrations(), experiment.config.seed
    env = make_vec_env(experiment.task.make_env, _ENVS, seed=seed)
    running_norm = imitation_module("util.networks").RunningNorm
    inputs: dict[str, Any] = {
        "features_extractor_class": imitation_module("policies.base").NormalizeFeaturesExtractor,
        "features_extractor_kwargs": {"normalize_class": running_norm},
    }
    ppo = PPO("MlpPolicy", env, policy_kwargs=inputs, seed=seed, device="cpu", **_PPO)
    gail = imitation_module("algorithms.adversarial.gail").GAIL(
        demonstrations=their_transitions(demos),
        venv=env,
        gen_algo=ppo,
        reward_net=imitation_module("rewards.reward_nets").BasicRewardNet(
            env.observation_space, env.action_space, normalize_input_layer=running_norm
        ),
        allow_variable_horizon=True,
        log_dir=out / "logs",
        custom_logger=imitation_module("util.logger").configure(out / "logs", []),
        **_GAIL,
    )
    while time.process_time() < cpu_seconds:
        gail.train(gail.gen_train_timesteps)
    agent = Agent(lambda seen: ppo.predict(seen.obs, deterministic=True)[0])
    metrics = experiment.task.test(agent).metrics
    write_json(out / "metrics.json", metrics | {"ticks": ppo.num_timesteps})


def main(argv: Sequence[str]) -> None:
    command = [sys.executable, "-m", "experiments", "train", *argv[1:], "--cfg=job", "--resolve"]
    config = parse_config(yaml.safe_load(subprocess.check_output(command)))
    experiment = Experiment(config)
    experiment.prepare("train", "test")
    train_and_test(experiment, float(argv[0]), Path(config.out))


if __name__ == "__main__":
    main(sys.argv[1:])
