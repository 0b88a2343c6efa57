"""`hrl export`: write a run's policy as an ONNX graph, with a description of how to use it."""

from pathlib import Path

from experiments.config.schema import Config
from experiments.config.schema.root import PolicyNetwork
from experiments.experiment import Experiment
from experiments.export.graph import write_graph
from experiments.export.runtime import DESCRIPTION, GRAPH, load_export
from experiments.export.spaces import space_to_json
from experiments.loading import Run
from experiments.runs.files import write_json
from experiments.runs.learned_options import write_options
from experiments.runs.migrations import EXPORT
from experiments.runs.user_code import code_digests
from hrl.errors import InputError
from hrl.options.checked_planner import CheckedPlanner


def main(config: Config, out: Path) -> None:
    """Write `policy.onnx` and `policy.json` of the run that `run=` names."""
    if config.run is None or config.model or not isinstance(config.policy, PolicyNetwork):
        raise InputError("say which run's policy to export: run=DIR, with no model= or policy=")
    config.device = "cpu"
    experiment = Experiment(config)
    run, task = Run(experiment, config.checkpoint), experiment.task
    graph = write_graph(run.policy, out / GRAPH, task.action_space if run.planner is None else None)
    if not config.deterministic and "probabilities" not in graph["outputs"]:
        raise InputError(
            "the run is tested with sampled actions, and an export can sample only discrete "
            "choices; give deterministic=true to export its likeliest action"
        )
    description = {
        "format_version": EXPORT.version,
        "round": run.round,
        **graph,
        "options": list(CheckedPlanner(run.planner, task.action_space).names),
        "observation_space": space_to_json(task.observation_space),
        "action_space": space_to_json(task.action_space),
        "forecast": config.forecast,
        "deterministic": config.deterministic,
        "seed": config.seed,
        "redecide_forced": config.redecide_forced,
        "use_masks": config.env.node.get("use_masks", True),
        "planner": config.planner.node,
        "observer": config.env.node.get("observer"),
        "code": code_digests(config),
    }
    if experiment.learned_options is not None:
        write_options(out, experiment.learned_options)
        description["traffic"] = experiment.learned_planner.traffic
    write_json(out / DESCRIPTION, description, holds_settings=True)
    load_export(out, trust=True)  # a part that cannot be built again must fail now
