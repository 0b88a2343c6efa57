"""`hrl search`: a sweep whose jobs ask Optuna for their settings, and tell it their score.

The jobs share the study through a file in `out`, so any of Hydra's launchers can run them.
"""

import shlex
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from experiments.cli.compose import resolve
from experiments.cli.hydra_errors import as_input_errors
from experiments.cli.jobs import DiskFailed, JobFailed, JobStopped, printing_user_errors
from experiments.cli.launch import job_of, launch, run_composed
from experiments.cli.overrides import is_override, quoted_text
from experiments.cli.search_inputs import (
    Inputs,
    Kept,
    as_overrides,
    changed,
    inputs_of,
    kind_of,
    settings_to_keep,
    with_kept,
)
from experiments.cli.search_log import STUDY_NAME, StudyLog
from experiments.cli.search_score import check_ranking, score_of_imitation
from experiments.cli.search_space import (
    examples,
    is_drawn_from,
    key_of,
    needs_no_trust,
    parse,
    size,
    suggest,
)
from experiments.cli.shared_keys import check_shared_keys
from experiments.config.keys import INCIDENTAL, PATHS, is_under, leaves
from experiments.config.unread import check_commands_keys, without_effect
from experiments.console import figure, say
from experiments.runs.files import StoredRun, read_run, write_csv
from experiments.runs.links import followed_keys
from experiments.runs.safe_writing import locked_folder
from hrl.errors import InputError
from hrl.runtime.checks import check_count, check_vacant, import_extra

_RANDOM_TRIALS = 6  # before the sampler looks at the scores


class _Plan(NamedTuple):
    """A search.

    Attributes:
        space: a sweep override for each key.
        settings: all that stays fixed, as text.
        named: the keys and groups that the command line names.
        groups: all config groups.
        kept: for each `kind_of` trial, the search's own settings where today's are others.
        by_return: it is from release 1.1.0, which ranked imitations by the env's reward.
        trust: the command line says so.
    """

    out: Path
    trials: int
    seed: int
    resume: bool
    space: list[str]
    settings: dict[str, str]
    named: Sequence[str] = ()
    groups: Sequence[str] = ()
    kept: Mapping[tuple[str, ...], Kept] = {}
    by_return: bool = False
    trust: bool = False

    def kept_for(self, drawn: Sequence[str]) -> Kept:
        """The `kept` settings of a trial that has `drawn` these overrides."""
        kind, keys = kind_of(drawn, self.groups), set(map(key_of, drawn)) - set(self.groups)
        if (kept := self.kept.get(kind)) is None:  # the first trial of its kind
            keys |= {key_of(word).split(".")[0] for word in kind}
            kept = {} if "experiment" in keys else self.kept.get((), {})
        return {key: value for key, value in kept.items() if not is_under(key, keys)}


def search(arguments: Sequence[str]) -> bool:
    """Run the trials that are left, test the best, and return whether that has worked."""
    with suppress(JobFailed), printing_user_errors(), as_input_errors():
        swept = [
            word for word in arguments if is_override(word) and parse(word).is_sweep_override()
        ]
        fixed = [word for word in arguments if word not in (*swept, "-m", "--multirun")]
        if (plan := _on_config(fixed, partial(_plan, swept), "search")) is None:
            return True  # a flag such as --cfg has been served
        fixed = [word for word in fixed if word.partition("=")[0] not in ("out", "resume")]
        with locked_folder(plan.out, plan.trust):
            if StudyLog(plan.out).file.exists():
                plan = _resumed(plan, fixed, swept)
            else:
                check_vacant(plan.out)
            if not (plan.kept or plan.by_return):
                firsts = [examples(word)[0] for word in plan.space]
                _on_config([*fixed, *firsts], partial(check_ranking, plan.space))
            plan = plan._replace(trials=int(min(plan.trials, size(plan.space))))
            _run_trials(plan, fixed)
            return _test_the_best(plan, fixed)
    return False


