"""The script that fills the manual's tables of results, and that the pages agree with its plan."""

import json
import re
import statistics
import sys
from pathlib import Path

import pandas as pd
import pytest

from docs.benchmarks import ingredients, results
from docs.benchmarks.results import Row, Table
from experiments.cli import main
from hrl.errors import InputError

PAGE = "Before.\n<!-- table a -->\n<!-- end -->\n<!-- table b -->\n<!-- end -->\nAfter.\n"
TINY = "experiment=smoke train.rounds=0 cloning.steps=0 env.max_ticks=40"
LEADS = ["arrival_rate", "rwse_10s_all_m"]
TABLES = results.read_tables()


def table_of(*rows, overrides=TINY):
    columns = ["collision_rate", "jerk_w1_mps3"]
    return Table(page="p.md", overrides=overrides, columns=columns, rows=list(rows))


def test_a_row_gives_the_mean_and_the_spread_over_seeds():
    table = table_of(row := Row(name="ours", seeds=[0, 1]))
    runs = [{"collision_rate": 0.8, "seconds": 5}, {"collision_rate": 1.0, "seconds": 7}]
    *_, line = results.figure_table(
        table, dict(zip(results.jobs_of(table, row), runs, strict=True))
    )
    assert line == f"| ours | 0.900 ± {statistics.stdev([0.8, 1]):.3f} |  | 7 |"


def test_the_page_is_filled_from_real_runs_which_are_then_kept(tmp_path):
    rows = Row(name="ours", seeds=[3]), Row(name="theirs", published={"collision_rate": 0.6})
    tables, page = {"a": table_of(*rows)}, tmp_path / "p.md"
    page.write_text(PAGE)
    results.write_tables(tables, tmp_path, tmp_path / "runs", tmp_path)
    (file,) = tmp_path.glob("runs/*/metrics.json")
    metrics = json.loads(file.read_text())
    assert f" {metrics['jerk_w1_mps3']:.2f} |" in page.read_text("utf-8")
    file.write_text(json.dumps(metrics | {"collision_rate": 0.123}))
    results.write_tables(tables, tmp_path, tmp_path / "runs", tmp_path)
    lines = page.read_text("utf-8").splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("Before.", "After.", 13)
    assert re.fullmatch(f"Measured at commit [0-9a-f]+, with `{TINY}`.", lines[3])
    assert lines[7].startswith("| ours | 0.123 |")
    assert lines[8].startswith("| theirs | 0.600 |")


