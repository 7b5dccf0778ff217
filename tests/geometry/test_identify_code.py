import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import linalg, optimize, stats

import cogmap
from cogmap import simulate
from cogmap._geometry import _covariances, _likelihood
from cogmap._geometry._kernels import FINE_NOISE, kernel_banks

P = simulate.lattice()
GRID = simulate.grid_population(P, spacing=2.5, noise=0.2)


@pytest.mark.parametrize(
    ("family", "make", "options"),
    [
        ("rank-identity", simulate.rank_population, {"noise": 0.5}),
        ("rank-identity", simulate.rank_population, {}),
        ("mixture", simulate.rank_population, {"ordered": [0], "noise": 0.5}),
        ("line", simulate.line_population, {"noise": 0.5}),
        ("line", simulate.line_population, {}),
        ("map", simulate.distance_population, {"noise": 0.5}),
        ("map", simulate.distance_population, {}),
        ("place", simulate.place_population, {"width": 1.5, "noise": 0.1}),
        ("square", simulate.grid_population, {"pattern": "square", "spacing": 3, "noise": 0.2}),
        ("hexagonal", simulate.grid_population, {"spacing": 1.5, "noise": 0.2}),
        ("hexagonal", simulate.grid_population, {"spacing": 2, "n_units": 100}),
    ],
)
def test_a_group_s_code_is_named(family, make, options):
    assert cogmap.identify_code(make(P, n_subjects=8, **options), P).code == family


def test_units_that_share_random_patterns_are_no_grid():
    X = simulate.low_rank_population(16, 200, rank=3, noise=0.5, n_subjects=10)
    assert {cogmap.identify_code(one, P).code for one in X} == {"unstructured"}


def test_a_weak_code_is_undetermined():
    result = cogmap.identify_code(simulate.add_noise(GRID, 3), P)
    assert result.code == "undetermined"
    assert result.best in result.table.index
    assert "cannot be told from" in repr(result)


@pytest.mark.parametrize(
    "positions", [simulate.lattice(6, 6), np.random.default_rng(0).uniform(0, 4, (20, 2))]
)
def test_other_layouts_give_the_spacing(positions):
    result = cogmap.identify_code(simulate.grid_population(positions, 40, spacing=2.7, noise=0.1), positions)
    assert result.code == "hexagonal"
    assert result.table.loc["hexagonal", "scale"] == pytest.approx(2.7, rel=0.03)
    assert np.isnan(result.table.loc["rank-identity", "estimate"]) == (len(positions) == 20)


def unit_vectors(X):
    return (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=0)


def test_scores_are_the_angular_gaussian_of_the_whole_covariance():
    units, bank, basis = unit_vectors(GRID), kernel_banks(P)["map"], linalg.null_space(np.ones((1, 16)))
    found = _likelihood._unit_scores(bank.axes[:1], bank.variances[:1], np.array([0.3]), units[None])[0]
    kernel, x = basis.T @ P @ P.T @ basis, basis.T @ units
    covariance = 0.7 * kernel / np.trace(kernel) + 0.3 * np.eye(15) / 15
    distances = np.sum(x * np.linalg.solve(covariance, x), axis=0)
    np.testing.assert_allclose(found, -np.linalg.slogdet(covariance)[1] / 2 - 7.5 * np.log(distances))
    whole = basis @ covariance @ basis.T
    np.testing.assert_allclose(_covariances.scores_under(whole[None], units[None])[0], found)


def test_the_shrinkage_is_that_of_leaving_each_unit_out():
    units = unit_vectors(simulate.low_rank_population(16, 12, noise=0.4))
    x, shares = linalg.null_space(np.ones((1, 16))).T @ units, FINE_NOISE[::3]

    def held_out(share, i):
        rest = np.delete(x, i, axis=1)
        covariance = (1 - share) * rest @ rest.T / 11 + share * np.eye(15) / 15
        return stats.multivariate_normal(cov=covariance).logpdf(x[:, i])

    best = shares[np.argmax([sum(held_out(share, i) for i in range(12)) for share in shares])]
    assert _covariances.shrunk_sample(units[None])[2] == best


