"""`experiment=steering` through every command, at a size that takes seconds."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from experiments.export.runtime import load_export
from hrl import load_run
from hrl.learners import OptionsLearner
from tests.toys import scene, straight, table_of

SMALL = (
    "env.num_envs=4 env.max_ticks=250 data.synthetic={recordings:3,seconds:15} cloning.steps=40 "
    "train.rounds=2 train.validate_every=2 train.save_every=1 train.buffer_size=5000 threads=1 "
    "discriminator.steps=2 deterministic=true"
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("steering") / "run"
    assert main(["train", "experiment=steering", *SMALL.split(), f"out={out}"]) == 0
    return out


def test_the_player_shows_the_plans_and_why_one_is_masked(run, opened):
    with opened(run / "report.html") as page:
        playback = json.loads(page.locator("#playback").text_content())
        first = playback["episodes"][0]["views"][0]["decisions"][0]
        assert len(first["route"]) > 50
        assert [bool(curve) for curve in first["plans"][1:4]] == [True] * 3
        cells = page.locator(".options td:not(:first-child)").all_text_contents()
        assert cells[:5] == ["change left", "shift left", "keep", "shift right", "change right"]
        shown = [cells[5 * (15 - speed) + 4 - aim] for aim in range(5) for speed in range(15)]
        assert [text.endswith("%") for text in shown] == list(map(bool, first["mask"][:75]))
        assert "not on offer" in shown
        assert page.get_by_text("lane follower").count() == 1
        assert page.get_by_alt_text("Offset from the lane's centre").count() == 1


def test_it_resumes_exactly(run, hrl, monkeypatch):
    train, calls = OptionsLearner.update, []

    def train_once(self, *arguments, **settings):
        if calls:
            raise KeyboardInterrupt
        calls.append(train(self, *arguments, **settings))

    with monkeypatch.context() as patched:
        patched.setattr(OptionsLearner, "update", train_once)
        assert main(f"train experiment=steering {SMALL} report=false out=out".split()) == 130
    resumed = hrl(f"train experiment=steering {SMALL} report=false resume=true")
    assert resumed == json.loads((run / "metrics.json").read_text())


def test_its_export_drives_as_it_did(run, hrl):
    hrl(f"export run={run}")
    controller, env = load_export("out").controller(), load_run(run).make_env().unwrapped
    for ego, row in pd.read_csv(run / "episodes.csv")[:2].iterrows():
        env.reset(options={"ego": ego})
        controller.reset()
        for _ in range(row.ticks):
            info = env.step(controller(snapshot=env.snapshot()))[4]
        assert info["outcome"] == row.outcome
        assert env.snapshot().ego["x"][0] == pytest.approx(row.end_x_m, abs=0.01)


def test_the_audit_of_a_flat_driver_probes_it_and_maps_its_reward(hrl, opened):
    hrl(f"train experiment=steering_flat {SMALL} train.rounds=1 test=false", out="flat")
    hrl("audit run=flat audit.episodes=4 audit.search_ticks=1")
    with opened("out/audit.html") as page:
        assert page.get_by_alt_text("driving along synthetic").count() == 1
    assert "going straight on" in Path("out/audit.json").read_text()


def write_town(road_y):
    """Three cars, of which one drives the wrong way, and a map of one lane at this y."""
    Path("town").mkdir(exist_ok=True)
    cars = scene(straight(5), straight(25), straight(190, heading=3.1416))
    table_of(cars).to_csv("town/vehicle_tracks_000.csv")
    nodes = [f"<node id='{n}' x='{n % 2 * 200}' y='{road_y + n // 2 * 4 - 2}'/>" for n in range(4)]
    ways = [f"<way id='{n}'><nd ref='{n}'/><nd ref='{n + 1}'/></way>" for n in (0, 2)]
    sides = "<member ref='2' role='left'/><member ref='0' role='right'/><tag k='type' v='lanelet'/>"
    Path("town/town.osm_xy").write_text(
        f"<osm>{''.join(nodes + ways)}<relation id='9'>{sides}</relation></osm>"
    )


def test_inspect_draws_the_lanes_and_counts_the_routes(hrl, opened, capsys):
    write_town(0)
    hrl("inspect data.path=town output=json")
    facts = json.loads(capsys.readouterr().out)
    assert (facts["vehicles"], facts["vehicles_with_route"], facts["egos_left_out"]) == (3, 2, 1)
    assert not Path("out").exists()
    hrl("inspect data.path=town")
    with opened("out/report.html") as page:
        assert page.get_by_alt_text("The lane graph").count() == 1
    shutil.rmtree("out")
    hrl("inspect data.path=town report=false")
    assert not Path("out").exists()


def test_a_wrong_map_or_none_gets_one_message(hrl, capsys):
    write_town(60)
    command = "evaluate experiment=steering policy=lane_follower data.path=town data.test=[0]"
    assert main(command.split()) == 1
    assert "the map does not lie under the tracks" in capsys.readouterr().err
    Path("town/town.osm_xy").unlink()
    assert main(command.split()) == 1
    assert "hrl: steering needs a Lanelet2 map" in capsys.readouterr().err


@pytest.mark.parametrize(
    "part", ["policy=cruise", "policy=idm", "planner=guaranteed policy=random"]
)
def test_what_only_sets_the_speed_is_refused(hrl, capsys, part):
    assert main(f"evaluate experiment=steering {part}".split()) == 1
    assert "does not steer" in capsys.readouterr().err
