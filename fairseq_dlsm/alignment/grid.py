"""The alignment of one sentence pair as a picture."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fairseq_dlsm.alignment.files import replacing
from fairseq_dlsm.alignment.links import Link, Links
from fairseq_dlsm.alignment.reading import FilePath
from fairseq_dlsm.errors import UserError

FORMATS = ("png", "svg", "pdf")
_CELL_INCHES, _MOST_INCHES, _LABEL_LETTERS = 0.28, 40, 30


def draw_grid(
    source: Sequence[str],
    target: Sequence[str],
    links: Iterable[Link],
    probabilities: np.ndarray | None = None,
    gold: Links | None = None,
) -> Figure:
    """Source words down, target words across. Links are dots, probabilities shades, and gold links frames."""
    cell = min(_CELL_INCHES, _MOST_INCHES / max(len(source), len(target)))
    points = cell * 72
    figure = Figure(figsize=(cell * len(target), cell * len(source)))
    axes = figure.add_axes((0, 0, 1, 1))
    shades = np.zeros((len(source), len(target))) if probabilities is None else probabilities
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=1.8, interpolation="nearest")
    rows, columns = np.array(list(links), int).reshape(-1, 2).T
    axes.scatter(columns, rows, s=(points / 2.5) ** 2, color="black", label="link")
    for i, j in sorted(gold.possible) if gold else ():
        style, label = ("-", "sure gold link") if gold and (i, j) in gold.sure else (":", "possible gold link")
        axes.add_patch(Rectangle((j - 0.4, i - 0.4), 0.8, 0.8, fill=False, color="#c2410c", ls=style, label=label))
    for axis, words, angle in ((axes.xaxis, target, 90), (axes.yaxis, source, 0)):
        labels = [_label(word) for word in words]
        axis.set_ticks(range(len(words)), labels, fontsize=max(points / 2, 1), rotation=angle, parse_math=False)
    axes.vlines(np.arange(1, len(target)) - 0.5, -0.5, len(source) - 0.5, color="0.85", linewidth=0.5)
    axes.hlines(np.arange(1, len(source)) - 0.5, -0.5, len(target) - 0.5, color="0.85", linewidth=0.5)
    axes.set(xlim=(-0.5, len(target) - 0.5), ylim=(len(source) - 0.5, -0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    if gold:
        handles, names = axes.get_legend_handles_labels()
        key = dict(zip(names, handles, strict=True))
        axes.legend(key.values(), key, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    return figure


def _label(word: str) -> str:
    """Control characters are not allowed in SVG, and a very long word would make the picture huge."""
    shown = "".join(letter if letter.isprintable() else "\u00b7" for letter in word)
    return shown if len(shown) <= _LABEL_LETTERS else shown[:_LABEL_LETTERS] + "\u2026"


def save_grid(figure: Figure, path: FilePath) -> None:
    """Write the picture in the format of the path's ending."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise UserError(f"cannot tell the format of {path}; end its name in .png, .svg or .pdf")
    # In SVG the words stay text, so the viewer's fonts draw scripts that matplotlib's lack.
    with rc_context({"svg.fonttype": "none"}), replacing(path, "wb") as file:
        figure.savefig(file, format=kind, bbox_inches="tight", dpi=100)
