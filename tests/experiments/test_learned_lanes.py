"""A user's rule binds options that are learned for steering."""

import numpy as np

from hrl import load_run


def stay_in_lane(snapshot, accel, ticks):
    return np.broadcast_to(np.char.find(snapshot.aim, "change")[:, None] < 0, accel.shape)


def test_a_rule_alone_masks_the_lane_changes(hrl):
    hrl(
        "train experiment=steering planner=vocabulary planner.shield=null test=false "
        f"planner.rules=[{__name__}.stay_in_lane] train.rounds=0 cloning.steps=0 env.num_envs=2 "
        "env.max_ticks=12 data.synthetic={recordings:3,seconds:10}"
    )
    run = load_run("out", trust=True)
    env = run.make_env()
    env.reset(seed=0)
    (mask,) = run.planner.feasible(env.unwrapped.snapshot())
    allowed = np.array(run.planner.option_names)[mask]
    assert any("keep" in name for name in allowed)
    assert not any("change" in name for name in allowed)
