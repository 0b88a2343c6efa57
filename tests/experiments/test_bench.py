"""That the benchmark compares like with like, and says what it has left out. Nothing is timed."""

import json
import statistics
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from experiments.benchmarks import command_times, timing
from experiments.cli import main
from experiments.config.schema import parse_config
from experiments.experiment import Experiment

TINY = (
    "bench experiment=smoke bench.repeats=2 bench.decisions=2 bench.scenes=70 learner.n_steps=4 "
    "discriminator.steps=1 discriminator.batch_size=32"
)


def figures():
    return json.loads(Path("out/bench.json").read_text())


def weights(*modules):
    return sum(one.numel() for module in modules for one in module.parameters())


@pytest.fixture
def experiment(capsys):
    assert main([*TINY.split(), "out=unused", "--cfg", "job", "--resolve"]) == 0
    experiment = Experiment(parse_config(yaml.safe_load(capsys.readouterr().out)))
    experiment.prepare("train")
    return experiment


def test_sides_take_turns_and_the_first_turn_does_not_count():
    order, times = [], iter(np.cumsum([0, 9, 0, 9, 0, 1, 0, 4, 0, 2, 0, 4, 0, 10, 0, 5]))
    sides = {name: lambda name=name: order.append(name) or 20 for name in "ab"}
    found = timing.with_ratio(timing.interleaved(sides, 3, times.__next__), "ratio")
    assert "".join(order) == "abababab"
    assert found == {"ratio": 2, "a": 10, "b": 5, "samples": {"a": [20, 10, 2], "b": [5, 5, 4]}}


def test_the_ratios_follow_from_the_samples(hrl):
    pytest.importorskip("highway_env", reason="needs the extra `bench`")
    hrl(f"{TINY} bench.parts=[highway_env,threads,guarantee,maskable_ppo,own_rule]")
    found = figures()
    for ratio, ours, theirs in (
        ("vs_highway_env", "ticks_per_cpu_s", "highway_env_ticks_per_cpu_s"),
        ("thread_speedup", "two_threads_ticks_per_s", "one_thread_ticks_per_s"),
        ("guarantee_share", "guaranteed_ticks_per_cpu_s", "gentle_ticks_per_cpu_s"),
        ("own_rule_share", "own_rule_ticks_per_s", "built_in_ticks_per_s"),
        ("vs_maskable_ppo", "ppo_decisions_per_s", "maskable_ppo_decisions_per_s"),
    ):
        turns = np.divide(found["samples"][ours], found["samples"][theirs])
        assert (len(turns), found[ratio]) == (2, statistics.median(turns))
    assert found["thread_results_identical"]
    assert (found["train_ticks_per_s"], found["left_out"]) == (None, {})


def test_a_missing_peer_is_null_and_named(hrl, monkeypatch):
    monkeypatch.setitem(sys.modules, "highway_env", None)
    monkeypatch.setattr("experiments.benchmarks.imitation_gail.IMITATION_PYTHON", Path("none"))
    hrl(f"{TINY} bench.parts=[highway_env,imitation_gail]")
    found = figures()
    assert found["vs_highway_env"] is found["vs_imitation_gail"] is None
    assert "pip install '.[bench]'" in found["left_out"]["highway_env"]
    assert "imitation_python=" in found["left_out"]["imitation_gail"]
    assert len(found["samples"]["ticks_per_cpu_s"]) == 2


def test_maskable_ppo_gets_networks_as_large_as_ours(experiment):
    from experiments.benchmarks.maskable_ppo import learners

    ours, theirs = learners(experiment)
    assert weights(ours.policy) == weights(theirs.policy)
    for name in "n_envs", "n_steps", "batch_size", "n_epochs":
        assert getattr(ours, name) == getattr(theirs, name)


def test_a_release_trains_from_its_own_folder_with_its_own_defaults(hrl, monkeypatch):
    launches = []

    def launch(arguments, **environment):
        launches.append(([one for one in arguments if "out=" not in one], environment))
        value = 0.5 if environment else 0.9
        metrics = json.dumps(dict.fromkeys(command_times._QUALITY, value))
        Path(arguments[3][5:-1], "metrics.json").write_text(metrics)

    monkeypatch.setattr(command_times, "launch", launch)
    Path("old/hrl/conf").mkdir(parents=True)
    hrl(f"{TINY} bench.parts=[release] bench.release=old data.train=[0] train.rounds=3")
    command = ["train", "device=cpu", "threads=2", "data.train=[0]"]
    theirs = command, {"PYTHONPATH": str(Path("old").absolute())}
    assert launches == [([*command, "train.rounds=3"], {}), theirs] * 2
    assert (figures()["arrival_rate"], figures()["release_arrival_rate"]) == (0.9, 0.5)


def test_imitations_gail_gets_the_same_and_runs_in_another_process(experiment, hrl):
    pytest.importorskip("imitation", reason="needs the extra `imitation`")
    from experiments.benchmarks.imitation_gail import trainers

    ours, theirs = trainers(experiment)
    assert weights(ours.learner.policy) == weights(theirs.gen_algo.policy)
    assert weights(ours.discriminator) == weights(theirs.reward_train)
    assert (theirs.n_disc_updates_per_round, theirs.demo_batch_size) == (1, 32)
    hrl(f"{TINY} bench.parts=[imitation_gail] imitation_python={sys.executable}")
    assert (figures()["left_out"], len(figures()["samples"]["gail_ticks_per_s"])) == ({}, 2)


def test_a_whole_training_runs_with_the_same_settings(hrl):
    hrl(f"{TINY} bench.parts=[training] report=false planner.ticks=1 planner.fallback=0")
    found = figures()
    assert found["train_ticks_per_s"] * found["train_seconds"] == pytest.approx(2 * 4 * 16)


def test_another_env_gets_the_layers_rate_alone(hrl):
    hrl("bench experiment=mountain_car bench.repeats=2 bench.decisions=2")
    assert list(figures()["samples"]) == ["ticks_per_cpu_s"]
