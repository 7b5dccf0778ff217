import runpy
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import xarray as xr

import cogmap

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, "--out", str(tmp_path), *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))

    return run


def test_haxby_gives_the_reference_accuracies_and_a_map(real_data, run_example, tmp_path):
    mask = nibabel.load(real_data("haxby2001/mask.nii.gz"))
    run_example("haxby_fmri.py")
    for name, accuracy in {"face_house": 0.981, "eight": 0.683}.items():
        assert round(cogmap.load(tmp_path / f"{name}.nc").table["estimate"].item(), 3) == accuracy
    image = nibabel.load(tmp_path / "searchlight.nii.gz")
    np.testing.assert_allclose(image.affine, mask.affine)
    np.testing.assert_array_equal(np.isfinite(image.get_fdata()), mask.get_fdata() > 0)
    assert np.nanmax(image.get_fdata()) > 0.95
    assert cogmap.load(tmp_path / "searchlight.nc").table["p_peak"].item() == 0.01


def test_the_power_example_finds_a_clean_map(run_example, tmp_path):
    positions = cogmap.simulate.lattice()
    states = cogmap.simulate.distance_population(positions, n_subjects=2)
    coordinates = {"x": ("item", positions[:, 0]), "y": ("item", positions[:, 1])}
    cogmap.save(
        xr.Dataset({"state": (("domain", "item", "unit"), states)}, coordinates), tmp_path / "trace.nc"
    )
    run_example("fmri_power.py", tmp_path / "trace.nc", "--simulated", 3)
    effects = cogmap.load(tmp_path / "distance_code.nc").subject_effects
    assert (effects.iloc[:, -1] > effects.iloc[:, 0]).all()
    assert (effects.iloc[:, -1] > 0.2).all()
    assert cogmap.load(tmp_path / "grid_code.nc").table["n"].tolist() == [3, 3, 3]
