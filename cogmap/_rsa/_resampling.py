"""Permutations and bootstraps of the conditions. Pairs are never resampled: they are not independent."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import squareform

from cogmap._output._progress import late_progress
from cogmap._rsa._alignment import FEWEST_PAIRS, AlignedRDMs
from cogmap._rsa._similarity import (
    Method,
    PairSample,
    dot,
    encode,
    features,
    pair_indices,
    partial_similarity,
    remove_controls,
    with_polynomials,
)

# Features of the data, the models and the controls, and their sample -> draws x subjects x anything.
Statistic = Callable[[np.ndarray, np.ndarray, np.ndarray, PairSample], np.ndarray]

_BATCH_VALUES = 100_000  # keeps a batch in the processor's cache
_KENDALL_DRAWS = 68  # its kernel works on many draws at once
_MANY_CONDITIONS, _STRIP = 200, 48


def observed_features(
    study: AlignedRDMs, method: Method
) -> tuple[np.ndarray, np.ndarray, np.ndarray, PairSample]:
    """The arguments of a `Statistic` for the study as it is."""
    sample = PairSample.observed(study.n_conditions, study.shared)
    data, models, controls = (
        features(encode(rows.compress(study.shared, axis=1), method), sample, method)
        for rows in (study.data, study.models, study.controls)
    )
    return data, models, controls, sample


@np.errstate(divide="ignore", invalid="ignore")
def bootstrap_conditions(
    study: AlignedRDMs, method: Method, statistic: Statistic, n_bootstraps: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws x subjects x anything. A draw of fewer than three distinct conditions is NaN."""
    n = study.n_conditions
    counts = rng.multinomial(n, np.full(n, 1 / n), size=n_bootstraps).astype(np.float64)
    whole = PairSample.observed(n, study.shared)
    encoded = [encode(rows[:, study.shared], method) for rows in (study.data, study.models, study.controls)]
    draws, upper = [], ~np.tri(n, dtype=bool)
    cost = sum(rows.size for rows in encoded) // (_KENDALL_DRAWS if method.kendall else 1) + 1
    for batch in _batches(n_bootstraps, cost, "Bootstraps"):
        present = counts[batch] > 0
        is_drawn = np.logical_or.reduce(present[:, None] & present[..., None])[upper]
        is_drawn = is_drawn if len(is_drawn) == whole.n_pairs else is_drawn[study.shared]
        is_drawn[0] = True  # never an empty array
        drawn = np.flatnonzero(is_drawn)
        sample = PairSample(whole.first.take(drawn), whole.second.take(drawn), counts[batch], whole.n_pairs)
        data, models, controls = (features(rows.take(drawn, axis=1), sample, method) for rows in encoded)
        values = statistic(data, models, controls, sample)
        values[np.count_nonzero(sample.weights, axis=1) < FEWEST_PAIRS] = np.nan
        draws.append(values)
    return np.concatenate(draws)


@np.errstate(divide="ignore", invalid="ignore")
def permute_conditions(study: AlignedRDMs, method: Method, orders: np.ndarray) -> np.ndarray:
    """Orders x subjects x models: the similarities with the models' conditions reordered.

    Each order serves all subjects, so whatever they share stays shared. With controls, what is reordered is
    the model's residual on them (Dekker, Krackhardt and Snijders' double semi-partialling).
    """
    if len(study.controls):
        study, method = _with_residual_models(study, method), method._replace(ranked=False)
    data, models, controls, sample = observed_features(study, method)
    if not (len(study.controls) or method.whitened or method.kendall) and study.shared.all():
        # Reordering changes only the inner products.
        if not method.corrects_ties:
            return permuted_products(data[0], models[0], orders).T * (12 / (sample.size**3 - sample.size))
        data, models = (rows[0] / np.sqrt(dot(rows, rows)).T for rows in (data, models))
        products = permuted_products(data, models, orders).T
        return products.clip(-1, 1, out=products)
    n_subjects, n_models = len(study.data), len(study.models)
    pair_numbers = squareform(np.arange(len(study.shared)))
    null = np.empty((len(orders), n_subjects, n_models))
    cost = study.models.size * (n_subjects if method.kendall else 1)
    for batch in _batches(len(orders), cost, "Permutations"):
        pairs = pair_numbers.take(_moved_cells(orders[batch]).T)
        if study.shared.all():  # then reordering the features is the same as reordering the RDM
            reordered = models[0].take(pairs, axis=1).reshape(1, -1, len(study.shared))
            values = partial_similarity(data, reordered, controls, sample, method)
            null[batch] = values.reshape(n_subjects, n_models, -1).transpose(2, 0, 1)
        else:
            null[batch] = [_on_shared_pairs(replace(study, models=study.models[:, p]), method) for p in pairs]
    # Where the controls explain everything, a model adds nothing.
    return np.nan_to_num(null) if len(study.controls) else null


