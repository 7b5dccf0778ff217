"""The grid code against its controls."""

from comparisons._style import panels
from comparisons.park2021 import _model_panels
from comparisons.park2021._controls import PHASE_SOURCES
from paper_figures._page import PAGE, Drawing, letter
from paper_figures._results import Results

NEEDS = ("grid-h500", "grid-h50", "grid-null")


def draw(results: Results) -> Drawing:
    study = results.park
    figure, axes = panels(2, 2, width=PAGE, height=2.5)
    for ax, source in zip(axes, study.first.phase_sources, strict=False):
        _model_panels.against_shuffles(ax, study, source)
    for ax, source in zip(axes[2:], PHASE_SOURCES, strict=True):
        _model_panels.controls(ax, study, source)
    letter(axes)
    caption = (
        "Not in either paper. The six-fold effect with its 95% interval over 100 domains, for each model "
        "seed (a, b) and for simulated populations (c, d), where a number is the spacing of peaks in ranks. "
        "Crosses are the same procedure with the items' positions shuffled."
    )
    return Drawing(figure, caption, results.claims("park", "against its control", "simulated noise"))
