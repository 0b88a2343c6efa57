"""The config: how experiments and options compose, and the dataclasses that result."""

import codecs
import json
import shutil
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.types import RunMode
from omegaconf import OmegaConf

from experiments.cli import main
from experiments.cli.choices import PARTS, choices
from experiments.cli.compose import compose as compose_job
from experiments.cli.compose import register_schemas
from experiments.cli.layers import folders_of, layers_of, nested
from experiments.config.keys import get, leaves
from experiments.config.plain import to_plain
from experiments.config.schema import parse_config
from experiments.config.schema.discriminators import FrozenConfig
from hrl.errors import InputError

HEADER = "# @package _global_\n"


@pytest.fixture
def compose():
    register_schemas("train")
    with hydra.initialize_config_module("hrl.conf", version_base="1.3"):
        yield lambda line: compose_job(line.split())[0]


def composed(capsys, line):
    assert main(["train", *line.split(), "out=out", "--cfg", "job"]) == 0
    return yaml.safe_load(capsys.readouterr().out)


def own(group, content, name="mine"):
    Path("own", group).mkdir(parents=True, exist_ok=True)
    Path("own", group, f"{name}.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return f"--config-dir=own {group}={name}"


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
    assert "tuned" not in config


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("shail_paper planner=unshielded", "planner.relative", False),
        ("shail_paper planner=unshielded", "planner.shield", None),
        ("multi_vehicle planner=guaranteed", "planner.shield.margin_long_m", 2.5),
        ("highway planner=foresight", "planner.shield.margin_lat_m", 1),
        ("pong planner=look_ahead", "planner.ticks", [1]),
        ("minigrid planner=guaranteed_latent", "planner.size", 2),
        ("steering discriminator=wasserstein", "discriminator.action_noise", [0.15, 0.03]),
        ("steering discriminator=wasserstein", "discriminator.gradient_penalty", 10),
        ("steering_flat policy=network", "policy.action_units", None),
        ("highway planner.shield={margin_long_m:4}", "planner.shield.margin_lat_m", 1),
        ("highway planner.shield=null planner.shield={a:1}", "planner.shield", {"a": 1}),
    ],
)
def test_it_reaches_a_derived_option_and_gives_way_to_what_sets_that_apart(
    compose, line, key, value
):
    assert get(OmegaConf.to_container(compose(f"experiment={line}")), key) == value


def test_a_part_that_is_swapped_into_a_stored_run_gets_it_too(smoke_run, capsys):
    config = composed(capsys, f"init={smoke_run} discriminator=gail")
    assert config["discriminator"]["action_noise"] == 0.5


@pytest.mark.parametrize("recorded", ["mine", "of_run/mine"])  # the second, of a fine-tuned run
def test_also_from_a_users_own_experiment(hrl, smoke_run, capsys, recorded):
    own("experiment", HEADER + "defaults: [smoke]\ntuned: {shielded: {ticks: 7}}")
    file = shutil.copytree(smoke_run, Path("run")) / "run.json"
    header = json.loads(file.read_text())
    header["options"]["experiment"] = recorded
    file.write_text(json.dumps(header))
    line = "init=run planner=guaranteed"
    assert composed(capsys, f"{line} --config-dir own")["planner"]["ticks"] == 7
    assert main(["train", *line.split(), "--cfg", "job"]) == 0
    assert "give its folder with --config-dir" in capsys.readouterr().err


def test_each_job_of_a_sweep_gets_what_its_experiment_has_tuned(hrl, monkeypatch):
    epochs = []
    run_job = lambda _, config, __: epochs.append(config.learner.node["n_epochs"])  # noqa: E731
    monkeypatch.setattr("experiments.cli.launch.run_job", run_job)
    monkeypatch.setattr("experiments.cli.launch._validation_score", lambda _: None)
    hrl("train -m experiment=smoke,two_goals")
    assert epochs == [2, 6]


def test_the_config_of_a_resumed_training_is_the_runs(smoke_run, capsys):
    assert main(["train", "resume=true", f"out={smoke_run}", "--cfg", "job"]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["planner"]["shield"]["tail_ticks"], config["train"]["rounds"]) == (12, 2)


def test_printing_runs_no_sweep_that_a_file_asks_for(hrl, capsys):
    line = own("experiment", HEADER + "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2'}}}")
    assert composed(capsys, f"{line} --package train")["rounds"] == 150
    assert not Path("out").exists()


