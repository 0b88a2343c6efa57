"""Planners, shields and rule-based policies."""

from hrl._random_policies import RandomPolicy
from planners.closed_loop import ClosedLoopOptions, Option
from planners.drivers import Cruise, Idm, ShieldedCruise
from planners.experts import DoorsExpert, MountainCarExpert, TwoGoalsExpert
from planners.sequences import ActionRepeat, ActionSequences
from planners.shield import Shield
from planners.velocity import Conflict, VelocityPlanner

__all__ = [
    "ActionRepeat",
    "ActionSequences",
    "ClosedLoopOptions",
    "Conflict",
    "Cruise",
    "DoorsExpert",
    "Idm",
    "MountainCarExpert",
    "Option",
    "RandomPolicy",
    "Shield",
    "ShieldedCruise",
    "TwoGoalsExpert",
    "VelocityPlanner",
]
