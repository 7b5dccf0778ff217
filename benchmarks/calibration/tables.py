"""Store each area's counts as a CSV, and write the tables of docs/calibration.md from them."""

import inspect
from pathlib import Path

import pandas as pd
from scipy import stats

from benchmarks.calibration import Scenario, area_names, load_area, most_rejections
from cogmap._atomic import atomic_path

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[2] / "docs" / "calibration.md"
MARKER = "<!-- Everything below is written by `python -m benchmarks.calibration`. -->"
COLUMNS = ["test", "design", "data", "kind", "studies", "rejections"]
_HEADINGS = {"null": "False positives", "power": "Power", "misuse": "False positives when misused"}

Counts = dict[Scenario, tuple[int, int]]  # studies, rejections


def read_counts(area: str) -> Counts:
    """The stored counts of the scenarios that the area has now."""
    path = RESULTS / f"{area}.csv"
    rows = pd.read_csv(path, keep_default_na=False)[COLUMNS].to_numpy().tolist() if path.exists() else []
    stored = {tuple(row[:4]): (row[4], row[5]) for row in rows}
    return {s: stored[_key(s)] for s in load_area(area).SCENARIOS if _key(s) in stored}


def write_counts(area: str, counts: Counts) -> None:
    rows = [(*_key(s), *counts[s]) for s in load_area(area).SCENARIOS if s in counts]
    with atomic_path(RESULTS / f"{area}.csv") as path:
        pd.DataFrame(rows, columns=COLUMNS).to_csv(path, index=False, lineterminator="\n")


def _key(scenario: Scenario) -> tuple[str, ...]:
    return scenario.test, scenario.design, scenario.data, scenario.kind


def fails(scenario: Scenario, studies: int, rejections: int) -> bool:
    return scenario.kind == "null" and rejections > most_rejections(studies)


def render_page() -> str:
    """The page as it should be: its own text down to the marker, and then the tables."""
    counts = {area: found for area in area_names() if (found := read_counts(area))}
    nulls = [(s, *count) for found in counts.values() for s, count in found.items() if s.kind == "null"]
    parts = [PAGE.read_text(encoding="utf-8").split(MARKER)[0] + MARKER]
    if nulls:
        studies, rejections = (sum(row[i] for row in nulls) for i in (1, 2))
        parts.append(
            f"**{sum(not fails(*row) for row in nulls)} of {len(nulls)} null rows pass.** Over all of them, "
            f"{rejections / studies:.3f} of {studies:,} studies were false positives."
        )
    for area, found in counts.items():
        title, _, text = (inspect.getdoc(load_area(area)) or area).partition("\n")
        parts.append(f"## {title.removesuffix('.')}\n{text}".strip())
        for kind, heading in _HEADINGS.items():
            if rows := {s: count for s, count in found.items() if s.kind == kind}:
                parts += [f"### {heading}", _table(rows, judged=kind == "null")]
    return "\n\n".join(parts) + "\n"


def write_page() -> None:
    text = render_page()
    with atomic_path(PAGE) as path:
        path.write_text(text, encoding="utf-8")


def _table(counts: Counts, *, judged: bool) -> str:
    header = ["Test", "Design", "Simulated data", "Studies", "Rate", "95% interval"]
    rows = [header + ["Pass mark", "Passes"] * judged]
    rows.append(["---"] * len(rows[0]))
    for scenario, (studies, rejections) in counts.items():
        low, high = stats.binomtest(rejections, studies).proportion_ci()
        row = [scenario.test, scenario.design, scenario.data, str(studies), f"{rejections / studies:.3f}"]
        row.append(f"{low:.3f} to {high:.3f}")
        if judged:
            verdict = "**no**" if fails(scenario, studies, rejections) else "yes"
            row += [f"{most_rejections(studies) / studies:.3f}", verdict]
        rows.append(row)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
