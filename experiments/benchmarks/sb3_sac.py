"""Speed of `OptionsSAC` against Stable-Baselines3's SAC, with the same layers and batches."""

import time
from functools import partial
from typing import Any

from stable_baselines3 import SAC

from experiments.benchmarks.timing import Figures, interleaved, with_ratio
from experiments.experiment import Experiment
from hrl.learners import OptionsSAC
from hrl.networks.threads import one_thread

_HIDDEN, _BATCH_SIZE = [128, 128], 256  # those of `experiment=continuous`
_STORED_DECISIONS = 512
_STEPS_PER_DECISION = 5  # gradient steps in a turn, for each of `bench.decisions`


def learners(seed: int) -> tuple[OptionsSAC, SAC]:
    """Both learners on Pendulum, with some random decisions in their replay buffers.

    Ours trains its actor at every step here, as theirs does. By default it skips every other.
    """
    shared: dict[str, Any] = {"batch_size": _BATCH_SIZE, "seed": seed, "device": "cpu"}
    shared |= {"learning_starts": 2 * _STORED_DECISIONS, "policy_kwargs": {"net_arch": _HIDDEN}}
    ours = OptionsSAC("MlpPolicy", "Pendulum-v1", policy_delay=1, **shared)
    theirs = SAC("MlpPolicy", "Pendulum-v1", **shared)
    return ours.learn(_STORED_DECISIONS), theirs.learn(_STORED_DECISIONS)


def beside_sb3_sac(experiment: Experiment, repeats: int) -> Figures:
    """Measure the gradient steps that each learner takes in a CPU second."""
    steps = _STEPS_PER_DECISION * experiment.config.bench.decisions

    def turn(learner: OptionsSAC | SAC) -> int:
        learner.train(steps, _BATCH_SIZE)
        return steps

    ours, theirs = (partial(turn, one) for one in learners(experiment.config.seed))
    sides = {"sac_steps_per_cpu_s": ours, "sb3_sac_steps_per_cpu_s": theirs}
    with one_thread():
        return with_ratio(interleaved(sides, repeats, time.process_time), "vs_sb3_sac")
