import numpy as np
import pytest

import cogmap
from cogmap import simulate


@pytest.mark.parametrize("n", [4, 6, 7, 8, 12, 13, 16, 18, 19, 24, 36])
@pytest.mark.parametrize("offset", [0, 7])
def test_aliases_of_evenly_spaced_directions(n, offset):
    angles = np.tile(offset + np.arange(n) * 360 / n, 8)
    for k in 4, 5, 6, 8:
        aliases = [j for j in range(13) if (j + k) % n == 0 or ((j - k) % n == 0 and j != k)]
        check = cogmap.check_directions(angles, symmetry=k)
        assert bool(check) == check.testable == (not aliases) == (k in check.testable_symmetries)
        assert check.alias in (aliases or [None])
        assert check.n_directions == n


def test_jitter_does_not_hide_an_alias():
    angles = np.arange(400) * 45 + np.random.default_rng(0).normal(0, 1, 400)
    assert cogmap.check_directions(angles).alias == 2


def test_inflation_on_lattices():
    narrow = cogmap.check_directions(simulate.pair_directions(simulate.lattice(5, 3)))
    np.testing.assert_allclose(narrow.table.loc[[8, 10, 12], "inflation"], [2.1, 90, 7700], rtol=0.02)
    assert narrow.left_out == (10,)
    assert "[10]" in repr(narrow)
    square = cogmap.check_directions(simulate.pair_directions(simulate.lattice()))
    assert square.left_out == ()
    assert square.inflation < 5


def test_rotating_the_design_changes_nothing():
    angles = simulate.pair_directions(simulate.lattice(5, 3))
    turned = cogmap.check_directions(np.radians(angles + 11), unit="rad")
    np.testing.assert_allclose(turned.table["inflation"], cogmap.check_directions(angles).table["inflation"])


@pytest.mark.parametrize("angles", [[90], [90] * 9, [10, 200]])
def test_one_or_two_directions_test_nothing(angles):
    assert cogmap.check_directions(angles).testable_symmetries == ()
