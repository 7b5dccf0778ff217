import numpy as np
import pytest

from cogmap import compute_rdm


@pytest.fixture(scope="session")
def lattice():
    return np.indices((3, 3)).reshape(2, -1).T.astype(float)


@pytest.fixture(scope="session")
def maps(lattice):
    return {
        "map": compute_rdm(lattice, metric="euclidean"),
        "x": compute_rdm(lattice[:, :1], metric="euclidean"),
        "random": compute_rdm(np.random.default_rng(1).normal(size=(9, 5))),
    }


@pytest.fixture(scope="session")
def subjects(lattice):
    """Six noisy views of the lattice."""
    rng = np.random.default_rng(0)
    patterns = lattice @ rng.normal(size=(6, 2, 40)) + 1.5 * rng.normal(size=(6, 9, 40))
    return [compute_rdm(X, metric="euclidean") for X in patterns]
