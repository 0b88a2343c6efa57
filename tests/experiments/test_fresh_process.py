"""The installed script in processes of its own, where no kernel or module is loaded yet."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from experiments.cli import main
from hrl.driving.recordings import synthetic_roundabout
from tests.make_stored_runs import command
from tests.toys import table_of

SCRIPT = shutil.which("hrl", path=Path(sys.executable).parent)
FIXTURES = Path(__file__).parents[1] / "fixtures"
ENDLESS = "train.rounds=1000000 train.save_every=1000 train.validate_every=1 learner.anneal=false"
STEADY = "learner.exploration_initial_eps=0.1 learner.exploration_final_eps=0.1"


def shell(line, cwd="."):
    done = subprocess.run([SCRIPT, *line.split()], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def stopped(line):
    """Sends SIGTERM to the whole process group, as a scheduler does. Gives the round saved."""
    settings = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([SCRIPT, *line.split()], **settings) as process:
        said = ""
        while not re.search(r"round +1 ", said) and (heard := process.stderr.readline()):
            said += heard
        os.killpg(process.pid, signal.SIGTERM)
        said += process.stderr.read()
    saved = re.search(r"Saved after round (\d+)", said)
    assert (process.returncode, bool(saved), "Traceback" in said) == (
        -signal.SIGTERM,
        True,
        False,
    ), said
    return int(saved[1])


def finished(line):
    """Trains one round in this process, which spares the seconds that a new one takes to start."""
    assert main([*line.split(), "train.rounds=1", "test=false"]) == 0
    return 1


def last(folder):
    checkpoint = torch.load(f"{folder}/checkpoints/last.pt", weights_only=True)
    return {part: checkpoint[part] for part in ("round", "policy", "discriminator")}


@pytest.mark.parametrize(
    ("name", "more", "stop"),
    [
        ("smoke", "", stopped),
        ("dqn", STEADY, finished),
        ("memory", "", finished),
    ],
)
def test_a_driving_run_resumes_to_the_very_weights(hrl, name, more, stop):
    line = f"{command(name)} {ENDLESS} {more}"
    line += f" train.rounds={stop(f'{line} out=run') + 2}"
    shell(f"{line} out=run resume=true")
    assert hrl(line, out="whole") == json.loads(Path("run/metrics.json").read_text())
    torch.testing.assert_close(last("run"), last("whole"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "more", "stop"),
    [("pong_pixels", "env.workers=1", stopped), ("highway", "", finished)],
)
def test_a_run_of_another_env_trains_on(hrl, name, more, stop):
    if name == "highway":
        pytest.importorskip("highway_env", reason="needs the extra `highway`")
    line = f"{command(name)} {ENDLESS} {more}"
    rounds = stop(f"{line} out=run") + 1
    shell(f"{line} train.rounds={rounds} out=run resume=true")
    steps = pd.read_csv("run/logs/progress.csv")["time/total_timesteps"].dropna().tolist()
    assert (last("run")["round"], steps) == (rounds, [8 * (n + 1) for n in range(rounds)])


def test_a_finished_run_of_release_1_trains_on(hrl):
    shutil.unpack_archive(FIXTURES / "runs_1/multi_vehicle.zip")
    shell("train train.rounds=2 out=run resume=true")
    assert last("run")["round"] == 2


@pytest.mark.parametrize(
    ("line", "written"),
    [
        (
            "evaluate run=. env.max_ticks=5 video.format=gif video.episodes=[0]",
            "report.html",
        ),
        ("audit run=. audit.episodes=2 audit.search_ticks=0 env.max_ticks=20", "audit.html"),
        ("report runs=.", "summary.csv"),
        ("demos run=. env.max_ticks=20", "state.json"),
    ],
)
def test_a_command_in_a_strangers_run_imports_nothing_from_there(
    hrl, smoke_run, tmp_path, line, written
):
    shutil.copytree(smoke_run, "theirs")
    for module in ("colorama", "cv2", "tqdm", "tensorflow", "numexpr"):  # which libraries try
        Path(f"theirs/{module}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    shell(f"{line} out=../out", cwd="theirs")
    assert (Path("out", written).exists(), Path("ran").exists()) == (True, False)


def test_the_emulator_has_nothing_to_say_about_leaks_at_the_exit(tmp_path):
    assert "leaked" not in shell(f"{command('pong')} report=true out=run", tmp_path).stderr


def test_inspect(hrl):
    recording = synthetic_roundabout(0, 10)
    table_of(recording).to_csv("tracks.csv")
    facts = json.loads(shell("inspect data.path=tracks.csv output=json").stdout)
    assert facts["tracks"] == len(recording)


def test_bench(hrl):
    sizes = "bench.parts=[threads] bench.scenes=8 bench.repeats=1 bench.decisions=1"
    shell(f"bench experiment=smoke {sizes} out=out")
    assert json.loads(Path("out/bench.json").read_text())["ticks_per_cpu_s"] > 0
