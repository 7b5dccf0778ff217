"""Squared distances that noise does not inflate: products of a pair's differences in separate runs."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import squareform

from cogmap._errors import InputError, warn


def crossnobis(
    cells: np.ndarray, counts: np.ndarray, whiten: Callable[[np.ndarray, int], np.ndarray] | None = None
) -> np.ndarray:
    """`cells` is runs x conditions x units of means, and `counts` the observations behind each.

    `whiten(cells, run)` normalises the cells for the fold in which that run is held out.
    """
    n_runs, _, n_units = cells.shape
    baseline = cells[0].mean(axis=0)
    if not counts.all() or baseline @ baseline > 0.99 * np.vdot(cells[0], cells[0]) / len(cells[0]):
        cells = cells - cells[0, counts[0].argmax()]  # a large baseline would cost digits
    if whiten is None and counts.all() and (counts == counts[0]).all():
        total = (np.ones(n_runs) @ cells.reshape(n_runs, -1)).reshape(cells.shape[1:])
        products = total @ total.T - sum(run @ run.T for run in cells)
        return _contrast(products) / (n_runs * (n_runs - 1) * n_units)

    has_pair = np.array([squareform(np.outer(seen, seen), checks=False) for seen in counts > 0])
    n_shared = has_pair.sum(axis=0)
    usable = n_shared >= 2
    if not usable.any():
        raise InputError(
            "No two conditions occur together in two runs, which crossnobis needs. Check labels and runs, "
            "or use metric='sqeuclidean'."
        )
    if not usable.all():
        warn(f"{(~usable).sum()} of {usable.size} pairs share fewer than two runs. Their crossnobis is NaN.")
    total = np.zeros(len(usable))
    for run in range(n_runs):
        fold = cells if whiten is None else whiten(cells, run)
        if counts.all():  # against the mean of all other observations, as in rsatoolbox
            others = counts * (np.arange(n_runs) != run)[:, None]
            total += _contrast(fold[run] @ np.einsum("rc,rcu->cu", others / others.sum(axis=0), fold).T)
        else:
            for other in np.flatnonzero(np.arange(n_runs) != run):
                both = has_pair[run] & has_pair[other]
                total += both * _contrast(fold[run] @ fold[other].T) / np.maximum(n_shared - 1, 1)
    return np.divide(total, n_shared * n_units, out=np.full_like(total, np.nan), where=usable)


def _contrast(products: np.ndarray) -> np.ndarray:
    own = np.diag(products)
    return squareform(own[:, None] + own - products - products.T, checks=False)
