"""`episode_charts`: one ego's motion beside its human's, with the fan of its sampled episodes."""

from collections.abc import Callable, Sequence

import numpy as np

from experiments.report.charts import EXPERT, POLICY, chart
from experiments.report.page import Picture
from hrl.driving.kinematics.traffic import TICK_S
from hrl.protocols import Array

_Curve = Callable[[Array], Array]

_CURVES: dict[str, tuple[str, _Curve]] = {  # each with its unit, as a function of the speeds
    "speed": ("m/s", lambda speed: speed),
    "acceleration": ("m/s²", lambda speed: np.append(np.nan, np.diff(speed) / TICK_S)),
    "distance": ("m", lambda speed: TICK_S * (speed.cumsum() - (speed + speed[0]) / 2)),
}


def episode_charts(name: str, ego: Array, human: Array, samples: Sequence[Array]) -> list[Picture]:
    """A chart each of speed, acceleration and distance. All arrays are speeds, `(ticks + 1,)`."""
    pictures: list[Picture] = []
    lines = [(one, "samples" * (not n), POLICY, 0.7, 0.35) for n, one in enumerate(samples)]
    lines += [(human, "human", EXPERT, 1.8, 1.0), (ego, "policy", POLICY, 1.8, 1.0)]
    for what, (unit, curve) in _CURVES.items():
        with chart(pictures, f"{name}: {what}", xlabel="time, s", ylabel=f"{what}, {unit}") as axes:
            for speed, label, colour, width, alpha in lines:
                seconds = TICK_S * np.arange(len(speed))
                axes.plot(seconds, curve(speed), label=label, c=colour, lw=width, alpha=alpha)
    return pictures
