"""The quick algebra against its definitions."""

import numpy as np
import pandas as pd
import pytest

from cogmap import identify_code, simulate
from cogmap._geometry import _modules
from cogmap._geometry._determinants import determinants_and_traces
from cogmap._geometry._kernels import condensed, kernel_banks, wave_features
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
    determinants, traces = determinants_and_traces(np.array([grams.T, others.T]), scales)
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


def test_waves_from_the_table_are_cosines_and_sines():
    rng = np.random.default_rng(0)
    points, waves = rng.normal(0, 10, (50, 2)), rng.uniform(0, 2, (20, 2))
    along = points @ np.array([np.cos(waves[:, 1]), np.sin(waves[:, 1])])
    phases = 2 * np.pi * (along * waves[:, 0]).T
    expected = np.stack([np.cos(phases), np.sin(phases)], axis=2)
    np.testing.assert_allclose(wave_features(points, "stripe", waves), expected, atol=1e-12)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("population", [simulate.grid_population, simulate.rank_population])
def test_screening_kernels_in_single_precision_changes_no_result(monkeypatch, population, noise):
    positions = simulate.lattice(4, 4)
    X = population(positions, noise=noise, n_subjects=5)
    screened = identify_code(X, positions, hexagonal_part=True)
    monkeypatch.setattr(_modules, "_shortlist", lambda bank, points, power, forms: np.argsort(-power)[:, :64])
    exact = identify_code(X, positions, hexagonal_part=True)
    pd.testing.assert_frame_equal(screened.subject_parts, exact.subject_parts, atol=1e-9)


def test_a_contrast_scores_many_domains_as_it_scores_each():
    rng = np.random.default_rng(0)
    patterns, levels = rng.normal(size=(20, 6, 4)), np.arange(6) // 2
    grams, vectors = patterns @ patterns.mT, rng.normal(size=(2, 5, 6))
    contrasts = [Contrast(vectors[0], levels[:, None] != levels, 0.3), Contrast(vectors[1], 1.0, grams[0])]
    each = [sum(contrast_scores([own], one[None])[0] for own in contrasts) for one in grams]
    np.testing.assert_allclose(contrast_scores(contrasts, grams), each)
