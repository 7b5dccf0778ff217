"""Chen et al., Figure 8: learning curves with unseen test fillers."""

from comparisons._style import legend_below, panels
from comparisons.chen2021 import _figures
from paper_figures._page import PAGE, Drawing, letter
from paper_figures._results import Results

NEEDS = ("experiment2",)


def draw(results: Results) -> Drawing:
    stored = results.chen.stored["experiment2"]
    figure, axes = panels(1, 2, width=PAGE, height=2.5)
    titles = {"validation_accuracy": "Training fillers", "test_accuracy": "Unseen fillers"}
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        _figures.curves(ax, stored.curves, column, 1 / stored.runs["candidates"].iloc[0], title)
    letter(axes)
    legend_below(figure, axes[0])
    return Drawing(figure, "A line per seed; chance is dashed.", results.claims("chen", "Experiment 2"))
