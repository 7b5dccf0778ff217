"""Which family of codes predicts a population's held-out units best?"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogmap._checks._arguments import Labels, as_count, one_layer
from cogmap._checks._errors import InputError, InputTypeError
from cogmap._geometry._hexagonal_part import (
    PART_INDEX,
    PART_MEASURES,
    PART_METHOD,
    part_measures,
    part_table,
)
from cogmap._geometry._inputs import (
    ItemLayout,
    UnitBlocks,
    as_items,
    as_population,
    as_results,
    centre_units,
    check_items,
    spans_a_plane,
)
from cogmap._geometry._kernels import FAMILIES, unit_trace
from cogmap._geometry._likelihood import by_domain, fit_families, held_out_scores, split_in_halves
from cogmap._geometry._modules import FEWEST_FOR_MODULES, MOST_MODULES
from cogmap._geometry._verdict import has_trial_noise, order_confound
from cogmap._inference._effects import confounds_of, describing, withhold
from cogmap._inference._p_values import ALPHA, across_subjects, p_of_t
from cogmap._output._p_text import p_phrase
from cogmap._output._progress import late_progress
from cogmap._output._result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEWEST_ITEMS = 9
FEWEST_UNITS = 6
_SAME_TUNING = 0.5  # a unit's mean correlation between subjects
SAMPLING = "sampling noise"  # uneven or slow noise: a rival of the families, which is never named itself
_RIVALS = (*FAMILIES, SAMPLING)

# A family need not beat these, which have it as a limit. All the others are its rivals.
_WIDER = {
    "noise": ("unstructured", SAMPLING),
    "rank-identity": ("mixture", "unstructured"),
    "line": ("map", "mixture", "unstructured"),
    "map": ("place", "mixture", "square", "hexagonal", "unstructured"),
    "place": ("mixture", "unstructured"),
    "mixture": ("unstructured",),
}
_IS_RIVAL = np.array([[b != a and b not in _WIDER.get(a, ()) for b in _RIVALS] for a in FAMILIES])
_FAMILY_INDEX = pd.Index(FAMILIES, name="family")
_NO_DRIFT = ("noise", "square", "hexagonal")  # a drift is smooth, and can pass for any of the others

_SLOW_RIVAL = "One rival was noise alone, with a variance for each item and a correlation that followed"
_NOISE_METHODS = {
    "means": (
        f"{_SLOW_RIVAL} the order of the rows. Means cannot show the order or counts of trials, so any slow "
        "noise was assumed to follow the rows, and the noise beside a code was assumed to be white."
    ),
    "single trials": (
        f"{_SLOW_RIVAL} the items' order in time. With too few repeated trials to measure it, the noise "
        "beside a code was assumed to be white."
    ),
    "trials": (
        "Trials were averaged by item, beside an offset for each run. The noise that their counts and order "
        "left in the means was part of every family's covariance. Its shape came from the residuals and, "
        "where each item had one block of trials, from autoregressive processes over the blocks. "
        f"{_SLOW_RIVAL} the items' mean times."
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class CodeResult(Result):
    """The result of `identify_code`.

    Attributes
    ----------
    table : DataFrame
        A row per family. `estimate` is the held-out log-likelihood per unit, less that of `noise`, with its
        95% interval over the `n` subjects, or units of one subject. `p` is for "beats all of its rivals",
        `rival` the one that it beats least surely, and `scale` the median fitted width or spacing.
    best : str
        The family that scores highest.
    code : str
        The same if it beats its rivals at p < 0.05, and otherwise "undetermined".
    reason : str
        Why, in a sentence.
    subject_estimates, subject_scales : DataFrame
        Subjects x families.
    subject_sampling : Series
        Each subject's score under sampling noise alone, which is a rival of every family but `noise`.
    hexagonal_part : DataFrame or None
        One row, if it was asked for. `estimate` is the share of the units' variance that a hexagonal grid
        holds, with its 95% interval, and `p` is for "it adds to all the other families together".
    subject_parts : DataFrame or None
        The same with a row for each subject, over its own units or domains.
    """

    best: str
    code: str
    reason: str
    subject_estimates: pd.DataFrame
    subject_scales: pd.DataFrame
    subject_sampling: pd.Series | None = None
    hexagonal_part: pd.DataFrame | None = None
    subject_parts: pd.DataFrame | None = None

    title: ClassVar[str] = "Code"

    @classmethod
    def combine(cls, results: "Sequence[CodeResult] | Mapping[Any, CodeResult]") -> "CodeResult":
        """Test across results, each of which counts as one subject.

        Parameters
        ----------
        results : list or dict of CodeResult
            For instance one per seed of a network, each made from that seed's domains.

        Returns
        -------
        CodeResult
            What one call on subjects x domains x items x units gives.
        """
        subjects, each = as_results(results, CodeResult)
        scores = pd.DataFrame([one.subject_estimates.mean() for one in each], subjects)
        if np.allclose(scores, scores.iloc[0], rtol=1e-9, atol=1e-12, equal_nan=True):  # copies count as one
            return each[0]
        scores[SAMPLING] = [
            np.nan if one.subject_sampling is None else one.subject_sampling.mean() for one in each
        ]
        scales = pd.DataFrame([one.subject_scales.mean() for one in each], subjects)
        parts = None
        if each[0].hexagonal_part is not None:
            parts = pd.concat([one.hexagonal_part for one in each]).set_axis(subjects)
        confound = next((reason for one in each for reason in one.confounds), "")
        return _conclude(scores, scales, parts, each[0].settings, confound)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each family's held-out log-likelihood, with its 95% interval.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
        """
        from cogmap.plot._geometry import plot_families

        return plot_families(self.table, self.subject_estimates, self.code, ax)

    def _method(self) -> str:
        n, settings = len(self.subject_estimates), self.settings
        over = f"the {n} subjects"
        if n == 1 or "units" in list(self.table.get("n_of", ())):
            over = "units, with t divided by √2 as each half fitted the other"
        sentences = [
            "Each unit's tuning over the items was modelled as a Gaussian process [@diedrichsen2018], under "
            f"each of {len(self.table)} families of covariance ({', '.join(self.table.index)}). A family's "
            "parameters were chosen on each half of the units, and it was scored by the log-likelihood of "
            "the other half.",
            f"A grid could have up to {MOST_MODULES} modules with harmonics, and place fields several widths."
            * (settings.get("n_items", 0) >= FEWEST_FOR_MODULES),
            f"The best family was named only if it beat each of its rivals at p < {ALPHA}, in a one-sided "
            f"paired t test over {over}.",
            _NOISE_METHODS.get(settings.get("rows", ""), ""),
            PART_METHOD * (self.hexagonal_part is not None),
        ]
        return " ".join(filter(None, sentences))

    def __repr__(self) -> str:
        text = f"{super().__repr__()}\nCode: {self.code}. {self.reason}"
        if self.hexagonal_part is None:
            return text
        share, low, high, p = self.hexagonal_part[["estimate", "ci_low", "ci_high", "p"]].iloc[0]
        interval = f"95% interval {low:.0%} to {high:.0%}"
        return f"{text}\nHexagonal part: {share:.0%} of the variance ({interval}), {p_phrase(p)}."


