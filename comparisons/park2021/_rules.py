"""The rules that turn measurements into yes, no or undetermined (True, False, None).

They were fixed on simulated codes, and then applied to the networks. A yes needs a significant test.
A no needs evidence of its own: an interval that excludes even a small effect. All else is undetermined. The
subjects are a model's seeds, or the domains of a single run.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

import cogmap
from cogmap import CodeResult, GeometryResult
from cogmap.reports import format_p
from cogmap.stats import ALPHA, group_test
from comparisons._claims import SMALL_EFFECT, Verdict, all_of, exceeds, p_text
from comparisons.park2021._items import POSITIONS

CLEARLY_ORDERED = 0.35  # a true map with this much `order` shows a second axis of more than SMALL_EFFECT
GRID_MARGIN = 2.0
N_SHUFFLES, SHUFFLED_DOMAINS = 39, 3
SPATIAL_RIVALS = ["rank-identity", "line", "map", "place", "mixture", "square"]
_MAP_MEASURES = ["order_x", "order_y", "second_axis"]
_CLEARER_ORDER = (
    "More seeds or domains may rule out a faint map. A yes would take a clearer order, since among so few "
    "items a faint one can arise by chance."
)
_MORE_FOR_A_GRID = "More seeds, domains or units, to confirm a grid-like part or to bound it under a tenth."
_UNTRIED = np.full((N_SHUFFLES + 1, 2), np.nan)


@dataclass(frozen=True, eq=False)
class Evidence:
    """One layer of one run, or of a model's seeds. What could not be measured is a string that says why."""

    shape: GeometryResult | str
    code: CodeResult | str
    shuffled: np.ndarray  # the true positions and then each shuffle x the hexagonal score and held-out share
    across_seeds: bool = False

    @classmethod
    def measure(cls, X: np.ndarray, seed: int) -> "Evidence":
        """`X` is domains x 16 items x units."""
        try:
            shape = cogmap.geometry(X, POSITIONS, seed=seed)
        except cogmap.InputError as error:
            fault = _about_the_layer(error)
            return cls(fault, fault, _UNTRIED)
        try:
            code = cogmap.identify_code(X, POSITIONS, hexagonal_part=True, seed=seed)
        except cogmap.InputError as error:
            return cls(shape, _about_the_layer(error), _UNTRIED)
        is_outscored = code.table["estimate"][SPATIAL_RIVALS].max() > code.table["estimate"]["hexagonal"]
        if is_outscored and not hexagonal_part(code)["p"] < ALPHA:
            return cls(shape, code, _UNTRIED)
        orders = np.tile(np.arange(len(POSITIONS)), (N_SHUFFLES + 1, 1))
        orders[1:] = np.random.default_rng(seed).permuted(orders[1:], axis=1)
        copies = X[:SHUFFLED_DOMAINS, orders].swapaxes(0, 1)
        reordered = cogmap.identify_code(copies, POSITIONS, hexagonal_part=True, seed=seed)
        assert reordered.subject_parts is not None
        scores = reordered.subject_estimates["hexagonal"], reordered.subject_parts["held_out_share"]
        return cls(shape, code, np.column_stack(scores))

    @classmethod
    def pool(cls, seeds: Sequence["Evidence"]) -> "Evidence":
        if len(seeds) == 1:
            return seeds[0]
        shapes, codes = [each.shape for each in seeds], [each.code for each in seeds]
        shape = next((s for s in shapes if isinstance(s, str)), None) or GeometryResult.combine(shapes)  # type: ignore[arg-type]
        if fault := next((c for c in codes if isinstance(c, str)), None):
            return cls(shape, fault, _UNTRIED, True)
        return cls(shape, CodeResult.combine(codes), np.mean([each.shuffled for each in seeds], axis=0), True)  # type: ignore[arg-type]


def _about_the_layer(error: Exception) -> str:
    return re.sub(r"^(layers|X)\b", "The layer", str(error)).replace(" of subject ", " in domain ")


