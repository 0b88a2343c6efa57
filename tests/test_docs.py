"""Runs the examples of the docs. A block with a title is a file; `console` blocks are commands."""

import json
import re
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from experiments.cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("**/*.md"))]
RUNS = {"run=runs/freeway": ["experiment=freeway"]}  # the others have the default settings
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
OUTCOMES = ("arrived", "collision", "timeout")


def text_of(page):
    return page.read_text("utf-8").replace("\\\n", "")


def commands_in(script):
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^hrl (.*)", script)]


def hrl(line):
    assert main(shlex.split(line)) == 0, line


def metrics(run):
    return json.loads(Path(f"runs/{run}/metrics.json").read_text())


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Follows a page, or one section of it, in an empty folder with all the files of the page.

    It runs the commands of the blocks of one `kind`, and each training also gets `overrides`.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])

    def run(page, section=None, kind="console", overrides="report=false"):
        text, names = text_of(DOCS / page), {}
        for _, title, block in BLOCK.findall(text):
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(block, "utf-8")
        if section:
            text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
        for language, title, block in BLOCK.findall(text):
            if language == "python" and not title:
                exec(compile(block, page, "exec"), names)
            for words in commands_in(block) if language == kind else []:
                more = {"train": overrides, "search": overrides, "evaluate": "report=false"}
                hrl(f"{shlex.join(words)} {more.get(words[0], '')}")
        return names

    return run


def test_the_readmes_python(follow):
    assert follow("../README.md")["info"]["outcome"] == "arrived"


def test_auditing_your_own_reward(follow):
    assert follow("guides/audit.md", "Your own reward")["found"].figures["auc_against_random"] > 0.7
    assert Path("runs/brisk/audit.html").exists()


def test_the_tutorial_and_the_pages_that_use_its_run(follow):
    follow("tutorial.md", kind="sh", overrides="experiment=smoke train.rounds=1 report=false")
    assert "planner.shield=null" in Path("runs/comparison/report.html").read_text("utf-8")

    assert follow("guides/library.md", "Use a trained policy")["info"]["outcome"] in OUTCOMES
    assert follow("guides/episodes.md", "From Python")["worst"] >= 0
    assert follow("guides/export.md")["info"]["outcome"] in OUTCOMES

    follow("guides/experiments.md", "Fine-tune")
    origin = json.loads(Path("runs/tuned/run.json").read_text())["origin"]
    assert origin["config"]["out"].endswith("first")

    assert 1 < follow("guides/own-parts.md", "A metric")["top_speed_mps"] < 30
    assert metrics("reached")["reached"] == metrics("reached")["success_rate"]


@pytest.mark.parametrize(
    ("section", "run"),
    [
        ("An env", "harbour"),
        ("A planner", "strides"),
        ("A reward", "counting"),
        ("A network", "keys"),
    ],
)
def test_a_part_of_ones_own_learns(follow, section, run):
    few_episodes = "env.val_episodes=2 env.test_episodes=30 report=false"
    follow("guides/own-parts.md", section, overrides=few_episodes)
    assert metrics(run)["normalized_score"] > 0.9


def test_a_feature_and_rules_show_under_their_names(follow):
    follow("guides/own-parts.md", "A feature or a rule", overrides="train.rounds=1")
    page = Path("runs/mine/report.html").read_text("utf-8")
    assert re.search(r'"why":"[^"]*SpeedLimit"', page)
    assert re.search(r'"why":"[^"]*gentle"', page)
    hrl("audit run=runs/mine trust=true audit.episodes=4 audit.search_ticks=0 out=audit")
    assert "crowd" in json.loads(Path("audit/audit.json").read_text())["importance"]


def test_a_feature_and_a_rule_in_steering(follow):
    small = (
        "train.rounds=0 cloning.steps=1 env.num_envs=4 env.max_ticks=50 "
        "data.synthetic.recordings=3 data.synthetic.seconds=30"
    )
    follow("guides/own-parts.md", "A feature or a rule", kind="sh", overrides=small)
    page = Path("runs/my_steering/report.html").read_text("utf-8")
    assert re.search(r'"why":"[^"]*no_change_left', page)


