"""`experiment=traffic` from the command line, and an ego among the traffic of such a run."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from experiments.cli import main
from hrl.driving import TrafficDriver, evaluate_driving
from hrl.driving.recordings import synthetic_roundabout
from planners import LaneFollower, TrafficPlanner
from tests import make_stored_runs


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("traffic") / "run"
    line = f"{make_stored_runs.command('traffic')} env.max_ticks=60 report=true"
    assert main([*line.split(), f"out={out}"]) == 0
    return out


def test_a_training_reports_on_whole_scenes(run):
    metrics, page = (
        json.loads((run / "metrics.json").read_text()),
        (run / "report.html").read_text(),
    )
    assert metrics["collision_rate"] == 0 < metrics["trip_time_ratio"]
    assert '"reserved":{"' in page
    assert "is left out" not in page
    assert "frame" in pd.read_parquet(run / "trajectories.parquet")


def test_it_resumes_as_if_it_had_not_stopped(hrl):
    line = f"{make_stored_runs.command('traffic')} env.max_ticks=60 learner.anneal=false"
    whole = hrl(f"{line} train.rounds=3", "whole")
    hrl(line, "parts")
    assert hrl(f"{line} train.rounds=3 resume=true", "parts") == whole


@pytest.mark.parametrize("ego", ["policy=cruise", "experiment=steering policy=lane_follower"])
def test_a_rule_is_tested_among_it_and_replayed_for_the_report(hrl, run, ego):
    data = "data.synthetic.road=roundabout data.synthetic.seconds=15 env.max_ticks=80"
    metrics = hrl(f"evaluate {ego} {data} env.traffic={run} report=true")
    replayed = hrl(f"evaluate {ego} {data} report=false", "replayed")
    assert metrics["episodes"] == replayed["episodes"]
    ours, theirs = (pd.read_parquet(f"{one}/trajectories.parquet") for one in ("out", "replayed"))
    assert ours[~ours.is_ego].speed.mean() != pytest.approx(theirs[~theirs.is_ego].speed.mean())
    ends = ours[ours.is_ego].groupby("episode").x.last()
    assert ends.tolist() == pytest.approx(
        pd.read_csv("out/episodes.csv").end_x_m.tolist(), abs=1e-4
    )


def test_an_ego_trains_among_it_and_resumes(hrl, run):
    line = f"{make_stored_runs.command('shail')} env.traffic={run} learner.anneal=false"
    whole = hrl(f"{line} train.rounds=2", "whole")
    hrl(line, "parts")
    assert hrl(f"{line} train.rounds=2 resume=true", "parts") == whole


def test_gym_make_takes_its_folder(run):
    env = gym.make("hrl/Driving-v0", traffic=str(run))
    seen = []
    for _ in range(2):
        env.reset(seed=3)
        seen.append([env.step(np.zeros(1, np.float32))[0] for _ in range(20)])
    assert np.array_equal(*seen)


def test_an_ego_that_stops_dead_is_not_hit_where_replayed_traffic_hits_it():
    def stop(seen):
        return np.where(seen.obs[:, 1:2] > 15, -10.0, 0.0)

    recording, planner = synthetic_roundabout(seconds=60), TrafficPlanner()
    learned, replayed = (
        evaluate_driving([recording], stop, traffic=traffic, max_ticks=200).rows
        for traffic in (TrafficDriver(LaneFollower(planner), planner), "replay")
    )
    assert sum(row["cause"] == "standing" for row in replayed) > 5
    assert not [row for row in learned if row["cause"] not in (None, "at_fault")]


def test_it_fills_a_map(hrl, run, data):
    shutil.copy(data / "maps/Town10HD.osm", "town.osm")
    line = "data.path=null data.map=town.osm data.synthetic.seconds=20 data.synthetic.per_minute=60"
    metrics = hrl(f"evaluate run={run} {line} report=true")
    assert (metrics["episodes"] % 20, metrics["collision_rate"], metrics["told_apart"]) == (
        0,
        0,
        None,
    )
    assert "is left out" not in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("evaluate policy=cruise env.traffic=reactiv", "reactive, replay, or the folder"),
        ("evaluate experiment=traffic policy=lane_follower env.traffic=RUN", "one ego"),
        ("train experiment=traffic smooth=false", "smooth=true"),
        ("train experiment=traffic data.map=town.osm", "no humans"),
        ("train experiment=traffic data.synthetic.per_minute=9", "data.map"),
    ],
)
def test_what_cannot_work_is_refused(hrl, capsys, run, line, words):
    assert main([*line.replace("RUN", str(run)).split(), "out=out"]) == 1
    assert words in capsys.readouterr().err
