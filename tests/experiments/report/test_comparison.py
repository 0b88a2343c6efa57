import json
from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from experiments.runs.files import write_results, write_run
from experiments.runs.migrations import RUN

NAMES = ("<b>x</b>", "=1+1", "a_b%")


def run(folder, score, data=None, origin=None, /, code=None, **settings):
    config = {"seed": score, "out": folder, "env": {}, "data": data or {}}
    config |= {"discriminator": {"_target_": "discriminators.Gail", "steps": 8}} | settings
    files = [{"file": "0.csv", "sha256": data.pop("content")}] if data else []
    header = {"format_version": RUN.version, "origin": origin, "data": {"train": files}}
    header["code"] = code or {}
    write_run(Path(folder), config, header)
    write_results(Path(folder), {"score": score, "rare": None}, [{"episode": 0}])
    return {"header": header, "config": config}


def summary():
    return pd.read_csv("out/summary.csv").set_index("group")


def test_runs_are_grouped_by_what_differs(hrl):
    for number, score in enumerate([1, 2, 4, 100]):
        run(f"runs/sweep/{number}", score)
    run("runs/control", 7, discriminator={"_target_": "discriminators.Constant", "value": 0})
    run("runs/longer", 8, discriminator={"_target_": "discriminators.Gail", "steps": 16})
    hrl("report runs=runs/*")
    table, default = summary(), "discriminator=Gail discriminator.steps=8"
    assert table.runs.to_dict() == {
        "discriminator=Constant": 1,
        "discriminator=Gail discriminator.steps=16": 1,
        default: 4,
    }
    assert tuple(table.loc[default, ["mean", "iqm"]]) == (26.75, 3)
    ends = tuple(table.loc[default, ["mean_low", "mean_high"]])
    assert ends == pytest.approx((26.75 - 77.73, 26.75 + 77.73), abs=0.01)  # 3.182 × 48.85 / √4
    assert table.loc["discriminator=Constant", ["mean_low", "iqm_high"]].isna().all()


def test_a_key_that_only_some_runs_have_sets_them_apart(hrl):
    run("runs/plain", 1, env={"kwargs": {}})
    run("runs/blue", 2, env={"kwargs": {"goal": "blue"}})
    hrl("report runs=runs/*")
    assert summary()["mean"].to_dict() == {"env.kwargs.goal=blue": 2, "the others": 1}


def test_data_is_known_by_its_content(hrl):
    run("runs/0", 1, {"path": "/north", "content": "a"})
    run("runs/1", 3, {"path": "/moved", "content": "a"})
    run("runs/2", 10, {"path": "/south", "content": "b"})
    run("runs/3", 20, {"path": "/south", "content": "c"})
    hrl("report runs=runs")
    assert summary()["mean"]["data.path=/north"] == 2
    assert list(summary()["mean"]) == [2, 10, 20]


def test_classes_of_one_name_stay_apart(hrl):
    run("runs/0", 1, planner={"_target_": "mine.Planner"})
    run("runs/1", 2, planner={"_target_": "yours.Planner"})
    hrl("report runs=runs")
    assert summary()["mean"].to_dict() == {"planner=mine.Planner": 1, "planner=yours.Planner": 2}


def test_evaluations_are_grouped_by_how_their_runs_were_trained(hrl):
    trainings = [("north", "route", 0), ("north", "route", 1), ("south", "route", 0)]
    for n, (place, forecast, seed) in enumerate([*trainings, ("north", "heading", 0)]):
        origin = run(f"trained/{n}", seed, {"path": place, "content": place}, forecast=forecast)
        same = {"run": f"trained/{n}", "forecast": "route", "seed": seed}
        run(f"runs/{n}", 10 * n, {"path": "west", "content": "west"}, origin, **same)
    hrl("report runs=runs")
    assert summary()["mean"].to_dict() == {
        "run.data.path=north": 5,
        "run.data.path=south": 20,
        "run.data.path=north run.forecast=heading": 30,
    }


def test_evaluations_of_one_run_are_one_seed(hrl):
    origin = run("trained", 0)
    for seed in (0, 5):
        run(f"runs/{seed}", 1, None, origin, run="trained", seed=seed)
        run(f"runs/model_{seed}", seed, model="saved.zip")
        run(f"runs/rule_{seed}", 1, policy={"_target_": "planners.Idm"}, seed=seed)
        run(f"runs/random_{seed}", seed, policy={"_target_": "planners.RandomOptions"})
    Path("runs/5/metrics.json").write_text('{"score": 3}')
    Path("runs/rule_5/metrics.json").write_text('{"score": 1, "added_later": 2}')
    hrl("report runs=runs")
    assert list(summary().runs) == [1, 1, 2, 1]