def test_gain_offset_item_order_and_the_unit_of_length_do_not_matter():
    rng = np.random.default_rng(0)
    order, X = rng.permutation(16), GRID * rng.uniform(0.1, 9, 20) + rng.normal(size=20)
    found, expected = (
        cogmap.identify_code(X[order], 10 * P[order] + 3).table,
        cogmap.identify_code(GRID, P).table,
    )
    np.testing.assert_allclose(found["estimate"], expected["estimate"], atol=1e-3)
    np.testing.assert_allclose(found["scale"], 10 * expected["scale"])


def test_constant_units_are_left_out():
    result = cogmap.identify_code(np.hstack([np.full((16, 31), 0.1), GRID]), P)
    assert (result.code, result.table["n"].iloc[0]) == ("hexagonal", 20)


def test_domains_nest_in_subjects():
    X = simulate.rank_population(P, noise=1, n_subjects=12).reshape(3, 4, 16, 20)
    each = [cogmap.identify_code(own, P) for own in X]
    whole = cogmap.identify_code(X, P)
    pd.testing.assert_frame_equal(cogmap.CodeResult.combine(each).table, whole.table)
    pd.testing.assert_frame_equal(cogmap.identify_code(list(X), P).table, whole.table)
    scores, rival = whole.subject_estimates, whole.table.loc["rank-identity", "rival"]
    expected = stats.ttest_rel(scores["rank-identity"], scores[rival], alternative="greater").pvalue
    assert whole.table.loc["rank-identity", ["p", "n"]].tolist() == pytest.approx([expected, 3])


def test_a_recorded_layer_with_named_positions():
    coords = {"a": ("observation", P[:, 0]), "b": ("observation", P[:, 1])}
    layers = xr.Dataset({"conv": (("observation", "channel", "pixel"), GRID.reshape(16, 4, 5))}, coords)
    pd.testing.assert_frame_equal(
        cogmap.identify_code(layers, ["a", "b"]).table, cogmap.identify_code(GRID, P).table
    )
    with pytest.raises(cogmap.InputTypeError, match=r"pass X\[layer\]"):
        cogmap.identify_code(layers.assign(other=layers["conv"]), P)


def test_a_sum_of_kernels_is_as_likely_as_an_optimiser_makes_it():
    units = unit_vectors(simulate.distance_population(P, 40, noise=0.7) + 0.5 * np.tile(GRID, 2))[None]
    kernels = [
        _covariances.full_covariances(kernel_banks(P)[name][[0]])
        for name in ("map", "rank-identity", "place")
    ]

    def loss(logs):
        parts = [_covariances.white_noise(16)[None], *kernels]
        return -_covariances.scores_under(np.tensordot(np.exp(logs), parts, 1), units).mean()

    found = _covariances.scores_under(_covariances.fit_sum(kernels, units), units).mean()
    assert found == pytest.approx(-optimize.minimize(loss, np.zeros(4)).fun, abs=0.02)


PLACES = np.random.default_rng(3).uniform(size=(400, 2))


