"""Planners, shields and rule-based drivers."""

from planners.drivers import Cruise, Idm, ShieldedCruise
from planners.shield import Shield
from planners.velocity import Conflict, VelocityPlanner

__all__ = ["Conflict", "Cruise", "Idm", "Shield", "ShieldedCruise", "VelocityPlanner"]
