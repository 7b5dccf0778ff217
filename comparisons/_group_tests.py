"""The studies' tests, across seeds or domains, of scores that count answers.

Such scores can all be equal by chance, which leaves a t test no variance to go by, so they then get an exact
test.
"""

import math

import numpy as np
import pandas as pd
from scipy import stats

from cogmap.stats import ALPHA, group_test
from comparisons._claims import counting

_ROUND_OFF = 1e-12


def mean_test(
    values: pd.DataFrame, null_means: pd.DataFrame | pd.Series | float = 0.0, *, trials: int | None = None
) -> pd.DataFrame:
    """`group_test`, but equal values never have a t.

    If each value is an accuracy over so many `trials`, equal ones get the binomial test of one of them.
    """
    table = group_test(values, null_means)
    for term in table.index[(table["sd"] <= _ROUND_OFF) & (table["t"].fillna(0) == 0)]:
        table.loc[term, ["t", "cohen_d"]] = np.nan
        if trials:
            n_right = round(table.loc[term, "estimate"] * trials)
            p = stats.binom.sf(n_right - 1, trials, table.loc[term, "null_mean"])
            table.loc[term, ["p", "ci_low", "ci_high"]] = p, *stats.binomtest(n_right, trials).proportion_ci()
    return table


def difference_test(first: pd.Series, second: pd.Series, term: str) -> pd.DataFrame:
    """Welch's one-sided test that `first` exceeds `second`, for two sets of independent runs."""
    first, second = first.dropna(), second.dropna()
    difference, n = first.mean() - second.mean(), len(first) + len(second)
    low = high = p = t = d = np.nan
    if _are_equal(first) and _are_equal(second):
        p, low, high = _exact(difference, difference, 1 / math.comb(n, len(first)))
    elif min(len(first), len(second)) > 1:
        test = stats.ttest_ind(first, second, equal_var=False)
        (low, high), t, p = test.confidence_interval(), test.statistic, stats.t.sf(test.statistic, test.df)
        d = difference / np.sqrt(sum((len(each) - 1) * each.var() for each in (first, second)) / (n - 2))
    row = {"estimate": difference, "ci_low": low, "ci_high": high, "n": n, "p": p, "t": t, "cohen_d": d}
    return counting(pd.DataFrame([row], index=[term]), "seeds of both models")


def _are_equal(values: np.ndarray | pd.Series) -> bool:
    return len(values) > 1 and np.ptp(values) <= _ROUND_OFF * max(1, np.abs(values).max())


def _exact(estimate: float, excess: float, smallest_p: float) -> tuple[float, float, float]:
    """A permutation test's p and 95% interval. Too few values to reject anything have no interval."""
    end = estimate if 2 * smallest_p <= ALPHA else np.nan
    return smallest_p if excess > _ROUND_OFF else 1.0, end, end
