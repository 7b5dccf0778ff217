"""Traces from `rollout` and `python -m models export`, which carry their own design."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import cogmap
from cogmap._agents._trace_analysis import TraceAnalysis, has
from cogmap._checks._errors import InputError, warn
from cogmap._cli._decoding import decode_position
from cogmap._cli._geometry import geometry_steps
from cogmap._cli._items import Items, show_distance_code, show_geometry, show_pair_grid, show_rsa
from cogmap._cli._observations import Observations, trial_bytes
from cogmap._cli._plan import Page, ReportOptions, Step, any_of, evidence
from cogmap._files._opening import listing
from cogmap._inference._effects import describing
from cogmap._inference._p_values import ALPHA, holm
from cogmap.plot._labels import literal
from cogmap.plot._theme import PALETTE, draw_reference, themed_axes
from cogmap.reports import format_number, format_p
from cogmap.stats import group_test

_LAST_TRIALS = 100
_PLURALS = {"domain": "domains", "item": "items", "trial": "trials", "story": "stories", "step": "steps"}
_PHASE_SOURCES = {"earlier": "earlier in the same run", "rerun": "a second run"}
_FEWEST_STORIES = 10


def _is_role_filler(trace: xr.Dataset) -> bool:
    return has(trace, "correct", "story") and has(trace, "query", "story")


def is_trace(content: Any) -> TypeGuard[xr.Dataset]:
    if not isinstance(content, xr.Dataset):
        return False
    analysis = TraceAnalysis(content)
    has_map = has(content, "x", "item") or has(content, "graph_distance", "item")
    return bool(analysis.layers and has_map) or analysis.scores is not None or _is_role_filler(content)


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


def trace_steps(trace: xr.Dataset, options: ReportOptions) -> list[Step]:
    if _is_role_filler(trace):
        return _story_steps(trace, options)
    metric = options.metric or "euclidean"
    analysis, steps = TraceAnalysis(trace, metric=metric, **options.resampling), []
    if analysis.scores is not None:
        steps.append(Step("Accuracy", partial(_accuracy, trace=trace, analysis=analysis), data="reward"))
    for layer in analysis.layers:
        for step in _layer_steps(trace, analysis, layer, replace(options, metric=metric)):
            steps.append(
                replace(step, title=f"{step.title} ({layer})", data=layer, prefix=f"{layer.capitalize()}: ")
            )
    if not analysis.layers:
        steps.append(Step("Analyses of activations", skipped="This trace holds behaviour only."))
    return steps


def _layer_steps(
    trace: xr.Dataset, analysis: TraceAnalysis, layer: str, options: ReportOptions
) -> Iterator[Step]:
    design = pd.concat([analysis.positions.assign(item=trace["item"].values)] * trace.sizes["domain"])
    design = design.reset_index(drop=True).assign(subject=np.repeat(trace["domain"], trace.sizes["item"]))
    rows = Observations(analysis.values(layer).reshape(len(design), -1), design, "domains")
    items = Items(rows, options)
    step = partial(Step, n_bytes=items.n_bytes())
    yield step("Dissimilarities", partial(show_geometry, items=items))
    yield step("Distance code", lambda page: show_distance_code(page, items, analysis.distance_code(layer)))
    yield step("RSA", lambda page: show_rsa(page, items, analysis.rsa(layer)))
    yield from geometry_steps(items)
    yield Step(
        "Decoding of position",
        partial(decode_position, rows=rows, options=options),
        None if rows.axes else "Needs positions, and these items have none.",
        trial_bytes(rows, options),
    )

    def pair_grid(page: Page) -> None:
        for copy in analysis.copies(layer):
            result, kind = analysis.pair_grid_code(layer, copy), copy.rpartition("_")[2]
            page.section.heading(f"Phase from {_PHASE_SOURCES[kind]}")
            show_pair_grid(page, result, _PHASE_SOURCES[kind], f"pair_grid_code_{kind}", items.counted)

    if analysis.copies(layer):
        yield step("Grid code of item pairs", pair_grid)
    elif layer == analysis.layers[0]:
        reason = f"Needs `{layer}_earlier` or `{layer}_rerun`, to fit the phase on."
        yield Step("Grid code of item pairs", skipped=reason)


def _accuracy(page: Page, trace: xr.Dataset, analysis: TraceAnalysis) -> None:
    scores, chance = pd.DataFrame(analysis.scores), analysis.chance
    measure = "Probability of the next item" if "next_item" in trace else "Accuracy"
    blocks = np.array_split(scores.columns, min(scores.shape[1], 20))
    curves = pd.DataFrame(
        {trace["trial"].values[block].mean(): scores[block].mean(axis=1) for block in blocks}
    )
    curve = _within_range(group_test(curves))
    with themed_axes(None) as ax:
        ax.plot(curve["estimate"], "o-")
        ax.fill_between(curve.index, *curve[["ci_low", "ci_high"]].T.to_numpy(float), alpha=0.25, linewidth=0)
        draw_reference(ax, chance, "Chance")
        ax.set(xlabel="Trial", ylabel=measure, ylim=(0, 1.02))
        ax.legend(loc="lower right")
    page.figure(
        ax, "accuracy", f"{measure} in blocks of trials. Any band is the 95% interval across domains."
    )

    table = _within_range(group_test(analysis.accuracy(_LAST_TRIALS).to_frame(), chance))
    table = table.drop(columns=["null_mean", "sd", "cohen_d"]).assign(chance=chance, n_of="domains")
    test = "a one-sided t test, with a 95% t interval cut off at 0 and 1"
    if table["t"].isna().all():
        test = "a one-sided sign test, as all were equal"
        table = table.assign(ci_low=np.nan, ci_high=np.nan)  # it would bound the median, not the mean
    row, term = table.iloc[0], f"last {min(_LAST_TRIALS, scores.shape[1])} trials"
    page.table(table, "accuracy", f"{measure} in the {term}.", term=term)
    if pd.notna(row["p"]):
        page.methods(
            f"{measure} in the {term} of each of {row['n']} domains was tested against chance "
            f"({format_number(chance)}) by {test}."
        )
    page.test(f"{measure} in the {term} exceeds chance", row, evidence(row, measure))


def _within_range(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**table[["ci_low", "ci_high"]].astype(float).clip(0, 1))


def _story_steps(trace: xr.Dataset, options: ReportOptions) -> list[Step]:
    steps = [Step("Accuracy", partial(_query_accuracy, trace=trace), data="correct")]
    skipped = None if "filler" in trace else "Needs the fillers' vectors, `filler`, in the trace."
    for layer in [name for name in ("hidden", "memory") if name in trace]:
        n_stories = trace.sizes["story"]
        n_bytes = trace.nbytes + 8 * (
            3 * trace[layer].size + 4 * n_stories**2 + 6 * options.n_permutations * n_stories
        )
        run = partial(_decode_fillers, trace=trace, layer=layer, options=options)
        steps.append(
            Step(f"Decoding of fillers ({layer})", run, skipped, n_bytes, layer, f"{layer.capitalize()}: ")
        )
    return [*steps, Step("Distance and grid codes", skipped="Stories have no positions or directions.")]


def _query_accuracy(page: Page, trace: xr.Dataset) -> None:
    correct, chance = pd.Series(trace["correct"].values.astype(bool)), trace.attrs.get("chance", np.nan)
    groups = {"all": correct} | {str(query): own for query, own in correct.groupby(trace["query"].values)}
    rows = []
    for own in groups.values():
        low, high = stats.binomtest(int(own.sum()), len(own)).proportion_ci()
        p = stats.binom.sf(own.sum() - 1, len(own), chance)
        rows.append(
            {"estimate": own.mean(), "ci_low": low, "ci_high": high, "p": p, "n": len(own), "chance": chance}
        )
    table = pd.DataFrame(rows, pd.Index(list(groups), name="query")).assign(**describing("stories"))
    with themed_axes(None) as ax:
        x = np.arange(len(table))
        ax.vlines(x, table["ci_low"], table["ci_high"], color=PALETTE[0])
        ax.plot(x, table["estimate"], "o")
        draw_reference(ax, chance, "Chance")
        ax.set_xticks(x, [literal(query) for query in table.index], rotation=30)
        ax.set(xlabel="Query", ylabel="Accuracy", ylim=(-0.02, 1.02))
        ax.legend()
    page.figure(ax, "accuracy", "The share of stories answered correctly, with exact 95% intervals.")
    page.table(table, "accuracy", "Accuracy by query, with a binomial test against chance.")
    if pd.notna(chance):
        page.methods(
            f"Accuracy in {len(correct):,} stories was tested against chance ({format_number(chance)}) by a "
            "one-sided exact binomial test, with a 95% Clopper-Pearson interval."
        )
    page.test("Accuracy exceeds chance", table.iloc[0], evidence(table.iloc[0], "Accuracy"))


def _decode_fillers(page: Page, trace: xr.Dataset, layer: str, options: ReportOptions) -> None:
    states = trace[layer].values.reshape(*trace[layer].shape[:2], -1)
    curves, finals, rare = {}, {}, []
    for index, role in enumerate(map(str, trace["role_name"].values)):
        told = trace["present"].values[:, index] if "present" in trace else np.ones(len(states), dtype=bool)
        fillers = trace["filler"].values[told, index]
        if len(fillers) < _FEWEST_STORIES or (fillers == fillers[0]).all():
            rare.append(role)
            continue
        # An intercept would predict the training fillers' mean, which is unlike the held-out ones.
        X = states[told]
        curves[role] = cogmap.decode_over_time(X, fillers, fit_intercept=False, n_permutations=0).table[
            "estimate"
        ]
        final = cogmap.decode_vectors(
            X[:, -1], fillers, fit_intercept=False, permutation="shuffle", **options.random
        )
        finals[role] = page.reworded(final).table
    if not finals:
        raise InputError(f"Needs a role with several fillers in {_FEWEST_STORIES} stories or more.")
    if rare:
        warn(f"Left out, for having one filler or fewer than {_FEWEST_STORIES} stories: {listing(rare)}.")

    table = pd.concat(finals, names=["role"]).droplevel(1).assign(n_of="stories")
    table["p_corrected"] = holm(table["p"].to_numpy())
    page.section.paragraph(
        f"Ridge regression predicts each role's filler from `{layer}`, in held-out stories that have the "
        f"role. The rank score is the share of the role's other fillers that are less like the prediction "
        f"than the true one. `p` comes from shuffling the stories, and `p_corrected` is Holm's correction "
        f"over roles."
    )
    if trace.attrs.get("frames") == "varied":
        page.section.note(
            "These stories differ in their course, so a filler arrives at different steps, and may be "
            "stored in different places. A trace exported with `--frames same` holds the course fixed."
        )
    with themed_axes(None) as ax:
        for role, curve in curves.items():
            ax.plot(curve.index, curve, label=literal(role))
        draw_reference(ax, 0.5, "Chance")
        ax.set(xlabel="Step", ylabel="Rank score")
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    page.figure(ax, "fillers", "Decoding of each role's filler after each word.")
    page.methods(final, "Each role was decoded alone, and their p values were corrected by Holm's method.")
    page.table(table, "decode_vectors", "Decoding after the last word.")
    passed = table.index[table["p_corrected"] < ALPHA].tolist()
    best, p = table["estimate"].idxmax(), table["p_corrected"].min()
    found = (
        f"{len(passed)} of {len(table)} roles{f' ({listing(passed)})' if passed else ''}; best rank score "
        f"{format_number(table['estimate'].max())} ({best})"
    ) + ("" if pd.isna(p) else f"; smallest corrected {format_p(p)}")
    page.test("A filler can be decoded after the last word", any_of(table), found)
