"""The settings of the driving policies that need no training."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class CruiseSettings:
    """The settings of `planners.Cruise` and `planners.ShieldedCruise`.

    Args:
        speed_mps: the speed to hold.
    """

    speed_mps: float = 6.0


@dataclass(frozen=True)
class IdmSettings:
    """The settings of `planners.Idm`.

    Args:
        speed_mps: the desired speed v₀.
    """

    speed_mps: float = 8.94


@dataclass(frozen=True)
class LaneFollowerSettings:
    """The settings of `planners.LaneFollower`.

    Args:
        speed_mps: its highest speed.
        limit_share: the share of the speed limit that it keeps to.
        lateral_mps2: the lateral acceleration that it accepts in a bend.
        line_mps: its speed at a stop or yield line.
        headway_s: the time gap that it keeps to its leader.
        accel_mps2: its hardest speeding up.
    """

    speed_mps: float = 20.0
    _: KW_ONLY
    limit_share: float = 0.7
    lateral_mps2: float = 3.8
    line_mps: float = 4.2
    headway_s: float = 1.3
    accel_mps2: float = 1.0