def _plan(swept: Sequence[str], composed: DictConfig) -> _Plan:
    """Read the search from its config."""
    _optuna()
    config, command_line = job_of(composed)
    check_commands_keys("search", config, followed_keys(command_line.links))
    named = [key_of(word) for word in HydraConfig.get().overrides.task]
    check_count("search.trials", config.search.trials)
    given = [word for word in config.search.space if key_of(word) not in named]
    space = sorted({key_of(word): word for word in (*given, *swept)}.values())
    if not space:
        raise InputError(
            "say what to search, such as 'reward.per_tick=interval(-1,0)' learner.gamma=0.9,0.99"
        )
    plain = leaves(resolve(composed))
    settings = {key: str(value) for key, value in plain if not is_under(key, INCIDENTAL)}
    counts, names = (config.search.trials, config.seed), [*named, *command_line.keys]
    groups = list(command_line.options)
    if not StudyLog(out := Path(config.out)).file.exists():  # or it keeps the settings that it has
        check_shared_keys("train", [*HydraConfig.get().overrides.task, *space, "search.trial=0"])
    return _Plan(out, *counts, config.resume, space, settings, names, groups, trust=config.trust)


def _on_config(
    arguments: Sequence[str], work: Callable[[DictConfig], Any], command: str = "train"
) -> Any:
    """Compose a command's config, and give it to `work` instead of running the command."""
    results: list[Any] = []

    def job(composed: DictConfig) -> None:
        with printing_user_errors(), as_input_errors():
            results.append(work(composed))

    if not launch(command, arguments, job):
        raise JobFailed
    return results[0] if results else None


def _resumed(plan: _Plan, fixed: Sequence[str], swept: Sequence[str]) -> _Plan:
    """Go back to the search's own settings, and refuse other ones, other data and other code."""
    StudyLog(plan.out).check_is_ours()
    if not plan.resume:
        raise InputError(f"{plan.out} holds a search; say resume=true to go on, or name another")
    with _locked_study(plan) as study:
        trials, notes = _trials(study), study.user_attrs
    if (stored := notes.get("search")) is None:
        _check_trials(plan, trials)
        return plan
    own = {"space": plan.space, **plan.settings}
    # A folder may be a stranger's, so it adds only numbers for the training to the command line.
    if set(swept) <= set(stored["space"]) and all(
        word in plan.space or (needs_no_trust(word) and key_of(word) not in plan.named)
        for word in stored["space"]
    ):
        own["space"] = stored["space"]
        plan = plan._replace(space=stored["space"])
    runs = _runs(plan, trials)
    has_only_scores = not runs and any(one.value is not None for one in trials.values())
    for key in (key for key in stored if stored[key] != own.get(key, stored[key])):
        is_named = is_under(key, plan.named) and not (runs and key in PATHS)  # hashes compare those
        if key == "space" or is_named or has_only_scores:
            change = f"{key} was {stored[key]} and is {own[key]}"
            raise InputError(f"cannot resume {plan.out} with other settings: {change}")
    _check_trials(plan, trials)

    rounds = {key: int(stored[key]) for key in ["train.rounds"] if stored[key] != own[key]}
    kept, seen = dict[tuple[str, ...], Kept](), []
    for number, run in runs.items():
        kind = kind_of(drawn := _drawn(trials[number]), plan.groups)
        inputs = notes.get(f"inputs {number}") or inputs_of(run.header)
        if (kind, inputs) not in seen:
            seen.append((kind, inputs))
            words = [*fixed, *drawn, f"search.trial={number}", "resume=true", "test=true"]
            kept[kind] = rounds | _on_config(words, partial(settings_to_keep, run, inputs))
    if kept and () not in kept:  # for a new kind: what no option of a group has changed
        first = next(iter(kept.values())).items()
        kept[()] = {k: v for k, v in first if stored.get(k, "None") in ("None", str(v))}
    seed = int(stored["seed"]) if runs else plan.seed
    return plan._replace(seed=seed, kept=kept, by_return=notes.get("by_return", True))


def _check_trials(plan: _Plan, trials: Mapping[int, Any]) -> None:
    """Refuse stored trials that this search could not have made, since they become overrides."""
    for number, one in trials.items():
        if not isinstance(number, int) or not is_drawn_from(plan.space, _drawn(one)):
            raise InputError(f"cannot resume {plan.out}: a trial's settings are not from its space")


