import runpy
import sys
from pathlib import Path

import pytest
import torch

EXAMPLE = Path(__file__).parents[2] / "examples" / "path_integration_rnn.py"


@pytest.mark.slow
def test_the_network_learns_a_map_and_the_positive_control_passes(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "--out", str(tmp_path)])
    with torch.random.fork_rng():
        example = runpy.run_path(str(EXAMPLE))
    assert example["error"] < 0.02
    assert example["last"] > 0.98
    assert (example["control"].table["p_corrected"] <= 0.05).all()
    assert (tmp_path / "path_integration.png").stat().st_size > 0
