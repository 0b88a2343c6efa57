"""What earlier releases have stored opens and resumes, with its own settings."""

import dataclasses
import json
import re
import shutil
from importlib.resources import files
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import yaml

from discriminators import Constant
from experiments.cli import main
from experiments.config.allowed import Permit
from experiments.config.instantiate import build
from experiments.config.keys import INCIDENTAL, is_under, leaves, put
from experiments.config.schema import SCHEMAS, Config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.runs.checkpoints import read_checkpoint, save_checkpoint
from experiments.runs.files import read_run
from experiments.runs.migrations import EXPORT, RUN
from hrl import load_run
from hrl.demonstrations import Demonstrations
from hrl.runtime.state import capture, revive
from planners import Shield, VelocityPlanner
from tests import make_stored_runs
from tests.stored_search import stored_search

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMATS = sorted(FIXTURES.glob("format_*.zip"))
RUNS = sorted(FIXTURES.glob("runs_*/*.zip"))
EXPERIMENTS = Path(str(files("hrl.conf"))).glob("experiment/*.yaml")


def unpacked(archive):
    """The command that made the folder `run`."""
    if archive.stem == "highway":
        pytest.importorskip("highway_env", reason="needs the extra `highway`")
    shutil.unpack_archive(archive)
    return Path("command.txt").read_text()


def settings_of(folder):
    return {k: v for k, v in leaves(read_run(Path(folder)).config) if not is_under(k, INCIDENTAL)}


def weights_of(state):
    return torch.cat([one.flatten() for name, one in revive(state).items() if "weight" in name])


def stored_names(node, path=""):
    """The names of a checkpoint's parts, without the contents of arrays, lists and generators."""
    kind = node.get("__kind__") if isinstance(node, dict) else "leaf"
    if kind not in (None, "object") or path.endswith(("validation", "optimizer", ".states")):
        return {path}
    return {name for key, part in node.items() for name in stored_names(part, f"{path}.{key}")}


@pytest.mark.parametrize("archive", FORMATS + RUNS, ids=lambda f: f"{f.parent.name}/{f.stem}")
def test_a_stored_run_gives_its_figures_and_trains_on(hrl, archive):
    unpacked(archive)
    stored, first = json.loads(Path("run/metrics.json").read_text()), load_run("run")
    assert isinstance(first.discriminator, Constant) or first.discriminator.state_dict()
    again = hrl("evaluate run=run report=false", out="evaluated")
    known = {key: value for key, value in stored.items() if value is not None}
    assert {key: again[key] for key in known} == pytest.approx(known, rel=1e-3)

    then, settings = read_checkpoint(Path("run"), f"round_{1:07}"), settings_of("run")
    hrl("train resume=true train.rounds=2", out="run")
    now = read_checkpoint(Path("run"), f"round_{2:07}")
    assert settings_of("run") == settings | {"train.rounds": 2}
    assert stored_names(then) == stored_names(now)
    before, after = (weights_of(one["weights"]["last"]["policy"]) for one in (then, now))
    moved = (after - before).abs()
    assert moved.max() > 0
    assert moved.median() < 0.03  # by a few steps, so it is the same network
    assert pd.read_csv("run/logs/progress.csv")["val/episodes"].count() == 3


@pytest.mark.parametrize("archive", [FORMATS[0], FORMATS[-1]], ids=lambda file: file.stem)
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


@pytest.mark.parametrize("name", [file.stem for file in sorted(EXPERIMENTS)])
def test_every_experiment_trains_at_the_size_that_a_release_stores(hrl, name):
    if name == "highway":
        pytest.importorskip("highway_env", reason="needs the extra `highway`")
    hrl(f"{make_stored_runs.command(name)} test=false")
    assert read_checkpoint(Path("out"), "last")["round"] == 1


def fits(node, schema):
    """Whether plain config data has exactly the keys of a schema, also in its nested parts."""
    fields = dataclasses.fields(schema)
    return node.keys() == {field.name for field in fields} and all(
        fits(node[field.name], nested)
        for field in fields
        for nested in (field.default, field.default_factory, *get_args(field.type))
        if dataclasses.is_dataclass(nested) and nested is not FrozenConfig and node[field.name]
    )


