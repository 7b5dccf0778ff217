"""Chen et al., Figure 4: decoding each role at each step."""

from comparisons.chen2021 import _figures
from paper_figures._page import PAGE, Drawing, resized
from paper_figures._results import Results

NEEDS = ("experiment3", "even-queries")


def draw(results: Results) -> Drawing:
    caption = (
        "Means and ranges over seeds. A dot marks a step that gives the role's filler, and chance is dashed. "
        "These networks were trained with rare queries favoured."
    )
    claims = results.claims("chen", "At the query", "fades")
    return Drawing(resized(_figures.decoding(results.chen), PAGE, 6.8), caption, claims)
