"""Learned options are stored in their run, and every command takes them from there."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from experiments.cli import main
from experiments.export.runtime import load_export
from experiments.report.comparison.finished import find_runs
from experiments.runs.files import read_run
from hrl import load_run
from hrl.protocols import Situation

FIT = "planner.iterations=3 planner.restarts=1"
FEW = "env.demo_episodes=6 env.val_episodes=2 env.test_episodes=3 env.num_envs=2 env.max_ticks=30"
SHORT = "train.rounds=1 cloning.steps=3 learner.n_steps=4"
ROOMS = f"experiment=rooms {FIT} {FEW} {SHORT} discriminator.steps=1 deterministic=true"
TRANSFER = f"experiment=rooms_transfer {FEW} train.rounds=1 report=false"
DRIVING = f"{SHORT} env.num_envs=2 env.max_ticks=30 data.synthetic={{recordings:3,seconds:15}}"

pytestmark = pytest.mark.filterwarnings("ignore:one of the options")


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    out = tmp_path_factory.mktemp("rooms") / "run"
    assert main(f"train {ROOMS} out={out}".split()) == 0
    return out


def options_of(folder):
    with np.load(Path(folder, "options.npz")) as stored:
        return {name: one.tolist() for name, one in stored.items()}


def test_the_run_shows_and_scores_what_was_found(hrl, rooms):
    metrics = json.loads((rooms / "metrics.json").read_text())
    assert 0 <= metrics["option_boundary_f1"] < 0.9  # three iterations are too few
    assert 0.2 <= metrics["option_accuracy"] < 0.9
    page = (rooms / "report.html").read_text("utf-8")
    for words in "skill 4", "mean ticks", "while each option ran", "cut into options":
        assert words in page
    assert hrl(f"evaluate run={rooms} report=false") == metrics


def test_a_new_task_takes_the_options_and_then_stands_alone(hrl, rooms):
    shutil.copytree(rooms, "source")
    hrl(f"train {TRANSFER} planner.from=source seed=5")
    shutil.rmtree("source")
    assert main(["train", "resume=true", "train.rounds=2", "out=out"]) == 0
    assert load_run("out", checkpoint="last").round == 2
    assert hrl("evaluate run=out report=false", out="again")["episodes"] == 3
    assert options_of("out") == options_of(rooms)


def test_transfers_from_several_seeds_are_one_method_with_the_sources_settings(hrl, rooms, capsys):
    hrl(f"train {ROOMS} seed=1 report=false", out="source")
    for seed, source in enumerate([rooms, "source"]):
        hrl(f"train {TRANSFER} planner.from={source} seed={seed}", out=f"all/{seed}")
    assert main(f"train {TRANSFER} resume=true out=all/0 planner.from=source".split()) == 1
    assert "leave planner.from out" in capsys.readouterr().err
    first, second = find_runs(["all"])[0]
    assert first.settings == second.settings
    assert first.settings["planner.iterations"] == "3"
    assert first.settings["planner.from.env.kwargs.goal"] != first.settings["env.kwargs.goal"]


def test_options_that_were_found_in_the_test_recording_bring_a_warning(hrl):
    line = f"train planner=vocabulary {DRIVING} discriminator.steps=1 report=false data.val=[1]"
    hrl(f"{line} data.train=[0] data.test=[2] train.rounds=0", out="first")
    hrl(f"{line} data.train=[0] data.test=[2] train.rounds=0 planner.from=first", out="second")
    assert read_run(Path("second")).header["warnings"] == []
    hrl(f"{line} data.train=[2] data.test=[0] train.rounds=0 planner.from=first")
    shutil.rmtree("first")
    hrl("evaluate run=out report=false", out="again")
    for folder in "out", "again":
        (warning,) = read_run(Path(folder)).header["warnings"]
        assert "not a test on unseen data" in warning


def test_minigrids_options_go_to_a_larger_task(hrl):
    pytest.importorskip("minigrid", reason="needs the extra `minigrid`")
    hrl(f"train experiment=minigrid {FIT} {FEW} cloning.steps=1 report=false", out="source")
    hrl(f"train {TRANSFER.replace('rooms', 'minigrid')} planner.from=source")
    assert load_run("out").planner.option_names[1:4] == ["skill 1", "left", "right"]


def test_freeway_gets_a_vocabulary_of_its_actions(hrl):
    hrl(f"train experiment=freeway planner=vocabulary {FEW} {SHORT} env.workers=0 test=false")
    assert "UP × 4" in load_run("out").planner.option_names


def test_a_warm_start_takes_the_options_with_the_weights(hrl, rooms, capsys):
    hrl(f"train {ROOMS} init={rooms} seed=1 report=false")
    assert options_of("out") == options_of(rooms)
    assert main(f"train {ROOMS} init={rooms} planner.switch_cost=2 out=other".split()) == 1
    assert "is for other options than these" in capsys.readouterr().err


def test_an_audit_retrains_with_the_same_options(hrl, rooms):
    hrl(f"audit run={rooms} audit.episodes=3 audit.search_ticks=0 audit.retrain=true report=false")
    retrained = list(Path("out").rglob("options.npz"))
    assert len(retrained) == 2
    assert all(options_of(file.parent) == options_of(rooms) for file in retrained)


def test_an_export_acts_as_its_run_without_torch(hrl, rooms):
    hrl(f"export run={rooms} deterministic=false")
    sampled, seen = (
        load_export("out"),
        np.repeat([load_run(rooms).make_env().reset(seed=0)[0]], 4000, 0),
    )
    mask = np.tile([True, True, False, True, True], (len(seen), 1))
    chances = sampled._session.run(["probabilities"], {"obs": seen.astype("f4"), "mask": mask})[0][
        0
    ]
    choices = sampled.acting()(Situation(np.arange(len(seen)), seen, mask, None, None))
    assert np.bincount(choices, minlength=5) / len(seen) == pytest.approx(chances, abs=0.03)
    assert chances.max() < 0.9
    description = json.loads(Path("out/policy.json").read_text())
    Path("out/policy.json").write_text(json.dumps(description | {"deterministic": True}))
    run = load_run(rooms)
    env, ours = run.make_env(), load_export("out").controller()
    theirs, (obs, _) = run.controller(env), env.reset(seed=0)
    for _ in range(25):
        action = ours(obs)
        assert action == theirs(obs)
        obs = env.step(action)[0]
    code = "import sys, hrl; hrl.load_export('out'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("line", "last_option"),
    [
        ("planner=guaranteed_vocabulary", "evade"),
        ("planner=vocabulary planner.shield=null", "stretch 23, 6 ticks"),
        (f"planner=latent {FIT}", "evade"),
        ("experiment=steering planner=vocabulary", "evade"),
        (f"experiment=steering planner=latent planner.shield=null {FIT}", "skill 4"),
    ],
)
def test_a_driver_trains_with_them_and_is_exported(hrl, line, last_option):
    metrics = hrl(f"train {line} {DRIVING} discriminator.steps=1 report=false")
    assert hrl("evaluate run=out report=false", out="again") == metrics
    hrl("export run=out", out="export")
    assert load_export("export").planner.option_names[-1] == last_option


def test_a_steering_vocabulary_runs_behind_a_shield_of_ones_own(hrl):
    Path("wary.py").write_text(
        "class Wary:\n"
        "    def conflicts(self, snapshot, accel, ticks, *, earliest=False):\n"
        "        return 0 * ticks, ticks\n"
    )
    shield = "planner.shield=null planner.shield={_target_:wary.Wary}"
    line = f"train experiment=steering planner=vocabulary {shield} {DRIVING} report=false"
    assert hrl(f"{line} train.rounds=0")["fallback_rate"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"train {TRANSFER}", "give planner.from=RUN"),
        (f"train {TRANSFER} planner.from=nowhere", "nowhere is not a run"),
        (f"train {TRANSFER} planner=vocabulary planner.from=RUN", "are for planner=latent"),
        ("train experiment=two_goals planner=latent planner.from=RUN", "the options are for"),
        (f"train {TRANSFER} planner.from=RUN planner.keep_actions=true", "keep_actions=False"),
        ("evaluate run=RUN planner=repeat planner.ticks=[1]", "is for other options than these"),
        (
            f"train experiment=steering planner=vocabulary planner.foresight=null {DRIVING}",
            "is the shield",
        ),
        (f"train {ROOMS} planner.size=0", "planner: size must be"),
        (f"train {ROOMS} demo_stride=2", "use demo_stride=1"),
        (f"train {ROOMS} planner.rules=[math.floor]", "only for driving"),
        (f"train experiment=steering planner=latent {DRIVING}", "say planner.shield=null"),
    ],
)
def test_a_mistake_gets_a_message(hrl, rooms, line, message, capsys):
    assert main([*line.replace("RUN", str(rooms)).split(), "out=out"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
