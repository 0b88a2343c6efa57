"""The tables for a paper, from runs whose figures are known."""

from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from experiments.report.comparison.finished import find_runs
from experiments.runs.files import write_results, write_run
from experiments.runs.intervals import Test as OneTest
from experiments.runs.intervals import estimate, paired_difference
from experiments.runs.migrations import RUN


def run(name, seed, arrivals, error, trained="north", tested="north", settings=None, **env):
    """A test on 400 vehicles, of which the first `arrivals` arrive."""

    def stored(place, **more):
        data = {"path": f"/data/{place}", "train": [0], "test": [1]}
        files = {s: [{"file": "0.csv", "sha256": place + s}] for s in ("train", "test")}
        config = {"seed": seed, "name": name, "env": env, "data": data, "run": None} | more
        config |= settings or {}
        files["demos"] = [{"file": "0.npz", "sha256": config["demos"]}] if "demos" in config else []
        return config, {"format_version": RUN.version, "origin": None, "data": files}

    config, header = stored(trained)
    if tested != trained or (settings or {}).get("run"):
        origin = {"header": header, "config": config | {"run": None}}
        config, header = stored(tested, run="/gone")
        header["origin"] = origin
    folder = Path("runs", str(len(list(Path().glob("runs/*")))))
    write_run(folder, config, header)
    rows = [
        {"location": tested, "recording": 1, "track_id": n, "error_10s_all_m": error}
        | {"outcome": "arrived" if n < arrivals else "collision"}
        for n in range(400)
    ]
    write_results(folder, {"arrival_rate": arrivals / 400, "rwse_10s_all_m": error}, rows)


def lines(file):
    return Path("out", file).read_text("utf-8").splitlines()


def test_the_best_is_bold_and_a_difference_is_paired(hrl):
    run("R&D_1", 0, 320, 3.0, settings={"policy": {"_target_": "planners.Idm"}})
    run("ours", 0, 360, 4.0)
    run("ours", 1, 360, 6.0)
    hrl("report runs=runs table.versus=ours")
    assert lines("summary.md") == [
        "| method | runs | arrival ↑ | RWSE of all, m ↓ |",
        "| --- | --- | ---: | ---: |",
        r"| R&amp;D\_1 | 1 | 0.800 | **3.0** |",
        "| ours | 2 | **0.900** | 5.0 (0.0 to 17.7) |",
    ]
    assert r"R\&D\_1 & 1 & 0.800 & \textbf{3.0} \\" in lines("summary.tex")
    (row,) = pd.read_csv("out/differences.csv").itertuples()
    reach = 1.96 * (0.1 * 0.9 / 400) ** 0.5  # unpaired, it would be 0.049
    found = row.arrival_rate, row.arrival_rate_low, row.arrival_rate_high
    assert found == pytest.approx((0.1, 0.1 - reach, 0.1 + reach), abs=0.004)
    assert lines("differences.md")[-1].endswith("| 2.0 (−10.7 to 14.7) |")  # t(1) is 12.7
    assert "| **0.100** (" in lines("differences.md")[-1]
    assert Path("out/charts/arrival_rate.pdf").read_bytes().startswith(b"%PDF")
    assert not Path("out/matrix.md").exists()


def test_one_seed_of_a_learned_method_has_no_paired_interval(hrl):
    run("ours", 0, 360, 4.0)
    run("ours", 1, 362, 4.2)
    run("theirs", 0, 161, 9.1)
    hrl("report runs=runs")
    assert lines("differences.md")[-1] == "| ours | theirs | 0.500 | −5.0 |"


def test_a_cell_of_the_matrix_has_each_seed_of_one_training_once(hrl):
    run("ours", 0, 400, 1.0)
    run("ours", 1, 200, 1.0)
    run("ours", 0, 400, 1.0, settings={"run": "/gone"})
    run("ours", 2, 100, 1.0, settings={"demos": "/data/novices"})
    hrl("report runs=runs")
    assert pd.read_csv("out/matrix.csv").set_index("trained on").north.to_dict() == {
        "north demos=none": 0.75,
        "north demos=novices": 0.25,
    }


def evaluation(name, tested, trained, number=0):
    """Of a run on recording 0 and 1. Both are lists of a file's name and its content."""

    def files(pairs):
        return [{"file": file, "sha256": content} for file, content in pairs]

    config = {"seed": 0, "name": name, "env": {}, "data": {"path": "a", "train": [0, 1]}}
    header = {"format_version": RUN.version, "origin": None, "data": {"train": files(trained)}}
    origin = {"header": header, "config": config}
    config = config | {"run": "/gone", "data": {"path": "a", "test": [number]}}
    write_run(
        Path("runs", name), config, header | {"origin": origin, "data": {"test": files(tested)}}
    )
    write_results(Path("runs", name), {"arrival_rate": len(name) / 10}, [{"episode": 0}])
    return find_runs([f"runs/{name}"])[0][0]


TRACKS = [("0.csv", "zero"), ("1.csv", "one")]
SHARED = [("a.osm", "map"), ("pedestrian_tracks_0.csv", "nobody")]


