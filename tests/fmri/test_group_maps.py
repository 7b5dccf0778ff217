"""Maps across subjects: lists of subjects, skew, shared stimuli, and what a withheld p reaches."""

import itertools
from collections import Counter

import nibabel
import numpy as np
import pandas as pd
import pytest
from nibabel import Nifti1Image
from scipy import ndimage, special, stats

import cogmap
from cogmap import RDM, ConfoundWarning, InputError, fmri
from cogmap.fmri._searchlight import common_orders
from cogmap.fmri._voxel_tests import overdispersion, pooled_skew, without_skew

SHAPE = (4, 4, 3)
POSITIONS = cogmap.simulate.lattice(3, 3)
pytestmark = pytest.mark.filterwarnings("error::cogmap.ConfoundWarning")


def images(values):
    return [Nifti1Image(one, np.eye(4)) for one in values]


def patterns(values, labels, n_runs=2, mask=None):
    image = Nifti1Image(values.T.reshape(*SHAPE, -1), np.eye(4))
    return fmri.image_patterns(
        image, mask, labels=labels, runs=np.repeat(range(n_runs), len(values) // n_runs)
    )


def subjects_with_items(n_subjects=5):
    """They differ in their number of trials, and in their order."""
    rng = np.random.default_rng(0)
    labels = [
        np.concatenate([rng.permutation(9 * (1 + i % 2)) % 9 for _ in range(2)]) for i in range(n_subjects)
    ]
    values = [POSITIONS[own] @ rng.normal(size=(2, 48)) + rng.normal(size=(len(own), 48)) for own in labels]
    return list(map(patterns, values, labels)), labels


def subjects_with_stimuli(size, *, signal=0.0, own_voxels=False, masks=(None,) * 6):
    rng = np.random.default_rng(1)
    stimuli, subjects, items = rng.normal(size=(32, 48)), [], []
    shown = np.arange(32).reshape(2, 16)
    for mask in masks:
        if not own_voxels or not items:
            shown = rng.permuted(shown, axis=1)
        items.append(shown.ravel())
        own = stimuli[:, :4] @ rng.normal(size=(4, 48)) if own_voxels else stimuli
        values = size * own[items[-1]] + np.outer(items[-1] % 2, signal * rng.normal(size=48))
        subjects.append(patterns(values + rng.normal(size=(32, 48)), items[-1] % 2, mask=mask))
    return subjects, items


def assert_same(first, second):
    np.testing.assert_array_equal(first.values, second.values)
    pd.testing.assert_frame_equal(first.table, second.table)


def test_a_list_of_subjects_gives_the_group_map_of_their_results():
    subjects, labels = subjects_with_items()
    model, options = cogmap.compute_rdm(POSITIONS, range(9), metric="euclidean"), {"radius": 1.5}
    bare = [one.drop_vars("condition") for one in subjects]
    expected = fmri.group_map([fmri.searchlight_rsa(one, model, **options) for one in subjects])
    assert_same(fmri.searchlight_rsa(subjects, model, **options), expected)
    assert_same(fmri.searchlight_rsa(bare, model, labels=labels, **options), expected)
    assert expected.table[["n", "n_of", "tail", "withheld"]].iloc[0].tolist() == [
        5,
        "subjects",
        "one-sided",
        "",
    ]
    expected = fmri.group_map([fmri.searchlight_decode(one, **options) for one in subjects])
    assert_same(fmri.searchlight_decode(bare, labels, runs=[one["run"] for one in bare], **options), expected)


@pytest.mark.filterwarnings("ignore:Left out")
def test_subjects_can_have_their_own_positions_and_centres():
    subjects, _ = subjects_with_items(3)
    places = [pd.DataFrame(np.roll(POSITIONS, i, axis=0)).rename_axis("item") for i in range(3)]
    centres = [np.arange(48).reshape(SHAPE) >= 4 * i for i in range(3)]
    each = [
        fmri.searchlight_distance(one, {"map": at, "shared": places[0]}, radius=1.5, centres=mask)
        for one, at, mask in zip(subjects, places, centres, strict=True)
    ]
    found = fmri.searchlight_distance(
        subjects, {"map": places, "shared": places[0]}, radius=1.5, centres=centres
    )
    assert_same(found, fmri.group_map(each))
    assert len(found.voxels) == 40


def test_a_list_of_the_wrong_length_and_a_bad_subject_are_named():
    subjects, labels = subjects_with_items(3)
    with pytest.raises(InputError, match="list of 2 arrays, but there are 3 subjects"):
        fmri.searchlight_decode(subjects, labels[:2], radius=1.5)
    with pytest.raises(InputError, match="reference is a list of 2, but there are 3"):
        fmri.searchlight_distance(subjects, [POSITIONS] * 2, radius=1.5)
    with pytest.raises(InputError, match=r"^Subject 1: "):
        fmri.searchlight_decode(subjects, labels[0], radius=1.5)


def test_seeds_are_one_model_as_in_rsa():
    (X,), _ = subjects_with_items(1)
    rng = np.random.default_rng(0)
    models = {"net": [RDM(rng.random(36), range(9)) for _ in range(3)], "one": RDM(rng.random(36), range(9))}
    found = fmri.searchlight_rsa(X, models, radius=9, n_permutations=99)
    table = cogmap.rsa(cogmap.compute_rdm(X, "condition"), models, n_permutations=99, n_bootstraps=0).table
    pd.testing.assert_frame_equal(found.table[["estimate", "p"]], table[["estimate", "p"]])
    assert "mean of its seeds" in found.methods()


def test_common_orders_are_uniform_and_survive_a_missing_item():
    drawn = Counter(
        tuple(order) for i in range(30) for order in common_orders([f"{i}{name}" for name in "abc"])
    )
    assert set(drawn) == set(itertools.permutations(range(3)))
    assert stats.chisquare(list(drawn.values())).pvalue > 0.01
    names, fewer = np.arange(40), np.delete(np.arange(40), 17)[::-1]
    whole, part = names[common_orders(list(names))], fewer[common_orders(list(fewer))]
    assert np.mean(whole[:, fewer] == part) > 0.95


@pytest.mark.parametrize("n", [8, 30])
def test_p_holds_far_into_the_tail_of_skewed_maps(n):
    values = stats.pearson3.rvs(-0.7, size=(n, 60_000), random_state=0)
    assert pooled_skew(values) == pytest.approx(-0.7, abs=0.03)
    plain = stats.ttest_1samp(values, 0, alternative="greater")
    p = special.stdtr(n - 1, -without_skew(plain.statistic, np.full(60_000, n), pooled_skew(values)))
    for level in 0.05, 0.002:
        assert 0.5 * level < np.mean(p < level) < 1.15 * level < 1.25 * level < np.mean(plain.pvalue < level)


def test_skew_ignores_each_voxels_mean_and_scale_and_missing_subjects():
    rng = np.random.default_rng(0)
    values = rng.gamma(3, size=(9, 50))
    moved = np.vstack([np.full(50, np.nan), values * rng.uniform(1, 9, 50) + rng.normal(size=50)])
    assert pooled_skew(moved) == pytest.approx(pooled_skew(values))
    assert pooled_skew(values[:2]) == pooled_skew(np.ones((5, 3))) == 0


@pytest.mark.parametrize("correction", ["max_t", "cluster", "tfce", "fdr"])
def test_each_correction_allows_for_skew(correction):
    def is_found(seed):
        maps = images(stats.pearson3.rvs(-1.5, size=(10, 8, 8, 8), random_state=seed))
        result = fmri.group_map(maps, correction=correction, n_permutations=39)
        assert "Edgeworth" in result.methods()
        return result.table["p_peak"].item() <= 0.05

    assert sum(map(is_found, range(10))) <= 1  # sign flips alone find about 7


def test_images_without_negative_values_need_their_null_mean():
    values = np.random.default_rng(0).normal(0.5, 0.05, (8, 6, 6, 6))
    ringing = [ndimage.zoom(np.pad(one, 2), 1.5) for one in values]
    assert np.min(ringing) < -0.02
    for maps in values, 100 * values, ringing:
        with pytest.raises(InputError, match=r"null_mean=0\.5.*null_mean=0"):
            fmri.group_map(images(maps))
    at_chance = fmri.group_map(images(values), null_mean=0.5)
    assert at_chance.table["n_significant"].item() == 0
    assert "against a null mean of 0.5 " in at_chance.methods()
    assert fmri.group_map(images(values), null_mean=0).table["n_significant"].item() == 216
    values[:, :2, :2, :2] += 1
    contrasts = fmri.group_map(images(values - 0.5))
    assert contrasts.table["n_significant"].item() == 8
    assert "against a null mean of 0 " in contrasts.methods()


def test_the_spread_below_chance_measures_shared_noise():
    rng = np.random.default_rng(0)
    own, shared = rng.normal(size=(10, 20_000)), rng.normal(size=20_000)
    for values, expected in (own, 1), (own - 1, 1), (own + (shared > 1), 1), (own + 0.3 * shared, 1.9):
        assert overdispersion(values) == pytest.approx(expected, rel=0.07)


def test_accuracy_images_that_share_noise_get_no_p():
    rng = np.random.default_rng(0)
    own, shared = 0.5 + 0.05 * rng.normal(size=(8, 6, 6, 6)), 0.05 * rng.normal(size=(6, 6, 6))
    with pytest.warns(ConfoundWarning, match="below chance"):
        assert np.isnan(fmri.group_map(images(own + shared), null_mean=0.5).table["p"].item())
    assert (
        fmri.group_map(images(own + 3 * (shared > 0.05) * shared), null_mean=0.5).table["p_peak"].item()
        < 0.01
    )
    assert not fmri.group_map(images(own + shared - 0.5)).confounds  # a contrast can truly be negative


@pytest.fixture(scope="module")
def withheld():
    with pytest.warns(ConfoundWarning, match="same stimuli"):
        return fmri.searchlight_decode(subjects_with_stimuli(1)[0], radius=1)


def test_a_withheld_p_reaches_everything(withheld, tmp_path):
    cogmap.save(withheld, tmp_path / "map.nc")
    result = cogmap.load(tmp_path / "map.nc")
    row, (reason,) = result.table.iloc[0], result.confounds
    assert row[["p", "p_peak", "t", "ci_low", "n_significant"]].isna().all()
    assert (row["withheld"], row["estimate"]) == (reason, pytest.approx(result.map().mean()))
    assert all(np.isnan(result.map(kind)).all() for kind in ("t", "p", "p_corrected"))
    with pytest.warns(ConfoundWarning, match="same stimuli"):
        assert result.peaks().empty
    assert reason in result.methods()
    assert "sign flips" not in result.methods()
    ax = result.plot()
    assert not ax.collections[1].get_segments()
    assert "No p value" in ax.texts[0].get_text()
    result.write(tmp_path / "excess.nii.gz", "excess")
    assert reason.encode() in nibabel.load(tmp_path / "excess.nii.gz").header.extensions[0].get_content()
    with pytest.warns(ConfoundWarning):
        assert fmri.group_map([tmp_path / "excess.nii.gz"] * 2, null_mean=0).confounds == (reason,)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    "options", [{"own_voxels": True}, {"masks": [np.arange(48).reshape(SHAPE) >= i for i in range(6)]}]
)
def test_shared_stimuli_show_in_saved_results_with_any_voxels(options, tmp_path):
    results = []
    for one in subjects_with_stimuli(1, **options)[0]:
        cogmap.save(fmri.searchlight_decode(one, radius=1), tmp_path / "one.nc")
        results.append(cogmap.load(tmp_path / "one.nc"))
    with pytest.warns(ConfoundWarning, match="same stimuli"):
        fmri.group_map(results)


