"""Chen et al., Figure 7: learning curves with seen fillers."""

from comparisons._style import legend_below, panels
from comparisons.chen2021 import _figures
from paper_figures._page import COLUMN, Drawing
from paper_figures._results import Results

NEEDS = ("experiment1",)


def draw(results: Results) -> Drawing:
    stored = results.chen.stored["experiment1"]
    figure, [ax] = panels(1, 1, width=COLUMN, height=2.5)
    _figures.curves(
        ax, stored.curves, "test_accuracy", 1 / stored.runs["candidates"].iloc[0], "Experiment 1, test"
    )
    legend_below(figure, ax)
    caption = "A line per seed, which ends where its run did. Our recipes are far shorter than the paper's."
    return Drawing(figure, caption, results.claims("chen", "Experiment 1"))
