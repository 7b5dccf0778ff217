"""From estimates and null draws to a table's columns, and to the sentence for the methods.

Every analysis hands its estimates to `effect_columns`, so the rules for p and for intervals are all here.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cogmap._checks._errors import ConfoundWarning, warn
from cogmap._inference._p_values import ALPHA, across_subjects, has_sign_interval, permutation_p
from cogmap._output._p_text import is_p_column

Columns = dict[str, Any]
NORMAL_95 = float(special.ndtri(1 - ALPHA / 2))
_CLEARLY_SHARED = 1.5  # below this ratio of variances, a plain 95% interval still covers about 90%


class Null(NamedTuple):
    """What the estimates would be with no effect."""

    draws: np.ndarray  # draws x terms: the mean over subjects, who share each permutation
    means: np.ndarray | float  # subjects x terms, or what broadcasts to that
    variances: np.ndarray | None = None  # subjects x terms: over each one's own draws
    p: np.ndarray | None = None  # the permutation p, if its statistic is not the estimate

    @classmethod
    def of_subjects(cls, draws: np.ndarray, means: np.ndarray | float) -> "Null":
        """`draws` is subjects x draws x terms."""
        return cls(draws.mean(axis=0), means, draws.var(axis=1, ddof=1) if draws.shape[1] > 1 else None)


def effect_columns(
    estimates: np.ndarray,
    null: Null,
    *,
    observations: tuple[Any, str],
    interval: tuple[Any, Any] | None = None,
    limits: tuple[Any, Any] = (-np.inf, np.inf),
    shared: np.ndarray | float = 1.0,
    confirmed_at: np.ndarray | float | None = None,
) -> Columns:
    """Test whether each term of `estimates` (subjects x terms) exceeds its null.

    One subject's `p` is the permutation p. A group gets a t test across subjects (`p_subjects`). Subjects
    who saw the same stimuli can share one chance pattern, which that test takes for an effect. So `p` counts
    the error that they share in its standard error, and the permutation test of their mean (`p_fixed`) must
    agree. The interval holds the values that either of those two tests would accept.

    observations
        One subject's `n`, and what it counts.
    interval
        One subject's 95% interval. By default it is `null_interval`.
    limits
        The statistic's range.
    shared
        By term, how much of the error that the null shows to be common counts toward a group's test.
    confirmed_at
        See `confirmed_p`. By default it is where no draw reached the estimate, so that p can fall below what
        the draws resolve.
    """
    estimate, n_draws = estimates.mean(axis=0), len(null.draws)
    null_mean = np.broadcast_to(null.means, estimates.shape).mean(axis=0)
    p_fixed = permutation_p(estimate, null.draws) if null.p is None else null.p
    low, high = null_interval(estimate, null.draws)
    p, group = p_fixed, {}
    if len(estimates) > 1:
        test = across_subjects(estimates, null.means)
        common = shared * _common_variance(estimates, null, p_fixed) if n_draws > 1 else 0.0
        half_width, p_widened = _t_test_with_common_error(estimates, null.means, common)
        level = 1 / (n_draws + 1) if confirmed_at is None else confirmed_at
        # The known variance adds degrees of freedom, but more error must not make a result surer.
        p = np.where(common > 0, np.maximum(p_widened, test.p), test.p)
        # Equal subjects have no spread, so only the null's draws, if there are any, can show their error.
        p = np.where((test.t == np.inf) & ~np.isnan(p_fixed), np.where(common > 0, p_widened, p_fixed), p)
        p = confirmed_p(p, p_fixed, level)
        half_width = np.maximum(half_width, test.ci_high - estimate)
        if not has_sign_interval(len(estimates)):
            half_width = np.where(test.are_equal & (common == 0), np.nan, half_width)
        has_say = np.asarray(level) < 1
        low = np.fmin(estimate - half_width, np.where(has_say, low, np.nan))
        high = np.fmax(estimate + half_width, np.where(has_say, high, np.nan))
        observations = len(estimates), "subjects"
        group = {"t": np.where(np.isinf(test.t), np.nan, test.t), "p_subjects": test.p, "p_fixed": p_fixed}
    elif interval is not None:
        low, high = interval
    columns = {
        "estimate": estimate,
        "ci_low": np.maximum(low, limits[0]),
        "ci_high": np.minimum(high, limits[1]),
    }
    columns |= {"p": p, "n": observations[0], "null_mean": null_mean}
    return columns | group | describing(observations[1])


def describing(n_of: str, *, two_sided: bool = False) -> Columns:
    """The columns that say what a table's `n` counts, whether its `p` is one-sided, and why it has none."""
    return {"n_of": n_of, "tail": "two-sided" if two_sided else "one-sided", "withheld": ""}


def withhold(table: pd.DataFrame, reason: str | None, rows: Any = True) -> pd.DataFrame:
    """The table without the tests and intervals of `rows` (a mask), for which no valid null exists.

    `reason` gives the cause and the remedy, and None withholds nothing. The estimates stay.
    """
    if not reason:
        return table
    table, rows = table.copy(), np.broadcast_to(rows, len(table))
    for name in table.columns:
        if is_p_column(name) or str(name).startswith("ci_") or name == "t":
            table[name] = table[name].mask(rows)
    earlier = table.get("withheld", [""] * len(table))
    table["withheld"] = [
        f"{old} {reason}".strip() if row else old for old, row in zip(earlier, rows, strict=True)
    ]
    return table


