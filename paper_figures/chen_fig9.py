"""Chen et al., Figure 9: learning curves with unlimited fillers."""

import pandas as pd

from comparisons._style import panels
from comparisons.chen2021 import _figures
from comparisons.chen2021._study import ROLES
from paper_figures._page import PAGE, Drawing, letter
from paper_figures._results import Results

NEEDS = ("experiment3",)


def draw(results: Results) -> Drawing:
    networks = [network for seeds in results.chen.networks.values() for network in seeds]
    curves = pd.concat(network.curve for network in networks)
    figure, axes = panels(2, 4, width=PAGE, height=1.9)
    columns = {"validation_accuracy": "Overall"} | {f"validation_Q{role}": role for role in ROLES}
    for ax, (column, title) in zip(axes, columns.items(), strict=False):
        _figures.curves(ax, curves, column, networks[0].chance, title)
        ax.set(xlim=(0.8 * curves["updates"].min(), 1.25 * curves["updates"].max()), xscale="log")
    axes[-1].set_axis_off()
    axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center")
    letter(axes[:-1])
    caption = (
        "Accuracy on validation stories with fresh fillers. A line per seed, which ends where its run did."
    )
    return Drawing(figure, caption, results.claims("chen", "Experiment 3"))
