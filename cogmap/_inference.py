"""The tests that every analysis shares: permutation p values, tests across subjects, null orders."""

from typing import NamedTuple

import numpy as np
from scipy import special

from cogmap._errors import warn

PERMUTATIONS = ("shift", "shuffle")
_FEWEST_ORDERS = 20  # below this, p < 0.05 cannot be reached


def permutation_p(observed: np.ndarray | float, null: np.ndarray) -> np.ndarray:
    """One-sided (hits + 1) / (draws + 1). `null` is draws x the shape of `observed`; NaN without draws."""
    observed = np.asarray(observed, dtype=np.float64)
    if len(null) == 0:
        return np.full(observed.shape, np.nan)
    # A draw that equals the observed value but for round-off is a hit.
    tolerance = 1e-10 * np.maximum(np.abs(observed), np.abs(null).max(axis=0))
    hits = np.sum(~(null < observed - tolerance), axis=0)
    return (hits + 1) / (len(null) + 1)


class GroupTest(NamedTuple):
    estimate: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    t: np.ndarray
    p: np.ndarray


def across_subjects(estimates: np.ndarray, null_means: np.ndarray | float = 0.0) -> GroupTest:
    """Mean and 95% t interval of `estimates` (subjects x ...), and the one-sided t test of their excess
    over each subject's own null mean. Needs two subjects or more."""
    n = len(estimates)
    mean = estimates.mean(axis=0)
    half_width = special.stdtrit(n - 1, 0.975) * estimates.std(axis=0, ddof=1) / np.sqrt(n)
    excess = estimates - null_means
    mean_excess = excess.mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = mean_excess / (excess.std(axis=0, ddof=1) / np.sqrt(n))
    no_effect = np.abs(mean_excess) <= 1e-12 * np.abs(estimates).max(axis=0)
    t = np.where(no_effect, 0.0, t)
    return GroupTest(mean, mean - half_width, mean + half_width, t, special.stdtr(n - 1, -t))


def null_orders(
    run_codes: np.ndarray, permutation: str, n_permutations: int, rng: np.random.Generator
) -> np.ndarray:
    """Permutations x observations. Each row shifts circularly, or shuffles, the rows within every run."""
    orders = np.empty((n_permutations, len(run_codes)), dtype=np.intp)
    for run in np.unique(run_codes):
        rows = np.flatnonzero(run_codes == run)
        if permutation == "shift":
            shifts = rng.integers(len(rows), size=(n_permutations, 1))
            orders[:, rows] = rows[(np.arange(len(rows)) + shifts) % len(rows)]
        else:
            orders[:, rows] = rng.permuted(np.broadcast_to(rows, (n_permutations, len(rows))), axis=1)
    return orders


def warn_of_few_shifts(values: np.ndarray, run_codes: np.ndarray, name: str) -> None:
    """Warn if `values` (observations x ...) repeat in a cycle, so that shifts give few distinct orders."""
    n_orders = 1
    for run in np.unique(run_codes):
        n_orders *= _period(values[run_codes == run])
    if n_orders < _FEWEST_ORDERS:
        warn(
            f"{name} repeats in a cycle or is short, so circular shifts give only {n_orders} distinct "
            f"order(s) and p cannot be small. If neighbouring observations are independent, pass "
            f'permutation="shuffle".'
        )


def _period(values: np.ndarray) -> int:
    n = len(values)
    return next(k for k in range(1, n + 1) if n % k == 0 and np.array_equal(values, np.roll(values, k, 0)))
