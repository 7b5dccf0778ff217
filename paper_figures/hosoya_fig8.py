"""Hosoya, Figure 8: every seed on the two-dimensional hierarchy."""

from cogmap.plot import PALETTE
from comparisons._style import block_means, legend_below, panels
from comparisons.park2021 import _model_panels
from paper_figures._page import PAGE, Drawing, letter
from paper_figures._results import Results
from paper_figures.hosoya_fig5 import CODES

NEEDS = ("grid-h500", "grid-h50")


def draw(results: Results) -> Drawing:
    figure, axes = panels(2, 4, width=PAGE, height=1.9)
    models = [model for model in results.park.models if model.name in NEEDS]
    for model, (ramp, bins, folds, counts) in zip(models, (axes[:4], axes[4:]), strict=True):
        source = next(iter(model.first.phase_sources))
        for each, color in zip(model.seeds, [*PALETTE[2:5], PALETTE[9]], strict=False):
            assert each.run.rewards is not None
            ramp.plot(*block_means(each.run.rewards), color=color, label=f"seed {each.run.seed}")
            for ax, analysis in ((bins, "grid_bins"), (folds, "grid_against_shuffles")):
                table = each.measures[source, analysis].table
                ax.plot(table.index, table["estimate"], color=color)
        _model_panels.rising_domains(counts, [model])
        ramp.set(title=f"{model.name}: learning", xlabel="Trial", ylabel="Accuracy", ylim=(0.45, 1.02))
        bins.set(
            title="Six-fold bins",
            xlabel="Direction − phase (°)",
            ylabel="Pair signal (z)",
            xticks=range(0, 360, 120),
        )
        folds.set(
            title="4- to 8-fold", xlabel="Symmetry", ylabel="Aligned − misaligned (z)", xticks=range(4, 9)
        )
    letter(axes)
    legend_below(figure, axes[0])
    caption = "Figure 5's panels for each seed, as means over 100 unseen domains. Top: 500 slots. Bottom: 50."
    return Drawing(figure, caption, results.claims("park", *CODES))
