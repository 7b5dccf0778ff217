"""`cogmap report` on traces."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import cogmap
from cogmap.reports import Section
from tests.command.report.studies import ITEMS, LATTICE, MAP, QUICK, assert_row

DRAW = Section.figure


def test_a_relational_trace_needs_no_design(report):
    states = MAP + np.random.default_rng(7).normal(size=(2, 4, 16, 12))
    dimensions, reward = ("domain", "item", "state_unit"), np.random.default_rng(8).random((4, 120)) < 0.9
    variables = {
        "state": (dimensions, states[0]),
        "state_earlier": (dimensions, states[1]),
        "reward": (("domain", "trial"), reward),
    }
    cogmap.save(
        xr.Dataset(variables, {"x": ("item", ITEMS["x"]), "y": ("item", ITEMS["y"])}, {"chance": 0.5}),
        "trace.nc",
    )
    done = report("trace.nc")
    assert "last 100 trials exceeds chance: found" in done.verdict
    rdms = [cogmap.compute_rdm(X, metric="euclidean") for X in states[0]]
    assert_row(
        done.row("distance_code", "euclidean"), cogmap.distance_code(rdms, LATTICE, **QUICK).table.iloc[0]
    )
    expected = cogmap.pair_grid_code(states[1], states[0], LATTICE, **QUICK).table.loc[6]
    assert_row(done.row("pair_grid_code_earlier", "6"), expected)
    # These domains have the same units, so the code is tested over those.
    is_code = done.results["analysis"] == "identify_code"
    assert set(done.results["n_of"][is_code]) == {"units"}
    assert set(done.results["n_of"][~is_code].dropna()) == {"domains"}
    prose = done.html.partition('id="references"')[0].replace("<wbr>", "")
    assert not re.findall(r".{0,30}\bsubjects?\b.{0,30}", f"{prose}{done.out}", re.IGNORECASE)
    assert "in the last 100 trials of each of 4 domains was tested against chance (0.5)" in prose
    assert done.row("accuracy", "last 100 trials")["estimate"] == pytest.approx(reward[:, 20:].mean())
    assert "carries its own design. Drop --design" in report("trace.nc", ITEMS).err


def test_a_role_filler_trace_needs_no_design(report):
    rng = np.random.default_rng(10)
    fillers, hidden = rng.normal(size=(40, 3, 4)), rng.normal(size=(40, 2, 4))
    hidden[:, 1] = fillers[:, 0]
    variables = {
        "correct": ("story", np.arange(40) % 2 == 0),
        "hidden": (("story", "step", "unit"), hidden),
        "filler": (("story", "role_name", "feature"), fillers),
    }
    coords = {
        "role_name": ["Poet", "Friend", "Emcee"],
        "query": ("story", ["Poet", "Friend"] * 20),
        "present": (("story", "role_name"), np.arange(40)[:, None] < [40, 30, 5]),
    }
    cogmap.save(xr.Dataset(variables, coords, {"chance": 0.25}), "trace.nc")
    done = report("trace.nc")
    assert done.row("accuracy", "Poet")[["estimate", "p", "n"]].tolist() == pytest.approx([1, 0.25**20, 20])
    expected = cogmap.decode_vectors(
        hidden[:30, 1], fillers[:30, 1], fit_intercept=False, permutation="shuffle", **QUICK
    )
    assert_row(done.row("decode_vectors", "Friend"), expected.table.iloc[0])
    assert done.row("decode_vectors", "Poet")["estimate"] > 0.95
    assert "fewer than 10 stories: Emcee" in done.err


def test_a_trace_on_a_graph(report):
    states = MAP[:6] + np.random.default_rng(9).normal(size=(3, 6, 12))
    links = np.abs(np.arange(6)[:, None] - np.arange(6))
    coords = {"item": list("fedcba"), "graph_distance": (("item", "other_item"), links)}
    cogmap.save(xr.Dataset({"state": (("domain", "item", "state_unit"), states)}, coords), "trace.nc")
    rdms = [cogmap.compute_rdm(X, metric="euclidean") for X in states]
    expected = cogmap.distance_code(rdms, cogmap.RDM(links), **QUICK).table.iloc[0]
    assert_row(report("trace.nc").row("distance_code", "graph"), expected)


def test_layers_named_in_chinese_keep_their_figures_and_leave_none_behind(report, tmp_path, monkeypatch):
    def only_rdms(self, ax, name, caption):
        DRAW(self, ax, name, caption) if name.endswith("rdm") else plt.close(ax.figure)

    monkeypatch.setattr(Section, "figure", only_rdms)
    states = np.random.default_rng(0).normal(size=(2, 2, 4, 3))
    for layers in ["内嗅", "对照"], ["内嗅"]:
        variables = {name: (("domain", "item", "unit"), states[i]) for i, name in enumerate(layers)}
        cogmap.save(xr.Dataset(variables, {"x": ("item", np.arange(4))}), "trace.nc")
        assert set(report("trace.nc").results["data"]) == set(layers)
        assert len({path.read_bytes() for path in (tmp_path / "out/figures").iterdir()}) == len(layers)
