import json
import re
import statistics
from pathlib import Path

import pytest
import yaml

from experiments.benchmarks import results
from experiments.cli import main

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "Before.\n<!-- table a -->\n<!-- end -->\n<!-- table b -->\n<!-- end -->\nAfter.\n"
TINY = "experiment=smoke report=false train.rounds=0 cloning.steps=0 env.max_ticks=40"


def test_a_row_gives_the_mean_and_the_spread_over_seeds():
    runs = [{"arrival_rate": 0.8, "seconds": 5}, {"arrival_rate": 1.0, "seconds": 7}]
    cells = results.table_row({"name": "ours"}, runs).split(" | ")
    assert (cells[1], cells[2], cells[-1]) == (
        f"0.900 ± {statistics.stdev([0.8, 1]):.3f}",
        "",
        "7 |",
    )


def test_the_page_is_filled_from_real_runs_which_are_then_kept(tmp_path):
    rows = [
        {"name": "ours"},
        {"name": "theirs", "published": {"collision_rate": 0.6}},
    ]
    plan, page = (
        {"seeds": [3], "tables": {"a": {"overrides": TINY, "rows": rows}}},
        tmp_path / "p.md",
    )
    page.write_text(PAGE)
    results.write_page(plan, page, tmp_path / "runs", tmp_path, workers=1)
    (file,) = tmp_path.glob("runs/*/metrics.json")
    metrics = json.loads(file.read_text())
    assert f" {metrics['accel_jsd']:.3f} |" in page.read_text("utf-8")
    file.write_text(json.dumps(metrics | {"arrival_rate": 0.123}))
    results.write_page(plan, page, tmp_path / "runs", tmp_path, workers=1)
    lines = page.read_text("utf-8").splitlines()
    assert (lines[0], lines[-1], len(lines)) == ("Before.", "After.", 10)
    assert lines[4].startswith("| ours | 0.123 |")
    assert lines[5].startswith("| theirs |  | 0.600 |")


def test_a_frozen_row_trains_on_the_run_of_its_seed_with_another_seed():
    row = {"overrides": "discriminator=frozen", "reward_of": ["data.path=A", "experiment=b"]}
    plan, table = {"seeds": [2]}, {"overrides": "data.path=A"}
    (source,) = results.jobs_of(plan, table, {"overrides": "experiment=b"})
    (job,) = results.jobs_of(plan, table, row)
    assert {"seed=102", f"discriminator.run='/o/{source.folder}'"} <= {*job.command(Path("/o"))}


def plan_of(page):
    return yaml.safe_load((DOCS / f"results/{page}.yaml").read_text("utf-8"))


@pytest.mark.parametrize(
    ("page", "name"),
    [(p, name) for p in ("driving", "continuous") for name in plan_of(p)["tables"]],
)
def test_the_projects_plan_composes_and_its_page_has_every_row(page, name, capsys):
    plan, text = plan_of(page) | {"seeds": [0]}, (DOCS / f"results/{page}.md").read_text("utf-8")
    table = plan["tables"][name]
    shown = re.search(f"<!-- table {name} -->(.*?)<!-- end -->", text, re.DOTALL)[1]
    for row in table["rows"]:
        assert results.table_row(row | {"published": {}}, []).split(" | ")[0] + " | " in shown
        for job in results.jobs_of(plan, table, row):
            assert main([*job.arguments, "--cfg", "job"]) == 0
