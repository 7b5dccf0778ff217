"""The rules for p values and intervals that every analysis shares."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cogmap import ConfoundWarning
from cogmap._inference._effects import Null, confounds_of, effect_columns, methods_sentence, withhold
from cogmap.stats import group_test


def studies(n_subjects, common_sd, spread, effect=0.0, n=4000):
    """Each term is a study, whose subjects share some noise and have effects that vary."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(n_subjects, 200, n)) + common_sd * rng.normal(size=(200, n))
    estimates = effect + noise[:, 0] + spread * rng.normal(size=(n_subjects, n))
    columns = effect_columns(estimates, Null.of_subjects(noise[:, 1:], 0.0), observations=(1, "items"))
    return pd.DataFrame(columns), estimates


def test_without_draws_a_group_gets_scipys_t_test():
    values = np.random.default_rng(0).normal(0.5, size=(9, 3))
    found = effect_columns(values, Null(np.empty((0, 3)), 0.0), observations=(1, "items"))
    np.testing.assert_allclose(found["p"], stats.ttest_1samp(values, 0, alternative="greater").pvalue)
    np.testing.assert_allclose(
        [found["ci_low"], found["ci_high"]], stats.ttest_1samp(values, 0).confidence_interval()
    )


@pytest.mark.parametrize(("common_sd", "spread"), [(0, 0), (0, 3), (1, 0), (1, 3)])
def test_shared_noise_and_varying_effects_give_no_false_positives(common_sd, spread):
    table, _ = studies(8, common_sd, spread)
    assert (table["p"] <= 0.05).sum() <= stats.binom.isf(0.001, len(table), 0.05)
    assert ((table["ci_low"] < 0) & (table["ci_high"] > 0)).mean() > 0.93


@pytest.mark.parametrize("n_subjects", [1, 3, 8])
@pytest.mark.parametrize("common_sd", [0, 1])
def test_an_interval_agrees_with_its_test_and_is_not_edited(n_subjects, common_sd):
    table, _ = studies(n_subjects, common_sd, 0, effect=1.5, n=1000)
    assert (table["p"] <= 0.025).any()
    assert not (table["ci_low"] == 0).any()
    assert not ((table["p"] > 0.05) & (table["ci_low"] > 0)).any()
    assert not ((table["p"] <= 0.01) & (table["ci_low"] < 0)).any()


def test_withholding_keeps_the_estimate_and_gives_the_reason():
    table = studies(3, 0, 0, n=2)[0]
    kept = withhold(table, "One order. Vary it.", [True, False])
    assert kept.loc[0, ["p", "p_subjects", "p_fixed", "t", "ci_low", "ci_high"]].isna().all()
    assert kept["estimate"].equals(table["estimate"])
    assert kept.loc[1].equals(table.loc[1])
    with pytest.warns(ConfoundWarning, match="One order"):
        assert confounds_of(kept, table) == ("One order. Vary it.",)


@pytest.mark.parametrize("scale", [1e-14, 1, 1e14])
@pytest.mark.parametrize("n", [2, 5, 6, 40])
def test_equal_values_get_the_sign_test(n, scale):
    values = {"above": 0.6, "but for round-off": [0.2 + 0.4, *[0.6] * (n - 1)], "at": 0.5, "below": 0}
    table = group_test(scale * pd.DataFrame(values), scale * 0.5)
    exact = stats.binomtest(n, n, alternative="greater").pvalue
    np.testing.assert_allclose(table["p"], [exact, exact, 1, 1])
    assert table["t"].isna().tolist() == [True, True, False, True]
    assert table["ci_low"].notna().tolist() == [n >= 6] * 4


def test_a_tiny_spread_still_gets_the_t_test():
    values = 1 + 1e-9 * np.arange(3)
    expected = stats.ttest_1samp(values, 0, alternative="greater").pvalue
    assert group_test(pd.DataFrame(values))["p"].item() == pytest.approx(expected, abs=0)


def test_equal_subjects_are_tested_by_the_permutations_or_else_by_their_signs():
    values, draws = np.full((3, 1), 9.0), np.random.default_rng(0).normal(size=(3, 99, 1))
    alone, permuted = (
        pd.DataFrame(effect_columns(values, Null.of_subjects(own, 0.0), observations=(1, "items")))
        for own in (draws[:, :0], draws)
    )
    assert alone["p"].item() == alone["p_subjects"].item() == permuted["p_subjects"].item() == 1 / 8
    assert alone[["t", "ci_low", "ci_high"]].isna().all(axis=None)
    assert "sign test" in methods_sentence(alone, 3, "")
    assert permuted["p"].item() == 1 / 100
    assert permuted["ci_low"].item() < 9 < permuted["ci_high"].item()


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_group_test_takes_plain_values(kind):
    values = [0.3, 1.2, 0.9, -0.1]
    expected = stats.ttest_1samp(values, 0, alternative="greater").pvalue
    assert group_test(kind(values))["p"].item() == pytest.approx(expected)
