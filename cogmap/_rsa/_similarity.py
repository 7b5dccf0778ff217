"""Similarities between RDM vectors, for many resamples of the conditions at once.

A resample changes only how often each pair counts, so every function takes pair weights and returns
arrays whose first axis is the draws. The observed value is the one draw in which all weights are 1.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cogmap._rsa._ranks import centred_ranks, kendall_tau, tie_codes

COLLINEAR = 1e-10  # a share of variance below this is round-off


class Method(NamedTuple):
    ranked: bool = False
    centred: bool = True
    whitened: bool = False
    kendall: bool = False
    corrects_ties: bool = True


METHODS = {
    "pearson": Method(),
    "spearman": Method(ranked=True),
    "rho_a": Method(ranked=True, corrects_ties=False),
    "tau_a": Method(ranked=True, kendall=True, corrects_ties=False),
    "tau_b": Method(ranked=True, kendall=True),
    "cosine": Method(centred=False),
    "whitened_cosine": Method(centred=False, whitened=True),
    "whitened_pearson": Method(whitened=True),
}


@lru_cache(maxsize=2)
def pair_indices(n_conditions: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(n_conditions, 1)


@dataclass(frozen=True)
class PairSample:
    """Pairs `first[i]`, `second[i]` of conditions that were drawn `counts` (draws x conditions) times."""

    first: np.ndarray
    second: np.ndarray
    counts: np.ndarray
    n_pairs: int  # before resampling

    @classmethod
    def observed(cls, n_conditions: int, used: np.ndarray) -> "PairSample":
        first, second = pair_indices(n_conditions)
        return cls(first[used], second[used], np.ones((1, n_conditions)), int(used.sum()))

    @cached_property
    def weights(self) -> np.ndarray:
        """Draws x pairs. A condition paired with its own copy is left out."""
        return self.counts.take(self.first, axis=1) * self.counts.take(self.second, axis=1)

    @cached_property
    def size(self) -> np.ndarray:
        return self.weights.sum(axis=1)[:, None, None]

    def weigh(self, vectors: np.ndarray, *, whitened: bool) -> np.ndarray:
        """Draws x RDMs x pairs, such that `a @ weigh(b)` is the inner product of a and b.

        Whitening undoes the covariance 2I + BB' of pairs that share a condition, where B marks each pair's
        two conditions. By Woodbury's identity that takes only a conditions x conditions system.
        """
        weighted = vectors * self.weights[:, None]
        if not whitened:
            return weighted
        sums = (weighted.reshape(-1, weighted.shape[-1]) @ self.incidence).reshape(*weighted.shape[:2], -1)
        effects = sums @ self._inverse
        return weighted - self.weights[:, None] * (effects[..., self.first] + effects[..., self.second])

    @cached_property
    def incidence(self) -> sparse.csr_array:
        ends = np.column_stack([self.first, self.second]).ravel()
        shape = (len(self.first), self.counts.shape[1])
        return sparse.csr_array((np.ones(ends.size), ends, np.arange(0, ends.size + 1, 2)), shape=shape)

    @cached_property
    def _inverse(self) -> np.ndarray:
        n_draws, n = self.counts.shape
        system = np.zeros((n_draws, n, n))
        system[:, self.first, self.second] = system[:, self.second, self.first] = self.weights
        system[:, range(n), range(n)] = system.sum(axis=2) + 2 * np.maximum(self.counts, 1)
        return np.linalg.inv(system)


def encode(vectors: np.ndarray, method: Method) -> np.ndarray:
    """The part of the work that no resample changes: sorting, for the rank methods."""
    return tie_codes(vectors) if method.ranked and len(vectors) else vectors


def features(encoded: np.ndarray, sample: PairSample, method: Method) -> np.ndarray:
    """Draws x RDMs x pairs: ranks or values, centred if the method asks for it."""
    shape = (len(sample.counts), *encoded.shape[-2:])
    if method.ranked and encoded.size:
        return centred_ranks(encoded, sample.weights)
    if not (method.centred and encoded.size):
        return np.broadcast_to(encoded, shape)
    means = encoded @ sample.weights[:, :, None] / sample.size
    centred = encoded - means
    # Round-off must not give a constant RDM a direction.
    centred[np.abs(centred) <= 1e-14 * np.abs(means)] = 0
    return centred


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def similarity(a: np.ndarray, b: np.ndarray, sample: PairSample, method: Method) -> np.ndarray:
    """Draws x rows of a x rows of b, from their features. NaN where it is undefined."""
    if method.kendall:
        return _kendall(a, b, sample, method)
    weighed = sample.weigh(a, whitened=method.whitened)
    products = weighed @ b.swapaxes(1, 2)
    if not method.corrects_ties:
        return 12 * products / (sample.size**3 - sample.size)
    norms = dot(b, sample.weigh(b, whitened=method.whitened))
    return np.clip(products / np.sqrt(dot(a, weighed))[:, :, None] / np.sqrt(norms)[:, None], -1, 1)


def plain_similarity(a: np.ndarray, b: np.ndarray, method: Method) -> float | None:
    """A short cut for two vectors, where setting up weights would take longer than the work. None where it
    does not apply: a missing pair, a nearly constant vector, or a method that gains little."""
    squares = a @ a, b @ b
    if method.whitened or (method.ranked and not method.kendall) or not squares[0] * squares[1] > 0:
        return None
    x, y = (a - a.sum() / len(a), b - b.sum() / len(b)) if method.centred else (a, b)
    spreads = x @ x, y @ y
    if min(spreads[0] / squares[0], spreads[1] / squares[1]) < 1e-16:
        return None
    if method.kendall:
        return float(kendall_tau(tie_codes(a), tie_codes(b), correct_ties=method.corrects_ties))
    return float(max(-1, min(x @ y / np.sqrt(spreads[0] * spreads[1]), 1)))


def rowwise_similarity(a: np.ndarray, b: np.ndarray, sample: PairSample, method: Method) -> np.ndarray:
    """Draws x rows: each row of a with the same row of b, or with its only row."""
    if method.kendall:
        return _rowwise_kendall(a, b, sample, method)
    weighed = sample.weigh(b, whitened=method.whitened)
    if not method.corrects_ties:
        return 12 * dot(a, weighed) / (sample.size**3 - sample.size)[:, 0]
    return dot(a, weighed) / np.sqrt(dot(b, weighed) * dot(a, sample.weigh(a, whitened=method.whitened)))


def _kendall(a: np.ndarray, b: np.ndarray, sample: PairSample, method: Method) -> np.ndarray:
    """Draws x rows of a x rows of b. A row is the same RDM in every draw."""
    # Any draw that holds two pairs puts them in their one true order, so the sum over draws does too.
    first, second = tie_codes(a.sum(axis=0)), tie_codes(b.sum(axis=0))
    if (sample.weights == 1).all():  # no resample, so nothing needs compiling
        taus = kendall_tau(first[:, None], second, correct_ties=method.corrects_ties)
        return np.repeat(taus[None], len(a), axis=0)
    from cogmap._rsa._compiled import kendall_scores

    weights = np.ascontiguousarray(sample.weights.T, dtype=np.int32)
    scores = [
        [kendall_scores(order, row, other, weights) for other in second]
        for row, order in zip(first, np.argsort(first), strict=True)
    ]
    divisor = sample.size * (sample.size - 1) / 2
    if method.corrects_ties:
        untied = [
            np.array([kendall_scores(np.argsort(row), row, row, weights) for row in codes], dtype=float).T
            for codes in (first, second)
        ]
        divisor = np.sqrt(untied[0][:, :, None] * untied[1][:, None])
    return np.transpose(scores, (2, 0, 1)) / divisor


def _rowwise_kendall(a: np.ndarray, b: np.ndarray, sample: PairSample, method: Method) -> np.ndarray:
    if (sample.weights == 1).all():
        return kendall_tau(tie_codes(a), tie_codes(b), correct_ties=method.corrects_ties)
    from cogmap._rsa._compiled import weighted_kendall

    taus = np.full(a.shape[:2], np.nan)
    for draw, weights in enumerate(sample.weights.astype(np.intp)):
        if len(drawn := np.flatnonzero(weights)):
            ranks = ((x[draw].take(drawn, axis=-1) + weights.sum() / 2).astype(np.intp) for x in (b, a))
            taus[draw] = weighted_kendall(*ranks, weights[drawn], method.corrects_ties)
    return taus


def remove_controls(
    vectors: np.ndarray, controls: np.ndarray, sample: PairSample, method: Method
) -> np.ndarray:
    """Residuals of features after regression on the controls' features; NaN where nothing is left."""
    weighed = sample.weigh(controls, whitened=method.whitened).swapaxes(1, 2)
    scale = np.sqrt(dot(controls, weighed.swapaxes(1, 2)))
    scale = np.where(scale > 0, scale, 1)
    controls, weighed = controls / scale[:, :, None], weighed / scale[:, None]
    inverse = np.linalg.pinv(np.nan_to_num(controls @ weighed), rcond=COLLINEAR, hermitian=True)
    residuals = vectors - vectors @ weighed @ inverse @ controls
    weights = sample.weights[:, None]
    residuals[dot(residuals, residuals * weights) <= COLLINEAR * dot(vectors, vectors * weights)] = np.nan
    return residuals


