"""Chen et al., Figure 5: where each role is written and read."""

from comparisons.chen2021 import _figures
from paper_figures._page import PAGE, Drawing, resized
from paper_figures._results import Results

NEEDS = ("experiment3",)


def draw(results: Results) -> Drawing:
    caption = "How often each slot has the greatest weight, and the correlations of those histograms."
    return Drawing(
        resized(_figures.slots(results.chen), PAGE, 4.8), caption, results.claims("chen", "own slots")
    )
