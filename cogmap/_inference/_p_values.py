"""The tests that every analysis shares: permutation p values, and tests across subjects."""

from typing import NamedTuple

import numpy as np
from scipy import special

ALPHA = 0.05  # the level of every test
_ROUND_OFF = 1e-12  # relative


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
    t: np.ndarray  # infinite for an effect that is equal in all subjects
    p: np.ndarray
    are_equal: np.ndarray  # whether the subjects' effects differ by round-off at most


def across_subjects(estimates: np.ndarray, null_means: np.ndarray | float = 0.0) -> GroupTest:
    """Mean and 95% t interval of `estimates` (subjects x ...), and the one-sided t test of their excess
    over each subject's own null mean. Needs two subjects or more."""
    n = len(estimates)
    mean = estimates.mean(axis=0)
    half_width = special.stdtrit(n - 1, 0.975) * estimates.std(axis=0, ddof=1) / np.sqrt(n)
    excess, round_off = estimates - null_means, _ROUND_OFF * np.abs(estimates).max(axis=0)
    mean_excess, spread = excess.mean(axis=0), excess.std(axis=0, ddof=1)
    are_equal = spread <= np.maximum(round_off, _ROUND_OFF * np.abs(mean_excess))
    with np.errstate(divide="ignore", invalid="ignore"):
        t = mean_excess / np.where(are_equal, 0, spread / np.sqrt(n))
    t = np.where(np.abs(mean_excess) <= round_off, 0.0, t)
    return GroupTest(mean, mean - half_width, mean + half_width, t, p_of_t(t, n), are_equal)


def p_of_t(t: np.ndarray, n: int | np.ndarray) -> np.ndarray:
    """One-sided, for the mean of `n` values. Equal ones leave t no variance, so they get the sign test."""
    return np.where(t == np.inf, 0.5**n, special.stdtr(n - 1, -t)).clip(np.finfo(float).tiny)


def has_sign_interval(n: int) -> bool:
    """Whether `n` values are enough for the two-sided sign test to reject anything."""
    return 2 * 0.5**n <= ALPHA


def holm(p: np.ndarray) -> np.ndarray:
    """Correct p values for the family-wise error by Holm's method, which holds under any dependence.

    Parameters
    ----------
    p : ndarray of shape (tests,)

    Returns
    -------
    ndarray of shape (tests,)

    Examples
    --------
    >>> import cogmap, numpy as np
    >>> cogmap.stats.holm(np.array([0.01, 0.5, 0.02])).tolist()
    [0.03, 0.5, 0.04]
    """
    order = np.argsort(p)
    corrected = np.empty(len(p))
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return corrected
