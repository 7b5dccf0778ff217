"""Find a periodic code's modules one by one, each with the harmonics that sharp fields have."""

from typing import NamedTuple

import numpy as np

from cogmap._geometry._covariances import scatter_of
from cogmap._geometry._determinants import determinants_and_traces, inner_products
from cogmap._geometry._kernels import FINE_NOISE, PeriodicBank, centred_waves

FEWEST_FOR_MODULES = 19  # items. With fewer, one module's waves and first harmonics would fill the space
MOST_MODULES = 4
NEIGHBOURS = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)])
# Each ring of a pattern's spectrum, as complex multiples of its first waves.
_SIXTH = np.exp(1j * np.pi / 3)
_HARMONICS = {
    "hexagonal": np.array([1, 1 + _SIXTH, 2, 2 + _SIXTH, 1 + 2 * _SIXTH, 3]),
    "square": np.array([1, 1 + 1j, 2, 2 + 1j, 1 + 2j, 2 + 2j, 3]),
}
_REFINEMENTS, _FIT_STEPS = 5, 8
_VARIANCES = np.geomspace(0.02, 100, 12)  # tried for a new module, as multiples of the noise's
_WEAKEST_WAVE = 0.2  # as a share of the power of a further module's strongest
_HALVES = 48  # that are screened at once: NumPy is slower on shorter rows, and the cache on longer ones
_CLEAR_GAIN = 12.0  # log-likelihood that a further module must add: the best of a bank gains less by chance


class Modules(NamedTuple):
    """For each half of the units, a periodic code."""

    features: np.ndarray  # halves x items x features, weighted
    n_modules: int  # the modules take equal parts of `features`, which are 0 where a half has fewer
    spacing: np.ndarray  # of the first module, which is the strongest
    weakest: np.ndarray  # halves x items x 2: the features of that module's weakest wave


def find_modules(
    bank: PeriodicBank, points: np.ndarray, units: np.ndarray, whitener: np.ndarray, widest: float
) -> Modules:
    """The periodic code that adds most to the covariance that `whitener` takes out."""
    data = whitener @ units
    data *= np.sqrt((len(points) - 1) / (data**2).sum(axis=(1, 2), keepdims=True))
    first, _ = _best_waves(bank, points, whitener, data, widest)
    features = centred_waves(bank.pattern, points, first[:, None])[:, 0]
    power, count = _power_by_wave(features, whitener, data), 1
    if len(points) >= FEWEST_FOR_MODULES:
        rings, is_kept = _rings(bank.pattern, points, first), np.ones(len(units), bool)
        features, again = _fit_ring_variances(rings, whitener, data)
        for _ in range(MOST_MODULES - 1):
            rest = again @ whitener, again @ data
            waves, gain = _best_waves(bank, points, *rest, widest)
            further = _rings(bank.pattern, points, waves)
            # Stripes fill one wave of a module, so several sets of them could otherwise pass for a grid.
            filled = _power_by_wave(further[:, 0], *rest)
            is_kept &= filled.min(axis=1) > _WEAKEST_WAVE * filled.max(axis=1)
            is_kept &= gain * (units**2).sum(axis=(1, 2)) > _CLEAR_GAIN
            if not is_kept.any():
                break
            rings = np.concatenate([rings, further * is_kept[:, None, None, None]], axis=1)
            features, again = _fit_ring_variances(rings, whitener, data)
            count += 1
    cosine_and_sine = power.argmin(axis=1)[:, None, None] + [0, power.shape[1]]
    return Modules(features, count, 1 / first[:, 0], np.take_along_axis(features, cosine_and_sine, axis=2))


