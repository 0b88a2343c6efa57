"""`hrl evaluate`: closed-loop evaluation on the test split."""

from pathlib import Path
from typing import Any

from experiments import console
from experiments.agents import named_agent
from experiments.run_files import write_config, write_results
from experiments.tasks.task import Agent, Task
from experiments.wiring import Wiring
from hrl.errors import InputError


def main(config: dict[str, Any]) -> None:
    wiring = Wiring(config)
    if (agent := named_agent(wiring)) is None:
        raise InputError(
            "say what to evaluate: run=DIR, model=SB3_FILE, or policy= one of "
            "expert, cruise, shielded_cruise, idm, random"
        )
    wiring.start("test")
    out = Path(config["out"])
    test_and_report(wiring.task, agent, out)
    write_config(out, config)


def test_and_report(task: Task, agent: Agent, out: Path) -> None:
    metrics, episodes = task.test(agent, out)
    write_results(out, metrics, episodes)
    console.show_table(metrics)
    console.say(f"Written to {out}")