def confounds_of(*tables: pd.DataFrame) -> tuple[str, ...]:
    """Warn once of each reason for which these tables lack a p, and return them for the result."""
    reasons = withheld_reasons(*tables)
    for reason in reasons:
        warn(reason, ConfoundWarning)
    return reasons


def is_withheld(table: pd.DataFrame) -> bool:
    """Whether every row's p is withheld, so that the methods have no test to describe."""
    return "withheld" in table and all(table["withheld"])


def withheld_reasons(*tables: pd.DataFrame) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for table in tables for text in table.get("withheld", ()) if text))


def against_all(tests: dict[str, Columns]) -> Columns:
    """An effect that must beat several nulls has the largest p and the widest interval of their tests.

    Each test's own p is kept under its name. The other columns are those of the first.
    """
    first, *others = tests.values()
    if not others:
        return first

    def extreme(choose: Any, column: str) -> np.ndarray:
        return choose([test[column] for test in tests.values()], axis=0)

    columns = first | {name: extreme(np.max, name) for name in ("p", "ci_high", "null_mean")}
    columns["ci_low"] = extreme(np.min, "ci_low")
    return columns | {f"p_{name}": test["p"] for name, test in tests.items()}


def confirmed_p(p_subjects: np.ndarray, p_fixed: np.ndarray, confirmed_at: np.ndarray | float) -> np.ndarray:
    """A group's p: the larger of the two, or the t test's where `p_fixed` is at most `confirmed_at`.

    With 1 the t test stands alone. With 0 it never does, so there is no p without permutations.
    """
    is_confirmed = (p_fixed <= confirmed_at) | (np.isnan(p_fixed) & (np.asarray(confirmed_at) > 0))
    return np.where(is_confirmed, p_subjects, np.maximum(p_subjects, p_fixed))


def null_interval(estimate: np.ndarray, draws: np.ndarray) -> tuple[Any, Any]:
    """The effects that the permutation test would accept, if an effect only shifted the null.

    It excludes the null's mean just where the one-sided p is at most ALPHA / 2.
    """
    if not len(draws):
        return np.nan * estimate, np.nan * estimate
    rank = max(int(ALPHA / 2 * (len(draws) + 1)), 1)
    errors = np.sort(draws, axis=0) - draws.mean(axis=0)
    return estimate - errors[-rank], estimate - errors[rank - 1]


def _t_test_with_common_error(
    estimates: np.ndarray, null_means: np.ndarray | float, common: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The half width of a t interval, and its test, with a known variance added to that of the mean."""
    n, excess = len(estimates), estimates - null_means
    own = estimates.var(axis=0, ddof=1) / n
    with np.errstate(divide="ignore", invalid="ignore"):
        dof = np.where(common > 0, np.minimum((n - 1) * (1 + common / own) ** 2, 1e6), n - 1)  # Satterthwaite
        t = excess.mean(axis=0) / np.sqrt(excess.var(axis=0, ddof=1) / n + common)
    return special.stdtrit(dof, 1 - ALPHA / 2) * np.sqrt(own + common), special.stdtr(dof, -t)


def _common_variance(estimates: np.ndarray, null: Null, p_fixed: np.ndarray) -> np.ndarray:
    """The part of the null's variance that no number of subjects averages away."""
    n, n_draws = len(estimates), len(null.draws)
    if null.variances is None:
        # The subjects' spread stands in for their own nulls, unless the permutations confirm the effect.
        common = null.draws.var(axis=0) - estimates.var(axis=0, ddof=1) / n
        return np.maximum(common, 0) * (p_fixed > ALPHA / 2)
    found, if_independent = null.draws.var(axis=0, ddof=1), null.variances.mean(axis=0) / n
    by_chance = special.chdtri(n_draws - 1, 0.001) / (n_draws - 1)
    is_clear = found > max(_CLEARLY_SHARED, by_chance) * if_independent
    return np.where(is_clear, (found - if_independent) * n / (n - 1), 0.0)


def draws_phrase(settings: dict[str, Any], moved: str, *, within_runs: bool = True) -> str:
    """Such as "1,000 circular shifts of the targets within runs". Empty without permutations."""
    if not settings["n_permutations"]:
        return ""
    kind = "circular shifts" if settings.get("permutation") == "shift" else "shuffles"
    return f"{settings['n_permutations']:,} {kind} of the {moved}{' within runs' * within_runs}"


def methods_sentence(table: pd.DataFrame, n_subjects: int, draws: str) -> str:
    """How `effect_columns` tested a table. `draws` names the null's draws, and is empty without any."""
    if is_withheld(table):
        return ""
    if n_subjects == 1:
        return f"One-sided p values came from {draws} [@phipson2010]." if draws else ""
    text = f"The {n_subjects} subjects' estimates were tested against their null means by a one-sided t test"
    if "t" in table and (table["t"].isna() & table["p"].notna()).any():
        text += f" (or, where all were equal, by {'their shared null' if draws else 'a sign test'})"
    if not draws or ("shared_map" in table and not table["shared_map"].any()):
        return f"{text}, with a 95% t interval."
    where = "Where the subjects' residual RDMs were correlated, the" if "shared_map" in table else "The"
    return (
        f"{text}. {where} result also had to hold against {draws}, the same in all subjects [@phipson2010], "
        f"and the t test and the 95% interval allowed for any error that subjects shared."
    )
