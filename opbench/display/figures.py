"""The look that all of opbench's figures share, and saving them."""

import logging
import os
from pathlib import Path
from typing import Any

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from opbench.base.tables import printable
from opbench.errors import InputError

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "mathtext.fontset": "cm",
    "pdf.fonttype": 42,  # journals refuse Type 3
    "savefig.dpi": 200,
}
UNIT_SQUARE: dict[str, Any] = {"origin": "lower", "extent": (0, 1, 0, 1)}  # an image's place
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)


def literal(text: str) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return printable(text).replace("$", r"\$")


def colour_bar(part: Any, axes: Any, image: Any) -> None:
    """A slim one, as tall as the panel."""
    ticks = None if isinstance(image.norm, LogNorm) else MaxNLocator(4)
    bar = part.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.05, 1)), ticks=ticks)
    bar.ax.tick_params(labelsize=7)
    bar.outline.set_linewidth(0.5)


def check_image_path(out: str | os.PathLike[str]) -> Path:
    path = Path(out).expanduser()
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{out} is not the name of an image; end it in .png, .pdf or .svg.")
    return path


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it remarks on the fonts' dates
    figure.savefig(path)
