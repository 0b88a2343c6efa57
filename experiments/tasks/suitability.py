"""How a task's ego drives, which decides the planners, rules and shields that suit it."""

from contextlib import closing

from experiments.runs.learned_options import Traffic
from experiments.tasks.atari import AtariTask
from experiments.tasks.driving import DrivingTask
from experiments.tasks.gym import GymTask
from experiments.tasks.steering import SteeringTask
from experiments.tasks.task import Task
from hrl.driving import TrafficSnapshot
from hrl.errors import InputError
from hrl.options.batches.gym_batch import find_method
from planners import Cruise, Idm, LanePlanner, VelocityPlanner


def traffic_of(task: Task) -> Traffic:
    """`lanes` if the ego steers, `paths` if it only chooses its speed, and None without traffic."""
    if isinstance(task, DrivingTask):
        return "lanes" if isinstance(task, SteeringTask) else "paths"
    with closing(task.make_env()) as env:
        env.reset(seed=0)
        snapshot = find_method(env, "snapshot")
        return "paths" if snapshot and isinstance(snapshot(), TrafficSnapshot) else None


def check_can_drive(part: object, task: Task) -> None:
    """Refuse a part for driving if the task has no traffic, or one for the speed if it steers."""
    is_ours_for_driving = type(part) in (VelocityPlanner, LanePlanner)  # a subclass may adapt
    if is_ours_for_driving and isinstance(task, GymTask) and traffic_of(task) is None:
        is_game = isinstance(task, AtariTask)
        start, other = ("atari", "macros") if is_game else ("gym", "repeat")
        raise InputError(
            f"{type(part).__name__} needs a driving env; start from experiment={start}, or choose "
            f"planner={other} or planner=flat"
        )
    if isinstance(task, SteeringTask) and isinstance(part, VelocityPlanner | Cruise | Idm):
        raise InputError(
            f"{type(part).__name__} does not steer; use planner=lanes, and as a rule "
            "policy=lane_follower"
        )
