"""`hrl evaluate`: closed-loop evaluation on the test split."""

from pathlib import Path

from experiments.config.schema import Config
from experiments.config.unread import refuse_typed
from experiments.evaluation.agents import check_planner_is_used, chosen_agent
from experiments.evaluation.final_test import check_test_settings, run_test
from experiments.experiment import Experiment
from experiments.report.run import TrainedModels
from experiments.runs.user_code import warn_of_changed_code
from experiments.tracking import Tracker
from hrl.errors import InputError


def main(config: Config, out: Path) -> None:
    """Test the run, model or rule that the config names, and write the results into `out`."""
    experiment = Experiment(config)
    agent, run = chosen_agent(experiment)
    if agent is None:
        raise InputError(
            "say what to evaluate: run=DIR, model=SB3_FILE, or policy= one of "
            "expert, cruise, shielded_cruise, idm, random"
        )
    check_planner_is_used(agent, config)
    if experiment.task.has_expert:
        refuse_typed(config, ["demos", "clip_demos"], "the test compares with the env's expert")
    experiment.prepare("test")
    check_test_settings(experiment)
    trained = None
    if (stored := experiment.sources.used) is not None:
        if run is not None and (config.report or config.decisions):
            trained = TrainedModels(run.policy, run.discriminator, stored.folder, run.round)
        warn_of_changed_code(stored.folder, stored.header["code"])  # also if a rule is tested
    header = experiment.run_header("evaluate")
    with Tracker(config) as tracker:
        run_test(experiment, agent, trained, header | {"tracker": tracker.record}, out, tracker)
