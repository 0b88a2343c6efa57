"""The typed config: its defaults, its descriptions, and YAML files written for release 1.0.0."""

import dataclasses
import inspect
import re
import zipfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import yaml

import discriminators
import planners
from experiments.cli import main
from experiments.config.keys import leaves
from experiments.config.plain import to_plain
from experiments.config.schema import SCHEMAS, parse_config, root
from experiments.config.schema.discriminators import FrozenConfig, TickNetConfig
from experiments.config.schema.envs import ObserverConfig, SyntheticConfig
from experiments.config.schema.planners import ForesightConfig, GuaranteeConfig, ShieldConfig
from experiments.config.schema.root import PolicyNetwork
from hrl import driving, learners
from hrl.adversarial import AdversarialTrainer
from hrl.atari import AtariSettings, make_atari
from hrl.driving.recordings import synthetic_roundabout
from hrl.errors import InputError
from hrl.options import OptionsVecEnv
from planners.atari import LookAhead, MacroActions

FIXTURES = Path(__file__).parents[1] / "fixtures"

# Each schema, the callable whose arguments it mirrors, and the keys that are left out of the
# comparison: those that the callable lacks, or for which its default is None or required.
MIRRORS = [
    (SCHEMAS["ppo"], learners.OptionsPPO, ""),
    (SCHEMAS["dqn"], learners.OptionsDQN, "n_steps tau"),
    (SCHEMAS["sac"], learners.OptionsSAC, "n_steps"),
    (SCHEMAS["network"], learners.OptionsPolicy, "hidden ordered model"),
    (SCHEMAS["gail"], discriminators.Gail, "net"),
    (SCHEMAS["airl"], discriminators.Airl, "net"),
    (SCHEMAS["constant"], discriminators.Constant, ""),
    (TickNetConfig, discriminators.TickNet, "encoder hidden item_hidden"),
    (SCHEMAS["velocity"], planners.VelocityPlanner, "shield"),
    (SCHEMAS["lanes"], planners.LanePlanner, "shield"),
    (SCHEMAS["lane_follower"], planners.LaneFollower, ""),
    (ShieldConfig, planners.Shield, ""),
    (ForesightConfig, planners.Foresight, ""),
    (GuaranteeConfig, planners.Guarantee, ""),
    (SCHEMAS["repeat"], planners.ActionRepeat, ""),
    (SCHEMAS["macros"], MacroActions, ""),
    (SCHEMAS["rule"], planners.Cruise, ""),
    (SCHEMAS["rule"], planners.ShieldedCruise, ""),
    (SCHEMAS["driving"], driving.DrivingBatch, "observer"),
    (SCHEMAS["shared_driving"], driving.SharedDriving, "observer"),
    (ObserverConfig, driving.Observer, ""),
    (SyntheticConfig, synthetic_roundabout, "recordings"),
    (root.CloningConfig, learners.OptionsLearner.clone, "steps"),
    (root.RewardConfig, AdversarialTrainer, ""),
    (
        root.TrainConfig,
        AdversarialTrainer,
        "rounds validate_every save_every expert_share keep_best_from",
    ),
]


def schema_defaults(schema):
    return {
        one.name: one.default_factory() if callable(one.default_factory) else one.default
        for one in dataclasses.fields(schema)
        if not one.default is one.default_factory is dataclasses.MISSING and one.name != "_target_"
    }


def parameter_defaults(target):
    """With those of the base classes, to which `**settings` go."""
    makers = [k.__init__ for k in reversed(target.__mro__)] if inspect.isclass(target) else [target]
    parameters = (one for maker in makers for one in inspect.signature(maker).parameters.values())
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def composed(capsys, line):
    assert main(["train", *line.split(), "out=out", "--cfg", "job"]) == 0
    return yaml.safe_load(capsys.readouterr().out)


def write_option(group, option):
    Path("own", group).mkdir(parents=True, exist_ok=True)
    Path("own", group, "mine.yaml").write_text(yaml.safe_dump(option))
    return f"--config-dir=own {group}=mine"


@pytest.mark.parametrize(("schema", "target", "left_out"), MIRRORS)
def test_a_key_has_the_default_of_the_argument_that_it_mirrors(schema, target, left_out):
    ours, theirs = schema_defaults(schema), parameter_defaults(target)
    keys = ours.keys() - set(left_out.split())
    assert {k: np.ravel(ours[k]).tolist() for k in keys} == {
        k: np.ravel(theirs[k]).tolist() for k in keys
    }


