"""Matplotlib charts as pictures for a page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from experiments.report.page import Picture, noting_failure
from hrl.driving.rendering import COLOURS, Scenery

POLICY, EXPERT, ALARM, NEUTRAL = (COLOURS[name] for name in ("ego", "human", "alarm", "other"))
PALETTE = (POLICY, EXPERT, "#1d9a6c", ALARM, "#8455c2", NEUTRAL, "#12a3b4", "#b3588c")

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.edgecolor": "#9aa1a8",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#eceef0",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "hrl",
    "text.parse_math": False,  # a name with two dollar signs stays a name
}


@contextmanager
def chart(
    pictures: list[Picture], caption: str, *, wide: bool = False, height: float = 2.7, **labels: Any
) -> Iterator[Axes]:
    """Axes to draw on. The chart is then added to `pictures`, with a legend if it has labels.

    If the drawing fails, a note is added instead.
    """
    notes: list[str] = []
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text
        figure = Figure((8.4 if wide else 4.2, height), dpi=130, layout="constrained")
        axes = figure.subplots()
        with noting_failure(f'The chart "{caption}"', notes):
            yield axes
            axes.set(**labels)
            if axes.get_legend_handles_labels()[0]:
                axes.legend()
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
            pictures.append(Picture(data_uri("image/svg+xml", svg.getvalue()), caption, wide))
    pictures += [Picture(None, note) for note in notes]


def draw_scenery(axes: Axes, scenery: Scenery) -> None:
    road = COLOURS["road"]
    axes.add_collection(PolyCollection(scenery.surfaces, color=road, lw=0.3, rasterized=True))
    axes.add_collection(LineCollection(scenery.trails, color=road, lw=6, rasterized=True))
    axes.add_collection(LineCollection(scenery.lines, color=COLOURS["line"], lw=0.5))
    for collection in axes.collections:
        collection.set_zorder(0)
    axes.set(xlim=scenery.bounds[:, 0], ylim=scenery.bounds[:, 1], aspect="equal")
    axes.set_axis_off()


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
