"""A panel is a table of marks with its labels. It is drawn from that table, so its CSV is what it shows."""

import math
import textwrap
import zlib
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike

from cogmap.plot import HUMAN_COLOR, NULL_COLOR, PALETTE, literal

__all__ = ["SEED_LINES", "Panel", "block_means", "draw_panels", "model_color", "panels_table"]

SEED_LINES = "Thin lines are model seeds, and thick lines their mean."

_MODELS_BY_COLOR = {  # the models of one colour play different tasks
    PALETTE[0]: "grid-h500 line",
    PALETTE[1]: "grid-h50 line-noreg story-rnn",
    PALETTE[2]: "line-lstm story-lstm cycle",
    PALETTE[3]: "line-ntm story-ntm tree",
    PALETTE[4]: "line-dnc story-dnc",
    PALETTE[5]: "line-transformer",
    PALETTE[9]: "line-fastweights story-fastweights",
    "#117733": "value counts",
    "#CC6677": "twin successor",
    "#999933": "grid-scaffold latent-cause",
    "#44AA99": "value-asymmetric",
    NULL_COLOR: "grid-null",
    HUMAN_COLOR: "people",
}
_COLORS = {name: color for color, names in _MODELS_BY_COLOR.items() for name in names.split()}
_SPARE = ("#332288", "#882255", "#AA4499", "#663300", "#EE3377")
_COLUMNS = "panel series kind mark x y x_tick x_axis y_axis y_end value y_tick".split()  # noqa: SIM905
_Rows = SimpleNamespace  # a mark's columns. A DataFrame for each would take as long as drawing it.


def model_color(name: str) -> str:
    """A model's colour in every figure. Any other name gets a spare one, chosen by its letters."""
    if name not in _COLORS:
        first, taken = zlib.crc32(name.encode()) % len(_SPARE), list(_COLORS.values())
        _COLORS[name] = min(_SPARE[first:] + _SPARE[:first], key=taken.count)
    return _COLORS[name]


