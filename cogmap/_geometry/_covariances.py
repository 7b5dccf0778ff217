"""Full covariances between items: sums of kernels, the sample's own, and that of uneven or slow noise.

Every covariance here is centred and has trace 1. `units` is halves x items x units, each of length 1 or 0.
"""

import numpy as np

from cogmap._geometry._kernels import FINE_NOISE, KernelBank, unit_trace

_FIT_STEPS = 15


def white_noise(n_items: int) -> np.ndarray:
    return (np.eye(n_items) - 1 / n_items) / (n_items - 1)


def scatter_of(units: np.ndarray) -> np.ndarray:
    products = units @ units.mT
    return products / np.einsum("hii->h", products)[:, None, None]


def full_covariances(kernels: KernelBank) -> np.ndarray:
    """Kernels x items x items, from each kernel's axes and variances."""
    return kernels.axes.transpose(0, 2, 1) * kernels.variances[:, None] @ kernels.axes


def invertible(covariance: np.ndarray) -> np.ndarray:
    """The covariance in units of white noise, with a variance of 1 along the unused constant direction."""
    n_items = covariance.shape[-1]
    return (n_items - 1) * covariance + 1 / n_items


def whitener_of(covariance: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(invertible(covariance))
    return axes / np.sqrt(variances)[:, None] @ axes.transpose(0, 2, 1)


def scores_under(covariance: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Halves x units: the log density of each unit's direction (an angular Gaussian), less white noise's."""
    full = invertible(covariance)
    distances = (units * np.linalg.solve(full, units)).sum(axis=1)
    log_distances = np.log(np.where(distances > 0, distances, 1))
    return -(np.linalg.slogdet(full)[1][:, None] + (units.shape[1] - 1) * log_distances) / 2


def fit_sum(
    kernels: list[np.ndarray], units: np.ndarray, *, with_noise: bool = True, by_direction: bool = True
) -> np.ndarray:
    """The sum of white noise and `kernels`, with no negative weight, under which `units` are most likely.

    `by_direction` maximises `scores_under` (Tyler's estimator), which can ignore a minority of the units.
    Otherwise the weights are shares of the units' variance.
    """
    n_halves, n_items = units.shape[:2]
    parts = np.stack(np.broadcast_arrays(white_noise(n_items), *kernels), axis=-3)
    parts = np.broadcast_to(parts, (n_halves, *parts.shape[-3:])).reshape(n_halves, -1, n_items**2)
    each_unit = (n_items - 1) / (units**2).sum(axis=(1, 2), keepdims=True)
    weights, scaled = np.full((n_halves, 1, parts.shape[1]), 1 / parts.shape[1]), units * np.sqrt(each_unit)
    for _ in range(_FIT_STEPS):
        precision = np.linalg.inv(invertible((weights @ parts).reshape(n_halves, n_items, n_items)))
        residuals = precision @ scaled
        if by_direction:
            lengths = (scaled * residuals).sum(axis=1, keepdims=True) / each_unit
            residuals /= np.sqrt(np.maximum(lengths, 1e-12))
        found, expected = (
            each.reshape(n_halves, 1, -1) @ parts.mT for each in (residuals @ residuals.mT.copy(), precision)
        )
        weights *= np.maximum(found, 0) / np.maximum(expected, 1e-12)
        weights /= weights.sum(axis=2, keepdims=True)
        weights[..., 0] = np.maximum(weights[..., 0], FINE_NOISE[0])
    weights[..., 0] *= with_noise
    return unit_trace((weights @ parts).reshape(n_halves, n_items, n_items))


def with_item_variances(covariance: np.ndarray, units: np.ndarray) -> np.ndarray:
    """`covariance` with a variance for each item, shrunk toward their mean (James-Stein)."""
    n_units = (units**2).sum(axis=(1, 2))[:, None]
    ratios = (units**2).sum(axis=2) / n_units / np.einsum("hii->hi", covariance)
    ratios /= ratios.mean(axis=1, keepdims=True)
    kept = np.clip(1 - 2 / n_units / np.maximum(ratios.var(axis=1, keepdims=True), 1e-12), 0, 0.99)
    sizes = np.sqrt(1 + kept * (ratios - 1))
    return unit_trace(covariance * sizes[:, None] * sizes[..., None])


def shrunk_sample(units: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The axes and variances of each half's scatter, and the share of noise that best predicts a unit from
    the rest of its half. Leaving a unit out is a rank-one update, so nothing is refitted."""
    variances, axes = np.linalg.eigh(scatter_of(units))
    variances, axes = np.maximum(variances, 0), axes.transpose(0, 2, 1)
    d, n_units = units.shape[1] - 1, units.any(axis=1).sum(axis=1)[:, None, None]
    shares = FINE_NOISE[::3, None]
    own = (1 - shares) / (n_units - 1)
    along = own * n_units * variances[:, None] + shares / d
    squares = (1 / along) @ (axes @ units) ** 2
    kept = 1 - own * squares
    # The constant direction, which no unit has, is among the axes: take it out of the determinant.
    log_determinant = np.log(along).sum(axis=2) - np.log(shares[:, 0] / d)
    loss = log_determinant + (np.log(kept) + squares / kept).sum(axis=2) / n_units[..., 0]
    return axes, variances, shares[loss.argmin(axis=1), 0]


def sample_shrunk_to(target: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The units' own covariance, shrunk toward `target` as best predicts a unit left out."""
    whitened = np.linalg.inv(np.linalg.cholesky(invertible(target))) @ units
    lengths = np.linalg.norm(whitened, axis=1, keepdims=True)
    lengths[lengths == 0] = np.inf
    share = shrunk_sample(whitened / lengths)[2][:, None, None]
    rescaled = units / lengths
    sample = rescaled @ rescaled.transpose(0, 2, 1) / np.isfinite(lengths).sum(axis=2, keepdims=True)
    return unit_trace(share * target + (1 - share) * sample)
