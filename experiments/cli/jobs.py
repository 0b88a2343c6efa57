"""Running one job, which is a command with its `Config`, in this process or in a child process.

As a script, this module is that child: it reads the job from standard input.
"""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from experiments.cli.process import tune_process
from experiments.config.command_line import CommandLine
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.console import CompilingLines, say
from experiments.runs.safe_writing import Draft, locked_folder
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant


class JobFailed(Exception):
    """A job has failed, and its message has been printed."""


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
        with locked_folder(out), while_compiling(CompilingLines()):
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
    if code:
        raise JobFailed


@contextmanager
def printing_user_errors() -> Iterator[None]:
    """Print one line, and no traceback, for an error that a user can mend. Raise `JobFailed`."""
    try:
        yield
    except BrokenPipeError:
        return  # whoever read our output, such as `head`, has seen enough
    except (InputError, OSError) as error:
        print(f"hrl: {error}", file=sys.stderr)
        raise JobFailed from None
    except MemoryError as error:
        print(f"hrl: these settings do not fit in memory. {error}", file=sys.stderr)
        raise JobFailed from None


if __name__ == "__main__":
    tune_process()
    try:
        name, plain, typed = json.load(sys.stdin)
        run_job(name, parse_config(plain), CommandLine(*typed))
    except (JobFailed, KeyboardInterrupt):
        sys.exit(1)
