"""The measures of a representation's shape: each one's estimate, and the statistic that tests it."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.spatial.distance import pdist, squareform

from cogmap._geometry._inputs import spans_a_plane
from cogmap._geometry._nulls import (
    ROUND_OFF,
    Contrast,
    LinearStatistic,
    contrast_scores,
    order_contrast,
    pair_means,
    shuffled_scores,
    without_offsets,
)

_MOST_DIRECTIONS = 96
_SAME_ANGLE = 1e-4  # radians; positions are often float32
_TRACY_WIDOM = 3.3  # the largest eigenvalue of noise stays below this 999 times in 1,000
_SMALL_PLAN = 100_000  # items x (draws + items x directions)
BY_AXIS = ("", "_x", "_y")


class Products(NamedTuple):
    """Each is domains x items x items."""

    grams: np.ndarray  # of the patterns, without each unit's mean
    cleaned: np.ndarray  # the same, less the uneven noise that trials show
    rdms: np.ndarray

    def of_both(self, function: Callable[[np.ndarray], Any]) -> tuple[Any, Any]:
        """A function of `grams` and of `cleaned`, which are one array unless there are trials."""
        raw = function(self.grams)
        return raw, raw if self.cleaned is self.grams else function(self.cleaned)


class Scores(NamedTuple):
    estimates: np.ndarray  # by domain
    excess: np.ndarray  # domains x (1 + draws): the test statistic less its null mean; then the null's draws
    gain: np.ndarray | None = None  # by domain: the excess is about this times the linear statistic


class ShapeMeasure(NamedTuple):
    score: Callable[[Products], Scores]
    linear: LinearStatistic | None = None  # if uneven noise widens its null


class MeasurePlan(NamedTuple):
    """What depends only on the positions and the seed. Calls may share it, so never write to it."""

    measures: dict[str, ShapeMeasure]  # those that apply
    notes: dict[str, str]  # why each of the others does not
    swaps: np.ndarray  # (1 + draws) x items: -1 where an item's two contexts change places


def plan_measures(points: np.ndarray, n_permutations: int, seed: int) -> MeasurePlan:
    """`points` are sorted by x, then y. The latest plan is kept if it is small."""
    is_small = len(points) * (n_permutations + len(points) * _MOST_DIRECTIONS) <= _SMALL_PLAN
    return (_plan if is_small else _plan.__wrapped__)(tuple(map(tuple, points)), n_permutations, seed)


@lru_cache(maxsize=1)
def _plan(positions: tuple[tuple[float, ...], ...], n_permutations: int, seed: int) -> MeasurePlan:
    points, n, rng = np.array(positions), len(positions), np.random.default_rng(seed)
    points = (points - points.mean(axis=0)) / np.ptp(points, axis=0).max()
    orders = np.tile(np.arange(n), (n_permutations + 1, 1))
    orders[1:] = rng.permuted(orders[1:], axis=1)
    contrasts = [Contrast(column[orders], 1.0, 0.0) for column in points.T]
    found = {"distance": _correlation(points, range(points.shape[1]), [], contrasts)}
    notes = {"distance": "All the items are equally far apart."}
    notes |= dict.fromkeys(("second_axis", "order"), "It needs positions that spread over a plane.")
    notes |= {f"order{axis}": notes["order"] for axis in BY_AXIS}
    for name, axis in product(("cross_condition", "parallelism"), BY_AXIS):
        notes[name + axis] = "It needs positions that fill a 2-D lattice."
    if spans_a_plane(points):
        if len(models := _second_axis_models(points)):
            found["second_axis"] = ShapeMeasure(partial(_second_axis, points, models, orders[1:]))
        shape = lattice_shape(points)
        if shape:  # only the ranks' order is asked for, so they are spaced evenly
            points = np.indices(shape).reshape(2, n).T * np.ptp(points, axis=0) / (np.array(shape) - 1)
            found |= _lattice_measures(shape, n_permutations, rng)
        ordered = [axis for axis in (0, 1) if len(set(points[:, axis])) > 2]
        trends = {a: order_contrast(points[:, a], points[:, 1 - a], n_permutations, rng) for a in ordered}
        shared_ranks = [column[:, None] == column for column in points.T]
        for name, axes in {"order": (0, 1), "order_x": (0,), "order_y": (1,)}.items():
            own = [trends[axis] for axis in axes if axis in trends]
            notes[name] = "One axis follows from the other." if own else "Two ranks have no order to test."
            found[name] = _correlation(points, axes, shared_ranks, own) if own else None
    measures = {name: measure for name, measure in found.items() if measure is not None}
    taken = {*measures, *(name.removesuffix("_x") for name in measures)}
    swaps = np.vstack([np.ones(n), rng.choice([-1.0, 1.0], (n_permutations, n))])
    return MeasurePlan(measures, {name: note for name, note in notes.items() if name not in taken}, swaps)


def lattice_shape(points: np.ndarray) -> tuple[int, ...] | None:
    shape = tuple(len(set(column)) for column in points.T)
    return shape if len(shape) == 2 and min(shape) > 1 and math.prod(shape) == len(points) else None


def _flat(matrices: np.ndarray) -> np.ndarray:
    return matrices.reshape(len(matrices), -1)


def _basis(controls: list[np.ndarray]) -> np.ndarray:
    """The controls' orthonormal basis, (items x items) x controls."""
    return orth(_flat(np.array(controls, dtype=np.float64)).T)


