"""Runs the examples of the docs. A block with a title is a file; `console` blocks are commands."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RUNS = {"run=runs/freeway": ["experiment=freeway"]}  # the others have the default settings
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def blocks_of(page):
    return BLOCK.findall((ROOT / "docs" / page).read_text("utf-8").replace("\\\n", ""))


def metrics(run):
    return json.loads(Path(f"runs/{run}/metrics.json").read_text())


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Follows a page in an empty folder, which holds the files of the pages that it `uses`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])

    def run(page, uses=None):
        blocks, names = blocks_of(page), {}
        for _, title, text in blocks + (blocks_of(uses) if uses else []):
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(text, "utf-8")
        for language, title, text in blocks:
            if language == "python" and not title:
                exec(compile(text, page, "exec"), names)
            elif language == "console":
                for line in text.splitlines():
                    assert main(shlex.split(line)[1:]) == 0, line
        return names

    return run


def test_the_tutorial_and_the_pages_that_use_its_run(follow):
    """Its commands, with the trainings cut short."""
    make_run = re.search(r"bin/(hrl .*)\$\(ARGS\)", (ROOT / "Makefile").read_text())[1]
    script = "".join(text for kind, _, text in blocks_of("tutorial.md") if kind == "sh")
    for line in re.findall(r"(?m)^hrl (.*)", script.replace("make run ARGS=", make_run)):
        short = line.replace("train.rounds=60", "experiment=smoke train.rounds=1 report=false")
        assert main(shlex.split(short)) == 0
    assert "planner.shield=null" in Path("runs/comparison/report.html").read_text("utf-8")

    served = follow("how-to/use-a-policy.md")
    assert served["info"]["outcome"] in ("arrived", "collision", "timeout")
    assert served["learner"].num_timesteps >= 1000

    assert follow("how-to/export.md")["info"]["outcome"] in ("arrived", "collision", "timeout")

    follow("how-to/fine-tune.md")
    assert json.loads(Path("runs/tuned/run.json").read_text())["origin"]["config"]["out"].endswith(
        "first"
    )

    assert 1 < follow("how-to/own-metric.md")["top_speed_mps"] < 30
    assert metrics("reached")["reached"] == metrics("reached")["success_rate"]


@pytest.mark.parametrize(
    ("page", "run"),
    [("env", "harbour"), ("planner", "strides"), ("reward", "counting"), ("network", "keys")],
)
def test_a_part_of_ones_own_learns(follow, page, run):
    follow(f"how-to/own-{page}.md", uses="how-to/own-env.md")
    assert metrics(run)["normalized_score"] > 0.9


def test_a_feature_and_rules_show_under_their_names(follow):
    follow("how-to/own-feature.md")
    page = Path("runs/mine/report.html").read_text("utf-8")
    assert re.search(r'"why":"[^"]*SpeedLimit"', page)
    assert re.search(r'"why":"[^"]*gentle"', page)
    audit = "audit run=runs/mine trust=true audit.episodes=4 report=false out=audit"
    assert main(audit.split()) == 0
    assert "crowd" in json.loads(Path("audit/audit.json").read_text())["importance"]


def test_a_search_tests_only_its_best_trial(follow):
    follow("how-to/search.md")
    trials = pd.read_csv("runs/search/trials.csv")
    logs = (pd.read_csv(f"runs/search/{number}/logs/progress.csv") for number in (0, 1))
    assert list(trials.validation_score) == pytest.approx(
        [one["val/score"].iloc[-1] for one in logs]
    )
    assert trials["learner.learning_rate"].between(1e-4, 1e-2).all()
    tested = [int(file.parent.name) for file in Path("runs/search").glob("*/metrics.json")]
    assert tested == [trials.validation_score.idxmax()]


def test_mlflow_gets_config_curves_and_figures(follow, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/mlflow.db")
    follow("how-to/track.md")
    assert (
        main(
            shlex.split(
                "train resume=true train.rounds=3 tracker=mlflow report=false out=runs/tracked"
            )
        )
        == 0
    )
    (run,) = (client := MlflowClient()).search_runs(["0"])
    assert (run.info.run_name, run.info.status) == ("first-try", "FINISHED")
    assert run.data.params["env.num_envs"] == "16"
    assert run.data.metrics["test/distance_m"] == metrics("tracked")["distance_m"]
    curve = {one.step: one.value for one in client.get_metric_history(run.info.run_id, "val/score")}
    assert curve == pytest.approx(
        pd.read_csv("runs/tracked/logs/progress.csv")["val/score"].to_dict()
    )
    uploaded = {one.path for one in client.list_artifacts(run.info.run_id)}
    assert uploaded == {"config.yaml", "metrics.json"}


def test_minari_opens_what_was_recorded(follow, monkeypatch, capsys):
    import minari

    follow("how-to/demonstrations.md")
    assert re.search(r"episodes\W+20\b", capsys.readouterr().out)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    assert minari.load_dataset("goals-v0").total_episodes == 20


def test_a_papers_tables(follow):
    follow("how-to/tables.md")
    (difference,) = pd.read_csv("runs/tables/differences.csv").itertuples()
    ours = np.mean([metrics(f"paper/ours/{seed}")["rwse_10s_all_m"] for seed in (0, 1)])
    assert difference.minus == "shielded cruise"
    lead = ours - metrics("paper/cruise")["rwse_10s_all_m"]
    assert difference.rwse_10s_all_m == pytest.approx(lead)
    matrix = pd.read_csv("runs/tables/matrix.csv")
    assert matrix.method.tolist() == ["shielded cruise", "ours"]
    assert matrix.iloc[:, 2::3].notna().sum(axis=1).tolist() == [1, 2]


def test_training_from_python(follow):
    assert follow("how-to/train-from-python.md")["driver"].num_ticks > 1000


def test_auditing_from_python(follow):
    assert "pays_for_stalling" in [one.key for one in follow("how-to/audit.md")["found"].findings]


def test_fitting_options_in_a_script(follow):
    assert follow("how-to/learn-options.md")["options_env"].action_space.n == 5


def test_atari(follow):
    assert follow("how-to/atari.md")["info"]["ticks"] == 1


def test_nested_observations(follow):
    names = follow("reference/envs.md")
    assert names["row"] in names["space"]


def test_several_agents(follow):
    assert set(follow("how-to/several-agents.md")["episodes"]) == {"tortoise", "hare"}


def test_asking_the_shield(follow):
    assert 0 < follow("concepts/shield.md")["conflict"].seconds <= 2


def test_explaining_collisions(follow):
    assert follow("concepts/guarantee.md")["metrics"]["collision_rate"] > 0


def test_the_long_commands_compose():
    """They take minutes or need data, so only their keys and values are checked."""
    pages = "".join(page.read_text("utf-8") for page in PAGES).replace("\\\n", "")
    blocks = "".join(text for kind, _, text in BLOCK.findall(pages) if kind == "sh")
    lines = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^hrl (.*)", blocks)]
    assert len(lines) > 10
    for command, *words in (words for words in lines if "--multirun" not in words):
        settings = RUNS.get(next((word for word in words if word.startswith("run=")), None), [])
        own = [word for word in words if not word.startswith(("run=", "init="))]
        assert main([command, *settings, *own, "--cfg", "job"]) == 0


def test_the_readmes_links_lead_somewhere():
    """`make docs` checks those of the other pages."""

    def exists(file, anchor):
        if not anchor or not (ROOT / file).exists():
            return (ROOT / file).exists()
        headings = re.findall(r"(?m)^#+ (.*)", (ROOT / file).read_text("utf-8").lower())
        return anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", PAGES[0].read_text("utf-8"))
    assert [link for link in links if not exists(*link)] == []


def test_the_files_that_the_pages_name_exist():
    pages = "".join(page.read_text("utf-8") for page in PAGES)
    named = re.findall(
        r"`((?:hrl|planners|discriminators|experiments|conf|tests)/[a-z_/.]+)`", pages
    )
    assert len(named) > 30
    assert [name for name in named if not (ROOT / name).exists()] == []
