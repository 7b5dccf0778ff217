"""The k-fold modulation of pair signals, for many subjects and orders of the items at once."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cogmap._checks._errors import InputError
from cogmap._grid._angles import aligned_contrast, mean_of_present

_BLOCK = 2**15  # values per array in one block of shuffles: small enough to stay in the cache
_FEW_ITEMS = 50  # up to here, a dense product is quicker than a running sum
_ROUND_OFF = 1e-10  # on z-scored states
_SINGLE_ROUND_OFF = 1e-6  # several times the relative error of a sum of products in single precision
_CELLS = 2**14  # in each quarter of the table that gives a phase's range


class Pairs:
    """The item pairs, sorted by axis: their direction modulo a half turn, in half turns.

    (a, b) and (b, a) have the same signal and, for even symmetries, the same regressors, so one stands for
    both. Every step is linear in the states, so no pair signal is ever formed.
    """

    def __init__(self, positions: np.ndarray) -> None:
        first, second = np.triu_indices(len(positions), 1)
        steps = positions[second] - positions[first]
        same = np.flatnonzero(~steps.any(axis=1))
        if same.size:
            raise InputError(
                f"positions puts items {first[same[0]]} and {second[same[0]]} at the same point, so their "
                f"pair has no direction. Average or drop one of them."
            )
        self.angles = np.arctan2(steps[:, 1], steps[:, 0])
        self.axes, which, counts = np.unique(
            np.round(self.angles / np.pi, 12) % 1, return_inverse=True, return_counts=True
        )
        self.counts = np.concatenate([[0], counts.cumsum()])
        halves, items = np.full(2 * len(first), 0.5), np.concatenate([first, second])
        self.pair_means = sparse.csr_array((halves, (np.tile(np.arange(len(first)), 2), items)))
        # Row 0 stays empty, so that running sums start at zero.
        self.axis_sums = sparse.csr_array((halves, (np.tile(which + 1, 2), items)))

    def regression(self, k: int) -> np.ndarray:
        """2 x items: the weights that give the coefficients of cos kθ and sin kθ, beside an intercept."""
        design = np.column_stack([np.cos(k * self.angles), np.sin(k * self.angles)])
        design -= design.mean(axis=0)
        if np.linalg.eigvalsh(design.T @ design)[0] < 1e-9 * len(design):
            raise InputError(
                f"positions gives only {2 * len(self.axes)} distinct directions, which leave the {k}-fold "
                f"phase undetermined. Use more items, not all on a line, or drop {k} from symmetries."
            )
        return (self.pair_means.T @ np.linalg.pinv(design).T).T

    def cumulate(self, values: np.ndarray) -> np.ndarray:
        """Items x cases -> (axes + 1) x cases: the summed signal of all pairs before each axis."""
        if len(values) <= _FEW_ITEMS:
            return self.axis_sums.toarray().cumsum(axis=0) @ values
        return (self.axis_sums @ values).cumsum(axis=0)


class _Bins:
    """The k bins of the half turn that starts at a phase, for each range of phases that fills them alike."""

    def __init__(self, pairs: Pairs, k: int) -> None:
        # A direction on an edge goes to the later bin, whatever the round-off.
        crossings = np.unique((k * (pairs.axes + 1e-9) + 0.5) % 1)  # phases at which an edge meets an axis
        self._limits = np.concatenate([[0], crossings, crossings + 1, [2]])
        phases = self._limits[1:] - np.diff(self._limits) / 2
        edges = (phases + np.arange(k + 1)[:, None] - 0.5) / k - 1e-9
        laps = np.floor(edges)
        self._before, self._laps = np.searchsorted(pairs.axes, edges - laps), np.diff(laps, axis=0)
        counts = np.diff(pairs.counts[self._before], axis=0) + self._laps * pairs.counts[-1]
        self._counts = np.where(counts == 0, np.nan, counts)

    def ranges(self, resultants: np.ndarray) -> np.ndarray:
        """The range of each phase, which is that of its first peak after zero."""
        phase = np.round(np.angle(resultants) / np.pi, 12)
        return np.searchsorted(self._limits[1:-1], phase + 2 * (phase < 0))

    def rough_ranges(self, x: np.ndarray, y: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`ranges` of x + iy from a table, and where they are in doubt if that may be off by `error`."""
        limits = _around_diamond(np.cos(np.pi * self._limits), np.sin(np.pi * self._limits))
        table = np.repeat(np.arange(len(limits) - 1), np.diff(np.rint(limits * _CELLS).astype(np.intp)))
        place = _around_diamond(x, y)
        ranges = table.take((place * _CELLS).astype(np.intp), mode="clip")
        room = np.minimum(place - limits.take(ranges), limits[1:].take(ranges) - place)
        return ranges, room * np.maximum(np.abs(x), np.abs(y)) <= error

    def means(self, cumulated: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        """k x cases: the mean signal in each bin."""
        sums = cumulated.take((self._before * len(ranges)).take(ranges, axis=1) + np.arange(len(ranges)))
        means = self._laps.take(ranges, axis=1)
        means *= cumulated[-1]
        means += np.diff(sums, axis=0)
        return np.divide(means, self._counts.take(ranges, axis=1), out=means)


def _around_diamond(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From 0 to 4: it rises with the angle of (x, y), never faster, and is much quicker to compute."""
    return 2 - np.copysign(1 + x / np.maximum(np.abs(x) + np.abs(y), 1e-30), y)


class Modulation(NamedTuple):
    effects: np.ndarray  # subjects x orders, the true order first
    resultant: np.ndarray  # subjects; complex, its angle is k times the phase
    curve: np.ndarray  # subjects x k
    null_curve: np.ndarray


def modulations(
    fit: np.ndarray, test: np.ndarray, pairs: Pairs, symmetries: list[int], orders: np.ndarray
) -> list[Modulation]:
    n_subjects, n_items, _ = fit.shape
    region, inverse = test.mean(axis=2).T, np.argsort(orders, axis=1)
    bins = [_Bins(pairs, k) for k in symmetries]
    weights = [pairs.regression(k) for k in symmetries]
    ranges = [_phase_ranges(fit, w[:, inverse.T], own).T for w, own in zip(weights, bins, strict=True)]
    curves = [np.empty((k, len(orders), n_subjects)) for k in symmetries]
    step = max(8, 4 * _BLOCK // (n_subjects * len(pairs.axes)))
    for start in range(0, len(orders), step):
        block = slice(start, start + step)
        cumulated = pairs.cumulate(region[orders[block].T].reshape(n_items, -1))
        for own, curve, each in zip(bins, curves, ranges, strict=True):
            curve[:, block] = own.means(cumulated, each[block].ravel()).reshape(len(curve), -1, n_subjects)
    return [
        Modulation(
            _effect(curve).T,
            _resultants(fit.mT, w[..., None])[:, 0],
            curve[:, 0].T,
            mean_of_present(curve[:, 1:], axis=1).T,
        )
        for curve, w in zip(curves, weights, strict=True)
    ]


def _phase_ranges(states: np.ndarray, weights: np.ndarray, bins: _Bins) -> np.ndarray:
    """Subjects x orders. Single precision settles nearly all, and the few in doubt are computed again."""
    ranges, in_doubt = bins.rough_ranges(*_rough_resultants(states, weights))
    step = max(16, _BLOCK // states.shape[2])
    for subject in np.flatnonzero(in_doubt.any(axis=1)):
        doubts = np.flatnonzero(in_doubt[subject])
        for start in range(0, len(doubts), step):
            orders = doubts[start : start + step]
            ranges[subject, orders] = bins.ranges(_resultants(states[subject].T, weights[..., orders]))
    return ranges


def _resultants(units: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[Subjects x] orders: the sum of the units' phases as unit vectors. `weights` is 2 x items x orders."""
    coefficients = units @ weights[0] + 1j * (units @ weights[1])
    length = np.abs(coefficients)
    length[length < _ROUND_OFF] = np.inf  # a unit without modulation has no phase
    resultants = (coefficients / length).sum(axis=-2)
    return np.where(np.abs(resultants) < _ROUND_OFF, 0, resultants)


def _rough_resultants(states: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """3 x subjects x orders: both parts of `_resultants` in single precision, and how far it can be off."""
    units = states.mT - states.mean(axis=1)[..., None]  # the weights add up to zero
    sizes = np.linalg.norm(units, axis=2) * np.linalg.norm(weights[..., 0])
    # The round-off of a unit's coefficients, or the length below which it has no phase.
    slack = (_SINGLE_ROUND_OFF * sizes + _ROUND_OFF) * (sizes > _ROUND_OFF / 2)
    units, slack = (units * (slack > 0)[..., None]).astype(np.float32), slack.astype(np.float32)
    weights, step = weights.astype(np.float32, order="C"), max(16, 2 * _BLOCK // weights.shape[2])
    totals = np.zeros((len(units), 3, weights.shape[2]), np.float32)
    ones = np.ones(step, np.float32)
    for total, own, errors in zip(totals, units, slack, strict=True):
        for start in range(0, len(own), step):
            coefficients = own[start : start + step] @ weights
            shrink = np.square(coefficients[0])
            shrink += np.square(coefficients[1])
            shrink += 1e-30
            coefficients *= np.divide(1, np.sqrt(shrink, out=shrink), out=shrink)
            total[:2] += ones[: len(shrink)] @ coefficients
            total[2] += errors[start : start + step] @ shrink
    return totals.swapaxes(0, 1)


def _effect(curves: np.ndarray) -> np.ndarray:
    """Zero where every direction falls on one side, aligned or not, and where only round-off is left."""
    effect = aligned_contrast(curves)
    return np.where(np.abs(effect) > _ROUND_OFF, effect, 0.0)
