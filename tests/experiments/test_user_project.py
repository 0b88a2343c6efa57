"""A user's project whose own modules are named like our packages, in fresh processes."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.make_stored_runs import command

NAMES = ("experiments", "planners", "discriminators")
SCRIPT = shutil.which("hrl", path=Path(sys.executable).parent)
DRIVE = """
import hrl

run = hrl.load_run(sys.argv[1], trust=True)
env = run.make_env()
controller, (obs, _) = run.controller(env), env.reset(seed=0)
controller.reset()
env.step(controller(obs))
assert isinstance(run, hrl.Run) and run.discriminator.state_dict()
assert pickle.loads(pickle.dumps(run.planner)).option_names[0] == "-1.6 m/s\\xb2 in 0.5 s"
assert type(hrl.load_run(sys.argv[1], trust=True).planner) is type(run.planner)
"""


def python(code, *arguments):
    line = [sys.executable, "-c", f"import pickle, sys\n{code}", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def write_packages(init):
    """Each has modules with the names of some of ours."""
    for name in NAMES:
        Path(name).mkdir()
        for module in ("config", "tasks", "driving", *["__init__"] * init):
            Path(name, f"{module}.py").write_text("OWNER = 'user'")


def test_load_run_beside_packages_that_are_imported_before_and_after(hrl, smoke_run):
    write_packages(init=True)
    before = "import experiments.config as first, experiments as package"
    after = """
import discriminators, experiments.config, experiments.tasks, planners.driving
assert experiments is package and experiments.config is first
assert experiments.tasks.OWNER == planners.driving.OWNER == discriminators.OWNER == "user"
"""
    python(before + DRIVE + after, smoke_run)


def test_load_run_beside_single_modules(hrl, smoke_run):
    for name in NAMES:
        Path(f"{name}.py").write_text("OWNER = 'user'")
    python(f"{DRIVE}\nimport experiments\nassert experiments.OWNER == 'user'", smoke_run)


def test_the_script_and_load_run_find_a_users_class_in_a_folder_named_like_ours(hrl):
    write_packages(init=False)
    Path("experiments/cart.py").write_text(
        "from gymnasium.envs.classic_control import MountainCarEnv as Cart"
    )
    Path("planners/mine.py").write_text(
        "def expert():\n    return lambda seen: 2 * (seen.obs[:, 1] >= 0)"
    )
    own = "env.id=experiments.cart:Cart env.expert._target_=planners.mine.expert env.workers=1"
    line = [SCRIPT, *f"{command('mountain_car')} {own} out=run".split()]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    python("import hrl; assert hrl.load_run('run', trust=True).make_env().reset()")


def test_importing_hrl_loads_no_sibling_package(hrl):
    python(f"import hrl; assert not {{'torch', 'numba', *{NAMES}}} & set(sys.modules)")
    import hrl as package

    with pytest.raises(AttributeError, match="no attribute 'load'"):
        _ = package.load
