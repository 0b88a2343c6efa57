"""What earlier releases have stored opens, groups and resumes, with its own settings."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import yaml
from torch.nn.utils import parameters_to_vector

from discriminators import Constant
from experiments import load_run
from experiments.cli import main
from experiments.config.keys import leaves
from experiments.config.schema import parse_config
from experiments.experiment import Experiment
from experiments.runs.checkpoints import read_checkpoint, save_checkpoint
from experiments.runs.files import read_run
from experiments.runs.migrations import RUN
from hrl.demonstrations import Demonstrations
from hrl.runtime.state import capture, revive
from planners import Shield, VelocityPlanner

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMATS = sorted(FIXTURES.glob("format_*.zip"))
RUNS = sorted(FIXTURES.glob("runs_*/*.zip"))
WITH_GAIL = (
    "env=driving learner=ppo_driving discriminator=gail_driving train.keep_best_from=0 "
    "reward.env_weight=1 reward.per_tick=-0.25 train.past_share=0"
)
PONG_1 = (
    "env.ram_bytes=null cloning.prioritized=false cloning.learning_rate=2e-3 "
    "learner.learning_rate=2e-3 env.ram_bits=null env.stack=null planner=macros"
)


def unpacked(archive):
    """The command that made the folder `run`."""
    if archive.stem == "highway":
        pytest.importorskip("highway_env", reason="needs the extra `highway`")
    shutil.unpack_archive(archive)
    return Path("command.txt").read_text()


def as_in_release_2(command, config):
    """The command that makes such a run today, where the experiment has changed since 1.1.0."""
    command = command.replace("experiment=hail", "experiment=shail_gail planner=unshielded")
    command = command.replace("experiment=bc", "experiment=shail_gail")
    command += f" strict_demos=false clip_demos={config['clip_demos']}"
    if select := config["env"].get("select"):
        command += " data.parked_egos=true data.strict=false"
        command += "".join(f" ++env.select.{name}={weight}" for name, weight in select.items())
        command += " ~env.select.rwse_10s_all_m" * ("rwse_10s_all_m" not in select)
    else:
        command += f" env.select_by_return={config['env']['select_by_return']}"
        command += " env.use_masks=false" * ("use_masks" in config["env"])
    if "shail_paper" in command:
        command += f" planner.shield.tail_ticks={config['planner']['shield']['tail_ticks']}"
    return command + " train.past_share=0" * ("experiment=control" in command)


def as_in_release_1(command, config):
    """The command that makes such a run today, where the experiment has changed since 1.0.0."""
    if "targets_mps" in config["planner"]:
        if not config["planner"]["foresight"]:
            command += " planner.foresight=null"
        if (shield := config["planner"]["shield"]) and not shield["full_stop"]:
            command += f" planner.shield={{full_stop:false,tail_ticks:{shield['tail_ticks']}}}"
    if "highway" in command:
        command += " +env.expert.planner.shield.full_stop=false"
    if config["discriminator"]["_target_"] != "discriminators.Gail":
        return command
    if "game" in config["env"]:
        return f"{command} env.sticky=null {PONG_1 * ('experiment=pong ' in command)}"
    command = command.replace("experiment=shail ", "experiment=shail_gail ")
    return f"{command} {WITH_GAIL}" if "experiment=smoke" in command else command


def stored_names(node, path=""):
    """The names of a checkpoint's parts, without the contents of arrays, lists and generators."""
    kind = node.get("__kind__") if isinstance(node, dict) else "leaf"
    if kind not in (None, "object") or path.endswith(("validation", "optimizer", ".states")):
        return {path}
    return {name for key, part in node.items() for name in stored_names(part, f"{path}.{key}")}


@pytest.mark.parametrize("archive", FORMATS + RUNS, ids=lambda f: f"{f.parent.name}/{f.stem}")
def test_a_stored_run_gives_its_figures_groups_with_its_equals_and_trains_on(hrl, archive):
    command, stored = unpacked(archive), json.loads(Path("run/metrics.json").read_text())
    old = read_run(Path("run")).config
    reward = load_run("run").discriminator
    assert isinstance(reward, Constant) or reward.state_dict()
    again = hrl("evaluate run=run report=false", out="evaluated")
    known = {key: value for key, value in stored.items() if value is not None}
    assert {key: again[key] for key in known} == pytest.approx(known, rel=1e-3)

    today = command if archive.parent.name == "runs_2" else as_in_release_1(command, old)
    hrl(f"{command if archive == FORMATS[-1] else as_in_release_2(today, old)} seed=1", out="new")
    assert dict(leaves(old)).keys() == dict(leaves(read_run(Path("new")).config)).keys()
    then, now = (read_checkpoint(Path(n), f"round_{1:07}") for n in ("run", "new"))
    assert stored_names(then) == stored_names(now)
    hrl("report runs=[run,new]", out="compared")
    assert pd.read_csv("compared/summary.csv").query("metric == 'episodes'").runs.tolist() == [2]

    first = load_run("run", checkpoint="last")
    hrl(f"{command} resume=true train.rounds=2", out="run")
    resumed = load_run("run", checkpoint="last")
    assert resumed.round == 2
    before, after = (parameters_to_vector(one.policy.parameters()) for one in (first, resumed))
    moved = (after - before).abs()
    assert moved.max() > 0
    assert moved.median() < 0.03  # by a few steps, so it is the same network
    assert pd.read_csv("run/logs/progress.csv")["val/episodes"].count() == 3