def test_so_have_the_keys_whose_defaults_a_constructor_works_out():
    env = driving.DrivingBatch([synthetic_roundabout(0, 10)])
    learner = learners.OptionsDQN(env=OptionsVecEnv(env, planners.VelocityPlanner()), device="cpu")
    dqn = schema_defaults(SCHEMAS["dqn"])
    assert (learner.n_steps, learner.tau) == (dqn["n_steps"], dqn["tau"])

    def shapes(module):
        return [one.shape for one in module.parameters()]

    spaces = learner.observation_space, learner.action_space, lambda _: 0.0
    given = type(learner.policy)(
        *spaces, **PolicyNetwork(schema_defaults(SCHEMAS["network"])).kwargs(False)
    )
    assert shapes(given) == shapes(learner.policy)
    spaces = env.observation_space, env.action_space
    given = discriminators.TickNet(*spaces, **schema_defaults(TickNetConfig))
    assert shapes(given) == shapes(discriminators.TickNet(*spaces))


def test_so_have_the_keys_of_atari_and_of_options_without_a_schema():
    atari = schema_defaults(SCHEMAS["atari"])
    assert {atari[one.name] for one in dataclasses.fields(AtariSettings)} == {None}
    assert atari["preset"] == parameter_defaults(make_atari)["preset"]
    idm, look_ahead = (
        yaml.safe_load(files("hrl.conf").joinpath(name).read_text("utf-8"))
        for name in ("policy/idm.yaml", "planner/look_ahead.yaml")
    )
    assert idm["speed_mps"] == planners.Idm().speed_mps
    tail_ticks = parameter_defaults(LookAhead)["tail_ticks"]
    assert look_ahead["planner"]["shield"]["tail_ticks"] == tail_ticks


def undescribed(schema):
    text = "\n".join(kind.__doc__ for kind in schema.__mro__)
    for one in dataclasses.fields(schema):
        if not re.search(rf"(?m)^\s+{one.name}: \S", text):
            yield one.name
        if dataclasses.is_dataclass(one.default_factory):
            yield from undescribed(one.default_factory)


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_key_is_described(name):
    assert list(undescribed(SCHEMAS[name])) == []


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


@pytest.mark.parametrize(
    ("run", "group", "schema"),
    [
        *(("shail", *one) for one in [("env", "driving"), ("planner", "velocity")]),
        *(("shail", *one) for one in [("policy", "network"), ("learner", "ppo")]),
        ("shail", "discriminator", "gail"),
        ("multi_vehicle", "env", "shared_driving"),
        ("shail_dqn", "learner", "dqn"),
        ("shail_airl", "discriminator", "airl"),
        *(("pong", *one) for one in [("env", "atari"), ("planner", "macros")]),
        *(("nested", *one) for one in [("env", "gym"), ("planner", "repeat")]),
    ],
)
def test_a_file_of_release_1_keeps_its_values_even_if_its_schema_comes_last(
    hrl, capsys, run, group, schema
):
    with zipfile.ZipFile(FIXTURES / f"runs_1/{run}.zip") as archive:
        stored = yaml.safe_load(archive.read("run/config.yaml"))[group]
    if schema == "atari":
        stored["ram_bytes"] = [1]  # in that release too, a later schema unsets a list that is null
    line = write_option(group, {"defaults": ["_self_", f"/{schema}_schema@_here_"], **stored})
    found = composed(capsys, line)[group]
    assert [leaf for leaf in leaves(stored) if leaf not in list(leaves(found))] == []
    assert "???" not in str(found), "a new key belongs in release_1_names._LATER_KEYS"


def test_a_file_of_release_1_finds_the_shared_keys(hrl, capsys):
    shared = ["/learned@_here_", "/tick_net@net", "_self_"]
    line = write_option("discriminator", {"defaults": shared, "_target_": "my.Reward", "mine": 1})
    found = composed(capsys, line)["discriminator"]
    assert (found["steps"], found["net"]["hidden"], found["mine"]) == (8, [64, 64], 1)
    line = write_option("env", {"defaults": ["/driving_settings@_here_"], "_target_": "my.Task"})
    found = composed(capsys, line)["env"]
    assert (found["collision_reward"], found["observer"]["radius_m"]) == (-500, 50)
    assert "num_envs" not in found
