"""Test the measures that have a valid test, correct over layers, and say whether each layer holds a map."""

from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from cogmap._geometry._inputs import ItemLayout, UnitBlocks
from cogmap._geometry._layer import measure_layer
from cogmap._geometry._measures import ShapeMeasure
from cogmap._inference._effects import Null, confirmed_p, effect_columns
from cogmap._inference._p_values import ALPHA, across_subjects, permutation_p
from cogmap._inference._time_course import p_of_ramp

_NEGLIGIBLE = {"order_x": 0.2, "order_y": 0.2, "second_axis": 0.1}  # a perfect map has 0.7, 0.7 and 1
_CLEAR = 0.5
_ROTATIONS = 1999
_RANGES = {"cross_condition": (0, 1), "dimensionality": (1, np.inf), "second_axis": (-np.inf, np.inf)}
_FEW_ITEMS = 12  # more always have enough orders for a small p
_CLEAR_Z = 3
_ROUND_OFF = 1e-10  # of variances
_SELDOM = 0.001  # the share of random orders that may be taken for a fixed one
_REORDER = (
    "so a drift cannot be told from a code. Give the trials a new random order in each run; or, if the rows "
    "are not in the order of time, pass the items' means."
)
IN_BLOCKS = f"Each item's trials come in one block, in an order that follows the positions, {_REORDER}"
IN_ONE_ORDER = f"The items keep coming in an order that follows the positions, {_REORDER}"
FEW_ORDERS = "So few positions have too few orders for even a perfect map to reach p < 0.05. Add positions."


def measure_columns(measure: str, estimates: np.ndarray, null: Null, seed: int) -> dict[str, np.ndarray]:
    """A measure's columns, over layers. `estimates` is subjects x layers."""
    mean, missing = estimates.mean(axis=0), np.full(estimates.shape[1], np.nan)
    floor, ceiling = _RANGES.get(measure.removesuffix("_x").removesuffix("_y"), (-1, 1))
    limits = np.minimum(floor, mean), np.maximum(ceiling, mean)
    # A few ranks have a bounded null, which a variance would overstate. Its own draws allow for shared noise.
    shared = float(not measure.startswith("order"))
    columns = effect_columns(
        estimates,
        null,
        observations=(1, "subjects"),
        interval=(missing, missing),
        limits=limits,
        shared=shared,
    )
    draws, centre = null.draws, columns["null_mean"]
    p_fixed, corrected = permutation_p(mean, draws), missing
    if len(draws):
        spread = np.maximum(np.vstack([draws, mean]).std(axis=0), 1e-12)
        highest = ((draws - centre) / spread).max(axis=1, keepdims=True)
        corrected = np.maximum(permutation_p((mean - centre) / spread, highest), p_fixed)
    low, high, p_subjects = missing, missing, missing
    if len(estimates) > 1:
        test = across_subjects(estimates, null.means)
        (low, high), p_subjects = np.clip([test.ci_low, test.ci_high], *limits), test.p
        stands_alone = p_fixed == 1 / (len(draws) + 1)
        uncorrected = np.where(test.t == np.inf, columns["p"], p_subjects)
        across = _corrected_over_layers(estimates - null.means, uncorrected, seed)
        corrected = confirmed_p(across, corrected, 1.0 * (stands_alone | (not len(draws))))
    more = {"ci_low_subjects": low, "ci_high_subjects": high, "p_subjects": p_subjects, "p_fixed": p_fixed}
    return (
        {name: columns[name] for name in ("estimate", "ci_low", "ci_high", "p", "null_mean")}
        | more
        | {"p_corrected": np.maximum(corrected, columns["p"])}
    )


def _corrected_over_layers(excess: np.ndarray, p: np.ndarray, seed: int) -> np.ndarray:
    """The maximum t over layers, under random rotations of the subjects.

    Sign flips would do the same, but four subjects have only 16 of them.
    """
    if len(p) == 1 or np.isnan(p).any():
        return p
    turns = np.random.default_rng(seed).standard_normal((_ROTATIONS, len(excess)))
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    unit = excess / np.maximum(np.linalg.norm(excess, axis=0), np.finfo(float).tiny)
    cosines = unit.sum(axis=0) / np.sqrt(len(excess))  # t rises with this
    return permutation_p(cosines, (turns @ unit).max(axis=1, keepdims=True)).clip(p, len(p) * p)


