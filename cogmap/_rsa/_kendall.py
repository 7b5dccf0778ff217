"""Kendall's tau for many pairs of vectors at once, in O(n log n) each."""

import numpy as np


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
