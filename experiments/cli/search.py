"""`hrl search`: a sweep whose jobs ask Optuna for their settings, and tell it their score.

The jobs share the study through a file in `out`, so any of Hydra's launchers can run them.
"""

import math
import shlex
import traceback
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from omegaconf import DictConfig

from experiments.cli.compose import resolve
from experiments.cli.jobs import JobFailed, printing_user_errors
from experiments.cli.launch import as_input_errors, launch, run_composed
from experiments.cli.overrides import is_override, quoted, quoted_text
from experiments.config.keys import INCIDENTAL, is_under, leaves
from experiments.config.schema import parse_config
from experiments.console import figure, say
from experiments.runs.files import write_csv
from experiments.runs.safe_writing import locked_folder
from hrl.errors import InputError
from hrl.runtime.checks import check_count, check_vacant, import_extra

_STUDY = "study.log"
_RANDOM_TRIALS = 6  # before the sampler looks at the scores


class _Plan(NamedTuple):
    """A search. `space` has a sweep override for each key, and `settings` all that stays fixed."""

    out: Path
    trials: int
    seed: int
    resume: bool
    space: list[str]
    settings: dict[str, str]


def search(arguments: Sequence[str]) -> bool:
    """Run the trials that are left, test the best, and return whether that has worked."""
    plans: list[_Plan] = []
    try:
        with printing_user_errors(), as_input_errors():
            swept = [w for w in arguments if is_override(w) and _parse(w).is_sweep_override()]
            fixed = [word for word in arguments if word not in (*swept, "-m", "--multirun")]
            is_valid = launch("search", fixed, lambda config: plans.append(_plan(config, swept)))
            if not plans:  # or it has only printed its help
                return is_valid
            fixed = [word for word in fixed if word.partition("=")[0] not in ("out", "resume")]
            fixed = _checked(plans[0], fixed)
            with locked_folder(plans[0].out):
                _run_trials(plans[0], fixed)
                return _test_the_best(plans[0], fixed)
    except JobFailed:
        pass
    return False


@printing_user_errors()
@as_input_errors()
def _plan(composed: DictConfig, swept: Sequence[str]) -> _Plan:
    """Read the search from its config."""
    state, plain = HydraConfig.get(), resolve(composed)
    config, named = parse_config(plain), {_parse(w).key_or_group for w in state.overrides.task}
    check_count("search.trials", config.search.trials)
    given = [word for word in config.search.space if _parse(word).key_or_group not in named]
    space = {_parse(word).key_or_group: word for word in (*given, *swept)}
    if not space:
        raise InputError(
            "say what to search, such as 'reward.per_tick=interval(-1,0)' learner.gamma=0.9,0.99"
        )
    sweeps = map(_parse, space.values())
    trials = min(config.search.trials, math.prod(map(_size, sweeps)))
    settings = {key: str(value) for key, value in leaves(plain) if not is_under(key, INCIDENTAL)}
    counts = int(trials), config.seed
    return _Plan(Path(config.out), *counts, config.resume, sorted(space.values()), settings)


def _checked(plan: _Plan, fixed: Sequence[str]) -> list[str]:
    """Compose one trial, to refuse a wrong key now."""
    sweeps = map(_parse, plan.space)
    firsts = [_override(s, (_ends if s.is_interval_sweep() else _choices)(s)[0]) for s in sweeps]
    if not launch("train", [*fixed, *firsts], lambda _: None):
        raise JobFailed
    return list(fixed)


def _run_trials(plan: _Plan, fixed: Sequence[str]) -> None:
    if not (plan.out / _STUDY).exists():
        check_vacant(plan.out)
    elif not plan.resume:
        raise InputError(f"{plan.out} holds a search; say resume=true to go on, or name another")
    study, own = _open_study(plan), {"space": plan.space, **plan.settings}
    stored = study.user_attrs.get("search") or own
    if key := next((key for key in stored if stored[key] != own.get(key, stored[key])), None):
        change = f"{key} was {stored[key]} and is {own[key]}"
        raise InputError(f"cannot resume {plan.out} with other settings: {change}")
    study.set_user_attr("search", stored)
    ended = {number for number, one in _trials(study).items() if one.state.is_finished()}
    if left := [str(number) for number in range(plan.trials) if number not in ended]:
        sweep = [f"search.trial={','.join(left)}", "hydra.sweep.subdir=${search.trial}"]
        rest = [f"out={quoted_text(str(plan.out))}", "resume=true", "test=false", "--multirun"]
        launch("train", [*fixed, *sweep, *rest], partial(_run_trial, plan))


def _run_trial(plan: _Plan, composed: DictConfig) -> None:
    """Train with new settings, or go on with those of a trial that was stopped."""
    number = composed.search.trial
    study = _open_study(plan, number)
    if (trial := _trials(study).get(number)) is None:
        trial, overrides = _new_trial(study, plan.space)
        trial.set_user_attr("hrl", {"number": number, "overrides": overrides})
    overrides = trial.user_attrs["hrl"]["overrides"]
    say(f"Trial {number}: {shlex.join(overrides)}")
    try:
        score = run_composed("train", composed, overrides)
    except Exception as error:
        if not isinstance(error, JobFailed):
            traceback.print_exc()
        say(f"Trial {number} has failed; the search goes on")
        study.tell(trial.number, state=_optuna().trial.TrialState.FAIL)
    else:
        study.tell(trial.number, score)