def test_a_search_tests_only_its_best_trial(follow):
    follow("guides/experiments.md", "Search", overrides="train.rounds=1 report=false")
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
    follow("guides/experiments.md", "Track", overrides="train.rounds=1 report=false")
    hrl("train resume=true train.rounds=2 tracker=mlflow report=false out=runs/tracked")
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


def test_a_papers_tables(follow):
    follow("guides/experiments.md", "Tables for a paper", overrides="train.rounds=0 report=false")
    (difference,) = pd.read_csv("runs/tables/differences.csv").itertuples()
    ours = np.mean([metrics(f"paper/ours/{seed}")["rwse_10s_all_m"] for seed in (0, 1)])
    assert difference.minus == "cruise"
    lead = ours - metrics("paper/cruise")["rwse_10s_all_m"]
    assert difference.rwse_10s_all_m == pytest.approx(lead)
    matrix = pd.read_csv("runs/tables/matrix.csv")
    assert matrix.method.tolist() == ["cruise", "ours"]
    assert matrix.iloc[:, 2::3].notna().sum(axis=1).tolist() == [1, 2]


def test_minari_opens_what_was_recorded(follow, monkeypatch, capsys):
    import minari

    follow("guides/demonstrations.md")
    assert re.search(r"episodes\W+20\b", capsys.readouterr().out)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    assert minari.load_dataset("goals-v0").total_episodes == 20


def test_training_from_python(follow):
    assert len(follow("guides/library.md", "Train from Python")["episodes"]) == 10


def test_learning_while_serving(follow):
    served = follow("guides/library.md", "Serve a simulator that calls you")
    assert served["learner"].num_timesteps >= 1000


def test_saving_with_a_stable_baselines3_callback(follow):
    assert follow("guides/sb3.md")["model"].target_kl == 0.02


def test_fitting_options_in_a_script(follow):
    assert follow("tasks/learned-options.md")["options_env"].action_space.n == 5


def test_atari(follow):
    assert follow("tasks/atari.md")["info"]["ticks"] == 1


def test_several_agents(follow):
    assert set(follow("guides/multi-agent.md")["episodes"]) == {"tortoise", "hare"}


def test_an_ego_among_learned_traffic(follow):
    assert follow("tasks/traffic.md")["truncated"]


def test_asking_the_shield(follow):
    assert 0 < follow("concepts/shield.md")["conflict"].seconds <= 2


def test_explaining_collisions(follow):
    assert follow("concepts/guarantee.md")["metrics"]["collision_rate"] > 0


def test_the_long_commands_compose():
    """They take minutes or need data, so only their keys and values are checked."""
    blocks = [block for page in PAGES for block in BLOCK.findall(text_of(page))]
    lines = commands_in("".join(text for kind, _, text in blocks if kind == "sh"))
    assert len(lines) > 10
    for command, *words in lines:
        if "--multirun" in words:  # its first job
            words = [word.split(",")[0] for word in words if word != "--multirun"]
        settings = RUNS.get(next((word for word in words if word.startswith("run=")), None), [])
        own = [word for word in words if not word.startswith(("run=", "init="))]
        hrl(shlex.join([command, *settings, *own, "--cfg", "job"]))


def test_the_readmes_links_lead_somewhere():
    """`make docs` checks those of the other pages."""

    def exists(file, anchor):
        if not anchor or not (ROOT / file).exists():
            return (ROOT / file).exists()
        headings = re.findall(r"(?m)^#+ (.*)", (ROOT / file).read_text("utf-8").lower())
        return anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text_of(PAGES[0]))
    assert [link for link in links if not exists(*link)] == []


def test_the_files_that_the_pages_name_exist():
    pages = "".join(text_of(page) for page in PAGES)
    named = re.findall(
        r"`((?:hrl|planners|discriminators|experiments|conf|tests|docs)/[a-z_/.]+)`", pages
    )
    assert len(named) > 20
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_citations_name_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == version
    assert f"version = {{{version}}}" in text_of(DOCS / "cite.md")