def identify_code(
    X: ArrayLike | Sequence[ArrayLike],
    positions: ArrayLike | Sequence[str],
    *,
    items: Labels | None = None,
    runs: Labels | None = None,
    hexagonal_part: bool = False,
    seed: int = 0,
) -> CodeResult:
    """Tell which code a population holds: a grid, place fields, a map, or one of their impostors.

    Parameters
    ----------
    X : array, items x units or trials x units
        Or a list with an array per subject, or one layer of what `record` returns. Axes for subjects and then
        domains may come first. Each domain is fitted alone, and a subject's score is the mean over its
        domains. Constant units are left out.
    positions : array, items x 2
        Or a row per trial, or the names of two coordinates of `X`. There must be 9 to 400 items, all at
        different positions. Labelled rows are matched by label.
    items, runs : array of shape (trials,), optional
        Each row's item and run, if the rows are trials, in the order of time. Subjects may share them, or
        have a list with their own. The noise that the trials show becomes part of every family.
    hexagonal_part : bool
        Also test whether a hexagonal grid adds to the other families, and bound its share of the variance.
        This takes up to about five times as long.
    seed : int
        Fixes the split of the units into halves.

    Returns
    -------
    CodeResult

    See Also
    --------
    geometry : Whether the code is a 2-D map, and its shape.
    gridness : Whether one cell's rate map is hexagonal.

    Notes
    -----
    Each unit, without its mean and length, is taken as a draw from a Gaussian whose covariance over items is
    a family's kernel plus noise. The parameters are chosen on each half of the units and scored on the other.
    A family is claimed only if it scores highest and beats every rival in a one-sided paired t test, over
    subjects or, for one subject or its near copies, over units. `square` and `hexagonal` must beat all
    the other families, the shrunk sample covariance included, since a network's units are not independent.

    References
    ----------
    Diedrichsen et al. (2018). `result.references()` has the entries.

    Examples
    --------
    >>> import cogmap
    >>> positions = cogmap.simulate.lattice(4, 4)
    >>> cells = cogmap.simulate.grid_population(positions, spacing=2.5, noise=0.2)
    >>> cogmap.identify_code(cells, positions).code
    'hexagonal'
    """
    seed = as_count(seed, "seed")
    X = one_layer(X, "X")
    if isinstance(X, Mapping):
        raise InputTypeError("X is a dict, but identify_code takes one layer. For subjects, pass a list.")
    layout = as_items(positions, X, "X", None, items, runs)
    points = layout.points
    check_items(points, FEWEST_ITEMS)
    if not spans_a_plane(points):
        raise InputError(
            f"positions (shape {points.shape}) must have two columns, x and y, and not lie on one line. For "
            f"other layouts, use geometry or distance_code."
        )
    population = as_population(X, "X", layout)
    n_domains, turns = len(population.subject_of_domain), _turns(layout, population)
    measures: list[np.ndarray] = []  # by domain: units x (rivals, and then the hexagonal part's measures)
    scales = np.full((n_domains, len(FAMILIES)), np.nan)
    summed: dict[int, Any] = defaultdict(float)  # over the domains with each number of units
    with late_progress("Fitting codes", show=True) as advance:
        for domains, activity in population.chunks(16 * len(points) ** 2):
            centred, lengths = centre_units(activity)
            n_varying = np.count_nonzero(lengths, axis=1)
            if (fewest := n_varying.min()) < FEWEST_UNITS:
                fault = f"has too few units that vary: {fewest}" if fewest else "is constant over the items"
                where = population.describe(domains.start + int(n_varying.argmin()))
                raise InputError(f"{where} {fault}. identify_code needs {FEWEST_UNITS} units that vary.")
            centred /= np.where(lengths > 0, lengths, np.inf)[:, None]
            summed[centred.shape[2]] += centred.sum(axis=0)
            halves = split_in_halves(centred[..., np.random.default_rng(seed).permutation(activity.shape[2])])
            own_turns = turns[domains].repeat(2, axis=0)
            fits = fit_families(
                halves, points, own_turns, _trial_noise(layout, population, domains, own_turns)
            )
            found = held_out_scores(fits, halves)
            if hexagonal_part:
                found = np.concatenate([found, part_measures(fits, halves, points)], axis=2)
            measures += [
                own[real]
                for own, real in zip(
                    by_domain(found), by_domain(np.count_nonzero(halves, axis=1) > 0), strict=True
                )
            ]
            for family, kernel in fits.kernels.items():
                scales[domains, FAMILIES.index(family)] = kernel.scales.reshape(-1, 2).mean(axis=1)
            advance(len(activity) / n_domains)

    subjects = pd.RangeIndex(population.n_subjects, name="subject")
    means, parts = np.array([own.mean(axis=0) for own in measures]), None
    units = np.mean(measures, axis=0) if _are_one_population(measures, summed) else None
    if hexagonal_part:
        owned = (np.flatnonzero(population.subject_of_domain == subject) for subject in subjects)
        samples = [(means[own], "domains") if len(own) > 1 else (measures[own[0]], "units") for own in owned]
        parts = part_table([own[:, len(_RIVALS) :] for own, _ in samples], [n_of for _, n_of in samples])
        parts.index = subjects
    confound = order_confound(layout, np.arange(len(points))[None]) if has_trial_noise(population) else ""
    rows = "trials" if any(population.noise) else "means" if items is None else "single trials"
    return _conclude(
        pd.DataFrame(population.by_subject(means[:, : len(_RIVALS)]), subjects, _RIVALS),
        pd.DataFrame(population.by_subject(scales), subjects, _FAMILY_INDEX),
        parts,
        {"rows": rows, "n_items": len(points), "hexagonal_part": hexagonal_part, "seed": seed},
        confound,
        units,
    )


