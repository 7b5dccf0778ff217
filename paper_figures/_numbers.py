"""Read back what a figure plots, so that its CSV cannot differ from the picture."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import FillBetweenPolyCollection, LineCollection
from matplotlib.colors import to_hex
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

Marks = tuple[str, Artist, Any, dict[str, Any]]  # their kind, artist, colour and columns


def plotted_numbers(figure: Figure) -> pd.DataFrame:
    """A row per point, level, bar, interval or cell. `series` is the artist's gid, or else the legend's name
    for its colour. `mark` numbers the lines of a panel: a series' seeds come in order, before their mean."""
    series: dict[str, str] = {}
    for ax in figure.axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            first: Any = handle[0] if isinstance(handle, tuple) else handle
            series.setdefault(
                to_hex(first.get_color() if hasattr(first, "get_color") else first.get_facecolor()), label
            )
    tables = []
    for ax in figure.axes:
        for mark, (kind, artist, color, columns) in enumerate(_marks(ax)):
            names = {
                "panel": ax.get_title().replace("\n", " "),
                "series": artist.get_gid() or (None if color is None else series.get(to_hex(color))),
            }
            table = pd.DataFrame({**names, "kind": kind, "mark": mark, **columns})
            ticks = {"x_tick": _tick_names(ax.xaxis, table["x"]), "y_tick": _tick_names(ax.yaxis, table["y"])}
            tables.append(table.assign(**ticks, x_axis=ax.get_xlabel(), y_axis=ax.get_ylabel()))
    return pd.concat(tables, ignore_index=True).dropna(axis=1, how="all").round(10)


def _marks(ax: Axes) -> Iterator[Marks]:
    for line in ax.lines:
        x, y = np.asarray(line.get_xydata()).T
        if len(x) and line.get_transform() == ax.transData:
            yield "points", line, line.get_color(), {"x": x, "y": y}
        elif len(x) and line.get_transform() == ax.get_yaxis_transform():  # such as chance, which has no x
            yield "level", line, line.get_color(), {"x": np.nan, "y": pd.unique(y)}
    for bars in (each for each in ax.containers if isinstance(each, BarContainer)):
        centres = np.array([bar.get_center() for bar in bars]).T
        x, y = (
            (centres[0], bars.datavalues) if bars.orientation == "vertical" else (bars.datavalues, centres[1])
        )
        yield "bars", bars[0], bars[0].get_facecolor(), {"x": x, "y": y}
    for collection in ax.collections:
        if isinstance(collection, LineCollection):
            ends = np.array([segment for segment in collection.get_segments() if len(segment)]).reshape(
                -1, 2, 2
            )
            yield (
                "intervals",
                collection,
                collection.get_color()[0],
                {"x": ends[:, 0, 0], "y": ends[:, 0, 1], "y_end": ends[:, 1, 1]},
            )
        elif isinstance(collection, FillBetweenPolyCollection):
            edge = pd.DataFrame(collection.get_paths()[0].vertices).groupby(0)[1]
            low, high = edge.min(), edge.max()
            yield (
                "intervals",
                collection,
                collection.get_facecolor()[0],
                {"x": low.index, "y": low.array, "y_end": high.array},
            )
    for image in ax.images:
        values = np.asarray(image.get_array())
        rows, columns = np.indices(values.shape).reshape(2, -1)
        yield "cells", image, None, {"x": columns, "y": rows, "value": values.ravel()}


def _tick_names(axis: Axis, positions: pd.Series) -> list[str | None] | None:
    """The nearest tick's text, on an axis whose ticks are words."""
    texts = [label.get_text() for label in axis.get_ticklabels()]
    is_placed = isinstance(axis.get_major_locator(), FixedLocator) or axis.units is not None
    if not (is_placed and any(text[:1].isalpha() for text in texts)):
        return None
    return [None if np.isnan(at) else texts[np.abs(axis.get_ticklocs() - at).argmin()] for at in positions]
