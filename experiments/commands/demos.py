"""`hrl demos`: record demonstrations on the training split."""

from pathlib import Path
from typing import Any

from experiments import console
from experiments.evaluation.agents import named_agent
from experiments.experiment import Wiring
from experiments.runs.safe_writing import naming
from hrl.demonstrations import Demonstrations


def main(config: dict[str, Any], out: Path) -> None:
    wiring = Wiring(config)
    agent, task = named_agent(wiring) or wiring.task.expert(), wiring.task
    wiring.start("train")
    demonstrations = Demonstrations(task.record(agent), task.observation_space, task.action_space)
    with naming(out):
        demonstrations.save(out)
    ticks = sum(map(len, demonstrations.trajectories))
    console.say(f"Recorded {len(demonstrations):,} episodes, {ticks:,} ticks")