def test_a_users_files_lie_over_ours(hrl, capsys):
    mine = "defaults: [doors]\ntuned: {ppo: {n_epochs: 9}}\nlearner: {gamma: 0.5}"
    line = own("experiment", HEADER + mine)
    ppo, dqn = (composed(capsys, f"{line} learner={one}")["learner"] for one in ("ppo", "dqn"))
    assert (ppo["ent_coef"], ppo["n_epochs"], ppo["gamma"], dqn["gamma"]) == (0.05, 9, 0.5, 0.5)
    line = own("learner", "defaults: [ppo, _self_]\nn_steps: 7")
    learner = composed(capsys, line)["learner"]
    assert (learner["n_steps"], learner["n_epochs"]) == (7, 2)
    tuned = "{mine: {n_steps: 5, n_epochs: 3}, ppo: {gamma: 0.7}, shielded: {ticks: 7}}"
    own("experiment", f"{HEADER}learner: {{n_epochs: 4}}\ntuned: {tuned}", "ours")
    config = composed(capsys, f"{line} experiment=ours")
    assert [config["learner"][key] for key in ("n_steps", "n_epochs", "gamma")] == [5, 4, 0.7]
    assert config["planner"]["ticks"] == 7


def test_the_layers_are_those_that_hydra_merges(hrl, compose):
    own("planner/parts", "margin_long_m: 2", "wide")
    own("planner/parts", "# @package learner\ngamma: 0.5", "elsewhere")
    own("planner", "defaults: [foresight, parts/wide@shield, _self_, parts/elsewhere]\nticks: 3")
    own("experiment/sub", HEADER + "defaults: [_self_, smoke, /learner/ppo@learner]\nseed: 1")
    own("extra", HEADER + "seed: 2")
    words = (
        f"hydra.searchpath=[{Path('own').absolute()}] planner=mine experiment=sub/mine +extra=mine"
    )
    state = compose_job(words.split())[1]
    folders = folders_of(state)
    merged = GlobalHydra.instance().config_loader().compute_defaults_list
    expected = []
    for one in merged("config", words.split(), RunMode.RUN).defaults:
        files = [at.load_config(one.config_path) for at in folders if at.is_config(one.config_path)]
        if files and not one.config_path.startswith(("hydra/", "config")):
            values = OmegaConf.to_container(files[0].config)
            values.pop("defaults", None)
            expected.append((one.config_path, nested(one.package, values)))
    assert "planner/parts/wide" in dict(expected)
    assert list(layers_of(state.runtime.choices, folders)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "tuned: {pop: {n_epochs: 9}}", "dqn ppo sac"),
        (HEADER + "tuned: {ppo: {n_epoch: 9}}", "tuned.ppo: Key 'n_epoch'"),
        (HEADER + "tuned: {ppo: {n_epochs: many}}", "tuned.ppo: Value 'many'"),
        (HEADER + "tuned: {ppo: 9}", "tuned.ppo: expected a mapping"),
        (HEADER + "tuned: {custom: {size: 9}}", "planner=custom or discriminator=custom"),
        ("seed: 7", "very first line"),
        (f"---\n{HEADER}seed: 7", "very first line"),
        (codecs.BOM_UTF8 + f"{HEADER}seed: 7".encode(), "very first line"),
        (f"{HEADER}seed: 7".encode("utf-16"), "not in UTF-8"),
    ],
)
def test_a_mistake_in_a_users_experiment_is_named(hrl, capsys, content, message):
    assert main(["train", *own("experiment", content).split()]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("+tuned.ppo.n_epochs=7", "learner.n_epochs=7"),
        ("planner=look_ahead", "These have it: env=atari"),
        ("experiment=two_goals env=driving", "These have it: env=gym"),
        ("experiment=shail_gail env=gym", "experiment=gym"),
        ("experiment=null", "Leave it out"),
        ("~planner", "planner=flat"),
        ("~planner.shield", "planner.shield=null"),
        ("experiment=hail", "The changelog lists"),
        ("-m seed=1,2 --cfg job", "leave --multirun out"),
    ],
)
def test_a_line_that_cannot_be_composed_names_one_that_can(hrl, capsys, line, advice):
    assert main(["train", *line.split()]) == 1
    assert advice in capsys.readouterr().err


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
