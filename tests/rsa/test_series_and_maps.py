import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from rsatoolbox.rdm import compare
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

import cogmap
from cogmap import RDM, CogmapWarning, InputError, cka, compute_rdm, mds, rsa, rsa_series

QUICK = {"n_permutations": 199, "n_bootstraps": 20}


@pytest.fixture
def steps(lattice):
    """Subjects x items x steps x units, with the map at the last step only."""
    rng = np.random.default_rng(0)
    activations = rng.normal(size=(5, 9, 3, 30))
    activations[:, :, 2] += 2 * lattice @ rng.normal(size=(5, 2, 30))
    return activations


def test_each_step_is_an_rsa_and_only_the_planted_one_survives(steps, maps):
    for data in (steps[0], list(steps)):
        table = rsa_series(data, maps["map"], metric="euclidean", **QUICK).table
        rdms = [compute_rdm(X[:, 1], metric="euclidean") for X in np.reshape(data, (-1, 9, 3, 30))]
        pd.testing.assert_frame_equal(
            table.loc[1].drop(columns="p_corrected"), rsa(rdms, maps["map"], **QUICK).table
        )
        assert (table["p_corrected"] < 0.05).tolist() == [False, False, True]


def test_copies_of_a_layer_cost_no_power(subjects, maps):
    table = rsa_series(dict.fromkeys("abc", subjects[0]), maps["random"], **QUICK).table
    assert_allclose(table["p_corrected"], table["p"])


def test_layers_of_a_dataset_use_its_coordinates(steps, maps):
    names = list("abcdefghi")
    layers = {"blank": (("o", "v"), np.ones((9, 2))), "conv": (("o", "s", "u"), steps[0])}
    dataset, model = xr.Dataset(layers, {"item": ("o", names)}), RDM(maps["map"], names[::-1])
    with pytest.warns(CogmapWarning, match="'blank'"):
        table = rsa_series(dataset, model, labels="item", **QUICK).table
    expected = cogmap.compare_rdms(compute_rdm(steps[0].reshape(9, -1), names), model)
    assert table["estimate"].to_dict() == {("conv", "model"): pytest.approx(expected)}


@pytest.mark.parametrize("n_units", [3, 40])
def test_cka_is_the_whitened_cosine_of_squared_distances(n_units):
    X, Y = np.random.default_rng(0).normal(size=(2, 12, n_units))
    a, b = (compute_rdm(v, metric="sqeuclidean").to_rsatoolbox() for v in (X, Y))
    assert cka(X, Y) == pytest.approx(compare(a, b, "cosine_cov").item(), abs=1e-10)

    def hsic(k, m, n=12):
        k, m = (g - np.diag(np.diag(g)) for g in (k @ k.T, m @ m.T))
        return np.sum(k * m) + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 / (n - 2) * (k @ m).sum()

    assert cka(X, Y, debiased=True) == pytest.approx(hsic(X, Y) / np.sqrt(hsic(X, X) * hsic(Y, Y)), abs=1e-10)


def test_mds_of_euclidean_distances_is_pca():
    X = np.random.default_rng(0).normal(size=(10, 6))
    pca = PCA(2).fit(X)
    for result in (mds(pdist(X)), mds(pdist(X, "sqeuclidean"), squared=True)):
        assert_allclose(np.abs(result.coordinates), np.abs(pca.transform(X)), atol=1e-10)
        assert result.explained == pytest.approx(pca.explained_variance_ratio_.sum())


def test_mds_recovers_a_map_in_its_own_orientation(lattice):
    result = mds([RDM(pdist(lattice)), RDM(3 * pdist(lattice))], align_to=lattice)
    assert_allclose(result.coordinates, 2 * (lattice - 1), atol=1e-10)
    assert result.stress < 1e-10


@pytest.fixture
def results(subjects, maps, steps):
    return [
        rsa(subjects, maps, **QUICK),
        rsa(subjects[0], maps["map"], method="cosine", **QUICK),
        cogmap.rsa_regression(subjects, maps, **QUICK),
        rsa_series(list(steps), maps, **QUICK),
        cogmap.distance_code(subjects, maps, **QUICK),
        cogmap.distance_code(subjects[0], maps["map"], **QUICK),
        mds(RDM(subjects[0], [f"$^{i}$$" for i in range(9)])),
    ]


def test_every_result_draws_its_estimates_on_the_given_axes(results):
    for result in results:
        ax = Figure().subplots()
        assert result.plot(ax) is ax
        drawn = np.concatenate(
            [line.get_ydata() for line in ax.lines] + [c.get_offsets()[:, 1] for c in ax.collections]
        )
        table = getattr(result, "curve", result.table)
        assert np.isin(table["estimate" if "estimate" in table else "dim_2"], drawn).all()
    ax.figure.draw_without_rendering()  # the last has labels that are no valid formula


def test_rdm_and_mds_pictures(subjects):
    assert subjects[0].plot().images[0].get_array()[0, 1] == subjects[0].vector[0]
    ax = mds(subjects).plot(color=list("aaabbbccc"), edges=[(0, 1), (1, 2)])
    assert len(ax.collections[0].get_segments()) == 2
    assert [text.get_text() for text in ax.get_legend().texts] == ["a", "b", "c"]


def test_every_result_survives_saving(results, tmp_path):
    for i, result in enumerate(results):
        cogmap.save(result, tmp_path / f"{i}.nc")
        assert repr(cogmap.load(tmp_path / f"{i}.nc")) == repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cka(np.eye(3), np.eye(4)), "Y has 4"),
        (lambda: cka(np.eye(3), np.ones((3, 2))), "Y is the same"),
        (lambda: cka(np.eye(3), np.eye(3), debiased=True), "at least 4"),
        (lambda: mds([1, np.nan, 2]), "NaN"),
        (lambda: mds([1, -1, 2]), "squared=True"),
        (lambda: mds([0, 0, 0]), "no positive distance"),
        (lambda: mds([1, 1, 2], align_to=np.eye(4)), "3 positions"),
        (lambda: mds([1, 1, 2]).plot(edges=[(0, 5)]), "row numbers below 3"),
        (lambda: rsa_series(np.eye(3), [1, 2, 3]), "observations x steps x units"),
        (lambda: rsa_series([RDM([1, 2, 3])], [1, 2, 3]), "enumerate"),
        (lambda: rsa_series({"fc": np.diag([1, 1, np.nan])}, [1, 2, 3]), r"In data\['fc'\]: X has 1 NaN"),
        (lambda: rsa_series([{"a": np.eye(3)}, {"b": np.eye(3)}], [1, 2, 3]), "different layers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_tuples_can_name_models_and_layers(subjects, maps):
    models = {("a", 1): maps["map"], ("b", 2): maps["x"]}
    curve = cogmap.distance_code(subjects, models, **QUICK).curve
    assert curve.index.unique("reference").tolist() == [("a", 1), ("b", 2)]
    result = rsa_series({("net", 0): subjects}, models, **QUICK)
    assert result.table.index.tolist() == [(("net", 0), ("a", 1)), (("net", 0), ("b", 2))]
