"""Running one job, which is a command with its `Config`, in this process or in a child process.

As a script, this module is that child: it reads the job from standard input.
"""

import errno
import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from experiments.cli.process import tune_process
from experiments.config.command_line import CommandLine, remember
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.console import CompilingLines, say
from experiments.runs.safe_writing import Draft, FolderInUse, WriteError, locked_folder
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS)
# What schedulers and people send. SIGKILL is not among them, since it mostly means too much memory.
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")


class JobFailed(Exception):
    """A job has failed, and its message has been printed.

    Attributes:
        exit_code: by which a child process tells its parent of it.
    """

    exit_code = 1


class JobStopped(JobFailed):
    """A job was stopped from outside, as by a time limit. Its settings are not to blame."""

    exit_code = 75


class DiskFailed(JobStopped):
    """A job was stopped because it could not write, and so would the next one be."""

    exit_code = 74


def run_job(command: str, config: Config, command_line: CommandLine) -> None:
    """Call the `main` of the command's module, with the folder `out` locked for it."""
    # Imported late, so that --help does not wait for Numba.
    from hrl.runtime.compiling import while_compiling

    module, out = f"experiments.commands.{command}", Path(config.out)
    with printing_user_errors():
        if config.resume and command != "train":
            raise InputError(f"resume=true is for hrl train, not for hrl {command}")
        if config.init is not None and command != "train":
            raise InputError(f"init= is for hrl train; hrl {command} takes a run as run=")
        if command == "inspect":  # it needs no folder, unless it has a map to draw
            importlib.import_module(module).main(config)
            return
        with locked_folder(out, config.trust), while_compiling(CompilingLines()):
            if command == "train":  # it may resume, and saves as it goes
                importlib.import_module(module).main(config, command_line)
            else:
                check_vacant(out)
                draft, more = Draft(out), [command_line] if command == "bench" else []
                importlib.import_module(module).main(config, draft.folder, *more)
                draft.publish()
        say(f"Written to {out}")


def run_job_in_child(command: str, config: Config, command_line: CommandLine) -> None:
    """Run the job in a process of its own, since joblib ends all its workers if one dies."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(config.threads))
    environment = os.environ | threads | {"PYTHONPATH": os.pathsep.join(sys.path)}
    job = json.dumps([command, to_plain(config), command_line])
    script = [sys.executable, "-P", "-m", __name__]
    code = subprocess.run(script, input=job, text=True, env=environment, check=False).returncode
    if code < 0:
        print(f"hrl: the job in {config.out} was ended by signal {-code}", file=sys.stderr)
        is_stop = any(getattr(signal, name, None) == -code for name in _STOP_SIGNALS)
        raise JobStopped if is_stop else JobFailed
    if code:
        raise {kind.exit_code: kind for kind in (JobStopped, DiskFailed)}.get(code, JobFailed)


@contextmanager
def printing_user_errors() -> Iterator[None]:
    """Print one line, and no traceback, for an error that a user can mend. Raise `JobFailed`."""
    try:
        yield
    except BrokenPipeError:
        return  # whoever read our output, such as `head`, has seen enough
    except (InputError, OSError) as error:
        print(f"hrl: {error}", file=sys.stderr)
        raise _failure(error) from None
    except RuntimeError as error:
        if type(error).__name__ != "UncompletedJobError":  # submitit's, which is optional
            raise
        print(f"hrl: the scheduler has stopped a job. {error}", file=sys.stderr)
        raise JobStopped from None
    except MemoryError as error:
        print(f"hrl: these settings do not fit in memory. {error}", file=sys.stderr)
        raise JobFailed from None


def _failure(error: BaseException | None) -> JobFailed:
    """The kind of failure that an error, or one of those that have led to it, stands for."""
    while error is not None:
        if isinstance(error, WriteError) or getattr(error, "errno", None) in _DISK_ERRORS:
            return DiskFailed()
        if isinstance(error, FolderInUse):
            return JobStopped()
        error = error.__cause__ or error.__context__
    return JobFailed()


if __name__ == "__main__":
    tune_process()
    try:
        name, plain, typed = json.load(sys.stdin)
        remember(config := parse_config(plain), command_line := CommandLine(*typed))
        run_job(name, config, command_line)
    except JobFailed as failure:
        sys.exit(failure.exit_code)
    except KeyboardInterrupt:
        sys.exit(JobStopped.exit_code)
