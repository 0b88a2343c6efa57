"""Trains a tiny run of each experiment with the installed release, for later releases to open.

python -P tests/make_stored_runs.py tests/fixtures/runs_N

It leaves alone the runs that the folder has.
"""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

from experiments.cli import main

_NETS = "policy.hidden=[4] policy.item_hidden=[2] discriminator.net.hidden=[4] "
_NETS += "discriminator.net.item_hidden=[2] discriminator.steps=1"
_TINY = (
    f"{_NETS} report=false threads=1 train.rounds=1 train.buffer_size=1000 train.random_share=0 "
    "cloning.steps=2 learner.n_steps=4 env.num_envs=2 env.max_ticks=12"
)
_DRIVING = (
    f"{_TINY} data.synthetic.recordings=3 data.synthetic.seconds=10 env.observer.neighbours=1"
)
_GYM = f"{_TINY} env.demo_episodes=2 env.val_episodes=1 env.test_episodes=2"
_ATARI = f"{_GYM} env.workers=0"
_DQN = "learner.buffer_size=1000 learner.learning_starts=0 learner.gradient_steps=1"
_AT_RANDOM = "{_target_:planners.RandomPolicy}"

# By name, the overrides after `hrl train`. A name without its own experiment= is an experiment.
TINY = {
    **dict.fromkeys(("shail", "shail_gail", "shail_paper", "learned_reward_only"), _DRIVING),
    **dict.fromkeys(("smoke", "multi_vehicle", "steering", "steering_flat", "town"), _DRIVING),
    "traffic": _DRIVING,
    "constant_reward": re.sub(r"discriminator\S+ ", "", _DRIVING),
    "dqn": f"experiment=shail {_DRIVING} learner=dqn {_DQN}",
    "flat": f"experiment=shail_gail {_DRIVING} planner=flat",
    "guaranteed": f"experiment=shail {_DRIVING} planner=guaranteed",
    "vocabulary": f"experiment=shail {_DRIVING} planner=vocabulary",
    "memory": f"experiment=multi_vehicle {_DRIVING} policy.memory=2",
    **dict.fromkeys(("highway", "mountain_car", "doors", "two_goals"), _GYM),
    "gym": f"{_GYM} env.id=MountainCar-v0 env.expert={{_target_:planners.MountainCarExpert}}",
    "continuous": f"{_GYM} {_DQN} env.id=MountainCarContinuous-v0 env.expert={_AT_RANDOM}",
    **dict.fromkeys(("freeway", "freeway_adversarial", "pong", "pong_adversarial"), _ATARI),
    **dict.fromkeys(("atari", "pong_pixels"), f"{_ATARI} env.size=8"),
    **dict.fromkeys(("rooms", "minigrid"), f"{_GYM} planner.iterations=3 planner.restarts=1"),
    "cubes": f"{_GYM} planner.size=2 planner.restarts=1",
    "four_rooms": re.sub(r"(discriminator|cloning)\S+ ", "", f"{_GYM} env.first_rounds=0"),
    **dict.fromkeys(
        ("rooms_transfer", "minigrid_transfer"),
        re.sub(r"(discriminator|cloning)\S+ ", "", f"{_GYM} planner=flat"),
    ),
}


def command(name):
    overrides = TINY[name] if "experiment=" in TINY[name] else f"experiment={name} {TINY[name]}"
    return f"train {overrides}"


def make(folder):
    folder.mkdir(exist_ok=True)
    for name in [name for name in TINY if not (folder / f"{name}.zip").exists()]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            assert main([*command(name).split(), "out=run"]) == 0
            Path("command.txt").write_text(command(name))
            config = Path("run/config.yaml")
            config.write_text(re.sub(r"(?m)^out: .*", "out: run", config.read_text()))
            for file in (*Path("run").glob("logs/events.*"), *Path("run").glob("*.parquet")):
                file.unlink()
            shutil.make_archive(str(folder / name), "zip")


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute())
