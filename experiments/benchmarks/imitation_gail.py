"""Speed of `AdversarialTrainer` against the `imitation` library's GAIL, on the flat driving env.

That library pins older dependencies, so both sides run in another interpreter: as a script, this
module reads the config from standard input and prints the figures.
"""

import json
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnvWrapper

from discriminators import Gail
from experiments.benchmarks.sb3_baseline import LeanVecEnv, layers, network_of, ppo_settings
from experiments.benchmarks.timing import Figures, interleaved, with_ratio
from experiments.config.instantiate import Component
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.experiment import Experiment
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsPPO
from hrl.networks import data_parallel
from hrl.options import OptionsVecEnv
from hrl.runtime.checks import import_extra
from hrl.settings.discriminators import DiscriminatorSettings

IMITATION_PYTHON = Path(__file__).parents[2] / ".venv-imitation/bin/python"  # as `make` builds it
_ROUNDS = 3  # in a turn


def beside_imitation_gail(experiment: Experiment, repeats: int) -> Figures:
    """Run this module in the interpreter that has `imitation`, and return its figures."""
    ppo_settings(config := experiment.config)
    _learned_settings(config)
    python = config.imitation_python or IMITATION_PYTHON
    if config.imitation_python is None and not IMITATION_PYTHON.exists():
        raise InputError("name a Python that has hrl's extra `imitation` with imitation_python=")
    request = json.dumps([to_plain(config), repeats])
    with tempfile.TemporaryDirectory() as folder:  # `imitation` always writes logs
        done = subprocess.run(
            [python, "-m", __name__],
            input=request,
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        raise InputError(f"{python} has failed: {done.stderr.strip().rpartition(chr(10))[2]}")
    return json.loads(done.stdout)


def trainers(experiment: Experiment) -> tuple[AdversarialTrainer, Any]:
    """Build our trainer and theirs, with equal MLPs and no penalties: `imitation` has no others."""
    config, demos = experiment.config, experiment.demonstrations()
    settings, learned = ppo_settings(config), _learned_settings(config)
    hidden = network_of(config).hidden
    net = {"encoder": "mlp", "hidden": hidden}
    batches: Any = experiment.task.training_env(), experiment.task.training_env()
    learner = OptionsPPO(env=OptionsVecEnv(batches[0], None), policy_kwargs=net, **settings)
    sizes: dict[str, Any] = {"steps": learned.steps, "batch_size": learned.batch_size}
    spaces = demos.observation_space, demos.action_space
    discriminator = Gail(*spaces, net, absorbing_ticks=0, seed=config.seed, device="cpu", **sizes)
    kept = max(learner.n_steps * learner.n_envs, learned.batch_size)  # a round, as theirs does
    ours = AdversarialTrainer(learner, discriminator, demos, buffer_size=kept)

    env = _WithoutMasks(LeanVecEnv(batches[1], None))
    theirs = _imitation_module("algorithms.adversarial.gail").GAIL(
        demonstrations=_their_transitions(demos),
        demo_batch_size=learned.batch_size,
        n_disc_updates_per_round=learned.steps,
        venv=env,
        gen_algo=PPO("MlpPolicy", env, policy_kwargs=layers(config), **settings),
        reward_net=_imitation_module("rewards.reward_nets").BasicRewardNet(
            *spaces,
            hid_sizes=hidden,
            normalize_input_layer=_imitation_module("util.networks").RunningNorm,
        ),
        allow_variable_horizon=True,
        custom_logger=_imitation_module("util.logger").configure("logs", []),
    )
    return ours, theirs


def _learned_settings(config: Config) -> DiscriminatorSettings:
    """The settings that every learned discriminator with a network has."""
    chosen = config.discriminator
    if (
        not isinstance(chosen, Component)
        or (learned := chosen.read_as(DiscriminatorSettings)) is None
    ):
        raise InputError("it needs a discriminator that learns")
    return learned


def _measure(plain_config: dict[str, Any], repeats: int) -> Figures:
    experiment = Experiment(parse_config(plain_config))
    experiment.prepare("train")
    ours, theirs = trainers(experiment)
    ticks = _ROUNDS * ours.learner.n_steps * ours.learner.n_envs

    def our_turn() -> int:
        with data_parallel(ours.learner.policy, ours.discriminator):
            ours.train(_ROUNDS)
        return ticks

    def their_turn() -> int:
        theirs.train(ticks)
        return ticks

    sides = {"gail_ticks_per_s": our_turn, "imitation_gail_ticks_per_s": their_turn}
    return with_ratio(interleaved(sides, repeats), "vs_imitation_gail")


class _WithoutMasks(VecEnvWrapper):
    """Drops the mask, which a flat policy does not need. `imitation`'s reward nets take no dict."""

    def __init__(self, env: OptionsVecEnv) -> None:
        super().__init__(env, env.low_level_spaces[0])

    def reset(self) -> Any:
        obs: Any = self.venv.reset()
        return obs["obs"]

    def step_wait(self) -> Any:
        obs: Any
        obs, rewards, dones, infos = self.venv.step_wait()
        for row in np.flatnonzero(dones).tolist():
            infos[row]["terminal_observation"] = infos[row]["terminal_observation"]["obs"]
        return obs["obs"], rewards, dones, infos


def _their_transitions(demos: Demonstrations) -> Any:
    infos = np.array([{}] * len(demos.transitions.obs))
    return _imitation_module("data.types").Transitions(**demos.transitions._asdict(), infos=infos)


def _imitation_module(module: str) -> Any:
    return import_extra(f"imitation.{module}", "imitation")


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        figures = _measure(*json.load(sys.stdin))
    print(json.dumps(figures))
