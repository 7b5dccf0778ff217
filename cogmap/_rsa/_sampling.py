"""How a design biases an RDM: by unequal counts of trials, autocorrelated noise, or one order in all runs."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from cogmap._rsa._conditions import count_cells, fit_conditions

_MATERIAL = 0.05  # the noise's spread over pairs, as a share of the spread of the squared distances
_SAMPLED_UNITS = 32  # enough to show how large the noise is, and whether it is autocorrelated
_CLEAR_Z = 3.5
_MOST_LAGS = 200
_SAME_ORDER = 0.9  # the share of the variance in time that lies between conditions


class Sampling(NamedTuple):
    """Each part is None where it is too small to matter."""

    rarity: np.ndarray | None  # by condition: 1 / its number of observations
    order_noise: np.ndarray | None  # conditions x conditions: squared distances from autocorrelated noise
    times: np.ndarray | None  # by condition: its place in a run, where noisy runs all have one order
    cross_validated: bool
    sequence: np.ndarray | None = None  # (condition or -1, run) x noisy trials, in order of time
    timeless: bool = False  # on the caller's word; `sequence` then shows only who shared a run

    def select(self, rows: list[int]) -> "Sampling":
        sequence = self.sequence
        if sequence is not None:
            new_codes = np.full(max(sequence[0].max(), *rows) + 2, -1)
            new_codes[rows] = range(len(rows))
            sequence = np.array([new_codes[sequence[0]], sequence[1]])
        return self._replace(
            sequence=sequence,
            rarity=None if self.rarity is None else self.rarity[rows],
            times=None if self.times is None else self.times[rows],
            order_noise=None if self.order_noise is None else self.order_noise[np.ix_(rows, rows)],
        )


def without_time(sampling: Sampling | None) -> Sampling | None:
    """For rows whose order cannot matter. Their counts and runs still do."""
    return sampling and sampling._replace(order_noise=None, times=None, timeless=True)


def event_numbers(X: Any) -> list[np.ndarray] | None:
    """For patterns that each sum up several events: (run, place in the run) x each one's events."""
    coords = getattr(X, "coords", ())
    if not all(name in coords and X[name].dims == X.dims[:1] for name in ("run", "event_numbers")):
        return None
    runs = np.unique(X["run"].values, return_inverse=True)[1]
    places = (np.array(text.split(), dtype=int) for text in X["event_numbers"].values)
    return [np.array([np.full(len(own), run), own]) for run, own in zip(runs, places, strict=True)]


def sampling_of(
    values: np.ndarray,
    conditions: np.ndarray,
    runs: np.ndarray,
    metric: str,
    by_time: np.ndarray,
    events: list[np.ndarray] | None = None,
) -> Sampling | None:
    """None without repeats: such rows may be means, whose counts and order are unknown.

    `values` is observations x units, `by_time` lists its rows in order of time, and `events` is from
    `event_numbers`.
    """
    cross_validated = metric == "crossnobis"
    if events is None and not cross_validated and len(values) == conditions.max() + 1:
        return None
    cells, sequence, shares = count_cells(conditions, runs), None, np.ones(len(values))
    if events is not None:
        sequence, shares = _sequence_of_events(conditions, events), 1 / np.array([e.shape[1] for e in events])
    # A mean's noise, in that of a typical row.
    rarity = np.bincount(conditions, shares / shares.mean()) / np.bincount(conditions) ** 2
    uneven = np.ptp(rarity) > 1e-9 * rarity.max() and not cross_validated
    if (dof := len(values) - sum(cells.shape) + 1) < 3:
        is_known = cross_validated or events is not None
        return (
            Sampling(rarity if uneven else None, None, None, cross_validated, sequence) if is_known else None
        )
    rows = by_time[np.argsort(runs[by_time], kind="stable")]
    columns = np.linspace(0, values.shape[1] - 1, min(_SAMPLED_UNITS, values.shape[1])).astype(int)
    units, conditions, runs = values[np.ix_(rows, columns)], conditions[rows], runs[rows]
    means, offsets, _ = fit_conditions(units, conditions, runs, cells)
    residuals = units - means[conditions] - offsets[runs]
    is_noisy = np.abs(residuals).max() > 1e-9 * np.abs(means).max()
    if not is_noisy:
        return Sampling(None, None, None, cross_validated)
    rho, times = _clear_autocorrelation(residuals, runs), _fixed_times(conditions, runs)
    sequence = np.array([conditions, runs]) if sequence is None else sequence
    if not (rho or uneven):
        return Sampling(None, None, times, cross_validated, sequence)
    variance, floor = np.vdot(residuals, residuals) / dof, _MATERIAL * pdist(means, "sqeuclidean").std()
    matters = uneven and variance * np.sqrt(2) * np.std(rarity) > floor
    order_noise = _order_noise(conditions, runs, rho) if rho else None
    if order_noise is not None and variance * squareform(order_noise, checks=False).std() <= floor:
        order_noise = None
    return Sampling(rarity if matters else None, order_noise, times, cross_validated, sequence)


def _sequence_of_events(conditions: np.ndarray, events: list[np.ndarray]) -> np.ndarray:
    runs, places = np.hstack(events)
    shown = np.full((runs.max() + 1, places.max() + 1), -1)
    shown[runs, places] = np.repeat(conditions, [own.shape[1] for own in events])
    return np.array([shown.ravel(), np.repeat(range(len(shown)), shown.shape[1])])


def _fixed_times(conditions: np.ndarray, runs: np.ndarray) -> np.ndarray | None:
    sizes = np.bincount(runs)
    places = (np.arange(len(runs)) - (sizes.cumsum() - sizes)[runs] + 0.5) / sizes[runs]
    times = np.bincount(conditions, places) / np.bincount(conditions)
    return times if times[conditions].var() > _SAME_ORDER * places.var() else None


def _clear_autocorrelation(residuals: np.ndarray, runs: np.ndarray) -> float:
    """At lag 1 within runs, or 0 if chance could give it."""
    products = np.einsum("ij,ij->i", residuals[1:], residuals[:-1])[runs[1:] == runs[:-1]]
    if products.sum() <= _CLEAR_Z * np.linalg.norm(products):
        return 0.0
    return float(min(products.mean() * len(residuals) / np.vdot(residuals, residuals), 0.99))


def _order_noise(conditions: np.ndarray, runs: np.ndarray, rho: float) -> np.ndarray:
    """What AR(1) noise of variance 1 adds to the squared distances, beyond white noise."""
    counts = np.bincount(conditions)
    covariance = np.zeros((len(counts), len(counts)))
    for lag in range(1, min(int(np.log(0.02) / np.log(rho)) + 2, _MOST_LAGS, len(runs))):
        same_run = runs[lag:] == runs[:-lag]
        np.add.at(covariance, (conditions[lag:][same_run], conditions[:-lag][same_run]), rho**lag)
    covariance = (covariance + covariance.T) / np.outer(counts, counts)
    return np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
