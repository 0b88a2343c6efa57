"""`chart`: draws a Matplotlib chart in the pages' style, and embeds it as an SVG picture."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.report.page import Picture, noting_failure
from hrl.driving.rendering import COLOURS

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
    "svg.hashsalt": "hrl",  # so that the same chart gives the same bytes
    "text.parse_math": False,  # a name with two dollar signs stays a name
}


@contextmanager
def chart(
    pictures: list[Picture], caption: str, *, wide: bool = False, height: float = 2.7, **labels: Any
) -> Iterator[Axes]:
    """Yield axes to draw on, and then append the chart to `pictures`.

    The chart gets a legend if anything in it has a label. If the drawing fails, a note is appended
    in its place.

    Args:
        pictures: the list to append to.
        caption: the text below the chart.
        wide: whether it is twice as wide, with a row of the page to itself.
        height: in inches.
        **labels: passed to `Axes.set`, such as `xlabel`.
    """
    notes: list[str] = []
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser renders the text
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


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
