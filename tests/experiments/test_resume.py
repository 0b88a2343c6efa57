"""A training that is stopped, in whatever way, goes on to the same end."""

import errno
import json
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments.cli import main
from experiments.runs.safe_writing import locked_folder
from hrl import load_run
from hrl.driving.recordings import synthetic_roundabout
from hrl.learners import OptionsLearner
from tests.toys import table_of

SMALL = (
    "report=false train.rounds=4 train.validate_every=2 train.save_every=2 learner.n_steps=4 "
    "discriminator.steps=2"
)
DRIVING = (
    f"train experiment=smoke {SMALL} data.synthetic.seconds=15 cloning.steps=3 "
    "env.num_envs=4 env.max_ticks=40"
)


class Killed(BaseException):
    pass


def before_update(monkeypatch, number, event):
    """Arrange for something to happen once, before the update of the next round of this number."""
    update, calls = OptionsLearner.update, []

    def patched(self, *args):
        calls.append(self)
        if len(calls) == number:
            event(self)
        return update(self, *args)

    monkeypatch.setattr(OptionsLearner, "update", patched)


@pytest.fixture
def at_round(monkeypatch):
    return partial(before_update, monkeypatch)


def kill(learner):
    raise Killed


def run(line, *more):
    return main([*line.split(), "out=out", *more])


