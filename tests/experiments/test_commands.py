import contextlib
import datetime
import errno
import json
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments.cli import main
from experiments.cli.choices import choices
from experiments.console import COMPILING, CompilingLines, RoundLines
from experiments.tasks.driving import selection_score
from hrl import load_run
from hrl.demonstrations import Demonstrations
from hrl.driving.recordings import synthetic_roundabout
from hrl.driving.scoring.metrics import METRICS
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from planners import ActionRepeat
from tests.toys import table_of

TINY = "report=false train.rounds=1 cloning.steps=2 env.num_envs=2 env.max_ticks=12"
TINY_DRIVING = f"{TINY} data.synthetic.recordings=3 data.synthetic.seconds=10"
TINY_GYM = f"{TINY} env.demo_episodes=2 env.val_episodes=1 env.test_episodes=2 learner.n_steps=4"
# These need more than a driving env.
NEED_MORE = ("imitation", "custom", "frozen")


def stored(run, name):
    return yaml.safe_load((Path(run) / name).read_text())


class SlowShield:
    def __init__(self, limit_mps, margin_lat_m):
        self.limit_mps, self.margin_lat_m = limit_mps, margin_lat_m

    def conflicts(self, snapshot, accel, ticks, *, earliest=False):
        too_fast = (accel > 0) & (snapshot.ego_speed[:, None] > self.limit_mps)
        return np.where(too_fast, 0, -1), ticks


def test_a_users_shield_gets_its_own_keys_and_refuses_ours(hrl, capsys):
    target = f"{__name__}.SlowShield"
    assert main(f"train {TINY_DRIVING} planner.shield._target_={target}".split()) == 1
    assert "SlowShield takes no shape" in capsys.readouterr().err
    own = f"planner.shield=null planner.shield={{_target_:{target},limit_mps:2,margin_lat_m:1}}"
    hrl(f"train {TINY_DRIVING} {own}", out="run")
    shield = load_run("run", trust=True).planner._checks.shield
    assert vars(shield) == {"limit_mps": 2, "margin_lat_m": 1}
    assert main(f"train {TINY_DRIVING} planner.shield._target_=math.pi".split()) == 1
    assert "planner.shield: cannot call math.pi" in capsys.readouterr().err


def test_off_a_terminal_a_line_says_how_long_is_left(capsys):
    lines = RoundLines(10, 163, iter([0, 1, 20, 90]).__next__)
    for done, news in (10, "best"), (11, ""), (13, ""):
        lines.after(done, news)
    assert capsys.readouterr().err.splitlines() == [
        "round   10  best  elapsed 0:00:01",
        "round   13  elapsed 0:01:30  remaining 1:15:00",
    ]


def test_a_training_writes_its_files(smoke_run):
    metrics, episodes = stored(smoke_run, "metrics.json"), pd.read_csv(smoke_run / "episodes.csv")
    assert tuple(metrics) == METRICS
    assert " ".join(episodes).startswith("recording track_id outcome ticks other_track_id")
    assert metrics["arrival_rate"] == pytest.approx((episodes.outcome == "arrived").mean())
    assert pd.read_parquet(smoke_run / "trajectories.parquet").episode.nunique() == len(episodes)
    assert stored(smoke_run, "config.yaml")["data"]["test"] == [2]
    log = pd.read_csv(smoke_run / "logs/progress.csv")
    assert log["discriminator/accuracy"].count() == 2
    board = EventAccumulator(str(smoke_run / "logs")).Reload()
    assert [s.value for s in board.Scalars("val/score")] == pytest.approx(list(log["val/score"]))
    best = torch.load(smoke_run / "checkpoints/best.pt", weights_only=True)
    assert best["round"] == 2  # the only one in the last tenth of the rounds
    assert best["validation"]["accel_jsd"] == pytest.approx(log["val/accel_jsd"][2])


def test_evaluating_a_run_takes_its_settings_and_repeats_its_figures(hrl, smoke_run):
    again = hrl(f"evaluate run={smoke_run} report=false")
    assert again == json.loads((smoke_run / "metrics.json").read_text())
    assert stored("out", "config.yaml")["planner"]["shield"]["tail_ticks"] == 12


def test_overrides_apply_over_a_run(hrl, smoke_run):
    overrides = "data.test=[0] env.traffic=replay planner=unshielded report=false"
    hrl(f"evaluate run={smoke_run} {overrides}")
    config = stored("out", "config.yaml")
    assert (config["env"]["traffic"], config["env"]["max_ticks"]) == ("replay", 300)
    assert config["planner"]["shield"] is None
    assert set(pd.read_csv("out/episodes.csv").recording) == {0}


