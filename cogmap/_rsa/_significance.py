"""From estimates, permutations and bootstrap draws to intervals and p values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cogmap._inference._effects import Columns, Null, against_all, effect_columns, null_interval, withhold
from cogmap._inference._p_values import permutation_p
from cogmap._rsa._adjusted import Adjusted, Adjustment
from cogmap._rsa._alignment import AlignedRDMs
from cogmap._rsa._resampling import observed_features
from cogmap._rsa._similarity import COLLINEAR, Method, dot

FEWEST_TO_BOOTSTRAP = 5  # conditions; resamples of fewer are too alike to show the error
_CONFIRMED = 0.001
FEWEST_TO_INVERT = 39  # permutations; fewer have no 2.5% tail


def usable(draws: np.ndarray) -> np.ndarray:
    """The draws in which every value is defined."""
    is_defined = np.isfinite(draws).all(axis=tuple(range(1, draws.ndim)))
    return draws if is_defined.all() else draws[is_defined]


def standard_errors(
    estimates: np.ndarray, draws: np.ndarray, n_conditions: int
) -> dict[str, tuple[Any, int]]:
    """What is resampled -> the standard error of the mean over subjects, and its degrees of freedom.

    `estimates` is subjects x terms, and `draws` its condition bootstraps. The variance that resampling
    subjects would give has a closed form. Resampling both counts the noise thrice, which "both" corrects
    as Schütt et al. (2023) do.
    """
    n = len(estimates)
    unknown = np.full(estimates.shape[1], np.inf if len(draws) else np.nan)
    draws = usable(draws)
    known = len(draws) > 1 and n_conditions >= FEWEST_TO_BOOTSTRAP
    inflation = n_conditions / (n_conditions - 1)
    conditions = inflation * draws.mean(axis=1).var(axis=0, ddof=1) if known else unknown
    if n == 1:
        return {"conditions": (np.sqrt(conditions), n_conditions - 1)}
    subjects = estimates.var(axis=0, ddof=1) / n
    both = unknown
    if known:
        subjects_in_draws = draws.var(axis=1, ddof=1).mean(axis=0) / n
        both = conditions + subjects - inflation * (subjects_in_draws - subjects)
        both = np.clip(
            both, np.maximum(conditions, subjects), conditions + np.maximum(subjects, subjects_in_draws)
        )
    return {
        "subjects": (np.sqrt(subjects), n - 1),
        "conditions": (np.sqrt(conditions), n_conditions - 1),
        "both": (np.sqrt(both), min(n, n_conditions) - 1),
    }


def interval(estimate: np.ndarray, se: np.ndarray, dof: Any, limit: float = np.inf) -> dict[str, Any]:
    half_width = special.stdtrit(dof, 0.975) * se
    return {
        "estimate": estimate,
        "ci_low": np.maximum(estimate - half_width, -limit),
        "ci_high": np.minimum(estimate + half_width, limit),
    }


def t_test(excess: np.ndarray, se: np.ndarray, dof: int) -> np.ndarray:
    """One-sided p of `excess` above zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where((np.abs(excess) < 1e-12) & ~np.isnan(se), 0.0, excess / se)
    return special.stdtr(dof, -t)


def bootstrap_interval(
    estimates: np.ndarray, draws: np.ndarray, n_conditions: int, limit: float
) -> dict[str, Any]:
    """One subject's estimates with their intervals across conditions."""
    return interval(estimates[0], *standard_errors(estimates, draws, n_conditions)["conditions"], limit)


def shares_map(study: AlignedRDMs, method: Method, explained_by: Sequence[Sequence[int]]) -> np.ndarray:
    """For each set of models, the share of the subjects' agreement that is left once it and the controls
    are taken out. It is 0 where they no longer clearly agree."""
    if not study.is_group:
        return np.zeros(len(explained_by))
    parts = []
    for part in study.parts:
        vectors = np.concatenate(observed_features(part, Method(ranked=method.ranked))[:3], axis=1)[0]
        vectors /= np.sqrt(np.maximum(dot(vectors, vectors), np.finfo(float).tiny))[:, None]
        parts.append(np.split(vectors, np.cumsum([len(part.data), len(part.models)])))
    pairs, shared = np.triu_indices(len(study.data), 1), []
    whole = np.vstack([data for data, _, _ in parts])
    overall = (whole @ whole.T)[pairs].sum()
    for chosen in explained_by:
        left = []
        for data, models, controls in parts:
            known = np.vstack([models[list(chosen)], controls])
            inverse = np.linalg.pinv(known @ known.T, rcond=COLLINEAR, hermitian=True)
            left.append(data - data @ known.T @ inverse @ known)
        residuals = np.vstack(left)
        agreement = (residuals @ residuals.T)[pairs]
        # A sign-flip z test. It cannot reject with two or three subjects, for whom unanimity must do.
        is_clear = agreement.sum() > 1.645 * np.linalg.norm(agreement) or agreement.min() > 0
        total = max(overall, agreement.sum())
        shared.append(agreement.sum() / total if is_clear else 0.0)
    return np.array(shared)


