"""Running a command under Hydra: one job, or a sweep of them with `--multirun`."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from experiments.cli.choices import CONFIG_PACKAGE
from experiments.cli.compose import compose, read_command_line, register_schemas, resolve
from experiments.cli.hydra_errors import BELOW_NULL, as_input_errors
from experiments.cli.jobs import JobFailed, printing_user_errors, run_job, run_job_in_child
from experiments.cli.open_defaults import settle_open_defaults
from experiments.cli.overrides import check_overrides, is_override, quoted
from experiments.cli.own_values import own_values
from experiments.cli.printing import Printing, resumed_settings, split_printing
from experiments.cli.shared_keys import may_swap_parts
from experiments.cli.stored_base import base_config_name, check_inherited_demonstrations
from experiments.cli.sweep_check import SweepRefused, swept_in_files
from experiments.cli.tuned import apply_tuned
from experiments.config.allowed import Unlisted, named_packages
from experiments.config.command_line import CommandLine, remember
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.config.unread import check_commands_keys, check_components_keys
from experiments.runs.files import read_run
from experiments.runs.links import followed_keys, links_in
from hrl.errors import InputError
from hrl.runtime.checks import import_extra
from hrl.sibling_packages import add_to_path

# This variable keeps the working directory off a child's `sys.path`. The value says who set it.
_SAFE_PATH, _SET_BY_US = "PYTHONSAFEPATH", "hrl"

_Job = Callable[[DictConfig], Any]
_Revision = Callable[[dict[str, Any]], dict[str, Any]]


def launch(command: str, arguments: Sequence[str], work: _Job | None = None) -> bool:
    """Run every job, also after one has failed, and return whether all succeeded.

    `work` is what a job does with Hydra's config, by default `run_composed`.
    """
    failed: list[bool] = []

    def job(composed: DictConfig) -> Any:
        state = HydraConfig.get()
        is_sweep = state.mode == RunMode.MULTIRUN
        try:
            if printing is not None:
                return _print_job(command, composed, printing)
            if work is not None:
                return work(composed)
            words = [*swept_in_files(state), *overrides]
            is_shared = is_sweep and (composed.resume or may_swap_parts(words))
            return run_composed(command, composed, is_shared=is_shared)
        except JobFailed:
            if is_sweep:
                raise  # the one way to tell of it from another process
            failed.append(True)  # or Hydra would add a message of its own
            return None

    overrides = [quoted(word) for word in arguments if is_override(word)]
    flags = [word for word in arguments if not is_override(word)]
    register_schemas(command)
    os.environ.setdefault(_SAFE_PATH, _SET_BY_US)  # for the Pythons of launchers and workers
    try:
        with printing_user_errors(), as_input_errors():
            check_overrides(overrides)  # before a stray word is refused
            printing, flags = split_printing(flags)
            if flags or any("hydra" in word.partition("=")[0] for word in overrides):
                one_job = ["hydra.mode=RUN"] * (printing is not None)  # whatever a file says
                _as_hydra_app(job, command, [*overrides, *one_job], flags)
            else:
                _as_one_job(job, command, overrides)
    except (JobFailed, SweepRefused):
        return False
    finally:
        _end_safe_path()
    return not failed


def _as_hydra_app(job: _Job, command: str, overrides: list[str], flags: list[str]) -> None:
    """Hand the command line to Hydra, whose parser wants no flag between two overrides."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors come here instead of being printed
    argv, sys.argv = sys.argv, [f"hrl {command}", f"hydra.job.name={command}", *overrides, *flags]
    try:
        hydra.main(f"pkg://{CONFIG_PACKAGE}", base_config_name(overrides), "1.3")(job)()
    finally:
        sys.argv = argv


def _as_one_job(job: _Job, command: str, overrides: list[str]) -> None:
    """Compose once. `hydra.main` does so twice, the first time to see whether it is a sweep."""
    with hydra.initialize_config_module(CONFIG_PACKAGE, job_name=command, version_base="1.3"):
        composed = hydra.compose(base_config_name(overrides), overrides, return_hydra_config=True)
        HydraConfig.instance().set_config(composed)
        with open_dict(composed):
            del composed["hydra"]
        job(composed)


@printing_user_errors()
@as_input_errors()
def _print_job(command: str, composed: DictConfig, printing: Printing) -> None:
    if (
        command == "train"
        and composed.resume
        and Path(composed.out, "run.json").expanduser().exists()
    ):
        composed = resumed_settings(*job_of(composed))
    else:
        apply_tuned(composed, HydraConfig.get())
        settle_open_defaults(composed)
    printing.show(composed)


