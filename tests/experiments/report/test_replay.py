"""`decisions.parquet`, `hrl replay` and its what-ifs."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments.cli import main
from experiments.replay.retaking import coupled_choice
from experiments.report.player import usual_range
from hrl import load_run, load_test
from hrl.errors import InputError
from tests.toys import scene, straight, table_of

GRID = "experiment=two_goals env.num_envs=2 env.test_episodes=6"
CRUISE = "evaluate policy=cruise policy.speed_mps=5 data.path=road env.traffic=replay"
BRIEF = "train.rounds=0 cloning.steps=20 env.num_envs=2 report=false trajectories=false"
SYNTHETIC = "data.synthetic={recordings:4,seconds:15} data.test=[2,3] env.max_ticks=120"


def playback(file):
    page = Path(file).read_text("utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


@pytest.fixture
def road(hrl):
    """Vehicle 1 drives at 5 m/s for 49.5 m. 2 crosses its way at x = 20 m, after 4 s."""
    crossing = straight(x=20, y=-20, heading=np.pi / 2)
    Path("road").mkdir()
    table_of(scene(straight(), crossing, straight(y=60))).to_csv("road/vehicle_tracks_000.csv")
    hrl(f"{CRUISE} report=false", out="blind")
    return load_test("blind")


@pytest.fixture(scope="module")
def sampled(smoke_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("sampled") / "out"
    line = f"evaluate run={smoke_run} deterministic=false report=false out={out}"
    assert main(line.split()) == 0
    return load_test(out)


def test_the_decisions_agree_with_the_episodes_and_their_rewards_add_up(smoke_run):
    decisions = pd.read_parquet(smoke_run / "decisions.parquet")
    episodes, run = pd.read_csv(smoke_run / "episodes.csv"), load_run(smoke_run)
    sums = decisions.groupby("episode")[["duration", "forced", "aborted", "env_return"]].sum()
    assert (
        sums.to_numpy()[:, :3].tolist()
        == episodes[["ticks", "fallbacks", "aborts"]].values.tolist()
    )
    assert ((sums.env_return < 0) == (episodes.outcome == "collision")).all()
    assert (
        decisions.tick == decisions.groupby("episode").duration.cumsum() - decisions.duration
    ).all()
    assert all(
        mask[option] for mask, option in zip(decisions["mask"], decisions.option, strict=True)
    )
    assert (decisions.option_name == np.array(run.planner.option_names)[decisions.option]).all()
    assert (decisions.probability[decisions.forced] == 1).all()
    gamma, weights = run.config["learner"]["gamma"], run.config["reward"]
    per_tick = weights["per_tick"] * (1 - gamma**decisions.duration) / (1 - gamma)
    env = weights["env_weight"] * decisions.env_return * gamma ** (decisions.duration - 1)
    assert np.allclose(decisions[["reward_per_tick", "reward_env"]], np.c_[per_tick, env])
    assert np.allclose(decisions.reward, decisions.reward_learned + env + per_tick, atol=1e-4)
    own = load_test(smoke_run).play(1).episode.decisions
    learned = run.discriminator.option_rewards(own)
    assert np.allclose(decisions.reward_learned[decisions.episode == 1], learned, atol=1e-4)


def test_a_rule_has_its_actions_and_no_learned_reward(road):
    assert (
        road.decisions[["option", "probability", "reward", "reward_learned"]].isna().all(axis=None)
    )
    assert np.allclose(np.stack(road.decisions.choice), 0)


@pytest.mark.parametrize(
    ("change", "outcome", "ticks"),
    [
        ({}, "collision", 35),  # its front passes x = 19 m as the other's passes y = −1 m
        ({"remove": [2]}, "arrived", 99),
        ({"delay": {2: 30}}, "arrived", 99),
        ({"delay": {2: 5}}, "collision", 40),
        ({"delay": {1: 30}}, "arrived", 99),
        ({"speed": {2: 2}}, "arrived", 99),
        ({"add": {2: 5}, "remove": 2}, "collision", 40),
        ({"start": 20}, "collision", 15),
        ({"start": 60}, "arrived", 39),
    ],
)
def test_a_change_has_its_effect(road, change, outcome, ticks):
    row = road.play(0, **change).row
    assert (row["outcome"], row["ticks"]) == (outcome, pytest.approx(ticks, abs=1))
    assert row["other_track_id"] == (None if outcome == "arrived" else 4 if "add" in change else 2)


def test_an_imposed_action_is_taken_once(road):
    actions = road.play(2, force={10: -3}).episode.decisions.tick_acts[:, 0]
    assert (actions[:10] == 0).all()
    assert actions[10] == -3
    assert actions[11] > 0  # the rule goes on, and makes up for it


def test_sampled_episodes_end_where_they_did(sampled, tmp_path):
    traces = pd.read_parquet(sampled._folder / "trajectories.parquet").query("is_ego")
    sampled.write_page(tmp_path / "page.html", [3, 0])
    for number, entry in zip([3, 0], playback(tmp_path / "page.html")["episodes"], strict=True):
        poses = entry["views"][0]["traffic"]["vehicles"][0]["poses"]
        assert np.allclose(
            poses, traces[traces.episode == number][["x", "y", "heading"]], atol=0.006
        )


def test_an_imposed_option_leaves_the_past_alone_and_the_policy_goes_on(sampled):
    then = sampled.decisions.query("episode == 2").reset_index()
    index = next(n for n in range(2, len(then)) if then["mask"][n].sum() > 1)
    other = next(int(n) for n in np.flatnonzero(then["mask"][index]) if n != then.option[index])
    now = sampled.play(2, force={int(then.tick[index]): other}).episode.decisions.option
    assert now[: index + 1].tolist() == [*then.option[:index], other]
    same = sampled.play(2, force={int(then.tick[index]): then.option_name[index]})
    assert same.episode.decisions.option.tolist() == then.option.tolist()
    with pytest.raises(InputError, match=r"\(evade\) is masked at tick"):
        sampled.play(2, force={int(then.tick[index]): "evade"})


def test_coupled_draws_have_the_new_probabilities_and_change_no_more_than_they_must():
    then, now, rng = np.array([0.5, 0.3, 0.2]), np.array([0.4, 0.0, 0.6]), np.random.default_rng(0)
    before = rng.choice(3, 4000, p=then)
    after = np.array([coupled_choice(then, now, one, (n,)) for n, one in enumerate(before)])
    assert np.bincount(after) / len(after) == pytest.approx(now, abs=0.025)
    assert np.mean(before == after) == pytest.approx(0.4 + 0.2, abs=0.025)
    assert all(coupled_choice(then, then, one, (n,)) == one for n, one in enumerate(before[:100]))


def test_two_runs_side_by_side_in_a_browser(road, hrl, opened):
    hrl(f"{CRUISE} policy.speed_mps=9 report=false", out="<b>fast</b>")
    hrl('replay run=blind against="<b>fast</b>" "episodes=outcome == collision and track_id < 2"')
    assert road.select("outcome != timeout and led_by not in [bad_start]") == [0, 1, 2]
    with opened("out/replay.html") as page:
        assert page.locator("#episode option").all_inner_texts() == [
            "episode 0, vehicle 1 of recording 0, at fault"
        ]
        first, second = page.locator("h3").all_inner_texts()
        assert first.startswith("blind: at fault after 3")
        assert second.startswith("<b>fast</b>: arrived after")
        page.locator("#scrubber").fill(page.get_attribute("#scrubber", "max"))
        assert [text[:2] for text in page.locator(".state").all_inner_texts()] != ["3.", "3."]
        assert page.locator(".state").first.inner_text().startswith("3.")
        assert (
            len(set(page.locator(".scene").evaluate_all("all => all.map(c => c.toDataURL())"))) == 2
        )


def test_another_run_drives_a_scene_that_only_has_the_same_name_as_its_own(road, hrl):
    Path("empty").mkdir()
    Path("empty/road").mkdir()
    table_of(scene(straight())).to_csv("empty/road/vehicle_tracks_000.csv")
    hrl(f"{CRUISE} data.path=empty/road report=false", out="alone")
    ((ours, theirs),) = road.write_page("page.html", 0, against=load_test("alone"))
    assert (theirs["outcome"], theirs["ticks"]) == ("collision", ours["ticks"])


def test_the_report_groups_failures_and_links_each_to_its_episode(hrl, opened):
    appearing = straight(x=32, y=-2, heading=np.pi / 2, speed=1, frames=40, first=50)
    tracks = straight(), appearing, straight(y=100), straight(x=20, y=80, heading=np.pi / 2)
    Path("road").mkdir()
    table_of(scene(*tracks, straight(y=200, speed=2))).to_csv("road/vehicle_tracks_000.csv")
    hrl(CRUISE)
    rows = pd.read_csv("out/episodes.csv").set_index("track_id")
    assert rows.led_by[[1, 3]].tolist() == ["just_appeared", "own_choice"]
    assert rows.other_age_ticks[1] == rows.ticks[1] - 50
    with opened("out/report.html") as page:
        page.locator("tr", has_text="had just appeared").get_by_role("link", name="0").click()
        assert page.locator("#episode :checked").inner_text().startswith("failure: episode 0,")
        assert page.inner_text("#clock") == f"tick {rows.ticks[1] - 30} of {rows.ticks[1]}"


def test_the_report_plays_the_arrival_that_is_furthest_from_its_human(hrl):
    Path("road").mkdir()
    tracks = (straight(y=30 * n, speed=speed) for n, speed in enumerate([5, 4.5, 2, 5.2]))
    table_of(scene(*tracks)).to_csv("road/vehicle_tracks_000.csv")
    hrl(CRUISE)
    assert pd.read_csv("out/episodes.csv").human_gap_m[0] == pytest.approx(0, abs=0.01)
    first = playback("out/report.html")["episodes"][0]["title"]
    assert first.startswith("furthest from its human: episode 2,")


def test_one_spike_does_not_set_the_scale_of_a_curve():
    usual = np.tile([-0.5, 0.25], 20)
    assert usual_range(np.r_[usual, [-30] * 5], last_ticks=5) == (-0.5, 0.25)
    assert usual_range(np.r_[usual, -0.75], last_ticks=1) == (-0.75, 0.25)
    assert usual_range(np.r_[np.zeros(40), -30], last_ticks=1) == (-30, 0)


def test_another_env_is_replayed_changed_and_compared(hrl, opened, capsys):
    hrl(f"evaluate {GRID} policy=random report=false", out="random")
    hrl(f"evaluate {GRID} policy=expert env.test_episodes=1 report=false", out="expert")
    failed = pd.read_csv("random/episodes.csv").query("not success")
    assert failed.led_by.tolist() == ["own_choice" if r else "too_slow" for r in failed["return"]]
    hrl('replay run=random against=expert "episodes=return <= 0"')
    entries = playback("out/replay.html")["episodes"]
    assert [one["key"] for one in entries] == failed.episode.tolist()
    for ours, theirs in (one["views"] for one in entries):
        assert ours["film"]["frames"][0] == theirs["film"]["frames"][0]
        assert theirs["rewards"][0]["values"][-1] == 1
    hrl("replay run=expert episodes=0 what_if.force={0:3,1:2}", out="detour")
    with opened("detour/replay.html") as page:
        assert "imposed" in page.locator(".state").last.inner_text()
    assert main(["replay", "run=expert", "what_if.remove=[1]", "out=no"]) == 1
    assert "this env has no vehicles" in capsys.readouterr().err


@pytest.mark.parametrize(
    "experiment", ["multi_vehicle env.controlled_share=0.5", "steering", "traffic"]
)
def test_every_driving_env_repeats_a_later_recording_alone(hrl, experiment):
    hrl(f"train experiment={experiment} {BRIEF} {SYNTHETIC}")
    test = load_test("out")
    first, *_, last = test.episodes.query("recording == 3").to_dict("records")
    played = test.play(last["episode"]).episode.info
    assert (played["end_x_m"], played["end_y_m"]) == pytest.approx(
        (last["end_x_m"], last["end_y_m"])
    )
    test.write_page(
        "page.html", first["episode"], remove=[last["track_id"]], add={first["track_id"]: 40}
    )
    changed = playback("page.html")["episodes"][0]["views"][1]["traffic"]
    assert last["track_id"] not in [one["id"] for one in changed["vehicles"]]
    if experiment == "traffic":
        hrl(
            f"evaluate policy=idm env.traffic=out data.synthetic.road=town {SYNTHETIC} "
            "report=false",
            out="among",
        )
        among = load_test("among")
        assert among.play(len(among.episodes) - 1).row["recording"] == 3


def test_data_that_has_moved_is_found_and_data_that_has_changed_is_noticed(road, hrl, capsys):
    shutil.move("road", Path("moved").mkdir() or "moved")
    hrl("replay run=blind episodes=0 data.path=moved/road")
    crossing = straight(x=21, y=-20, heading=np.pi / 2)
    table_of(scene(straight(), crossing)).to_csv("moved/road/vehicle_tracks_000.csv")
    assert main(["replay", "run=blind", "episodes=0", "data.path=moved/road", "out=again"]) == 1
    assert "does not go as it did in the test" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("episodes=[3]", "the test's are 0 to 2"),
        ("episodes=[0.5]", "must be a number, a list of numbers, or a condition"),
        ("episodes=outcome=collision", "is no condition"),
        ("'episodes=ticks >'", "cannot read the condition"),
        ("'episodes=outcome == crash'", "'crash' is neither a column"),
        ("episodes=ticks", "is no condition"),
        ("'episodes=ticks > 500'", "no episode of the 3 meets"),
        ("episodes=0 what_if.remove=[1]", "which is the ego"),
        ("episodes=0 what_if.delay={9:1}", "has no vehicle 9"),
        ("episodes=0 what_if.delay=5", "must be by track id"),
        ("episodes=0 what_if.speed={2:0}", "between 0.1 and 10"),
        ("episodes=0 what_if.start=99", "between 0 and 98"),
        ("episodes=0 what_if.force={90:1}", "ends at tick"),
        ("episodes=0 what_if.force={1:50}", "expected a choice within"),
        ("planner.shield=null env.max_ticks=5", "hrl replay does not read"),
        ("against=road", "against: road is not a run"),
    ],
)
def test_a_bad_replay_is_refused(road, capsys, words, message):
    assert main(shlex.split(f"replay run=blind out=out {words}")) == 1
    assert message in capsys.readouterr().err


def test_a_test_without_decisions_says_how_to_get_them(hrl):
    hrl(f"evaluate {GRID} policy=expert report=false decisions=false")
    assert not Path("out/decisions.parquet").exists()
    with pytest.raises(InputError, match="test it again with hrl evaluate"):
        load_test("out")