def test_the_same_seed_gives_the_same_run_and_a_sweep_a_folder_for_each_job(hrl):
    hrl(f"train --multirun {TINY_DRIVING} seed=0,0,1")
    first, again, other = (
        torch.nn.utils.parameters_to_vector(
            load_run(f"out/{n}", checkpoint="last").policy.parameters()
        )
        for n in range(3)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    hrl("evaluate --multirun run=out/0,out/2 report=false", out="again")
    assert [stored(f"again/{n}", "config.yaml")["seed"] for n in range(2)] == [0, 1]


@pytest.mark.parametrize(
    "name", [n for n in choices("discriminator") if not n.startswith(NEED_MORE)]
)
def test_every_discriminator_trains(hrl, name):
    assert hrl(f"train {TINY_DRIVING} discriminator={name}")["episodes"] == 4


@pytest.mark.parametrize(
    "name",
    [n for n in choices("policy") if "network" not in n and n not in ("hold", "lane_follower")],
)
def test_every_rule_drives(hrl, name):
    assert hrl(f"evaluate experiment=smoke policy={name} report=false")["distance_m"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train data.path=nowhere", "no file or folder"),
        ("train data.path=bad data.test=[1]", "lacks the column x"),
        ("train data.path=bad/fine data.map=none.osm", "cannot read the map"),
        ("train learner.gama=0.9", "gama"),
        ("train learner.gamma=high", "'high'"),
        ("train learner.gamma=1.5", "learner: gamma must be between 0 and 1, got 1.5"),
        ("train planner.ticks=0", "duration in ticks must be a whole number of at least 1, got 0"),
        ("train planner.shield.shape=oval", "planner.shield: shape must be one of"),
        ("train env.traffic=kind", "traffic must be one of reactive, replay"),
        ("train data.train=[]", "data.train is empty"),
        ("train data.train=[0,1] data.test=[1]", "recording 1 of synthetic is in both"),
        ("train experiment=shale", "Available options"),
        ("train experiment=smoke discriminator.steps=0", "discriminator: steps must be"),
        ("train experiment=smoke cloning.steps=-1", "cloning: steps must be"),
        ("train train.rounds=-1", "train.rounds must be"),
        (
            "train env.select.arrival_rate=nan",
            "select.arrival_rate must be a finite number, got nan",
        ),
        ("train train.buffer_size=10000000000", "train: buffer_size=10000000000 would need"),
        ("train env.max_ticks=1000000000", "max_ticks"),
        ("train policy=cruise", "a rule cannot be trained"),
        ("train device=abacus", "device 'abacus' is not available"),
        ("train experiment=gym", "env.id"),
        ("train experiment=gym env.id=Nothing-v0", "cannot make the env Nothing-v0"),
        ("train experiment=gym env.id=CartPole-v1", "has no expert"),
        ("train experiment=mountain_car +discriminator.net.hiden=[8]", "has no setting hiden"),
        ("train experiment=gym env.id=CartPole-v1 env.expert=my.Expert", "env.expert={_target_:"),
        ("train experiment=gym env.expert._target_=my.Expert", "'env.expert={_target_:"),
        ("train experiment=mountain_car planner=shielded", "start from experiment=gym"),
        ("train env=atari env.workers=0", "start from experiment=atari"),
        ("train experiment=steering_flat learner=sac data.synthetic.seconds=30", "policy=network"),
        ("train experiment=smoke planner._target_=no.Such", "cannot import no.Such"),
        ("train experiment=smoke demos=bad", "no state.json"),
        ("train experiment=gym env.id=Pendulum-v1", "with planner=flat"),
        ("report runs=[läufe/a,b]", """'runs=["läufe/a","b"]'"""),
        ("report runs=[my runs/a]", "the shell has split it"),
        ("inspect demos=bad", "no state.json"),
        ("export", "say which run"),
        ("train data.test=[1", "data.test=[1"),
        ("train out=bad", "not an empty folder"),
        ("train experiment=smoke planner=flat learner=dqn", "expected Discrete choices, got Box"),
        ("evaluate run=bad experiment=smoke", "not both"),
        ("bench bench.parts=[speed]", "each of bench.parts must be one of"),
        ("bench imitation_python=nowhere/python", "there is no program nowhere/python"),
        ("bench experiment=smoke env=shared_driving", "one agent in each scene"),
        ("train planner.guarantee.reaction_s=1", "below one that is null"),
        ("train planner=shielded planner.foresight={horizon_s:1}", "below one that is null"),
        ("evaluate", "say what to evaluate"),
        ("evaluate run=bad", "is not a run"),
        ("evaluate experiment=mountain_car policy=cruise", "driving env"),
        ("demos experiment=mountain_car model=none.zip", "cannot load"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(line, message, hrl, tmp_path, capsys):
    (tmp_path / "bad/fine").mkdir(parents=True)
    (tmp_path / "bad/fine/0.csv").write_text("track_id,frame_id,x,y,vx,vy,psi_rad,length,width")
    for number in range(2):
        (tmp_path / f"bad/vehicle_tracks_00{number}.csv").write_text("track_id,frame_id\n1,1\n")
    assert main(line.split()) == 1
    (said,) = (one for one in capsys.readouterr().err.splitlines() if "Compiling" not in one)
    assert message in said
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_a_missing_extra_names_its_install_command(tmp_path):
    lines = ["experiment=highway", "experiment=pong", "experiment=smoke discriminator=imitation"]
    code = (
        "import sys; sys.modules.update(highway_env=None, ale_py=None, imitation=None); "
        f"from experiments.cli import main; print([main(['train', *n.split()]) for n in {lines}])"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.endswith("[1, 1, 1]\n")
    for extra in "highway", "atari", "imitation":
        assert f"pip install '.[{extra}]'" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("name", ["2024_02", "1.10", "True", "a b=c"])
def test_a_path_stays_as_it_was_typed(hrl, name):
    Path(name, name).mkdir(parents=True)
    table_of(synthetic_roundabout(0, 10)).to_csv(f"{name}/{name}/vehicle_tracks_000.csv")
    with contextlib.chdir(name):
        rule = ["evaluate", "policy=cruise", "report=false", "env.max_ticks=1"]
        assert main([*rule, f"data.path={name}", "out=first"]) == 0
        if " " not in name:
            assert main([*rule, f"data.path=[{name}]", "out=in_a_list"]) == 0
            assert main([*rule, "-m", f"data.path={name},{name}", "out=in_a_sweep"]) == 0
    shutil.move(name, "old")
    assert main([*rule, "experiment=smoke", f"out={name}"]) == 0
    assert main(["report", f"runs={name}", "out=compared"]) == 0
    assert Path(name, "metrics.json").exists()


def test_numbers_in_a_networks_settings_stay_numbers(capsys):
    line = "train discriminator=imitation +discriminator.net={hid_sizes:[8,8]} --cfg job"
    assert main(line.split()) == 0
    assert yaml.safe_load(capsys.readouterr().out)["discriminator"]["net"]["hid_sizes"] == [8, 8]


def test_commands_that_start_in_one_second_get_a_folder_each(hrl, monkeypatch):
    stopped = types.SimpleNamespace(now=lambda: datetime.datetime(2030, 1, 1))
    monkeypatch.setattr("hydra.core.utils.datetime", stopped)
    line = "evaluate experiment=smoke policy=cruise report=false env.max_ticks=1"
    for more in ("", "", "-m seed=0", "-m seed=0"):
        assert main(f"{line} {more}".split()) == 0
    assert len(list(Path("runs").glob("evaluate-20300101-000000*"))) == 4


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("evaluate", "trajectories.parquet"),
        ("evaluate", "episodes.csv"),
        ("evaluate", "report.html"),
        ("audit audit.episodes=2 audit.search_ticks=0", "audit.json"),
    ],
)
def test_a_failed_write_names_its_file_and_can_be_tried_again(
    hrl, smoke_run, monkeypatch, capsys, command, file
):
    def full(partial, target):
        if target.name == file:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return partial.rename(target)

    line = f"{command} run={smoke_run} env.max_ticks=5 report={file == 'report.html'}"
    with monkeypatch.context() as disk:
        disk.setattr(Path, "replace", full)
        assert main([*line.split(), "out=out"]) == 1
    assert f"cannot write {Path('out', file).absolute()}: No space" in capsys.readouterr().err
    hrl(line)
    assert Path("out", file).exists()


def test_a_checkpoint_without_an_rwse_is_not_taken_for_a_perfect_one():
    weights = {"arrival_rate": 1, "rwse_10s_m": -0.02}
    far_off = {"arrival_rate": 0.0, "rwse_10s_m": 50.0}
    undefined = [{"arrival_rate": rate, "rwse_10s_m": None} for rate in (0.0, 0.5)]
    worse, bad, best = (selection_score(one, weights) for one in (*undefined, far_off))
    assert worse < bad < best == -1


def test_the_usage_lists_the_commands(capsys):
    assert main(["--help"]) == 0
    assert "evaluate" in capsys.readouterr().out
    assert main(["trian"]) == 2


def test_a_runs_controller_drives_as_the_run_was_tested(smoke_run):
    run = load_run(smoke_run)
    env = run.make_env()
    controller = run.controller(env)
    for ego, row in pd.read_csv(smoke_run / "episodes.csv").iterrows():
        (obs, info), ticks = env.reset(options={"ego": ego}), 0
        controller.reset()
        while "outcome" not in info:
            (obs, *_, info), ticks = env.step(controller(obs)), ticks + 1
        assert (info["outcome"], ticks) == (row.outcome, row.ticks)
    with pytest.raises(InputError, match="expected a TrafficSnapshot"):
        run.controller()(obs)


def test_a_run_opens_without_hydra(smoke_run):
    code = (
        "import sys; sys.modules['hydra'] = None; from hrl import load_run; "
        f"print(load_run({str(smoke_run)!r}).planner.option_names[0])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == "-1.6 m/s² in 0.5 s\n"
    )


def test_a_damaged_newer_or_mismatched_run_is_refused(hrl, capsys):
    hrl(f"train {TINY_DRIVING}")
    assert main(["evaluate", "run=out", "policy.hidden=[8]"]) == 1
    assert "does not fit these settings" in capsys.readouterr().err
    Path("out/checkpoints/best.pt").write_bytes(b"torn")
    with pytest.raises(InputError, match=r"best\.pt is damaged"):
        load_run("out")
    Path("out/run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="got 99; upgrade"):
        load_run("out", checkpoint="last")


def test_demonstrations_from_a_rule_train_a_run_which_makes_demonstrations(hrl, capsys):
    hrl("demos experiment=smoke policy=shielded_cruise", out="by_rule")
    hrl("train experiment=smoke demos=by_rule train.rounds=1 test=false", out="run")
    hrl("demos run=run", out="by_run")
    env = load_run("run").make_env()
    for folder in "by_rule", "by_run":
        assert len(Demonstrations.load(folder, env.observation_space, env.action_space)) == 13
    assert main(["train", "experiment=mountain_car", "demos=by_rule"]) == 1
    assert "expected demonstrations with the env's observation space" in capsys.readouterr().err


@pytest.mark.parametrize(("algorithm", "flat"), [(PPO, True), (DQN, True), (MaskablePPO, False)])
def test_demonstrations_from_a_saved_sb3_model(hrl, algorithm, flat):
    low_level = gym.make("CartPole-v1")
    env = low_level if flat else OptionsWrapper(low_level, ActionRepeat(low_level.action_space))
    model = algorithm("MlpPolicy" if flat else "MultiInputPolicy", env, seed=0, device="cpu")
    model.save("model.zip")
    cart = "experiment=gym env.id=CartPole-v1 env.num_envs=2 env.max_ticks=12"
    hrl(f"demos {cart} env.demo_episodes=2 model=model.zip", out="demos")
    shown = Demonstrations.load("demos", low_level.observation_space, low_level.action_space)
    obs, acts = shown.trajectories[0].obs[:-1], shown.trajectories[0].acts
    if not flat:
        obs, acts = {"obs": obs[::4], "mask": np.ones((len(obs[::4]), 2))}, acts[::4]
    np.testing.assert_array_equal(model.predict(obs, deterministic=True)[0], acts)
    returns = [len(trajectory) for trajectory in shown.trajectories]
    training = TINY_GYM.replace("env.demo_episodes=2", "demos=demos")
    assert hrl(f"train {cart} {training}")["expert_return_mean"] == np.mean(returns)


def test_a_long_compilation_says_how_far_it_has_come(capsys):
    now = [0]
    lines = CompilingLines(lambda: now[0])
    for begun, now[0] in enumerate([1, 2, 5, 7, 8, 13]):
        lines(begun)
    said = capsys.readouterr().err.splitlines()
    assert said == [COMPILING, "Compiling function 4", "Compiling function 6"]
