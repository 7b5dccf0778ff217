"""What is decoded, and how predictions are scored: balanced accuracy for classes, rank for vectors.

Both scores are a mean over strata of the mean credit per observation. Vectors form a single stratum.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cogmap._checks._errors import InputError

METRICS = ("cosine", "correlation", "euclidean")
TIE = 1e-10
_BLOCK = 2**20  # similarities held at once


@dataclass(frozen=True)
class Classes:
    values: np.ndarray  # a code per observation
    n_strata: int

    @property
    def width(self) -> int:
        """Numbers held per observation and order."""
        return self.n_strata

    def chance(self, tested: np.ndarray) -> float:
        return 1 / len(np.unique(self.values[tested]))

    def strata(self, rows: np.ndarray) -> np.ndarray:
        return self.values[rows]

    def credit(self, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Orders x test. `rows` are the observations whose targets count as true."""
        return predictions == self.values[rows]


class Vectors:
    n_strata = 1

    def __init__(self, values: np.ndarray, candidates: np.ndarray, metric: str) -> None:
        """`values` is observations x dimensions, and `candidates` the vectors to rank them among."""
        self.values = values
        self.metric = metric
        candidates = np.unique(candidates, axis=0)
        self._origin = candidates.mean(axis=0) if metric == "euclidean" else 0.0
        self._size = float(np.abs(candidates - self._origin).max()) or 1.0
        self._targets, self._candidates = self._embed(values), self._embed(candidates)
        self._own = _find(values, candidates)
        self.width = max(len(candidates), values.shape[1])
        if len(candidates) < 2:
            raise InputError("There is only one distinct candidate vector to rank. Pass more in candidates.")

    def _embed(self, vectors: np.ndarray) -> np.ndarray:
        if self.metric == "euclidean":
            return (vectors - self._origin) / self._size
        if self.metric == "correlation":
            vectors = vectors - vectors.mean(axis=-1, keepdims=True)
        length = np.linalg.norm(vectors, axis=-1, keepdims=True)
        return vectors / np.where(length == 0, 1, length)

    def chance(self, tested: np.ndarray) -> float:
        return 0.5

    def strata(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros_like(rows)

    def credit(self, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The share of other candidates that are less like the prediction than the target. Ties are half."""
        guesses, flat = self._embed(predictions).reshape(rows.size, -1), rows.ravel()
        size = max(1, _BLOCK // len(self._candidates))
        parts = [self._rank(guesses[i : i + size], flat[i : i + size]) for i in range(0, len(flat), size)]
        return np.concatenate(parts).reshape(rows.shape)

    def _rank(self, guesses: np.ndarray, rows: np.ndarray) -> np.ndarray:
        targets, own = self._targets.take(rows, axis=0), self._own[rows]
        similarity = np.dot(self._candidates, guesses.T)  # candidates first, as they may be few
        true = np.einsum("od,od->o", guesses, targets)
        if self.metric == "euclidean":  # -|guess - c|² / 2, less what all candidates share
            similarity -= (self._candidates**2).sum(axis=1, keepdims=True) / 2
            true -= np.einsum("od,od->o", targets, targets) / 2
        halves = (similarity < true - TIE).view(np.uint8) + (similarity <= true + TIE)
        halves *= np.arange(len(halves))[:, None] != own
        return halves.sum(axis=0, dtype=np.uint32) / (2 * (len(self._candidates) - (own >= 0)))


def _find(vectors: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Each vector's row in `candidates`, or -1. A copy that went through float32 still counts as the same."""
    found = np.empty(len(vectors), dtype=np.intp)
    for start in range(0, len(vectors), 256):
        block = vectors[start : start + 256]
        gaps = cdist(block, candidates, "chebyshev")
        same = gaps.min(axis=1) <= 1e-6 * np.abs(block).max(axis=1)
        found[start : start + 256] = np.where(same, gaps.argmin(axis=1), -1)
    return found


Targets = Classes | Vectors


def first_largest(values: np.ndarray) -> np.ndarray:
    """`argmax(axis=1)`, in whole-array steps: NumPy's own is slow along a short axis."""
    best = values[:, 0].copy("K")
    winner = np.zeros_like(best, dtype=np.min_scalar_type(values.shape[1]))
    for code in range(1, values.shape[1]):
        np.maximum(winner, (values[:, code] > best) * winner.dtype.type(code), out=winner)
        np.maximum(best, values[:, code], out=best)
    return winner


def sum_by_stratum(values: np.ndarray | None, strata: np.ndarray, n_strata: int) -> np.ndarray:
    """Orders x test -> orders x strata. Without `values`, the counts."""
    cells = strata + n_strata * np.arange(len(strata))[:, None]
    weights = None if values is None else values.ravel()
    return np.bincount(cells.ravel(), weights, len(strata) * n_strata).reshape(-1, n_strata)


def balanced_mean(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean over the strata (last axis) that were tested, of the mean credit in each."""
    return (sums / np.maximum(counts, 1)).sum(axis=-1) / np.count_nonzero(counts, axis=-1)
