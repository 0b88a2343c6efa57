"""Running a program where its install and its home folder cannot be written to."""

import os
import subprocess
from contextlib import contextmanager

# Root ignores file modes unless it gives up this capability.
_OBEY_MODES = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
_CACHE_SETTINGS = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")


@contextmanager
def read_only(folder):
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def run_with_home(command, home, cwd, **variables):
    """Run `command` bound by file modes, with no cache folder named. Gives the ended process."""
    environment = {name: value for name, value in os.environ.items() if name not in _CACHE_SETTINGS}
    done = subprocess.run(
        [*(_OBEY_MODES if os.geteuid() == 0 else []), *command],
        env=environment | {"HOME": str(home)} | variables,
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done
