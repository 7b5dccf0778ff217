"""Chen et al., Figure 2: new stories with seen fillers."""

from comparisons._style import legend_below, panels
from comparisons.chen2021 import _figures
from paper_figures._page import COLUMN, Drawing
from paper_figures._results import Results

NEEDS = ("experiment1",)


def draw(results: Results) -> Drawing:
    runs = results.chen.stored["experiment1"].runs
    figure, [ax] = panels(1, 1, width=COLUMN, height=2.5)
    _figures.bars(ax, runs, {"test_accuracy": "Test stories"}, 1 / runs["candidates"].iloc[0], "Experiment 1")
    legend_below(figure, ax)
    caption = "Bars are means, dots are seeds, and chance is dashed."
    return Drawing(figure, caption, results.claims("chen", "Experiment 1: every"))
