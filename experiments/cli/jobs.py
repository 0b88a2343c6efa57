"""One command with its config as plain data. As a script, it reads both from standard input."""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from experiments import console
from experiments.cli.process import tune_process
from experiments.config.overrides import Overrides
from experiments.runs.safe_writing import Draft, claimed
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant

COMPILING = (
    "Compiling kernels, up to a minute in all. They are cached for the next time, if possible."
)


class Reported(Exception):
    """A job has failed, and has said why."""


def run_job(command: str, config: dict[str, Any], typed: Overrides) -> None:
    from hrl.runtime.compiling import (
        on_first_compile,  # late, so that --help does not wait for Numba
    )

    module, out = f"experiments.commands.{command}", Path(config["out"])
    with reporting():
        if config["resume"] and command != "train":
            raise InputError(f"resume=true is for hrl train, not for hrl {command}")
        if command == "inspect":
            importlib.import_module(module).main(config)
            return
        with claimed(out), on_first_compile(partial(print, COMPILING, file=sys.stderr)):
            if command == "train":  # which may resume, and saves as it goes
                importlib.import_module(module).main(config, typed)
            else:
                check_vacant(out)
                draft = Draft(out)
                importlib.import_module(module).main(config, draft.folder)
                draft.publish()
        console.say(f"Written to {out}")


def run_job_apart(command: str, config: dict[str, Any], typed: Overrides) -> None:
    """In a process of its own. If a worker of joblib's dies, joblib ends all the others."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(config["threads"]))
    environment = os.environ | threads | {"PYTHONPATH": os.pathsep.join(sys.path)}
    order = json.dumps([command, config, typed])
    script = [sys.executable, "-m", __name__]
    code = subprocess.run(script, input=order, text=True, env=environment, check=False).returncode
    if code < 0:
        print(f"hrl: the job in {config['out']} was ended by signal {-code}", file=sys.stderr)
    if code:
        raise Reported


@contextmanager
def reporting() -> Iterator[None]:
    """One line, and no traceback, for each error that a user can mend."""
    try:
        yield
    except BrokenPipeError:
        return  # whoever read our output, such as `head`, has seen enough
    except (InputError, OSError) as error:
        print(f"hrl: {error}", file=sys.stderr)
        raise Reported from None
    except MemoryError as error:
        print(f"hrl: these settings do not fit in memory. {error}", file=sys.stderr)
        raise Reported from None


if __name__ == "__main__":
    tune_process()
    try:
        name, settings, overrides = json.load(sys.stdin)
        run_job(name, settings, Overrides(*overrides))
    except (Reported, KeyboardInterrupt):
        sys.exit(1)
