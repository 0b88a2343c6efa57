import numpy as np
import pytest

from hrl.driving import (
    DrivingBatch,
    DrivingEnv,
    Observer,
    SharedDriving,
    evaluate_driving,
    evaluate_shared,
    record_driving,
)
from hrl.errors import InputError
from hrl.options import OptionsExecutor
from planners import Cruise, Shield, VelocityPlanner
from tests.toys import scene, straight

HUGE = 10**13
ROAD = [scene(straight())]


def many_long_episodes(run):
    return run([scene(straight(frames=20_000))] * 50, "expert", observer=Observer(neighbours=10**5))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: evaluate_driving(ROAD, Cruise(), max_ticks=HUGE), "max_ticks"),
        (lambda: DrivingBatch(ROAD, HUGE), "num_envs"),
        (lambda: SharedDriving(ROAD, HUGE), "num_envs"),
        (lambda: Observer(neighbours=HUGE), "neighbours"),
        (lambda: DrivingBatch(ROAD, 10**5, observer=Observer(neighbours=10**6)), "neighbours"),
        (lambda: many_long_episodes(evaluate_driving), "neighbours"),
        (lambda: many_long_episodes(evaluate_shared), "neighbours"),
        (lambda: many_long_episodes(record_driving), "neighbours"),
        (lambda: Shield(tail_ticks=HUGE), "tail_ticks"),
        (lambda: VelocityPlanner(ticks=HUGE), f"ticks={HUGE}"),
        (
            lambda: OptionsExecutor(
                DrivingBatch(ROAD, max_ticks=HUGE), VelocityPlanner(ticks=HUGE, shield=None)
            ),
            f"ticks={HUGE}",
        ),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_by_name(make, cause):
    with pytest.raises(InputError, match=f"{cause}.* GiB of memory"):
        make()


def test_numbers_too_large_for_the_kernels_are_refused():
    for make in (
        lambda: SharedDriving(ROAD, window_ticks=10**30),
        lambda: DrivingEnv(ROAD, start_jitter_ticks=10**30),
        lambda: VelocityPlanner(ticks=10**30, shield=None),
        lambda: Shield("circles", circles=10**9),
    ):
        with pytest.raises(InputError, match=r"must be (at most|between)"):
            make()


def test_large_durations_work_where_nothing_is_allocated_for_them():
    env = DrivingEnv(ROAD, max_ticks=10**30)
    env.reset()
    assert env.step([0.0])[0][1] == 0.5
    settings = dict.fromkeys(("max_ticks", "window_ticks", "start_jitter_ticks"), HUGE)
    assert evaluate_shared(ROAD, Cruise(), **settings).metrics["arrival_rate"] == 1
    planner = VelocityPlanner([0], HUGE, shield=None)
    (row,) = evaluate_driving(ROAD, lambda seen: np.zeros(1, int), planner).rows
    assert (row["outcome"], row["decisions"]) == ("arrived", 1)