class Panel:
    """One set of axes. Each method adds marks to `table` and returns the panel.

    A mark's `series` names it in the table and the legend, and picks its `model_color`. Other keywords go
    to matplotlib, such as `color`, or `label=None` to stay out of the legend.

    Parameters
    ----------
    title : str
    xticks, yticks : sequence or mapping, optional
        Numbers; words, which stand at 0, 1, ...; or {place: word}.
    rotation : float
        Of the words on the x axis, in degrees.
    legend : str or mapping, optional
        Where this panel's own legend goes, or the keywords of `Axes.legend`.
    message : str, optional
        Words in the place of data that does not exist.
    finish : callable, optional
        Called with the axes, for decoration that shows no number.
    **labels
        For `Axes.set`: xlabel, ylabel, xlim, ylim, xscale and so on.
    """

    def __init__(
        self,
        title: str = "",
        *,
        xticks: Any = None,
        yticks: Any = None,
        rotation: float = 0,
        legend: str | Mapping[str, Any] | None = None,
        message: str = "",
        finish: Callable[[Axes], object] | None = None,
        **labels: Any,
    ) -> None:
        self.title, self.rotation, self.legend, self.message = title, rotation, legend, message
        self.ticks, self.finish, self.labels = {"x": _ticks(xticks), "y": _ticks(yticks)}, finish, labels
        self._marks: list[tuple[_Rows, Callable[..., Any], dict[str, Any]]] = []

    def set(self, title: str | None = None, *, legend: Any = ..., **labels: Any) -> Self:
        """Change the title, the legend or the labels."""
        self.title = self.title if title is None else title
        self.legend = self.legend if legend is ... else legend
        self.labels |= labels
        return self

    def _add(self, kind: str, series: str, draw: Callable[..., Any], style: dict, **columns: Any) -> Self:
        values = np.broadcast_arrays(*(np.asarray(each, dtype=float) for each in columns.values()))
        rows = {name: each.flatten() for name, each in zip(columns, values, strict=True)}
        if not {"color", "cmap"} & style.keys():
            style["color"] = model_color(series)
        if label := style.pop("label", series if kind in ("points", "bars") else None):
            style["label"] = literal(label)
        self._marks.append((_Rows(**rows, series=series, kind=kind, mark=len(self._marks)), draw, style))
        return self

    def line(self, series: str, x: ArrayLike, y: ArrayLike, fmt: str = "-", **style: Any) -> Self:
        """A line, which a NaN breaks. `fmt` is matplotlib's, such as "--" or "-o"."""
        return self._add("points", series, lambda ax, t, **s: ax.plot(t.x, t.y, fmt, **s), style, x=x, y=y)

    def points(self, series: str, x: ArrayLike, y: ArrayLike, fmt: str = "o", **style: Any) -> Self:
        """Markers. `x` and `y` broadcast, so `y` may be seeds x points."""
        return self.line(series, x, y, fmt, **style)

    def scatter(self, series: str, x: ArrayLike, y: ArrayLike, value: ArrayLike, **style: Any) -> Self:
        """Markers coloured by `value`."""

        def draw(ax: Axes, rows: _Rows, **style: Any) -> None:
            ax.scatter(rows.x, rows.y, c=rows.value, **style)

        style = {"cmap": "viridis", "label": None} | style
        return self._add("points", series, draw, style, x=x, y=y, value=value)

    def seeds(self, series: str, x: ArrayLike, curves: ArrayLike, fmt: str = "-", **style: Any) -> Self:
        """A thin line for each row of `curves` (seeds x points), then a thick one for their mean."""
        rows, color = np.asarray(curves, dtype=float), style.get("color") or model_color(series)
        for row in rows if len(rows) > 1 else ():
            self.line(series, x, row, color=color, lw=0.6, alpha=min(0.45, 3 / len(rows)), label=None)
        return self.line(series, x, rows.mean(axis=0), fmt, **style)

    def level(self, at: float, series: str = "reference", *, vertical: bool = False, **style: Any) -> Self:
        """A dashed line across the panel, for chance or a null."""

        def draw(ax: Axes, rows: _Rows, **style: Any) -> None:
            ax.axvline(rows.x[0], **style) if vertical else ax.axhline(rows.y[0], **style)

        style = {"color": NULL_COLOR, "ls": "--", "lw": 1, "zorder": 0} | style
        x, y = (at, np.nan) if vertical else (np.nan, at)
        return self._add("level", series, draw, style, x=x, y=y)

    def bars(
        self, series: str, x: ArrayLike, y: ArrayLike, *, horizontal: bool = False, **style: Any
    ) -> Self:
        """Bars of height `y` at `x`; if `horizontal`, of length `x` at `y`."""

        def draw(ax: Axes, rows: _Rows, **style: Any) -> None:
            ax.barh(rows.y, rows.x, **style) if horizontal else ax.bar(rows.x, rows.y, **style)

        return self._add("bars", series, draw, style, x=x, y=y)

    def seed_bars(self, values: Mapping[str, ArrayLike]) -> Self:
        """Side by side at 0, 1, ..., each model's mean as a bar and its seeds (seeds x places) as dots."""
        width = 0.8 / len(values)
        for index, (name, seeds) in enumerate(values.items()):
            rows = np.asarray(seeds, dtype=float)
            x = np.arange(rows.shape[1]) + (index + 0.5) * width - 0.4
            self.bars(name, x, rows.mean(axis=0), width=width)
            self.points(name, x, rows, ".", color="0.25", markersize=2.5, label=None)
        return self

    def intervals(self, series: str, x: ArrayLike, low: ArrayLike, high: ArrayLike, **style: Any) -> Self:
        """Upright lines from `low` to `high`: error bars."""

        def draw(ax: Axes, rows: _Rows, **style: Any) -> None:
            ax.vlines(rows.x, rows.y, rows.y_end, **style)

        return self._add("intervals", series, draw, {"lw": 1} | style, x=x, y=low, y_end=high)

    def band(self, series: str, x: ArrayLike, low: ArrayLike, high: ArrayLike, **style: Any) -> Self:
        """A shaded range."""

        def draw(ax: Axes, rows: _Rows, **style: Any) -> None:
            ax.fill_between(rows.x, rows.y, rows.y_end, **style)

        return self._add("intervals", series, draw, {"alpha": 0.12, "lw": 0} | style, x=x, y=low, y_end=high)

    def spread(self, x: float, groups: Mapping[str, Sequence[np.ndarray]]) -> Self:
        """Around `x`, a glyph for each seed of each model: the mean, middle 50% and 90% of its values."""
        glyphs = [(name, values) for name, seeds in groups.items() for values in seeds]
        steps = np.arange(len(glyphs)) + np.array([list(groups).index(name) for name, _ in glyphs])
        offsets = (steps - steps.mean()) * min(0.8 / len(steps), 0.12) * len(steps) / (steps.max() + 1)
        for place, (name, values) in zip(x + offsets, glyphs, strict=True):
            ends = np.percentile(values, [[5, 25], [95, 75]])
            self.intervals(name, place, *ends, lw=[0.7, 2.4], alpha=0.6)
            self.points(name, place, values.mean(), markersize=3.5)
        return self

    def cells(self, values: ArrayLike, *, annotate: bool = False, colorbar: str = "", **style: Any) -> Self:
        """A matrix. `annotate` prints its values, for a diverging map from -1 to 1. `colorbar` labels one."""
        y, x = np.indices(np.shape(values))

        def draw(ax: Axes, rows: _Rows, **style: Any) -> None:
            image = ax.imshow(rows.value.reshape(x.shape), **style)
            if colorbar:
                extend = "max" if (rows.value > image.get_clim()[1]).any() else "neither"
                ax.figure.colorbar(image, ax.inset_axes((1.05, 0, 0.05, 1)), label=colorbar, extend=extend)
            for column, row, value in zip(rows.x, rows.y, rows.value, strict=True) if annotate else ():
                text = f"{round(value, 2) + 0:.2f}".replace("0.", ".")
                color = "white" if abs(value) > 0.6 else "black"
                ax.text(column, row, text, ha="center", va="center", fontsize=7, color=color)

        defaults = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1} if annotate else {"cmap": "viridis"}
        return self._add("cells", "", draw, defaults | style, x=x, y=y, value=values)

    @property
    def table(self) -> pd.DataFrame:
        """A row per point, level, bar, interval or cell. `mark` numbers the panel's lines and other marks."""
        marks = [pd.DataFrame(vars(rows)) for rows, _, _ in self._marks]
        rows = pd.concat(marks or [pd.DataFrame(columns=["x", "y"])])
        for axis, ticks in self.ticks.items():
            words = np.array(list(ticks.values()), dtype=object)
            if any(word and word[0].isalpha() for word in words):
                nearest = np.abs(rows[axis].to_numpy(float)[:, None] - np.array(list(ticks))).argmin(axis=1)
                rows[f"{axis}_tick"] = np.where(rows[axis].isna(), np.array(None), words[nearest])
            rows[f"{axis}_axis"] = self.labels.get(f"{axis}label", "")
        return rows.assign(panel=self.title.replace("\n", " ")).reindex(columns=_COLUMNS)

    def draw(self, ax: Axes) -> None:
        """Draw the table on these axes."""
        for rows, draw, style in self._marks:
            draw(ax, rows, **style)
        ax.set(title=literal(self.title), **self.labels)
        for axis, ticks in zip((ax.xaxis, ax.yaxis), self.ticks.values(), strict=True):
            if ticks:
                axis.set_ticks(list(ticks), [literal(w) for w in ticks.values() if w is not None] or None)
                axis.minorticks_off()
        for word in ax.get_xticklabels() if self.rotation else ():
            word.set(rotation=self.rotation, ha="right", va="center_baseline", rotation_mode="anchor")
        if self.message:
            parts = (textwrap.fill(part, 34, break_on_hyphens=False) for part in self.message.split("\n"))
            ax.text(0.5, 0.5, literal("\n\n".join(parts)), ha="center", va="center", transform=ax.transAxes)
            ax.set_axis_off()
        if self.legend and (entries := _entries([ax])):
            options = {"loc": self.legend} if isinstance(self.legend, str) else self.legend
            ax.legend(entries.values(), entries, **options)
        if self.finish:
            self.finish(ax)