@pytest.mark.parametrize("archive", FORMATS, ids=lambda file: file.stem)
def test_stored_demonstrations_open(hrl, archive):
    unpacked(archive)
    env = load_run("run").make_env()
    shown = Demonstrations.load("demos", env.observation_space, env.action_space)
    assert (len(shown), len(shown.transitions.obs)) == (4, 80)


def test_a_training_that_starts_from_an_old_run_has_todays_rules(hrl):
    unpacked(FIXTURES / "format_6.zip")
    hrl("train init=run train.rounds=0 test=false")
    config = read_run(Path("out")).config
    assert (config["data"]["parked_egos"], config["data"]["strict"]) == (False, True)
    assert (config["strict_demos"], config["clip_demos"]) == (True, True)
    assert "accel_jsd" not in config["env"]["select"]


def test_there_is_a_fixture_for_the_present_format():
    assert FORMATS[-1].stem == f"format_{RUN.version}"


def test_every_experiment_has_a_stored_run_and_so_is_trained_above():
    experiments = {file.stem for file in Path(str(files("hrl.conf"))).glob("experiment/*.yaml")}
    assert "shail" in experiments
    assert experiments <= {archive.stem for archive in RUNS}, "see tests/make_stored_runs.py"


@pytest.fixture
def later_defaults(tmp_path, monkeypatch):
    """Makes the commands use a copy of the config groups in which some defaults have changed."""
    conf = shutil.copytree(Path(str(files("hrl.conf"))), tmp_path / "later_conf")
    for name, old, new in [
        ("config.yaml", "per_tick: -0.25", "per_tick: -9"),
        ("experiment/shail.yaml", "discriminator: airl_endings", "discriminator: wasserstein"),
        ("experiment/smoke.yaml", "validate_every: 1", "validate_every: 7"),
        ("experiment/smoke.yaml", "rounds: 2", "rounds: 5"),
    ]:
        text = (conf / name).read_text()
        assert old in text
        (conf / name).write_text(text.replace(old, new))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("experiments.cli.launch._CONFIG_PACKAGE", "pkg://later_conf")


@pytest.mark.parametrize("archive", FORMATS, ids=lambda file: file.stem)
def test_a_run_keeps_its_settings_where_defaults_have_changed(hrl, archive, later_defaults, capsys):
    command, before = unpacked(archive), yaml.safe_load(Path("run/config.yaml").read_text())
    hrl(f"{command.replace('train.rounds=1', '')} resume=true", out="run")
    assert "The run keeps its own settings" in capsys.readouterr().err
    assert load_run("run", checkpoint="last").round == 1
    hrl(f"{command} resume=true train.rounds=2", out="run")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert (config["reward"], config["train"]["validate_every"]) == (before["reward"], 1)
    assert before["discriminator"].items() <= config["discriminator"].items()


