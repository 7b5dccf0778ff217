from itertools import permutations

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import cogmap
from cogmap import simulate
from cogmap._grid import _pair_modulation
from cogmap._inference._orders import null_orders

LATTICE = simulate.lattice()


def literal_curve(fit, test, positions, k):
    """The procedure pair by pair and unit by unit, on z-scored states. Returns the phase and the 2k bins."""
    pairs = list(permutations(range(len(positions)), 2))
    angles = np.array([np.arctan2(*(positions[b] - positions[a])[::-1]) for a, b in pairs])
    fit_signal, test_signal = (np.array([(x[a] + x[b]) / 2 for a, b in pairs]) for x in (fit, test))
    design = np.column_stack([np.ones(len(pairs)), np.cos(k * angles), np.sin(k * angles)])
    _, cos, sin = np.linalg.lstsq(design, fit_signal)[0]
    phase = np.degrees(stats.circmean(np.arctan2(sin, cos))) / k
    bins = np.round((np.degrees(angles) - phase) / (180 / k)) % (2 * k)
    return phase, np.array([test_signal[bins == b].mean() if b in bins else np.nan for b in range(2 * k)])


def contrast(curve):
    return np.nanmean(curve[::2]) - np.nanmean(curve[1::2])


@pytest.mark.parametrize(
    "positions",
    [
        LATTICE,
        simulate.lattice(5, 3) * 0.1,
        np.random.default_rng(0).normal(size=(6, 2)),
        simulate.lattice(9, 6),
    ],
)
def test_equals_the_literal_procedure_with_one_shuffle_for_all(positions):
    fit, test = 3 + 2 * np.random.default_rng(1).normal(size=(2, 3, len(positions), 5))
    result = cogmap.pair_grid_code(fit, test, positions, symmetries=(4, 6, 8), n_permutations=4, seed=2)
    fit, test = stats.zscore(fit, axis=None), stats.zscore(test, axis=None)
    shuffles = null_orders(np.zeros(len(positions)), "shuffle", 4, np.random.default_rng(2))
    for column, k in enumerate((4, 6, 8)):
        null = np.empty((3, 4))
        for s in range(3):
            phase, curve = literal_curve(fit[s], test[s], positions, k)
            shuffled = [literal_curve(fit[s, order], test[s, order], positions, k)[1] for order in shuffles]
            null[s] = [contrast(c) for c in shuffled]
            assert result.phase.loc[s, k] == pytest.approx(phase, abs=1e-9)
            assert result.subject_estimates.loc[s, k] == pytest.approx(contrast(curve), abs=1e-9)
            # The literal bins start at the phase in [0, 360 / k), and so must ours.
            bins = result.bins.query("subject == @s and symmetry == @k")
            np.testing.assert_allclose(bins["signal"], curve, atol=1e-9)
            expected = np.ma.masked_invalid(shuffled).mean(axis=0).filled(np.nan)
            np.testing.assert_allclose(bins["null_mean"], expected, atol=1e-9)
        np.testing.assert_allclose(result.null[:, column], null.mean(axis=0), atol=1e-9)
        np.testing.assert_allclose(result.subject_null_means[k], null.mean(axis=1), atol=1e-9)
        excess = result.subject_estimates[k] - null.mean(axis=1)
        row = result.table.loc[k]
        assert row["p_subjects"] == pytest.approx(stats.ttest_1samp(excess, 0, alternative="greater").pvalue)
        assert row["p"] == max(row["p_subjects"], row["p_fixed"])


def test_noise_gives_a_six_fold_peak_that_the_null_explains():
    X = simulate.noise_population(16, n_subjects=300)
    table = cogmap.pair_grid_code(X, X, LATTICE, n_permutations=99).table
    assert table["estimate"].idxmax() == 6
    assert table.loc[6, "ci_low"] > 0.01
    assert table.loc[6, "ci_low"] < table.loc[6, "null_mean"] < table.loc[6, "ci_high"]
    assert table.loc[6, "p"] > 0.05


