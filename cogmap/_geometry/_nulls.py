"""Test statistics that unequal noise in the items cannot bias, and the null draws of each.

An item with few trials is far from all the others: its noise adds a_i + a_j to the squared distances. Every
statistic here ignores such offsets.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from cogmap._geometry._trials import MeanNoise

ROUND_OFF = 1e-6  # relative; activity is often float32
MOST_ROTATED = 5  # ranks; more have enough orders for a permutation test
_BATCH_VALUES = 1_000_000
_TINY = 1e-100


class Contrast(NamedTuple):
    """The variance of the patterns along a vector over the items, from the products of different items."""

    vectors: np.ndarray  # (1 + draws) x items
    pairs: np.ndarray | float  # items x items: the weight of each product
    expected: np.ndarray | float  # the mean outer product of the null's vectors

    @property
    def model(self) -> np.ndarray:
        return without_offsets(self.pairs * (np.outer(self.vectors[0], self.vectors[0]) - self.expected))


def contrast_scores(contrasts: list[Contrast], grams: np.ndarray) -> np.ndarray:
    """Domains x (1 + draws): the sum of the contrasts."""
    n, left = grams.shape[1], without_offsets(grams)
    if len(grams) > 2 * n:  # then it pays to multiply each pair of the vectors' items once
        first, second = np.triu_indices(n, 1)
        weights = np.zeros((len(first), len(contrasts[0].vectors)))
        for vectors, pairs, expected in contrasts:
            products = vectors.T.take(first, axis=0)
            products *= vectors.T.take(second, axis=0)
            products -= np.broadcast_to(expected, (n, n))[first, second, None]
            products *= 2 * np.broadcast_to(pairs, (n, n))[first, second, None]
            weights += products
        return left[:, first, second] @ weights
    scores = np.zeros((len(grams), len(contrasts[0].vectors)))
    for vectors, pairs, expected in contrasts:
        for own, products in zip(scores, left * pairs, strict=True):
            own += np.einsum("ki,ki->k", vectors @ products, vectors) - np.sum(products * expected)
    return scores


def without_offsets(matrices: np.ndarray) -> np.ndarray:
    """What the best fit of a_i + a_j leaves of symmetric matrices, off their diagonals (U-centring)."""
    n = matrices.shape[-1]
    apart = 1 - np.eye(n)
    sums = (matrices * apart).sum(axis=-1, keepdims=True)
    offsets = (sums - sums.sum(axis=-2, keepdims=True) / (2 * n - 2)) / (n - 2)
    return (matrices - offsets - offsets.swapaxes(-1, -2)) * apart


def order_contrast(values: np.ndarray, other: np.ndarray, n_draws: int, rng: np.random.Generator) -> Contrast:
    """The linear trend over one axis's `values`, across levels of the `other` and beyond any code for it.

    The null gives the ranks other values, so items that shared a rank still do. Four ranks have only 12
    orders, so a few ranks are rotated. That is exact for Gaussian patterns, however their units covary.
    """
    levels, ranks = np.unique(values, return_inverse=True)
    if len(levels) <= MOST_ROTATED:
        draws = rng.standard_normal((n_draws, len(levels)))
    else:
        draws = rng.permuted(np.tile(levels, (n_draws, 1)), axis=1)
    same_level, degree = other[:, None] == other, min(3, len(other) // 4)
    has_levels = 2 * len(set(other)) <= len(other)
    basis = orth(
        1.0 * same_level if has_levels else np.vander((other - other.mean()) / other.std(), degree + 1)
    )
    left = np.eye(len(values)) - basis @ basis.T
    vectors = np.vstack([values, draws[:, ranks]]) @ left
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors /= np.where(lengths > ROUND_OFF * values.std(), lengths, np.inf)
    expected = left @ (ranks[:, None] == ranks) @ left
    return Contrast(vectors, values.var() * ~same_level, expected / max(np.trace(expected), ROUND_OFF))


def pair_means(features: np.ndarray, pairs: tuple[np.ndarray, ...], orders: np.ndarray) -> np.ndarray:
    """The mean of symmetric `features` over these pairs of items, under each of the items' `orders`."""
    scores, size = np.empty((len(features), len(orders))), max(1, _BATCH_VALUES // len(pairs[0]))
    flat = features.reshape(len(features), -1).T.copy()
    for start in range(0, len(orders), size):
        some = orders[start : start + size]
        cells = (some * orders.shape[1]).take(pairs[0], axis=1) + some.take(pairs[1], axis=1)
        starts = np.arange(0, cells.size + 1, cells.shape[1])
        chosen = sparse.csr_array((np.ones(cells.size), cells.ravel(), starts), (len(some), len(flat)))
        scores[:, start : start + size] = (chosen @ flat).T
    scores /= len(pairs[0])
    return scores


def shuffled_scores(features: np.ndarray, models: np.ndarray, shuffles: np.ndarray) -> np.ndarray:
    """Domains x shuffles of the items: the inner product of `features` with each of `models` in turn."""
    flat, size = features.reshape(len(features), -1), max(1, _BATCH_VALUES // features[0].size)
    scores = [np.empty((len(features), 0))]
    for start in range(0, len(shuffles), size):
        some = shuffles[start : start + size]
        moved = np.empty((len(some), *models.shape[1:]))
        for i, order in enumerate(some):
            models[(start + i) % len(models)].take(order, axis=0).take(order, 1, moved[i], "clip")
        scores.append(flat @ moved.reshape(len(some), -1).T)
    return np.hstack(scores)


class LinearStatistic(NamedTuple):
    """A test statistic as a linear function of the Gram matrix."""

    weights: np.ndarray  # items x items
    kept: np.ndarray  # an orthonormal basis, (items x items) x ..., of the covariances that its null keeps


class UnevenNoise:
    """Widens a null where noise differs between items or is correlated, which shuffles do not capture.

    Over U Gaussian units with covariance K between items, <W, Gram> has the variance 2 tr(WKWK) / U. A null
    that moves the items sees K spread evenly.
    """

    def __init__(self, n_items: int, lattice: tuple[int, ...] | None) -> None:
        # Noise is read from what the items' rows and columns leave.
        first, *second = (np.eye(size) - 1 / size for size in lattice or (n_items,))
        self._left = np.kron(first, second[0]) if second else first
        self._rank = round(np.trace(self._left))
        self._to_variances = np.linalg.pinv(self._left**2, ROUND_OFF, hermitian=True)

    def widen(
        self,
        cleaned: np.ndarray,
        noise: MeanNoise | None,
        tests: list[tuple[LinearStatistic, np.ndarray, np.ndarray]],
    ) -> None:
        """Scale the draws of domains with the same `noise` in place. Each test is its statistic, and by
        domain its gain and its draws."""
        n, left = cleaned.shape[1], self._left @ cleaned @ self._left
        covariance = np.maximum(np.einsum("dii->di", left) @ self._to_variances.T, 0)[:, None] * np.eye(n)
        if noise is not None:
            covariance += uneven_part(noise.covariance)
        level = np.tensordot(covariance, self._left) / self._rank
        has_noise = np.abs(level) > ROUND_OFF * np.einsum("dii->d", cleaned) / n
        if not has_noise.any():
            return
        uneven = left - np.einsum("dii->d", left)[:, None, None] / self._rank * self._left
        per_unit = (uneven**2).sum(axis=(1, 2)) / np.where(has_noise, level**2, np.inf)  # 2 / U
        per_unit /= max(self._rank * (self._rank + 1) / 2 - 1, 1)
        if noise is not None:  # a statistic is high just where the noise was underestimated, so take a bound
            upper = 1 + 2 * np.sqrt(np.minimum(per_unit, 2) / max(noise.counts.mean() - 1, 0.1))
            covariance += (upper - 1)[:, None, None] * uneven_part(noise.covariance)
        for (weights, kept), gain, draws in tests:
            spread = covariance.reshape(-1, n**2) @ kept @ kept.T
            shown = _variance(weights, spread.reshape(covariance.shape))
            missed = _variance(weights, covariance) - shown
            if noise is not None:  # the estimate of the noise that was taken off has an error of its own
                own = noise.variance / noise.counts
                slow = max(_variance(weights, noise.covariance) / max(own @ weights**2 @ own, _TINY), 1)
                missed += (
                    slow * (upper * noise.variance) ** 2 * (np.tensordot(noise.errors, weights) ** 2).sum()
                )
            # The part of the null's variance that comes from the signal must not grow. Twice the
            # noise's part is allowed, as it is only estimated.
            allowed = 2 * per_unit * gain**2 / np.maximum(draws.var(axis=1), _TINY)
            share = np.minimum(1 / np.maximum(shown, _TINY), allowed)
            draws *= np.sqrt(1 + np.maximum(missed, 0) * share)[:, None]


def uneven_part(covariance: np.ndarray) -> np.ndarray:
    """A centred covariance of the items, less the white noise of the same size."""
    n = len(covariance)
    return covariance - np.trace(covariance) / (n - 1) * (np.eye(n) - 1 / n)


def _variance(weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    product = weights @ covariance
    return np.einsum("...ij,...ji->...", product, product)