def test_runs_whose_own_code_differs_are_other_methods(hrl):
    run("runs/0", 1, code={"mine": "a" * 64})
    run("runs/1", 3, code={"mine": "a" * 64, "imported_for_a_report": "c" * 64})
    run("runs/2", 10, code={"mine": "b" * 64})
    hrl("report runs=runs")
    assert summary()["mean"].to_dict() == {"code.mine=aaaaaaaa": 2, "code.mine=bbbbbbbb": 10}


@pytest.mark.parametrize("role", ["run", "init"])
@pytest.mark.parametrize("is_copied", [True, False], ids=["in its header", "in its folder"])
def test_so_are_runs_that_build_on_those(hrl, role, is_copied):
    for seed, version in enumerate("aab"):
        origin = run(f"trained/{seed}", seed, code={"mine": version})
        if not is_copied:
            del origin["header"]["code"]
        sources = {"run": None, role: f"trained/{seed}"}
        run(f"runs/{seed}", 10 * seed, None, origin, code={"mine": "b"}, **sources)
    hrl("report runs=runs")
    assert list(summary()["mean"]) == [5, 20]


def test_so_are_versions_of_an_installed_package_that_the_config_names(hrl):
    for seed, versions in enumerate([("1.0", "2.4"), ("1.0", "2.5"), ("1.1", "2.5")]):
        stored = run(f"runs/{seed}", seed, rules=["my_rules.limit", "torch.tanh"])
        stored["header"]["packages"] = dict(zip(("my-rules", "torch"), versions, strict=True))
        write_run(Path(f"runs/{seed}"), **stored)
    hrl("report runs=runs")
    assert summary()["mean"].to_dict() == {"code.my_rules=1.0": 0.5, "code.my_rules=1.1": 2}


def test_one_seed_is_not_taken_for_two(hrl, capsys):
    for name, score in (("first", 1), ("its_copy", 1), ("rounded_otherwise", 2)):
        run(f"runs/{name}", score, seed=0)
    hrl("report runs=runs")
    said = capsys.readouterr().err
    assert "Left out runs/its_copy: it repeats runs/first" in said
    assert "Left out runs/rounded_otherwise: it repeats runs/first" in said
    assert list(summary().runs) == [1]


def test_unfinished_and_damaged_runs_are_listed(hrl, capsys):
    damages = {
        "unfinished": lambda at: (at / "metrics.json").unlink(),
        "cut": lambda at: (at / "metrics.json").write_text('{"score": 1'),
        "text": lambda at: (at / "metrics.json").write_text('{"score": "high"}'),
        "nan": lambda at: (at / "metrics.json").write_text('{"score": NaN}'),
        "unreadable": lambda at: (at / "config.yaml").write_bytes(b"\xff{"),
        "headless": lambda at: (at / "run.json").unlink(),
        "newer": lambda at: (at / "run.json").write_text(json.dumps({"format_version": 99})),
    }
    run("runs/whole", 1)
    for name, damage in damages.items():
        run(f"runs/{name}", 2)
        damage(Path("runs", name))
    hrl("report runs=runs")
    said, page = capsys.readouterr().err, Path("out/report.html").read_text("utf-8")
    assert [
        name for name in damages if f"runs/{name}" not in said or f"runs/{name}" not in page
    ] == []
    assert summary()["mean"].to_dict() == {"all runs": 1}


def test_names_stay_text_in_csv_and_latex(hrl):
    for number, name in enumerate(NAMES):
        run(f"runs/{number}", number, **{"=key": name})
    hrl("report runs=runs/*")
    assert list(summary().index) == [f"'=key={name}" for name in NAMES]
    latex = Path("out/summary.tex").read_text("utf-8")
    for escaped in (r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}", "==1+1", r"a\_b\%"):
        assert escaped in latex


def test_names_stay_text_in_a_browser(hrl, opened):
    for number, name in enumerate(NAMES):
        run(f"runs/{name}", number, demos=f"{name}$_$")
    hrl("report runs=runs/*")
    with opened("out/report.html") as page:
        cells = page.locator("td").all_inner_texts()
        assert [name for name in NAMES if f"runs/{name}" not in cells] == []
        assert page.locator("b").count() == 0
        assert page.locator("img").count() == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [("", "say which runs"), ("runs=none/*", "matches no folder"), ("runs=.", "no finished run")],
)
def test_nothing_to_compare_is_refused(hrl, overrides, message, capsys):
    assert main(["report", "out=out", *overrides.split()]) == 1
    assert message in capsys.readouterr().err
