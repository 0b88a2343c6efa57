"""The settings of the planners, and of the functions that find options in demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class VelocitySettings:
    """The settings of `planners.VelocityPlanner`.

    Args:
        smooth: whether each option changes the acceleration along a ramp. Otherwise it holds the
            acceleration that reaches a target speed.
        changes_mps2: with `smooth`, each option's change of acceleration.
        targets_mps: without `smooth`, each option's target speed, or with `relative` its change of
            speed.
        ticks: how long the options last: one number, or one for each.
        relative: whether the targets are changes of the present speed.
        fallback: the option for when none is feasible: the number of a target, or `evade` for a
            further option that gets out of the way.
    """

    smooth: bool = False
    changes_mps2: Sequence[float] = (
        *(-1.6, -1.0, -0.65, -0.42, -0.26, -0.15, -0.07),
        *(0, 0.07, 0.15, 0.26, 0.42, 0.65, 1.0, 1.6),
    )
    targets_mps: Sequence[float] = (-5, -2.5, -1.5, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1)
    ticks: int | Sequence[int] = 5
    relative: bool = True
    fallback: int | str = "evade"


@dataclass(frozen=True, kw_only=True)
class LaneSettings:
    """The settings of `planners.LanePlanner`.

    Args:
        smooth: whether acceleration and curvature change gradually.
        changes_mps2: with `smooth`, the changes of acceleration, in rising order. Each is an option
            with each lateral aim.
        targets_mps: without `smooth`, the changes of speed that take their place.
        ticks: how long an option lasts. It ends sooner if the route goes over to another lane.
        shift_m: how far to the side a shift within the lane aims.
    """

    smooth: bool = False
    changes_mps2: Sequence[float] = VelocitySettings.changes_mps2
    targets_mps: Sequence[float] = VelocitySettings.targets_mps
    ticks: int = 5
    shift_m: float = 0.8


@dataclass(frozen=True, kw_only=True)
class TrafficSettings:
    """The settings of `planners.TrafficPlanner`.

    Args:
        changes_mps2: the changes of acceleration, in rising order. Each is an option with each
            lateral aim.
        ticks: how long an option lasts, up to 10. The vehicles of a scene decide together, so a
            newcomer's first option is cut short.
        shift_m: how far to the side a shift within the lane aims.
        reserves: whether options must keep clear of the others' reservations. False is for
            ablations, and lets vehicles collide.
        patience_s: a vehicle that stands or creeps for longer, though nothing holds it up, is only
            offered options that set off. Before a stop or yield line it may wait six times as long.
    """

    changes_mps2: Sequence[float] = VelocitySettings.changes_mps2
    ticks: int = 5
    shift_m: float = LaneSettings.shift_m
    reserves: bool = True
    patience_s: float = 4.0


@dataclass(frozen=True, kw_only=True)
class RepeatSettings:
    """The settings of `planners.ActionRepeat`.

    Args:
        ticks: one duration, or several. Each action, held for each duration, is an option.
    """

    ticks: int | Sequence[int] = (4,)


@dataclass(frozen=True, kw_only=True)
class MacroSettings(RepeatSettings):
    """The settings of `planners.atari.MacroActions`."""

    ticks: int | Sequence[int] = (1, 2, 4)


@dataclass(frozen=True, kw_only=True)
class VocabularySettings:
    """The settings of `planners.learned.fit_vocabulary` and `fit_manoeuvres`.

    Args:
        size: the most options to find.
        ticks: their lengths. For discrete actions only the greatest counts, as a limit.
    """

    size: int = 24
    ticks: int | Sequence[int] = (4, 6)


@dataclass(frozen=True, kw_only=True)
class LatentSettings:
    """The settings of `planners.learned.fit_latent`.

    Args:
        size: how many options to find.
        hidden: the most units in each option's hidden layer.
        iterations: steps of expectation and of maximisation in a fit's first stage.
        restarts: how many fits to make. The one that explains the experts best is kept.
        switch_cost: the log likelihood that each ending must gain, in nats. Raise it for longer
            options.
        least_share: the least share of the ticks for each option, as a part of an equal share.
        max_ticks: no option runs for longer.
        keep_actions: add each discrete action as an option of one tick, for what no expert did.
        servo_features: if above 0, the options are servos, for precise continuous actions. Each
            entry of an action is linear in at most so many features, and each option runs only
            where the experts would run it. `hidden`, `iterations`, `switch_cost` and `least_share`
            are then not used.
    """

    size: int = 5
    hidden: int = 32
    iterations: int = 120
    restarts: int = 8
    switch_cost: float = 0.5
    least_share: float = 0.25
    max_ticks: int = 30
    keep_actions: bool = False
    servo_features: int = 0
