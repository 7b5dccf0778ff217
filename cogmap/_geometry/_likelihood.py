"""Fit each family of kernels on half of the units, and score the other half.

A unit has mean 0 and length 1, so its covariance is (1 - s) K + s I / d: a kernel K of trace 1, a share s of
noise, and d = items - 1. Every log-likelihood here is per unit, less that of white noise.
"""

from typing import NamedTuple

import numpy as np

from cogmap._geometry._covariances import (
    fit_sum,
    full_covariances,
    sample_shrunk_to,
    scatter_of,
    scores_under,
    shrunk_sample,
    white_noise,
    with_item_variances,
)
from cogmap._geometry._determinants import determinants_and_traces, inner_products
from cogmap._geometry._kernels import (
    COARSE_NOISE,
    FAMILIES,
    FINE_NOISE,
    N_WIDTHS,
    KernelBank,
    PeriodicBank,
    centred_waves,
    condensed,
    from_features,
    from_kernels,
    kernel_banks,
    likelihood_terms,
    normalised_wave_kernels,
    slow_noise_bank,
)
from cogmap._geometry._modules import FEWEST_FOR_MODULES, NEIGHBOURS, find_modules

_REFINEMENTS = 5
_NEAR_THE_LEAD = 0.9
_CLEAR_SIGNAL = 1.0  # log-likelihood below which a finer search gains nothing


class Fits(NamedTuple):
    """What was chosen on each half of the units."""

    kernels: dict[str, KernelBank]  # by family, with a kernel for each half
    sampling: np.ndarray  # halves x items x items: the covariance of uneven and slow noise alone
    measured: list[np.ndarray]  # the same of the noise that the trials showed, if they showed any


def split_in_halves(units: np.ndarray) -> np.ndarray:
    """(Domains x 2) x items x half of the units. Both halves get as many of those that vary."""
    varies = units.any(axis=1)
    if not varies.all():
        units = np.take_along_axis(units, np.argsort(~varies, axis=1, kind="stable")[:, None], axis=2)
    if units.shape[2] % 2:
        units = np.pad(units, ((0, 0), (0, 0), (0, 1)))
    return np.stack([units[..., ::2], units[..., 1::2]], axis=1).reshape(2 * len(units), units.shape[1], -1)


def other_half(halves: np.ndarray) -> np.ndarray:
    """Replace each half of the units by its partner."""
    return halves[np.arange(len(halves)) ^ 1]


