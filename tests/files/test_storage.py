"""What `save` writes, `load` gives back."""

import json
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cogmap


@dataclass(frozen=True, eq=False, repr=False)
class Holder(cogmap.Result):
    payload: Any = None


TABLE = pd.DataFrame({"estimate": [0.1, np.nan], "n": [3, 4]}, index=pd.Index(["a/b", "ü"], name="model"))


@pytest.fixture
def round_trip(tmp_path):
    def run(obj, name="saved.nc"):
        cogmap.save(obj, tmp_path / name)
        return cogmap.load(tmp_path / name)

    return run


@pytest.fixture
def trace():
    return xr.Dataset(
        {
            "state": (("domain", "item", "unit"), np.arange(24, dtype=np.float32).reshape(2, 4, 3)),
            "correct": ("domain", [True, False]),
            "layer1/conv 2": ("item", np.arange(4, dtype=np.int8), {"pooled": True}),
            "": ("item", np.ones(4), {"units": "seconds since onset"}),
        },
        coords={"x": ("item", [0, 0, 1, 1]), "name": ("item", ["a", "ü", "", "d"])},
        attrs={"seed": 3, "configuration": '{"H": 50}', "layers": ["a"], "pool": None, "big": 2**80},
    )


def test_a_trace_comes_back_stamped(round_trip, trace):
    before = trace.copy(deep=True)
    stamps = {"cogmap_format_version": 1, "cogmap_version": cogmap.__version__}
    loaded = round_trip(trace)
    xr.testing.assert_identical(loaded, trace.assign_attrs(stamps))
    assert [v.dtype for v in loaded.data_vars.values()] == [v.dtype for v in trace.data_vars.values()]
    xr.testing.assert_identical(trace, before)
    xr.testing.assert_identical(round_trip(loaded), loaded)


@pytest.mark.parametrize("name", [None, "state", "x"])
def test_a_data_array_keeps_its_name(round_trip, trace, name):
    array = trace["state"].rename(name).assign_attrs(unit="Hz")
    xr.testing.assert_identical(round_trip(array), array)


def test_a_dataset_inside_a_dict(round_trip, trace):
    xr.testing.assert_identical(round_trip({"trace": trace})["trace"], trace)


def test_one_variable_of_a_trace(tmp_path, trace):
    cogmap.save(trace, tmp_path / "trace.nc")
    xr.testing.assert_identical(cogmap.load(tmp_path / "trace.nc", variable="state"), trace["state"])
    with pytest.raises(cogmap.InputError, match=r"no array named 'stat'.*state \(2, 4, 3\)"):
        cogmap.load(tmp_path / "trace.nc", variable="stat")


