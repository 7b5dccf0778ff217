"""Decode the ranks of a lattice's items in many domains at once: `decode`'s numbers, without its loop."""

from functools import cached_property

import numpy as np
import pandas as pd

from cogmap._checks._arguments import as_generator, factorize
from cogmap._checks._errors import InputError
from cogmap._decoding._scores import TIE, first_largest
from cogmap._inference._effects import Null, effect_columns
from cogmap._inference._orders import SharedOrders

_GROUP_PERMUTATIONS = 200  # a group's p is across domains; these mainly give each its null mean
_BLOCK = 2**15  # values that stay in the processor's cache


class RankDecoder:
    """Both kinds of decoding use one ridge, so it is fitted once. `X` is domains x items x units."""

    def __init__(self, X: np.ndarray, positions: np.ndarray) -> None:
        x, y = (np.unique(axis, return_inverse=True)[1] for axis in positions.T)
        if not len(set(zip(x, y, strict=True))) == len(x) == (x.max() + 1) * (y.max() + 1):
            raise InputError("Needs one item at each point of a lattice.")
        self._X, self._ranks, self._runs = X, {"x": x, "y": y}, {"x": y, "y": x}

    @cached_property
    def _weights(self) -> dict[str, np.ndarray]:
        return {axis: _held_out_weights(self._X, runs) for axis, runs in self._runs.items()}

    def decode(self, regression: bool, n_permutations: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A table with a row per axis, and domains x axes."""
        tables, scores = {}, {}
        for axis, ranks in self._ranks.items():
            runs = self._runs[axis]
            if len(self._X) > 1:
                draws = SharedOrders("shuffle", min(n_permutations, _GROUP_PERMUTATIONS), as_generator(seed))
                targets = np.column_stack([ranks, ranks[draws.draw(factorize(runs)[0]).T]])
                tables[axis], scores[axis] = _decode_group(self._weights[axis], targets, regression)
            else:
                from cogmap._decoding._api import decode, decode_vectors  # a group needs no scikit-learn

                result = (decode_vectors if regression else decode)(
                    self._X[0],
                    ranks,
                    runs=runs,
                    permutation="shuffle",
                    n_permutations=n_permutations,
                    seed=seed,
                )
                tables[axis], scores[axis] = result.table, result.subject_estimates
        return pd.concat(tables.values()).set_axis(list(tables)), pd.DataFrame(scores)


def _decode_group(
    weights: np.ndarray, targets: np.ndarray, regression: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """`targets` is items x orders: the true ranks, then each shuffle.

    Every run has each rank once, so no fold and no order changes the targets' mean.
    """
    ranks = targets[:, 0]
    if regression:
        errors = weights @ (ranks - ranks.mean()) + ranks.mean() - ranks
        scores, chance = _rank_scores(weights, targets), 0.5
        more = {"r2": 1 - np.mean(errors**2) / ranks.var()}
    else:
        scores, chance, more = _accuracies(weights, targets), 1 / (ranks.max() + 1), {}
    null = scores[:, 1:]
    null_means = null.mean(axis=1, keepdims=True) if null.size else chance
    columns = effect_columns(
        scores[:, :1],
        Null.of_subjects(null[..., None], null_means),
        observations=(len(ranks), "items"),
        limits=(0, 1),
    )
    named = list((columns | {"null_mean": null.mean() if null.size else np.nan} | more).items())
    return pd.DataFrame(dict([*named[:5], ("chance", chance), *named[5:]])), scores[:, 0]


def _accuracies(weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Domains x orders."""
    n_ranks, counts = targets.max() + 1, []
    one_hot = (targets == np.arange(n_ranks)[:, None, None]) - 1 / n_ranks
    targets = targets.astype(np.min_scalar_type(n_ranks))
    for some in _blocks(weights, targets.size):
        values = some.reshape(-1, len(targets)) @ one_hot
        values += 1 / n_ranks
        guesses = first_largest(values.swapaxes(0, 1)).reshape(-1, *targets.shape)
        counts.append((guesses == targets).sum(axis=1, dtype=np.int32))
    return np.vstack(counts) / len(targets)


def _rank_scores(weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Domains x orders. The ranks that are nearer to a prediction than its target lie between that target and
    its mirror image in the prediction, so they can be counted without a comparison. Ties are half."""
    top, halves = targets.max(), []
    centred, lowest, highest = targets - top / 2, -0.5 - targets, top + 0.5 - targets
    tie, count = TIE * top**2 / 2, np.min_scalar_type(-2 * top - 1)
    for some in _blocks(2 * (weights - np.eye(len(targets))), targets.size):
        reach = (some.reshape(-1, len(targets)) @ centred).reshape(-1, *targets.shape)
        np.abs(np.minimum(np.maximum(reach, lowest, out=reach), highest, out=reach), out=reach)
        nearer = (reach - tie).astype(count) + (reach + tie).astype(count)
        halves.append(nearer.sum(axis=1, dtype=np.int32))
    return 1 - np.vstack(halves) / (2 * top * len(targets))


def _blocks(values: np.ndarray, cost_per_domain: int) -> list[np.ndarray]:
    size = max(1, _BLOCK // cost_per_domain)
    return [values[start : start + size] for start in range(0, len(values), size)]


def _held_out_weights(X: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Domains x items x items: the default ridge predicts a held-out item as this mix of others' targets."""
    weights = np.zeros((len(X), len(runs), len(runs)))
    for run in np.unique(runs):
        train, test = np.flatnonzero(runs != run), np.flatnonzero(runs == run)
        order, n = np.append(train, test), len(train)
        grams = np.concatenate([_ridge_grams(some.take(order, axis=1), n) for some in _blocks(X, X[0].size)])
        weights[:, test[:, None], train] = np.linalg.solve(grams[..., :n], grams[..., n:]).mT
    return weights


def _ridge_grams(X: np.ndarray, n: int) -> np.ndarray:
    """The products of the first `n` items with all, in units scaled by those `n`, plus the penalty.

    `X` is overwritten.
    """
    X = X.astype(np.float64, copy=False)
    mean = (np.ones(n) @ X[:, :n] / n)[:, None]
    X -= mean
    variance = np.einsum("diu,diu->du", X[:, :n], X[:, :n])[:, None] / n
    varies = variance > (n * np.finfo(float).eps * mean) ** 2
    grams = X[:, :n] * (1 / np.where(varies, variance, 1)) @ X.mT
    np.einsum("dii->di", grams[..., :n])[:] += np.maximum(varies.sum(axis=2), 1)
    return grams
