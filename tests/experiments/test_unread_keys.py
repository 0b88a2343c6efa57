"""A setting that is typed takes effect or is refused, and a user's config file is read as meant."""

from pathlib import Path

import pytest

from experiments.cli import main
from experiments.commands import COMMANDS
from experiments.config.schema import Config
from experiments.config.unread import READERS
from experiments.runs.files import read_run

RULE = "evaluate experiment=smoke policy=cruise env.max_ticks=1"
AIDED = "evaluate experiment=smoke policy=shielded_cruise planner.foresight.horizon_s=5"
OWN_SHIELD = f"planner.shield=null planner.shield={{_target_:{__name__}.OwnShield}}"
NONE = "experiment=two_goals reward.env_weight=1"


class OwnShield:
    pass


def test_every_key_says_which_commands_read_it():
    assert Config.__dataclass_fields__.keys() <= READERS.keys()
    assert {name for names in READERS.values() for name in names} == COMMANDS.keys()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("demos experiment=two_goals demos=other", "hrl demos does not read demos"),
        (f"{RULE} learner=dqn", "hrl evaluate does not read learner, which is for hrl train"),
        (f"{RULE} test=false", "does not read test"),
        ("search runs=a learner.gamma=0.9,0.99", "hrl search does not read runs"),
        ("train ++train.round=3", "train.round is no setting"),
        ("train +reprot=false", "reprot is no setting"),
        ("train ++train.round=0", "train.round is no setting"),
        ("train +new={}", "new is no setting"),
        (f"train demos={__file__} clip_demos=false", "a single file are always clipped"),
        ("demos experiment=two_goals env.test_episodes=3", "records env.demo_episodes"),
        ("evaluate experiment=two_goals env.val_episodes=3", "does not validate"),
        ("train planner.shield=null planner.foresight.doubt_mps2=0", "it aids the shield"),
        (f"{AIDED} planner.shield._target_=null", "aids only a planners.Shield"),
        (f"{AIDED} {OWN_SHIELD}", "aids only a planners.Shield"),
        ("train -m discriminator=constant seed=0,1 train.past_share=0.2", "does not learn"),
        (f"search {NONE} demos=a env.demo_episodes=3 seed=0,1", "all the demonstrations"),
        (f"search {NONE} trajectories=true seed=0,1", "GymTask does not use it"),
        ("train checkpoint=last", "checkpoint would have no effect"),
        ("train data.path=a data.synthetic.seed=1", "data.synthetic.seed would have no effect"),
        ("train planner.shield=null planner.foresight.horizon_s=5", "it aids the shield"),
        ("train planner.shield.circles=5", "planner.shield.shape is box"),
        ("train experiment=two_goals demos=a env.demo_episodes=3", "all the demonstrations"),
        ("train experiment=two_goals data.path=a", "GymTask does not use it"),
        (f"{RULE} planner=guaranteed", "with no options or shield"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(hrl, capsys, line, message):
    assert main([*line.split(), "out=out"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "line",
    [
        "search discriminator.absorbing_ticks=0,100 discriminator.absorbing_margin=0.5",
        "train -m discriminator=constant,gail train.past_share=0.2",
    ],
)
def test_a_key_that_only_some_jobs_read_is_accepted(hrl, monkeypatch, capsys, line):
    def first_is_best(config):
        return -config.discriminator.node.get("absorbing_ticks", 0)

    jobs = set()
    monkeypatch.setattr("experiments.cli.launch.run_job", lambda _, one, __: jobs.add(one.out))
    monkeypatch.setattr("experiments.cli.launch._validation_score", first_is_best)
    hrl(f"{line} {NONE}")
    assert {Path(out).name for out in jobs} == {"0", "1"}
    if line.startswith("search"):
        again = capsys.readouterr().err.split("To train it again: hrl ")[1]
        assert "absorbing_ticks=0" in again
        hrl(again, out="again")


def test_so_is_one_that_only_some_of_their_components_use(hrl):
    hrl(f"{RULE} -m policy=cruise,shielded_cruise planner.shield.tail_ticks=9 report=false")
    assert len(list(Path("out").glob("*/metrics.json"))) == 2


def test_what_is_turned_off_or_followed_by_another_setting_is_accepted(hrl):
    shared = "report=false threads=1 seed=0 data.train=[0] train.rounds=0 planner=flat"
    hrl(f"{RULE} {shared} +fast=7 policy.speed_mps=${{fast}} name='of-${{seed}}'", out="first")
    hrl("evaluate run=first seed=8 report=false")
    config = read_run(Path("out")).config
    assert (config["policy"]["speed_mps"], config["name"]) == (7, "of-8")


def test_a_key_of_another_option_names_that_option(hrl, capsys):
    assert main(["train", "learner.policy_delay=3"]) == 1
    assert capsys.readouterr().err.endswith("These have it: learner=sac\n")
