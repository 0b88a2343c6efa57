"""`hrl evaluate`: closed-loop evaluation on the test split."""

from pathlib import Path
from typing import Any

from experiments.evaluation.agents import named_agent
from experiments.evaluation.final_test import check_outputs, run_test
from experiments.experiment import Wiring
from experiments.loading import Run
from experiments.report.run import Learned
from experiments.runs.provenance import facts_of
from hrl.errors import InputError


def main(config: dict[str, Any], out: Path) -> None:
    wiring = Wiring(config)
    if (agent := named_agent(wiring)) is None:
        raise InputError(
            "say what to evaluate: run=DIR, model=SB3_FILE, or policy= one of "
            "expert, cruise, shielded_cruise, idm, random"
        )
    wiring.start("test")
    check_outputs(wiring)
    learned = None
    if config["report"] and config["model"] is None and wiring.has_network:
        run = Run(Path(config["run"]), wiring, config["checkpoint"])
        learned = Learned(run.policy, run.discriminator, Path(config["run"]), run.round)
    run_test(wiring, agent, learned, facts_of(wiring, "evaluate"), out)
