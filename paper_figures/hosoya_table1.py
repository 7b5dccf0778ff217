"""Hosoya, Table 1: accuracy and inference score at trial 1,000."""

from comparisons._style import panels
from comparisons.kumaran2012._tables import TABLE_ONE_CAPTION, table_one
from paper_figures._page import PAGE, Drawing
from paper_figures._results import Results

NEEDS = ("line", "line-noreg", "baselines")


def draw(results: Results) -> Drawing:
    numbers = table_one(results.kumaran).rename_axis("Model").reset_index()
    figure, [ax] = panels(1, 1, width=PAGE, height=2.5)
    ax.set_axis_off()
    table = ax.table(
        numbers.fillna("").to_numpy(),
        colLabels=list(numbers),
        cellLoc="left",
        colLoc="left",
        loc="center",
        edges="open",
    )
    table.auto_set_font_size(False)
    table.auto_set_column_width(range(numbers.shape[1]))
    for (row, _), cell in table.get_celld().items():
        cell.set(height=1 / (len(numbers) + 1), linewidth=0.6)
        cell.PAD = 0.09
        cell.visible_edges = "TB" if row == 0 else "B" if row == len(numbers) else ""
    claims = results.claims("kumaran", "line learns", "inference", "fails in unseen")
    return Drawing(figure, TABLE_ONE_CAPTION, claims, numbers)
