"""`hrl demos`: record demonstrations on the training split."""

from pathlib import Path

from experiments.config.schema import Config
from experiments.console import say
from experiments.evaluation.agents import check_planner_is_used, chosen_agent
from experiments.experiment import Experiment
from experiments.runs.safe_writing import naming_write_errors
from experiments.tasks import DrivingTask
from hrl.demonstrations import Demonstrations
from hrl.demonstrations.minari_format import id_for
from hrl.runtime.checks import check_choice, import_extra


def main(config: Config, out: Path) -> None:
    """Record the agent that the config names, or else the task's expert, into `out`."""
    check_choice("demos_format", config.demos_format, ("imitation", "minari"))
    if as_minari := config.demos_format == "minari":
        import_extra("minari", "minari")
    experiment = Experiment(config)
    agent, task = chosen_agent(experiment)[0] or experiment.task.expert(), experiment.task
    check_planner_is_used(agent, config)
    experiment.prepare("train")
    whole = {"every_window": True} if isinstance(task, DrivingTask) else {}
    demonstrations = Demonstrations(task.record(agent, **whole), *experiment.spaces)
    with naming_write_errors(out):
        if as_minari:
            demonstrations.save_minari(out, id_for(Path(config.out)))
        else:
            demonstrations.save(out)
    ticks = sum(map(len, demonstrations.trajectories))
    say(f"Recorded {len(demonstrations):,} episodes, {ticks:,} ticks")
