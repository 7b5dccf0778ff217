import matplotlib.pyplot as plt
import numpy as np
import pytest

import cogmap
from cogmap import simulate


def make(name, n_permutations):
    if name == "directions":
        return cogmap.check_directions(simulate.pair_directions(simulate.lattice(5, 3)))
    if name == "pairs":
        X = simulate.noise_population(16, n_subjects=3)
        return cogmap.pair_grid_code(X, X, simulate.lattice(), n_permutations=n_permutations)
    positions, angles = simulate.random_walk(800, speed=0.08, turn=60)
    if name == "maps":
        activity = simulate.grid_population(positions, 2)
        return cogmap.gridness_test(positions, activity, bins=12, n_permutations=n_permutations)
    X = simulate.direction_population(angles, 3, noise=1)
    return getattr(cogmap, name)(X, angles, runs=np.arange(800) // 400, n_permutations=n_permutations)


@pytest.mark.parametrize("n_permutations", [0, 9])
@pytest.mark.parametrize("name", ["directions", "pairs", "maps", "grid_code", "grid_similarity"])
def test_results_survive_a_file_and_draw_on_the_given_axes(name, n_permutations, tmp_path):
    result = make(name, n_permutations)
    cogmap.save(result, tmp_path / "result.nc")
    loaded = cogmap.load(tmp_path / "result.nc")
    assert repr(loaded) == repr(result)
    for method in (name for name in dir(loaded) if name.startswith("plot")):
        ax = plt.subplots()[1]
        assert getattr(loaded, method)(ax) is ax
        assert ax.has_data() and ax.get_xlabel() and ax.get_ylabel()


def test_bars_show_the_tables():
    result = make("pairs", 9)
    np.testing.assert_allclose([bar.get_height() for bar in result.plot().patches], result.table["estimate"])
    curve = result.bins.query("symmetry == 6").groupby("angle")["signal"].mean()
    bars = sorted(result.plot_bins().patches, key=lambda bar: bar.get_x())
    np.testing.assert_allclose([bar.get_height() for bar in bars], curve)
    with pytest.raises(cogmap.InputError, match=r"Choose one of \[4, 6, 8\]"):
        result.plot_bins(symmetry=5)
