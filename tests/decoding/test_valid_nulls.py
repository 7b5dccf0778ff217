"""Drift and repeated stimuli never pass for an effect, and real effects in those designs are found."""

import numpy as np
import pytest

import cogmap
from benchmarks.calibration.scenarios._decoding_studies import (
    few_blocks,
    in_sequence,
    place_cells,
    repeated,
    stimuli,
    walks,
)

CYCLE, BLOCKS, RUNS = np.arange(60) % 3, np.repeat([0, 1], 12), np.repeat(range(3), 24)
FEW = {"n_permutations": 39}


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def n_found(study, n_studies, **how):
    return sum(study(seed, **how) <= 0.05 for seed in range(n_studies))


@pytest.mark.filterwarnings("ignore::cogmap.ConfoundWarning")
@pytest.mark.parametrize(
    ("study", "how"),
    [
        (in_sequence, {"order": CYCLE, "rho": 0.9}),
        (in_sequence, {"order": CYCLE[:9], "n_runs": 6, "ramp": 3}),
        (in_sequence, {"order": CYCLE[:3], "n_runs": 8, "decay": 1}),
        (in_sequence, {"order": BLOCKS, "n_runs": 4, "ramp": 0.2}),
        (few_blocks, {"n_blocks": 2, "length": 50, "drift": "a ramp", "sd": 0.3}),
        (few_blocks, {"n_blocks": 6, "length": 25, "drift": "a ramp", "sd": 2}),
        (few_blocks, {"n_blocks": 4, "length": 25, "drift": "an S-shaped drift", "sd": 2}),
        (few_blocks, {"n_blocks": 4, "length": 8, "drift": "an S-shaped drift", "sd": 2, "n_subjects": 4}),
        (walks, {"n_runs": 4}),
        (repeated, {"noise": 0}),
        (repeated, {"noise": 1, "n_subjects": 3}),
        (repeated, {"noise": 1, "targets": "vectors"}),
    ],
)
def test_no_effect_is_seldom_found(study, how):
    assert n_found(study, 10, **how) <= 2


@pytest.mark.parametrize(
    ("study", "how"),
    [
        (in_sequence, {"order": CYCLE, "effect": 2}),
        (in_sequence, {"order": np.delete(CYCLE, 20), "effect": 2}),
        (in_sequence, {"order": CYCLE[:12], "n_runs": 2, "effect": 2, "ramp": 1}),
        (in_sequence, {"order": CYCLE[:3], "n_runs": 8, "effect": 2}),
        (in_sequence, {"order": BLOCKS, "n_runs": 4, "effect": 2}),
        (few_blocks, {"n_blocks": 2, "length": 50, "drift": "a ramp", "sd": 0, "effect": 2}),
        (few_blocks, {"n_blocks": 4, "length": 25, "drift": "a ramp", "sd": 1, "effect": 2}),
        (place_cells, {"n_runs": 1}),
        (place_cells, {"n_runs": 4}),
        (repeated, {"noise": 0, "effect": 1}),
        (repeated, {"noise": 1, "effect": 1}),
        (repeated, {"noise": 0, "n_items": 8, "targets": "stimuli"}),
    ],
)
def test_a_strong_effect_is_found(study, how):
    assert n_found(study, 3, **how) == 3


def test_subjects_with_units_of_their_own_are_seen_to_share_stimuli():
    for seed in range(3):
        row = stimuli(seed, own_units=200)
        assert row["ci_high"] - row["ci_low"] > 0.2  # as wide as one subject's


@pytest.mark.parametrize(
    ("X", "y", "reason"),
    [
        (np.arange(72)[:, None] % 24 / 6 + noise(72, 5), np.tile(BLOCKS, 3), "follows time"),
        (noise(4, 5)[np.arange(72) % 4], np.arange(72) % 2, "so few stimuli"),
    ],
)
def test_a_withheld_p_leaves_its_reason_in_the_table_the_methods_and_the_plot(X, y, reason):
    with pytest.warns(cogmap.ConfoundWarning, match=reason):
        result = cogmap.decode(X, y, runs=RUNS, **FEW)
    row = result.table.iloc[0]
    assert result.table.filter(regex="^(p|ci)").isna().all(axis=None) and row["estimate"] > 0.8
    assert reason in row["withheld"] and reason in result.methods()
    assert "p values came" not in result.methods()
    assert [text.get_gid() for text in result.plot().texts] == ["withheld"]


def test_classes_that_are_whole_runs_get_no_p():
    with pytest.warns(cogmap.ConfoundWarning, match="constant within every run"):
        result = cogmap.decode(noise(60, 5), np.arange(60) // 10 % 2, runs=np.arange(60) // 10, **FEW)
    assert result.table["p"].isna().all()


def test_only_the_steps_that_a_drift_could_explain_lose_their_p():
    y, X = np.tile(BLOCKS, 3), noise(72, 2, 10)
    X[:, 1] += 3 * y[:, None]
    with pytest.warns(cogmap.ConfoundWarning):
        result = cogmap.decode_over_time(X, y, runs=RUNS, generalize=True, **FEW)
    assert result.table["p_corrected"].isna().tolist() == [True, False]
    assert result.generalization["p"].isna().tolist() == [True, True, True, False]


def test_stimuli_of_the_training_set_in_the_test_set_are_held_out():
    X, y = noise(40, 100), np.random.default_rng(1).permutation(40) % 2
    row = cogmap.decode(X, y, test=(X, y), permutation="shuffle", **FEW).table.iloc[0]
    assert row["estimate"] == 1 and row["p_trials"] <= 0.05 < row["p"]


def test_counts_that_coincide_by_chance_are_no_stimuli():
    y = np.random.default_rng(0).integers(2, size=72)
    result = cogmap.decode(np.random.default_rng(1).poisson(0.3 + 2 * y)[:, None], y, runs=RUNS, **FEW)
    assert not result.settings["items"] and result.table["p"].item() <= 0.05


ITEMS = np.argsort(noise(3, 24)).ravel()


@pytest.mark.parametrize(
    ("X", "y", "options", "said", "not_said"),
    [
        (noise(72, 5), ITEMS % 2, {}, ["39 circular shifts of the targets within runs", "assumed"], "trend"),
        (noise(72, 5), np.arange(72) % 3, {}, ["within each of their cycles", "trend removed"], "held-out"),
        (noise(72, 5), np.arange(72) % 3, {"permutation": "shuffle"}, ["39 shuffles"], "trend"),
        (
            noise(72, 5) + np.tile(BLOCKS, 3)[:, None] * 4,
            np.tile(BLOCKS, 3),
            {},
            ["39 shuffles", "F test"],
            "circ",
        ),
        (noise(24, 5)[ITEMS], ITEMS % 2, {}, ["identical activity", "held-out stimuli"], "assumed"),
        (noise(24, 30)[ITEMS] + noise(72, 30) / 3, ITEMS % 2, {}, ["Ward's"], "identical"),
        (noise(72, 5), ITEMS % 2, {"items": np.arange(72)}, ["same folds"], "held-out stimuli"),
        ([noise(24, 5)[ITEMS]] * 2, ITEMS % 2, {}, ["2 subjects'", "assumed to be the same"], "Wilson"),
    ],
)
def test_the_methods_name_the_tests_that_were_run(X, y, options, said, not_said):
    text = cogmap.decode(X, y, runs=RUNS, **options, **FEW).methods()
    assert all(words in text for words in said) and not_said not in text
