import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from experiments.cli import main
from tests.toys import scene as scene_of
from tests.toys import straight, table_of

GRID = "experiment=two_goals env.num_envs=2 env.test_episodes=4"


def playback(folder):
    page = Path(folder, "report.html").read_text("utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def scene(page):
    return page.locator(".scene").evaluate("canvas => canvas.toDataURL()")


def test_the_player_holds_the_episodes_that_were_tested(smoke_run):
    rows = pd.read_csv(smoke_run / "episodes.csv")
    traces = pd.read_parquet(smoke_run / "trajectories.parquet")
    episodes = playback(smoke_run)["episodes"]
    assert {one["title"].split(":")[0] for one in episodes} >= {
        "furthest from its human",
        "typical",
    }
    numbers, episodes = [one["key"] for one in episodes], [one["views"][0] for one in episodes]
    assert set(numbers) >= set(rows.episode[rows.outcome != "arrived"])
    for number, episode in zip(numbers, episodes, strict=True):
        assert (episode["ticks"], len(episode["decisions"])) == tuple(
            rows.loc[number, ["ticks", "decisions"]]
        )
        for vehicle in episode["traffic"]["vehicles"]:
            trace = traces[(traces.episode == number) & (traces.track_id == vehicle["id"])]
            assert vehicle["first"] == trace.tick.min()
            assert np.allclose(vehicle["poses"], trace[["x", "y", "heading"]], atol=0.006)
    decisions = [decision for one in episodes for decision in one["decisions"]]
    assert any(any(one["conflicts"]) for one in decisions)
    for decision in decisions:
        assert [conflict is None for conflict in decision["conflicts"]] == decision["mask"][:-1]
        assert np.dot(decision["chances"], decision["mask"]) == pytest.approx(1, abs=0.01)


def test_the_driving_report_in_a_browser(smoke_run, opened):
    metrics = json.loads((smoke_run / "metrics.json").read_text())
    with opened(smoke_run / "report.html") as page:
        drivers = page.locator("#section-1 tbody tr").all_inner_texts()
        assert [row.split("\t")[0] for row in drivers] == [
            "this policy",
            "human",
            "shielded cruise",
            "cruise",
            "IDM",
        ]
        header = page.locator("#section-1 th").all_inner_texts()
        assert header[1:4] == ["collision", "at fault", "blocking"]
        shown = dict(zip(header, drivers[0].split("\t"), strict=True))
        for title, key in {
            "collision": "collision_rate",
            "RWSE of all, m": "rwse_10s_all_m",
        }.items():
            assert shown[title].split()[0] == f"{metrics[key]:.3f}"
        low, high = map(float, shown["RWSE of all, m"].split()[1::2])
        assert low < metrics["rwse_10s_all_m"] < high
        assert {"Learning", "Options", "Failures"} <= set(page.locator("h2").all_inner_texts())
        first = scene(page)
        page.locator("#scrubber").fill("20")
        assert page.inner_text("#clock").startswith("tick 20 of")
        assert scene(page) != first
        assert page.locator(".options .chosen").count() == 1
        page.click("#play")
        page.locator("#clock").filter(has_not_text="tick 20 of").wait_for()
        for index in range(page.locator("#episode option").count()):
            page.select_option("#episode", index=index)
            page.locator("#scrubber").fill(page.get_attribute("#scrubber", "max"))
            assert page.inner_text("#play") == "Play"


def test_the_report_of_another_env_in_a_browser(hrl, opened):
    brief = "train.rounds=1 learner.n_steps=4 env.demo_episodes=4 env.val_episodes=1"
    hrl(f"train {GRID} {brief}", out="<b>x</b>")
    with opened("<b>x</b>/report.html") as page:
        assert "<b>x</b>" in page.inner_text("header")
        assert page.locator("b").count() == 0
        assert page.locator("#section-1 td.text").all_inner_texts() == [
            "this policy",
            "expert",
            "random",
            "random choice among the options",
        ]
        page.locator("#scrubber").fill("1")
        assert page.inner_text("#clock").startswith("tick 1 of")
        assert page.locator(".scene").is_visible()


def test_a_test_at_two_locations_has_figures_for_each(hrl, opened):
    header = "track_id,frame_id,x,y,vx,vy,psi_rad,length,width\n"
    for name, parked in ("clear", False), ("blocked", True):
        rows = [f"1,{tick},{tick * 0.6},0,6,0,0,4,2" for tick in range(1, 60)]
        rows += [f"2,{tick},25,{0 if parked else 9},0,0,0,4,2" for tick in range(1, 60)]
        Path(name).mkdir()
        Path(name, "vehicle_tracks_000.csv").write_text(header + "\n".join(rows))
    hrl("evaluate policy=cruise data.path=[clear,blocked] env.traffic=replay")
    episodes = pd.read_csv("out/episodes.csv")
    expected = (episodes.outcome == "collision").groupby(episodes.location).mean()
    assert expected["clear"] == 0 < expected["blocked"]
    with opened("out/report.html") as page:
        assert "tested on clear, blocked" in page.locator("header").inner_text()
        table = page.locator("section", has=page.locator("h2", has_text="Locations"))
        rows = [row.split() for row in table.locator("tbody tr").all_inner_texts()]
        assert {row[0]: float(row[2]) for row in rows} == expected.to_dict()


def test_a_flat_rule_on_a_location_with_an_awkward_name_and_no_map(hrl, opened):
    Path("=1+1<i>$x$").mkdir()
    rows = "".join(
        f"{car},{f},{f / 2 * car},0,{5 * car},0,0,4,2\n" for car in (0, 1) for f in range(20)
    )
    header = "track_id,frame_id,x,y,vx,vy,psi_rad,length,width\n"
    Path("=1+1<i>$x$/vehicle_tracks_000.csv").write_text(header + rows)
    hrl("evaluate policy=cruise data.path==1+1<i>$x$")
    assert set(pd.read_csv("out/episodes.csv").location) == {"'=1+1<i>$x$"}
    with opened("out/report.html") as page:
        assert page.get_by_alt_text("Where they ended, in =1+1<i>$x$", exact=True).count() == 1
        assert page.locator(".options tr").count() == 0


def test_a_collision_that_blocks_is_named_in_the_player_and_the_failures(hrl, opened):
    Path("crossing").mkdir()
    crossing = straight(x=7, y=-30, heading=np.pi / 2)  # where the other stops
    table_of(scene_of(straight(), crossing)).to_csv("crossing/vehicle_tracks_000.csv", index=False)
    Path("stopper.py").write_text(
        "def make(speed_mps):\n"
        "    def rule(seen):\n"
        "        cos = seen.snapshot.vehicles['cos'][seen.snapshot.scene, seen.snapshot.slot]\n"
        "        return -2.0 * cos[:, None]\n"
        "    return rule\n"
    )
    hrl("evaluate policy=cruise policy._target_=stopper.make data.path=crossing")
    assert pd.read_csv("out/episodes.csv").cause[0] == "blocking"
    with opened("out/report.html") as page:
        assert "vehicle 1 of recording 0, blocking another's way" in page.inner_text("#episode")
        rows = page.locator("tbody tr").all_inner_texts()
        assert "blocking another's way\t1\t0.500" in rows


def test_a_gif_has_a_frame_for_every_few_ticks(hrl, smoke_run):
    hrl(f"evaluate run={smoke_run} report=false video.format=gif video.episodes=[1] video.every=20")
    ticks = pd.read_csv("out/episodes.csv").ticks[1]
    with Image.open("out/videos/episode_1.gif") as gif:
        assert (gif.size, gif.n_frames) == ((640, 480), 1 + -(-ticks // 20))
    assert not Path("out/report.html").exists()


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg on the PATH")
def test_an_mp4_of_another_env_decodes(hrl):
    hrl(f"evaluate {GRID} policy=expert report=false video.format=mp4 video.episodes=[2]")
    decode = "ffmpeg -v error -i out/videos/episode_2.mp4 -f rawvideo -pix_fmt gray -"
    pixels = subprocess.run(decode.split(), capture_output=True, check=True).stdout
    assert len(pixels) == 312**2 * (pd.read_csv("out/episodes.csv").ticks[2] + 1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("video.format=avi", "video.format must be one of gif, mp4"),
        ("video.format=mp4", "needs the program ffmpeg"),
        ("video.episodes=[0]", "needs video.format"),
        ("video.format=gif video.episodes=[4]", "the last is 3"),
    ],
)
def test_a_video_that_cannot_be_written_is_refused(hrl, overrides, message, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert main(f"evaluate {GRID} policy=expert report=false out=out {overrides}".split()) == 1
    assert message in capsys.readouterr().err


def test_a_guaranteed_run_explains_its_collisions_and_rates_the_humans(hrl, opened):
    # Vehicle 2 appears 1.5 m ahead of where 1 is after 2 s, and outruns the human but no ego.
    ahead = straight(x=15.5, speed=np.repeat([0, 20], [2, 20]), frames=22, first=20)
    Path("tracks").mkdir()
    table_of(scene_of(straight(), ahead, straight(y=40))).to_csv("tracks/vehicle_tracks_000.csv")
    line = "evaluate data.path=tracks data.test=[0] policy=shielded_cruise planner=guaranteed"
    assert hrl(f"{line} policy.speed_mps=5.9 env.traffic=replay")["unexplained_collision_rate"] == 0
    row = pd.read_csv("out/episodes.csv").iloc[0]
    assert (row.broken_assumption, row.broken_by, row.broken_at_tick) == ("entry", 2, 20)
    with opened("out/report.html") as page:
        page.locator("td").get_by_role("link", name="0").click()
        page.locator("#scrubber").fill("0")
        assert "vehicle 2" not in page.inner_text(".state")
        page.locator("#scrubber").fill("20")
        assert "At tick 20, vehicle 2 appeared too close" in page.inner_text(".state")
        lines = {
            one.split("\t")[0]: one.split("\t")[2:] for one in page.locator("tr").all_inner_texts()
        }
        # 1 and 2 meet, each once as the ego, and 3 meets nobody.
        assert lines["start"] == ["1", "1", "0.333"]
        assert lines["entry"] == ["1", "1", "0.333"]
        assert lines["unexplained"][0] == "0"
