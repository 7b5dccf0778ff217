"""The families of codes, each as a bank of kernels between items."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import expit, logit

FAMILIES = (
    "noise",
    "rank-identity",
    "line",
    "map",
    "place",
    "mixture",
    "square",
    "hexagonal",
    "unstructured",
)

# Shares of noise. No family may become pure noise, or noise could not be told from it.
FINE_NOISE = expit(np.linspace(logit(0.01), logit(0.9), 46))
COARSE_NOISE = FINE_NOISE[::5]

# The directions of each pattern's plane waves, and their wavelength as a share of the distance between peaks.
WAVES = {
    "hexagonal": ((30.0, 90.0, 150.0), np.sqrt(3) / 2),
    "square": ((0.0, 90.0), 1.0),
    "stripe": ((0.0,), 1.0),
}
N_WIDTHS = 14  # of place fields
_PHASE_STEP = 0.3  # radians by which neighbouring periodic kernels differ at a typical item
_WIDEST_PHASE_STEP = 0.6  # with more, a grid can fall between two kernels unseen
_MOST_FREQUENCIES = 48
_PHASORS = np.exp(2j * np.pi * np.arange(2**14) / 2**14)
_FEW_ITEMS = 25  # up to here, a product for each pair of items is small enough to keep


@dataclass(frozen=True, eq=False)
class KernelBank:
    """Kernels of trace 1, taken apart: `axes` is kernels x rank x items, and `variances` kernels x rank."""

    axes: np.ndarray
    variances: np.ndarray
    scales: np.ndarray  # each kernel's width or spacing, or NaN
    first_is_plain: bool = False  # then the others must earn their extra parameters

    def __getitem__(self, rows: np.ndarray) -> "KernelBank":
        return KernelBank(self.axes[rows], self.variances[rows], self.scales[rows])

    def power(self, units: np.ndarray) -> np.ndarray:
        """Kernels x rank x halves: the sum of squares along each axis, from halves x items x units."""
        n = units.shape[1]
        if n <= _FEW_ITEMS:
            pairs, products = self._products
            power = products @ (units @ units.transpose(0, 2, 1))[:, *pairs].T
        else:
            axes = self.axes.reshape(-1, n)
            power = np.column_stack([((axes @ one) ** 2).sum(axis=1) for one in condensed(units)])
        return power.reshape(*self.variances.shape, -1)

    def overlap(self, units: np.ndarray) -> np.ndarray:
        """Halves x kernels: `power`, weighted by each kernel's variances."""
        if units.shape[1] > _FEW_ITEMS:
            return np.einsum("krh,kr->hk", self.power(units), self.variances)
        return (units @ units.mT)[:, *self._products[0]] @ self._summed_products

    @cached_property
    def _products(self) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        first, second = np.triu_indices(self.axes.shape[2])
        axes = self.axes.reshape(-1, self.axes.shape[2])
        return (first, second), axes[:, first] * axes[:, second] * np.where(first == second, 1, 2)

    @cached_property
    def _summed_products(self) -> np.ndarray:
        return np.einsum("krp,kr->pk", self._products[1].reshape(*self.variances.shape, -1), self.variances)

    @cached_property
    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """`likelihood_terms` of every kernel at every coarse share of noise."""
        return likelihood_terms(self.variances[:, None], COARSE_NOISE[:, None], self.axes.shape[2] - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class PeriodicBank(KernelBank):
    """`waves` is kernels x (peaks per unit of length, orientation), a grid with spacing `steps`."""

    pattern: str
    waves: np.ndarray
    steps: np.ndarray


def condensed(units: np.ndarray) -> np.ndarray:
    """Halves x items x columns with the same products between items, and no more columns than items."""
    n_items, n_units = units.shape[1:]
    if n_units <= n_items:
        return units
    products = units @ units.mT
    round_off = 1e-14 * np.einsum("hii->h", products)[:, None, None]  # centred units leave it singular
    return np.linalg.cholesky(products + round_off * np.eye(n_items))


def likelihood_terms(variances: np.ndarray, noise: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """A unit's log-likelihood is `base` plus `weights` times its squares along the kernel's axes.

    `variances` is ... x rank and `noise` is ... x 1. Returns ... x rank, and ....
    """
    along = (1 - noise) * d * variances + noise
    log_determinant = np.log(along).sum(axis=-1) + (d - variances.shape[-1]) * np.log(noise[..., 0])
    return d / 2 * (1 / noise - 1 / along), (d - d / noise[..., 0] - log_determinant) / 2


def kernel_banks(points: np.ndarray) -> dict[str, KernelBank]:
    """Every family but noise and unstructured. Rank identity needs items that share a coordinate."""
    return _cached_banks(points.tobytes())


@lru_cache(maxsize=2)
def _cached_banks(key: bytes) -> dict[str, KernelBank]:
    points = np.frombuffer(key).reshape(-1, 2)
    points = points - points.mean(axis=0)
    distances = squareform(pdist(points))
    step = np.median(np.sort(distances, axis=1)[:, 1])
    span = span_of(points)
    widths = np.geomspace(0.4 * step, span, N_WIDTHS)

    banks = {}
    same = [unit_trace(column[:, None] == column) for column in points.T if len(set(column)) < len(column)]
    if same:
        weighted = [share * same[0] + (1 - share) * same[-1] for share in (0.5, 0, 0.25, 0.75, 1)]
        banks["rank-identity"] = replace(from_kernels(weighted), first_is_plain=True)
    banks["line"] = from_features(_rotated(points, 180)[..., :1])
    stretched = [_rotated(points, 12) * [1, shrink] for shrink in (0.7, 0.5, 0.35)]
    banks["map"] = replace(from_features(np.concatenate([points[None], *stretched])), first_is_plain=True)
    free = [unit_trace(np.exp(-(distances**2) / (4 * width**2))) for width in widths]
    confined = [_confined_fields(points, width) for width in widths]
    banks["place"] = from_kernels(free + confined, np.tile(widths, 2))
    banks["mixture"] = from_kernels(_mixtures(points, same, confined[1:9:3]))
    for pattern in ("square", "hexagonal"):
        banks[pattern] = _periodic_bank(points, pattern, 1.2 * step, 3 * span)
    return banks


def span_of(points: np.ndarray) -> float:
    """The side of a square whose diagonal is the longest distance between items."""
    return float(pdist(points).max() / np.sqrt(2))


@lru_cache(maxsize=2)
def slow_noise_bank(n_items: int) -> KernelBank:
    """Noise that follows the order of the items: a steady drift, and rough or smooth wandering."""
    times = np.arange(n_items) - (n_items - 1) / 2
    lags = np.abs(times[:, None] - times)
    rough = [np.exp(-lags / scale) for scale in np.geomspace(0.5, 2 * n_items, 9)]
    smooth = [np.exp(-((lags / scale) ** 2)) for scale in np.geomspace(1.5, n_items, 7)]
    return from_kernels([unit_trace(kernel) for kernel in (np.outer(times, times), *rough, *smooth)])


def normalised_wave_kernels(points: np.ndarray, pattern: str, waves: np.ndarray) -> KernelBank:
    """A pattern's kernels for cells at every offset, each scaled to length 1, which reweights the waves."""
    first, last = np.indices((9, 9)).reshape(2, -1) * 2 * np.pi / 9
    phases = np.array([first, first + last, last] if pattern == "hexagonal" else [first, last])
    weights = np.vstack([np.cos(phases), np.sin(phases)])
    features = wave_features(points, pattern, waves)
    squares = np.maximum((features @ weights).var(axis=1, keepdims=True), 1e-12)
    variances, turns = np.linalg.eigh(weights / squares @ weights.T)
    return from_features(features @ turns * np.sqrt(np.maximum(variances, 0))[:, None], 1 / waves[:, 0])


def wave_features(points: np.ndarray, pattern: str, waves: np.ndarray) -> np.ndarray:
    """Kernels x items x features: the cosine of each wave, and then its sine."""
    directions, wavelength = WAVES[pattern]
    angles = waves[:, 1:] + np.radians(directions)
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=2) * waves[:, :1, None]
    cycles = (vectors.reshape(-1, 2) @ (points.T / wavelength)).reshape(*angles.shape, -1)
    phasors = _phasors(cycles)
    return np.concatenate([phasors.real, phasors.imag], axis=1).mT


def centred_waves(pattern: str, points: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """Halves x kernels x items x features, with a variance of about 1 at each item."""
    features = wave_features(points, pattern, waves.reshape(-1, 2)).mT
    features -= np.einsum("kfi->kf", features)[..., None] / len(points)
    features *= np.sqrt(2 / features.shape[1])
    return features.reshape(*waves.shape[:2], *features.shape[1:]).mT


def _phasors(cycles: np.ndarray) -> np.ndarray:
    """exp(2πi cycles), from the nearest entry of a table and a short series. NumPy's is four times slower."""
    steps = cycles * len(_PHASORS)
    nearest = np.rint(steps)
    rest = (steps - nearest) * (2 * np.pi / len(_PHASORS))
    squared, turn = rest * rest, np.empty(rest.shape, complex)
    turn.real, turn.imag = 1 - squared / 2, rest * (1 - squared / 6)
    turn *= _PHASORS.take(nearest.astype(np.intp) & (len(_PHASORS) - 1))
    return turn


def _periodic_bank(points: np.ndarray, pattern: str, finest: float, widest: float) -> PeriodicBank:
    directions, wavelength = WAVES[pattern]
    radius = np.sqrt(np.mean(points**2))
    phase = 2 * np.pi * radius / wavelength  # at a typical item, for each unit of frequency
    band = min(1 / finest - 1 / widest, (_MOST_FREQUENCIES - 1) * _WIDEST_PHASE_STEP / phase)
    n_frequencies = min(int(band * phase / _PHASE_STEP) + 2, _MOST_FREQUENCIES)
    frequencies, gap = np.linspace(1 / widest, 1 / widest + band, n_frequencies, retstep=True)
    period = np.pi / len(directions)
    counts = 2 * np.ceil(period * frequencies / gap / 2).astype(int)
    rings = [
        (f, period * i / count, period / count)
        for f, count in zip(frequencies, counts, strict=True)
        for i in range(count)
    ]
    waves, turns = np.split(np.array(rings), [2], axis=1)
    bank = from_features(wave_features(points, pattern, waves), 1 / waves[:, 0])
    steps = np.insert(turns, 0, gap, axis=1)
    return PeriodicBank(bank.axes, bank.variances, bank.scales, pattern=pattern, waves=waves, steps=steps)


def _rotated(points: np.ndarray, n_directions: int) -> np.ndarray:
    """Directions x items x (along, across)."""
    turned = (points @ [1, 1j]) * np.exp(-1j * np.pi * np.arange(n_directions) / n_directions)[:, None]
    return np.stack([turned.real, turned.imag], axis=2)


def _confined_fields(points: np.ndarray, width: float) -> np.ndarray:
    """Fields centred inside the items' box have another kernel than fields centred anywhere."""
    shares = (np.indices((32, 32)).reshape(2, -1).T + 0.5) / 32
    centres = points.min(axis=0) + shares * np.ptp(points, axis=0)
    fields = np.exp(-cdist(points, centres, "sqeuclidean") / (2 * width**2))
    fields -= fields.mean(axis=0)
    fields /= np.maximum(np.linalg.norm(fields, axis=0), 1e-12)
    return unit_trace(fields @ fields.T)


def _mixtures(points: np.ndarray, same: list[np.ndarray], places: list[np.ndarray]) -> list[np.ndarray]:
    """Rank identity, map and place in quarters, and one axis ordered beside the other's rank identity."""
    plane, ranks = unit_trace(points @ points.T), np.sum(same, axis=0) / max(len(same), 1)
    shares = (0.25, 0.5, 0.75)
    pairs = [(plane, place) for place in places]
    thirds = []
    if same:
        pairs += [(ranks, other) for other in (plane, *places)]
        thirds = [(ranks + plane + place) / 3 for place in places]
    if len(same) == 2:
        pairs += [(same[axis], unit_trace(np.outer(*[points[:, 1 - axis]] * 2))) for axis in (0, 1)]
    return [share * one + (1 - share) * other for (one, other), share in product(pairs, shares)] + thirds


def unit_trace(kernel: np.ndarray) -> np.ndarray:
    """Centre ... x items x items, and scale it to a trace of 1."""
    centred = kernel - kernel.mean(axis=-1, keepdims=True)
    centred -= centred.mean(axis=-2, keepdims=True)
    return centred / np.einsum("...ii", centred)[..., None, None]


def from_kernels(kernels: list[np.ndarray] | np.ndarray, scales: np.ndarray | float = np.nan) -> KernelBank:
    variances, axes = np.linalg.eigh(kernels)
    rank = int((variances > 1e-9).sum(axis=1).max())
    axes = np.ascontiguousarray(axes.transpose(0, 2, 1)[:, -rank:])
    return KernelBank(axes, np.maximum(variances[:, -rank:], 0), np.broadcast_to(scales, len(axes)))


def from_features(features: np.ndarray, scales: np.ndarray | float = np.nan) -> KernelBank:
    """The kernels of random sums of `features`, which are kernels x items x features."""
    centred = (features - features.mean(axis=1, keepdims=True)).transpose(0, 2, 1)
    variances, turns = np.linalg.eigh(centred @ centred.transpose(0, 2, 1))
    variances = np.where(variances > 1e-10 * variances[:, -1:], variances, 0.0)
    axes = turns.transpose(0, 2, 1) @ centred / np.sqrt(np.where(variances > 0, variances, np.inf))[..., None]
    total = np.maximum(variances.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return KernelBank(axes, variances / total, np.broadcast_to(scales, len(axes)))
