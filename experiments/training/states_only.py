"""`adapt_to_states`: the settings of a training whose demonstrations have no actions."""

from collections.abc import Collection
from typing import Any

from experiments.config.keys import get
from experiments.console import say
from experiments.experiment import Experiment


def adapt_to_states(experiment: Experiment, typed: Collection[str]) -> None:
    """Turn off what needs the expert's actions, if there are none. The run stores the result.

    What the user has typed stays, and is then refused by the part that cannot do it.
    """
    config = experiment.config
    may_lack = config.demos is not None or not config.demo_actions
    if not (may_lack and experiment.has_demonstrations) or experiment.demonstrations().has_actions:
        return
    node = getattr(config.discriminator, "node", {})
    changes: list[tuple[str, dict[str, Any], Any]] = [
        ("cloning.steps", vars(config.cloning), 0),
        ("cloning.lasting_weight", vars(config.cloning), 0.0),
        ("train.expert_share", vars(config.train), 0.0),
    ]
    if node.get("_target_") == "discriminators.Gail" and get(node, "net.inputs") == "state_action":
        changes.append(("discriminator.net.inputs", node["net"], "state_next_state"))
    made = []
    for key, holder, value in changes:
        if key not in typed and holder[name := key.rpartition(".")[2]] != value:
            holder[name] = value
            made.append(f"{key}={value}")
    if made:
        say(f"The demonstrations have no actions, so this training has {' '.join(made)}")
