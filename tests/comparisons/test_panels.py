import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from comparisons import panels
from comparisons.panels import Panel, draw_panels, model_color, panels_table


def test_the_table_and_the_axes_hold_the_same_numbers():
    panel = Panel("A\ntitle", xticks=["left", "right"], ylabel="Score")
    panel.bars("a", [0, 1], [3, 4]).seeds("b", [0, 1], [[4, 5], [6, 7]])
    panel.intervals("b", [0, 1], [4, 4], [6, 8]).level(0.5, "chance")
    table = panels_table([panel, Panel("No data", message="None exists.")]).fillna(0)
    assert set(table["panel"]) == {"A title"}
    assert set(table["y_axis"]) == {"Score"}
    assert table[["series", "kind", "mark", "x_tick", "y", "y_end"]].to_numpy().tolist() == [
        ["a", "bars", 0, "left", 3, 0],
        ["a", "bars", 0, "right", 4, 0],
        ["b", "points", 1, "left", 4, 0],
        ["b", "points", 1, "right", 5, 0],
        ["b", "points", 2, "left", 6, 0],
        ["b", "points", 2, "right", 7, 0],
        ["b", "points", 3, "left", 5, 0],
        ["b", "points", 3, "right", 6, 0],
        ["b", "intervals", 4, "left", 4, 6],
        ["b", "intervals", 4, "right", 4, 8],
        ["chance", "level", 5, 0, 0.5, 0],
    ]
    [ax] = draw_panels([panel]).axes
    assert [bar.get_height() for bar in ax.patches] == [3, 4]
    assert [list(line.get_ydata()) for line in ax.lines] == [[4, 5], [6, 7], [5, 6], [0.5, 0.5]]
    assert np.array(ax.collections[0].get_segments())[..., 1].tolist() == [[4, 6], [4, 8]]


def test_cells_keep_their_rows_and_columns():
    panel = Panel(xticks=["a", "b", "c"], yticks=["top", "bottom"]).cells([[1, 2, 3], [4, 5, 6]])
    assert panel.table.set_index(["y_tick", "x_tick"])["value"]["bottom", "a"] == 4
    assert draw_panels([panel]).axes[0].images[0].get_array().tolist() == [[1, 2, 3], [4, 5, 6]]


def test_users_agents_keep_a_colour_that_no_other_model_has(monkeypatch):
    # Earlier tests' agents may have used up the spare colours.
    zoo = {name: color for name, color in panels._COLORS.items() if color not in panels._SPARE}
    monkeypatch.setattr(panels, "_COLORS", zoo)
    names = ["mine", "yours", "theirs", "grid-h500", "grid-h50", "value", "twin", "people"]
    colors = [model_color(name) for name in names]
    assert len(set(colors)) == len(names)
    assert [model_color(name) for name in reversed(names)] == colors[::-1]


@pytest.mark.parametrize("name", ["_mine", r"$\oops$"])
def test_any_name_reaches_the_legend_once(name):
    panels = [Panel(name, xticks=[name]).seed_bars({name: [[1], [2]]}) for _ in range(2)]
    figure = draw_panels(panels, legend=True)
    FigureCanvasAgg(figure).draw()
    assert len(figure.legends[0].get_texts()) == 1
