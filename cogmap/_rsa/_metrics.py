"""From activations to an RDM."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from cogmap._checks._arguments import (
    Labels,
    as_labels,
    as_matrix,
    check_option,
    factorize,
    one_layer,
    safe_scale,
)
from cogmap._checks._errors import InputError, InputTypeError, warn
from cogmap._checks._groups import is_group, per_subject
from cogmap._checks._labels import in_column_order, index_labels, preview, time_order
from cogmap._checks._memory import check_memory
from cogmap._rsa._conditions import condition_residuals, count_cells, fit_conditions, group_means
from cogmap._rsa._crossnobis import crossnobis, fold_precision
from cogmap._rsa._noise import NOISE_ESTIMATORS, Noise, whiten_by_covariance, whiten_by_residuals
from cogmap._rsa._ranks import merge_ties
from cogmap._rsa._rdm import RDM, adopted_rdm
from cogmap._rsa._sampling import event_numbers, sampling_of, without_time

METRICS = ("correlation", "cosine", "euclidean", "sqeuclidean", "cityblock", "mahalanobis", "crossnobis")
_METRIC_NAMES = {
    "correlation": "one minus Pearson's correlation",
    "cosine": "cosine distance",
    "euclidean": "Euclidean distance",
    "sqeuclidean": "squared Euclidean distance",
    "cityblock": "city-block distance",
    "crossnobis": "squared Euclidean distance per unit, cross-validated over runs (crossnobis)",
}
_WHITENINGS = {"diag": "the residuals' variances", "shrinkage": "the residuals' shrunk covariance"}


def compute_rdm(
    X: ArrayLike | Sequence[ArrayLike],
    labels: Labels | None = None,
    *,
    metric: str = "correlation",
    runs: Labels | None = None,
    noise: Noise = None,
    timeless: bool = False,
) -> Any:
    """Compute the dissimilarities between the mean patterns of conditions.

    Parameters
    ----------
    X : array of shape (observations, units), or a list with one per subject
        The activations, in the order of time. A DataArray with the coordinates `run` and `onset` may be in
        any order. For a list, `labels`, `runs` and `noise` are shared, or lists with one per subject.
    labels : array of shape (observations,), optional
        Each observation's condition. Conditions keep their order of first appearance. By default each row is
        a condition, named by the index of a DataFrame or DataArray.
    metric : str
        "correlation", "cosine", "euclidean", "sqeuclidean", "cityblock" or "mahalanobis", as in SciPy; or
        "crossnobis", the squared distance per unit cross-validated over runs, as in rsatoolbox.
    runs : array of shape (observations,), optional
        Each observation's run. Crossnobis needs it, and uses for each pair the runs that have both
        conditions. Other metrics use it to take run offsets out of the means and the noise, and give NaN
        for two conditions that no runs connect.
    noise : {"diag", "shrinkage"} or array of shape (units, units), optional
        Whiten the patterns first, by a covariance or by the residuals of repeated conditions: their
        variances, or their shrunk covariances too (the default for "mahalanobis"). For crossnobis,
        "shrinkage" is estimated in each fold without the held-out run.
    timeless : bool
        States that the order of the rows cannot matter, as for a network with no memory. The tests then
        allow only for the counts and the runs.

    Returns
    -------
    RDM, or a list with one per subject
        It remembers the counts and the order of its trials, and the tests allow for them.

    See Also
    --------
    RDM : Dissimilarities that you already have.
    rsa : Test models of them.

    References
    ----------
    Kriegeskorte et al. (2008).

    Examples
    --------
    >>> import cogmap
    >>> cogmap.compute_rdm([[0, 0], [3, 4], [6, 8]], metric="euclidean").vector.tolist()
    [5.0, 10.0, 5.0]
    """
    check_option(metric, "metric", METRICS)
    if not is_group(X):
        return _one_rdm(X, metric, timeless, labels, runs, noise)
    subjects: Any = X
    rdms = []
    for i, own in enumerate(zip(*split_arguments(len(subjects), labels, runs, noise), strict=True)):
        try:
            rdms.append(_one_rdm(subjects[i], metric, timeless, *own))
        except (InputError, InputTypeError) as error:
            raise type(error)(f"In X[{i}]: {error}") from None
    return rdms


def split_arguments(n_subjects: int, labels: Any, runs: Any, noise: Any) -> tuple[list[Any], ...]:
    return (
        per_subject(labels, "labels", n_subjects),
        per_subject(runs, "runs", n_subjects),
        per_subject(noise, "noise", n_subjects, ndim=2),
    )


def _one_rdm(X: Any, metric: str, timeless: bool, labels: Any, runs: Any, noise: Noise) -> RDM:
    if noise is None and metric == "mahalanobis":
        noise = "shrinkage"
    if isinstance(noise, str):
        check_option(noise, "noise", NOISE_ESTIMATORS)
    X = one_layer(X, "X")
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
    counts = count_cells(conditions, run_codes)
    check_memory(
        32.0 * counts.shape[1] ** 2 + 16.0 * counts.size * values.shape[1] * (metric == "crossnobis"),
        f"An RDM of {counts.shape[1]:,} conditions",
        "Pass labels that group the rows into fewer conditions, or a sample of the rows.",
    )
    # Squares of very large or small values would overflow or vanish.
    scale = safe_scale(values) if noise is None or isinstance(noise, str) else 1.0
    values = values if scale == 1 else values / scale

    if metric == "crossnobis":
        if len(counts) < 2:
            found = "runs is missing" if runs is None else "runs has one run"
            raise InputError(f"{found}, but crossnobis needs two or more. Pass each observation's run.")
        patterns = group_means(values, run_codes * counts.shape[1] + conditions, counts.ravel())
        if not counts.all():  # an empty cell must not make a constant unit look as if it varied
            patterns[counts.ravel() == 0] = values[0]
    else:
        patterns, _, n_run_groups = fit_conditions(values, conditions, run_codes, counts)
    precision = None
    if isinstance(noise, str):
        if metric == "crossnobis" and noise == "shrinkage":
            precision = fold_precision(values, conditions, run_codes)
        else:
            patterns = whiten_by_residuals(
                patterns, *condition_residuals(values, conditions, run_codes), noise
            )
    elif noise is not None:
        covariance = in_column_order(noise, "noise", X)
        if covariance is not noise:  # both name the units, so its rows must follow too
            covariance = in_column_order(covariance.T, "noise", X)
        patterns = whiten_by_covariance(
            patterns, covariance, symmetric=metric in ("correlation", "cityblock")
        )

    if metric == "crossnobis":
        vector = crossnobis(patterns.reshape(*counts.shape, -1), counts, precision)
    else:
        vector = _distances(patterns, metric, names)
        if n_run_groups > 1:
            vector[_unconnected_pairs(counts)] = np.nan
    if noise is None and scale != 1:
        vector = _rescaled(vector, metric, scale)
    sampling = sampling_of(values, conditions, run_codes, metric, time_order(X), event_numbers(X))
    sampling = without_time(sampling) if timeless else sampling
    return adopted_rdm(merge_ties(vector), names, sampling, _metric_in_words(metric, noise))


def _unconnected_pairs(counts: np.ndarray) -> np.ndarray:
    """The pairs of conditions whose difference cannot be told from an offset between runs."""
    n_groups, group = connected_components(counts.T @ counts, directed=False)
    apart = pdist(group[:, None]) > 0
    fault = f"runs fall into {n_groups} groups with no condition in common"
    if apart.all():
        raise InputError(
            f"{fault}, so every difference between conditions is also one between runs. If runs have no "
            f"offsets of their own, pass runs=None."
        )
    warn(f"{fault}. The {apart.sum()} pairs across groups are NaN, since they include the runs' offsets.")
    return apart


def _rescaled(vector: np.ndarray, metric: str, scale: float) -> np.ndarray:
    """Distances in the units of X, from those of X / scale."""
    if metric in ("correlation", "cosine"):
        return vector
    with np.errstate(over="ignore", under="ignore"):
        rescaled = vector * scale if metric in ("euclidean", "cityblock") else vector * scale * scale
    if np.isinf(rescaled).any() or (np.nan_to_num(vector).any() and np.nanmax(np.abs(rescaled)) < 1e-300):
        raise InputError(
            f"X has values near {scale:.0e}, whose {metric} distances no float can hold. Divide X by that."
        )
    return rescaled


def _distances(patterns: np.ndarray, metric: str, names: list[Any] | None) -> np.ndarray:
    if metric == "cityblock":
        return pdist(patterns, "cityblock")
    if metric not in ("correlation", "cosine"):
        squared = _squared_distances(patterns)
        return squared if metric == "sqeuclidean" else np.sqrt(squared, out=squared)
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
    halved = _squared_distances(directions)
    halved /= 2
    halved[halved < 1e-28] = 0
    return halved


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


def _metric_in_words(metric: str, noise: object) -> str:
    if noise is None:
        return _METRIC_NAMES[metric]
    whitening = _WHITENINGS[noise] if isinstance(noise, str) else "a given covariance"
    if metric == "mahalanobis":
        return f"Mahalanobis distance, using {whitening}"
    return f"{_METRIC_NAMES[metric]}, after whitening by {whitening}"
