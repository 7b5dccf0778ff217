"""Determinants of many small matrices at many scales. The matrices run along the last axis, so that each step
is one array operation: LAPACK would take them one at a time."""

import numpy as np


def inner_products(features: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """2 x rank x rank x (halves * kernels): the products of a kernel's features under its half's two forms.

    `features` is halves x kernels x items x rank. `forms` has two symmetric matrices side by side, as
    halves x items x (2 * items).
    """
    n_items, rank = features.shape[2:]
    left = features.mT.reshape(len(features), -1, n_items) @ forms
    products = left.reshape(-1, 2 * rank, n_items) @ features.reshape(-1, n_items, rank)
    return products.reshape(-1, rank, 2, rank).transpose(2, 1, 3, 0).copy()


def determinants_and_traces(pair: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scales x matrices: det(I + s G), and the trace of s (I + s G)⁻¹ B.

    `pair` holds the symmetric G and B, as 2 x rank x rank x matrices. It is overwritten.
    """
    banded, turned = _tridiagonalise(pair)
    rank, n_matrices = banded.shape[1:]
    # Row k holds the coefficients of det(G + x I) for the first k rows and columns, as a polynomial in x.
    # Each follows from the two before it. Its derivative in the direction of B is the trace times itself.
    minors, traces = both = np.zeros((2, rank + 1, rank + 1, n_matrices), pair.dtype)
    minors[0, 0], chain = 1, np.ones((rank, n_matrices), pair.dtype)
    for k in range(rank):
        low = slice(k + 1)
        np.multiply(banded[k, k], both[:, k, low], out=both[:, k + 1, low])
        both[:, k + 1, 1 : k + 2] += both[:, k, low]
        if k:
            both[:, k + 1, :k] -= banded[k, k - 1] ** 2 * both[:, k - 1, :k]
            chain[k - 1] = 2  # entries off the diagonal count twice
            chain[:k] *= -banded[k, k - 1]
        traces[k + 1, low] += np.einsum("im,ipm->pm", turned[k, low] * chain[low], minors[low, low])
    determinants, derivatives = np.vander(scales, rank + 1).astype(pair.dtype) @ both[:, -1]
    return determinants, derivatives / determinants


def _tridiagonalise(pair: np.ndarray) -> np.ndarray:
    """Reflect both in place until the first is tridiagonal (Householder).

    Only the first's diagonal and the entries just below it are kept, and the second's lower triangle.
    """
    for k in range(1, pair.shape[1] - 1):
        normal = pair[0, k:, k - 1].copy()
        length = np.copysign(np.sqrt(np.einsum("im,im->m", normal, normal)), normal[0])
        normal[0] += length
        pair[0, k, k - 1], half_square = -length, length * normal[0]
        normal /= np.sqrt(np.where(half_square > np.finfo(pair.dtype).tiny, half_square, np.inf))
        side, corner = pair[1, k:, :k], pair[:, k:, k:]
        side -= normal[:, None] * np.einsum("im,ijm->jm", normal, side)
        along = np.einsum("im,pijm->pjm", normal, corner)
        along -= np.einsum("im,pim->pm", normal / 2, along)[:, None] * normal
        change = along[:, None] * normal[:, None]
        corner -= change
        corner -= change.swapaxes(1, 2)
    return pair
