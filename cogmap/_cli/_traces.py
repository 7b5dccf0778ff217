"""Traces from `python -m models export`, which carry their own design."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import xarray as xr

import cogmap
from cogmap._cli._items import Items, distance_code, rsa, show_geometry, show_pair_grid
from cogmap._cli._observations import Observations
from cogmap._cli._plan import Options, Page, Step, evidence
from cogmap._cli._stories import story_steps
from cogmap._cli._trials import decode_position, trial_bytes
from cogmap._inference import across_subjects
from cogmap.plot._theme import draw_reference, themed_axes

_LAST_TRIALS = 100
_PLURALS = {"domain": "domains", "item": "items", "trial": "trials", "story": "stories", "step": "steps"}
_PHASE_SOURCES = {"state_earlier": "earlier in the same run", "state_rerun": "a second run"}


def _has(trace: xr.Dataset, name: str, *dimensions: str) -> bool:
    return name in trace and trace[name].dims[: len(dimensions)] == dimensions


def _layers(trace: xr.Dataset) -> list[str]:
    has_map = _has(trace, "x", "item") or _has(trace, "graph_distance", "item")
    return [name for name in ("state", "address") if has_map and _has(trace, name, "domain", "item")]


def _tells_stories(trace: xr.Dataset) -> bool:
    return _has(trace, "correct", "story") and _has(trace, "query", "story")


def is_trace(content: Any) -> TypeGuard[xr.Dataset]:
    if not isinstance(content, xr.Dataset):
        return False
    return bool(_layers(content)) or _has(content, "reward", "domain", "trial") or _tells_stories(content)


def describe_trace(trace: xr.Dataset) -> str:
    counts = ", ".join(
        f"{trace.sizes[name]:,} {plural}" for name, plural in _PLURALS.items() if name in trace.sizes
    )
    model = f"`{trace.attrs['model']}`" if "model" in trace.attrs else "a network"
    seed = f" (model seed {trace.attrs['model_seed']})" if "model_seed" in trace.attrs else ""
    return (
        f"A trace of {model}{seed}: {counts}. The tests describe this one trained network. A claim about its "
        f"architecture needs several model seeds."
    )


def trace_steps(trace: xr.Dataset, options: Options) -> list[Step]:
    if _tells_stories(trace):
        return story_steps(trace, options)
    steps = []
    if _has(trace, "reward", "domain", "trial"):
        steps.append(Step("Accuracy", partial(_accuracy, trace=trace), data="reward"))
    for layer in _layers(trace):
        # Hosoya (2024) compares these states by Euclidean distance.
        for step in _layer_steps(trace, layer, replace(options, metric=options.metric or "euclidean")):
            steps.append(
                replace(step, title=f"{step.title} ({layer})", data=layer, prefix=f"{layer.capitalize()}: ")
            )
    if not _layers(trace):
        steps.append(Step("Analyses of activations", skipped="This trace holds behaviour only."))
    return steps


def _layer_steps(trace: xr.Dataset, layer: str, options: Options) -> Iterator[Step]:
    n_domains, n_items = trace[layer].shape[:2]
    design = pd.DataFrame(
        {
            name: np.tile(trace[name], n_domains)
            for name in ("item", "x", "y")
            if name in trace or name == "item"
        }
    )
    design["subject"] = np.repeat(trace["domain"].values, n_items)
    rows = Observations(trace[layer].values.reshape(len(design), -1).astype(np.float64), design, "domains")
    graph = None
    if "graph_distance" in trace and not rows.axes:
        distances = trace["graph_distance"].values
        graph = cogmap.RDM(
            np.where(np.isinf(distances), np.nan, distances), [str(i) for i in trace["item"].values]
        )
    items = Items(rows, options, graph)
    for title, analysis in {
        "Dissimilarities": show_geometry,
        "Distance code": distance_code,
        "RSA": rsa,
    }.items():
        yield Step(title, partial(analysis, items=items), n_bytes=items.n_bytes())
    yield Step(
        "Decoding of position",
        partial(decode_position, rows=rows, options=options),
        None if rows.axes else "Needs positions, and these items lie on a graph.",
        trial_bytes(rows, options),
    )
    if layer == "state":
        sources = [name for name in _PHASE_SOURCES if name in trace]
        skipped = None if sources else "Needs `state_earlier` or `state_rerun`, to fit the phase on."
        skipped = skipped if len(items.axes) == 2 else "Needs positions in two dimensions."
        run = partial(_pair_grid, trace=trace, sources=sources, options=options, counted=items.counted)
        yield Step("Grid code of item pairs", run, skipped, items.n_bytes())


def _pair_grid(page: Page, trace: xr.Dataset, sources: list[str], options: Options, counted: str) -> None:
    positions = np.column_stack([trace["x"], trace["y"]])
    for source in sources:
        result = cogmap.pair_grid_code(trace[source], trace["state"], positions, **options.random)
        page.section.heading(f"Phase from {_PHASE_SOURCES[source]}")
        analysis = source.replace("state", "pair_grid_code")
        show_pair_grid(page, result, _PHASE_SOURCES[source], analysis, counted)


def _chance(trace: xr.Dataset) -> float:
    """As the trace states it, or else the share of the commonest answer. NaN if neither is known."""
    if "chance" in trace.attrs or "answer" not in trace:
        return float(trace.attrs.get("chance", np.nan))
    return float(np.unique(trace["answer"], return_counts=True)[1].max() / trace["answer"].size)


def _accuracy(page: Page, trace: xr.Dataset) -> None:
    reward, chance = trace["reward"], _chance(trace)
    n_domains, n_trials = reward.shape
    blocks = np.array_split(np.arange(n_trials), min(n_trials, 20))
    curves = np.column_stack([reward.values[:, block].mean(axis=1, dtype=float) for block in blocks])
    trials = [reward["trial"].values[block].mean() for block in blocks]
    with themed_axes(None) as ax:
        ax.plot(trials, curves.mean(axis=0), "o-")
        if n_domains > 1:
            band = across_subjects(curves)
            ax.fill_between(trials, band.ci_low, band.ci_high, alpha=0.25, linewidth=0)
        draw_reference(ax, chance, "Chance")
        ax.set(xlabel="Trial", ylabel="Accuracy", ylim=(0, 1.02))
        ax.legend(loc="lower right")
    page.figure(ax, "accuracy", "Accuracy in blocks of trials. Any band is the 95% interval across domains.")

    last = reward.values[:, -_LAST_TRIALS:]
    scores = last.mean(axis=1, dtype=float)
    row: dict[str, Any] = {"estimate": scores.mean(), "ci_low": np.nan, "ci_high": np.nan, "p": np.nan}
    if n_domains > 1:
        row = {key: float(value) for key, value in across_subjects(scores, chance)._asdict().items()}
        row["ci_high"] = min(row["ci_high"], 1.0)
    table, term = pd.DataFrame([row | {"n": n_domains, "chance": chance}]), f"last {last.shape[1]} trials"
    page.table(table, "accuracy", f"Accuracy in the {term}, tested across domains.", term=term)
    page.test(
        f"Accuracy in the {term} exceeds chance", row["p"], evidence(table.iloc[0], "Accuracy", "domains")
    )
