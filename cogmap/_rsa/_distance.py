"""Distance codes: does dissimilarity grow with distance on a map or a graph?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from cogmap._checks._arguments import as_count, as_floats, check_option, to_numpy
from cogmap._checks._errors import InputError, warn
from cogmap._checks._groups import is_group
from cogmap._checks._labels import index_labels, match_labels
from cogmap._inference._effects import confounds_of, is_withheld
from cogmap._output._result import Result
from cogmap._rsa._alignment import AlignedRDMs, RDMs, align, as_rdm, as_rdms, one_each
from cogmap._rsa._evaluation import (
    CONTROLS_TEXT,
    SIMILARITY_NAMES,
    RSAOptions,
    describe_tests,
    evaluate,
)
from cogmap._rsa._metrics import compute_rdm
from cogmap._rsa._ranks import merge_ties, tie_codes
from cogmap._rsa._rdm import RDM, is_graph, is_rsatoolbox
from cogmap._rsa._regression import regress, why_not_separable
from cogmap._rsa._resampling import bootstrap_conditions
from cogmap._rsa._significance import bootstrap_interval, interval, stack_tables
from cogmap._rsa._similarity import METHODS, Method, PairSample, dot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SAME_DISTANCE = 1e-6  # relative; positions are often float32


@dataclass(frozen=True, eq=False, repr=False)
class DistanceCodeResult(Result):
    """The result of `distance_code`.

    Attributes
    ----------
    table : DataFrame
        A row per reference, with the counts of subjects whose dissimilarity rises and falls with it.
    subject_estimates : DataFrame, subjects x references
    curve, subject_curves : DataFrame
        By reference and distance: the mean dissimilarity and its 95% interval; and a column per subject.
    regression, subject_coefficients : DataFrame or None
        With rival references, the table of `rsa_regression` on all of them, and its subjects x references.
    """

    subject_estimates: pd.DataFrame
    curve: pd.DataFrame
    subject_curves: pd.DataFrame
    regression: pd.DataFrame | None
    subject_coefficients: pd.DataFrame | None

    title: ClassVar[str] = "Distance code"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Dissimilarity against each reference's distance, with 95% intervals.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
        """
        from cogmap.plot._rsa import plot_distance_curves

        return plot_distance_curves(self.curve, self.table, ax)

    def _method(self) -> str:
        names, similarity = ", ".join(map(str, self.table.index)), SIMILARITY_NAMES[self.settings["method"]]
        text = (
            f"The dissimilarity of each pair of items [@kriegeskorte2008] was compared with the pair's "
            f"distance ({names}) by {similarity}. {describe_tests(self, len(self.subject_estimates))}"
        )
        if self.regression is None:
            return text
        null = f" {CONTROLS_TEXT}" * (not is_withheld(self.regression))
        return f"{text} All distances also entered one regression.{null}"

    def __repr__(self) -> str:
        if self.regression is None:
            return super().__repr__()
        rivals = self.regression[["estimate", "ci_low", "ci_high", "p", "vif"]]
        return f"{super().__repr__()}\nIn one regression:\n{rivals.to_string(float_format='{:.4g}'.format)}"