def permuted_products(data: np.ndarray, models: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Models x rows of `data` x orders: the inner products, with the models' conditions reordered."""
    matrices = [squareform(row) for row in models]
    if orders.shape[1] >= _MANY_CONDITIONS:
        return _products_in_strips(data, matrices, orders)
    products = np.empty((len(models), len(data), len(orders)))
    for batch in _batches(len(orders), data.shape[1], "Permutations"):
        cells = _moved_cells(orders[batch])
        for matrix, own in zip(matrices, products, strict=True):
            np.matmul(data, matrix.take(cells), out=own[:, batch])
    return products


def _moved_cells(orders: np.ndarray) -> np.ndarray:
    """Pairs x orders: where in a square matrix each pair's value comes from."""
    (first, second), places = pair_indices(orders.shape[1]), np.ascontiguousarray(orders.T)
    cells = (places * len(places)).take(first, axis=0)
    cells += places.take(second, axis=0)
    return cells


def _products_in_strips(data: np.ndarray, matrices: list[np.ndarray], orders: np.ndarray) -> np.ndarray:
    """The inner products are summed over strips of rows that fit in the cache."""
    starts, triangles = range(0, orders.shape[1], _STRIP), [np.triu(squareform(row)) for row in data]
    strips = [np.array([one[s : s + _STRIP, s:].ravel() for one in triangles]) for s in starts]
    products = np.zeros((len(matrices), len(data), len(orders)))
    for batch in _batches(len(orders), _BATCH_VALUES, "Permutations"):
        (order,) = orders[batch]
        for matrix, own in zip(matrices, products, strict=True):
            for start, strip in zip(starts, strips, strict=True):
                rows = matrix.take(order[start : start + _STRIP], axis=0)
                own[:, batch.start] += strip @ rows.take(order[start:], axis=1).ravel()
    return products


def _on_shared_pairs(study: AlignedRDMs, method: Method) -> np.ndarray:
    if study.shared.sum() < FEWEST_PAIRS:
        return np.full((len(study.data), len(study.models)), np.nan)
    return partial_similarity(*observed_features(study, method), method)[0]


def _with_residual_models(study: AlignedRDMs, method: Method) -> AlignedRDMs:
    def spread(rows: np.ndarray) -> np.ndarray:
        full = np.full((rows.shape[1], len(study.shared)), np.nan)
        full[:, study.shared] = rows[0]
        return full

    data, models, controls, sample = observed_features(study, method)
    controls = with_polynomials(controls, sample)
    residuals = np.nan_to_num(remove_controls(models, controls, sample, method))
    return replace(study, data=spread(data), models=spread(residuals), controls=spread(controls))


def _batches(n_draws: int, values_per_draw: int, description: str) -> Iterator[slice]:
    """Slices of the draws, with a progress bar once the work has proved to be long."""
    size = max(1, _BATCH_VALUES // values_per_draw)
    with late_progress(description, show=True) as advance:
        for start in range(0, n_draws, size):
            yield slice(start, start + size)
            advance(min(size, n_draws - start) / n_draws)