def test_sound_groups_get_their_answer():
    own = fmri.searchlight_decode(subjects_with_stimuli(0, signal=2)[0], radius=1)
    subjects, items = subjects_with_stimuli(1, signal=3)
    named = fmri.searchlight_decode(subjects, radius=1, items=items)
    for result in own, named:
        assert result.table["p_peak"].item() < 0.05
        assert result.table["ci_high"].item() <= 1
        assert "against chance (0.5)" in result.methods()
        assert "63 sign flips" in result.methods()
    assert "assumed to be independent" in own.methods()
    assert "reordered the items" in named.methods()


@pytest.mark.parametrize("is_named", [True, False])
def test_repeated_stimuli_are_no_effect_but_their_classes_can_be(is_named):
    def search(seed, size):
        rng = np.random.default_rng(seed)
        items = np.concatenate([rng.permutation(20) for _ in range(4)])
        values = 3 * rng.normal(size=(20, 48))[items] + rng.normal(size=(80, 48)) + size * np.c_[items % 2]
        options = {"radius": 1.5, "items": items if is_named else None, "n_permutations": 19}
        return fmri.searchlight_decode(patterns(values, items % 2, 4), **options)

    nulls, real = pd.concat(search(seed, 0).table for seed in range(10)), search(0, 9)
    assert (nulls["p_plain"] == 0.05).all()
    assert (nulls[["p", "p_peak"]] <= 0.05).sum().max() <= 3  # an exact test exceeds this once in 1,000
    assert real.table["p_peak"].item() == 0.05
    assert "19 circular shifts" in real.methods()
    assert "whole stimuli held out, against exchanges of the stimuli's labels" in real.methods()
    assert ("similar rows" in real.methods()) != is_named


