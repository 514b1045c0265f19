"""Charts as SVG images inside the page."""

import base64
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

from fairseq_dlsm.evaluation.report.markup import Markup, tag

_STYLE = {
    "svg.fonttype": "none",  # The browser draws the text, so every script shows.
    "svg.hashsalt": "dlsm",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MARKERS = "osD^vPX"
_MOST_MARKED = 40
"""A series of more points is drawn as a bare line."""


class Series(NamedTuple):
    """Points joined by a line. An empty series keeps its colour from the others, and is not drawn."""

    x: Sequence[float]
    y: Sequence[float]
    notes: Sequence[str] = ()
    """A label for each point."""
    box: tuple[tuple[float, float], tuple[float, float]] | None = None
    """The intervals of x and of y, for a single point."""


def chart(series: Mapping[str, Series], x: str, y: str, *, small: bool = False, ticks: Iterable[str] = ()) -> Markup:
    """An image of the named series on axes titled `x` and `y`; `ticks` names the positions 0, 1, 2 and so on."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(2.9, 1.8) if small else (6.4, 3.6))
        axes = figure.add_subplot(xlabel=x, ylabel=_printable(y))
        lines, names = [], []
        for index, (name, one) in enumerate(series.items()):
            if not one.x:
                continue
            names.append(_printable(name))
            colour, marker = f"C{index}", _MARKERS[index % len(_MARKERS)] if len(one.x) <= _MOST_MARKED else ""
            lines += axes.plot(one.x, one.y, color=colour, marker=marker, markersize=3 if small else 6, linewidth=1.3)
            for note, *point in zip(one.notes, one.x, one.y, strict=False):
                axes.annotate(note, (point[0], point[1]), xytext=(5, 5), textcoords="offset points")
            if one.box:
                axes.hlines(one.y, *one.box[0], colors=colour, linewidth=0.8)
                axes.vlines(one.x, *one.box[1], colors=colour, linewidth=0.8)
        if labels := list(ticks):
            axes.set_xticks(range(len(labels)), labels)
        if small:
            axes.legend(lines, names, frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98))
        else:
            axes.legend(lines, names, frameon=False, loc="upper left", bbox_to_anchor=(1.02, 1))
        image = io.BytesIO()
        figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    return tag("img", src=f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}", alt=f"{y} by {x}")


def _printable(text: str) -> str:
    """SVG is XML, which one control character would break."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text[:60])
