"""Chen et al., Figure 3: fresh fillers after unlimited training."""

from comparisons._style import legend_below, panels
from comparisons.chen2021 import _figures
from comparisons.chen2021._study import ROLES
from paper_figures._page import PAGE, Drawing, letter
from paper_figures._results import Results

NEEDS = ("experiment3", "even-queries")


def draw(results: Results) -> Drawing:
    runs, chance = results.chen.accuracy.reset_index(), results.chen.networks["story-ntm"][0].chance
    figure, axes = panels(1, 3, width=PAGE, height=2.5, widths=(1, 4, 3))
    _figures.bars(axes[0], runs, {"all": "All queries"}, chance, "Overall")
    _figures.bars(axes[1], runs, {role: role for role in ROLES}, chance, "By query")
    even = results.chen.stored["even-queries"].by_query("test").reset_index()
    _figures.bars(axes[2], even, {role: role for role in ROLES}, chance, "Queries even in training")
    for ax in axes[1:]:
        ax.set(ylabel="", yticklabels=[])
        ax.tick_params("x", rotation=45)
    letter(axes)
    legend_below(figure, axes[1])
    caption = (
        "Bars are means, dots are seeds, and chance is dashed. (a, b) Our recipes, which ask for rare roles "
        "more often in training. (c) Without that, as in the paper. The paper has no DNC."
    )
    return Drawing(
        figure,
        caption,
        results.claims("chen", "Experiment 3: with", "solve all", "solves no", "solves Subject"),
    )