def rectified(places, spacings, pattern="hexagonal"):
    cells = [
        simulate.grid_population(places, 30 // len(spacings), pattern=pattern, spacing=spacing, seed=i)
        for i, spacing in enumerate(spacings)
    ]
    return np.hstack(cells).clip(0)


@pytest.mark.parametrize("spacings", [[0.35], [0.25, 0.35, 0.5]])
def test_more_places_make_rectified_grid_cells_no_harder_to_name(spacings):
    results = [cogmap.identify_code(rectified(PLACES[:n], spacings), PLACES[:n]) for n in (16, 30, 80, 200)]
    assert [result.code for result in results[1:]] == ["hexagonal"] * 3
    assert (np.diff([result.table.at["hexagonal", "estimate"] for result in results]) > 0).all()
    assert min(spacings) * 0.98 < results[-1].table.at["hexagonal", "scale"] < max(spacings) * 1.02
    assert "4 modules" in results[-1].methods()
    assert "modules" not in results[0].methods()


def test_impostors_at_many_places_are_no_hexagonal_grid():
    places = PLACES[:80]
    assert cogmap.identify_code(rectified(places, [0.35], "square"), places).code == "square"
    assert cogmap.identify_code(rectified(places, [0.35] * 3, "stripe"), places).code == "unstructured"
    assert cogmap.identify_code(simulate.place_population(places, 30, width=0.25), places).code == "place"


RASTER, BLOCKS = np.arange(16).repeat(4), np.random.default_rng(0).permutation(16).repeat(4)
UNEVEN = np.random.default_rng(0).permutation(np.arange(16).repeat([2] * 4 + [12] * 12))


@pytest.mark.filterwarnings("ignore::cogmap.ConfoundWarning")
@pytest.mark.parametrize(("items", "rho"), [(RASTER, 0.9), (UNEVEN, 0.0)], ids=["slow", "uneven"])
def test_noise_that_follows_time_or_counts_is_no_code(items, rho):
    trials = simulate.add_noise(np.zeros((8, len(items), 60)), autocorrelation=rho)
    means = np.stack([trials[:, items == item].mean(axis=1) for item in range(16)], axis=1)
    from_means = cogmap.identify_code(means, P)
    for result in (from_means, cogmap.identify_code(list(trials), P, items=items)):
        assert result.table["p"].drop("noise").min() > 0.05
    assert "sampling noise" in from_means.reason
    assert "Trials, passed with items" in from_means.reason


def test_trials_show_a_map_beneath_slow_noise():
    X = simulate.distance_population(P, 100, n_subjects=8)[:, BLOCKS]
    result = cogmap.identify_code(list(simulate.add_noise(X, autocorrelation=0.9)), P, items=BLOCKS)
    assert result.code == "map"
    assert "part of every family's covariance" in result.methods()


def test_a_group_may_hold_subjects_with_and_without_repeats():
    X = simulate.distance_population(P, noise=0.1, n_subjects=6)
    items = [BLOCKS] * 3 + [np.r_[BLOCKS[0], BLOCKS[::4]]] * 3  # one repeat is too few to show the noise
    trials = [simulate.add_noise(X[i, own], 0.5, seed=i) for i, own in enumerate(items)]
    assert cogmap.identify_code(trials, P, items=items).code == "map"


def test_the_methods_follow_the_call():
    one, group = cogmap.identify_code(GRID, P), cogmap.identify_code([GRID, GRID[:, ::-1]], P)
    assert "over units, with t divided by √2" in one.methods()
    assert "over the 2 subjects." in group.methods()
    assert "assumed to follow the rows" in group.methods()
    assert "generalised least squares" not in one.methods()
    assert "generalised least squares" in cogmap.identify_code(GRID, P, hexagonal_part=True).methods()
    assert (one.table["n_of"].iloc[0], group.table["n_of"].iloc[0]) == ("units", "subjects")


def with_grid_cells(X, n_replaced, positions=P, spacing=2.5):
    cells = simulate.grid_population(positions, spacing=spacing, n_subjects=len(X), seed=1)
    return np.concatenate([cells[..., :n_replaced], X[..., n_replaced:]], axis=2)


@pytest.mark.parametrize("n_replaced", [0, 10])
@pytest.mark.parametrize(
    "X",
    [
        simulate.distance_population(P, n_subjects=10),
        simulate.rank_population(P, n_subjects=10),
        simulate.low_rank_population(16, n_subjects=10),
        simulate.grid_population(P, pattern="stripe", spacing=3, n_subjects=10),
    ],
    ids=["map", "ranks", "random", "stripes"],
)
def test_the_hexagonal_part_is_the_share_of_grid_cells(X, n_replaced):
    part = cogmap.identify_code(with_grid_cells(X, n_replaced), P, hexagonal_part=True).hexagonal_part.iloc[0]
    assert part["ci_low"] <= n_replaced / 20 <= part["ci_high"] < n_replaced / 20 + 0.2
    assert (part["p"] < 0.05) == (n_replaced > 0)


def test_the_hexagonal_part_at_many_places():
    places = PLACES[:60]
    X = with_grid_cells(simulate.place_population(places, n_subjects=8), 8, places, 0.35)
    part = cogmap.identify_code(X, places, hexagonal_part=True).hexagonal_part.iloc[0]
    assert 0 < part["ci_low"] < 0.4 < part["ci_high"] < 0.6


def test_hexagonal_parts_combine_and_are_stored(tmp_path):
    X = with_grid_cells(simulate.rank_population(P, noise=0.3, n_subjects=6), 8).reshape(3, 2, 16, 20)
    whole = cogmap.identify_code(X, P, hexagonal_part=True)
    combined = cogmap.CodeResult.combine([cogmap.identify_code(own, P, hexagonal_part=True) for own in X])
    pd.testing.assert_frame_equal(combined.hexagonal_part, whole.hexagonal_part)
    np.testing.assert_allclose(combined.subject_parts["ci_high"], whole.subject_parts["ci_high"])
    cogmap.save(whole, tmp_path / "code.nc")
    assert repr(cogmap.load(tmp_path / "code.nc")) == repr(whole)
    assert "Hexagonal part" in repr(whole)


@pytest.mark.parametrize(
    ("X", "positions", "message"),
    [
        (GRID[:, :5], P, "too few units that vary: 5"),
        (GRID[:8], P[:8], "too few items: 8"),
        (GRID, P[[0, *range(15)]], "repeated positions: items 0 and 1"),
        (np.stack([GRID, np.ones((16, 20))]), P, "X of subject 1 is constant"),
        (GRID.T, P, "there are 16 positions"),
        (GRID, np.arange(16), "two columns"),
        (GRID, np.arange(16)[:, None] * [1, 2], "not lie on one line"),
        (GRID * np.nan, P, "NaN"),
        (np.ones((441, 9)), simulate.lattice(21, 21), "too many items"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(X, positions, message):
    with pytest.raises(cogmap.InputError, match=message):
        cogmap.identify_code(X, positions)


@pytest.mark.parametrize("kind", ["noise", "grid"])
def test_copies_of_one_subject_count_as_one(kind):
    positions = simulate.lattice(4, 4)
    X = simulate.noise_population(16, 20, n_subjects=100)[0]  # a t test over 8 copies calls it a square grid
    X = X if kind == "noise" else simulate.grid_population(positions, spacing=2.5, noise=0.2)
    alone, copies = (cogmap.identify_code(each, positions, hexagonal_part=True) for each in (X, [X] * 8))
    assert alone.code == {"noise": "undetermined", "grid": "hexagonal"}[kind]
    for result in copies, cogmap.CodeResult.combine([alone] * 8):
        pd.testing.assert_frame_equal(result.table, alone.table)
        pd.testing.assert_frame_equal(result.hexagonal_part, alone.hexagonal_part)
        assert result.methods() == alone.methods()


def test_a_subject_s_scores_do_not_depend_on_its_place_in_the_list():
    positions = simulate.lattice(4, 4)
    first, second = simulate.grid_population(positions, spacing=2.5, noise=0.3, n_subjects=2)
    alone, last = (cogmap.identify_code(X, positions) for X in (second[:, :13], [first, second[:, :13]]))
    np.testing.assert_allclose(last.subject_estimates.iloc[1], alone.subject_estimates.iloc[0])