def distance_code(
    data: RDMs,
    reference: RDMs,
    *,
    method: str = "pearson",
    metric: str = "euclidean",
    regression: bool = True,
    hosoya_count: bool = False,
    max_bins: int = 20,
    n_permutations: int = 1000,
    n_bootstraps: int = 1000,
    seed: int = 0,
) -> DistanceCodeResult:
    """Test whether dissimilarity grows with the distance between items.

    Parameters
    ----------
    data : RDM, or list or dict of RDM
        One subject's RDM, or one for each subject.
    reference : array of shape (items, dimensions), RDM, networkx graph, or dict of these
        The items' positions or distances, matched by label: a DataFrame by its index. One without labels
        needs the data's labels to count upward, as 0, 1, 2 do. A dict names rival distances. Where
        stimuli were counterbalanced, pass a list with a reference, or a dict of them, for each subject.
    method : str
        The measure of similarity, as in `compare_rdms`.
    metric : {"euclidean", "sqeuclidean", "cityblock"}
        The distance between positions.
    regression : bool
        Also enter rival distances in one regression, on ranks if `method` is a rank method.
    hosoya_count : bool
        Also count subjects as Hosoya (2024) does, by the sign of the correlation between squared distance and
        the mean dissimilarity at each distance (`n_rising_hosoya`, `n_falling_hosoya`).
    max_bins : int
        With more distinct distances than this, the curve pools them into bins of about equal size.
    n_permutations : int
        Permutations of the conditions. With 0, what depends on them is NaN.
    n_bootstraps : int
        Bootstraps of the conditions. With 0, what depends on them is NaN.
    seed : int
        Fixes the random draws.

    Returns
    -------
    DistanceCodeResult
        A row per reference. `n_rising` and `n_falling` count the subjects above and below their null mean.

    See Also
    --------
    rsa : Test any model RDM.
    geometry : Whether the code is a map, which a rising dissimilarity does not show.

    Notes
    -----
    The null and the columns are those of `rsa`. One subject gets a Mantel test, which permutes the items.

    References
    ----------
    Kriegeskorte et al. (2008); Hosoya (2024).

    Examples
    --------
    >>> import cogmap
    >>> positions = cogmap.simulate.lattice(3, 3)
    >>> units = cogmap.simulate.distance_population(positions, noise=0.5, n_subjects=6)
    >>> rdms = [cogmap.compute_rdm(X, metric="euclidean") for X in units]
    >>> cogmap.distance_code(rdms, positions).table["n_rising"].item()
    6
    """
    options = RSAOptions(method, n_permutations, n_bootstraps, seed)
    check_option(metric, "metric", ("euclidean", "sqeuclidean", "cityblock"))
    max_bins = as_count(max_bins, "max_bins", minimum=2)
    subjects = as_rdms(data, "data")
    orders = {"data" if len(subjects) == 1 else f"data[{key!r}]": rdm.labels for key, rdm in subjects.items()}
    n_items = next(iter(subjects.values())).n_conditions
    if _is_per_subject(reference, n_items):
        each = zip(one_each(reference, "reference", len(subjects)), orders.items(), strict=True)
        references = [as_references(own, metric, n_items, dict([order])) for own, order in each]
    else:
        references = [as_references(reference, metric, n_items, orders)]
    study = align(subjects, references, arguments=("data", "reference"))
    study = replace(study, names=study.names.rename("reference"))

    evaluation = evaluate(study, options, bootstrap=not study.is_group, ceilings=False)
    excess = evaluation.observed.estimates - evaluation.observed.null_means
    counts = _count_signs(excess, "")
    if hosoya_count:
        counts |= _count_signs(np.vstack([_hosoya_trends(part) for part in study.parts]), "_hosoya")
    curve, subject_curves = _curves(study, options, max_bins)

    rivals = None
    if regression and len(study.models) > 1:
        linear = "spearman" if METHODS[method].ranked else "pearson"
        if reason := why_not_separable(study, METHODS[linear]):
            warn(f"{reason}, and .regression is None. Leave one out, or pass regression=False.")
        else:
            rivals = regress(study, replace(options, method=linear))
    switches = {"regression": bool(regression), "hosoya_count": bool(hosoya_count)}
    return DistanceCodeResult(
        table=evaluation.table.assign(**counts),
        settings=options.settings(study, evaluation.adjustment)
        | {"metric": metric, "max_bins": max_bins, **switches},
        subject_estimates=pd.DataFrame(evaluation.observed.estimates, study.subjects, study.names),
        curve=curve,
        subject_curves=subject_curves,
        regression=None if rivals is None else rivals.table,
        subject_coefficients=None if rivals is None else rivals.subject_estimates,
        confounds=confounds_of(evaluation.table, *([] if rivals is None else [rivals.table])),
    )


def _is_per_subject(reference: Any, n_items: int) -> bool:
    if not isinstance(reference, list | tuple) or not reference:
        return False
    first = reference[0]
    if isinstance(first, Mapping | RDM) or is_graph(first) or is_group(reference):
        return True
    # Places on a line for each subject, unless the list can be read as a row for each item.
    return len(reference) != n_items and np.shape(first) == (n_items,)


def as_references(reference: Any, metric: str, n_items: int, orders: dict[str, Any]) -> dict[Any, RDM]:
    """The distances of one reference, or of a dict of them. `orders` has each subject's labels, or None."""
    if not isinstance(reference, Mapping) or is_graph(reference):
        return {"distance": _as_distances(reference, "reference", metric, n_items, orders)}
    if not reference:
        raise InputError("reference is empty. Pass item positions or an RDM of distances.")
    return {k: _as_distances(v, f"reference[{k!r}]", metric, n_items, orders) for k, v in reference.items()}


def _as_distances(reference: Any, name: str, metric: str, n_items: int, orders: dict[str, Any]) -> RDM:
    if isinstance(reference, RDM) or is_rsatoolbox(reference):
        return as_rdm(reference, name)
    if is_graph(reference):
        return RDM.from_graph(reference)
    positions = as_floats(reference, name, ndim=(1, 2))
    square = positions.ndim == 2 and len(positions) == positions.shape[1]
    if square and np.allclose(positions, positions.T) and np.allclose(np.diag(positions), 0, atol=1e-6):
        raise InputError(
            f"{name} looks like a distance matrix, but a bare array is read as positions. Pass RDM(matrix) "
            f"for distances, or RDM.from_graph(matrix) for an adjacency matrix."
        )
    if len(positions) != n_items:
        raise InputError(
            f"{name} has {len(positions)} positions, but data has {n_items} conditions. Pass one position "
            f"per condition, or RDM(distances)."
        )
    distances = compute_rdm(positions.reshape(n_items, -1), metric=metric).vector
    if to_numpy(reference, name).dtype == np.float32:
        distances = merge_ties(distances, _SAME_DISTANCE)
    own = index_labels(reference, next(iter(orders.values())))
    if own is None:
        for subject, labels in orders.items():
            match_labels(labels, None, (subject, name))
    return RDM(distances, own)


