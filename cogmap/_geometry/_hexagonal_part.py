"""Does a hexagonal part add to the other families, and what share of the variance does it hold?"""

from itertools import groupby

import numpy as np
import pandas as pd

from cogmap._geometry._covariances import (
    fit_sum,
    full_covariances,
    sample_shrunk_to,
    white_noise,
    whitener_of,
)
from cogmap._geometry._kernels import N_WIDTHS, PeriodicBank, condensed, kernel_banks, span_of, unit_trace
from cogmap._geometry._likelihood import Fits, other_half
from cogmap._geometry._modules import FEWEST_FOR_MODULES, Modules, find_modules
from cogmap._inference._effects import describing
from cogmap._inference._p_values import GroupTest, across_subjects, p_of_t

PART_INDEX = pd.Index(["hexagonal"], name="part")
PART_MEASURES = ["held_out_share", "weakest_wave_share", "fitted_share"]
WIDEST_SPACING = 1.5  # times the items' span. A wider grid is too like a map or place fields to have a share
MISFIT = 0.02  # the share of the variance that a kernel may gain or lose, as no family is exactly right
_NOISIEST_WAVE = 1.5  # its error, as a multiple of that of the whole grid
_CURVE_WIDTH = 0.3  # of the items' range
_WEIGHT_RIDGE = 0.1  # white noise added to the regression's weights, so that a small misfit cannot dominate

PART_METHOD = (
    "The share of the standardised units' variance that a hexagonal grid held beside all the other families "
    f"was estimated by generalised least squares, for spacings up to {WIDEST_SPACING} times the items' span. "
    "This was done with a grid chosen on the other half of the units, which errs low, and with one chosen on "
    "the same half, which errs high; the estimate is their mean. The grid was said to add to the other "
    f"families if its held-out share exceeded {MISFIT}, an allowance for misfit, in t tests of the same kind "
    "on both the whole grid and the weakest of its three waves. The interval spans the 95% t intervals of "
    f"these estimates, widened by {MISFIT} (the held-out ones for its lower end)."
)


def part_measures(fits: Fits, halves: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Halves x units x `PART_MEASURES`: three estimates of the hexagonal share, from each unit."""
    banks = {family: bank for family, bank in kernel_banks(points).items() if isinstance(bank, PeriodicBank)}
    others = [full_covariances(kernel) for family, kernel in fits.kernels.items() if family not in banks]
    others += [_smooth_tuning_kernel(fits.kernels["line"].axes[:, 0]), fits.sampling, *fits.measured]
    if len(points) >= FEWEST_FOR_MODULES:  # add wider fields, since a grid makes the fitted ones too narrow
        fields = kernel_banks(points)["place"]
        others += [full_covariances(fields[np.full(len(halves), -i)]) for i in range(1, N_WIDTHS, 2)]
    widest, white = WIDEST_SPACING * span_of(points), white_noise(len(points))
    pooled = condensed(halves)  # for all that depends only on the units' covariance
    whitener = whitener_of(fit_sum(others, pooled, by_direction=False))
    square, grid = (find_modules(banks[f], points, pooled, whitener, widest) for f in ("square", "hexagonal"))
    others += _module_kernels(square)
    modules, weakest = (
        _module_kernels(grid),
        _kernel(grid.weakest, np.split(grid.features, grid.n_modules, axis=2)[0]),
    )

    # Patterns that units share by chance get little weight, and the weights come from the other half.
    expected = sample_shrunk_to(fit_sum(others + modules, pooled, by_direction=False), halves)
    whitener = other_half(whitener_of(expected + _WEIGHT_RIDGE * white))
    # Those shared patterns can also draw the search away from a faint grid, so look again without them.
    faint = _module_kernels(find_modules(banks["hexagonal"], points, pooled, whitener, widest))
    weights = whitener @ whitener
    known = [weights @ white, *(weights @ other_half(kernel) for kernel in others)]
    first, *further = (weights @ other_half(kernel) for kernel in modules)
    held_out, error = _variance_share([first, *further], known, weights, halves)
    alone = weights @ other_half(weakest)
    wave, wave_error = _variance_share([alone], [*known, *further, first - alone], weights, halves)
    # A wave that the items can hardly tell from the other kernels is very noisy, so it is shrunk.
    wave *= np.minimum(1, _NOISIEST_WAVE * error / np.maximum(wave_error, 1e-12))
    one, other = (
        _variance_share([weights @ kernel for kernel in own], known, weights, halves)[0]
        for own in (modules, faint)
    )
    fitted = np.where((one - other).sum(axis=1, keepdims=True) > 0, one, other)
    return np.stack([held_out, wave, fitted], axis=2)


def _smooth_tuning_kernel(along: np.ndarray) -> np.ndarray:
    """The kernel of any smooth tuning to one direction. `along` is halves x items."""
    gaps = (along[:, None] - along[..., None]) / np.ptp(along, axis=1)[:, None, None]
    return unit_trace(np.exp(-((gaps / _CURVE_WIDTH) ** 2)))


def _module_kernels(code: Modules) -> list[np.ndarray]:
    return [_kernel(module, module) for module in np.split(code.features, code.n_modules, axis=2)]


def _kernel(features: np.ndarray, module: np.ndarray) -> np.ndarray:
    """Scaled so that the whole module has a trace of 1."""
    trace = (module**2).sum(axis=(1, 2), keepdims=True)
    return features @ features.transpose(0, 2, 1) / np.maximum(trace, 1e-12)


def _variance_share(
    kernels: list[np.ndarray], others: list[np.ndarray], weights: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit all the kernels to each unit's outer product, by generalised least squares.

    The kernels come multiplied by `weights`. Returns the summed coefficients of `kernels` (halves x units),
    and their error in arbitrary units.
    """
    weighted, n = np.stack(kernels + others, axis=1), len(kernels)
    flat, transposed = (each.reshape(*each.shape[:2], -1) for each in (weighted, weighted.swapaxes(2, 3)))
    inverse = np.linalg.pinv(flat @ transposed.swapaxes(1, 2), 1e-10, hermitian=True)
    contrast = inverse[:, :n].sum(axis=1, keepdims=True)
    form = (contrast @ flat).reshape(weights.shape) @ weights
    return (units * (form @ units)).sum(axis=1), np.sqrt(np.abs(contrast[..., :n].sum(axis=2)))


def part_table(samples: list[np.ndarray], n_of: list[str]) -> pd.DataFrame:
    """A row for each sample, which is units, domains or subjects x `PART_MEASURES`.

    Kernels from the other half may miss a grid, and those from the same half find one in noise, so the truth
    lies between. Stripes and curves fill one or two of a grid's waves, so its weakest must be there too.
    """
    tests = [across_subjects(np.stack(list(alike), axis=2), MISFIT) for _, alike in groupby(samples, len)]
    test, n = GroupTest(*map(np.hstack, zip(*tests, strict=True))), np.array([len(one) for one in samples])
    widening = np.where(np.array(n_of) == "units", np.sqrt(2), 1.0)  # as for the families
    margins = widening * (test.ci_high - test.estimate) + MISFIT
    columns = {
        "estimate": test.estimate[::2].mean(axis=0).clip(0, 1),
        "ci_low": (test.estimate - margins)[:2].min(axis=0).clip(0, 1),
        "ci_high": (test.estimate + margins)[::2].max(axis=0).clip(0, 1),
        "p": p_of_t(test.t[:2].min(axis=0) / widening, n),
        "n": n,
        **describing("") | {"n_of": n_of},
        **dict(zip(PART_MEASURES, test.estimate, strict=True)),
    }
    return pd.DataFrame(columns)
