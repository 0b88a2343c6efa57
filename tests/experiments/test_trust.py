"""What a stranger's run can make the commands import, open or unpickle."""

import copy
import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from experiments.cli import main
from experiments.config.instantiate import build
from experiments.config.schema import parse_config
from experiments.experiment import Experiment
from experiments.export.runtime import Export
from experiments.runs.files import read_run
from hrl import load_run
from hrl.errors import InputError
from tests.stored_search import stored_search

FIXTURES = Path(__file__).parents[1] / "fixtures"
GYM = {"_target_": "experiments.tasks.GymTask", "id": "CartPole-v1", "kwargs": {}, "expert": None}
GYM |= dict.fromkeys(("num_envs", "max_ticks", "demo_episodes", "val_episodes", "test_episodes"), 1)
GYM |= {"workers": 0, "info_means": {}, "select_by_return": False}
# Each has `stranger` imported, if it reaches a place that takes such a value.
MARKERS = [
    "stranger.Thing",
    "stranger:Thing",
    ["stranger.Thing"],
    {"_target_": "stranger.Thing"},
    GYM | {"id": "stranger:Thing"},
    GYM | {"id": "hrl/MiniGrid-v0", "kwargs": {"task": "stranger:Thing-v0"}},
    {"_target_": "hrl.driving.Observer", "features": ["stranger.Thing"]},
    {"_target_": "hrl.runtime.plugins.import_member", "path": "stranger.Thing"},
    "${oc.create:'{_target_: stranger.Thing}'}",
]
WAYS_IN = [
    "evaluate run=theirs report=false env.max_ticks=1",
    "train init=theirs train.rounds=0 test=false",
    "train resume=true out=theirs",
    "train experiment=smoke discriminator=frozen discriminator.run=theirs train.rounds=0",
    "audit run={ours} against=theirs audit.episodes=1 audit.search_ticks=0",
]


@pytest.fixture
def stranger(hrl):
    """Makes a module importable that no test may import."""
    Path("stranger.py").write_text("def Thing(*_, **__): ...")
    sys.path.append(str(Path.cwd()))
    yield
    sys.modules.pop("stranger", None)


def places(node, path=()):
    """The path to every value in a document, mappings and the items of lists included."""
    parts = enumerate(node) if isinstance(node, list) else ()
    for name, part in node.items() if isinstance(node, dict) else parts:
        yield (*path, name)
        yield from places(part, (*path, name))


def planted(document, path, marker):
    node = document = copy.deepcopy(document)
    for name in path[:-1]:
        node = node[name]
    node[path[-1]] = marker
    return document


def additions(config):
    """The paths of two new keys in every mapping. One looks like a key below its first."""
    for path in places(config):
        if isinstance(path[-1], str) and path[-1] == next(iter(at(config, path[:-1]))):
            yield from ((*path[:-1], name) for name in ("new", f"{path[-1]}.new"))


def at(node, path):
    return at(node[path[0]], path[1:]) if path else node


def build_every_part(config, run, trust=False):
    with suppress(Exception):  # a marker is also a wrong value, and only what it imports matters
        experiment = Experiment(parse_config(config | {"trust": trust}), run)
        experiment.discriminator(experiment.untrained_policy())


@pytest.mark.parametrize("name", ["smoke", "two_goals", "rooms", "freeway_adversarial"])
def test_no_marker_at_any_key_of_a_run_is_imported(stranger, monkeypatch, name):
    shutil.unpack_archive(sorted(FIXTURES.glob(f"runs_*/{name}.zip"))[-1])
    config = (run := read_run(Path("run"))).config
    parts = ("env", "planner", "policy", "learner", "discriminator")
    assert Experiment(parse_config(config), run).untrained_policy()
    added = [path for path in additions(config) if path[0] in parts]
    for path in (*places(config), *added):
        is_tried = name == "smoke" and len(path) <= 2
        for marker in MARKERS if path[0] in parts else MARKERS[4:5] * is_tried:
            build_every_part(planted(config, path, marker), run)
            assert "stranger" not in sys.modules, (path, marker)
    # Without the early check of the whole config, each part has to refuse for itself.
    monkeypatch.setattr("experiments.experiment.check_groups", lambda *_: None)
    for path in added if name in ("smoke", "two_goals") else ():
        build_every_part(planted(config, path, MARKERS[3]), run)
        assert "stranger" not in sys.modules, path


@pytest.mark.parametrize("marker", MARKERS[3:-1])
def test_with_trust_a_marker_is_imported_where_a_number_should_be(stranger, smoke_run, marker):
    config = planted(read_run(smoke_run).config, ("env", "max_ticks"), marker)
    build_every_part(config, read_run(smoke_run), trust=True)
    assert "stranger" in sys.modules


