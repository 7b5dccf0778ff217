"""From activations to an RDM."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from cogmap._checks import as_labels, as_matrix, check_option, factorize
from cogmap._errors import InputError, warn
from cogmap._rsa._crossnobis import crossnobis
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
        For crossnobis, "shrinkage" is estimated in each fold without the held-out run.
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
    counts = _count(conditions, run_codes)

    if metric == "crossnobis":
        if len(counts) < 2:
            found = "runs is missing" if runs is None else "runs has one run"
            raise InputError(f"{found}, but crossnobis needs two or more. Pass each observation's run.")
        patterns = _group_means(values, run_codes * counts.shape[1] + conditions, counts.ravel())
        if not counts.all():  # an empty cell must not make a constant unit look as if it varied
            patterns[counts.ravel() == 0] = values[0]
    else:
        patterns, _, n_islands = _fit_conditions(values, conditions, run_codes, counts)
        if n_islands > 1:
            warn(
                f"runs fall into {n_islands} groups with no condition in common, so offsets between these "
                f"groups stay in the RDM and can pass for structure."
            )
    whiten_fold = None
    if isinstance(noise, str):
        if metric == "crossnobis" and noise == "shrinkage":
            whiten_fold = _fold_whitener(values, conditions, run_codes)
        if whiten_fold is None:
            patterns = whiten_by_residuals(patterns, *_residuals(values, conditions, run_codes), noise)
    elif noise is not None:
        patterns = whiten_by_covariance(patterns, noise, symmetric=metric in ("correlation", "cityblock"))

    if metric == "crossnobis":
        vector = crossnobis(patterns.reshape(*counts.shape, -1), counts, whiten_fold)
    else:
        vector = _distances(patterns, metric, names)
    return RDM(merge_ties(vector), names)


def _count(conditions: np.ndarray, runs: np.ndarray) -> np.ndarray:
    counts = np.zeros((runs.max() + 1, conditions.max() + 1))
    np.add.at(counts, (runs, conditions), 1)
    return counts


def _residuals(values: np.ndarray, conditions: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, int]:
    """What condition means and run offsets leave, and its degrees of freedom."""
    conditions, runs = (np.unique(codes, return_inverse=True)[1] for codes in (conditions, runs))
    counts = _count(conditions, runs)
    means, offsets, n_islands = _fit_conditions(values, conditions, runs, counts)
    residuals = values - means[conditions]
    residuals -= offsets[runs]
    return residuals, len(values) - sum(counts.shape) + n_islands


def _fold_whitener(
    values: np.ndarray, conditions: np.ndarray, runs: np.ndarray
) -> Callable[[np.ndarray, int], np.ndarray] | None:
    """Whitening fitted without the held-out run. Fitted on all runs it would shrink just that noise which
    crossnobis needs to cancel, and inflate every distance. None if the other runs have too few repeats."""
    folds = [np.flatnonzero(runs != run) for run in range(runs.max() + 1)]
    if min(_residuals(values[rows, :1], conditions[rows], runs[rows])[1] for rows in folds) < 3:
        warn(
            "There are too few repeats to estimate the noise without the held-out run, so it is estimated "
            "from all runs, which inflates crossnobis. Add a run, or pass a covariance as noise."
        )
        return None
    whiten_by_residuals(values, *_residuals(values, conditions, runs), "diag")  # refuses noiseless units

    def whiten(cells: np.ndarray, run: int) -> np.ndarray:
        rows = folds[run]
        residuals, dof = _residuals(values[rows], conditions[rows], runs[rows])
        # A unit that varies in the held-out run alone has no noise estimate, and sits this fold out.
        live = np.abs(residuals).max(axis=0) > 1e-11 * np.abs(values).max(axis=0)
        residuals *= live
        flat = cells.reshape(-1, cells.shape[-1]) * live
        return whiten_by_residuals(flat, residuals, dof, "shrinkage").reshape(cells.shape)

    return whiten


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