def partial_similarity(
    data: np.ndarray, models: np.ndarray, controls: np.ndarray, sample: PairSample, method: Method
) -> np.ndarray:
    """Draws x subjects x models, with the controls, if there are any, partialled out of both sides."""
    if controls.shape[1]:
        data, models = (remove_controls(side, controls, sample, method) for side in (data, models))
        method = method._replace(corrects_ties=True)
    return similarity(data, models, sample, method)


def with_polynomials(controls: np.ndarray, sample: PairSample) -> np.ndarray:
    """The controls with their squares and cubes, as far as there are pairs to spare.

    Data that follow a control alone seldom do so linearly, as square roots and ranks are not linear. A
    linear fit leaves the curvature in the residuals, where a related model would explain it.
    """
    degree = min(3, sample.n_pairs // (4 * controls.shape[1]))
    size = np.abs(controls).max(axis=-1, keepdims=True)
    scaled = controls / np.where(size > 0, size, 1)
    powers = (features(scaled**k, sample, Method()) for k in range(2, degree + 1))
    return np.concatenate([controls, *powers], axis=1)


def null_similarity(
    data: np.ndarray, models: np.ndarray, controls: np.ndarray, sample: PairSample, method: Method
) -> np.ndarray:
    """Draws x subjects x models: what `partial_similarity` gives on average if a model has no effect."""

    def norm(vectors: np.ndarray) -> np.ndarray:
        return np.sqrt(dot(vectors, sample.weigh(vectors, whitened=method.whitened)))[..., None]

    if not method.centred:  # reordering keeps a model's norm and, on average, makes it constant
        flat = sample.weigh(np.ones_like(data[:, :1]), whitened=method.whitened)
        model_means = dot(models, sample.weights[:, None])[..., None] / sample.size
        return dot(data, flat)[..., None] / norm(data) * (model_means / norm(models)).swapaxes(1, 2)
    if not controls.shape[1]:
        return np.zeros((*data.shape[:2], models.shape[1]))
    data, models = (remove_controls(side, controls, sample, method) for side in (data, models))
    bend = data - np.nan_to_num(remove_controls(data, with_polynomials(controls, sample), sample, method))
    means = sample.weigh(bend / norm(data), whitened=method.whitened) @ (models / norm(models)).swapaxes(1, 2)
    return np.where(np.abs(means) < 1e-12, 0.0, means)


def noise_ceilings(data: np.ndarray, sample: PairSample, method: Method) -> np.ndarray:
    """Draws x subjects x 2: each subject's similarity to the pool of the others, and to the pool of all."""
    if method.kendall and len(data) > 1:  # each draw lacks most pairs, and sorting them would be wasted
        return np.concatenate([noise_ceilings(*_one_draw(data, sample, i), method) for i in range(len(data))])
    scaled = data
    if not method.ranked:
        scaled = data / np.sqrt(dot(data, sample.weigh(data, whitened=False)))[..., None]
    total = scaled.sum(axis=1, keepdims=True)
    others = total - scaled
    if method.ranked:
        others, total = (
            centred_ranks(tie_codes(pool), sample.weights, compiling=method.kendall)
            for pool in (others, total)
        )
    return np.stack([rowwise_similarity(data, pool, sample, method) for pool in (others, total)], axis=-1)


def _one_draw(data: np.ndarray, sample: PairSample, draw: int) -> tuple[np.ndarray, PairSample]:
    drawn = np.union1d(np.flatnonzero(sample.weights[draw]), [0])  # never an empty array
    own = PairSample(sample.first[drawn], sample.second[drawn], sample.counts[[draw]], sample.n_pairs)
    return data[draw].take(drawn, axis=1)[None], own
