"""`find_options`: gives a training the options of a planner that is learned."""

from collections.abc import Collection

from experiments.config.unread import refuse_typed
from experiments.console import say
from experiments.experiment import Experiment
from experiments.runs.files import StoredRun
from experiments.runs.learned_options import fitting_settings, is_latent, is_learned
from experiments.runs.trust import check_groups
from hrl.errors import InputError
from planners.learned import LatentOptions


def find_options(experiment: Experiment, typed_keys: Collection[str]) -> None:
    """Find the planner's options in the demonstrations, if they are learned and no run holds them.

    Options that are taken from a run bring the settings with which they were found. It is an error
    if one of the config keys `typed_keys` says otherwise.
    """
    config = experiment.config
    if config.option_critic.enabled and not is_latent(config.planner.node):
        raise InputError("only the options of planner=latent can go on learning")
    if is_learned(config.planner.node):
        _find(experiment, typed_keys)
    if config.option_critic.enabled:
        assert isinstance(experiment.learned_options, LatentOptions)
        experiment.learned_options = experiment.learned_options.sampled()


def _find(experiment: Experiment, typed_keys: Collection[str]) -> None:
    config = experiment.config
    if experiment.learned_options is None and not experiment.has_demonstrations:
        if not config.option_critic.enabled:
            raise InputError(
                "there are no demonstrations to find options in; give planner.from=RUN, or learn "
                "latent ones from nothing with option_critic.enabled=true"
            )
        keys = "iterations restarts switch_cost least_share keep_actions servo_features"
        refuse_typed(config, [f"planner.{key}" for key in keys.split()], "no options are fitted")
        episodes = experiment.random_episodes()
        experiment.learned_options = experiment.learned_planner.untrained(episodes, config.seed)
    elif experiment.learned_options is None:
        if config.demo_stride != 1:
            raise InputError("options are found in successive ticks; use demo_stride=1")
        say("Finding options in the demonstrations")
        demonstrations = experiment.demonstrations()
        experiment.learned_options = experiment.learned_planner.fit(demonstrations, config.seed)
    elif (source := experiment.sources.options_origin) is not None:
        _adopt_settings(config.planner.node, source, typed_keys)
        check_groups(config, experiment.permit._replace(source=f"the run {source.folder}"))


def _adopt_settings(planner: dict[str, object], source: StoredRun, typed: Collection[str]) -> None:
    if (theirs := source.config["planner"]).get("_target_") != planner["_target_"]:
        raise InputError(f"planner.from: {source.folder} has another kind of planner")
    for key, value in fitting_settings(theirs).items():
        if f"planner.{key}" in typed and planner[key] != value:
            raise InputError(
                f"planner.{key} is for finding options, and those of planner.from were found "
                f"with {key}={value}; set it in the run that finds them"
            )
        planner[key] = value