def test_no_marker_at_any_key_of_an_export_is_imported(stranger, smoke_run, monkeypatch):
    monkeypatch.setattr("experiments.export.runtime.open_session", lambda _: None)
    config, space = read_run(smoke_run).config, {"type": "Discrete", "n": 2, "start": 0}
    description = {"planner": config["planner"], "observer": config["env"]["observer"], "code": {}}
    description |= {"observation_space": space, "action_space": space}
    assert Export(Path(), description).planner.option_names
    for path in places(description):
        for marker in MARKERS:
            with suppress(Exception):
                Export(Path(), planted(description, path, marker))
            assert "stranger" not in sys.modules, (path, marker)


@pytest.mark.parametrize("line", WAYS_IN)
@settings(max_examples=3, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_every_way_into_a_run_refuses_a_marker(stranger, smoke_run, capsys, line, data):
    config = read_run(smoke_run).config
    parts = {key: config[key] for key in ("env", "planner", "policy", "learner", "discriminator")}
    spared = ("_target_", "max_ticks")  # one of the lines sets the second
    paths = [path for path in places(parts) if len(path) > 1 and path[-1] not in spared]
    added = [path for path in additions(parts) if len(path) > 1]
    path = data.draw(st.sampled_from(added) | st.sampled_from(paths))
    change = path, data.draw(st.sampled_from(MARKERS))
    shutil.copytree(smoke_run, "theirs", dirs_exist_ok=True)
    Path("theirs/config.yaml").write_text(
        yaml.safe_dump(planted(config, *change) | {"trust": True})
    )
    assert main(line.format(ours=smoke_run).split()) == 1
    assert "trust=true" in capsys.readouterr().err
    assert "stranger" not in sys.modules


@pytest.mark.parametrize(
    ("path", "typed"),
    [
        (("env", "max_ticks.new"), "env.max_ticks=1"),
        (("planner", "shield", "new"), "planner.shield={tail_ticks:3}"),
        (("planner", "shield", "new"), "++planner.shield.new={}"),
        (("planner", "shield", "new"), "++planner.shield.new.own=own.Thing"),
        (("planner", "shield", "new"), "learner._target_=own.Thing policy=cruise"),
        (("env", "observer", float("nan")), "planner=shielded"),
    ],
)
def test_a_typed_key_vouches_for_no_marker_near_it(stranger, smoke_run, capsys, path, typed):
    config = planted(read_run(smoke_run).config, path, MARKERS[3])
    file = shutil.copytree(smoke_run, Path("theirs")) / "config.yaml"
    file.write_text(yaml.safe_dump(config, sort_keys=False))
    assert main(f"evaluate run=theirs {typed}".split()) == 1
    assert "_target_=stranger.Thing" in (said := capsys.readouterr().err)
    assert "say trust=true" in said


@pytest.mark.parametrize(
    ("space", "drawn", "table"),
    [
        ("trust=true,true", "trust=true", None),
        ("++trust=1,1", "++trust=1", None),
        ("hydra.verbose=1,1", "hydra.verbose=1", None),
        (None, "trust=true", None),
        (None, None, {"new._target_": "stranger.Thing"}),
        (None, None, {"new": MARKERS[3]}),
    ],
)
def test_a_strangers_search_gets_no_code_run(stranger, capsys, space, drawn, table):
    line, file = stored_search("continuous", "seed=0"), Path("out/0/config.yaml")
    config = yaml.safe_load(file.read_text())
    file.write_text(yaml.safe_dump(planted(config, ("env", "info_means"), table or MARKERS[3])))
    log = Path("out/study.log").read_text()
    log = log.replace('"seed=0,1"', f'"seed=0,1","{space}"') if space else log
    log = log.replace('"seed=0"', f'"seed=0","{drawn}"') if drawn else log
    if drawn and not space:  # a log need not say what was searched
        log = log.replace('"search":', '"other":')
    Path("out/study.log").write_text(log)
    assert main(line) == 1
    message = "space was" if space else "not from its space" if drawn else "say trust=true"
    assert message in capsys.readouterr().err
    assert "stranger" not in sys.modules
    assert not Path("out/1").exists()


@pytest.mark.parametrize(
    "node",
    [
        {"_target_": "discriminators.FrozenRewardNet", "net": "net"},
        {"_target_": "hrl.learners.OptionsPPO", "tensorboard_log": "here"},
        GYM | {"id": "hrl/Atari-v0", "kwargs": {"save_frames": "here"}},
        GYM | {"kwargs": {"config": {"other_vehicles_type": "stranger.Vehicle"}}},
        GYM | {"kwargs": {"xml_file": b"model"}},
        GYM | {"kwargs": {"recordings": {"/somewhere": 1}}},
        GYM | {"info_means": GYM | {"id": "stranger:Thing"}},
    ],
)
def test_building_takes_only_what_is_listed_unless_it_is_told_more(stranger, node):
    with pytest.raises(InputError, match="trust=true"):
        build(node, "env")


def test_hydra_takes_a_runs_settings_as_they_are(hrl, smoke_run, monkeypatch, capsys):
    monkeypatch.setenv("SECRET", "hidden")
    config = read_run(smoke_run).config | {"name": r"${oc.env:SECRET} \${seed}"}
    config["learner"]["defaults"] = ["/planner/flat@planner"]
    header = json.loads((smoke_run / "run.json").read_text())
    shutil.copytree(smoke_run, "theirs")
    Path("theirs/config.yaml").write_text(yaml.safe_dump(config))
    links = {"name": "${oc.env:SECRET}", "planner._target_": "${run}"}
    Path("theirs/run.json").write_text(json.dumps(header | {"links": links}))
    hrl("evaluate run=theirs report=false env.max_ticks=1 trust=true")
    used = read_run(Path("out")).config
    assert (used["name"], used["planner"]) == (config["name"], config["planner"])


def test_learned_options_bring_no_code_into_the_run_that_takes_them(stranger, capsys):
    shutil.unpack_archive(FIXTURES / "runs_2/rooms.zip")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    for key, marker in ("_target_", MARKERS[0]), ("size", MARKERS[3]):
        Path("run/config.yaml").write_text(
            yaml.safe_dump(planted(config, ("planner", key), marker))
        )
        assert main(["train", "experiment=rooms_transfer", "planner.from=run", "out=out"]) == 1
        assert "the run" in (said := capsys.readouterr().err) or "another kind of planner" in said
        assert not Path("out").exists()


def test_what_the_user_types_needs_no_trust_and_vouches_for_nothing_else(hrl, smoke_run, capsys):
    Path("friend.py").write_text("from planners import Foresight, VelocityPlanner")
    config = shutil.copytree(smoke_run, Path("theirs")) / "config.yaml"
    text = config.read_text().replace("planners.Velocity", "friend.Velocity")
    config.write_text(text.replace("planners.Foresight", "friend.Foresight"))
    line = "evaluate run=theirs report=false env.max_ticks=1"
    own = f"{line} planner._target_=friend.VelocityPlanner"
    assert main(own.split()) == 1
    assert ": planner.foresight._target_=friend.Foresight. If" in capsys.readouterr().err
    assert hrl(f"{own} planner.foresight._target_=friend.Foresight")["episodes"]
    Path("own/planner").mkdir(parents=True)
    Path("own/planner/mine.yaml").write_text(
        "defaults: [shielded, _self_]\n_target_: friend.VelocityPlanner"
    )
    assert hrl(f"{line} --config-dir=own planner=mine", out="file")["episodes"]
    del sys.modules["friend"]


def test_with_trust_it_is(hrl, smoke_run):
    Path("friend.py").write_text("from planners import VelocityPlanner")
    config = shutil.copytree(smoke_run, Path("theirs")) / "config.yaml"
    config.write_text(config.read_text().replace("planners.Velocity", "friend.Velocity"))
    expected = json.loads((smoke_run / "metrics.json").read_text())
    assert hrl("evaluate run=theirs trust=true report=false") == expected


def test_plain_arguments_of_an_env_need_no_trust(hrl):
    lake = "experiment=gym env.id=FrozenLake-v1 +env.kwargs.map_name=8x8 env.test_episodes=2"
    first = hrl(f"evaluate {lake} policy=random report=false")
    assert hrl("evaluate run=out report=false", out="again") == first


@pytest.mark.parametrize(
    ("where", "more", "is_searched"),
    [
        ("theirs", "", False),
        ("theirs/logs", "", False),
        (".", "", False),
        ("theirs", "planner._target_=planners.driving.velocity.VelocityPlanner", False),
        (".", "planner._target_=planners.driving.velocity.VelocityPlanner", True),
        ("theirs", "trust=true", True),
    ],
)
def test_the_working_directory_is_searched_only_for_code_that_was_asked_for(
    hrl, smoke_run, monkeypatch, where, more, is_searched
):
    run = shutil.copytree(smoke_run, Path("theirs")).absolute()
    monkeypatch.chdir(where)
    hrl(f"evaluate run={run} report=false env.max_ticks=1 {more}")
    assert (str(Path.cwd()) in sys.path) == is_searched


class Payload:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_a_checkpoint_is_never_unpickled(hrl, smoke_run):
    shutil.copytree(smoke_run, "theirs")
    torch.save({"format_version": 1, "policy": Payload()}, "theirs/checkpoints/best.pt")
    with pytest.raises(InputError, match="more than tensors"):
        load_run("theirs", trust=True)
    assert not Path("unpickled").exists()
