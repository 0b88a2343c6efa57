"""`draw_curve`, which shows how a table of driving results changes from row to row."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from experiments.report.metrics import style_of

_METRICS = ("collision_rate", "hard_brake_rate", "rwse_10s_all_m")


def draw_curve(
    runs: Mapping[str, Sequence[Mapping[str, float | None]]], file: Path, rows_are: str
) -> None:
    """Save an SVG with a panel for each metric: a dot for each run, and a line through the means.

    Args:
        runs: by the name of each row, the metrics of its runs.
        file: where to save it.
        rows_are: what the rows' names stand for.
    """
    figure = Figure((9, 3.2), layout="constrained")
    for axes, metric in zip(figure.subplots(1, len(_METRICS)), _METRICS, strict=True):
        values = [np.array([one[metric] for one in own], float) for own in runs.values()]
        axes.plot(list(runs), [own.mean() for own in values], "-")
        axes.plot(np.repeat(list(runs), list(map(len, values))), np.concatenate(values), "k.")
        axes.set(title=style_of(metric).title, ylim=(0, None))
        axes.tick_params("x", labelrotation=60)
    figure.supxlabel(rows_are, fontsize="medium")
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(file, metadata={"Date": None})