@pytest.mark.parametrize("n_subjects", [None, 3])
def test_odd_symmetries_are_zero(n_subjects):
    X = simulate.noise_population(16, n_subjects=n_subjects)
    table = cogmap.pair_grid_code(X, X, LATTICE, n_permutations=9).table.loc[[5, 7]]
    assert table[["estimate", "p", "note"]].to_numpy().tolist() == [[0, 1, "zero by construction"]] * 2


def test_one_subject_with_many_units():
    X = simulate.grid_population(LATTICE, 3000, spacing=2.5, noise=0.1)
    row = cogmap.pair_grid_code(X, X, LATTICE, n_permutations=19).table.loc[6]
    assert row["n"] == 16
    assert row["ci_low"] < row["estimate"] < row["ci_high"]


def test_silent_units_have_no_say_in_the_phase():
    X = simulate.noise_population(16)
    padded = np.hstack([X, np.zeros((16, 30))])
    first, second = (cogmap.pair_grid_code(x, x, LATTICE, n_permutations=0).phase for x in (X, padded))
    np.testing.assert_allclose(first, second)


def test_a_linear_code_has_no_effect_rather_than_round_off():
    X = simulate.distance_population(LATTICE, n_subjects=4)
    result = cogmap.pair_grid_code(X, X, LATTICE, n_permutations=19)
    assert (result.table["estimate"] == 0).all()
    assert result.phase.isna().all(axis=None)


def test_coordinates_name_positions_and_subjects():
    values = simulate.noise_population(16, n_subjects=2)
    coords = {"domain": ["b", "a"], "x": ("item", LATTICE[:, 0]), "y": ("item", LATTICE[:, 1])}
    X = xr.DataArray(values, coords, ("domain", "item", "unit"))
    named = cogmap.pair_grid_code(X, X, ("x", "y"), n_permutations=0)
    assert list(named.phase.index) == ["b", "a"]
    assert named.table["p"].isna().all()
    plain = cogmap.pair_grid_code(values, values, LATTICE, n_permutations=0)
    np.testing.assert_array_equal(named.subject_estimates, plain.subject_estimates)


STATES = simulate.noise_population(16)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X_fit": STATES[:, :3]}, "same subjects, items and units"),
        ({"X_test": STATES * np.nan}, "X_test has 320 NaN"),
        ({"X_test": STATES * 0}, "X_test is constant"),
        ({"positions": LATTICE[:15]}, r"items x 2, here \(16, 2\)"),
        ({"positions": LATTICE[:, [0, 0]]}, "same point"),
        ({"positions": np.arange(32).reshape(16, 2)}, "not all on a line"),
        ({"symmetries": (6, 6)}, "each once"),
        ({"n_permutations": -1}, "n_permutations must be at least 0"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(cogmap.InputError, match=message):
        cogmap.pair_grid_code(**{"X_fit": STATES, "X_test": STATES, "positions": LATTICE, **change})


@pytest.mark.parametrize("kind", ["noise", "one-hot", "map", "offset", "faint units", "scattered"])
def test_single_precision_moves_no_shuffle_to_another_bin(monkeypatch, kind):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(20, 16, 6))
    X = {
        "one-hot": np.eye(16),
        "map": LATTICE,
        "offset": noise + 1e6 * rng.normal(size=6),
        "faint units": noise * np.geomspace(1e-12, 1, 6),
    }.get(kind, noise)
    positions = rng.normal(size=(16, 2)) if kind == "scattered" else LATTICE
    quick = cogmap.pair_grid_code(X, X, positions)
    monkeypatch.setattr(_pair_modulation, "_SINGLE_ROUND_OFF", 10.0)  # puts every shuffle in doubt
    np.testing.assert_array_equal(quick.null, cogmap.pair_grid_code(X, X, positions).null)