def _runs(plan: _Plan, trials: Mapping[int, Any]) -> dict[int, StoredRun]:
    """The runs of those trials that have one."""
    runs = {}
    for number in trials:
        with suppress(InputError):
            runs[number] = read_run(plan.out / str(number))
    return runs


def _run_trials(plan: _Plan, fixed: Sequence[str]) -> None:
    """Run every trial that has no score. One that has failed may have been unlucky."""
    StudyLog(plan.out).file.touch()
    with _locked_study(plan) as study:
        if not plan.kept:
            study.set_user_attr("by_return", plan.by_return)
            study.set_user_attr("search", {"space": plan.space, **plan.settings})
        study.set_user_attr("halted", False)
        trials = _trials(study)
    numbers = sorted({*range(plan.trials), *trials})
    if left := [str(n) for n in numbers if n not in trials or trials[n].value is None]:
        sweep = [f"search.trial={','.join(left)}", "hydra.sweep.subdir=${search.trial}"]
        rest = [f"out={quoted_text(str(plan.out))}", "resume=true", "test=false", "--multirun"]
        launch("train", [*fixed, *sweep, *rest], partial(_run_trial, plan))


@printing_user_errors()
def _run_trial(plan: _Plan, composed: DictConfig) -> None:
    """Train with new settings, or go on with those of a trial that has no score yet."""
    number = composed.search.trial
    with _locked_study(plan, number) as study:
        if (trial := _claim_trial(study, plan, number)) is None:
            return
    say(f"Trial {number}: {shlex.join(drawn := _drawn(trial))}")
    try:
        with printing_user_errors():
            revise = partial(with_kept, plan.kept_for(drawn))
            score = run_composed("train", composed, drawn, revise, True)
            if score is None:
                score = score_of_imitation(plan.out / str(number), plan.by_return)
    except JobStopped as stop:
        say(f"Trial {number} was stopped before its end")
        if isinstance(stop, DiskFailed):  # or all settings would be drawn now, with no scores
            with _locked_study(plan) as study:
                study.set_user_attr("halted", True)
    except Exception as error:
        if not isinstance(error, JobFailed):
            traceback.print_exc()
        say(f"Trial {number} has failed; the search goes on")
        with _locked_study(plan) as study:
            study.tell(trial.number, state=_optuna().trial.TrialState.FAIL, skip_if_finished=True)
    else:
        with _locked_study(plan) as study:
            _note_inputs(study, plan, number)
            study.tell(trial.number, score, skip_if_finished=True)


def _claim_trial(study: Any, plan: _Plan, number: int) -> Any:
    """Return the running trial of this number, or None if it is not to run."""
    optuna, trial = _optuna(), _trials(study).get(number)
    if study.user_attrs.get("halted") or (trial is not None and trial.value is not None):
        return None
    if trial is None:
        trial, overrides = _new_trial(study, plan.space)
        trial.set_user_attr("hrl", {"number": number, "overrides": overrides})
    elif trial.state.is_finished():  # Optuna opens none again, so a copy takes its place
        same = {name: getattr(trial, name) for name in ("params", "distributions", "user_attrs")}
        study.add_trial(optuna.create_trial(state=optuna.trial.TrialState.RUNNING, **same))
    return _trials(study)[number]


def _new_trial(study: Any, space: Sequence[str]) -> tuple[Any, list[str]]:
    """Ask for settings that no trial has had, since those would repeat its training."""
    tried = list(map(_drawn, _trials(study).values()))
    while True:
        trial = study.ask()
        if (overrides := [suggest(trial, word) for word in space]) not in tried:
            return trial, overrides
        study.tell(trial.number, state=_optuna().trial.TrialState.FAIL)  # samplers ignore those
        study.sampler = _optuna().samplers.RandomSampler(seed=trial.number)