def _new_trial(study: Any, space: Sequence[str]) -> tuple[Any, list[str]]:
    """Ask for settings that no trial has had, since those would repeat its training."""
    tried = [one.user_attrs["hrl"]["overrides"] for one in _trials(study).values()]
    while True:
        trial = study.ask()
        if (overrides := [_suggest(trial, _parse(word)) for word in space]) not in tried:
            return trial, overrides
        study.tell(trial.number, state=_optuna().trial.TrialState.FAIL)  # samplers ignore those
        study.sampler = _optuna().samplers.RandomSampler(seed=trial.number)


def _test_the_best(plan: _Plan, fixed: Sequence[str]) -> bool:
    trials = dict(sorted(_trials(_open_study(plan)).items()))
    rows = [
        {"trial": number, "state": one.state.name.lower(), "validation_score": one.value}
        | dict(word.split("=", 1) for word in one.user_attrs["hrl"]["overrides"])
        for number, one in trials.items()
    ]
    if rows:
        write_csv(plan.out / "trials.csv", rows)
    for number, one in trials.items():
        result = one.state.name.lower() if one.value is None else f"score {figure(one.value)}"
        say(f"trial {number:>3}  {result}  {shlex.join(one.user_attrs['hrl']['overrides'])}")
    if sum(one.state.is_finished() for one in trials.values()) < plan.trials:
        raise InputError("some trials have not ended; resume=true goes on with them")
    if not (scores := {n: one.value for n, one in trials.items() if one.value is not None}):
        raise InputError("every trial has failed")
    best = max(scores, key=scores.__getitem__)
    overrides, out = trials[best].user_attrs["hrl"]["overrides"], plan.out / str(best)
    say(f"Trial {best} has the best validation score, and is the only one to be tested")
    rest = [f"search.trial={best}", "resume=true", f"out={quoted_text(str(out))}"]
    is_tested = launch("train", [*fixed, *overrides, *rest])
    own = [word for word in fixed if not word.startswith(("search.", "hydra"))]
    say(f"To train it again: hrl train {shlex.join([*own, *overrides])}")
    return is_tested


def _open_study(plan: _Plan, trial: int = 0) -> Any:
    optuna = _optuna()
    journal = optuna.storages.journal.JournalFileBackend(str(plan.out / _STUDY))
    sampler = optuna.samplers.TPESampler(  # its trials that are running count as bad, and repel
        seed=(plan.seed * 100_003 + trial) % 2**32,
        n_startup_trials=_RANDOM_TRIALS,
        constant_liar=True,
    )
    return optuna.create_study(
        storage=optuna.storages.JournalStorage(journal),
        sampler=sampler,
        study_name="hrl",
        direction="maximize",
        load_if_exists=True,
    )


def _optuna() -> Any:
    optuna = import_extra("optuna", "search")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _trials(study: Any) -> Mapping[int, Any]:
    """Optuna's trials by our numbers, which name their folders. Its own follow who asks first."""
    return {one.user_attrs["hrl"]["number"]: one for one in study.trials if one.user_attrs}


def _suggest(trial: Any, sweep: Override) -> str:
    """Draw a value for a sweep, and return the override that sets it."""
    key, interval = sweep.key_or_group, sweep.value()
    if not isinstance(interval, IntervalSweep):
        return _override(sweep, trial.suggest_categorical(key, _choices(sweep)))
    (low, high), log = _ends(sweep), "log" in interval.tags
    if isinstance(low, int):
        return _override(sweep, trial.suggest_int(key, low, high, log=log))
    digits = 4 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    rounded = float(f"{trial.suggest_float(key, low, high, log=log):.{digits}g}")
    return _override(sweep, min(max(rounded, low), high))


def _size(sweep: Override) -> float:
    """How many values a sweep has."""
    if not sweep.is_interval_sweep():
        return len(set(_choices(sweep)))
    low, high = _ends(sweep)
    return high - low + 1 if isinstance(low, int) else math.inf


def _ends(sweep: Override) -> tuple[float, float]:
    interval: Any = sweep.value()
    if interval.start >= interval.end or ("log" in interval.tags and interval.start <= 0):
        raise InputError(f"{sweep.input_line}: expected rising ends, both above 0 with log")
    return interval.start, interval.end


def _choices(sweep: Override) -> list[str]:
    if not sweep.is_discrete_sweep() or not (choices := list(sweep.sweep_string_iterator())):
        raise InputError(f"{sweep.input_line}: expected interval(a,b), range(a,b) or a,b,c")
    return choices


def _override(sweep: Override, value: object) -> str:
    return f"{sweep.get_key_element()}={value}"


def _parse(override: str) -> Override:
    return OverridesParser.create().parse_overrides([quoted(override)])[0]
