"""Chen et al., Figure 6: fillers in roles that they never had."""

from comparisons._style import legend_below, panels
from comparisons.chen2021 import _figures
from paper_figures._page import COLUMN, Drawing
from paper_figures._results import Results

NEEDS = ("correlation",)


def draw(results: Results) -> Drawing:
    runs = results.chen.stored["correlation"].runs
    figure, [ax] = panels(1, 1, width=COLUMN, height=2.5)
    columns = {"test_accuracy": "New roles", "shuffled_accuracy": "Shuffled story"}
    _figures.bars(ax, runs, columns, 1 / runs["candidates"].iloc[0], "Correlation violation")
    legend_below(figure, ax)
    caption = "Bars are means, dots are seeds, and chance is dashed. The paper plots no shuffled test."
    return Drawing(figure, caption, results.claims("chen", "never had", "those stories", "shuffled stories"))
