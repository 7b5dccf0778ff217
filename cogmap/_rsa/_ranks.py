"""Ranks and Kendall's tau for many RDMs at once, with ties that survive round-off."""

import numpy as np

TIE_TOLERANCE = 1e-11  # relative
_MANY_PAIRS = 50_000  # from here on, bootstraps repay compiling
_SAMPLE, _CHANCE_TIES = 2**17, 20
_BLOCK = 2**15  # values that stay in the processor's cache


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
    if len(vector) > 8 * _SAMPLE:
        # Sorting it all is slow. A design's ties are everywhere, and ranks allow for the rest anyway.
        sample = np.sort(vector[np.random.default_rng(0).integers(len(vector), size=_SAMPLE)])
        if len(_near_ties(sample, tolerance)) < _CHANCE_TIES and len(np.unique(sample)) > _SAMPLE / 2:
            return vector
    ordered = np.sort(vector)
    starts = range(0, len(ordered), _BLOCK)
    near = np.concatenate([s + _near_ties(ordered[s : s + _BLOCK + 1], tolerance) for s in starts])
    if not near.size:
        return vector
    lower, moved = ordered[near], ordered[near + 1]
    starts_chain = np.r_[True, lower[1:] != moved[:-1]]
    targets = lower[starts_chain][starts_chain.cumsum() - 1]
    # Few values move. A table of their low bits finds them far sooner than a search for every value.
    low_bits = 2 ** min(len(vector).bit_length() + 4, 20) - 1
    is_suspect = np.zeros(low_bits + 1, dtype=bool)
    is_suspect[moved.view(np.int64) & low_bits] = True
    merged = ordered  # its memory is free again
    merged[:] = vector
    for start in starts:
        block = merged[start : start + _BLOCK]
        suspects = np.flatnonzero(is_suspect.take(block.view(np.int64) & low_bits))
        places = np.minimum(np.searchsorted(moved, block[suspects]), len(moved) - 1)
        block[suspects] = np.where(moved[places] == block[suspects], targets[places], block[suspects])
    return merged


def _near_ties(ordered: np.ndarray, tolerance: float) -> np.ndarray:
    """The places whose next value is larger by round-off alone."""
    gaps = ordered[1:] - ordered[:-1]
    return ((gaps <= tolerance * np.abs(ordered[1:])) & (gaps > 0)).nonzero()[0]


def centred_ranks(codes: np.ndarray, weights: np.ndarray, *, compiling: bool = False) -> np.ndarray:
    """Mid-ranks minus their mean, draws x RDMs x pairs, with no sorting.

    `codes` is [draws x] RDMs x pairs, from `tie_codes`; `weights` is draws x pairs. `compiling` says that
    the caller pays for starting numba anyway.
    """
    shape = (len(weights), *codes.shape[-2:])
    n_levels = int(codes.max()) + 1
    if len(weights) == 1 and (compiling or shape[2] > _MANY_PAIRS) and weights.max() > 1:
        from cogmap._rsa._compiled import weighted_ranks

        return weighted_ranks(codes.reshape(shape[1:]), weights[0], n_levels)[None]
    cells = codes + n_levels * np.arange(shape[0] * shape[1]).reshape(*shape[:2], 1)
    totals = np.bincount(
        cells.ravel(), np.broadcast_to(weights[:, None], shape).ravel(), shape[0] * shape[1] * n_levels
    ).reshape(-1, n_levels)
    middle = np.cumsum(totals, axis=1, dtype=np.float64)
    middle -= (totals + middle[:, -1:]) / 2
    return middle.ravel()[cells]


def kendall_tau(a: np.ndarray, b: np.ndarray, *, correct_ties: bool) -> np.ndarray:
    """tau-a, or tau-b with `correct_ties`, along the last axis of tie codes that broadcast together."""
    n = a.shape[-1]
    if a.max() < b.max():
        a, b = b, a  # the work grows with the number of bits in b
    bits = int(b.max()).bit_length()
    dtype = np.int32 if (max(int(a.max()) + 1, n) << bits) < 2**31 else np.int64
    a, b = a.astype(dtype), b.astype(dtype)
    joint = np.sort((a << bits) | b)
    sorted_b = np.sort(b)
    n_pairs = n * (n - 1) / 2
    untied_a, untied_b = n_pairs - _tied_pairs(np.sort(a)), n_pairs - _tied_pairs(sorted_b)
    untied_both = untied_a + untied_b - n_pairs + _tied_pairs(joint)
    score = untied_both - 2 * _inversions(joint & ((1 << bits) - 1), sorted_b, bits)
    with np.errstate(divide="ignore", invalid="ignore"):
        return score / (np.sqrt(untied_a * untied_b) if correct_ties else n_pairs)


def _tied_pairs(ordered: np.ndarray) -> np.ndarray:
    rises = ordered[..., 1:] != ordered[..., :-1]
    if rises.all():
        return np.zeros(ordered.shape[:-1])
    position = np.arange(1, ordered.shape[-1], dtype=ordered.dtype)
    return (position - np.maximum.accumulate(position * rises, axis=-1)).sum(axis=-1)


def _inversions(values: np.ndarray, ordered: np.ndarray, bits: int) -> np.ndarray:
    """Pairs out of order. Among values that agree on all higher bits, an inversion is a 1 before a 0,
    so their number is how far the 1s must move to reach their sorted places."""
    n = values.shape[-1]
    twice_position = 2 * np.arange(n, dtype=values.dtype)
    ones, higher = np.zeros_like(values), values.copy()
    for _ in range(bits):
        keys = higher & 1
        higher >>= 1
        keys += twice_position
        keys += higher * (2 * n)
        keys.sort()
        keys &= 1
        ones += keys
    return (np.bitwise_count(ordered) - ones) @ np.arange(n, dtype=np.float64)