def test_a_migration_gives_every_stored_run_each_key_of_today(tmp_path):
    for archive in FORMATS + RUNS:
        shutil.unpack_archive(archive, folder := tmp_path / archive.parent.name / archive.stem)
        config = read_run(folder / "run").config
        assert fits(config, Config), archive
        for group in ("env", "planner", "policy", "learner", "discriminator"):
            if (node := config[group]) != {"_target_": None}:
                assert any(fits(node, one) for one in SCHEMAS.values()), (archive, group)


def test_an_old_run_groups_with_its_equal_of_today(hrl):
    command = unpacked(FIXTURES / "runs_1/mountain_car.zip")
    as_then = "strict_demos=false clip_demos=false env.select_by_return=true env.use_masks=false"
    hrl(f"{command} {as_then} seed=1", out="new")
    hrl("report runs=[run,new]", out="compared")
    assert pd.read_csv("compared/summary.csv").query("metric == 'episodes'").runs.tolist() == [2]


def store_setting(key, value):
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    put(config, key, value)
    Path("run/config.yaml").write_text(yaml.safe_dump(config))


def test_a_run_keeps_its_settings_where_defaults_have_changed(hrl, capsys):
    command = unpacked(FIXTURES / "format_6.zip")
    store_setting("reward.per_tick", -9.0)
    before = settings_of("run")
    hrl(f"{command.replace('train.rounds=1', '')} resume=true", out="run")
    assert "The run keeps its own settings" in capsys.readouterr().err
    assert (settings_of("run"), load_run("run", checkpoint="last").round) == (before, 1)


@pytest.mark.parametrize(
    ("release", "typed", "message"),
    [
        (1, "seed=3", "seed was 0 and is 3"),
        (1, "experiment=shail", "Leave experiment= out"),
        (1, "learner=dqn", "with learner=dqn: learner._target_ was hrl.learners.OptionsPPO"),
        (2, "planner=unshielded", "with planner=unshielded: planner.shield._target_ was"),
    ],
)
def test_a_stored_run_refuses_other_settings(hrl, capsys, release, typed, message):
    unpacked(FIXTURES / f"runs_{release}/shail.zip")
    assert main(["train", typed, "resume=true", "out=run"]) == 1
    assert message in capsys.readouterr().err


def test_an_option_that_changes_nothing_need_not_have_the_name_that_it_had(hrl):
    command = unpacked(FIXTURES / "runs_2/shail_gail.zip")
    assert read_run(Path("run")).header["options"]["learner"] == "ppo_driving"
    assert hrl(f"{command} learner=ppo resume=true", out="run")


def test_a_search_of_an_experiment_that_was_renamed_goes_on_under_the_new_name(hrl):
    line = " ".join(stored_search("nested", "seed=0")).replace("=nested", "=doors")
    hrl(f"{line} search.trials=2")
    assert settings_of("out/1") == settings_of("out/0") | {"seed": 1}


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


def test_cloning_without_labels_stops_and_names_what_works(hrl, capsys):
    own = f"planner=custom planner._target_={__name__}.WithoutLabels discriminator=gail"
    line = f"{make_stored_runs.command('smoke')} {own} test=false"
    assert main([*line.split(), "out=out"]) == 1
    hrl(f"{line} {capsys.readouterr().err.rpartition('cloning, give ')[2]}")


class WithoutLabels:
    """A planner with the methods that every planner needs, and no others."""

    def __init__(self):
        inner = VelocityPlanner()
        for name in "option_names", "fallback", "feasible", "start", "act", "status":
            setattr(self, name, getattr(inner, name))


class OfRelease1(VelocityPlanner):
    """Its constructor names the keys that the speed planner had then."""

    def __init__(self, targets_mps, ticks, relative, shield, fallback):
        super().__init__(targets_mps, ticks, relative=relative, shield=shield, fallback=fallback)


