"""Tests across subjects at each voxel: t tests that allow for skew, sign flips, and orders of items."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import optimize, special

from cogmap._checks._arguments import as_generator
from cogmap._checks._errors import InputError
from cogmap._inference._effects import confirmed_p
from cogmap._inference._p_values import permutation_p
from cogmap._output._progress import late_progress
from cogmap.fmri._enhancement import cluster_mass, neighbours_of, tfce
from cogmap.fmri._images import SURFACE
from cogmap.fmri._maps import corrected_p
from cogmap.fmri._sampler import Sampler

_BLOCK_VALUES = 2**21
LARGEST_T = 1e6  # for subjects who agree exactly
_SKEW_PER_L_SKEW = 6.14  # near a normal distribution, and within 3% for a gamma up to a skew of 2
_MOST_SKEW = 2.0  # beyond this, the corrected p would no longer fall as t rises

Statistic = Callable[[np.ndarray], np.ndarray]  # from a map of t to the map whose largest value is tested


def statistic_of(correction: str, threshold: float, sampler: Sampler) -> Statistic | None:
    if correction in ("max_t", "fdr"):
        return None
    if sampler.space.code == SURFACE:
        raise InputError(
            f'correction="{correction}" needs neighbours in a volume. On a surface, use "max_t" or "fdr".'
        )
    if correction == "tfce":
        return partial(tfce, neighbours=neighbours_of(sampler.voxels))
    return partial(cluster_mass, threshold=threshold, voxels=sampler.voxels)


def unit_scaled(excess: np.ndarray) -> np.ndarray:
    """Subjects x ..., with squares that sum to 1 over subjects. A missing value becomes 0."""
    scaled = np.nan_to_num(excess)
    scaled /= np.maximum(np.linalg.norm(scaled, axis=0), 1e-300)
    return scaled


def t_of_sums(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From the sum of `unit_scaled` values. Flipping signs keeps their scale, so a flip costs one sum."""
    t = sums * np.sqrt((counts - 1) / np.maximum(counts - sums**2, 1e-300))
    return np.clip(t, -LARGEST_T, LARGEST_T)


def pooled_skew(excess: np.ndarray) -> float:
    """The skew across subjects, from the mean L-skewness of the voxels. `excess` is subjects x voxels.

    L-skewness ignores each voxel's mean and scale. In a few subjects it falls short by about one part in n.
    """
    counts = np.sum(~np.isnan(excess), axis=0)
    ordered, n = np.sort(excess[:, counts > 2], axis=0), counts[counts > 2]
    ordered = np.nan_to_num(ordered - ordered[0])
    rank = np.arange(len(excess))[:, None]
    first = rank / (n - 1)
    scale = np.sum((2 * first - 1) * ordered, axis=0)
    third = np.sum((6 * first * ((rank - 1) / (n - 2) - 1) + 1) * ordered, axis=0)
    skews = (third * n / (n - 1))[scale > 0] / scale[scale > 0]
    return float(_SKEW_PER_L_SKEW * skews.mean()) if skews.size else 0.0


def without_skew(t: np.ndarray, counts: np.ndarray, skew: float) -> np.ndarray:
    """The t that is as rare in symmetric maps as `t` is in maps of this skew.

    Under a negative skew, a sample that lacks the rare low values has a high mean and a small spread, so
    large t are too common. Their p is multiplied by the exponential of the first Edgeworth term of the
    self-normalised sum, which also holds far into the tail. A positive skew only makes the test cautious.
    """
    if skew >= 0:
        return t
    sums = t * np.sqrt(counts / (counts - 1 + t**2))
    hazard = np.sqrt(2 / np.pi) / special.erfcx(sums / np.sqrt(2))
    excess_rate = min(-skew, _MOST_SKEW) * (2 * sums**2 + 1) * hazard / (6 * np.sqrt(counts))
    p = special.stdtr(counts - 1, -t)
    # On the scale of odds, so that p stays under 1.
    raised = special.expit(special.logit(p) + excess_rate / np.maximum(1 - p, 0.5))
    return np.where((raised > 0) & (raised < 1), np.minimum(-special.stdtrit(counts - 1, raised), t), t)


def overdispersion(excess: np.ndarray) -> float:
    """How many times the variance of a map's t below chance exceeds that of independent subjects, if it does.

    No real code is below chance, so any more is noise that subjects share. Without any, the squared sum of
    `unit_scaled` values has a mean of 1. A map that is low as a whole is first raised to chance.
    """
    counts, level = np.sum(~np.isnan(excess), axis=0), min(np.median(np.nanmean(excess, axis=0)), 0)
    below = np.minimum(t_of_sums(unit_scaled(excess - level).sum(axis=0), counts), 0) ** 2
    n_below = max(np.count_nonzero(below), len(below) / 4)  # a few stray voxels show little

    def surplus(ratio: float) -> float:
        return np.sum(counts * below / ((counts - 1) * ratio + below)) / n_below - 1

    return optimize.brentq(surplus, 1, 10 * LARGEST_T**2) if surplus(1) > 0 else 1.0


def sign_flips(n_subjects: int, n_flips: int, seed: int) -> np.ndarray:
    """Flips x subjects. With few subjects, these are all possible flips, and p is exact."""
    signs = as_generator(seed).choice([-1.0, 1.0], (n_flips, n_subjects))
    if 2**n_subjects <= n_flips + 1:
        return np.array(list(itertools.product([1.0, -1.0], repeat=n_subjects))[1:])
    return signs


def family_wise_p(
    observed: np.ndarray,
    scaled: np.ndarray,
    counts: np.ndarray,
    signs: np.ndarray,
    statistic: Statistic | None,
) -> np.ndarray:
    """The p of `observed` t (terms x voxels) among the flips of `scaled` (subjects x terms x voxels)."""
    p, step = np.empty(counts.shape), max(1, _BLOCK_VALUES // counts.shape[1])
    with late_progress("Flipping signs", show=True) as advance:
        for term, (t, own, n) in enumerate(zip(observed, scaled.swapaxes(0, 1), counts, strict=True)):
            maxima: list[float] = []
            for start in range(0, len(signs), step):
                block = t_of_sums(signs[start : start + step] @ own, n)
                maxima += [statistic(row).max() for row in block] if statistic else block.max(axis=1).tolist()
                advance(len(block) / len(signs) / len(p))
            p[term] = corrected_p(statistic(t) if statistic else t, np.array(maxima))
    return p


def confirm_by_item_orders(
    maps: dict[str, np.ndarray], null: np.ndarray, statistic: Statistic | None
) -> None:
    """Raise each p to that of the group's mean among `null`, orders x terms x voxels."""
    excess, n = maps["excess"], len(null)
    scores = np.concatenate([excess[None], null]) / np.maximum(null.std(axis=(0, 2))[:, None], 1e-300)
    scores = np.apply_along_axis(statistic, 2, scores) if statistic else scores
    family_wise = np.array(list(map(corrected_p, scores[0], scores[1:].max(axis=2).T)))
    maps["p_corrected"] = confirmed_p(maps["p_corrected"], family_wise, 1 / (n + 1))
    maps["p"] = confirmed_p(maps["p"], permutation_p(excess, null), 1 / (n + 1))