def _best_waves(
    bank: PeriodicBank, points: np.ndarray, whitener: np.ndarray, data: np.ndarray, widest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each half's best frequency and orientation, and the log-likelihood per unit that they add."""
    rows, lowest = np.arange(len(data)), max(1 / widest, bank.waves[0, 0])
    forms = whitener.mT @ np.concatenate(np.broadcast_arrays(whitener, scatter_of(data) @ whitener), axis=2)
    shortlist = _shortlist(bank, points, bank.overlap(data) * (bank.waves[:, 0] >= lowest), forms)
    gains = _likelihood_gains(centred_waves(bank.pattern, points, bank.waves[shortlist]), forms)
    start = shortlist[rows, gains.argmax(axis=1)]
    waves, steps = bank.waves[start], bank.steps[start]
    for _ in range(_REFINEMENTS):
        steps = steps / 2
        tried = waves[:, None] + NEIGHBOURS * steps[:, None]
        tried[..., 0] = tried[..., 0].clip(lowest, bank.waves[-1, 0])
        moved = _likelihood_gains(centred_waves(bank.pattern, points, tried[:, 1:]), forms)
        gains = np.column_stack([gains.max(axis=1), moved])
        waves = tried[rows, gains.argmax(axis=1)]
    return waves, gains.max(axis=1)


def _shortlist(bank: PeriodicBank, points: np.ndarray, power: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """Halves x a few of the bank's kernels, which are worth an exact score."""
    strongest = np.argsort(-power, axis=1)
    if len(points) >= FEWEST_FOR_MODULES:
        return strongest[:, :16]
    # With few items power alone is a poor guide, so many more are scored, quickly, in single precision.
    features = centred_waves(bank.pattern, points, bank.waves[None])[0].astype(np.float32)
    parts = np.array_split(np.arange(len(forms)), max(1, len(forms) // _HALVES))
    gains = np.vstack([_likelihood_gains(features[strongest[i, :64]], forms[i].astype("f")) for i in parts])
    return np.take_along_axis(strongest, np.sort(np.argsort(-gains, axis=1)[:, :3], axis=1), axis=1)


def _power_by_wave(features: np.ndarray, whitener: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Halves x waves: the data's variance along each wave's cosine and sine."""
    features = whitener @ features
    found, sizes = (
        each.reshape(len(data), 2, -1).sum(axis=1)
        for each in (((features.transpose(0, 2, 1) @ data) ** 2).sum(axis=2), (features**2).sum(axis=1))
    )
    return found / np.maximum(sizes, 1e-9)


def _rings(pattern: str, points: np.ndarray, waves: np.ndarray) -> np.ndarray:
    harmonics = _HARMONICS[pattern]
    rings = np.stack([waves[:, :1] * np.abs(harmonics), waves[:, 1:] + np.angle(harmonics)], axis=2)
    return centred_waves(pattern, points, rings)


def _likelihood_gains(features: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """Halves x kernels: the log-likelihood per unit that each kernel's features add to the whitened noise.

    The two `forms` give the whitened inner product of two features, and that of their projections on the
    data, as a share of the data's sum of squares.
    """
    determinants, explained = determinants_and_traces(inner_products(features, forms), _VARIANCES)
    left = np.maximum(1 - explained, np.finfo(forms.dtype).eps)
    losses = np.log(determinants) + (forms.shape[1] - 1) * np.log(left)
    return -losses.min(axis=0).reshape(features.shape[:2]) / 2


def _fit_ring_variances(
    rings: np.ndarray, whitener: np.ndarray, data: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a variance to each of `rings` (halves x rings x items x features), beside the whitened noise.

    Returns their weighted features, and what whitens the data by them.
    """
    n_halves, n_rings, n_items, rank = rings.shape
    features = rings.transpose(0, 2, 1, 3).reshape(n_halves, n_items, -1)
    whitened = whitener @ features
    gram, along = whitened.transpose(0, 2, 1) @ whitened, whitened.transpose(0, 2, 1) @ data
    ratios = np.ones((n_halves, n_rings))  # to the noise's variance
    for _ in range(_FIT_STEPS):
        sizes = np.sqrt(ratios).repeat(rank, axis=1)[..., None]
        outer = sizes * sizes.transpose(0, 2, 1)
        posterior = outer * np.linalg.inv(np.eye(gram.shape[1]) + outer * gram)
        fitted = posterior @ along
        noise = np.maximum(1 - (along * fitted).sum(axis=(1, 2)) / (n_items - 1), FINE_NOISE[0])
        found = ((along - gram @ fitted) ** 2).reshape(n_halves, n_rings, -1).sum(axis=2) / noise[:, None]
        expected = np.einsum("hii->hi", gram) - (gram @ posterior * gram).sum(axis=2)
        ratios *= found / np.maximum(expected.reshape(n_halves, n_rings, -1).sum(axis=2), 1e-9)
    sizes = np.sqrt(ratios).repeat(rank, axis=1)[:, None]
    axes, singular, _ = np.linalg.svd(whitened * sizes, full_matrices=False)
    shrunk = axes * (1 - 1 / np.sqrt(1 + singular**2))[:, None]
    return features * sizes, np.eye(n_items) - shrunk @ axes.transpose(0, 2, 1)