def _note_inputs(study: Any, plan: _Plan, number: int) -> None:
    """Record what a trial has read, and halt the search if that has changed while it ran."""
    trials, notes = _trials(study), study.user_attrs
    if (run := _runs(plan, {number: None}).get(number)) is None:
        return
    inputs, kind = inputs_of(run.header, run.config), kind_of(_drawn(trials[number]), plan.groups)
    for other, trial in trials.items():
        theirs: Inputs = notes.get(f"inputs {other}", {})
        name = trial.value is not None and changed(theirs, inputs)
        if name and (name.startswith("the module") or kind == kind_of(_drawn(trial), plan.groups)):
            study.set_user_attr("halted", True)
            raise InputError(
                f"{name} has changed between the trials {other} and {number}, so they cannot be "
                f"ranked. Change it back and remove {run.folder}, or start a new search"
            )
    study.set_user_attr(f"inputs {number}", inputs)


def _test_the_best(plan: _Plan, fixed: Sequence[str]) -> bool:
    with _locked_study(plan) as study:
        trials = dict(sorted(_trials(study).items()))
    rows = [
        {"trial": number, "state": one.state.name.lower(), "validation_score": one.value}
        | dict(word.split("=", 1) for word in _drawn(one))
        for number, one in trials.items()
    ]
    if rows:
        write_csv(plan.out / "trials.csv", rows)
    for number, one in trials.items():
        result = one.state.name.lower() if one.value is None else f"score {figure(one.value)}"
        say(f"trial {number:>3}  {result}  {shlex.join(_drawn(one))}")
    ended = {number for number, one in trials.items() if one.state.is_finished()}
    if {*range(plan.trials), *trials} - ended:
        raise InputError("some trials have not ended; resume=true goes on with them")
    if not (scores := {n: one.value for n, one in trials.items() if one.value is not None}):
        raise InputError("every trial has failed; resume=true tries them again")
    best = max(scores, key=scores.__getitem__)
    drawn, out = _drawn(trials[best]), plan.out / str(best)
    say(f"Trial {best} has the best validation score, and is the only one to be tested")
    rest = [f"search.trial={best}", "resume=true", f"out={quoted_text(str(out))}"]
    revise = partial(with_kept, kept := plan.kept_for(drawn))
    test = partial(run_composed, "train", revise=revise, is_shared=True)
    is_tested = launch("train", [*fixed, *drawn, *rest], test)
    own = [word for word in fixed if not word.startswith(("search.", "hydra"))]
    again, unread = [*own, *drawn, *as_overrides(kept)], set[str]()
    with suppress(JobFailed):  # a single training refuses the keys that only other trials read
        unread = _on_config(again, _unread_keys)
    again = [word for word in again if not (is_override(word) and key_of(word) in unread)]
    say(f"To train it again: hrl train {shlex.join(again)}")
    return is_tested


def _unread_keys(composed: DictConfig) -> set[str]:
    return {key for key, _ in without_effect("train", job_of(composed)[0])}


@contextmanager
def _locked_study(plan: _Plan, trial: int = 0) -> Iterator[Any]:
    """Open the study for a block, in which no other job reads or changes it."""
    _optuna()  # imported before others have to wait for it
    with StudyLog(plan.out).lock:
        yield _open_study(plan, trial)


def _open_study(plan: _Plan, trial: int = 0) -> Any:
    optuna = _optuna()
    storage = optuna.storages.JournalStorage(StudyLog(plan.out))
    sampler = optuna.samplers.TPESampler(  # its trials that are running count as bad, and repel
        seed=(plan.seed * 100_003 + trial) % 2**32,
        n_startup_trials=_RANDOM_TRIALS,
        constant_liar=True,
    )
    if not storage.get_all_studies():
        optuna.create_study(storage=storage, study_name=STUDY_NAME, direction="maximize")
    return optuna.load_study(storage=storage, study_name=STUDY_NAME, sampler=sampler)


def _optuna() -> Any:
    optuna = import_extra("optuna", "search")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _trials(study: Any) -> Mapping[int, Any]:
    """Optuna's trials by our numbers, which name their folders. Its own follow who asks first."""
    return {one.user_attrs["hrl"]["number"]: one for one in study.trials if one.user_attrs}


def _drawn(trial: Any) -> list[str]:
    return list(trial.user_attrs["hrl"]["overrides"])