class Wide(Shield):
    def __init__(self, tail_ticks):
        super().__init__(margin_lat_m=1, tail_ticks=tail_ticks)


def test_a_stored_runs_own_planner_does_without_the_keys_that_it_never_got(hrl, capsys):
    unpacked(FIXTURES / "runs_1/shail.zip")
    store_setting("planner._target_", f"{__name__}.OfRelease1")
    assert hrl("train resume=true train.rounds=2 trust=true", out="run")["episodes"]
    assert type(load_run("run", trust=True).planner) is OfRelease1
    assert main(["evaluate", "run=run", "trust=true", "planner.rules=[math.isnan]"]) == 1
    assert "OfRelease1 takes no rules" in capsys.readouterr().err


@pytest.mark.parametrize(("release", "full_stop"), [(1, False), (2, True)])
def test_a_stored_runs_own_shield_keeps_its_tail(hrl, release, full_stop):
    unpacked(FIXTURES / f"runs_{release}/shail.zip")
    store_setting("planner.shield._target_", f"{__name__}.Wide")
    shield = load_run("run", trust=True).planner._checks.shield
    assert (type(shield), shield.margin_lat_m, shield.full_stop) == (Wide, 1, full_stop)


def test_a_new_commands_own_class_gets_every_key_or_is_told_what_works(hrl, capsys):
    line = "evaluate experiment=smoke policy=shielded_cruise env.max_ticks=1 report=false"
    assert main([*line.split(), f"planner.shield._target_={__name__}.Wide"]) == 1
    advice = re.search("takes no shape, .* With (.*) it gets only", capsys.readouterr().err)[1]
    assert hrl(f"{line} {advice} +planner.shield.tail_ticks=3")["episodes"]


@pytest.mark.parametrize("override", ["planner.guarantee={}", "planner.guarantee.reaction_s=1"])
def test_a_guarantee_is_not_asked_for_in_vain(hrl, capsys, override):
    assert main(["train", "experiment=smoke", override]) == 1
    assert "needs planner=guaranteed" in capsys.readouterr().err


def test_an_export_of_release_2_clips_its_features_and_keeps_its_shields_tail():
    fixed = {"_target_": "planners.driving.shields.constant_speed.with_fixed_tail"}
    shield = fixed | {"shield": {"_target_": f"{__name__}.Wide", "tail_ticks": 3}}
    observer = {"_target_": "hrl.driving.Observer", "radius_m": 50, "features": ["own.gap"]}
    planner = {"_target_": "planners.VelocityPlanner", "shield": shield}
    stored = {"planner": planner, "observer": observer, "outputs": {"choice": {}}}
    export = EXPORT.upgrade(stored, 1)
    assert export["observer"]["clip_features"] is True
    assert build(export["planner"]["shield"], "shield", Permit(trust=True)).full_stop is False


def test_a_checkpoints_large_arrays_are_stored_with_zstd(tmp_path):
    values = np.arange(2**19, dtype=np.float32) % 7
    save_checkpoint(tmp_path, "any", {"buffer": capture({"obs": values})})
    stored = torch.load(tmp_path / "checkpoints/any.pt")["buffer"]["obs"]
    assert len(stored["data"]) < 2**16
    assert stored["bytes_before_zstd"] == 2**21
    assert pa.decompress(stored["data"].numpy(), 2**21, "zstd").to_pybytes() == values.tobytes()
    assert np.array_equal(revive(read_checkpoint(tmp_path, "any"))["buffer"]["obs"], values)


@pytest.mark.parametrize(
    ("file", "scenarios"), [("scenario_0a1e.parquet", False), ("vehicle_tracks_000.csv", True)]
)
def test_an_old_run_on_argoverse_keeps_the_reader_that_it_had(hrl, file, scenarios):
    unpacked(FIXTURES / "format_6.zip")
    header = json.loads(Path("run/run.json").read_text())
    header["data"]["test"] = [{"file": file}]
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    data = RUN.upgrade({"header": header, "config": config}, 6)["config"]["data"]
    assert (data["scenarios"], data["whole_tracks"], data["lights"]) == (scenarios, True, False)
