"""`chart`: draws a Matplotlib chart in the pages' style, and embeds it as an SVG picture."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.report.page import Picture, noting_failure
from experiments.runs.safe_writing import write_whole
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
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "hrl",  # so that the same chart gives the same bytes
    "text.parse_math": False,  # a name with two dollar signs stays a name
}


@contextmanager
def chart(
    pictures: list[Picture],
    title: str,
    *,
    xlabel: str,
    ylabel: str,
    caption: str = "",
    wide: bool = False,
    height: float = 2.9,
    pdf: Path | None = None,
) -> Iterator[Axes]:
    """Yield axes to draw on, and then append the chart to `pictures`.

    The chart gets a legend if anything in it has a label. If the drawing fails, a note is appended
    in its place.

    Args:
        pictures: the list to append to.
        title: the text above the chart.
        xlabel: what the horizontal axis shows, with its unit.
        ylabel: the same for the vertical one.
        caption: a remark below the chart.
        wide: whether it is twice as wide, with a row of the page to itself.
        height: in inches.
        pdf: a file to write it to as well.
    """
    notes: list[str] = []
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser renders the text
        figure = Figure((8.4 if wide else 4.2, height), dpi=130, layout="constrained")
        axes = figure.subplots()
        with noting_failure(f'The chart "{title}"', notes):
            yield axes
            axes.set(xlabel=xlabel, ylabel=ylabel)
            figure.suptitle(title, fontsize=10, fontweight="bold", wrap=True)
            if axes.get_legend_handles_labels()[0]:
                axes.legend()
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
            source = data_uri("image/svg+xml", svg.getvalue())
            pictures.append(Picture(source, caption, wide, title))
        if pdf is not None and not notes:
            figure.savefig(content := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
            write_whole(pdf, content.getvalue())
    pictures += [Picture(None, note) for note in notes]


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
