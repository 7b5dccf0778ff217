"""The test across subjects and the correction that cogmap's analyses use, for your own measures."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogmap._inference._effects import describing
from cogmap._inference._p_values import ALPHA, across_subjects, has_sign_interval, holm

__all__ = ["ALPHA", "group_test", "holm"]

_COLUMNS = ["estimate", "ci_low", "ci_high", "n", "null_mean", "sd", "p", "t", "cohen_d"]


def group_test(values: ArrayLike, null_means: pd.DataFrame | pd.Series | float = 0.0) -> pd.DataFrame:
    """Test whether each column's values exceed their null means, with a one-sided t test.

    Parameters
    ----------
    values : DataFrame or array of shape (subjects, terms) or (subjects,)
        Missing values are left out.
    null_means : DataFrame, Series or float
        What each value would be by chance. A table is matched to `values` by its labels, and a Series to
        its columns.

    Returns
    -------
    DataFrame
        A row per term: the mean as `estimate` with its 95% interval, `n`, `null_mean`, `sd`, and the `p`,
        `t` and `cohen_d` of the excess. A single value gives no interval and no test. Equal values leave a t
        test no variance, so they get the exact sign test, and an interval only if there are six or more.

    Examples
    --------
    >>> import cogmap, pandas as pd
    >>> cogmap.stats.group_test(pd.DataFrame({"accuracy": [0.6, 0.7, 0.8]}), 0.5)["p"].round(3).item()
    0.037
    """
    samples = pd.DataFrame(values)
    each_null = null_means.to_dict() if isinstance(null_means, pd.Series) else null_means
    nulls = pd.DataFrame(each_null, samples.index, samples.columns)
    by_term = (table.to_numpy(float, na_value=np.nan).T for table in (samples, nulls))
    rows = [_row(own[~np.isnan(own)], null[~np.isnan(own)]) for own, null in zip(*by_term, strict=True)]
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in _COLUMNS}
    return pd.DataFrame(columns | describing("subjects"), samples.columns.rename(None))


def _row(values: np.ndarray, nulls: np.ndarray) -> dict[str, Any]:
    n, known = len(values), nulls[~np.isnan(nulls)]
    row = {"estimate": values.mean() if n else np.nan, "n": n}
    row["null_mean"] = known.mean() if len(known) else np.nan
    if n < 2:
        return row
    test = across_subjects(values, nulls)
    t = np.nan if np.isinf(test.t) else test.t
    p = 1.0 if test.are_equal and test.t == 0 else test.p  # none exceeds its null
    row |= {"sd": values.std(ddof=1), "p": p, "t": t, "cohen_d": t / np.sqrt(n)}
    if not test.are_equal or has_sign_interval(n):
        row |= {"ci_low": test.ci_low, "ci_high": test.ci_high}
    return row
