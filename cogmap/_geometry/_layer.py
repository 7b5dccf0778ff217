"""Take every measure of one layer, domain by domain and context by context."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cogmap._checks._arguments import as_labels, factorize
from cogmap._checks._errors import InputError
from cogmap._checks._labels import index_labels, match_labels, preview
from cogmap._geometry._inputs import (
    ItemLayout,
    UnitBlocks,
    centre_units,
    check_items,
    coordinate,
    spans_a_plane,
)
from cogmap._geometry._measures import (
    Products,
    Scores,
    ShapeMeasure,
    compression,
    dimensionality,
    lattice_shape,
    linear_compression,
    squared_distances,
)
from cogmap._geometry._nulls import UnevenNoise, uneven_part
from cogmap._geometry._trials import MeanNoise

FEWEST_ITEMS = 4
FEWEST_UNITS = 2
BOTH_AXES = ("cross_condition", "parallelism")  # each is the mean of a measure for x and one for y
_BATCH_VALUES = 2_000_000


class Measured(NamedTuple):
    """One measure of one layer."""

    estimates: np.ndarray  # by subject
    null_means: np.ndarray  # by subject
    null_variances: np.ndarray  # by subject
    draws: np.ndarray  # of the subjects' mean


class _Domain(NamedTuple):
    """One domain in one context."""

    centred: np.ndarray  # items x units, scaled
    n_varying: int
    noise: MeanNoise | None  # on the same scale
    correlation_rdm: np.ndarray | None


class UnusableLayer(InputError):
    """One layer cannot be measured, though the others may."""


def rows_by_context(items: ItemLayout, contexts: Any, layers: Any) -> tuple[np.ndarray, np.ndarray]:
    """Contexts x items: the rows of the activity, sorted by position. And those positions, with x first."""
    points, groups = items.points, [np.arange(len(items.points))]
    if contexts is not None:
        relevant = _relevant_axes(items, contexts, layers)
        groups = [np.flatnonzero(relevant == axis) for axis in (0, 1)]
    if [name.lower() for name in items.axes] == ["y", "x"]:
        points, groups = points[:, ::-1], groups[::-1]
    for group in groups:
        check_items(points[group], FEWEST_ITEMS, ", or pass contexts" if contexts is None else " and context")
    groups = [group[np.lexsort(points[group].T[::-1])] for group in groups]
    if not np.array_equal(points[groups[0]], points[groups[-1]]):
        raise InputError("The two contexts have different positions. Pass each position once in each.")
    return np.array(groups), points[groups[0]]


def _relevant_axes(items: ItemLayout, contexts: Any, layers: Any) -> np.ndarray:
    """For each item, the column of the positions that matters in its context."""
    contexts = items.contexts if items.trials else contexts
    values = coordinate(contexts, "contexts", layers).values if isinstance(contexts, str) else contexts
    labels = as_labels(values, "contexts", len(items.points))
    if not items.coordinates and items.labels and (own := index_labels(values, items.labels)):
        labels = labels[match_labels(items.labels, own, (items.source, "contexts"))]
    codes, names = factorize(labels)
    if len(names) != 2 or not spans_a_plane(items.points):
        raise InputError(
            f"contexts must hold two labels, one for each axis of 2-D positions; got {len(names)}, and "
            f"positions of shape {items.points.shape}."
        )
    words = [f"{name:g}" if isinstance(name, float) else str(name).lower() for name in names]
    for axes in [name.lower() for name in items.axes], ["x", "y"], ["0", "1"]:
        if set(words) == set(axes):
            return np.array([axes.index(word) for word in words])[codes]
    raise InputError(
        f"contexts has {preview(names)}, which do not say which axis is relevant, and that decides the sign "
        f"of compression. If {names[0]!r} makes the first column of positions relevant, pass "
        f'np.where(np.asarray(contexts) == {names[0]!r}, "x", "y"). Or name the columns of positions after '
        f"the contexts."
    )


def measure_layer(
    population: UnitBlocks,
    rows: np.ndarray,
    points: np.ndarray,
    measures: dict[str, ShapeMeasure],
    swaps: np.ndarray,
    metric: str,
    advance: Callable[[float], None],
) -> dict[str, Measured]:
    """`swaps` is (1 + draws) x items: -1 where an item's two contexts change places."""
    activity = [domain for block in population.blocks for domain in block]
    uneven = UnevenNoise(len(points), lattice_shape(points))
    size = max(1, _BATCH_VALUES // (len(rows) * max(len(points) ** 2, len(swaps))))
    batches = []
    for start in range(0, len(activity), size):
        which = range(start, min(start + size, len(activity)))
        domains = [_read_domain(population, i, activity[i], own, metric) for i in which for own in rows]
        batches.append(_measure_domains(domains, len(rows), points, measures, swaps, uneven))
        advance(len(which) / len(activity))
    values = {}
    for name in batches[0]:
        parts = zip(*(each[name] for each in batches), strict=True)
        values[name] = [population.by_subject(np.vstack(own) if len(own) > 1 else own[0]) for own in parts]
    for name in BOTH_AXES:
        if f"{name}_x" in values:
            values[name] = [
                (x + y) / 2 for x, y in zip(values[f"{name}_x"], values[f"{name}_y"], strict=True)
            ]
            # The axes are shuffled apart but are not independent, so allow for a perfect correlation.
            values[name][1][:, 1:] *= np.sqrt(2)
    found = {}
    for name, (estimates, excess) in values.items():
        null_means, draws = estimates[:, 0] - excess[:, 0], excess[:, 1:]
        variances = draws.var(axis=1, ddof=1) if draws.shape[1] > 1 else np.full(len(draws), np.nan)
        found[name] = Measured(estimates[:, 0], null_means, variances, null_means.mean() + draws.mean(axis=0))
    return found


def _read_domain(
    population: UnitBlocks, domain: int, X: np.ndarray, rows: np.ndarray, metric: str
) -> _Domain:
    activity = X[None, rows].astype(np.float64, copy=False)
    centred, lengths = centre_units(activity)
    if (n_varying := int(np.count_nonzero(lengths))) < FEWEST_UNITS:
        few = f"has too few units that vary: 1, where {FEWEST_UNITS} are needed"
        raise UnusableLayer(
            f"{population.describe(domain)} {few if n_varying else 'is constant over the items'}."
        )
    if (noise := population.noise[domain]) is not None:
        centring, cells = np.eye(len(rows)) - 1 / len(rows), np.ix_(rows, rows)
        noise = noise._replace(
            counts=noise.counts[rows],
            covariance=centring @ noise.covariance[cells] @ centring / lengths.max() ** 2,
            variance=noise.variance / lengths.max() ** 2,
            errors=noise.errors[:, cells[0], cells[1]],
        )
    rdm = None if metric == "euclidean" else _correlation_distances(activity, population.name)[0]
    return _Domain(centred[0] / lengths.max(), n_varying, noise, rdm)


def _measure_domains(
    domains: list[_Domain],
    n_contexts: int,
    points: np.ndarray,
    measures: dict[str, ShapeMeasure],
    swaps: np.ndarray,
    uneven: UnevenNoise,
) -> dict[str, list[np.ndarray]]:
    """By measure: the estimates as a column, and domains x (the excess over the null, then its draws)."""
    grams = np.array([one.centred @ one.centred.T for one in domains])
    cleaned, has_trials = grams, any(one.noise for one in domains)
    if has_trials:
        cleaned = grams.copy()
        for gram, one in zip(cleaned, domains, strict=True):
            gram -= 0 if one.noise is None else uneven_part(one.noise.covariance)
    is_euclidean = domains[0].correlation_rdm is None
    rdms = (
        np.sqrt(squared_distances(grams)) if is_euclidean else np.array([d.correlation_rdm for d in domains])
    )
    products = Products(grams, cleaned, rdms)
    scores = {name: measure.score(products) for name, measure in measures.items()}
    linear = {name: measure.linear for name, measure in measures.items() if measure.linear}
    if n_contexts == 2:
        between = np.array(
            [x.centred @ y.centred.T for x, y in zip(domains[::2], domains[1::2], strict=True)]
        )
        scores["compression"] = compression(points, swaps, products, between)
        linear["compression"] = linear_compression(points)
    size = 1 if has_trials else len(domains)  # trials give each its own noise
    for start in range(0, len(domains) if len(swaps) > 2 else 0, size):
        some = slice(start, start + size)
        tests = [
            (own, np.asarray(scores[name].gain)[some], scores[name].excess[some, 1:])
            for name, own in linear.items()
        ]
        uneven.widen(cleaned[some], domains[start].noise, tests)
    if not is_euclidean:
        _ask_for_correlations_too(scores, measures, products)
    values = {name: [each.estimates[:, None], each.excess] for name, each in scores.items()}
    dimensions = dimensionality(grams, np.array([one.n_varying for one in domains]))
    values["dimensionality"] = [dimensions[:, None], np.full((len(grams), 1), np.nan)]
    if n_contexts == 1:
        return values
    return {name: [(each[::2] + each[1::2]) / 2 for each in own] for name, own in values.items()}


def _ask_for_correlations_too(
    scores: dict[str, Scores], measures: dict[str, ShapeMeasure], products: Products
) -> None:
    """Noise scales correlations, which no offset undoes. So the weaker of the two statistics counts."""
    centring = np.eye(products.rdms.shape[1]) - 1 / products.rdms.shape[1]
    of_correlations = products._replace(cleaned=-centring @ products.rdms @ centring)
    for name, own in scores.items():
        if name.startswith(("distance", "order")):
            other = measures[name].score(of_correlations).excess
            own.excess[:] = np.where(other[:, :1] < own.excess[:, :1], other, own.excess)


def _correlation_distances(activity: np.ndarray, name: str) -> np.ndarray:
    patterns, lengths = centre_units(activity.transpose(0, 2, 1))
    if not lengths.all():
        raise UnusableLayer(f"{name} is constant across units for an item, so use metric='euclidean'.")
    patterns /= lengths[:, None]
    return squared_distances(patterns.transpose(0, 2, 1) @ patterns) / 2
