"""Runs the examples of the docs. A block with a title is a file; `console` blocks are commands."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from experiments.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNS = {"run=runs/freeway": ["experiment=freeway"]}  # the others have the default settings
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])

    def run(page):
        blocks, names = BLOCK.findall((ROOT / page).read_text("utf-8")), {}
        for _, title, text in blocks:
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(text, "utf-8")
        for language, title, text in blocks:
            if language == "python" and not title:
                exec(compile(text, page, "exec"), names)
            elif language == "console":
                for line in text.replace("\\\n", "").splitlines():
                    assert main(shlex.split(line)[1:]) == 0, line
        return names

    return run


def test_the_guide(follow):
    follow("docs/extending.md")
    for run in ("gail", "counting"):
        assert json.loads(Path(f"runs/{run}/metrics.json").read_text())["normalized_score"] > 0.9


def test_the_readme(follow):
    assert all(episode.trajectory.terminal for episode in follow("README.md")["episodes"])


def test_auditing_from_python(follow):
    assert "pays_for_stalling" in [one.key for one in follow("docs/audit.md")["found"].findings]


def test_atari(follow):
    assert follow("docs/atari.md")["info"]["ticks"] == 1


def test_a_model_of_ones_own(follow):
    follow("docs/observations.md")
    assert json.loads(Path("runs/keys/metrics.json").read_text())["normalized_score"] > 0.9


def test_agents_and_external_simulators(follow):
    assert follow("docs/agents.md")["learner"].num_timesteps >= 1000


def test_asking_the_shield(follow):
    assert 0 < follow("docs/driving.md")["conflict"].seconds <= 2


def test_training_on_threads(follow):
    assert follow("docs/speed.md")["learner"].num_ticks > 1000


def test_the_long_commands_compose():
    """They take minutes or need data, so only their keys and values are checked."""
    pages = "".join(page.read_text("utf-8") for page in PAGES).replace("\\\n", "")
    blocks = "".join(text for kind, _, text in BLOCK.findall(pages) if kind == "sh")
    lines = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^hrl (.*)", blocks)]
    assert len(lines) > 10
    for command, *words in (words for words in lines if "--multirun" not in words):
        settings = RUNS.get(next((word for word in words if word.startswith("run=")), None), [])
        own = [word for word in words if not word.startswith("run=")]
        assert main([command, *settings, *own, "--cfg", "job"]) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def exists(file, anchor):
        target = page.parent / (file or page.name)
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8"))
    assert [link for link in links if not exists(*link)] == []