def run_composed(
    command: str,
    composed: DictConfig,
    more: Sequence[str] = (),
    revise: _Revision = dict,
    is_shared: bool = False,
) -> float | None:
    """Turn Hydra's output into a `Config`, and run the job. A launcher may call this elsewhere.

    Args:
        command: the command to run.
        composed: the job's config.
        more: overrides to add to those of the job.
        revise: changes the plain config, in settings that do not count as typed.
        is_shared: other jobs, whose components may be others, have the same command line.

    Returns:
        For a training, the validation score of its best checkpoint, which Hydra's sweepers take.
        None if it has none, as for an imitation without `env.select_by_return=true`.
    """
    config, command_line = job_of(composed, more, revise, is_shared)
    state = HydraConfig.get()
    is_sweep = state.mode == RunMode.MULTIRUN
    if command != "train" or not Path(config.out, "run.json").exists():  # or resuming checks this
        with printing_user_errors():
            check_commands_keys(command, config, followed_keys(command_line.links))
            if not is_sweep:  # which has been checked as a whole
                check_components_keys(command, config)
            check_inherited_demonstrations(to_plain(config), command_line)
    run, launcher = run_job, str(state.launcher._target_).lower() if is_sweep else ""
    if "joblib" in launcher:
        cores, jobs = import_extra("joblib", "joblib").cpu_count(), state.launcher.n_jobs
        _share_cores(config, cores // (jobs if jobs > 0 else max(1, cores + 1 + jobs)))
        run = run_job_in_child
    elif "submitit" in launcher:
        _share_cores(config, int(os.environ.get("SLURM_CPUS_PER_TASK", 1)))
    run(command, config, command_line)
    return _validation_score(config) if command == "train" else None


def job_of(
    composed: DictConfig,
    more: Sequence[str] = (),
    revise: _Revision = dict,
    is_shared: bool = False,
) -> tuple[Config, CommandLine]:
    """Turn Hydra's output into a job, and put the folders of the user's code on the path."""
    state = chosen = HydraConfig.get()
    folders = [s.path for s in state.runtime.config_sources if s.provider == "command-line"]
    is_sweep = state.mode == RunMode.MULTIRUN
    with printing_user_errors(), as_input_errors():
        has_base = composed.run or composed.init or state.job.config_name != "config"
        if is_sweep and (more or has_base):  # a job may have its own run as its base
            composed, chosen = compose([*state.overrides.task, *more])
        else:
            apply_tuned(composed, state)
        if is_sweep:
            composed.out = state.runtime.output_dir
        line = read_command_line(chosen, folders)
        own = own_values(plain := resolve(composed), line)  # before stored settings are put in
        config = parse_config(revise(plain))
        for key in "foresight", "guarantee":  # Hydra ignores an empty mapping in place of null
            is_set = any(word.endswith(f"planner.{key}={{}}") for word in chosen.overrides.task)
            if is_set and not config.planner.node.get(key):
                raise InputError(BELOW_NULL)
        links = links_in(cast(dict[str, Any], OmegaConf.to_container(composed)))
    command_line = line._replace(own=own, links=links, is_shared=is_shared)
    remember(config, command_line)
    # A user's own classes may lie in the working directory, or beside their YAML files.
    if _imports_from_here(config, own):
        add_to_path([str(Path.cwd())])
        _end_safe_path()
    add_to_path(folders)
    return config, command_line


def _validation_score(config: Config) -> float | None:
    """It is read from the run's folder, since the job may have run in a child process."""
    score = read_run(Path(config.out)).header["validation"]["score"]
    return None if score is None else float(score)


def _imports_from_here(config: Config, own: Sequence[Unlisted]) -> bool:
    """Whether to look for modules in the working directory.

    Libraries try optional imports, such as `colorama`, so any file there could get run. It is
    searched only if the command names outside code, and inside a run only with `trust`.
    """
    if config.trust:
        return True
    is_in_a_run = any(
        all((folder / name).exists() for name in ("run.json", "config.yaml"))
        for folder in (Path.cwd(), *Path.cwd().parents)
    )
    return not is_in_a_run and bool(config.model or config.audit.reward or named_packages(own))


def _end_safe_path() -> None:
    if os.environ.get(_SAFE_PATH) == _SET_BY_US:
        del os.environ[_SAFE_PATH]


def _share_cores(config: Config, cores: int) -> None:
    """Fit the threads and the env workers of a sweep's job to its share of the cores."""
    config.threads = config.threads or max(1, cores)
    config.limit_workers(config.threads if config.threads > 1 else 0)