def test_a_group_whose_stimuli_repeat_needs_their_names():
    rng, subjects = np.random.default_rng(0), []
    for _ in range(6):
        items = np.concatenate([rng.permutation(20) for _ in range(2)])
        subjects.append(patterns(rng.normal(size=(20, 48))[items] + rng.normal(size=(40, 48)), items % 2))
    with pytest.warns(ConfoundWarning, match="Pass items"):
        assert np.isnan(fmri.searchlight_decode(subjects, radius=1).table["p_peak"].item())


def test_two_blocks_with_a_drift_get_no_p_alone_or_in_a_group():
    rng, time = np.random.default_rng(0), np.tile(np.linspace(-1, 1, 24), 2)
    subjects = [
        patterns(np.outer(time, rng.normal(size=48)) + rng.normal(size=(48, 48)), time > 0) for _ in range(5)
    ]
    for X in subjects[0], subjects:
        with pytest.warns(ConfoundWarning, match="follows time") as caught:
            result = fmri.searchlight_decode(X, radius=1, n_permutations=19)
        assert len(caught) == 1
        assert np.isnan(result.map("p_corrected")).all()
        assert result.table["estimate"].item() > 0.6


@pytest.mark.parametrize("n_runs", [1, 4], ids=["means", "lattice order"])
def test_the_second_test_equals_that_of_distance_code(n_runs):
    rng, places = np.random.default_rng(0), cogmap.simulate.lattice()
    labels = np.tile(range(16), n_runs)
    subjects = [patterns(rng.normal(size=(len(labels), 48)).cumsum(axis=0), labels, n_runs) for _ in range(6)]
    options = {"metric": "euclidean", "runs": "run"}
    found = fmri.searchlight_distance(subjects[0], places, radius=9, n_permutations=99, **options)
    rdm = cogmap.compute_rdm(subjects[0], "condition", **options)
    table = cogmap.distance_code(rdm, places, n_permutations=99, n_bootstraps=0).table
    pd.testing.assert_frame_equal(
        *(one[["p", "p_plain", "p_adjusted"]] for one in (found.table, table)), check_names=False
    )
    np.testing.assert_allclose(found.map("p"), table["p"].item())
    assert ("order of trials and the runs" in found.methods()) == (n_runs > 1)
    assert ("no record of the trials" in found.methods()) == (n_runs == 1)


def test_a_group_of_unequally_noisy_means_passes_only_the_first_test():
    rng, places = np.random.default_rng(0), cogmap.simulate.lattice()
    noise = 1 / np.sqrt(4 - np.isin(places, (0, 3)).sum(axis=1, keepdims=True))
    subjects = [patterns(noise * rng.normal(size=(16, 48)), range(16), 1) for _ in range(8)]
    row = fmri.searchlight_distance(subjects, places, radius=3, metric="euclidean").table.iloc[0]
    assert row["p_plain"] < 0.05 < min(row["p"], row["p_peak"])


def test_a_voxel_where_all_subjects_agree_gets_the_sign_test():
    values = np.random.default_rng(0).normal(size=(5, 3, 3, 3))
    values[:, 1, 1, 1] = 0.25
    result = fmri.group_map(images(values), correction="fdr")
    assert result.image("p").get_fdata()[1, 1, 1] == 1 / 32
    assert result.image("p_corrected").get_fdata()[1, 1, 1] > 0.05
