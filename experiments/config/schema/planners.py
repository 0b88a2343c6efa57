"""The keys of the config group `planner`."""

from dataclasses import dataclass, field
from typing import Any

from experiments.config.schema.target import TargetConfig

_TARGETS_MPS = [-5, -2.5, -1.5, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1]


@dataclass(kw_only=True)
class ShieldConfig(TargetConfig):
    """`planner.shield` in driving: the arguments of `planners.Shield`.

    Attributes:
        shape: each vehicle counts as its `box`, as one `circle`, or as a row of `circles`.
        circles: how many circles the shape `circles` has.
        margin_long_m: the room that the ego keeps at each end, in m.
        margin_lat_m: the room that the ego keeps at each side, in m.
        tail_ticks: ticks of emergency braking after a plan, which must be clear too.
        tail_decel_mps2: the deceleration of that braking, in m/s².
        ignore_followers: leave out the vehicles behind the ego, which braking cannot avoid.
        full_stop: that braking goes on to a standstill, for the vehicles in the ego's way.
    """

    _target_: str | None = "planners.Shield"
    shape: str = "box"
    circles: int = 3
    margin_long_m: float = 0.5
    margin_lat_m: float = 0.2
    tail_ticks: int = 15
    tail_decel_mps2: float = 4.0
    ignore_followers: bool = True
    full_stop: bool = True


@dataclass(kw_only=True)
class ForesightConfig(TargetConfig):
    """`planner.foresight` with `planner=gentle`: the arguments of `planners.Foresight`.

    Attributes:
        horizon_s: how far it looks ahead, at least, in s.
        doubt_mps2: by how much another's acceleration may differ from its present one, in m/s².
        gentle_brake_mps2: the braking with which it plans, in m/s².
        escape_mps2: the acceleration with which an evasion may clear a zone, in m/s².
    """

    _target_: str | None = "planners.Foresight"
    horizon_s: float = 3.0
    doubt_mps2: float = 0.4
    gentle_brake_mps2: float = 3.0
    escape_mps2: float = 6.0


@dataclass(kw_only=True)
class GuaranteeConfig(TargetConfig):
    """`planner.guarantee` with `planner=guaranteed`: the arguments of `planners.Guarantee`.

    Attributes:
        max_accel_mps2: no other road user speeds up harder, in m/s².
        max_brake_mps2: no other vehicle brakes harder, in m/s².
        min_brake_mps2: a vehicle that owes the ego its way brakes at least so hard, in m/s².
        reaction_s: it starts to do so at most so long after the ego has committed, in s.
        pedestrian_brake_mps2: `min_brake_mps2` for pedestrians and other obstacles.
        pedestrian_reaction_s: `reaction_s` for them.
        margin_m: how far another's box may stray from where its path puts it, in m.
        ego_brake_mps2: the braking that the ego holds in reserve, in m/s².
    """

    _target_: str | None = "planners.Guarantee"
    max_accel_mps2: float = 2.0
    max_brake_mps2: float = 8.0
    min_brake_mps2: float = 5.0
    reaction_s: float = 0.3
    pedestrian_brake_mps2: float = 2.0
    pedestrian_reaction_s: float = 1.0
    margin_m: float = 0.1
    ego_brake_mps2: float = 3.0


@dataclass(kw_only=True)
class VelocityConfig(TargetConfig):
    """`planner=gentle` and its variants: the arguments of `planners.VelocityPlanner`.

    Attributes:
        targets_mps: each option's target speed, in m/s.
        ticks: how many ticks the options last: one number, or a list with one for each.
        relative: the targets are changes of the present speed.
        fallback: the option for when none is feasible: the index of a target, or `evade` for a
            further option that gets out of the way.
        shield: masks and aborts unsafe options; null for no shield.
        foresight: masks options before the shield has to; null for none.
        guarantee: the assumptions under which the ego collides with nobody; null for no promise.
        rules: safety rules of your own, as import paths or `_target_`s. They bind like the shield.
        comfort_rules: rules of your own that give way in an emergency.
    """

    targets_mps: list[float] = field(default_factory=_TARGETS_MPS.copy)
    ticks: Any = 5
    relative: bool = True
    fallback: int | str = "evade"
    shield: ShieldConfig | None = field(default_factory=ShieldConfig)
    foresight: ForesightConfig | None = None
    guarantee: GuaranteeConfig | None = None
    rules: list[Any] = field(default_factory=list)
    comfort_rules: list[Any] = field(default_factory=list)


