"""Hosoya, Figure 5: the two-dimensional hierarchy."""

from comparisons._style import SEED_LINES, legend_below, panels
from comparisons.park2021 import _human_panels, _model_panels
from paper_figures._page import PAGE, Drawing, letter
from paper_figures._results import Results

NEEDS = ("grid-h500", "grid-h50", "grid-null")
CODES = ("grid-h500: state", "grid-h500: address", "larger memory", "paper's procedure")


def draw(results: Results) -> Drawing:
    study = results.park
    figure, axes = panels(2, 3, width=PAGE, height=2.2)
    _model_panels.ramp(axes[0], study)
    _model_panels.grid_bins(axes[1], study)
    _model_panels.symmetries(axes[2], study)
    _model_panels.rising_domains(axes[3], study.models)
    _human_panels.park_values(axes[4], {}, "bins")
    _human_panels.park_values(axes[5], {}, "symmetry")
    axes[0].set_title("Learning")
    axes[1].set_title("Six-fold bins")
    letter(axes)
    legend_below(figure, axes[1])
    caption = (
        f"{SEED_LINES} (b, c) are computed as in the paper, and simulated noise is added for comparison. "
        "(d) The share of domains in which dissimilarity rises with distance by the paper's count, with a "
        "dot per seed; in the others it falls. (e, f) The paper replots human values that are not "
        "available to us."
    )
    return Drawing(
        figure,
        caption,
        results.claims("park", "grid-h500 learns", "grid-h50 learns", *CODES),
    )