def draw_panels(
    panels: Sequence[Panel],
    columns: int | None = None,
    *,
    width: float = 9.0,
    height: float = 2.9,
    widths: Sequence[float] | None = None,
    legend: bool | Panel = False,
    outer: bool = False,
    part: SubFigure | None = None,
) -> Figure:
    """Draw panels in reading order. Call it inside `cogmap.plot.theme()`.

    Parameters
    ----------
    panels : sequence of Panel
    columns : int, optional
        By default, up to three.
    width, height : float
        Of the figure and of one row, in inches.
    widths : sequence of float, optional
        The columns' relative widths.
    legend : bool or Panel
        One legend with every panel's series, or with this panel's. It fills a spare place, or goes below.
    outer : bool
        Label only the axes at the figure's edge.
    part : SubFigure, optional
        Draw in this part of a figure, and not in a new one.
    """
    columns = columns or min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = part or Figure(figsize=(width, rows * height))
    axes = list(figure.subplots(rows, columns, squeeze=False, width_ratios=widths).flat)
    for panel, ax in zip(panels, axes, strict=False):
        panel.draw(ax)
        if outer:
            ax.label_outer()
    for ax in (spare := axes[len(panels) :]):
        ax.set_axis_off()
    entries = _entries([ax for p, ax in zip(panels, axes, strict=False) if legend is True or legend is p])
    if entries and spare:
        spare[-1].legend(entries.values(), entries, loc="center")
    elif entries:
        lines = math.ceil(len(entries) / max(int(width / 1.1), 1))
        columns = math.ceil(len(entries) / lines)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    return cast("Figure", figure.figure)


def panels_table(panels: Sequence[Panel]) -> pd.DataFrame:
    """The numbers that these panels draw, without the columns that none of them uses."""
    table = pd.concat([panel.table for panel in panels], ignore_index=True).astype({"mark": int})
    return table.dropna(axis=1, how="all").round(10)


def block_means(rewards: np.ndarray, block: int = 25) -> tuple[np.ndarray, np.ndarray]:
    """Domains x trials -> each block's last trial, and the mean reward in it over the domains."""
    starts = np.arange(0, rewards.shape[1], block)
    ends = np.minimum(starts + block, rewards.shape[1])
    return ends, np.add.reduceat(rewards.mean(axis=0), starts) / (ends - starts)


def _ticks(ticks: Any) -> dict[float, str | None]:
    if ticks is None or isinstance(ticks, Mapping):
        return dict(ticks or {})
    return dict((place, each) if isinstance(each, str) else (each, None) for place, each in enumerate(ticks))


def _entries(axes: Sequence[Axes]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    return entries
