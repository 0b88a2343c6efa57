"""Tasks: an env with its expert, data splits and metrics. The config group `env` names one."""

from experiments.tasks.atari import AtariTask
from experiments.tasks.driving import DrivingTask
from experiments.tasks.gym import GymTask
from experiments.tasks.shared_driving import SharedDrivingTask
from experiments.tasks.steering import SteeringTask
from experiments.tasks.traffic import TrafficTask

__all__ = [
    "AtariTask",
    "DrivingTask",
    "GymTask",
    "SharedDrivingTask",
    "SteeringTask",
    "TrafficTask",
]
