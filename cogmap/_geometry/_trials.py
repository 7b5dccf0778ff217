"""The items' mean patterns from trials, and the noise that the trials' counts and order leave in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from cogmap._checks._memory import check_memory
from cogmap._rsa._conditions import count_cells

_BLOCKED_SHARE = 0.9  # trials are in blocks if this share of their times' variance lies between items
_FEWEST_REPEATS = 3  # residual degrees of freedom


class MeanNoise(NamedTuple):
    """What one domain's trials show of the noise in its means."""

    counts: np.ndarray  # by item
    covariance: np.ndarray  # items x items, of the centred means, summed over units; unbiased, not always PSD
    variance: float  # of one trial, summed over units, were the noise white
    errors: np.ndarray  # ... x items x items: the independent errors of `covariance`, per unit of `variance`


@dataclass(frozen=True)
class Trials:
    """One subject's trials: each row's item and run, and the rows by run and then by time."""

    items: np.ndarray
    runs: np.ndarray
    by_time: np.ndarray

    def average(self, activity: np.ndarray) -> tuple[np.ndarray, MeanNoise | None]:
        """The means of trials x units beside the runs' offsets, and their noise if items are repeated."""
        values = activity[self.by_time].astype(np.float64)
        level = values.mean(axis=0)
        values -= level
        basis, weights = self._fit
        means = weights @ values + level
        if (dof := len(values) - basis.shape[1]) < _FEWEST_REPEATS:
            return means, None
        residuals = values - basis @ (basis.T @ values)
        to_sizes, covariances, errors = self._components
        sizes = to_sizes @ [
            np.vdot(residuals, self._smooth(residuals, rho)) for rho in self._autocorrelations
        ]
        return means, MeanNoise(
            np.bincount(self.items),
            np.tensordot(sizes, covariances, 1),
            float(np.vdot(residuals, residuals) / dof),
            errors,
        )

    @cached_property
    def block_times(self) -> np.ndarray | None:
        """Each item's time, if its trials come in one stretch. Slow noise cannot then be estimated."""
        times = np.argsort(self.by_time)
        means = np.bincount(self.items, times) / np.bincount(self.items)
        return means if means[self.items].var() > _BLOCKED_SHARE * times.var() else None

    @cached_property
    def _autocorrelations(self) -> np.ndarray:
        """The noise is taken as white plus three AR(1) processes, of which the slowest lasts a run."""
        if self.block_times is not None:
            return np.zeros(1)
        return np.r_[0, np.exp(-1 / np.geomspace(1.5, max(np.bincount(self.runs).max(), 6), 3))]

    @property
    def linked_items(self) -> np.ndarray:
        """By item, its group. A difference between two groups cannot be told from the runs' offsets."""
        cells = count_cells(self.items, self.runs)
        return connected_components(cells.T @ cells, directed=False)[1]

    @cached_property
    def _fit(self) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis of the items and runs, and the trials' weights in the centred means."""
        n_bytes = 100.0 * len(self.items) * (self.items.max() + self.runs.max())
        check_memory(n_bytes, f"The noise of {len(self.items):,} trials", "Pass the items' means.")
        marks = [np.eye(codes.max() + 1)[codes[self.by_time]] for codes in (self.items, self.runs)]
        design = np.hstack(marks)
        strength, axes = np.linalg.eigh(design.T @ design)
        used = strength > 1e-9 * strength[-1]
        root = axes[:, used] / np.sqrt(strength[used])
        basis, of_items = design @ root, root[: marks[0].shape[1]]
        return basis, (of_items - of_items.mean(axis=0)) @ basis.T

    @cached_property
    def _components(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The map from the residuals' moments to the processes' variances; their covariances; and errors.

        This is the method of moments, which allows for what the fit has taken out of the residuals.
        """
        basis, weights = self._fit
        smooth = np.array([self._smooth(basis, rho) for rho in self._autocorrelations])
        inner, outer = (each.reshape(len(smooth), -1) for each in (basis.T @ smooth, smooth))
        lags = np.concatenate([np.arange(size) for size in np.bincount(self.runs)])
        pairs = np.bincount(lags)[::-1].cumsum()[::-1] * np.r_[1, np.full(lags.max(), 2)]  # by lag
        decay = np.power.outer(self._autocorrelations, np.arange(len(pairs)))
        moments = (decay * pairs) @ decay.T - 2 * outer @ outer.T + inner @ inner.T
        to_items = weights @ basis
        covariances = to_items @ (basis.T @ smooth) @ to_items.T
        strength, axes = np.linalg.eigh(moments)
        root = axes / np.sqrt(np.where(strength > 1e-10 * strength[-1], strength, np.inf))
        return root @ root.T, covariances, np.tensordot(root.T, covariances, 1)

    def _smooth(self, values: np.ndarray, rho: float) -> np.ndarray:
        """`values`, in order of time, times the correlation matrix of an AR(1) process within runs."""
        if not rho:
            return values
        from scipy.signal import lfilter  # slow to import

        runs = np.split(values, np.bincount(self.runs).cumsum()[:-1])
        return np.concatenate(
            [lfilter([1], [1, -rho], v, 0) + lfilter([1], [1, -rho], v[::-1], 0)[::-1] - v for v in runs]
        )
