"""Rules that hold across the whole project."""

import subprocess
import sys

import cogmap


def test_importing_cogmap_and_analysing_arrays_loads_nothing_heavy():
    script = """
import sys, numpy as np, cogmap
X = np.random.default_rng(0).normal(size=(16, 5))
cogmap.distance_code(cogmap.compute_rdm(X), cogmap.simulate.lattice(), n_bootstraps=10)
cogmap.pair_grid_code(X, X, cogmap.simulate.lattice())
cogmap.decode(X, np.arange(16) % 2, permutation="shuffle")
print(*{"torch", "numba", "nilearn", "matplotlib", "pingouin", "models"} & set(sys.modules))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
    )


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(cogmap, name).__doc__ for name in cogmap.__all__)
