"""Taking weights from another run: its frozen reward, or with `init=` both of its networks."""

from pathlib import Path
from typing import Any

from discriminators import Airl, OptionGail
from experiments.config.instantiate import Component
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.console import say
from experiments.experiment import Experiment
from experiments.loading import Run, load_beside
from experiments.runs.checkpoints import checkpoint_file, read_checkpoint, restore, restore_options
from experiments.runs.files import StoredRun, file_digest
from experiments.runs.learned_options import check_same_learned
from hrl.errors import InputError, errors_about
from hrl.learners import OptionsPolicy


def first_discriminator(experiment: Experiment, policy: OptionsPolicy) -> Any:
    """Build the discriminator of a new training. With `init=`, load `policy`'s weights too."""
    config = experiment.config
    if config.init is not None:
        with errors_about("init"):
            source = load_beside(experiment, Path(config.init), config.checkpoint)
            check_same_options(source, Path(config.init), experiment, "its policy")
            weights = read_checkpoint(Path(config.init), config.checkpoint)
            restore(policy, weights, "policy")
            restore_options(experiment.learned_options, weights)
            say(f"Starting from round {source.round} of {config.init}")
            if _kind(parse_config(source.config)) == _kind(config):
                if isinstance(config.discriminator, FrozenConfig):
                    config.discriminator.model = source.config["discriminator"]["model"]
                restore(discriminator := experiment.discriminator(policy), weights, "discriminator")
                return discriminator
        say("That run has another kind of discriminator, so only its policy is taken")
    if isinstance(config.discriminator, FrozenConfig):
        return _frozen_copy(experiment, config.discriminator, policy)
    return experiment.discriminator(policy)


def init_record(config: Config, resumed: StoredRun | None, is_named: bool) -> dict[str, str] | None:
    """Identify the weights that a training starts from, for `run.json`.

    A `resumed` training keeps its own, and needs their file only if the command names it again.
    """
    if resumed is not None and not is_named:
        return resumed.header["init"]
    record = None
    if config.init is not None:
        digest = file_digest(checkpoint_file(Path(config.init), config.checkpoint))
        record = {"checkpoint": config.checkpoint, "sha256": digest}
    if resumed is not None and record != resumed.header["init"]:
        raise InputError(
            f"cannot resume {resumed.folder}: it did not start from the weights that init= names; "
            "leave init= out"
        )
    return record


def _frozen_copy(experiment: Experiment, frozen: FrozenConfig, policy: OptionsPolicy) -> Any:
    """Load another run's discriminator, and note its settings in `frozen.model`."""
    with errors_about("discriminator.run"):
        source = load_beside(experiment, Path(frozen.run), frozen.checkpoint)
        if isinstance(source.discriminator, Airl | OptionGail):
            advice = "; a GAIL reward, as of experiment=shail_gail, serves any options"
            check_same_options(source, Path(frozen.run), experiment, "its reward", advice)
    stored = parse_config(source.config).discriminator
    frozen.model = stored.model if isinstance(stored, FrozenConfig) else to_plain(stored)
    discriminator = experiment.discriminator(policy)
    restore(discriminator, read_checkpoint(Path(frozen.run), frozen.checkpoint), "discriminator")
    return discriminator


def check_same_options(
    source: Run, folder: Path, experiment: Experiment, part: str, advice: str = ""
) -> None:
    """Refuse a `part` of the run in `folder` if an option's number means something else there."""
    theirs, ours = (p and list(p.option_names) for p in (source.planner, experiment.planner))
    if theirs != ours:
        raise InputError(f"{part} is for the options {theirs}, but these are {ours}{advice}")
    check_same_learned(folder, experiment.learned_options, part)


def _kind(config: Config) -> object:
    """What two configs must share for one's discriminator to take the other's weights."""
    chosen = config.discriminator
    return chosen.target if isinstance(chosen, Component) else (chosen.run, chosen.checkpoint)
