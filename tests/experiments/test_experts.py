"""The built-in experts' demonstrations fit their envs' spaces."""

import pytest
import yaml

from experiments.cli import main
from experiments.config.schema import parse_config
from experiments.experiment import Experiment

FEW = "env.demo_episodes=2 env.num_envs=2 env.max_ticks=150"


@pytest.mark.filterwarnings("error:.*demonstrations")
@pytest.mark.parametrize(
    "arguments",
    [
        "experiment=smoke",
        *(f"experiment={name} {FEW}" for name in ("two_goals", "mountain_car", "doors")),
        f"experiment=freeway {FEW} env.workers=0 env.one_hot=true env.as_dict=true",
        f"experiment=atari {FEW} env.workers=0 env.observation=screen env.resize=none "
        "env.max_frames=0 env.fixed_noops=true env.skip_stops_at_lost_life=true",
    ],
)
def test_an_expert_earns_no_warning(arguments, capsys):
    assert main(["train", *arguments.split(), "--cfg", "job", "--resolve"]) == 0
    experiment = Experiment(parse_config(yaml.safe_load(capsys.readouterr().out)))
    experiment.prepare("train")
    assert len(experiment.demonstrations()) >= 2