@pytest.mark.parametrize(
    "array",
    [
        *(np.arange(6).reshape(2, 3).astype(t) for t in ("?", "u1", "i8", "f2", "f4", ">f8", "U3", "M8[s]")),
        np.array([np.nan, np.inf]),
        np.array(2.5),
        np.empty((0, 3)),
        np.array(["a", 1, None], dtype=object),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays(round_trip, array):
    np.testing.assert_array_equal(round_trip(array), array, strict=True)


@pytest.mark.parametrize(
    "frame",
    [
        TABLE,
        TABLE.iloc[:0],
        TABLE[[]],
        TABLE.set_index("n", append=True).T,
        pd.DataFrame(np.arange(80.0).reshape(2, 40)),
        pd.DataFrame([[1, 2.0]], columns=["same", "same"], index=pd.Index([(0, 1)], tupleize_cols=False)),
        pd.DataFrame(
            {
                "text": ["a", None],
                "mixed": ["a", 1],
                "nullable": pd.array([1, None], dtype="Int64"),
                "category": pd.Categorical(["b", "a"], categories=["b", "a"], ordered=True),
                6: [True, False],
            },
            index=[7, 7],
        ),
    ],
)
def test_frames(round_trip, frame):
    pd.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True)


@pytest.mark.parametrize("labels", [None, ["s2", "s10", "s1"], [3, 1, 2], [(0, 1), (1, 0), "rest"]])
def test_rdms(round_trip, labels):
    loaded = round_trip(cogmap.RDM([1.0, np.nan, 4.0], labels))
    np.testing.assert_array_equal(loaded.vector, [1, np.nan, 4])
    assert loaded.labels == (labels and tuple(labels))


def test_any_result_is_stored_by_its_fields(round_trip, trace):
    settings = {"symmetries": (4, 6), "cv": None, 6: [np.float64(0.5), np.inf], "type": "dict"}
    image = nibabel.Nifti1Image(np.arange(8.0).reshape(2, 2, 2), np.diag([2.0, 3, 4, 1]))
    loaded = round_trip(Holder(TABLE, settings, [TABLE["n"], trace["state"], image, Holder(TABLE, {}, 7)]))
    assert type(loaded) is Holder
    assert loaded.settings == settings
    pd.testing.assert_frame_equal(loaded.table, TABLE)
    series, array, loaded_image, inner = loaded.payload
    pd.testing.assert_series_equal(series, TABLE["n"])
    xr.testing.assert_identical(array, trace["state"])
    np.testing.assert_array_equal(loaded_image.get_fdata(), image.get_fdata())
    np.testing.assert_array_equal(loaded_image.affine, image.affine)
    assert inner.payload == 7


def test_other_programs_find_a_result_s_numbers_by_name(tmp_path):
    cogmap.save(Holder(TABLE, {}), tmp_path / "result.nc")
    with h5py.File(tmp_path / "result.nc") as file:
        assert file["table.n"][:].tolist() == [3, 4]


def test_a_newer_format_is_refused_by_name(tmp_path, trace):
    cogmap.save(trace, tmp_path / "trace.nc")
    with h5py.File(tmp_path / "trace.nc", "r+") as file:
        file.attrs.update(cogmap_format_version=2, cogmap_version="9.1")
    with pytest.raises(cogmap.InputError, match=r"format version 2, written by cogmap 9\.1.*up to 1"):
        cogmap.load(tmp_path / "trace.nc")


def test_a_file_cannot_make_load_import_a_module(tmp_path):
    cogmap.save(Holder(TABLE, {}), tmp_path / "result.nc")
    with h5py.File(tmp_path / "result.nc", "r+") as file:
        description = json.loads(file.attrs["cogmap_description"])
        file.attrs["cogmap_description"] = json.dumps(description | {"module": "colorsys", "class": "Other"})
    sys.modules.pop("colorsys", None)
    with pytest.raises(cogmap.InputError, match="unknown class 'Other'"):
        cogmap.load(tmp_path / "result.nc")
    assert "colorsys" not in sys.modules


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        (Holder(TABLE, {"estimator": object()}), r"settings\.estimator, which is a object"),
        (xr.Dataset({"a": ("i", np.array([{}, 1], dtype=object))}), "Cannot save this Dataset"),
    ],
)
def test_a_failed_save_keeps_the_old_file(tmp_path, obj, message):
    cogmap.save(np.ones(2), tmp_path / "saved.nc")
    with pytest.raises(cogmap.InputTypeError, match=message):
        cogmap.save(obj, tmp_path / "saved.nc")
    assert cogmap.load(tmp_path / "saved.nc").tolist() == [1, 1]
    assert [path.name for path in tmp_path.iterdir()] == ["saved.nc"]


@pytest.mark.skipif(sys.platform != "linux", reason="uses a limit on file size")
def test_a_full_disk_keeps_the_old_file(tmp_path):
    cogmap.save(np.ones(2), tmp_path / "saved.nc")
    script = """if True:
        import resource, sys, numpy, cogmap
        save = cogmap.save
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            save(numpy.ones(100_000), "saved.nc")
        except cogmap.CogmapError as error:
            print(error, [name for name in ("torch", "matplotlib", "nilearn") if name in sys.modules])
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "Cannot write saved.nc: File too large. []\n"
    assert cogmap.load(tmp_path / "saved.nc").tolist() == [1, 1]
    assert [path.name for path in tmp_path.iterdir()] == ["saved.nc"]


def test_exports(tmp_path, round_trip):
    round_trip(np.eye(2), "eye.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "eye.npy"), np.eye(2))
    pd.testing.assert_frame_equal(round_trip(Holder(TABLE, {}), "table.csv"), TABLE, check_dtype=False)
    with pytest.raises(cogmap.InputError, match=r"Name the file table\.nc"):
        cogmap.save(TABLE, tmp_path / "table.mat")
    with pytest.raises(cogmap.InputTypeError, match="object first"):
        cogmap.save("table.nc", TABLE)
