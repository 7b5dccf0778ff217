"""A model must also predict what noise offsets and the order of trials leave."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import cogmap
from benchmarks.calibration.scenarios.rsa import COUNTS, LATTICE, RIVALS, SIXTEEN, from_bold, from_means
from cogmap import RDM, ConfoundWarning, fmri

QUICK = {"n_permutations": 99, "n_bootstraps": 20}


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "correlation"])
def test_means_of_unequal_counts_are_no_map(metric):
    counts = COUNTS["4:12, first column and the rest"]
    rdms = from_means(np.random.default_rng(0), 20, counts=counts, metric=metric, n_units=1000)
    result = cogmap.rsa(rdms, RIVALS, **QUICK)
    row = result.table.loc["map"]
    assert row["p_subjects"] < 1e-6 < 0.05 < row["p"]
    assert row["ci_low"] < 0 < row["estimate"]
    assert result.differences["p"].item() > 0.05
    assert result.bootstrap.loc[("subjects", "map"), "p"] > 0.05
    assert "noise offset for each condition" in result.methods()
    assert "assumed to be unrelated" in result.methods()


def test_a_category_of_one_needs_equal_noise():
    rng, odd = np.random.default_rng(0), np.eye(16)[:, :1]
    rdms = [RDM(pdist(X)) for X in rng.normal(size=(8, 16, 20)) + 2 * odd]
    models = {"odd": pdist(odd), "map": pdist(SIXTEEN)}
    with pytest.warns(ConfoundWarning, match="equal_noise=True"):
        result = cogmap.rsa(rdms, models, **QUICK)
    assert result.table["p"].isna().tolist() == [True, False]
    assert result.differences[["p", "p_holm"]].isna().all(axis=None)
    assert result.bootstrap["p"].isna().tolist() == [True, False] * 3
    known = cogmap.rsa([RDM(rdm, equal_noise=True) for rdm in rdms], models, **QUICK)
    assert known.table.loc["odd", "p"] < 0.001
    assert_allclose(known.table["estimate"], result.table["estimate"])
    assert "offset" not in known.methods()


def test_a_walk_in_the_scanner_is_no_map_and_a_true_map_is_found(tmp_path):
    null, coded = (from_bold(np.random.default_rng(0), 8, walk=True, coding=gain) for gain in (0, 1))
    cogmap.save(null, tmp_path / "rdms.nc")
    model = RDM(pdist(LATTICE), range(12))
    result, loaded = (
        cogmap.distance_code(x, model, **QUICK) for x in (null, cogmap.load(tmp_path / "rdms.nc"))
    )
    assert result.table["p_subjects"].item() < 0.05 < result.table["p"].item() == loaded.table["p"].item()
    assert "order of trials and the runs" in result.methods()
    assert cogmap.distance_code(coded, model, **QUICK).table["p"].item() < 0.05


def test_patterns_keep_the_order_of_their_events_when_saved_and_sorted(tmp_path):
    study = fmri.bids(fmri.simulate_bids(tmp_path / "study", n_subjects=1))
    options = {"mask": tmp_path / "study/derivatives/masks/EC.nii.gz", "condition": "item"}
    cogmap.save(fmri.glm_patterns(study, **options)["01"], tmp_path / "patterns.nc")
    sequences = []
    for X in (
        cogmap.load(tmp_path / "patterns.nc")[::-1],
        fmri.glm_patterns(study, per="trial", **options)["01"],
    ):
        rdm = cogmap.compute_rdm(X, "condition", runs="run")
        sequences.append(rdm.select(sorted(rdm.labels))._sampling.sequence[0].tolist())
    assert sequences[0] == sequences[1]


@pytest.mark.parametrize("method", ["spearman", "rho_a", "tau_a", "pearson"])
def test_a_pair_may_be_missing_from_the_data_alone(method):
    positions = cogmap.simulate.lattice(3, 3)
    X = cogmap.simulate.distance_population(positions, noise=2)
    data, model = (cogmap.compute_rdm(each, metric="euclidean").vector for each in (X, positions))
    gaps = np.where(np.arange(len(data)) % 7, 0, np.nan)
    with pytest.warns(UserWarning, match="Some dissimilarities are NaN"):
        alone, in_both = (
            cogmap.rsa(
                cogmap.RDM(data + gaps), cogmap.RDM(own), method=method, n_permutations=20, n_bootstraps=0
            )
            for own in (model, model + gaps)
        )
    columns = ["estimate", "p_adjusted", "n_pairs"]
    assert_allclose(alone.table[columns], in_both.table[columns], equal_nan=False)