def _are_one_population(measures: list[np.ndarray], summed: dict[int, np.ndarray]) -> bool:
    """Whether all domains have the same units, with nearly the same tuning. They then share their chance
    patterns, which a test across them would confirm."""
    if len(summed) > 1 or len({len(own) for own in measures}) > 1:
        return False
    n, (total,) = len(measures), summed.values()
    return n == 1 or ((total**2).sum() / len(measures[0]) - n) / (n * (n - 1)) > _SAME_TUNING


def _turns(layout: ItemLayout, population: UnitBlocks) -> np.ndarray:
    """Domains x items: each item's place in the order of the rows, or of its trials' mean time."""
    times = [
        np.bincount(own.items, np.argsort(own.by_time)) / np.bincount(own.items) for own in layout.trials
    ]
    turns = np.argsort(np.argsort(times or [np.arange(len(layout.points))], kind="stable"))
    return turns[population.subject_of_domain * (len(turns) > 1)]


def _trial_noise(
    layout: ItemLayout, population: UnitBlocks, domains: slice, turns: np.ndarray
) -> list[np.ndarray]:
    """Covariances of the noise that trials left in each half's means. Empty without repeated trials."""
    if not any(population.noise[domains]):
        return []
    variances, axes = np.linalg.eigh([noise.covariance for noise in population.noise[domains] if noise])
    variances = np.maximum(variances, 1e-9 * variances[:, -1:].clip(1e-100))  # the estimate may be negative
    measured = unit_trace(axes * variances[:, None] @ axes.transpose(0, 2, 1)).repeat(2, axis=0)
    if layout.trials[population.subject_of_domain[domains.start] % len(layout.trials)].block_times is None:
        return [measured]
    # Where each item has one block of trials, its mean takes up the slow noise, and the residuals show none.
    lags = np.abs(turns[:, None] - turns[..., None])
    return [measured, *(unit_trace(np.exp(-lags / blocks)) for blocks in (1.5, 6))]


