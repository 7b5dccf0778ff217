"""The quick algebra against its definitions."""

import numpy as np
import pytest

from cogmap import simulate
from cogmap._geometry._determinants import determinants_and_traces
from cogmap._geometry._kernels import condensed, kernel_banks
from cogmap._geometry._nulls import Contrast, contrast_scores


@pytest.mark.parametrize("size", [4, 6])
@pytest.mark.parametrize("kind", ["full", "singular", "diagonal", "zero", "ill-conditioned"])
def test_determinants_and_traces_match_lapack(size, kind):
    rng, scales = np.random.default_rng(0), np.geomspace(0.02, 100, 12)
    features = rng.normal(size=(30, size, 16))
    features = {
        "full": features,
        "singular": features[..., :2],
        "diagonal": features[..., :size] * np.eye(size),
        "zero": 0 * features,
        "ill-conditioned": features[..., :size] * np.geomspace(1e-6, 10, size),
    }[kind]
    projections = features @ rng.normal(size=(features.shape[2], 9))
    grams, others = features @ features.mT, projections @ projections.mT
    determinants, traces = determinants_and_traces(grams.T, others.T, scales)
    scales = scales[:, None, None, None]
    matrices = np.eye(size) + scales * grams
    np.testing.assert_allclose(determinants, np.linalg.det(matrices), rtol=1e-9)
    np.testing.assert_allclose(traces, np.linalg.trace(np.linalg.solve(matrices, scales * others)), rtol=1e-9)


@pytest.mark.parametrize(("n_items", "rank"), [(16, 1), (16, 50), (200, 2)])
def test_condensed_units_keep_the_products_between_items(n_items, rank):
    rng = np.random.default_rng(0)
    units = rng.normal(size=(3, n_items, rank)) @ rng.normal(size=(rank, 500))
    units -= units.mean(axis=1, keepdims=True)
    few, products = condensed(units), units @ units.mT
    assert few.shape == (3, n_items, n_items)
    np.testing.assert_allclose(few @ few.mT, products, atol=1e-11 * products.max())


@pytest.mark.parametrize("side", [4, 6])
def test_overlap_is_the_inner_product_with_each_kernel(side):
    bank = kernel_banks(simulate.lattice(side, side))["hexagonal"]
    units = np.random.default_rng(0).normal(size=(2, side**2, 50))
    expected = np.einsum("kr,hkru->hk", bank.variances, (bank.axes @ units[:, None]) ** 2)
    np.testing.assert_allclose(bank.overlap(units), expected, rtol=1e-9)


def test_a_contrast_scores_many_domains_as_it_scores_each():
    rng = np.random.default_rng(0)
    patterns, levels = rng.normal(size=(20, 6, 4)), np.arange(6) // 2
    grams, vectors = patterns @ patterns.mT, rng.normal(size=(2, 5, 6))
    contrasts = [Contrast(vectors[0], levels[:, None] != levels, 0.3), Contrast(vectors[1], 1.0, grams[0])]
    each = [sum(contrast_scores([own], one[None])[0] for own in contrasts) for one in grams]
    np.testing.assert_allclose(contrast_scores(contrasts, grams), each)