@pytest.mark.parametrize(
    ("name", "other", "message"),
    [
        ("shail", "seed=3", "seed was 0 and is 3"),
        ("shail", "experiment=hail", "experiment=hail makes it None"),
        ("hail", "experiment=shail", "experiment=shail makes it planners.Shield"),
        ("shail", "planner=paper", "planner.fallback was evade, and planner=paper makes it 0"),
        ("shail", "learner=dqn", "learner=dqn makes it hrl.learners.OptionsDQN"),
    ],
)
def test_a_run_of_release_1_refuses_another_command(hrl, capsys, name, other, message):
    command = unpacked(FIXTURES / f"runs_1/{name}.zip")
    assert main([*command.split(), other, "resume=true", "out=run"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("group", "schema"), [("data", None), ("env", "atari")])
def test_a_config_option_written_for_release_1_lacks_no_key(hrl, capsys, group, schema):
    unpacked(FIXTURES / "runs_1/pong.zip")
    option = {"defaults": [f"/{schema}_schema@_here_", "_self_"]} if schema else {}
    option |= yaml.safe_load(Path("run/config.yaml").read_text())[group]
    Path("own", group).mkdir(parents=True)
    Path("own", group, "mine.yaml").write_text(yaml.safe_dump(option))
    assert main(["train", "--config-dir=own", f"{group}=mine", "--cfg", "job"]) == 0
    assert "???" not in capsys.readouterr().out


def test_a_root_config_written_for_release_1_gets_the_datas_defaults(hrl, capsys):
    Path("own").mkdir()
    Path("own/root.yaml").write_text("defaults: [config_schema, {data: recordings}, _self_]")
    assert main(["train", "--config-dir=own", "--config-name=root", "--cfg", "job"]) == 0
    data = yaml.safe_load(capsys.readouterr().out)["data"]
    assert data["path"] is None
    assert data["synthetic"] == {"seed": 0, "recordings": 6, "seconds": 300}


def test_a_run_of_release_1_on_levelx_keeps_its_folder_as_one_location():
    def by_site(*names):
        header = {"data": {"train": [{"file": name} for name in names]}}
        config = {"env": {}, "data": {}, "video": {"episodes": None}}
        run = RUN.upgrade({"header": header, "config": config}, 1)
        return run["config"]["data"]["by_site"]

    assert by_site("vehicle_tracks_000.csv")
    assert not by_site("00_tracks.csv", "00_recordingMeta.csv")


@pytest.mark.parametrize("key", ["env", "data", "learner", "forecast"])
def test_a_config_that_lacks_a_part_gets_one_message(hrl, capsys, key):
    command = unpacked(FORMATS[-1])
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    del config[key]
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    for line in ("evaluate run=run", f"{command} resume=true out=run"):
        assert main(line.split()) == 1
        assert f"is damaged: it lacks '{key}'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "setting",
    [
        "discriminator.action_noise=1",
        "policy.memory=4",
        f"planner=custom planner._target_={__name__}.WithoutLabels cloning.lasting_weight=0",
    ],
)
def test_a_command_that_airl_cannot_serve_stops_and_names_gail(hrl, capsys, setting):
    assert main(f"train experiment=smoke cloning.steps=0 {setting} out=out".split()) == 1
    assert "discriminator=gail" in capsys.readouterr().err
    assert not Path("out/run.json").exists()


class WithoutLabels:
    """A planner with the methods that every planner needs, and no others."""

    def __init__(self):
        inner = VelocityPlanner()
        for name in "option_names", "fallback", "feasible", "start", "act", "status":
            setattr(self, name, getattr(inner, name))


class OfRelease1(VelocityPlanner):
    """Its constructor names the keys that `planner=relative` had then."""

    def __init__(self, targets_mps, ticks, relative, shield, fallback):
        super().__init__(targets_mps, ticks, relative=relative, shield=shield, fallback=fallback)


def test_a_planner_of_release_1_is_not_given_later_keys_unless_they_are_set(hrl, capsys):
    line = (
        f"evaluate experiment=smoke policy=shielded_cruise planner._target_={__name__}.OfRelease1"
    )
    assert hrl(f"{line} report=false")["episodes"]
    assert main([*line.split(), "planner=guaranteed", "out=other"]) == 1
    assert "unexpected keyword argument 'guarantee'" in capsys.readouterr().err


class Wide(Shield):
    def __init__(self):
        super().__init__(margin_lat_m=1)


@pytest.mark.parametrize("full_stop", [False, True])
def test_a_shield_whose_constructor_lacks_full_stop_keeps_that_setting(capsys, full_stop):
    own = f"planner.shield={{_target_:{__name__}.Wide,full_stop:{full_stop}}}"
    assert main(["train", own, "out=unused", "--cfg", "job", "--resolve"]) == 0
    shield = Experiment(parse_config(yaml.safe_load(capsys.readouterr().out))).planner._shield
    assert (type(shield), shield.margin_lat_m, shield.full_stop) == (Wide, 1, full_stop)


@pytest.mark.parametrize("override", ["planner.guarantee={}", "planner.guarantee.reaction_s=1"])
def test_a_guarantee_is_not_asked_for_in_vain(hrl, capsys, override):
    assert main(["train", "experiment=smoke", override]) == 1
    assert "needs planner=guaranteed" in capsys.readouterr().err


def test_a_checkpoints_large_arrays_are_stored_with_zstd(tmp_path):
    values = np.arange(2**19, dtype=np.float32) % 7
    save_checkpoint(tmp_path, "any", {"buffer": capture({"obs": values})})
    stored = torch.load(tmp_path / "checkpoints/any.pt")["buffer"]["obs"]
    assert len(stored["data"]) < 2**16
    assert stored["bytes_before_zstd"] == 2**21
    assert pa.decompress(stored["data"].numpy(), 2**21, "zstd").to_pybytes() == values.tobytes()
    assert np.array_equal(revive(read_checkpoint(tmp_path, "any"))["buffer"]["obs"], values)