def map_verdict(table: dict[str, dict[str, Any]]) -> tuple[str, str]:
    """Yes, no or undetermined, and why, from one layer's columns by measure.

    "No" needs evidence of its own: a code that the data show clearly, and that lacks what a map has.
    """
    lacking = [measure for measure in (*_NEGLIGIBLE, "order") if not table["p_corrected"][measure] < ALPHA]
    if not lacking:
        return "yes", "Each axis is ordered beyond shared ranks, and there is a second dimension."
    absent = {
        m
        for m, bound in _NEGLIGIBLE.items()
        if table["ci_high_subjects"][m] < bound and table["p"][m] >= ALPHA
    }
    clear = {
        m
        for m in ("order", "parallelism_x", "parallelism_y")
        if table["ci_low_subjects"][m] - max(table["null_mean"][m], 0) > _CLEAR
    }
    if clear and (axes := [axis for axis in "xy" if f"order_{axis}" in absent]):
        return "no", f"The code is clear, but the ranks of {' and '.join(axes)} show no order."
    if "second_axis" in absent and "order" in clear:
        return "no", "The code is ordered, but along one direction only."
    for measure in lacking:
        if note := table["withheld"][measure] or table["note"][measure]:
            return "undetermined", f"The measure {measure} cannot decide. {note}"
    return "undetermined", f"The data neither show nor rule out: {', '.join(lacking)}."


def order_confound(layout: ItemLayout, rows: np.ndarray) -> str:
    """Why the order of trials would let a drift pass for a code, or "" if it would not."""
    apart, centred = pdist(layout.points[rows[0]]), layout.points - layout.points.mean(axis=0)
    if not apart.std():
        return ""

    def follow_positions(times: np.ndarray) -> bool:
        """Whether nearby items are closer in time than they would be in a random order."""
        lags = [pdist(times[own, None]) for own in rows if np.ptp(times[own]) > _ROUND_OFF]
        return any(np.corrcoef(apart, own)[0, 1] * np.sqrt(len(apart)) > _CLEAR_Z for own in lags)

    for trials in layout.trials:
        if trials.block_times is not None:
            if follow_positions(trials.block_times):
                return IN_BLOCKS
            continue
        items, runs = trials.items[trials.by_time], trials.runs[trials.by_time]
        if not runs.any():  # each pass through the items stands for a run
            runs = np.arange(len(items)) // len(centred)
        times = np.concatenate([np.linspace(0, 1, size) for size in np.bincount(runs)])
        if (
            follow_positions(np.bincount(items, times) / np.bincount(items))
            and p_of_ramp(np.hstack([centred, centred**2])[items], runs) < _SELDOM
        ):
            return IN_ONE_ORDER
    return ""


def has_trial_noise(population: UnitBlocks) -> bool:
    domains = (domain for block in population.blocks for domain in block)
    return any(
        noise is not None and noise.variance > _ROUND_OFF * means.var(axis=0).sum()
        for means, noise in zip(domains, population.noise, strict=True)
    )


def untestable_measures(points: np.ndarray, measures: dict[str, ShapeMeasure], swaps: np.ndarray) -> set[str]:
    """The measures whose null, on these positions, too often equals a perfect map."""
    if len(points) > _FEW_ITEMS or len(swaps) * ALPHA <= 1:
        return set()
    perfect = UnitBlocks("", [np.tile(points, (1, 1, 2))], np.zeros(1, int), [None])
    rows = np.arange(len(points))[None]
    found = measure_layer(perfect, rows, points, measures, swaps, "euclidean", lambda _: None)
    return {name for name, own in found.items() if permutation_p(own.estimates[0], own.draws) > ALPHA}
