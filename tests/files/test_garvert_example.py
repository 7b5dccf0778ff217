import runpy
import sys
from pathlib import Path

import pytest

import cogmap


@pytest.mark.parametrize("from_file", [True, False])
def test_the_example_gives_the_reference_values(real_data, tmp_path, monkeypatch, from_file):
    file = real_data("garvert2017/ROI3.mat")
    monkeypatch.setattr(sys, "argv", ["example", "--out", str(tmp_path), *([str(file)] if from_file else [])])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/garvert_distance_code.py"))
    result = cogmap.load(tmp_path / "distance_code.nc")
    row = result.table.loc["links"]
    assert (round(row["estimate"], 4), round(row["t"], 2), row["n"]) == (0.1902, 4.16, 23)
    assert result.curve["estimate"].round(3).tolist() == [-0.295, -0.048, 0.462]