def _conclude(
    by_subject: pd.DataFrame,
    scales: pd.DataFrame,
    parts: pd.DataFrame | None,
    settings: dict[str, Any],
    confound: str,
    units: np.ndarray | None = None,
) -> CodeResult:
    """The tests run over subjects or, if given, over `units`, which has their columns and then the part's."""
    scores, n_of = by_subject.to_numpy(), "subjects"
    if units is not None:
        scores, n_of = units[:, : len(_RIVALS)], "units"
    alone, versus = across_subjects(scores[:, :-1]), across_subjects(scores[:, :-1, None] - scores[:, None])
    # Each half of the units is scored by the other's fit, which can double the variance of their mean.
    t = versus.t if units is None else versus.t / np.sqrt(2)
    against = np.where(_IS_RIVAL & ~np.isnan(t), p_of_t(t, len(scores)), -1.0)
    applies = np.isfinite(alone.estimate)
    top = np.nanargmax(alone.estimate.round(9))  # ties go to the simpler
    worst = against.max(axis=1)
    rivals = np.take(_RIVALS, np.isclose(against, worst[:, None], rtol=1e-9, atol=0).argmax(axis=1))
    columns = {
        "estimate": alone.estimate,
        "ci_low": alone.ci_low,
        "ci_high": alone.ci_high,
        "p": np.where(applies, worst, np.nan),
        "n": np.full(len(FAMILIES), len(scores)),
        "rival": np.where(applies, rivals, ""),
        "scale": np.median(scales.to_numpy(), axis=0),
        **describing(n_of),
    }
    best, p, rival = FAMILIES[top], worst[top], rivals[top]
    outcome = "and beats every rival" if p < ALPHA else f"but cannot be told from {rival}"
    reason = f"The {best} family scores highest, {outcome} ({p_phrase(p)} over {len(scores)} {n_of})."
    if rival == SAMPLING and p >= ALPHA and settings.get("rows") == "means":
        reason += " Trials, passed with items, show how much of that noise there is."
    table = withhold(pd.DataFrame(columns, _FAMILY_INDEX), confound, applies & ~_FAMILY_INDEX.isin(_NO_DRIFT))
    if confound and best not in _NO_DRIFT:
        p, reason = np.nan, f"The {best} family scores highest, but has no test. {confound}"
    part = None
    if parts is not None:
        shares = parts[PART_MEASURES].to_numpy() if units is None else units[:, len(_RIVALS) :]
        part = part_table([shares], [n_of]).set_axis(PART_INDEX)
    return CodeResult(
        table=table,
        settings=settings,
        confounds=confounds_of(table),
        best=best,
        code=best if p < ALPHA else "undetermined",
        reason=reason,
        subject_estimates=by_subject.iloc[:, :-1].set_axis(_FAMILY_INDEX, axis=1),
        subject_scales=scales,
        subject_sampling=by_subject[SAMPLING],
        hexagonal_part=part,
        subject_parts=parts,
    )
