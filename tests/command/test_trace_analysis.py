"""Any agent's trace, in `TraceAnalysis` and in `cogmap report`."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cogmap
from cogmap import simulate
from cogmap.reports import Section


class Guesser:
    def reset(self, setup, rng):
        self.entities, self.n_choices, self.rng = setup.entities, setup.n_choices, rng

    def predict(self):
        return np.full((len(self.entities), self.n_choices), 1 / self.n_choices)

    def policy(self, trial):
        return self.predict()

    def update(self, *arguments):
        pass

    observe = update


class Showing(Guesser):
    def represent(self):
        noise = self.rng.normal(size=(*self.entities.shape[:2], 4))
        return {"my layer": self.entities[..., :5], "deep": self.entities[..., 5:9] + noise}


@pytest.fixture
def report(command, tmp_path, monkeypatch):
    monkeypatch.setattr(Section, "figure", lambda self, ax, name, caption: plt.close(ax.figure))

    def run(trace):
        cogmap.save(trace, tmp_path / "t.nc")
        done = command("report", tmp_path / "t.nc", "--out", tmp_path / "out", "--permutations", 20)
        assert done.status == 0, done.err
        return pd.read_csv(tmp_path / "out/results.csv"), (tmp_path / "out/report.html").read_text()

    return run


def test_layers_of_any_name_are_analysed_and_their_copies_give_the_phase(report):
    episodes = cogmap.tasks.relational("grid:4x4").episodes(3, 30)
    trace = cogmap.rollout(Showing(), episodes, earlier=True, rerun=True, probes=[30])
    assert cogmap.TraceAnalysis(trace).layers == ["my layer", "deep"]
    results = report(trace)[0].query("data == 'deep'")
    assert {"distance_code", "rsa", "pair_grid_code_earlier", "pair_grid_code_rerun"} < {*results["analysis"]}


def test_accuracy_counts_trials_without_feedback_and_not_missed_ones_or_padding(report):
    trials = pd.DataFrame({"subject": [1] * 4 + [2] * 2, "first": "a", "second": "b", "answer": "b"})
    trials = trials.assign(choice=["b", "a", None, "b", "a", "b"], feedback=[1, 0, 1, 0, 0, 0])
    episodes = cogmap.tasks.from_table(trials)
    trace = cogmap.rollout(Guesser(), episodes, choices=episodes.choices)
    assert cogmap.TraceAnalysis(trace).accuracy().tolist() == pytest.approx([2 / 3, 1 / 2])
    assert cogmap.TraceAnalysis(trace).accuracy(last=1).tolist() == [1, 1]
    results, page = report(trace)
    assert results["estimate"].tolist() == pytest.approx([7 / 12])
    assert "behaviour only" in page


def test_a_sequence_trace_gets_what_applies(report):
    results, page = report(
        cogmap.rollout(Showing(), cogmap.tasks.sequences([list("abcde") * 3, list("edcba")]))
    )
    assert results["estimate"].tolist() == pytest.approx([0.2])
    assert "positions or graph" in page


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("n_units", [3, 40])
def test_ranks_are_decoded_as_the_general_decoders_do(regression, n_units):
    order = np.random.default_rng(0).permutation(12)
    positions = simulate.lattice(3, 4)[order]
    X = simulate.distance_population(positions, n_units, noise=2, n_subjects=4)
    X[..., 0] = 7
    x, y = positions.T
    trace = xr.Dataset({"h": (("domain", "item", "unit"), X)}, {"x": ("item", x), "y": ("item", y)})
    table, scores = cogmap.TraceAnalysis(trace, n_permutations=50).decode_ranks("h", regression=regression)
    for axis, (ranks, runs) in {"x": (x, y), "y": (y, x)}.items():
        expected = (cogmap.decode_vectors if regression else cogmap.decode)(
            X.reshape(48, -1),
            np.tile(ranks, 4),
            runs=np.tile(runs, 4),
            subjects=np.repeat(range(4), 12),
            permutation="shuffle",
            n_permutations=50,
        )
        assert table.loc[axis].to_dict() == pytest.approx({**expected.table.iloc[0], "n_of": "domains"})
        np.testing.assert_allclose(scores[axis], expected.subject_estimates)


def test_tables_and_methods_count_domains():
    positions = simulate.lattice(3, 4)
    x, y = positions.T
    X = simulate.distance_population(positions, 8, noise=1, n_subjects=3)
    trace = xr.Dataset({"h": (("domain", "item", "unit"), X)}, {"x": ("item", x), "y": ("item", y)})
    analysis = cogmap.TraceAnalysis(trace, n_permutations=20, n_bootstraps=0)
    for result in analysis.distance_code("h"), analysis.rsa("h"), analysis.pair_grid_code("h", "h"):
        assert set(zip(result.table["n"], result.table["n_of"], strict=True)) == {(3, "domains")}
        assert ("3 domains" in result.methods(), "subject" in result.methods()) == (True, False)


def test_a_second_run_with_the_same_activity_gives_no_phase():
    states, dims = simulate.noise_population(16, n_subjects=2), ("domain", "item", "unit")
    trace = xr.Dataset(dict.fromkeys(("h", "h_earlier", "h_rerun"), (dims, states)))
    with pytest.warns(cogmap.CogmapWarning, match="very same `h`"):
        assert cogmap.TraceAnalysis(trace).copies("h") == ["h_earlier"]
    assert cogmap.TraceAnalysis(trace.assign(h_rerun=-trace["h"])).copies("h") == ["h_earlier", "h_rerun"]


def test_equal_accuracies_get_the_sign_test(report):
    trials = pd.DataFrame(
        {"subject": [1, 1, 2, 2], "first": "a", "second": "b", "answer": "b", "choice": "b"}
    )
    episodes = cogmap.tasks.from_table(trials)
    results, page = report(cogmap.rollout(Guesser(), episodes, choices=episodes.choices))
    assert results["p"].tolist() == [0.25] and "sign test" in page


@pytest.mark.parametrize(
    ("answers", "cues", "chance"),
    [([0, 1, 2, 3], [0], 0.25), ([0, 0, 0, 1, 2, 3], [0], 0.5), ([0, 1, 2, 3], [0, 1], 0.5)],
)
def test_chance_is_what_an_agent_gets_without_the_items(answers, cues, chance):
    facts = np.zeros((10, 120, 4), int)
    facts[..., 1], facts[..., 2], facts[..., 3] = 1, np.resize(cues, 120), np.resize(answers, 120)
    outcomes = {"choice": facts[..., 2], "p_correct": np.zeros((10, 120))}
    analysis = cogmap.TraceAnalysis(cogmap.toolkit.pair_trace(facts, outcomes, n_choices=4))
    assert analysis.chance == analysis.scores.mean() == chance
