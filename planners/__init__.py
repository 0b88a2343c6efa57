"""Planners, which turn options into actions, with their shields and rule-based policies."""

from hrl.driving.safety.assumptions import Guarantee
from hrl.policies.random import RandomOptions, RandomPolicy
from planners.closed_loop import ClosedLoopOptions
from planners.cubes_expert import CubesExpert
from planners.driving.rule_drivers import Cruise, Idm, ShieldedCruise
from planners.driving.shields.constant_speed import Shield
from planners.driving.shields.foresight import Foresight
from planners.driving.shields.protocol import VelocityShield
from planners.driving.shields.rules import Rule
from planners.driving.steering.planner import LanePlanner
from planners.driving.steering.rule_driver import LaneFollower
from planners.driving.steering.traffic_planner import TrafficPlanner
from planners.driving.velocity import Conflict, VelocityPlanner
from planners.option import Option
from planners.rooms_expert import RoomsExpert
from planners.sequences import ActionRepeat, ActionSequences
from planners.toy_experts import DoorsExpert, MountainCarExpert, TwoGoalsExpert, UnlockExpert

__all__ = [
    "ActionRepeat",
    "ActionSequences",
    "ClosedLoopOptions",
    "Conflict",
    "Cruise",
    "CubesExpert",
    "DoorsExpert",
    "Foresight",
    "Guarantee",
    "Idm",
    "LaneFollower",
    "LanePlanner",
    "MountainCarExpert",
    "Option",
    "RandomOptions",
    "RandomPolicy",
    "RoomsExpert",
    "Rule",
    "Shield",
    "ShieldedCruise",
    "TrafficPlanner",
    "TwoGoalsExpert",
    "UnlockExpert",
    "VelocityPlanner",
    "VelocityShield",
]