@pytest.mark.parametrize(
    ("tested", "trained", "number", "is_seen"),
    [
        (TRACKS[:1], TRACKS, 0, True),
        ([("7.csv", "zero")], TRACKS, 7, True),
        ([("0.csv", "elsewhere"), *SHARED], TRACKS + SHARED, 0, False),
        ([("cases.csv", "many")], [("cases.csv", "many")], 1, True),
        ([("cases.csv", "many")], [("cases.csv", "many")], 2, False),
    ],
    ids=["the file", "a copy", "only the map", "a case", "another case"],
)
def test_hashes_tell_a_test_on_training_data(hrl, tested, trained, number, is_seen):
    assert evaluation("ours", tested, trained, number).tested_on.is_seen == is_seen


def test_it_is_marked_in_every_table_and_beats_no_honest_test(hrl):
    evaluation("cheating", TRACKS[:1], TRACKS)
    evaluation("honest", TRACKS[:1], [("2.csv", "two"), ("3.csv", "three")])
    hrl("report runs=runs")
    for file in "summary.md", "summary.tex", "methods.csv", "summary.csv":
        marked = "".join(line for line in lines(file) if "(seen in training)" in line)
        assert ("cheating" in marked, "honest" in marked) == (True, False), file
    for file in "matrix.md", "matrix.tex", "matrix.csv", "report.html":
        assert "in training)" in "".join(lines(file)), file
    assert "**" not in "".join(lines("summary.md"))
    assert not Path("out/differences.md").exists()


def test_the_matrix_has_a_row_for_each_training_and_a_column_for_each_test(hrl):
    run("ours", 0, 400, 1.0)
    run("ours", 0, 200, 1.0, tested="south")
    run("ours", 0, 300, 1.0, trained="south", tested="south")
    hrl("report runs=runs")
    assert lines("matrix.md")[0].endswith("| trained on | arrival, on north | arrival, on south |")
    assert lines("matrix.md")[2:] == [
        "| ours | north | 1.000 | 0.500 |",
        "| ours | south |  | 0.750 |",
    ]
    assert "/data" not in "".join(lines("summary.tex"))


def test_other_conditions_are_another_test_and_an_unnamed_run_gets_its_settings(hrl):
    run(2024, 0, 300, 1.0, traffic="reactive", num_envs=1)
    run(2024, 0, 200, 2.0, traffic="replay", num_envs=1)
    run(None, 0, 100, 3.0, traffic="replay", num_envs=2)
    hrl("report runs=runs")
    assert lines("summary.md")[2:] == [
        "| 2024 | north env.traffic=reactive | 1 | 0.750 | 1.0 |",
        "| 2024 | north env.traffic=replay | 1 | **0.500** | **2.0** |",
        r"| env.num\_envs=2 | north env.traffic=replay | 1 | 0.250 | 3.0 |",
    ]
    assert len(pd.read_csv("out/differences.csv")) == 1


def test_other_egos_are_another_test_but_a_stricter_reader_is_not(hrl):
    data = {"path": "/data/north", "train": [0], "test": [1]}
    for seed, (parked, strict) in enumerate([(False, False), (False, True), (True, False)]):
        run(
            "ours",
            seed,
            100,
            1.0,
            settings={"data": data | {"parked_egos": parked, "strict": strict}},
        )
    hrl("report runs=runs table.metrics=[rwse_10s_all_m]")
    assert pd.read_csv("out/methods.csv").set_index("tested on").runs.to_dict() == {
        "north data.parked_egos=false": 2,
        "north data.parked_egos=true": 1,
    }


@pytest.mark.parametrize("setting", ["table.versus=theirs", "table.metrics=[speed]"])
def test_a_wrong_choice_lists_the_right_ones(hrl, capsys, setting):
    run("ours", 0, 1, 1.0)
    assert main(["report", "runs=runs", setting, "out=out"]) == 1
    assert "must be one of" in capsys.readouterr().err


def test_one_runs_interval_comes_from_the_episodes_that_define_the_metric():
    rows = pd.DataFrame({"return": [0, 10] * 200, "error_10s_m": [None, 3.0] * 200})
    test = OneTest(rows, {"random_return_mean": -10, "expert_return_mean": 10})
    value, interval = estimate("normalized_score", test)
    reach = 1.96 * 0.25 / 400**0.5
    assert (value, *interval) == pytest.approx((0.75, 0.75 - reach, 0.75 + reach), abs=0.003)
    assert estimate("rwse_10s_m", test) == (3, None)
    assert estimate("accel_jsd", test) is None


def test_no_events_leave_a_doubt_and_samples_of_one_vehicle_count_once():
    rows = pd.DataFrame({"location": "a", "recording": 0, "track_id": [*range(100)] * 8})
    test = OneTest(rows.assign(outcome="arrived", min_ade_5s_m=rows.track_id % 2), {})
    assert estimate("collision_rate", test).interval == pytest.approx((0, 1 - 0.025**0.01))
    assert estimate("min_ade_5s_m", test).interval == pytest.approx((0.4, 0.6), abs=0.001)


def test_a_metric_of_whole_tests_is_compared_over_seeds():
    def tests(*figures):
        return [OneTest(pd.DataFrame({"episode": [0]}), {"told_apart": one}) for one in figures]

    value, interval = paired_difference("told_apart", tests(0.5, 0.6, 0.7), tests(0.9))
    reach = 4.303 * 0.1 / 3**0.5
    assert (value, *interval) == pytest.approx((-0.3, -0.3 - reach, -0.3 + reach), abs=1e-4)
    assert paired_difference("told_apart", tests(0.5, None), tests(0.9)) is None
