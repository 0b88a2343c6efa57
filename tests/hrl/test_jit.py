import sys

import pytest

from tests.read_only import read_only, run_with_home

PROGRAM = """
from hrl.runtime.compiling import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def quadruple(x):
    return double(double(x))

print(quadruple(5))
"""


@pytest.mark.parametrize("home_is_writable", [False, True])
def test_kernels_of_a_read_only_install_run_and_are_cached_in_the_home_or_nowhere(
    home_is_writable, tmp_path
):
    install, temporary = tmp_path / "install", tmp_path / "tmp"
    home = (tmp_path if home_is_writable else install) / "home"
    for folder in (install, home, temporary):
        folder.mkdir()
    (install / "program.py").write_text(PROGRAM)
    with read_only(install):
        done = run_with_home([sys.executable, "program.py"], home, install, TMPDIR=str(temporary))
    assert done.stdout == "20\n"
    cached = list(tmp_path.rglob("*.nbi"))
    assert [home in file.parents for file in cached] == ([True, True] if home_is_writable else [])
    assert done.stderr.count("set NUMBA_CACHE_DIR") == (0 if home_is_writable else 1)
