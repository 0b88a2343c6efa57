import importlib.util
import os
import subprocess
import sys

import numba
import numpy as np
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


def test_code_that_a_race_has_filed_under_other_types_is_not_run(tmp_path, monkeypatch):
    """Two jobs both write file 1. The index is that of one, and the code that of the other."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = "from hrl.runtime.compiling import kernel\n@kernel\ndef first(x):\n    return x[0]\n"
    (file := tmp_path / "raced.py").write_text(source)

    def job(dtype):
        spec = importlib.util.spec_from_file_location("raced", file)
        monkeypatch.setitem(sys.modules, "raced", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.first(np.ones(2, dtype)), len(module.first.stats.cache_hits)

    assert [job(np.float64), job(np.int64)] == [(1, 0), (1, 0)]
    of_floats, of_integers = sorted(tmp_path.rglob("*.nbc"))
    of_floats.write_bytes(of_integers.read_bytes())
    assert [job(np.float64), job(np.float64), job(np.int64)] == [(1, 0), (1, 1), (1, 1)]


PACKAGE = {
    "constants": "OFFSET = 1\ndef unrelated():\n    return 'first'\n",
    "records": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int\n",
    "inner": """
from hrl.runtime.compiling import kernel
from toy.constants import OFFSET

@kernel
def shifted(x):
    return x + OFFSET
""",
    "outer": """
from hrl.runtime.compiling import kernel, while_compiling
from toy import inner
from toy.constants import unrelated
from toy.records import Pair

@kernel
def total(pair):
    return 100 * inner.shifted(pair.a) + pair.b

with while_compiling(lambda before: before or print("compiled")):
    print(total(Pair(1, 2)))
""",
}


def printed_by(folder, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-B", *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).split()


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, source in PACKAGE.items():
        (tmp_path / f"toy/{name}.py").write_text(source)


EDIT_BETWEEN_IMPORTS = """
import pathlib, toy.inner
file = pathlib.Path("toy/inner.py")
file.write_text(file.read_text().replace("x + OFFSET", "x + OFFSET + 7"))
import toy.outer
"""


def test_a_process_with_old_code_does_not_cache_it_for_the_new(tmp_path, toy):
    assert printed_by(tmp_path, "-c", EDIT_BETWEEN_IMPORTS) == ["compiled", "202"]
    assert printed_by(tmp_path, "-c", "import toy.outer") == ["compiled", "902"]


def test_a_kernel_is_compiled_anew_after_an_edit_to_what_it_uses_and_only_then(tmp_path, toy):
    def after_edit(name, old, new):
        file = tmp_path / f"toy/{name}.py"
        file.write_text(file.read_text().replace(old, new))
        return printed_by(tmp_path, "-c", "import toy.outer")

    assert printed_by(tmp_path, "-c", "import toy.outer") == ["compiled", "202"]
    assert after_edit("constants", "first", "second") == ["202"]
    assert after_edit("constants", "OFFSET = 1", "OFFSET = 5") == ["compiled", "602"]
    assert after_edit("inner", "x + OFFSET", "x * OFFSET") == ["compiled", "502"]
    assert after_edit("records", "a: int\n    b: int", "b: int\n    a: int") == ["compiled", "1001"]


def test_processors_that_share_a_cache_share_no_file(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    assert printed_by(tmp_path, "program.py") == ["20"]
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    assert printed_by(tmp_path, "program.py") == ["20"]
    assert len(list(tmp_path.rglob("*quadruple*.nbi"))) == 2


WITHOUT_THE_OPTION = """
from numba.core.cpu import CPUTargetOptions

del next(base for base in CPUTargetOptions.__mro__ if "_nrt" in vars(base))._nrt
"""


def test_kernels_run_on_a_numba_that_cannot_turn_reference_counting_off(tmp_path):
    (tmp_path / "program.py").write_text(WITHOUT_THE_OPTION + PROGRAM)
    assert printed_by(tmp_path, "program.py") == ["20"]
