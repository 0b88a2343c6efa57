"""The config: how experiments and options compose, and the dataclasses that result."""

import codecs
from pathlib import Path

import hydra
import pytest
import yaml

from experiments.cli import main
from experiments.cli.choices import PARTS, choices
from experiments.cli.compose import register_schemas
from experiments.config.keys import leaves
from experiments.config.plain import to_plain
from experiments.config.schema import parse_config
from experiments.config.schema.discriminators import FrozenConfig
from hrl.errors import InputError

HEADER = "# @package _global_\n"


@pytest.fixture
def compose():
    register_schemas("train")
    with hydra.initialize_config_module("hrl.conf", version_base="1.3"):
        yield lambda line: hydra.compose("config", line.split())


def composed(capsys, line):
    assert main(["train", *line.split(), "out=out", "--cfg", "job"]) == 0
    return yaml.safe_load(capsys.readouterr().out)


def own(group, content):
    Path("own", group).mkdir(parents=True, exist_ok=True)
    Path("own", group, "mine.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return f"--config-dir=own {group}=mine"


@pytest.mark.parametrize("name", choices("experiment"))
def test_nothing_that_an_experiment_has_tuned_reaches_another_method(compose, name):
    swaps = "discriminator=constant learner=sac policy=random planner=flat"
    config = compose(f"experiment={name} {swaps}")
    assert config.planner == {"_target_": None}
    assert list(config.policy) == ["_target_"]
    assert set(config.discriminator) == {"_target_", "value"}
    assert (config.learner.learning_rate, config.learner.n_steps) == (1e-3, 25)


@pytest.mark.parametrize("part", PARTS)
def test_an_option_changes_its_part_alone(compose, part):
    base = compose("experiment=shail")
    for name in choices(part).keys() - {"look_ahead"}:  # for which the env must give its state
        config = compose(f"{part}={name}")
        assert {"_target_", "run", "encoder", "path"} & set(config[part])
        assert [key for key in base if key not in (part, "out") and config[key] != base[key]] == []


def test_a_method_gets_what_the_experiment_has_tuned_for_it_and_the_command_line_wins(capsys):
    config = composed(capsys, "discriminator=gail learner=dqn learner.tau=0.02")
    assert (config["discriminator"]["action_noise"], config["learner"]["n_steps"]) == (0.5, 8)
    assert config["learner"]["tau"] == 0.02  # the class's default, where driving has 0.03
    assert config["tuned"] is None


def test_so_does_one_that_is_swapped_into_a_stored_run(smoke_run, capsys):
    config = composed(capsys, f"init={smoke_run} discriminator=gail")
    assert config["discriminator"]["action_noise"] == 0.5


def test_a_users_files_lie_over_ours(hrl, capsys):
    mine = "defaults: [doors]\ntuned: {ppo: {n_epochs: 9}}\nlearner: {gamma: 0.5}"
    line = own("experiment", HEADER + mine)
    ppo, dqn = (composed(capsys, f"{line} learner={one}")["learner"] for one in ("ppo", "dqn"))
    assert (ppo["ent_coef"], ppo["n_epochs"], ppo["gamma"], dqn["gamma"]) == (0.05, 9, 0.5, 0.5)
    line = own("learner", "defaults: [ppo, _self_]\nn_steps: 7")
    learner = composed(capsys, line)["learner"]
    assert (learner["n_steps"], learner["n_epochs"]) == (7, 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "tuned: {pop: {n_epochs: 9}}", "'pop' not in 'tuned'"),
        (HEADER + "tuned: {ppo: {n_epoch: 9}}", "n_epoch"),
        (HEADER + "learner: {gamma: 0.5}\ntuned: {ppo: {n_epochs: 9}}", "Put `tuned` first"),
        (HEADER + "defaults: [_self_, shail]\nlearner: {gamma: 0.5}", "tuned.ppo would have no"),
        ("seed: 7", "very first line"),
        (f"---\n{HEADER}seed: 7", "very first line"),
        (codecs.BOM_UTF8 + f"{HEADER}seed: 7".encode(), "very first line"),
        (f"{HEADER}seed: 7".encode("utf-16"), "not in UTF-8"),
    ],
)
def test_a_mistake_in_a_users_experiment_is_named(hrl, capsys, content, message):
    assert main(["train", *own("experiment", content).split()]) == 1
    assert message in capsys.readouterr().err


def test_the_help_describes_each_choice_in_a_line(hrl, capsys):
    own("experiment", f"{HEADER}# My harbour.\n# More about it.\nseed: 7")
    assert main(["train", "--config-dir", "own", "--help"]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]
    assert ["mine", "My harbour."] in [line.split(maxsplit=1) for line in lines]
    assert len(lines) == 1 + sum(len(choices(group)) for group in ("experiment", *PARTS))
    assert [line for line in lines if len(line) > 100 or not line.endswith(".")] == []
    assert main(["report", "--help"]) == 0
    assert "planner" not in capsys.readouterr().out


def test_a_config_comes_back_from_its_dataclasses_with_the_keys_that_were_added(capsys):
    added = "+gamma=0.5 +train.note=mine +learner.target_kl=0.1 seed=3"
    plain = composed(capsys, f"{added} discriminator=frozen discriminator.run=other")
    config = parse_config(plain)
    assert (config.seed, config.gamma, config.train.buffer_size) == (3, 0.99, 400000)
    assert config.discriminator == FrozenConfig(run="other", checkpoint="best", model=None)
    assert list(leaves(to_plain(config))) == list(leaves(plain))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"planner": {"ticks": 5}}, "planner: expected a key _target_"),
        ({"learner": None}, "learner: expected a mapping"),
        ({"data": {"synthetic": 3}}, "data.synthetic: expected a mapping"),
    ],
)
def test_a_malformed_part_is_named(capsys, change, message):
    with pytest.raises(InputError, match=message):
        parse_config(composed(capsys, "") | change)
