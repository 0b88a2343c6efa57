"""`hrl search`, and the score that a job returns to Hydra's sweepers."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from submitit.core.utils import UncompletedJobError

from experiments.cli import jobs, main, search
from experiments.cli.launch import launch, run_composed
from experiments.cli.search_log import StudyLog
from experiments.commands import train
from experiments.config.command_line import CommandLine
from experiments.evaluation.closeness import closeness
from experiments.runs.files import read_run
from hrl.transitions import Trajectory
from tests.stored_search import stored_search

TINY = (
    "experiment=two_goals env.demo_episodes=3 env.val_episodes=3 env.test_episodes=2 "
    "env.max_ticks=10 env.num_envs=2 learner.n_steps=8 train.rounds=1 report=false"
)


def trials():
    return pd.read_csv("out/trials.csv")


def test_a_job_returns_its_validation_score(hrl):
    scores = []
    words = f"{TINY} env.select_by_return=true test=false out=out".split()
    assert launch("train", words, lambda config: scores.append(run_composed("train", config)))
    assert scores == [pd.read_csv("out/logs/progress.csv")["val/return_mean"].max()]
    assert not Path("out/metrics.json").exists()


def test_it_survives_a_failed_trial_and_resumes_that_and_a_stopped_one(hrl, monkeypatch, capsys):
    real, seen = train._clone, []

    def clone(experiment, *arguments, **named):
        seen.append(experiment.config.learner.node["gae_lambda"])
        if len(seen) < 3:
            raise (ZeroDivisionError, KeyboardInterrupt)[len(seen) - 1]
        real(experiment, *arguments, **named)

    monkeypatch.setattr(train, "_clone", clone)
    line = f"search {TINY} learner.gae_lambda=interval(0.5,1) search.trials=3 out=out"
    assert main(line.split()) == 130
    assert main(line.split()) == 1
    assert main([*line.split(), "resume=true", "seed=4"]) == 1
    assert re.search(r"(?s)say resume=true.*seed was 0 and is 4", capsys.readouterr().err)
    assert main([*line.split(), "resume=true"]) == 0
    assert trials().state.tolist() == ["complete"] * 3
    assert seen[:2] == seen[2:4]
    assert trials()["learner.gae_lambda"].tolist() == seen[2:5]


def test_it_runs_on_a_launcher_with_groups_and_whole_numbers(hrl):
    space = "discriminator=gail,constant cloning.steps=int(interval(1,4))"
    hrl(f"search {TINY} {space} search.trials=1 hydra/launcher=joblib")
    assert trials().state.tolist() == ["complete"]
    assert set(trials()["cloning.steps"]) <= {1, 2, 3, 4}
    options = json.loads(Path("out/0/run.json").read_text())["options"]
    assert [options["discriminator"]] == trials().discriminator.tolist()


@pytest.mark.parametrize("sweep", ["0.8,0.9,0.95", "interval(0.99995,0.99999)"])
def test_no_trial_repeats_another_or_leaves_its_interval(hrl, monkeypatch, sweep):
    monkeypatch.setattr("experiments.cli.search.run_composed", lambda *_: 1 / 0)
    is_finite = "interval" not in sweep
    assert main(f"search learner.gamma={sweep} search.trials=4 out=out".split()) == 1
    gammas = trials()["learner.gamma"]
    assert gammas.nunique() == len(gammas) == (3 if is_finite else 4)
    assert is_finite or gammas.between(0.99995, 0.99999).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "say what to search"),
        ("learner.gama=0.9,0.99", "gama"),
        ("learner.gamma=tag(log,interval(0,1))", "above 0"),
        ("experiment=constant_reward search.trials=0", "search.trials must be"),
        ("env.select.arrival_rate=1,9", "changes what the score measures"),
        ("experiment=two_goals reward.env_weight=1,0", "not all have a score"),
        ("experiment=gym env.id=CartPole-v1 seed=0,1", "env.select_by_return=true lets"),
    ],
)
def test_a_wrong_search_is_refused_before_any_trial(hrl, capsys, line, message):
    assert main(["search", *line.split(), "out=out"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("error", "states"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), ["running"]),
        (UncompletedJobError("timed-out too many times"), ["running", "complete"]),
        (FloatingPointError(), ["fail", "complete"]),
    ],
)
def test_no_mishap_costs_a_trial_for_good(hrl, monkeypatch, error, states):
    errors, tested = [error], []

    def trial(command, composed, *_, **__):
        if errors:
            raise errors.pop()
        tested.extend([composed.search.trial] * composed.test)
        return 1.0

    monkeypatch.setattr(search, "run_composed", trial)
    monkeypatch.setattr(os, "symlink", None)  # as for most users of Windows
    line = "search learner.gamma=0.9,0.99"
    assert main([*line.split(), "out=out"]) == ("running" in states)
    assert (trials().state.tolist(), bool(tested)) == (states, "running" not in states)
    hrl(f"{line} resume=true")
    assert trials().state.tolist() == ["complete"] * 2
    assert set(trials()["learner.gamma"]) == {0.9, 0.99}


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (jobs.DiskFailed.exit_code, jobs.DiskFailed),
        (-signal.SIGTERM, jobs.JobStopped),
        (-signal.SIGSEGV, jobs.JobFailed),
    ],
)
def test_a_child_process_tells_why_it_has_ended(smoke_run, monkeypatch, code, kind):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(returncode=code))
    with pytest.raises(jobs.JobFailed) as caught:
        jobs.run_job_in_child(
            "train", read_run(smoke_run).typed_config(), CommandLine([], [], {}, [])
        )
    assert caught.type is kind


def test_trials_that_start_together_fill_a_grid(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "run_composed", lambda *words: drawn.extend(words[2]) or 0.0)
    plan, drawn = search._Plan(tmp_path, 6, 0, False, ["seed=range(6)"], {}), []
    together = threading.Barrier(6)

    def job(number):
        together.wait()
        search._run_trial(plan, SimpleNamespace(search=SimpleNamespace(trial=number)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(job, range(6)))
    assert sorted(drawn) == [f"seed={number}" for number in range(6)]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 30), max_size=5))
def test_a_torn_line_of_the_log_costs_no_other(cuts):
    with TemporaryDirectory() as folder:
        log, whole = StudyLog(Path(folder)), []
        for number, cut in enumerate(cuts):
            log.append_logs([{"op_code": number, "text": "x" * 20}])
            os.truncate(log.file, log.file.stat().st_size - cut)
            whole += [number] * (cut <= 1)  # one byte is only the end of the line
            assert [one["op_code"] for one in log.read_logs(0)] == whole
        assert StudyLog(Path(folder)).read_logs(1) == log.read_logs(0)[1:]


def test_trials_on_other_data_or_code_are_never_ranked_together(hrl, monkeypatch, capsys):
    def record(episodes):
        shutil.rmtree("demos", ignore_errors=True)
        shutil.copytree(f"demos_{episodes}", "demos")

    def refusal():
        assert main(f"{line} resume=true search.trials=2 out=out".split()) == 1
        return capsys.readouterr().err

    for episodes in (1, 2):
        hrl(f"demos experiment=two_goals env.demo_episodes={episodes}", out=f"demos_{episodes}")
    code = "from discriminators import Constant"
    Path("searched.py").write_text(code)
    line = f"search {TINY} demos=demos seed=0,1 train.rounds=0 test=false discriminator=constant"
    line = line.replace("env.demo_episodes=3 ", "") + " discriminator._target_=searched.Constant"
    record(1)
    hrl(f"{line} search.trials=1")
    Path("searched.py").write_text(f"{code}  # changed")
    assert "the module searched has changed" in refusal()
    Path("searched.py").write_text(code)
    record(2)
    assert "its demos data has changed" in refusal()
    assert not Path("out/1").exists()
    record(1)
    monkeypatch.setattr(search, "run_composed", lambda *job: record(2) or run_composed(*job))
    assert "the demos data has changed between the trials 0 and 1" in refusal()
    assert trials().validation_score.isna().tolist() == [False, True]


@pytest.mark.parametrize("name", ["smoke", "continuous"])
def test_a_search_of_release_1_goes_on_with_its_own_settings_and_score(hrl, name):
    ignored = "checkpoint=best"  # which a new search is refused for
    assert main([*stored_search(name, "seed=0"), ignored]) == 0
    old, new = (read_run(Path("out", number)).config for number in "01")
    differing = {key for key in old if old[key] != new[key]}
    assert differing - {"bench", "decisions"} == {"seed", "out", "resume", "test", "search"}
    figures = pd.read_csv("out/1/logs/progress.csv").iloc[-1]
    score = figures["val/score" if name == "smoke" else "val/return_mean"]
    assert trials().validation_score[1] == pytest.approx(score)


def test_a_strangers_search_names_no_code(hrl, capsys):
    line = stored_search("smoke", "planner._target_=os.system")
    assert main(line) == 1
    assert "not from its space" in capsys.readouterr().err
    shutil.rmtree("out")
    line, config = stored_search("smoke", "seed=0"), Path("out/0/config.yaml")
    config.write_text(re.sub(r"planners\S*VelocityPlanner", "os.system", config.read_text()))
    assert main(line) == 1
    assert "trust=true" in capsys.readouterr().err
    assert not Path("out/1").exists()


def test_an_imitation_is_ranked_without_the_envs_reward(hrl):
    line = f"search {TINY} train.rounds=0 env.max_ticks=30 env.demo_episodes=10 cloning.steps=0,60"
    hrl(f"{line} test=false")
    scores = trials().set_index("cloning.steps").validation_score
    assert scores[0] < scores[60] < 0  # the expert's return is 1


def test_closeness_is_the_energy_distance_and_fails_a_policy_that_acts_otherwise():
    def episodes(obs, acts):
        return [Trajectory(np.append(obs, 0)[:, None], np.asarray(acts), terminal=False)]

    # x is 1 and y is -1 or 1: E|x - x'| = 0, E|y - y'| = 1 and E|x - y| = 1.
    assert closeness(episodes([50], [0]), episodes([30, 50], [0, 0])) == pytest.approx(-1)
    seen, fresh = np.random.default_rng(0).normal(size=(2, 400))
    expert = episodes(seen, seen > 0)
    alike, contrary = (closeness(episodes(fresh, acts), expert) for acts in (fresh > 0, fresh < 0))
    assert contrary < 10 * alike < 0
