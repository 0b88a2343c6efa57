"""The tables for a paper, from runs whose figures are known."""

from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from experiments.runs.files import write_results, write_run
from experiments.runs.intervals import Test as OneTest
from experiments.runs.intervals import estimate
from experiments.runs.migrations import RUN


def run(name, seed, arrivals, error, trained="north", tested="north", **env):
    """A test on 400 vehicles, of which the first `arrivals` arrive."""

    def stored(place, **more):
        data = {"path": f"/data/{place}", "train": [0], "test": [1]}
        files = {s: [{"file": "0.csv", "sha256": place + s}] for s in ("train", "test")}
        config = {"seed": seed, "name": name, "env": env, "data": data, "run": None} | more
        return config, {"format_version": RUN.version, "origin": None, "data": files}

    config, header = stored(trained)
    if tested != trained:
        origin = {"header": header, "config": config}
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
    run("R&D_1", 0, 320, 3.0)
    run("ours", 0, 360, 4.0)
    run("ours", 1, 360, 6.0)
    hrl("report runs=runs table.versus=ours")
    assert lines("summary.md") == [
        "| method | runs | arrival ↑ | RWSE of all, m ↓ |",
        "| --- | --- | ---: | ---: |",
        r"| R&amp;D\_1 | 1 | 0.800 | **3.0** |",
        "| ours | 2 | **0.900** (0.900 to 0.900) | 5.0 (4.0 to 6.0) |",
    ]
    assert r"R\&D\_1 & 1 & 0.800 & \textbf{3.0} \\" in lines("summary.tex")
    (row,) = pd.read_csv("out/differences.csv").itertuples()
    reach = 1.96 * (0.1 * 0.9 / 400) ** 0.5  # unpaired, it would be 0.049
    found = row.arrival_rate, row.arrival_rate_low, row.arrival_rate_high
    assert found == pytest.approx((0.1, 0.1 - reach, 0.1 + reach), abs=0.004)
    assert lines("differences.md")[-1].endswith("| **2.0** (1.0 to 3.0) |")
    assert Path("out/charts/arrival_rate.pdf").read_bytes().startswith(b"%PDF")
    assert not Path("out/matrix.md").exists()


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
    assert estimate("rwse_10s_m", test) == (3, (3, 3))
    assert estimate("accel_jsd", test) is None
