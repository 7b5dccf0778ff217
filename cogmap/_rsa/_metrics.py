"""From activations to an RDM."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from cogmap._checks import as_labels, as_matrix, check_option, factorize
from cogmap._errors import InputError, warn
from cogmap._rsa._noise import NOISE_ESTIMATORS, whiten_by_covariance, whiten_by_residuals
from cogmap._rsa._rdm import RDM, index_labels, preview
from cogmap._rsa._ties import merge_ties

METRICS = ("correlation", "cosine", "euclidean", "sqeuclidean", "cityblock", "mahalanobis", "crossnobis")


def compute_rdm(
    X: Any, labels: Any = None, *, metric: str = "correlation", runs: Any = None, noise: Any = None
) -> RDM:
    """Dissimilarities between the mean patterns of conditions.

    X: observations x units.
    labels: each observation's condition. Conditions keep their order of first appearance. By default each
        row is a condition, named by the index of a DataFrame or DataArray.
    metric: "correlation", "cosine", "euclidean", "sqeuclidean", "cityblock" or "mahalanobis", as in SciPy;
        or "crossnobis", the squared distance per unit cross-validated over runs, as in rsatoolbox.
    runs: each observation's run. Crossnobis needs it, and uses for each pair the runs that have both
        conditions. Other metrics use it to take run offsets out of the means and the noise.
    noise: whiten the patterns first, by a units x units covariance or by the residuals of repeated
        conditions: "diag" (variances) or "shrinkage" (covariances too; the default for "mahalanobis").
    """
    check_option(metric, "metric", METRICS)
    if noise is None and metric == "mahalanobis":
        noise = "shrinkage"
    if isinstance(noise, str):
        check_option(noise, "noise", NOISE_ESTIMATORS)
    values = as_matrix(X)
    if labels is None:
        conditions, names = np.arange(len(values)), index_labels(X)
    else:
        conditions, names = factorize(as_labels(labels, "labels", len(values), X))
    if conditions.max() < 1:
        raise InputError(
            f"{'X' if labels is None else 'labels'} has one condition. An RDM needs two or more."
        )
    run_codes = np.zeros_like(conditions)
    if runs is not None:
        run_codes = factorize(as_labels(runs, "runs", len(values), X))[0]
    counts = np.zeros((run_codes.max() + 1, conditions.max() + 1))
    np.add.at(counts, (run_codes, conditions), 1)

    if metric == "crossnobis":
        if len(counts) < 2:
            found = "runs is missing" if runs is None else "runs has one run"
            raise InputError(f"{found}, but crossnobis needs two or more. Pass each observation's run.")
        patterns = _group_means(values, run_codes * counts.shape[1] + conditions, counts.ravel())
    else:
        patterns, _, n_islands = _fit_conditions(values, conditions, run_codes, counts)
        if n_islands > 1:
            warn(
                f"runs fall into {n_islands} groups with no condition in common, so offsets between these "
                f"groups stay in the RDM and can pass for structure."
            )
    if isinstance(noise, str):
        means, offsets, n_islands = _fit_conditions(values, conditions, run_codes, counts)
        residuals = values - means[conditions]
        residuals -= offsets[run_codes]
        if metric == "crossnobis":  # an empty cell must not make a constant unit look as if it varied
            patterns[counts.ravel() == 0] = means[0]
        patterns = whiten_by_residuals(
            patterns, residuals, len(values) - sum(counts.shape) + n_islands, noise
        )
    elif noise is not None:
        patterns = whiten_by_covariance(patterns, noise, symmetric=metric in ("correlation", "cityblock"))

    if metric == "crossnobis":
        vector = _crossnobis(patterns.reshape(*counts.shape, -1), counts)
    else:
        vector = _distances(patterns, metric, names)
    return RDM(merge_ties(vector), names)


def _group_means(values: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    rows = np.arange(len(values))
    if len(sizes) == len(values) and np.array_equal(groups, rows):
        return values
    return sparse.csr_array((1 / sizes[groups], (groups, rows)), shape=(len(sizes), len(values))) @ values


def _fit_conditions(
    values: np.ndarray, conditions: np.ndarray, runs: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Least-squares condition patterns and run offsets, and the number of groups of runs that share no
    condition. In a balanced design the patterns are the plain means."""
    means = _group_means(values, conditions, counts.sum(axis=0))
    if len(counts) == 1:
        return means, np.zeros((1, 1)), 1
    run_sizes, share = counts.sum(axis=1), counts / counts.sum(axis=0)
    excess = run_sizes[:, None] * _group_means(values, runs, run_sizes) - counts @ means
    strength, axes = np.linalg.eigh(np.diag(run_sizes) - share @ counts.T)
    linked = strength > 1e-9 * run_sizes.max()
    offsets = (axes[:, linked] / strength[linked]) @ axes[:, linked].T @ excess
    return means - share.T @ offsets, offsets, int((~linked).sum())


