"""Macro actions, a look-ahead shield and scripted experts for the envs of `hrl.atari`."""

from planners.atari.experts import FreewayExpert, Hold, PongExpert
from planners.atari.look_ahead import LookAhead
from planners.atari.macros import MacroActions

__all__ = ["FreewayExpert", "Hold", "LookAhead", "MacroActions", "PongExpert"]
