"""What shape does each layer give to a set of positions?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogmap._checks._arguments import Labels, as_count, as_draw_count, check_option
from cogmap._checks._errors import InputError, warn
from cogmap._geometry._inputs import as_items, as_population, as_results
from cogmap._geometry._layer import BOTH_AXES, Measured, UnusableLayer, measure_layer, rows_by_context
from cogmap._geometry._measures import BY_AXIS, plan_measures
from cogmap._geometry._nulls import MOST_ROTATED
from cogmap._geometry._verdict import (
    FEW_ORDERS,
    has_trial_noise,
    map_verdict,
    measure_columns,
    order_confound,
    untestable_measures,
)
from cogmap._inference._effects import Null, confounds_of, describing, withhold
from cogmap._inference._p_values import ALPHA
from cogmap._output._progress import late_progress
from cogmap._output._result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = (
    "estimate",
    "ci_low",
    "ci_high",
    "p",
    "p_corrected",
    "n",
    "null_mean",
    "p_subjects",
    "p_fixed",
    "ci_low_subjects",
    "ci_high_subjects",
    "note",
)
MEASURES = (
    "distance",
    *(f"order{axis}" for axis in BY_AXIS),
    "second_axis",
    *(f"{measure}{axis}" for measure in BOTH_AXES for axis in BY_AXIS),
    "dimensionality",
    "compression",
)
_MEASURES = {
    "distance": "the correlation of {metric} dissimilarity with distance",
    "order": "order, the same with shared ranks partialled out, jointly and on each axis",
    "second_axis": "a second axis, the evidence against all codes that are monotonic along one direction",
    "cross_condition": "cross-condition generalisation and parallelism [@bernardi2020]",
    "compression": "the compression of the irrelevant axis",
    "dimensionality": "the participation ratio, which was not tested",
}
_NULLS = {
    "distance": "for distance, shuffles of the items",
    "order": "for order, {moves}",
    "second_axis": "for the second axis, shuffles of the residuals from a linear map",
    "cross_condition": "for generalisation and parallelism, shuffles within levels of the other axis",
    "compression": "for compression, swaps of each item's contexts",
}
_NOISE = {
    "means": "The input was one pattern per item, which cannot show the order of trials, so the items' noise "
    "was assumed to be independent.",
    "trials": "Trials were averaged by item, beside an offset for each run. The noise that their counts and "
    "order left in the means was estimated from the residuals and taken out of the test statistics. "
    "Slow noise was assumed not to repeat from run to run.",
    "blocks": "Trials were averaged by item, beside an offset for each run, and the noise that their counts "
    "left in the means was taken out of the test statistics. They came in blocks, so slow noise was not "
    "estimated.",
}


@dataclass(frozen=True, eq=False, repr=False)
class GeometryResult(Result):
    """The result of `geometry`.

    Attributes
    ----------
    table : DataFrame
        A row per layer and measure. `estimate` has a 95% interval over the `n` subjects, if there are
        several. `p` tests its excess over `null_mean`, the part that the items' own noise could explain, and
        `p_corrected` allows for the other layers. `p_subjects` is the t test alone, and `p_fixed` the test of
        the group's mean against its null. `note` says why a measure is missing, and `withheld` why its p is.
        The interval allows for noise that subjects share; `ci_low_subjects` and `ci_high_subjects` do not.
    verdicts : DataFrame
        A row per layer: whether it holds a 2-D `map` ("yes", "no" or "undetermined"), and the `reason`.
    subject_estimates, subject_null_means : DataFrame
        Subjects x (layer, measure).
    null : DataFrame
        Draws x (layer, measure): the group's mean under each draw of the null.
    positions : ndarray
        Items x axes, sorted.
    """

    verdicts: pd.DataFrame
    subject_estimates: pd.DataFrame
    subject_null_means: pd.DataFrame
    null: pd.DataFrame
    positions: np.ndarray

    title: ClassVar[str] = "Geometry"

    @classmethod
    def combine(cls, results: "Sequence[GeometryResult] | Mapping[Any, GeometryResult]") -> "GeometryResult":
        """Test across results, each of which counts as one subject.

        Parameters
        ----------
        results : list or dict of GeometryResult
            For instance one per seed of a network, each made from that seed's domains. They must have the
            same layers, positions and settings, `seed` included, so that they share their permutations.

        Returns
        -------
        GeometryResult
            What one call on subjects x domains x items x units gives, if each has several domains.
        """
        subjects, each = as_results(results, GeometryResult)
        first = each[0]
        if not all(np.array_equal(one.positions, first.positions) for one in each):
            raise InputError("results have different positions. Make each with the same.")
        if len(each) == 1:
            return first
        estimates = pd.DataFrame([one.subject_estimates.mean() for one in each], subjects)
        null = Null(
            np.mean([one.null for one in each], axis=0),
            np.array([one.subject_null_means.mean() for one in each]),
            np.array([one.null.var() for one in each]),
        )
        tables = pd.concat([one.table for one in each])
        tables["note"] = tables["note"].where(tables["estimate"].isna(), "")
        remarks = tables.reindex(columns=["note", "withheld"], fill_value="")
        remarks = remarks.groupby(level=[0, 1], sort=False).max()
        return _conclude(estimates, null, remarks, first.positions, first.settings)

    def plot(self, ax: "Axes | None" = None, measure: str | None = None) -> "Axes":
        """Draw the measures beside their nulls.

        Parameters
        ----------
        ax : Axes, optional
            By default those of a new figure.
        measure : str, optional
            One measure, layer by layer, with each subject and each axis. By default, all that have a test.

        Returns
        -------
        Axes
        """
        from cogmap.plot._geometry import plot_measure, plot_measures

        if measure is None:
            return plot_measures(self.table, ax)
        check_option(measure, "measure", MEASURES)
        return plot_measure(self.table, self.subject_estimates, measure, ax)

    def _method(self) -> str:
        return _describe_geometry(self.table, self.positions, self.settings)

    def __repr__(self) -> str:
        table = self.table[["estimate", "ci_low", "ci_high", "null_mean", "p", "p_corrected", "n", "note"]]
        verdicts = [
            f"2-D map in {layer}: {row['map']}. {row['reason']}" for layer, row in self.verdicts.iterrows()
        ]
        shown = table.to_string(float_format="{:.3g}".format, na_rep="")
        return "\n".join([self.title, shown, *verdicts, *self._cautions()])


def geometry(
    layers: ArrayLike | Mapping[Any, Any],
    positions: ArrayLike | str | Sequence[str],
    contexts: ArrayLike | str | None = None,
    *,
    items: Labels | None = None,
    runs: Labels | None = None,
    metric: str = "euclidean",
    n_permutations: int = 1000,
    seed: int = 0,
) -> GeometryResult:
    """Measure the shape of each layer's code for position, and test whether it is a 2-D map.

    Parameters
    ----------
    layers : array, dict of arrays, or what `record` returns
        An array is items x units, or trials x units with `items`. A group is a list of those, or subjects x
        [domains x] items x units. Each domain is measured alone, and a subject's estimate is their mean.
    positions : array, items x axes
        Or the names of coordinates of `layers`, or a list with the same positions in each subject's order.
        There must be 4 to 400 items, all at different positions.
        Labelled rows are matched by label. Unless the columns are named x and y, the first is x.
    contexts : array or str, optional
        For each item, the axis that is relevant in its context: the name of that column of `positions`, or
        else 0 or "x", 1 or "y". Each position then occurs once in each context, and the other measures are
        means over the two.
    items, runs : array or str, optional
        Each row's item and run, if the rows are trials in the order of time. For a group, one array for all
        or a list with one for each. `positions` and `contexts` then have a row per item or per trial.
    metric : {"euclidean", "correlation"}
        The dissimilarity for `distance` and `order`.
    n_permutations : int
        Draws of each null.
    seed : int

    Returns
    -------
    GeometryResult

    See Also
    --------
    identify_code : Which family of codes fits a layer best.
    distance_code : The test of distance alone, on RDMs.

    Notes
    -----
    distance
        The correlation of dissimilarity with distance. The null shuffles the items.
    order, order_x, order_y
        The same, with "shares a rank" partialled out. The null reorders an axis's ranks, or
        rotates their patterns if there are five or fewer.
    second_axis
        Evidence against every code whose units are monotonic along one direction. A perfect map scores 1.
    cross_condition, and each axis
        The accuracy of a nearest-neighbour decoder of one axis, trained at one level of the other and tested
        at the rest. The null shuffles the items within each level.
    parallelism, and each axis
        The cosine between one axis's coding vectors at two levels of the other, with the same null.
    dimensionality
        The participation ratio, corrected for noise. It has no test.
    compression
        (relevant - irrelevant) / (relevant + irrelevant), of the variance along the two axes. The null swaps
        each item's contexts.

    A 2-D map needs `order`, `order_x`, `order_y` and `second_axis`. Each test is of what remains after a
    noise offset for each item, and after the slow noise that trials show. One subject is tested against the
    null's draws, and several by a t test, which the draws of their mean must confirm.

    References
    ----------
    Bernardi et al. (2020). `result.references()` has the entries.

    Examples
    --------
    >>> import cogmap
    >>> positions = cogmap.simulate.lattice(4, 4)
    >>> code = cogmap.simulate.distance_population(positions, noise=0.5, n_subjects=8)
    >>> cogmap.geometry({"hidden": code}, positions).verdicts.loc["hidden", "map"]
    'yes'
    """
    check_option(metric, "metric", ("euclidean", "correlation"))
    n_permutations, draws_seed = as_draw_count(n_permutations, "n_permutations"), as_count(seed, "seed")
    if isinstance(layers, list | tuple) and layers and all(isinstance(each, Mapping) for each in layers):
        if any(each.keys() != layers[0].keys() for each in layers):
            raise InputError("layers has a recording per subject, but they hold different layers.")
        layers = {layer: [each[layer] for each in layers] for layer in layers[0]}
    layout = as_items(positions, layers, "layers", contexts, items, runs)
    rows, points = rows_by_context(layout, contexts, layers)
    named = dict(layers) if isinstance(layers, Mapping) else {"layer": layers}
    populations = {
        layer: as_population(X, f"layers[{layer!r}]" if X is not layers else "layers", layout)
        for layer, X in named.items()
    }
    counts = {layer: population.n_subjects for layer, population in populations.items()}
    if len(set(counts.values())) != 1:
        raise InputError(f"layers must hold one layer or more, each with as many subjects; got {counts}.")
    measures, notes, swaps = plan_measures(points, n_permutations, draws_seed)
    if contexts is None:
        notes = notes | {"compression": "It needs contexts."}

    index = pd.MultiIndex.from_product([list(named), MEASURES], names=["layer", "measure"])
    found: dict[Any, dict[str, Measured]] = {}
    faults = {}
    with late_progress("Measuring geometry", show=True) as advance:
        for layer, population in populations.items():
            try:
                found[layer] = measure_layer(
                    population, rows, points, measures, swaps, metric, lambda x: advance(x / len(named))
                )
            except UnusableLayer as fault:
                faults[layer] = str(fault)
    if not found:
        raise InputError(" ".join(faults.values()))
    for message in faults.values():
        warn(f"{message} Its rows are left empty.")

    estimates, null_means, variances = np.full((3, max(counts.values()), len(index)), np.nan)
    draws, remarks = np.full((n_permutations, len(index)), np.nan), []
    coarse, confound = untestable_measures(points, measures, swaps), order_confound(layout, rows)
    may_drift = {layer: confound and has_trial_noise(population) for layer, population in populations.items()}
    for column, (layer, measure) in enumerate(index):
        withheld = ""
        if own := found.get(layer, {}).get(measure):
            estimates[:, column], null_means[:, column] = own.estimates, own.null_means
            variances[:, column] = own.null_variances
            draws[: len(own.draws), column] = own.draws
            withheld = FEW_ORDERS * (measure in coarse)
            if measure != "dimensionality" and may_drift[layer]:
                withheld = confound
        remarks.append((faults.get(layer, notes.get(measure, "")), withheld))
    rows_are = "trials" if all(trials.block_times is None for trials in layout.trials) else "blocks"
    if all(noise is None for population in populations.values() for noise in population.noise):
        rows_are = "means"
    return _conclude(
        pd.DataFrame(estimates.round(12), columns=index).rename_axis("subject"),
        Null(draws.round(12), null_means.round(12) + 0.0, variances),
        pd.DataFrame(remarks, index, ["note", "withheld"]),
        points,
        {"metric": metric, "n_permutations": n_permutations, "seed": seed, "rows": rows_are},
    )


def _conclude(
    estimates: pd.DataFrame, null: Null, remarks: pd.DataFrame, points: np.ndarray, settings: dict[str, Any]
) -> GeometryResult:
    """`null` has the columns of `estimates`, and `remarks` a `note` and a reason `withheld` for each."""
    index, values = estimates.columns, estimates.to_numpy()
    null_means, variances = np.asarray(null.means), np.asarray(null.variances)
    measured, measure_of = ~np.isnan(values).any(axis=0), np.tile(MEASURES, len(index) // len(MEASURES))
    columns: dict[str, np.ndarray] = {}
    notes = remarks["note"].to_numpy(dtype=object, copy=True)
    for measure in dict.fromkeys(measure_of[measured]):
        used = measured & (measure_of == measure)
        draws = null.draws[:, used][~np.isnan(null.draws[:, used]).any(axis=1)]
        own = Null(draws, null_means[:, used], variances[:, used])
        for name, column in measure_columns(measure, values[:, used], own, settings["seed"]).items():
            columns.setdefault(name, np.full(len(index), np.nan))[used] = column
        if measure != "dimensionality" and len(values) == 1 and 1 / (len(draws) + 1) >= ALPHA:
            notes[used] = (
                f"One subject's smallest possible p is 1/{len(draws) + 1}. It needs more permutations."
            )
    # A nearest neighbour tends to be the item with least noise, which cannot move the coding vectors.
    for axis in BY_AXIS:
        decoder, vectors = (measure_of == name + axis for name in BOTH_AXES)
        for name in ("p", "p_corrected"):
            columns[name][decoder] = np.maximum(columns[name][decoder], columns[name][vectors])
    columns |= {"n": np.full(len(index), len(values)), "note": notes}
    table = pd.DataFrame({name: columns[name] for name in _COLUMNS} | describing("subjects"), index)
    for reason in dict.fromkeys(remarks["withheld"]):
        table = withhold(table, reason, (remarks["withheld"] == reason).to_numpy())
    arrays = {name: column.to_numpy() for name, column in table.items()}
    verdicts = [
        map_verdict({name: dict(zip(MEASURES, each[first:], strict=False)) for name, each in arrays.items()})
        for first in range(0, len(index), len(MEASURES))
    ]
    return GeometryResult(
        table=table,
        settings=settings,
        confounds=confounds_of(table),
        verdicts=pd.DataFrame(verdicts, index.get_level_values("layer")[:: len(MEASURES)], ["map", "reason"]),
        subject_estimates=estimates,
        subject_null_means=pd.DataFrame(null_means, estimates.index, index),
        null=pd.DataFrame(null.draws, columns=index),
        positions=points,
    )


def _describe_geometry(table: pd.DataFrame, positions: np.ndarray, settings: dict[str, Any]) -> str:
    measured, tested = (set(table.dropna(subset=name).index.unique("measure")) for name in ("estimate", "p"))
    n_layers, n_subjects = len(table.index.unique("layer")), int(table["n"].iloc[0])
    listed = "; ".join(text for name, text in _MEASURES.items() if name in measured).format(**settings)
    sentences = [f"The geometry of {len(positions)} items was measured in {n_layers} layer(s): {listed}."]
    if "rows" not in settings:  # a stored result of version 0.2.0, whose nulls were others
        sentences.append("Tests were one-sided, and assumed equal and independent noise in all items.")
    elif tested:
        names = [name for name in ("distance", "order") if any(each.startswith(name) for each in tested)]
        sentences += [
            f"The test of {' and of '.join(names)} used contrasts of the squared distances, after removing "
            "an offset for each item's noise." * bool(names),
            _NOISE[settings["rows"]],
            *_tests(tested, positions, n_subjects, settings["n_permutations"]),
        ]
    if tested >= {"order_x", "order_y", "second_axis"}:
        layers = " after a maximum-statistic correction over layers [@nichols2002]" * (n_layers > 1)
        sentences.append(
            f"A 2-D map needed order on each axis and jointly, and a second axis, at p < {ALPHA}{layers}."
        )
    return " ".join(filter(None, sentences))


def _tests(tested: set[str], positions: np.ndarray, n_subjects: int, n_draws: int) -> list[str]:
    across = f"The {n_subjects} subjects' estimates were set against their null means by a one-sided t test"
    both = "Generalisation counted only where parallelism did." * ("cross_condition" in tested)
    if not n_draws:
        return [f"{across}, with a 95% t interval.", both]
    ways = dict.fromkeys(
        "random rotations of the ranks' patterns" if n_ranks <= MOST_ROTATED else "permutations of the ranks"
        for n_ranks in (len(set(column)) for column in positions.T)
        if n_ranks > 2
    )
    nulls = "; ".join(text for name, text in _NULLS.items() if name in tested).format(moves=" or ".join(ways))
    return [
        f"Each null had {n_draws:,} draws [@phipson2010], and was widened where noise was uneven: {nulls}.",
        f"{across}. Their mean also had to exceed those draws, the same in all subjects, and the 95% "
        "interval allowed for any error that subjects shared."
        if n_subjects > 1
        else "The p values were one-sided.",
        both,
    ]