def _centred_basis(n: int, controls: list[np.ndarray]) -> np.ndarray:
    """The same for Gram matrices: of white noise, and of a pattern for each group in each control."""
    centring = np.eye(n) - 1 / n
    return _basis([centring, *(centring @ control @ centring for control in controls)])


def _residual(basis: np.ndarray, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the controls leave of each matrix, and 1 / its length: 0 where they leave only round-off."""
    flat = _flat(matrices)
    left = flat - flat @ basis @ basis.T
    length = np.linalg.norm(left, axis=1)
    return left, 1 / np.where(length > ROUND_OFF * np.linalg.norm(flat, axis=1), length, np.inf)


def _correlation(
    points: np.ndarray, axes: range | tuple[int, ...], controls: list[np.ndarray], contrasts: list[Contrast]
) -> ShapeMeasure | None:
    """The partial correlation of the dissimilarities with the distances along `axes`.

    Its test statistic is scaled so that the two are equal for a perfect map. None if even that shows nothing.
    """
    n = len(points)
    apart, centring = 1 - np.eye(n), np.eye(n) - 1 / n
    of_rdms = _basis([apart, *(control * apart for control in controls)])
    of_grams = _centred_basis(n, controls)
    distances, weight = _residual(of_rdms, squareform(pdist(points[:, list(axes)]))[None])

    def correlate(rdms: np.ndarray) -> np.ndarray:
        left, gain = _residual(of_rdms, rdms)
        return left @ distances[0] * gain * weight

    model = np.sum([contrast.model for contrast in contrasts], axis=0)
    perfect = (centring @ points @ points.T @ centring)[None]
    fit = (np.vdot(model, perfect) * _residual(of_grams, perfect)[1]).item()
    if fit <= ROUND_OFF * points[:, list(axes)].var(axis=0).sum():
        return None
    scale = abs(correlate(squareform(pdist(points))[None]).item()) / fit

    def score(products: Products) -> Scores:
        gain = scale * _residual(of_grams, products.cleaned)[1]
        excess = contrast_scores(contrasts, products.cleaned * gain[:, None, None])
        return Scores(correlate(products.rdms), excess, gain)

    return ShapeMeasure(score, LinearStatistic(model, of_grams))


def _lattice_measures(
    shape: tuple[int, ...], n_permutations: int, rng: np.random.Generator
) -> dict[str, ShapeMeasure | None]:
    n = math.prod(shape)
    same = [ranks[:, None] == ranks for ranks in np.indices(shape).reshape(2, n)]
    measures: dict[str, ShapeMeasure | None] = {}
    for axis, suffix in enumerate(("_x", "_y")):
        orders = np.tile(np.arange(n).reshape(shape), (n_permutations + 1, 1, 1))
        orders[1:] = rng.permuted(orders[1:], axis=1 + axis)
        over = shape, axis, np.nonzero(np.triu(same[axis], 1)), orders.reshape(-1, n)
        linear = LinearStatistic(
            (same[axis] - 1 / shape[axis]) * ~same[1 - axis], _centred_basis(n, [same[1 - axis]])
        )
        measures["cross_condition" + suffix] = ShapeMeasure(partial(_cross_condition, *over))
        measures["parallelism" + suffix] = ShapeMeasure(partial(_parallelism, *over), linear)
    return measures


def _cross_condition(
    shape: tuple[int, ...], axis: int, pairs: tuple[np.ndarray, ...], orders: np.ndarray, products: Products
) -> Scores:
    """`pairs` are the items that share a rank, and `orders` shuffle the items within levels."""
    raw, cleaned = products.of_both(partial(_nearest_in_each_level, shape, axis))
    return Scores(
        raw[:, pairs[0], pairs[1]].mean(axis=1), pair_means(cleaned, pairs, orders) - 1 / shape[axis]
    )


def _parallelism(
    shape: tuple[int, ...], axis: int, pairs: tuple[np.ndarray, ...], orders: np.ndarray, products: Products
) -> Scores:
    """The items' inner products, once each level's patterns are centred and have a mean square of 1."""
    raw, cleaned = products.of_both(partial(_within_levels, shape, axis))
    own = np.einsum("dii->di", raw).reshape(-1, *shape)
    squares = _flat(np.broadcast_to(own.mean(axis=1 + axis, keepdims=True), own.shape))
    varies = squares > ROUND_OFF**2 * np.einsum("dii->d", products.grams)[:, None]
    inverse = 1 / np.sqrt(np.where(varies, squares, np.inf))
    gains = inverse[:, :, None] * inverse[:, None]
    return Scores(
        (raw * gains)[:, pairs[0], pairs[1]].mean(axis=1),
        pair_means(cleaned * gains, pairs, orders),
        gains[:, pairs[0], pairs[1]].mean(axis=1) / (2 * len(pairs[0])),
    )


def _squares(grams: np.ndarray) -> np.ndarray:
    lengths = np.einsum("dii->di", grams)
    return lengths[:, :, None] + lengths[:, None] - 2 * grams


def squared_distances(grams: np.ndarray) -> np.ndarray:
    squares = _squares(grams)
    return np.where(squares > 1e-13 * np.einsum("dii->di", grams).max(axis=1)[:, None, None], squares, 0.0)


def _centred_squares(grams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared distances less their mean, and 1 / their length."""
    apart = 1 - np.eye(grams.shape[1]).reshape(-1, 1)
    return _residual(apart / np.linalg.norm(apart), _squares(grams))


def _second_axis(points: np.ndarray, models: np.ndarray, shuffles: np.ndarray, products: Products) -> Scores:
    """The lowest score over `models`. It must beat the null of any one, so the draws take them in turn.

    The null shuffles what a linear map leaves. A map's own shuffles would pass for noise.
    """
    n, axes = len(points), orth(points)
    (raw, raw_gain), (cleaned, gain) = products.of_both(_centred_squares)
    estimates, excess = ((each @ _flat(models).T).min(axis=1) for each in (raw, cleaned))
    left = np.eye(n) - axes @ axes.T
    noise = _squares(left @ products.cleaned @ left) * (n - 1) / (n - 3)
    draws = shuffled_scores(noise, models, shuffles)
    return Scores(estimates * raw_gain, np.column_stack([excess, draws]) * gain[:, None])


def _second_axis_models(points: np.ndarray) -> np.ndarray:
    """A model of the squared distances for each order in which a direction can meet the items.

    Walk through the items in that order. If every unit is monotonic along the direction, no two steps of the
    pattern point against each other. On a map many do, because the walk zigzags. The model weighs the pairs
    of steps that a map opposes, and that share no item, so that noise adds nothing. A perfect map scores 1.
    """
    n = len(points)
    first, second = np.triu_indices(n, 1)
    ties = np.sort((np.angle((points[first] - points[second]) @ [1j, -1]) + _SAME_ANGLE / 2) % np.pi)
    ties = ties[np.diff(ties, append=ties[0] + np.pi) > _SAME_ANGLE]
    between = ties + np.diff(ties, append=ties[0] + np.pi) / 2
    between = between[:: -(-len(between) // _MOST_DIRECTIONS)]
    apart = np.abs(np.arange(n - 1)[:, None] - np.arange(n - 1)) > 1
    models = np.empty((len(between), n, n))
    for model, angle in zip(models, between, strict=True):
        walk = np.argsort(points @ [np.cos(angle), np.sin(angle)])
        steps, place = np.diff(points[walk], axis=0), np.argsort(walk)
        opposed = np.pad(np.maximum(-steps @ steps.T, 0) * apart, 1)
        model[:] = np.diff(np.diff(opposed, axis=0), axis=1).take(place, axis=0).take(place, axis=1)
    lengths = np.sqrt(np.einsum("mij,mij->m", models, models))
    if lengths.min() <= ROUND_OFF * lengths.max():  # some direction could pass for the map itself
        return models[:0]
    squares, gain = _centred_squares((points @ points.T)[None])
    perfect = _flat(models) @ squares[0] * gain / lengths
    models /= (lengths * perfect.min())[:, None, None]
    return models


def _nearest_in_each_level(shape: tuple[int, ...], axis: int, grams: np.ndarray) -> np.ndarray:
    """How often one of two items is the other's nearest neighbour within its level. Ties are shared."""
    squares = _squares(grams).reshape(*grams.shape[:2], *shape)
    slack = ROUND_OFF * squares.max(axis=(1, 2, 3), keepdims=True)
    nearest = squares <= squares.min(axis=2 + axis, keepdims=True) + slack
    shares = (nearest / nearest.sum(axis=2 + axis, keepdims=True)).reshape(grams.shape)
    return (shares + shares.transpose(0, 2, 1)) / 2


def _within_levels(shape: tuple[int, ...], axis: int, grams: np.ndarray) -> np.ndarray:
    cells = grams.reshape(-1, *shape, *shape)
    cells = cells - cells.mean(axis=1 + axis, keepdims=True)
    return (cells - cells.mean(axis=3 + axis, keepdims=True)).reshape(grams.shape)


def dimensionality(grams: np.ndarray, n_units: np.ndarray) -> np.ndarray:
    """The participation ratio of each domain, less what white noise is expected to add to its two traces.

    The noise is the mean of the eigenvalues that do not stand above its Marchenko-Pastur edge. Where none
    stands above it, signal cannot be told from noise, and nothing is taken off.
    """
    d, units = grams.shape[1] - 1, n_units[:, None]
    spectrum = np.maximum(np.linalg.eigvalsh(grams)[:, :0:-1], 0)
    ranks, most = np.arange(1, d), np.minimum(d, units)
    tails = spectrum[:, ::-1].cumsum(axis=1)[:, -2::-1]
    variances = tails / ((d - ranks) * np.maximum(units - ranks, 1))
    root = np.sqrt(d) + np.sqrt(units)
    edge = root**2 + _TRACY_WIDOM * root * np.cbrt(d**-0.5 + units**-0.5)
    stands_out = spectrum[:, :-1] > variances * edge
    stands_out &= (3 * ranks <= 2 * most) | (tails < ROUND_OFF**2 * spectrum[:, :1])
    rank = (stands_out * ranks).argmax(axis=1)
    noise = np.where(stands_out.any(axis=1), variances[np.arange(len(grams)), rank], 0.0)
    trace = spectrum.sum(axis=1) - d * n_units * noise
    added = noise * (n_units + d + 1) * (2 * trace + d * n_units * noise)
    return np.clip(trace**2 / np.maximum((spectrum**2).sum(axis=1) - added, trace**2 / d), 1.0, None)


def compression(points: np.ndarray, swaps: np.ndarray, products: Products, between: np.ndarray) -> Scores:
    """Domains come in pairs: x relevant, then y relevant. `between` is each pair's products across contexts.

    The statistic is a sum over items, and swapping an item's two contexts negates its term.
    """
    n, slopes = len(points), _slopes(points)
    grams, cleaned = (
        each.reshape(-1, 2, n, n) for each in (products.grams, without_offsets(products.cleaned))
    )
    raw, left = (np.einsum("ai,dcij,aj->dca", slopes, each, slopes) for each in (grams, cleaned))
    shares = raw / np.einsum("dcii->dc", grams)[..., None]
    total = np.maximum(shares.sum(axis=(1, 2)), ROUND_OFF**2)
    # Each context's gain is its variance along the axes, as its whole variance would count its noise.
    sizes = np.maximum(left.sum(axis=2), raw.sum(axis=2) / 4 + ROUND_OFF * np.einsum("dcii->dc", grams))
    scaled = cleaned / sizes[..., None, None]
    across = (between - between.transpose(0, 2, 1)) / np.sqrt(sizes.prod(axis=1))[:, None, None]
    terms = ((scaled[:, 0] - scaled[:, 1] + across) @ slopes.T * slopes.T) @ [0.5, -0.5]
    estimates = shares.reshape(-1, 4) @ [1, -1, -1, 1] / total
    return Scores(estimates.repeat(2), (terms @ swaps.T).repeat(2, axis=0), np.sqrt(0.5) / sizes.ravel())


def linear_compression(points: np.ndarray) -> LinearStatistic:
    x, y = _slopes(points)
    return LinearStatistic(without_offsets(np.outer(x, x) - np.outer(y, y)), _centred_basis(len(points), []))


def _slopes(points: np.ndarray) -> np.ndarray:
    slopes = np.linalg.pinv(points - points.mean(axis=0))
    return slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
