"""One look for every figure, applied without touching the user's own matplotlib settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes

from cogmap.plot._labels import room_of, wrapped

# seaborn's "colorblind", written out because seaborn is slow to import.
_COLORBLIND = "#0173b2 #de8f05 #029e73 #d55e00 #cc78bc #ca9161 #fbafe4 #949494 #ece133 #56b4e9"
PALETTE: tuple[str, ...] = tuple(_COLORBLIND.split())
HUMAN_COLOR = "#000000"
NULL_COLOR = "#8a8a8a"

_IN_THEME = ContextVar("in_theme", default=False)  # so that a plot keeps the changes of the caller's theme
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.labelsize": 9,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "figure.constrained_layout.use": True,
    "figure.figsize": (4.5, 3.2),
    "savefig.dpi": 150,
    "pdf.fonttype": 42,
}


@contextmanager
def theme(changes: Mapping[Any, Any] | None = None) -> Iterator[None]:
    """Draw figures in cogmap's style inside this block.

    Make your own figure in it, and a result's plot gets the fonts and the layout that keep its labels in
    view.

    Parameters
    ----------
    changes : mapping, optional
        Any of matplotlib's `rcParams`, such as ``{"font.family": "serif"}``.

    Examples
    --------
    >>> import cogmap, matplotlib.pyplot as plt
    >>> with cogmap.plot.theme():
    ...     figure, ax = plt.subplots(figsize=(3.5, 2.8))
    ...     ax = cogmap.compute_rdm(cogmap.simulate.noise_population(8)).plot(ax)
    """
    outer = _IN_THEME.set(True)
    try:
        with mpl.rc_context(_STYLE | dict(changes or {})):
            yield
    finally:
        _IN_THEME.reset(outer)


@contextmanager
def themed_axes(ax: Axes | None) -> Iterator[Axes]:
    """The caller's axes, or those of a new figure, with the theme in force. Long axis labels are wrapped."""
    with nullcontext() if _IN_THEME.get() else theme():
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots()[1]
        yield ax
        width, height = room_of(ax)
        for text, room in ((ax.xaxis.label, width), (ax.yaxis.label, 0.9 * height), (ax.title, width)):
            text.set_text(wrapped(text.get_text(), room, text.get_fontproperties().get_size_in_points()))


def series_color(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def draw_reference(ax: Axes, level: float, label: str | None = None) -> None:
    """Mark a chance or null level with a dashed grey line.

    Parameters
    ----------
    ax : Axes
    level : float
        The line's height.
    label : str, optional
        Its entry in the legend.

    Examples
    --------
    >>> import cogmap, matplotlib.pyplot as plt
    >>> cogmap.plot.draw_reference(plt.gca(), 0.5, "Chance")
    """
    ax.axhline(level, color=NULL_COLOR, linestyle="--", linewidth=1, label=label, zorder=0, gid="reference")
