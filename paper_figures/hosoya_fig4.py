"""Hosoya, Figure 4: the one-dimensional hierarchy."""

from comparisons._style import SEED_LINES, panels
from comparisons.kumaran2012 import _panels
from paper_figures._page import PAGE, Drawing, letter
from paper_figures._results import Results

NEEDS = ("line", "line-noreg", "baselines")


def draw(results: Results) -> Drawing:
    study = results.kumaran
    figure, axes = panels(2, 2, width=PAGE, height=2.4)
    curves = _panels.training_curves(study)
    _panels.learning_curves(axes[0], curves, "training_accuracy", "Training domains")
    _panels.learning_curves(axes[1], curves, "validation_accuracy", "Unseen domains")
    axes[1].legend(loc="center right")
    _panels.stages(axes[2], study)
    _panels.inference(axes[3], study, "score", "once")
    axes[3].set_title("Transitive inference")
    axes[3].legend(loc="lower right")
    letter(axes)
    caption = (
        f"(a, b) Accuracy at the end of an epoch, a line per seed. {_panels.WHILE_LEARNING} The paper plots "
        "total reward by epoch; our baselines had ten minutes each, so the axis counts trials. (c) The ramp "
        f"within a domain. (d) The inference score. {SEED_LINES} The paper replots people's learning curves; "
        "only their final values are available to us."
    )
    return Drawing(
        figure, caption, results.claims("kumaran", "line learns", "ramp", "inference", "fails in unseen")
    )
