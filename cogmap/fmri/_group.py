"""The test of maps across subjects, and the designs for which it has no valid null."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from cogmap._checks._arguments import as_draw_count, as_number, check_option
from cogmap._decoding._nulls import CONSTANT_IN_RUNS, TOO_FEW_SHIFTS
from cogmap._decoding._stimuli import REPEAT_Z, REPEATED_STIMULI, repeat_score
from cogmap._inference._effects import Null, effect_columns
from cogmap._inference._p_values import ALPHA, p_of_t, permutation_p
from cogmap._inference._time_course import within_runs
from cogmap.fmri._group_inputs import read_maps
from cogmap.fmri._images import DEFAULT_MEMORY, memory_limit
from cogmap.fmri._kinds import Image, Mask
from cogmap.fmri._maps import MapResult, map_result, score_limits
from cogmap.fmri._voxel_tests import (
    LARGEST_T,
    confirm_by_item_orders,
    family_wise_p,
    overdispersion,
    pooled_skew,
    sign_flips,
    statistic_of,
    t_of_sums,
    unit_scaled,
    without_skew,
)

CORRECTIONS = ("max_t", "cluster", "tfce", "fdr")
_FLIPS = 199
_MOST_VOXELS = 20_000  # sampled; more would add little
_SUBJECTS_COMPARED = 6
_CLEAR_Z, _CLEAR_P = 4.0, 0.02
_REMEDY = (
    "Give each subject their own order, and test the results of searchlight_decode with items, each trial's "
    "stimulus."
)
SAME_STIMULI = (
    "The subjects' trials match one another, as with the same stimuli, or one order and a drift. Chance "
    f"differences between trials then count in every subject. {_REMEDY}"
)
BELOW_CHANCE = (
    "Subjects agree on which voxels are below chance. That comes from noise that they share, as from the "
    f"same stimuli or order of trials, and it lifts other voxels above chance. {_REMEDY}"
)


def group_map(
    maps: Sequence[MapResult | Image] | Mapping[Any, MapResult | Image],
    mask: Mask = None,
    *,
    null_mean: float | None = None,
    correction: str = "max_t",
    cluster_threshold: float = 0.001,
    min_subjects: int | None = None,
    resample: str = "mask",
    n_permutations: int = 1000,
    seed: int = 0,
    max_memory: float = DEFAULT_MEMORY,
) -> MapResult:
    """Test at each voxel whether subjects' maps exceed their null mean.

    Parameters
    ----------
    maps : list or dict
        A searchlight result or a 3-D image for each subject, all in a common space.
    mask, resample, max_memory
        As in `image_patterns`.
    null_mean : float, optional
        For images, their value without an effect, such as chance accuracy. It can be left out, and is then 0,
        only if they have values clearly on both sides of 0.
    correction : {"max_t", "cluster", "tfce", "fdr"}
        For "p_corrected". The first three bound the chance of any false finding in a map: by the largest t,
        cluster mass or threshold-free cluster enhancement. "fdr" bounds the expected share of false voxels.
    cluster_threshold : float
        The uncorrected p at which "cluster" forms its clusters.
    min_subjects : int, optional
        Test each voxel that at least so many subjects have. By default it needs them all. A warning names the
        subjects who lack voxels.
    n_permutations : int
        Flips of the subjects' signs. Where there are no more than this, all are tried.
    seed : int

    Returns
    -------
    MapResult
        Its maps are "estimate" (the mean), "excess", "t", "p", "p_corrected" and "n_subjects". In the table,
        `estimate`, the interval and `p` are of the subjects' means over voxels, and the peak is that of t.

    Notes
    -----
    The null is that the mean excess is zero. A negative skew across subjects makes large t too common, so p
    allows for the mean skew of all voxels. Subjects who saw the same items can share their noise, so
    searchlights are also tested against 39 orders of the items that all subjects share. Each p is the larger
    of the two, unless no order reaches the group's mean. Accuracies have that null only from
    `searchlight_decode` with `items`. Without it, p allows for the shared noise that the voxels below chance
    show, and is withheld if that is clear, or if the subjects' trials match.

    See Also
    --------
    searchlight_rsa, searchlight_distance, searchlight_decode : A map for each subject, or both steps at once.

    References
    ----------
    Nichols and Holmes (2002), Smith and Nichols (2009), Genovese et al. (2002).

    Examples
    --------
    >>> import nibabel, numpy as np
    >>> from cogmap import fmri
    >>> values = np.random.default_rng(0).normal(size=(12, 6, 6, 6))
    >>> values[:, :2, :2, :2] += 3
    >>> result = fmri.group_map([nibabel.Nifti1Image(one, np.eye(4)) for one in values])
    >>> result.peaks()["n_voxels"].tolist()
    [8]
    """
    limit, n_permutations = memory_limit(max_memory), as_draw_count(n_permutations, "n_permutations")
    check_option(correction, "correction", CORRECTIONS)
    cluster_threshold = as_number(cluster_threshold, "cluster_threshold (a p value)", above=0, below=0.5)
    group = read_maps(maps, mask, null_mean, min_subjects, resample, limit)
    estimates, excess, sampler = group.estimates, group.excess, group.sampler
    varies = np.nanmax(excess[:, 0], axis=0) > np.nanmin(excess[:, 0], axis=0)  # not an empty background
    may_share_noise = group.are_accuracies and group.null_sums is None and varies.any()
    reasons = list(map(_common_reason, group.reasons))
    if may_share_noise and not reasons[0]:
        reasons = [_stimulus_confound(excess[:, 0, varies], [one.trial_sample for one in group.results])]

    counts, scaled = np.sum(~np.isnan(excess), axis=0), unit_scaled(excess)
    t = t_of_sums(scaled.sum(axis=0), counts)
    skews = [pooled_skew(own) for own in excess.swapaxes(0, 1)]
    # The ratio is uncertain in a small map, so t is divided by it, and not by its root.
    ratio = overdispersion(excess[:, 0, varies]) if may_share_noise else 1.0
    tested = np.array(list(map(without_skew, t / ratio, counts, skews)))
    found = {"estimate": np.nanmean(estimates, axis=0), "excess": np.nanmean(excess, axis=0), "t": t}
    found["p_corrected"] = found["p"] = p_of_t(np.where(t == LARGEST_T, np.inf, tested), counts)
    signs = sign_flips(len(excess), n_permutations, seed)
    if correction != "fdr":
        statistic = statistic_of(correction, stats.t.isf(cluster_threshold, len(excess) - 1), sampler)
        found["p_corrected"] = family_wise_p(tested, scaled, counts, signs, statistic)
    null_means = np.nanmean(estimates - excess, axis=2)
    of_mean = Null(np.empty((0, len(t))), null_means)
    if group.null_sums is not None:
        null = group.null_sums / counts
        statistic = statistic_of(correction, -special.ndtri(cluster_threshold), sampler)
        confirm_by_item_orders(found, null, statistic)
        draws = null.mean(axis=2)
        of_mean = Null(draws, null_means, p=permutation_p(found["excess"].mean(axis=1), draws))
    if correction == "fdr":
        found["p_corrected"] = stats.false_discovery_control(found["p"], axis=1)
    limits = score_limits(group.settings.get("subjects", {}))
    means = np.nanmean(estimates, axis=2)
    columns = effect_columns(means, of_mean, observations=(1, "subjects"), limits=limits, shared=0)

    settings: dict[str, Any] = {"correction": correction, "cluster_threshold": cluster_threshold}
    settings |= {"n_permutations": n_permutations, "seed": seed, "guarded": group.null_sums is not None}
    settings |= {"skew": [round(skew, 3) for skew in skews], "overdispersion": round(ratio, 3)}
    settings |= {"chance": float(null_means.mean())} if group.are_accuracies else {}
    found = {kind: found[kind] for kind in ("estimate", "excess", "t", "p", "p_corrected")}
    found["n_subjects"], settings = counts, settings | group.settings
    return map_result(columns, group.terms, settings, found, sampler.space, sampler.voxels, reasons)


def _common_reason(reasons: list[str]) -> str:
    """The commonest reason, if over a quarter of the subjects have one. Fewer cannot drive a t test."""
    # A group needs no permutations of its subjects' trials, so a lack of those does not count.
    found = Counter(reason for reason in reasons if reason not in ("", TOO_FEW_SHIFTS, CONSTANT_IN_RUNS))
    return found.most_common(1)[0][0] if found.total() > len(reasons) / 4 else ""


def _stimulus_confound(excess: np.ndarray, samples: list[Any]) -> str:
    """Judged on accuracies minus chance (subjects x voxels), and on any `trial_sample` of the subjects."""
    trials = [_Trials.of(sample) for sample in samples if sample is not None]
    if len(trials) > 1 and _saw_same_stimuli(trials[:_SUBJECTS_COMPARED]):
        return SAME_STIMULI
    if sum(repeat_score(own.values, own.classes, own.runs) for own in trials) > REPEAT_Z * np.sqrt(
        len(trials)
    ):
        return REPEATED_STIMULI
    return BELOW_CHANCE * _agree_below_chance(excess)


class _Trials(NamedTuple):
    classes: np.ndarray
    runs: np.ndarray
    voxels: pd.Index
    values: np.ndarray  # trials x voxels
    residuals: np.ndarray  # likewise, less the means of classes and of runs
    similarities: np.ndarray  # trials x trials, less the means of each class in each run

    @classmethod
    def of(cls, sample: pd.DataFrame) -> "_Trials":
        classes, runs = (sample.index.get_level_values(level).to_numpy() for level in (0, 1))
        residuals = within_runs(within_runs(sample.to_numpy(), classes), runs)
        cells = np.unique(runs * (classes.max() + 1) + classes, return_inverse=True)[1]
        rows = _unit_rows(within_runs(residuals, cells))
        return cls(classes, runs, sample.columns, sample.to_numpy(), residuals, rows @ rows.T)


def _saw_same_stimuli(subjects: list[_Trials]) -> bool:
    pairs = list(itertools.combinations(subjects, 2))
    for evidence_of in (_matching_trials, _matching_similarities):
        evidence = np.concatenate([evidence_of(*pair) for pair in pairs])
        if evidence.sum() > _CLEAR_Z * np.linalg.norm(evidence):
            return True
    return False


def _matching_trials(one: _Trials, other: _Trials) -> np.ndarray:
    """By trial, in any order: whether the other subject has a close match in its class, and not in others."""
    columns = other.voxels.get_indexer(one.voxels)
    first, second = one.residuals[:, columns >= 0], other.residuals[:, columns[columns >= 0]]
    cubes = (_unit_rows(first) @ _unit_rows(second).T) ** 3  # so that one close match stands out
    same = one.classes[:, None] == other.classes
    has_both = same.any(axis=1) & ~same.all(axis=1)
    cubes, same = cubes[has_both], same[has_both]
    return cubes.mean(axis=1, where=same) - cubes.mean(axis=1, where=~same)


def _matching_similarities(one: _Trials, other: _Trials) -> np.ndarray:
    """By trial, in one order: whether the same trials of other runs resemble it, whatever the voxels."""
    if not (np.array_equal(one.classes, other.classes) and np.array_equal(one.runs, other.runs)):
        return np.empty(0)
    return np.sum(one.similarities * other.similarities, axis=1, where=one.runs[:, None] < one.runs)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-4)


def _agree_below_chance(excess: np.ndarray) -> bool:
    """Whether the map's lower half spreads further than under sign flips. No real code is below chance.

    A map that is low as a whole only makes the test cautious, so its spread is taken from its median.
    """
    scaled = unit_scaled(excess[:, :: -(-excess.shape[1] // _MOST_VOXELS)])
    signs = sign_flips(len(scaled), _FLIPS, 0)
    sums = np.vstack([scaled.sum(axis=0), signs[np.ptp(signs, axis=1) > 0] @ scaled])
    sums -= np.minimum(np.median(sums, axis=1, keepdims=True), 0)
    spread = np.sum(np.minimum(sums, 0) ** 2, axis=1)
    return bool(permutation_p(spread[0], spread[1:]) <= max(_CLEAR_P, min(1 / len(spread), ALPHA)))