def _untested(fault: str) -> Verdict:
    if "units" in fault:
        return Verdict(None, fault, "too few units to test", "A layer with at least six units that vary.")
    return Verdict(None, fault, "cannot be tested", "A layer in which the items differ, in every domain.")


def hexagonal_part(code: CodeResult) -> pd.Series:
    assert code.hexagonal_part is not None
    return code.hexagonal_part.iloc[0]


@cache
def perfect_map() -> pd.Series:
    return cogmap.geometry(POSITIONS, POSITIONS).table["estimate"].droplevel("layer")


def shape_verdict(evidence: Evidence, *measures: str) -> Verdict:
    """Whether all these measures of `cogmap.geometry` are present."""
    if isinstance(evidence.shape, str):
        return _untested(evidence.shape)
    table, answers, texts = evidence.shape.table.droplevel("layer").to_dict("index"), [], []
    for row in table.values():
        row |= {"ci_low": row["ci_low_subjects"], "ci_high": row["ci_high_subjects"]}
    rows = {measure: pd.Series(table[measure], dtype=object) for measure in measures}
    for measure, row in rows.items():
        answer = exceeds(row, row["null_mean"], perfect_map()[measure])
        # Noise pulls `second_axis` below zero, so only a clear code can be said to lack one.
        if measure == "second_axis" and not answer and not table["order"]["ci_low"] > CLEARLY_ORDERED:
            answer = None
        across = "seeds" if evidence.across_seeds else "domains"
        ends = f" ({row['ci_low']:.2f} to {row['ci_high']:.2f} across {across})"
        interval = "" if pd.isna(row["ci_low"]) else ends
        answers.append(answer)
        null = f"against a null mean of {row['null_mean']:.2f}"
        texts.append(f"`{measure}` {row['estimate']:.2f}{interval} {null}, {p_text(row)}")
    notes = dict.fromkeys(row["note"] for row in rows.values() if row["note"])
    weakest = min(
        (r["estimate"] - r["null_mean"]) / (perfect_map()[m] - r["null_mean"]) for m, r in rows.items()
    )
    summary = f"{max(0, weakest):.0%} of a perfect map"
    return Verdict(all_of(answers), " ".join(["; ".join(texts) + ".", *notes]), summary, _CLEARER_ORDER)


def map_verdict(evidence: Evidence) -> Verdict:
    """A 2-D map orders the ranks of each axis and of both together, and has a second dimension."""
    verdict = shape_verdict(evidence, *_MAP_MEASURES, "order")
    if verdict.found and evidence.across_seeds and _one_axis_each(evidence):
        why = "But the seeds order one axis at the cost of the other."
        need = "Testing each seed alone, with more domains."
        return Verdict(None, f"{verdict.evidence} {why}", "each seed orders one axis", need)
    return verdict


def _one_axis_each(evidence: Evidence) -> bool:
    """Seeds that order x alone, and others y alone, would pass for a map on average."""
    assert isinstance(evidence.shape, GeometryResult)
    excess = evidence.shape.subject_estimates - evidence.shape.subject_null_means
    axes = excess.droplevel("layer", axis=1)[["order_x", "order_y"]]
    if group_test(axes.min(axis=1).to_frame())["p"].iloc[0] < ALPHA or axes.std().min() < 1e-12:
        return False
    return bool(stats.pearsonr(axes["order_x"], axes["order_y"], alternative="less").pvalue < ALPHA)


