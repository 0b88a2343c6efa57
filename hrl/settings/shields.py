"""The settings of the shields."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class ShieldSettings:
    """The settings of `planners.Shield`.

    Args:
        shape: how a vehicle is modelled: as one `circle` of half its diagonal, as a row of
            `circles` that covers it, or as its exact `box`.
        circles: how many circles the shape `circles` has.
        margin_long_m: the room that the ego keeps at its front and at its rear.
        margin_lat_m: the room that it keeps at each side.
        tail_ticks: for how long the emergency braking after a plan, the tail, must stay clear.
        tail_decel_mps2: the deceleration of that braking.
        ignore_followers: whether to leave out vehicles behind the ego's rear edge that head its way
            within 45°. Braking cannot avoid them, so they would mask the options that avoid the
            rest.
        full_stop: whether the tail goes on to a standstill, however fast the ego is. After
            `tail_ticks` it need only clear the vehicles that stand or head the ego's way. With
            `tail_ticks=0` there is no tail at all.
    """

    shape: str = "box"
    _: KW_ONLY
    circles: int = 3
    margin_long_m: float = 0.5
    margin_lat_m: float = 0.2
    tail_ticks: int = 15
    tail_decel_mps2: float = 4.0
    ignore_followers: bool = True
    full_stop: bool = True


@dataclass(frozen=True, kw_only=True)
class ForesightSettings:
    """The settings of `planners.Foresight`.

    Args:
        horizon_s: how far it looks ahead, or as long as a gentle stop takes if that is longer.
        doubt_mps2: by how much another vehicle's acceleration may differ from its present one.
        gentle_brake_mps2: the braking with which it plans. Anything harder is for emergencies.
        escape_mps2: the acceleration with which an evasion may clear a zone. A smooth planner stays
            at 4 or below.
    """

    horizon_s: float = 3.0
    doubt_mps2: float = 0.4
    gentle_brake_mps2: float = 3.0
    escape_mps2: float = 6.0


@dataclass(frozen=True, kw_only=True)
class GuaranteeSettings:
    """The settings of `planners.Guarantee`.

    Args:
        max_accel_mps2: no other road user speeds up harder.
        max_brake_mps2: no other vehicle brakes harder. A pedestrian may stop at once.
        min_brake_mps2: a vehicle that owes the ego its way brakes at least so hard, if it must.
        reaction_s: it starts to do so at most so long after the ego has committed.
        pedestrian_brake_mps2: `min_brake_mps2` for pedestrians and other obstacles.
        pedestrian_reaction_s: `reaction_s` for them.
        margin_m: how far another's box may stray from where its path puts it.
        ego_brake_mps2: the braking that the ego holds in reserve. Less is gentler, and keeps it
            farther from the others.
    """

    max_accel_mps2: float = 2.0
    max_brake_mps2: float = 8.0
    min_brake_mps2: float = 5.0
    reaction_s: float = 0.3
    pedestrian_brake_mps2: float = 2.0
    pedestrian_reaction_s: float = 1.0
    margin_m: float = 0.1
    ego_brake_mps2: float = 3.0


@dataclass(frozen=True, kw_only=True)
class LookAheadSettings:
    """The settings of `planners.atari.LookAhead`.

    Args:
        tail_ticks: for how long after the option harm must be avoidable.
    """

    tail_ticks: int = 6
