"""The second test of a model, which controls for each condition's noise and for the design.

A noisy mean lies far from all others, and neighbours in time are alike. Where either could pass for a model,
the model must also predict the residuals. This is a partial correlation of the dissimilarities as they
are, whatever the method, since noise does not add to ranks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial.distance import squareform

from cogmap._rsa._alignment import AlignedRDMs, Seeds
from cogmap._rsa._confounds import design_confounds, design_controls
from cogmap._rsa._ranks import centred_ranks, tie_codes
from cogmap._rsa._resampling import observed_features, permuted_products
from cogmap._rsa._sampling import Sampling
from cogmap._rsa._similarity import COLLINEAR, Method, PairSample, dot, with_polynomials

_FAINT_Z = 2.0  # a control costs little, so a faint resemblance to the design is enough for one
_LEAST_LEFT = 0.05  # of a model's variance; below this, errors in the controls would decide the test
_PAIRS_PER_CONTROL = 6
_ORDERS_COMPARED = 20
# The design's RDMs only approximate its effect. Where they explain most of a model, they are allowed to miss
# this share of its correlation.
_DESIGN_MISFIT = 0.4
_ONLY_OFFSETS = (
    "A model only sets single conditions apart from the rest, as noisier means would. Pass the trials to "
    "compute_rdm. If all conditions are equally noisy, or the RDM is cross-validated, pass "
    "RDM(rdm, equal_noise=True)."
)


class Adjusted(NamedTuple):
    """Each part is subjects x models, on the scale of a correlation."""

    slopes: np.ndarray  # the correlation that the model alone would give
    correlations: np.ndarray  # between what is left of the data and of the model
    plain: np.ndarray  # the correlation with nothing taken out but the caller's controls
    units: np.ndarray  # times `statistics`, it gives slopes
    statistics: np.ndarray  # (observed, then each permutation) x subjects x models


class Adjustment(NamedTuple):
    needed: np.ndarray  # by model
    for_design: bool  # whether the order of trials or the runs are among the controls
    reasons: list[str]  # by model: why it cannot be tested, or ""
    scores: Adjusted | None  # None if no model needs them


def adjust(
    each_model: Sequence[AlignedRDMs], ranked: bool, orders: np.ndarray, seeds: Seeds | None = None
) -> Adjustment:
    """`each_model` has a study for each model or seed, with its controls."""
    resembles = [design_confounds(study, _FAINT_Z)[0] for study in each_model]
    needed = np.array([bool(reason) or None in each_model[0].samplings for reason in resembles])
    reasons, scores = [""] * len(needed), None
    if needed.any():
        fits = []
        for i, study in enumerate(each_model):
            parts = study.each_subject() if resembles[i] else study.parts
            own, left = zip(*(_fit(part, ranked, orders, bool(resembles[i])) for part in parts), strict=True)
            fits.append(own)
            if needed[i] and np.mean(left) < _LEAST_LEFT:
                reasons[i] = resembles[i] or _ONLY_OFFSETS
        by_field = zip(*(part for own in fits for part in own), strict=True)
        joined = (np.concatenate(values) for values in by_field)
        scores = Adjusted(*(values.reshape(len(fits), -1, *values.shape[1:]).T for values in joined))
    if seeds is not None and seeds.counts.max() > 1:
        needed = seeds.mean(needed.astype(float)) > 0
        reasons = [max(own) for own in np.split(np.array(reasons, object), seeds.counts.cumsum()[:-1])]
        if scores is not None:
            pooled = Adjusted(*map(seeds.mean, scores))
            weighted = seeds.mean(scores.statistics * scores.units) / np.where(pooled.units, pooled.units, 1)
            scores = pooled._replace(statistics=weighted)
    return Adjustment(needed, any(resembles), reasons, scores)


def _fit(study: AlignedRDMs, ranked: bool, orders: np.ndarray, for_design: bool) -> tuple[Adjusted, float]:
    """The scores of one model, with the subjects first, and the share of its variance that is left."""
    data, model, controls, sample = observed_features(study, Method())
    if ranked:
        model = centred_ranks(tie_codes(study.models[:, study.shared]), sample.weights)
    rows = np.vstack([data[0], model[0]])
    rows /= _row_lengths(rows)
    given = _basis(controls[0])
    whole = rows - rows @ given.T @ given
    nuisance = with_polynomials(controls, sample)[0] if controls.size else controls[0]
    if for_design and study.samplings[0]:
        of_design = design_controls(study.samplings[0], study.n_conditions)[:, study.shared]
        nuisance = np.vstack([nuisance, of_design[: max(sample.n_pairs // _PAIRS_PER_CONTROL, 1)]])
    left, basis = _residuals(rows, nuisance, sample)

    size, whole_size = (np.sqrt(dot(x, x)).clip(1e-12) for x in (left, whole))
    is_left = size**2 > COLLINEAR
    left[~is_left] = 0
    full = np.zeros((len(left) + len(basis), len(study.shared)))
    full[:, study.shared] = np.vstack([basis, left])
    statistics, kept = np.zeros((len(study.data), len(orders))), np.zeros(len(study.data))
    if is_left[-1]:
        statistics, kept = _studentised(full, len(basis), orders, study.shared.mean())
    units = size[:-1] / size[-1] * kept * whole_size[-1] / whole_size[:-1]
    plain = whole[:-1] @ whole[-1] / (whole_size[:-1] * whole_size[-1])
    share = (size[-1] / whole_size[-1]) ** 2
    if is_left[-1] and for_design:
        statistics[:, 1:] *= _slow_noise_ratio(study.samplings[0], full[-1], orders)
        statistics[:, 0] -= _DESIGN_MISFIT * (1 - share) ** 2 * plain / units.clip(1e-12)
    tested = statistics[:, 0]
    return Adjusted(tested * units, tested / np.hypot(1, tested), plain, units, statistics), share


def _studentised(
    rows: np.ndarray, n_controls: int, orders: np.ndarray, present: float
) -> tuple[np.ndarray, np.ndarray]:
    """Subjects x orders: r / sqrt(1 - r²) of each partial correlation. And the observed sqrt(1 - r²).

    `rows` are the controls' basis, the subjects' residuals and the model's, with 0 for a missing pair. A
    reordered model keeps only the share of its pairs that is `present`.
    """

    def cosines(vectors: np.ndarray) -> np.ndarray:
        vectors = vectors / _row_lengths(vectors)
        return permuted_products(vectors[:-1], vectors[-1:], orders)[0]

    correlations, loss = cosines(rows), np.append(1, np.full(len(orders) - 1, present))
    # The controls explain some of a reordered model, which a partial correlation does not count.
    free = (1 - np.sum(correlations[:n_controls] ** 2, axis=0) / loss).clip(COLLINEAR)
    r = correlations[n_controls:]
    r *= 1 / np.sqrt(free * loss)
    unexplained = 1 - r.clip(-1 + 1e-9, 1 - 1e-9, out=r) ** 2
    # Noisy pairs scatter more, so a model that weights them heavily varies more than its permutations do.
    variances = cosines(rows[n_controls:] ** 2)
    variances.clip(1e-12, out=variances)
    variances *= 1 / loss
    r *= np.sqrt(variances[:, :1])
    variances *= unexplained
    r /= np.sqrt(variances, out=variances)
    return r, np.sqrt(unexplained[:, 0])


def _residuals(rows: np.ndarray, nuisance: np.ndarray, sample: PairSample) -> tuple[np.ndarray, np.ndarray]:
    """RDMs x pairs without offsets and nuisance, and a basis of what the nuisance adds to the offsets."""
    first, second, pairs_of = sample.first, sample.second, sample.incidence.T
    together = np.diag(np.bincount(np.append(first, second), minlength=pairs_of.shape[0]))
    together[first, second] = together[second, first] = 1
    inverse = np.linalg.pinv(together, 1e-10, hermitian=True)

    def offsets(vectors: np.ndarray) -> np.ndarray:
        return (pairs_of @ vectors.T).T @ inverse

    def without(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
        if not len(vectors):
            return vectors
        rest = vectors - (sample.incidence @ offsets(vectors).T).T
        return rest - rest @ basis.T @ basis

    nuisance = nuisance / _row_lengths(nuisance)
    basis = _basis(without(nuisance, nuisance[:0]), scaled=True)
    left, own = without(rows, basis), offsets(rows)
    # A root or a correlation makes two offsets non-additive, so fit their product (Tukey's term).
    # Its weight is bounded so that more noise still means more distance, or it would absorb real categories.
    own -= own.mean(axis=1, keepdims=True)
    products = without(own[:, first] * own[:, second], basis)
    bend = dot(left, products) / dot(products, products).clip(1e-24)
    bend = bend.clip(-1 / own.max(axis=1).clip(1e-12), 1 / (-own).max(axis=1).clip(1e-12))
    return left - bend[:, None] * products, basis


def _row_lengths(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1, keepdims=True).clip(np.finfo(float).tiny)


def _basis(vectors: np.ndarray, *, scaled: bool = False) -> np.ndarray:
    """Orthonormal rows that span `vectors`. If these were `scaled` to length 1, short ones are round-off."""
    if not len(vectors):
        return vectors
    if not scaled:
        vectors = vectors / _row_lengths(vectors)
    _, strengths, axes = linalg.svd(vectors, full_matrices=False)
    return axes[strengths**2 > COLLINEAR]


def _slow_noise_ratio(sampling: Sampling | None, model: np.ndarray, orders: np.ndarray) -> float:
    """How much more the model's score varies under autocorrelated noise than its permutations' do."""
    if sampling is None or sampling.order_noise is None or len(orders) == 1:
        return 1.0
    matrix, covariance = squareform(model), -sampling.order_noise / 2
    if sampling.sequence is not None:
        covariance += np.eye(len(matrix)) * len(matrix) / np.count_nonzero(sampling.sequence[0] >= 0)
    products = (matrix[np.ix_(order, order)] @ covariance for order in orders[:_ORDERS_COMPARED])
    observed, *permuted = (np.vdot(own, own.T) for own in products)
    return float(np.sqrt(max(observed / np.mean(permuted), 1)))
