"""Macro actions, a look-ahead shield and scripted experts for the envs of `hrl.atari`."""

from planners.atari.experts import FreewayExpert, Hold, PongExpert
from planners.atari.look_ahead import LookAhead
from planners.atari.macros import MacroActions
from planners.atari.nearby_cars import NearbyCars

__all__ = ["FreewayExpert", "Hold", "LookAhead", "MacroActions", "NearbyCars", "PongExpert"]