def ending(folder):
    runs = [load_run(folder, checkpoint=name) for name in ("best", "last")]
    parts = [part for one in runs for part in (one.policy, one.discriminator)]
    log = pd.read_csv(Path(folder, "logs/progress.csv")).drop(columns="time/time_elapsed")
    return (
        torch.cat([w.flatten() for part in parts for w in part.state_dict().values()]).tolist(),
        Path(folder, "metrics.json").read_text(),
        log.sort_index(axis=1).to_csv(),
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Holds the training as it is when `whole`, and when `stopped` by a kill in its third round."""
    folder = tmp_path_factory.mktemp("made")
    assert main([*DRIVING.split(), "resume=true", f"out={folder / 'whole'}"]) == 0
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        before_update(patch, 3, kill)
        main([*DRIVING.split(), f"out={folder / 'stopped'}"])
    return folder


@pytest.fixture(scope="module")
def uninterrupted(made):
    return ending(made / "whole")


@pytest.fixture
def stopped(hrl, made):
    """Puts a run into `out` whose last checkpoint is that of round 2."""
    shutil.copytree(made / "stopped", "out")


@pytest.fixture
def finished(hrl, made):
    """Puts a run of four rounds, with its test, into `out`."""
    shutil.copytree(made / "whole", "out")


@pytest.mark.parametrize(
    "variant",
    [
        "learner=dqn discriminator=airl learner.gradient_steps=2 learner.learning_starts=0 "
        "learner.buffer_size=500",
        "policy.memory=4 deterministic=false discriminator=gail",
        "env=shared_driving policy.memory=4 discriminator=gail",
    ],
)
def test_other_learners_and_envs_resume_exactly(hrl, at_round, variant):
    hrl(f"{DRIVING} {variant}", out="whole")
    at_round(4, kill)
    with pytest.raises(Killed):
        run(f"{DRIVING} {variant}")
    hrl(f"{DRIVING} {variant} resume=true")
    assert ending("out") == ending("whole")


def test_after_a_kill_a_moved_run_ends_as_if_nothing_had_happened(hrl, stopped, uninterrupted):
    hrl(f"{DRIVING} resume=true")
    assert ending("out") == uninterrupted


@pytest.fixture
def handlers():
    """A background job is started with Ctrl-C ignored, and SIGTERM would end the tests."""
    ours = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: lambda *_: kill(None)}
    before = {number: signal.signal(number, handler) for number, handler in ours.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def test_ctrl_c_and_sigterm_save_first(hrl, at_round, uninterrupted, handlers):
    at_round(1, lambda _: signal.raise_signal(signal.SIGINT))
    assert run(DRIVING) == 130
    assert Path("out/checkpoints/round_0000001.pt").exists()
    at_round(2, lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Killed):
        run(DRIVING, "resume=true")
    assert Path("out/checkpoints/round_0000003.pt").exists()
    hrl(f"{DRIVING} resume=true")
    assert ending("out") == uninterrupted


def test_a_damaged_newest_checkpoint_costs_only_its_rounds(hrl, stopped, uninterrupted, capsys):
    file = Path("out/checkpoints/round_0000002.pt")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    Path("out/checkpoints/best.pt").write_bytes(b"")
    hrl(f"{DRIVING} resume=true")
    assert "round_0000002.pt is damaged" in capsys.readouterr().err
    assert ending("out") == uninterrupted


@pytest.mark.parametrize("mishap", ["No space left on device", "not finite"])
def test_a_full_disk_or_a_non_finite_loss_says_so_and_spoils_nothing(
    hrl, stopped, at_round, uninterrupted, capsys, monkeypatch, mishap
):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as disk:
        if mishap == "not finite":
            at_round(1, lambda learner: setattr(learner, "vf_coef", float("nan")))
        else:
            at_round(1, lambda _: disk.setattr(os, "fsync", full))
        assert run(DRIVING, "resume=true") == 1
    assert f"{mishap}. The checkpoint of round 2 is sound" in capsys.readouterr().err
    assert load_run("out", checkpoint="last").round == 2
    assert list(Path("out").rglob("*partial*")) == []
    hrl(f"{DRIVING} resume=true")
    assert ending("out") == uninterrupted


def test_what_would_spoil_a_run_is_refused(hrl, capsys):
    Path("town").mkdir()
    for number in range(3):
        table_of(synthetic_roundabout(number, 15)).to_csv(f"town/vehicle_tracks_00{number}.csv")
    line = DRIVING.replace("data.synthetic.seconds=15", "data.path=town")
    hrl(line)
    before, header = ending("out"), json.loads(Path("out/run.json").read_text())
    assert header["data"]["train"][0]["file"] == "vehicle_tracks_000.csv"
    assert header["packages"]["numpy"] == np.__version__

    def refused(*more):
        assert run(line, *more) == 1
        return capsys.readouterr().err

    assert "say resume=true" in refused()
    assert "policy.hidden was [64, 64] and is [8]" in refused("resume=true", "policy.hidden=[8]")
    assert "Leave planner= out" in refused("resume=true", "planner=unshielded")
    assert "data.test was [2] and is [1]" in refused("resume=true", "data.test=[1]", "data.val=[2]")
    assert "env.select.arrival_rate was 1" in refused("resume=true", "~env.select.arrival_rate")
    assert "has done 4" in refused("resume=true", "train.rounds=3")
    with locked_folder(Path("out")):
        assert "another process" in refused("resume=true")
    shutil.move("town", "city")
    hrl(f"{line} resume=true data.path=city")
    table_of(synthetic_roundabout(7, 15)).to_csv("city/vehicle_tracks_000.csv")
    assert "data has changed (vehicle_tracks_000.csv)" in refused("resume=true", "data.path=city")
    assert ending("out") == before


def contents(folder):
    return {str(f): f.read_bytes() for f in Path(folder).rglob("*") if f.is_file()}


def fail(learner):
    raise RuntimeError("a fault in somebody's code")


def test_a_resume_that_fails_leaves_a_stopped_run_as_it_was(stopped, at_round):
    before = contents("out")
    at_round(2, fail)
    with pytest.raises(RuntimeError):
        run(DRIVING, "resume=true", "train.rounds=9")
    assert contents("out") == before


def test_a_finished_run_stays_whole_until_its_further_training_is_tested(hrl, at_round, capsys):
    hrl(f"{DRIVING} train.rounds=2 report=true")
    before = contents("out")
    at_round(3, fail)
    with pytest.raises(RuntimeError):
        run(DRIVING, "resume=true", "train.rounds=6")
    after = contents("out")
    assert after.pop("out/checkpoints/round_0000004.pt")
    assert after == before
    hrl("train resume=true report=false")
    assert "Going on after round 4" in capsys.readouterr().err
    assert load_run("out", checkpoint="last").round == 6
    assert not Path("out/report.html").exists()  # it showed the earlier policy


def test_a_run_that_validates_on_its_training_recordings_resumes(hrl):
    splits = "data.train=[0] data.val=[0] data.test=[1]"
    line = f"{DRIVING} data.synthetic.recordings=2 {splits} resume=true"
    hrl(f"{line} train.rounds=1")
    hrl(f"{line} train.rounds=2")
    assert load_run("out", checkpoint="last").config["data"]["val"] == [0]


def test_a_resume_that_names_nothing_keeps_every_setting(hrl):
    hrl(f"{DRIVING} train.rounds=1 threads=1 video.format=gif video.every=40")
    before, (video, *_) = load_run("out").config, sorted(Path("out/videos").iterdir())
    Path("out/videos/episode_77.gif").write_text("mine")
    hrl("train resume=true")
    assert load_run("out").config == before | {"resume": True}
    hrl("train resume=true video.format=null")
    assert (video.exists(), Path("out/videos/episode_77.gif").exists()) == (False, True)


def test_a_note_beside_the_demonstrations_is_no_change_of_data(hrl):
    hrl("demos experiment=smoke data.synthetic.seconds=15", out="demos")
    hrl(f"{DRIVING} demos=demos train.rounds=0 test=false")
    Path("demos/notes.md").touch()
    assert hrl(f"{DRIVING} demos=demos train.rounds=1 resume=true")


def test_a_checkpoint_that_lacks_a_part_gets_a_message(finished, capsys):
    state = torch.load(file := "out/checkpoints/round_0000004.pt", weights_only=True)
    del state["trainer"]["experience"]
    torch.save(state, file)
    before = contents("out")
    assert run(DRIVING, "resume=true") == 1
    assert "does not fit its settings: KeyError('experience')" in capsys.readouterr().err
    assert contents("out") == before


def test_resuming_touches_only_what_the_run_wrote(hrl, capsys):
    Path("out").mkdir()
    Path("out/config.yaml").write_text("mine")
    assert run(DRIVING, "resume=true") == 1
    assert Path("out/config.yaml").read_text() == "mine"
    shutil.rmtree("out")
    hrl(f"{DRIVING} train.rounds=2")
    own = [
        *("notes.md", "report.html", "logs/slurm.out", "logs/events.out.tfevents.1.host.2.0"),
        *("checkpoints/round_2_kept.pt", "checkpoints/round_9.pt", "videos/episode_0.gif"),
    ]
    for file in (Path("out", name) for name in own):
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    hrl(f"{DRIVING} resume=true")
    assert [name for name in own if Path("out", name).read_text() != "mine"] == []
    Path("out", own[3]).unlink()
    (events,) = Path("out/logs").glob("events.*")
    scores = EventAccumulator(str(events)).Reload().Scalars("val/score")
    assert [one.step for one in scores] == [0, 32, 64]


def test_a_kill_while_files_are_moved_into_place_loses_none(finished, monkeypatch):
    with monkeypatch.context() as patch:
        moves = iter([shutil.move, shutil.move, lambda *_: kill(None)])
        patch.setattr(shutil, "move", lambda *files: next(moves)(*files))
        with pytest.raises(Killed):
            run(DRIVING, "resume=true", "train.rounds=5")
    with locked_folder(Path("out")):
        assert load_run("out", checkpoint="last").round == 5
        assert load_run("out").config["train"]["rounds"] == 5
    assert list(Path("out").glob(".hrl*")) == []


def test_own_code_resumes_under_its_command_and_an_own_file_can_ask_for_more_rounds(hrl, capsys):
    Path("mine.py").write_text("from planners import VelocityPlanner")
    Path("conf/experiment").mkdir(parents=True)
    text = "# @package _global_\ndefaults: [smoke]\nplanner: {_target_: mine.VelocityPlanner}\n"
    line = DRIVING.replace("=smoke", "=own").replace("train.rounds=4", "--config-dir=conf")
    for rounds in (1, 2):
        Path("conf/experiment/own.yaml").write_text(f"{text}train: {{rounds: {rounds}}}")
        hrl(f"{line} resume=true")
        assert load_run("out", checkpoint="last", trust=True).round == rounds


def test_a_run_on_a_frozen_reward_resumes_without_the_run_that_gave_it(hrl, smoke_run, capsys):
    shutil.copytree(smoke_run, "source")
    line = DRIVING.replace("discriminator.steps=2", "discriminator=frozen discriminator.run=source")
    hrl(f"{line} train.rounds=1")
    hrl(f"{DRIVING} train.rounds=0 test=false seed=1", out="other")
    assert run(line, "resume=true", "discriminator.run=other") == 1
    assert "leave discriminator.run out" in capsys.readouterr().err
    shutil.move("source", "moved")
    hrl(f"{line} resume=true train.rounds=1 discriminator.run=moved")
    shutil.rmtree("moved")
    line = line.replace("=source", "=moved")
    hrl(f"{line} resume=true")
    ours, theirs = (load_run(one).discriminator.state_dict() for one in ("out", smoke_run))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize(
    "experiment", ["doors", "pong_pixels env.size=16 env.workers=0 cloning.steps=1"]
)
def test_another_env_trains_on_with_its_networks_and_buffers(hrl, experiment):
    sizes = (
        "env.demo_episodes=2 env.val_episodes=1 env.test_episodes=1 env.num_envs=2 env.max_ticks=9"
    )
    line = f"train experiment={experiment} {SMALL} {sizes}"
    hrl(f"{line} train.rounds=1")
    first = ending("out")
    hrl(f"{line} train.rounds=2 resume=true")
    assert ending("out")[0] != first[0]
    assert pd.read_csv("out/logs/progress.csv")["time/total_timesteps"].tolist()[1:] == [8, 16]


def test_the_number_of_threads_changes_nothing(hrl):
    line = "train experiment=smoke report=false env.num_envs=200 train.rounds=1 cloning.steps=5"
    line += " discriminator.batch_size=1024 train.buffer_size=20000"  # so that threads share a net
    metrics = [hrl(f"{line} train.random_share=0 threads={n}", out=str(n)) for n in (2, 1)]
    two, one = (torch.load(f"{n}/checkpoints/last.pt", weights_only=True) for n in (2, 1))
    for part in "policy", "discriminator":
        torch.testing.assert_close(two[part], one[part], rtol=0, atol=0)
    assert metrics[0] == metrics[1]