def _distances(patterns: np.ndarray, metric: str, names: list[Any] | None) -> np.ndarray:
    if metric == "cityblock":
        return pdist(patterns, "cityblock")
    if metric not in ("correlation", "cosine"):
        squared = _squared_distances(patterns)
        return squared if metric == "sqeuclidean" else np.sqrt(squared)
    level = patterns.mean(axis=1, keepdims=True) if metric == "correlation" else np.zeros((len(patterns), 1))
    directions = patterns - level
    norms = np.sqrt(np.einsum("ij,ij->i", directions, directions))
    if (flat := np.flatnonzero(norms <= 1e-14 * np.abs(level[:, 0]) * np.sqrt(patterns.shape[1]))).size:
        where = f"row {preview(flat.tolist())}"
        if names is not None:
            where = f"condition {preview(names[row] for row in flat)}"
        raise InputError(
            f"X is {'constant' if metric == 'correlation' else 'zero'} across units in {where}, so its "
            f"{metric} distance is undefined. Drop it, or use metric='euclidean'."
        )
    directions /= norms[:, None]
    halved = _squared_distances(directions) / 2
    return np.where(halved < 1e-28, 0.0, halved)


def _squared_distances(patterns: np.ndarray) -> np.ndarray:
    if patterns.shape[1] <= 16 or patterns.size * len(patterns) < 200_000:
        return pdist(patterns, "sqeuclidean")
    centred = patterns - patterns.mean(axis=0)
    squared = centred @ centred.T
    norms = np.diag(squared).copy()
    scale = norms[:, None] + norms
    squared *= -2
    squared += scale
    # The Gram matrix loses digits where two patterns nearly coincide, so subtract those directly.
    close = squared < 1e-3 * scale
    for row in np.flatnonzero(close.sum(axis=1) > 1):
        others = row + 1 + np.flatnonzero(close[row, row + 1 :])
        squared[row, others] = np.sum((patterns[others] - patterns[row]) ** 2, axis=1)
    return squareform(squared, checks=False)


def _crossnobis(cells: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`cells` is runs x conditions x units of means, and `counts` the observations behind each."""
    n_runs, _, n_units = cells.shape
    if not counts.all():
        return _crossnobis_with_gaps(cells, counts > 0) / n_units
    baseline = cells[0].mean(axis=0)
    if baseline @ baseline > 0.99 * np.vdot(cells[0], cells[0]) / len(cells[0]):
        cells = cells - baseline  # or it would cost digits
    if (counts == counts[0]).all():
        total = (np.ones(n_runs) @ cells.reshape(n_runs, -1)).reshape(cells.shape[1:])
        products = (total @ total.T - sum(run @ run.T for run in cells)) / (n_runs - 1)
    else:  # each run against the mean of all other observations
        total = np.einsum("rc,rcu->cu", counts, cells)
        products = sum(
            run @ (total - count[:, None] * run).T / (counts.sum(axis=0) - count)
            for run, count in zip(cells, counts, strict=True)
        )
    return _contrast(products) / (n_runs * n_units)


def _crossnobis_with_gaps(cells: np.ndarray, present: np.ndarray) -> np.ndarray:
    centred = [run - run[seen].mean(axis=0) for run, seen in zip(cells, present, strict=True)]
    has_pair = np.array([squareform(np.outer(seen, seen), checks=False) for seen in present])
    total = np.zeros(has_pair.shape[1])
    for a, b in zip(*np.triu_indices(len(cells), 1), strict=True):
        total += (has_pair[a] & has_pair[b]) * _contrast(centred[a] @ centred[b].T)
    n_runs = has_pair.sum(axis=0)
    usable = n_runs >= 2
    if not usable.any():
        raise InputError(
            "No two conditions occur together in two runs, which crossnobis needs. Check labels and runs, "
            "or use metric='sqeuclidean'."
        )
    if not usable.all():
        warn(f"{(~usable).sum()} of {usable.size} pairs share fewer than two runs. Their crossnobis is NaN.")
    return np.divide(total, n_runs * (n_runs - 1) / 2, out=np.full_like(total, np.nan), where=usable)


def _contrast(products: np.ndarray) -> np.ndarray:
    own = np.diag(products)
    return squareform(own[:, None] + own - products - products.T, checks=False)