@pytest.mark.parametrize("changed", ["mine/__init__.py", "mine/a.yaml", "A/tracks.csv", None])
def test_a_kept_run_is_made_again_after_a_change_to_its_code_or_data(
    tmp_path, monkeypatch, changed
):
    for name in ("mine/__init__.py", "mine/a.yaml", "A/tracks.csv", "B/tracks.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("#")
    monkeypatch.setattr(ingredients, "files", lambda _: tmp_path / "mine")
    count = "import pathlib, sys; out = pathlib.Path(sys.argv[1]); out.mkdir(parents=True); "
    count += "(out / 'config.yaml').write_text('env: {}'); "
    count += "(out / 'metrics.json').write_text('{}'); open('count', 'a').write('.')"
    monkeypatch.setattr(
        results.Job, "command", lambda job, out: [sys.executable, "-c", count, out / job.name]
    )
    job = results.Job(("evaluate",), source=results.Job(("train", "data.path=[A]")))
    results.run(job, tmp_path / "runs", tmp_path)
    (tmp_path / (changed or "B/tracks.csv")).write_text("# changed")
    results.run(job, tmp_path / "runs", tmp_path)
    assert (tmp_path / "count").read_text() == (".." if changed else ".")


def run_with(folder, outcomes, errors, tracks=None):
    folder.mkdir()
    columns = {"location": "A", "recording": 0, "track_id": tracks or range(len(outcomes))}
    columns |= {"outcome": outcomes, "error_10s_all_m": errors}
    table = pd.DataFrame(columns).sample(frac=1, random_state=len(folder.name))
    table.to_csv(folder / "episodes.csv", index=False)
    return folder


@pytest.mark.parametrize(("last", "solved", "kiloticks"), [(0.95, 1, 3), (0.5, 0, 4)])
def test_a_task_is_solved_at_its_first_high_validation(tmp_path, last, solved, kiloticks):
    (tmp_path / "logs").mkdir()
    log = f"time/total_ticks,val/return_mean\n,0.1\n2000,\n3000,{last}\n4000,0.2\n"
    (tmp_path / "logs/progress.csv").write_text(log)
    assert results._solving(tmp_path) == {"solved": solved, "kiloticks_to_solve": kiloticks}


@pytest.mark.parametrize(("length", "kiloticks"), [(25, 3), (35, 7)])
def test_recovery_counts_from_the_round_after_which_the_goal_moved(tmp_path, length, kiloticks):
    (tmp_path / "logs").mkdir()
    log = (
        f"time/total_ticks,val/ticks_mean\n,900\n1000,20\n2000,20\n3000,99\n5000,{length}\n9000,\n"
    )
    (tmp_path / "logs/progress.csv").write_text(log)
    assert results._solving(tmp_path, first_rounds=2)["kiloticks_to_recover"] == kiloticks


def test_a_lead_pairs_the_vehicles(tmp_path):
    """Both fail on the same half, and the second on a tenth more: a binomial of 400 at 0.1."""
    ours = run_with(tmp_path / "ours", ["collision"] * 200 + ["arrived"] * 200, [3, None] * 200)
    other = run_with(tmp_path / "other", ["collision"] * 240 + ["arrived"] * 160, [5, None] * 200)
    *_, line = results.lead_table({"ours": [ours], "other": [other]}, LEADS)
    arrivals, rwse = line.strip("| ").split(" | ")[1:]
    reach = 1.96 * (0.1 * 0.9 / 400) ** 0.5
    figures = [float(one) for one in re.findall(r"[\d.]+", arrivals)]
    assert figures == pytest.approx([0.1, 0.1 - reach, 0.1 + reach], abs=0.004)
    assert rwse == "2.0 (2.0 to 2.0)"


def test_a_lead_counts_the_spread_over_seeds_and_needs_the_same_vehicles(tmp_path):
    runs = [run_with(tmp_path / f"at_{m}", ["arrived"] * 2, [m, m]) for m in (1, 5, 2)]
    assert results.lead_table({"a": runs[:2], "b": runs[2:]}, LEADS)[-1].endswith(
        " −1.0 (−26.4 to 24.4) |"  # t(1) = 12.7 times a standard error of 2
    )
    elsewhere = run_with(tmp_path / "elsewhere", ["arrived"] * 2, [1, 1], tracks=[0, 7])
    with pytest.raises(InputError, match="same vehicles"):
        results.lead_table({"a": runs, "b": [elsewhere]}, LEADS)


@pytest.mark.parametrize(
    ("key", "command", "name"),
    [("policy_of", "evaluate", "run"), ("options_of", "train", "planner.from")],
)
def test_a_row_builds_on_the_run_of_its_seed(key, command, name):
    (source,) = results.jobs_of(table_of(overrides="data.path=A"), Row(name="first", seeds=[2]))
    (job,) = results.jobs_of(table_of(), Row(name="second", seeds=[2], **{key: "data.path=A"}))
    assert {command, "seed=2", f"{name}='/o/{source.name}'"} <= {*job.command(Path("/o"))}


def test_a_policy_on_a_frozen_reward_has_a_seed_of_its_own():
    (source,) = results.jobs_of(table_of(overrides="data.path=A"), Row(name="first", seeds=[2]))
    (job,) = results.jobs_of(table_of(), Row(name="second", seeds=[2], reward_of="data.path=A"))
    assert {"seed=3", f"discriminator.run='/o/{source.name}'"} <= {*job.command(Path("/o"))}


@pytest.mark.parametrize("name", TABLES)
def test_a_page_shows_the_commands_of_its_table_and_they_compose(name):
    table = TABLES[name]
    text = (results.DOCS / table.page).read_text("utf-8")
    shown = re.search(f"<!-- table {name} -->(.*?)<!-- end -->", text, re.DOTALL)[1]
    assert not table.overrides or f"`{table.overrides}`" in shown
    for row in table.rows:
        assert f"| {results.first_cell(table, row)} | " in shown
        for job in results.jobs_of(table, row)[:1]:
            assert main([*job.arguments, "--cfg", "job"]) == 0