def by_domain(values: np.ndarray) -> np.ndarray:
    """Halves x units x ... as domains x units x ...."""
    return values.reshape(len(values) // 2, -1, *values.shape[2:])


def fit_families(
    halves: np.ndarray, points: np.ndarray, turns: np.ndarray, measured: list[np.ndarray]
) -> Fits:
    """`turns` is halves x items: each item's place in the order of time."""
    banks, n_items, pooled = kernel_banks(points), len(points), condensed(halves)
    scatter = scatter_of(pooled)
    periodic = {family: bank for family, bank in banks.items() if isinstance(bank, PeriodicBank)}
    has_modules = n_items >= FEWEST_FOR_MODULES
    chosen = {f: _search(bank, pooled) for f, bank in banks.items() if not (has_modules and f in periodic)}
    kernels = {family: banks[family][best] for family, (best, _) in chosen.items()}
    lead = np.max([score for _, score in chosen.values()], axis=0)
    for family, bank in periodic.items():
        if has_modules:
            modules = find_modules(bank, points, pooled, np.eye(n_items)[None], np.inf)
            kernels[family] = from_features(modules.features, modules.spacing)
        elif (close := chosen[family][1] > np.maximum(_NEAR_THE_LEAD * lead, _CLEAR_SIGNAL)).any():
            own, refined = kernels[family], _refine(bank, points, chosen[family][0][close], scatter[close])
            own.axes[close], own.variances[close] = refined.axes, refined.variances
            own.scales[close] = refined.scales
    if has_modules:
        kernels["place"] = _mixed_widths(banks["place"], chosen["place"][0], halves)

    in_time = np.take_along_axis(pooled, np.argsort(turns)[..., None], axis=1)
    slow = slow_noise_bank(n_items)[_search(slow_noise_bank(n_items), in_time)[0]]
    slow = KernelBank(np.take_along_axis(slow.axes, turns[:, None], axis=2), slow.variances, slow.scales)
    share = _noise_share(slow, scatter, np.append(FINE_NOISE, 1))[:, None, None]
    sampling = with_item_variances(
        (1 - share) * full_covariances(slow) + share * white_noise(n_items), pooled
    )
    return Fits(kernels, fit_sum([sampling, *measured], halves) if measured else sampling, measured)


def held_out_scores(fits: Fits, halves: np.ndarray) -> np.ndarray:
    """Halves x units x (families, and then sampling noise): each unit's score under the other half's fit."""
    other, scatter = other_half(halves), scatter_of(halves)
    if fits.measured:
        noise = fit_sum(fits.measured, halves)
        fitted = {
            f: fit_sum([full_covariances(kernel), *fits.measured], halves)
            for f, kernel in fits.kernels.items()
        }
        fitted |= {"noise": noise, "unstructured": sample_shrunk_to(noise, halves)}
        scores = {family: scores_under(covariance, other) for family, covariance in fitted.items()}
    else:
        scores = {
            family: _unit_scores(kernel.axes, kernel.variances, _noise_share(kernel, scatter), other)
            for family, kernel in fits.kernels.items()
        }
        scores |= {
            "noise": np.zeros(other.shape[::2]),
            "unstructured": _unit_scores(*shrunk_sample(halves), other),
        }
    columns = [scores.get(family, np.full(other.shape[::2], np.nan)) for family in FAMILIES]
    columns.append(scores_under(fits.sampling, other))
    return other_half(np.stack(columns, axis=2) - scores["noise"][..., None])


def _noise_share(kernel: KernelBank, scatter: np.ndarray, shares: np.ndarray = FINE_NOISE) -> np.ndarray:
    weights, base = likelihood_terms(kernel.variances[:, None], shares[:, None], scatter.shape[1] - 1)
    power = np.einsum("hri,hri->hr", kernel.axes @ scatter, kernel.axes)
    return shares[((weights @ power[..., None])[..., 0] + base).argmax(axis=1)]


def _unit_scores(axes: np.ndarray, variances: np.ndarray, noise: np.ndarray, units: np.ndarray) -> np.ndarray:
    """`scores_under` a kernel that has been taken apart, plus white noise."""
    d, share = units.shape[1] - 1, noise[:, None]
    along = (1 - share) * d * variances + share
    log_determinant = np.log(along / share).sum(axis=1, keepdims=True) + d * np.log(share)
    # With less noise than a family may have, wrong modules would beat the true kernel. So that much is added.
    least = FINE_NOISE[0] * (d + 1 >= FEWEST_FOR_MODULES)
    squares = (1 - least) * (axes @ units) ** 2 + least / d
    distances = 1 / share - ((1 / share - 1 / along)[:, None] @ squares)[:, 0]
    return -(log_determinant + d * np.log(distances)) / 2


def _search(bank: KernelBank, halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best kernel for each half, and its score."""
    (weights, base), n_units = bank.terms, (halves**2).sum(axis=(1, 2))
    scores = weights @ bank.power(halves / np.sqrt(n_units)[:, None, None])
    scores = np.add(scores, base[..., None], out=scores).max(axis=1)
    if bank.first_is_plain:  # a prior that gives it half of the weight
        scores[1:] -= np.log(len(scores) - 1) / n_units
    return scores.argmax(axis=0), scores.max(axis=0)


def _mixed_widths(bank: KernelBank, best: np.ndarray, halves: np.ndarray) -> KernelBank:
    """Place fields of several widths. Modules can add up to any smooth code, and would beat one width."""
    kind, width = np.divmod(best, N_WIDTHS)
    rows = [kind * N_WIDTHS + (width + step).clip(0, N_WIDTHS - 1) for step in (-3, -1, 0, 1, 3)]
    kernels = [full_covariances(bank[row]) for row in (*rows, (1 - kind) * N_WIDTHS + width)]
    return from_kernels(fit_sum(kernels, halves, with_noise=False), bank.scales[best])


def _refine(bank: PeriodicBank, points: np.ndarray, start: np.ndarray, scatter: np.ndarray) -> KernelBank:
    """Search between the bank's spacings and orientations, in ever smaller steps.

    With many units or little noise, the nearest kernel of the bank would lose to the sample covariance.
    """
    waves, steps, rows = bank.waves[start], bank.steps[start], np.arange(len(start))
    forms = np.concatenate(np.broadcast_arrays(np.eye(len(points)), scatter), axis=2)
    d, noise = len(points) - 1, COARSE_NOISE[:, None]
    for _ in range(_REFINEMENTS):
        steps = steps / 2
        tried = waves[:, None] + NEIGHBOURS * steps[:, None]
        tried[..., 0] = tried[..., 0].clip(bank.waves[0, 0], bank.waves[-1, 0])
        pair = inner_products(centred_waves(bank.pattern, points, tried), forms)
        pair /= np.maximum(np.einsum("iim->m", pair[0]), np.finfo(float).tiny)  # kernels have a trace of 1
        determinants, explained = determinants_and_traces(pair, d * (1 / COARSE_NOISE - 1))
        losses = np.log(determinants) + d * (np.log(noise) + (1 - explained) / noise)
        waves = tried[rows, losses.min(axis=0).reshape(tried.shape[:2]).argmin(axis=1)]
    return normalised_wave_kernels(points, bank.pattern, waves)
