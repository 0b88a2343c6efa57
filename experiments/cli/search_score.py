"""What ranks the trials of a search: their validation score, or else their closeness."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from experiments.cli.compose import compose, resolve
from experiments.cli.hydra_errors import COMPOSING_ERRORS
from experiments.cli.launch import job_of
from experiments.cli.search_space import examples, key_of
from experiments.cli.shared_keys import may_swap_parts
from experiments.config.keys import is_under
from experiments.config.schema import parse_config
from experiments.console import say
from hrl.errors import InputError

_SCORE_KEYS = ("reward.env_weight", "env.select_by_return")
_MEASURE_KEYS = ("env.select", "env.val_episodes", "data.val")
_BY_RETURN = "env.select_by_return=true lets the env's reward choose checkpoints and the best trial"


def check_ranking(space: Sequence[str], composed: DictConfig) -> None:
    """Refuse a search whose trials have nothing to be ranked by, or not all the same thing.

    `composed` is the config of one trial, whose overrides for `space` come last.
    """
    for key in map(key_of, space):
        if is_under(key, _MEASURE_KEYS):
            raise InputError(f"{key} cannot be searched, since it changes what the score measures")
    config, state = job_of(composed, is_shared=may_swap_parts(space))[0], HydraConfig.get()
    fixed, keys = list(state.overrides.task)[: -len(space)], (*_SCORE_KEYS, *state.runtime.choices)
    choices = [examples(word)[: None if key_of(word) in keys else 1] for word in space]
    for overrides in list(itertools.product(*choices))[1:]:
        has_score = config.has_score
        with suppress(InputError, *COMPOSING_ERRORS):  # such a trial fails, and says why
            has_score = parse_config(resolve(compose([*fixed, *overrides])[0])).has_score
        if has_score != config.has_score:
            raise InputError(
                "only some trials train on the env's reward, so not all have a score. "
                f"{_BY_RETURN}, and with false it chooses nothing"
            )
    if not any(config.env.node.get("select", {"return": 1}).values()):
        raise InputError("env.select weighs no metric, so no trial would have a score")
    from experiments.experiment import Experiment  # late, so that the errors above come at once

    _ = (experiment := Experiment(config)).task  # refuses the keys that it does not use
    if not config.has_score:
        if not experiment.has_demonstrations:
            raise InputError(
                "the trials would have no score, since they use neither the env's reward nor "
                f"demonstrations. {_BY_RETURN}"
            )
        say(f"Trials are ranked by how close they come to the demonstrations. {_BY_RETURN}")


def score_of_imitation(folder: Path, by_return: bool) -> float:
    """Score a trial whose training has no score. Release 1.1.0 did that `by_return`."""
    # Imported late, so that a job which trains in a child process needs no torch itself.
    from experiments.evaluation.closeness import closeness_of_run
    from experiments.runs.checkpoints import read_checkpoint

    if by_return:
        return float(read_checkpoint(folder, "best")["validation"]["return_mean"])
    return closeness_of_run(folder)