def _count_signs(trends: np.ndarray, suffix: str) -> dict[str, np.ndarray]:
    return {
        f"n_rising{suffix}": (trends > 1e-12).sum(axis=0),
        f"n_falling{suffix}": (trends < -1e-12).sum(axis=0),
    }


def _hosoya_trends(study: AlignedRDMs) -> np.ndarray:
    """Subjects x references: the correlation of per-distance means with squared distance."""
    data, trends = study.data[:, study.shared], []
    for distances in study.models[:, study.shared]:
        levels = tie_codes(distances, _SAME_DISTANCE)
        sizes = np.bincount(levels)
        means = np.array([np.bincount(levels, row) / sizes for row in (distances**2, *data)])
        means -= means.mean(axis=1, keepdims=True)
        means /= np.sqrt(np.maximum(dot(means, means), np.finfo(float).tiny))[:, None]
        trends.append(means[1:] @ means[0])
    return np.transpose(trends)


def _bins(distances: np.ndarray, max_bins: int) -> np.ndarray:
    levels = tie_codes(distances, _SAME_DISTANCE)
    if levels.max() < max_bins:
        return levels
    sizes = np.bincount(levels)
    bin_of_level = (np.cumsum(sizes) - sizes) * max_bins // len(levels)
    return np.unique(bin_of_level, return_inverse=True)[1][levels]


def _curves(study: AlignedRDMs, options: RSAOptions, max_bins: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    curves, subject_curves = [], []
    data = study.data[:, study.shared]
    for distances in np.stack([part.models[:, study.shared] for part in study.parts], axis=1):
        # Parts x pairs. The bins are the same for all subjects.
        bins = _bins(distances.ravel(), max_bins).reshape(distances.shape)
        sizes = np.bincount(bins.ravel())
        centres = np.bincount(bins.ravel(), distances.ravel()) / sizes
        with np.errstate(invalid="ignore"):
            each_own = zip(np.broadcast_to(bins, data.shape), data, strict=True)
            means = np.array(
                [np.bincount(b, row, len(sizes)) / np.bincount(b, None, len(sizes)) for b, row in each_own]
            )
        index = pd.Index(centres.round(12) if centres.max() > 0.01 else centres, name="distance")
        if study.is_group or not options.n_bootstraps:
            columns = _across_subjects(means)
        else:
            draws = _bootstrap_curve(study, options, bins[0])
            # A rare distance is absent from many draws, so each bin has its own usable ones.
            each = [
                bootstrap_interval(means[:, [i]], draws[..., [i]], study.n_conditions, np.inf)
                for i in range(len(sizes))
            ]
            columns = {key: np.concatenate([one[key] for one in each]) for key in each[0]}
            for bound in ("ci_low", "ci_high"):  # one pair has no spread to resample
                columns[bound][sizes < 2] = np.nan
        if study.data[:, study.shared].min() >= 0:
            columns["ci_low"] = np.maximum(columns["ci_low"], 0)
        curves.append(pd.DataFrame(columns | {"n_pairs": -(-sizes // len(bins))}, index))
        subject_curves.append(pd.DataFrame(means.T, index, study.subjects))
    return stack_tables(curves, study.names), stack_tables(subject_curves, study.names)


def _across_subjects(means: np.ndarray) -> dict[str, np.ndarray]:
    """A subject with positions of their own may have no pair in a bin."""
    n = np.count_nonzero(~np.isnan(means), axis=0)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(means, axis=0) / n
        return interval(mean, np.sqrt(np.nansum((means - mean) ** 2, axis=0) / (n * (n - 1))), n - 1)


def _bootstrap_curve(study: AlignedRDMs, options: RSAOptions, bins: np.ndarray) -> np.ndarray:
    """Draws x 1 x bins."""

    def bin_means(data: np.ndarray, numbers: np.ndarray, _: np.ndarray, sample: PairSample) -> np.ndarray:
        member = (np.arange(bins.max() + 1) == numbers[0].T).astype(np.float64)
        return ((data[:, 0] * sample.weights) @ member / (sample.weights @ member))[:, None]

    numbers = np.full((1, len(study.shared)), np.nan)
    numbers[0, study.shared] = bins
    binned, rng = replace(study, models=numbers), options.bootstrap_generator()
    return bootstrap_conditions(binned, Method(centred=False), bin_means, options.n_bootstraps, rng)