def grid_verdict(evidence: Evidence) -> Verdict:
    """Yes if the layer, or a part of it, is a grid. No if a rival is better, and little can be hexagonal.

    A network has no measurement noise, so `unstructured` beats any kernel that it departs from at all.
    Shuffled positions keep the units' dependence and any pattern that subjects share, and stand in for it.
    """
    if isinstance(code := evidence.code, str):
        return _untested(code)
    scores, means, part = code.subject_estimates, code.table["estimate"], hexagonal_part(code)
    hexagonal, rivals, rival = scores["hexagonal"], scores[SPATIAL_RIVALS], means[SPATIAL_RIVALS].idxmax()
    best_score, best_share = evidence.shuffled[0] > evidence.shuffled[1:].max(axis=0)
    low, high = math.floor(100 * part["ci_low"]), math.ceil(100 * part["ci_high"])
    amount = f"{f'{low}% to' if low else 'at most'} {high}%"
    share = f"{amount} of the variance is hexagonal"

    def verdict(found: bool | None, why: str, need: str = _MORE_FOR_A_GRID) -> Verdict:
        fits = f"hexagonal {means['hexagonal']:.2f}, {rival} {means[rival]:.2f}"
        fits = f"Held-out log-likelihood above noise: {fits}, unstructured {means['unstructured']:.2f}"
        evidence = f"{share[0].upper()}{share[1:]} (95% interval). {why} {fits}."
        return Verdict(found, evidence, f"{amount} grid-like" * bool(low or high < 100), need)

    if code.code == "hexagonal":
        return verdict(True, code.reason)
    shuffles = f"than under all {N_SHUFFLES} shuffles"
    lead = group_test((GRID_MARGIN * rivals).assign(noise=0.0).rsub(hexagonal, axis=0))["p"].max()
    if lead < ALPHA and best_score:
        why = "A distorted grid: hexagonal scores over twice what any other spatial code does"
        return verdict(True, f"{why} ({format_p(lead)}), and more {shuffles}.")
    if part["p"] < ALPHA:
        why = f"A hexagonal part adds to the other families ({format_p(part['p'])})"
        if best_share:
            return verdict(True, f"{why}, and is larger {shuffles}.")
        return verdict(None, f"{why}, but is not shown to be larger {shuffles}.")
    why = f"No hexagonal part is shown to add to the other families ({p_text(part)})"
    if exceeds(part, 0, 1) is None:
        return verdict(None, f"{why}, but one of {SMALL_EFFECT:.0%} is not excluded.")
    if _is_clearly_better(code, rival):
        return verdict(False, f"{why}, and another spatial family is clearly the better.")
    need = "A layer with clearer tuning to position: noise could hide a faint grid."
    return verdict(None, f"{why}, but no spatial code is clearly the best.", need)


def _is_clearly_better(code: CodeResult, rival: str) -> bool:
    """Noise can drown a faint grid, and a very wide one has no share. Neither counts against a grid."""
    scores, means = code.subject_estimates, code.table["estimate"]
    if len(scores) == 1:  # with one domain, the only test is over units
        return code.code in SPATIAL_RIVALS and means["hexagonal"] < (1 - SMALL_EFFECT) * means[code.code]
    gains = {"noise": scores[rival], "hexagonal": (1 - SMALL_EFFECT) * scores[rival] - scores["hexagonal"]}
    tests = group_test(pd.DataFrame(gains))
    is_noise_free = tests["sd"] < 1e-9 * tests["estimate"]  # continuous scores are never equal by chance
    return bool((is_noise_free | (len(SPATIAL_RIVALS) * tests["p"] < ALPHA)).all())


def peak_verdict(table: pd.DataFrame) -> Verdict:
    """The paper's procedure: is six-fold above zero and each even control? From `grid_against_zero`."""
    tests = {6: "zero", "6 - 4": "4-fold", "6 - 8": "8-fold"}
    rows, text = table.loc[list(tests)], ", ".join(f"{k}-fold {table['estimate'][k]:.4f}" for k in (4, 6, 8))
    if rows["p"].notna().all():
        text += ". Six-fold above " + "; ".join(f"{n}: {format_p(rows['p'][k])}" for k, n in tests.items())
    # The procedure has no perfect score to take a share of, so a no needs six-fold to be reliably the lesser.
    return Verdict(all_of(exceeds(row, 0, 0) for _, row in rows.iterrows()), f"{text}.")
