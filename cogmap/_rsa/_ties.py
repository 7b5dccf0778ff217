"""Ties that survive round-off, and ranks in which each pair counts as often as its weight says."""

import numpy as np

TIE_TOLERANCE = 1e-11  # relative


def _steps(ordered: np.ndarray, tolerance: float) -> np.ndarray:
    return ordered[..., 1:] - ordered[..., :-1] > tolerance * np.abs(ordered[..., 1:])


def tie_codes(values: np.ndarray, tolerance: float = TIE_TOLERANCE) -> np.ndarray:
    """Dense ranks from 0 along the last axis. Values that differ by round-off share one."""
    rows = values.reshape(-1, values.shape[-1])
    order = np.argsort(rows) + np.arange(0, rows.size, rows.shape[1])[:, None]
    ascending = np.zeros(rows.shape, dtype=np.intp)
    np.cumsum(_steps(rows.ravel()[order], tolerance), axis=1, out=ascending[:, 1:])
    codes = np.empty(rows.size, dtype=np.intp)
    codes[order] = ascending
    return codes.reshape(values.shape)


def merge_ties(vector: np.ndarray, tolerance: float = TIE_TOLERANCE) -> np.ndarray:
    """`vector` with values that differ by round-off made equal."""
    ordered = np.sort(vector)
    broken = np.flatnonzero(~_steps(ordered, tolerance) & (np.diff(ordered) > 0))
    if not broken.size:
        return vector
    smallest = ordered[np.r_[True, _steps(ordered, tolerance)]]
    return np.where(np.isnan(vector), np.nan, smallest[np.searchsorted(smallest, vector, side="right") - 1])


def centred_ranks(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mid-ranks minus their mean, draws x RDMs x pairs, with no sorting.

    `codes` is [draws x] RDMs x pairs, from `tie_codes`; `weights` is draws x pairs.
    """
    shape = (len(weights), *codes.shape[-2:])
    n_levels = int(codes.max()) + 1
    cells = codes + n_levels * np.arange(shape[0] * shape[1]).reshape(*shape[:2], 1)
    totals = np.bincount(
        cells.ravel(), np.broadcast_to(weights[:, None], shape).ravel(), shape[0] * shape[1] * n_levels
    ).reshape(-1, n_levels)
    middle = np.cumsum(totals, axis=1, dtype=np.float64)
    middle -= (totals + middle[:, -1:]) / 2
    return middle.ravel()[cells]