@dataclass(kw_only=True)
class LanesConfig(TargetConfig):
    """`planner=lanes`: the arguments of `planners.LanePlanner`.

    Attributes:
        targets_mps: the changes of speed, in m/s. Each is an option with each of five lateral aims.
        ticks: how many ticks an option lasts.
        shift_m: how far to the side a shift within the lane aims, in m.
        shield: masks and aborts risky options. It has the keys of foresight; null for no shield.
    """

    targets_mps: list[float] = field(default_factory=_TARGETS_MPS.copy)
    ticks: int = 5
    shift_m: float = 0.8
    shield: ForesightConfig | None = field(default_factory=ForesightConfig)


@dataclass(kw_only=True)
class RepeatConfig(TargetConfig):
    """`planner=repeat`: the arguments of `planners.ActionRepeat`.

    Attributes:
        ticks: durations in ticks. Each action, held for each duration, is an option.
    """

    ticks: Any = field(default_factory=lambda: [4])


@dataclass(kw_only=True)
class MacrosConfig(RepeatConfig):
    """`planner=macros`: the arguments of `planners.atari.MacroActions`.

    Attributes:
        shield: masks options that soon do harm, as `{_target_: ...}`; null for no shield.
    """

    ticks: Any = field(default_factory=lambda: [1, 2, 4])
    shield: Any = None


@dataclass(kw_only=True)
class ShieldedConfig:
    """The keys with which learned options are checked in driving. Other envs have no use for them.

    Attributes:
        shield: as for `planner=gentle`. With null, and no rule or guarantee, nothing is checked.
        foresight: as for `planner=gentle`. In steering it is the shield of the lane options.
        guarantee: as for `planner=guaranteed`.
        rules: as for `planner=gentle`.
        comfort_rules: as for `planner=gentle`.
    """

    shield: ShieldConfig | None = field(default_factory=ShieldConfig)
    foresight: ForesightConfig | None = field(default_factory=ForesightConfig)
    guarantee: GuaranteeConfig | None = None
    rules: list[Any] = field(default_factory=list)
    comfort_rules: list[Any] = field(default_factory=list)


_FROM_DOC = """The key `from`, which is a keyword of Python, and so fits in no class statement.

Attributes:
    from: a run whose options to take. The keys for finding options then get that run's values.
"""
_FROM = field(default=None, init=False, repr=False, compare=False)
FromConfig: Any = dataclass(
    type(
        "FromConfig",
        (),
        {"__doc__": _FROM_DOC, "__annotations__": {"from": str | None}, "from": _FROM},
    )
)


@dataclass(kw_only=True)
class VocabularyConfig(ShieldedConfig, FromConfig, TargetConfig):
    """`planner=vocabulary`: the arguments of `planners.learned.fit_vocabulary`.

    Attributes:
        size: the most options to find.
        ticks: their lengths. For discrete actions only the greatest counts, as a limit.
    """

    size: int = 24
    ticks: Any = field(default_factory=lambda: [4, 6])


@dataclass(kw_only=True)
class LatentConfig(ShieldedConfig, FromConfig, TargetConfig):
    """`planner=latent`: the arguments of `planners.learned.fit_latent`.

    Attributes:
        size: how many options to find.
        hidden: the most units in each option's hidden layer.
        iterations: steps of expectation and of maximisation in a fit's first stage.
        restarts: how many fits to make. The one that explains the experts best is kept.
        switch_cost: the log likelihood that each ending must gain. Raise it for longer options.
        least_share: the least share of the ticks for each option, as a part of an equal share.
        max_ticks: no option runs for longer.
        keep_actions: add each discrete action as an option of one tick.
    """

    size: int = 5
    hidden: int = 32
    iterations: int = 120
    restarts: int = 8
    switch_cost: float = 0.5
    least_share: float = 0.25
    max_ticks: int = 30
    keep_actions: bool = False