def confirmation_level(estimates: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`confirmed_at` by model. Only subjects who share a map share its chance resemblance to a model."""
    is_identical = np.ptp(estimates, axis=0) <= 1e-12  # then t is infinite, and says nothing
    return np.where(is_identical, 0, np.where(shares, _CONFIRMED, 1))


def effect_table(
    study: AlignedRDMs,
    estimates: np.ndarray,
    *,
    null_means: np.ndarray,
    reordered: np.ndarray,
    draws: np.ndarray,
    shared: np.ndarray,
    limit: float,
    adjustment: Adjustment,
    to_estimate: np.ndarray | float = 1.0,
) -> pd.DataFrame:
    """A row per model. `estimates` and `null_means` are subjects x models, and `draws` their bootstraps.

    `reordered` is the permutation test's statistic: as observed, then under each order. Times `to_estimate`,
    it is on the estimates' scale. `shared` is from `shares_map`, and `adjustment` from `rescaled`.
    """

    def test(values: np.ndarray, means: np.ndarray, statistics: np.ndarray, units: Any) -> Columns:
        permuted = usable(statistics[1:])
        null = Null.of_subjects((permuted * units).swapaxes(0, 1), means)
        bounds = None
        if values is estimates and not study.is_group:
            error = standard_errors(values, draws, study.n_conditions)["conditions"]
            bounds = _score_interval(values[0], means[0], null.draws, *error)
        return effect_columns(
            values,
            null._replace(p=permutation_p(statistics[0].mean(axis=0), permuted.mean(axis=1))),
            observations=(study.n_conditions, "conditions"),
            limits=(-limit, limit),
            shared=shared,
            confirmed_at=confirmation_level(estimates, shared > 0),
            interval=bounds,
        )

    columns = test(estimates, null_means, reordered, to_estimate)
    if (scores := adjustment.scores) is not None and (study.is_group or len(reordered) > 1):
        second = test(null_means + scores.slopes, null_means, scores.statistics, scores.units)
        columns = both_tests(columns, second, adjustment.needed)
    if study.is_group:
        columns["shared_map"] = shared > 0
    table = pd.DataFrame(columns | {"n_pairs": int(study.shared.sum())}, index=study.names)
    return withhold_each(table, adjustment.reasons)


def _score_interval(
    estimate: np.ndarray, null_mean: np.ndarray, permuted: np.ndarray, se: np.ndarray, dof: int
) -> tuple[np.ndarray, np.ndarray]:
    """One subject's interval: the values that lie within their own margin of error of the estimate.

    The error grows with the effect. The permutations show it at the null and the bootstrap at the estimate,
    and its variance is linear in between. The bootstrap's alone is up to three times too large at the null.
    """
    margin = special.stdtrit(dof, 0.975) * se
    if len(permuted) < FEWEST_TO_INVERT:
        return estimate - margin, estimate + margin
    low, high = null_interval(estimate, permuted)
    is_above, excess = estimate >= null_mean, np.abs(estimate - null_mean)
    at_null = np.where(is_above, estimate - low, high - estimate)
    with np.errstate(divide="ignore", invalid="ignore"):
        half_slope = (at_null**2 - margin**2) / (2 * excess)
        inward = np.where(excess > at_null, half_slope + np.hypot(half_slope, margin), at_null)
    inward = np.where(np.isfinite(margin), inward, margin)
    return estimate - np.where(is_above, inward, margin), estimate + np.where(is_above, margin, inward)


def rescaled(adjustment: Adjustment, excess: np.ndarray, usual: Any, n_pairs: int) -> Adjustment:
    """From the scale of correlations to that of the estimates, whose `excess` over the null is given.

    The ratio is the observed one, or the `usual` one where the correlation is too small to show it.
    """
    if (scores := adjustment.scores) is None:
        return adjustment
    r = scores.plain.mean(axis=0)
    ratio = (excess.mean(axis=0) * r + usual / n_pairs) / (r**2 + 1 / n_pairs)
    ratio = np.clip(ratio, usual / 3, usual * 3)
    return adjustment._replace(
        scores=Adjusted._make([*(ratio * part for part in scores[:4]), scores.statistics])
    )


def both_tests(plain: Columns, adjusted: Columns, needed: np.ndarray) -> Columns:
    """The `needed` rows must pass both tests."""
    merged = {key: np.where(needed, adjusted[key], plain[key]) for key in ("p", "ci_low", "ci_high")}
    columns = against_all({"plain": plain, "adjusted": plain | merged})
    return columns | {"p_adjusted": np.where(needed, adjusted["p"], np.nan)}


def withhold_each(table: pd.DataFrame, reasons: Sequence[str]) -> pd.DataFrame:
    """`reasons` has one for each row, which is empty where the row keeps its p."""
    for reason in dict.fromkeys(reasons):
        table = withhold(table, reason, [own == reason for own in reasons])
    return table


def stack_tables(tables: Sequence[pd.DataFrame], keys: pd.Index) -> pd.DataFrame:
    """One table under an outer index level. Unlike `pd.concat`, this keeps a tuple key in one piece."""
    stacked = pd.concat(tables)
    outer = keys.repeat([len(table) for table in tables])
    return stacked.set_axis(pd.MultiIndex.from_arrays([outer, stacked.index]))
