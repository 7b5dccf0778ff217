"""The grid code of item pairs: Hosoya 2024, appendix C.1, with a null of shuffled positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogmap._checks._arguments import as_columns, as_draw_count, as_floats, as_generator, safe_scale
from cogmap._checks._errors import InputError
from cogmap._checks._groups import is_group, per_subject, subject_index
from cogmap._checks._labels import index_labels, match_labels
from cogmap._checks._unit_columns import refuse_label_columns
from cogmap._grid._angles import as_symmetries, bin_table, mean_of_present, to_phase
from cogmap._grid._pair_modulation import Modulation, Pairs, modulations
from cogmap._inference._effects import Null, draws_phrase, effect_columns, methods_sentence
from cogmap._inference._orders import null_orders
from cogmap._output._result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PairGridResult(Result):
    """The result of `pair_grid_code`.

    Attributes
    ----------
    subject_estimates, subject_null_means, phase : DataFrame, subjects x symmetries
        The phase is in degrees.
    bins : DataFrame
        A row per subject, even symmetry and bin: `angle` (degrees from the phase), `aligned`, the mean
        `signal` and its `null_mean` under shuffled positions.
    null : ndarray, shuffles x symmetries
        The group's mean effect.
    """

    subject_estimates: pd.DataFrame
    subject_null_means: pd.DataFrame
    phase: pd.DataFrame
    bins: pd.DataFrame
    null: np.ndarray

    title: ClassVar[str] = "Grid code of item pairs"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each symmetry's effect with its 95% interval, beside its mean under shuffled positions.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
        """
        from cogmap.plot._grid import plot_symmetries

        return plot_symmetries(self.table, "Aligned minus misaligned (z)", ax)

    def plot_bins(self, ax: "Axes | None" = None, *, symmetry: int = 6) -> "Axes":
        """The signal by direction, with its SEM over subjects and its mean under shuffled positions.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.
        symmetry : int
            One of the symmetries that were tested.

        Returns
        -------
        Axes
        """
        from cogmap.plot._grid import plot_bins

        return plot_bins(self, symmetry, "Direction minus phase (deg)", "Pair signal (z)", ax)

    def _method(self) -> str:
        draws = draws_phrase(self.settings, "items' positions", within_runs=False)
        return (
            f"Each pair of items was given the mean of its z-scored states, and the signal in directions "
            f"aligned with the fitted phase was compared with that in the others [@hosoya2024], for "
            f"symmetries {', '.join(map(str, self.table.index))}. The null repeated the whole procedure. "
            f"{methods_sentence(self.table, len(self.subject_estimates), draws)}"
        )


def pair_grid_code(
    X_fit: ArrayLike | Sequence[ArrayLike],
    X_test: ArrayLike | Sequence[ArrayLike],
    positions: ArrayLike | Sequence[ArrayLike],
    *,
    symmetries: int | Sequence[int] = (4, 5, 6, 7, 8),
    n_permutations: int = 1000,
    seed: int = 0,
) -> PairGridResult:
    """Test Hosoya's k-fold modulation of pair signals against the same procedure on shuffled positions.

    A pair's signal is the mean of its two items' states. The phase is the circular mean of the units' phases.

    Parameters
    ----------
    X_fit, X_test : array of shape (items, units), or a list with one per subject
        The states that give the phase, and those that give the effect. Each is z-scored with one mean and SD
        for all subjects, so put subjects on one scale.
    positions : array of shape (items, 2), or a list with one per subject
        A table is matched to labelled states by its index. Two names of a DataArray's coordinates also serve.
    symmetries : int or sequence of int
        A pair's signal is the same in both directions, so odd symmetries are zero, with p = 1.
    n_permutations : int
        Shuffles of the positions. Each serves both sets and all subjects.
    seed : int
        Fixes the random draws.

    Returns
    -------
    PairGridResult
        A row per symmetry. `estimate` is the mean of the aligned direction bins minus that of the others.

    See Also
    --------
    identify_code : Which code the items' states hold.
    grid_code : For trials with a direction.

    Notes
    -----
    The procedure gives a positive effect on noise, so compare `estimate` with `null_mean`, never with zero.
    The null is that the items' positions are exchangeable: exceeding it does not show hexagonal fields.

    With one subject, `p` is the shuffles' `p_fixed`, `n` counts items, and the interval holds the effects
    that the shuffles would accept. With several, `p_subjects` is the t test of
    each one's excess over its own null mean, and `p` is the larger of the two.

    References
    ----------
    Hosoya (2024), appendix C.1.

    Examples
    --------
    >>> import cogmap
    >>> noise = cogmap.simulate.noise_population(16, n_subjects=50)
    >>> result = cogmap.pair_grid_code(noise, noise, cogmap.simulate.lattice(), n_permutations=99)
    >>> bool(result.table.loc[6, "estimate"] > 0), bool(result.table.loc[6, "p"] < 0.05)
    (True, False)
    """
    subjects, names = _read_subjects(X_fit, X_test, positions)
    symmetries = as_symmetries(symmetries)
    n_permutations = as_draw_count(n_permutations, "n_permutations")
    even = [k for k in symmetries if k % 2 == 0]
    batches = []
    # Neighbours in the list with one design are analysed together, which is much faster.
    for _, alike in groupby(subjects, lambda one: (one.fit.shape, one.positions.tobytes())):
        fit, test, places = map(np.array, zip(*alike, strict=True))
        pairs, n_items = Pairs(places[0]), fit.shape[1]
        shuffles = null_orders(np.zeros(n_items), "shuffle", n_permutations, as_generator(seed))
        batches.append(modulations(fit, test, pairs, even, np.vstack([np.arange(n_items), shuffles])))

    effects = np.zeros((len(symmetries), len(subjects), n_permutations + 1))
    phase = np.full((len(subjects), len(symmetries)), np.nan)
    bins = []
    for k, parts in zip(even, zip(*batches, strict=True), strict=True):
        found, column = Modulation(*map(np.concatenate, zip(*parts, strict=True))), symmetries.index(k)
        effects[column] = found.effects
        phase[:, column] = to_phase(found.resultant, k, "deg")
        signal, null_mean = np.tile(found.curve, 2), np.tile(found.null_curve, 2)
        bins.append(bin_table(names, k, "deg", signal=signal, null_mean=null_mean))

    estimates, nulls = effects[..., 0].T, effects[..., 1:].transpose(1, 2, 0)
    null_means, index = mean_of_present(nulls, axis=1), pd.Index(symmetries, name="symmetry")
    return PairGridResult(
        table=_table(estimates, Null.of_subjects(nulls, null_means), n_items, index),
        settings={"symmetries": symmetries, "n_permutations": n_permutations, "seed": seed},
        subject_estimates=pd.DataFrame(estimates, names, index),
        subject_null_means=pd.DataFrame(null_means, names, index),
        phase=pd.DataFrame(phase, names, index),
        bins=pd.concat(bins, ignore_index=True) if bins else pd.DataFrame({"symmetry": []}),
        null=nulls.mean(axis=0),
    )


def _table(estimates: np.ndarray, null: Null, n_items: int, index: pd.Index) -> pd.DataFrame:
    columns = effect_columns(estimates, null, observations=(n_items, "items"), confirmed_at=0)
    table, is_odd = pd.DataFrame(columns, index), index.to_numpy() % 2 == 1
    if len(estimates) == 1:
        table["p_fixed"] = table["p"]
    elif len(null.draws):
        table.loc[is_odd, "p_subjects"] = 1.0
    return table.assign(note=np.where(is_odd, "zero by construction", ""))


class _SubjectStates(NamedTuple):
    fit: np.ndarray  # items x units
    test: np.ndarray
    positions: np.ndarray  # items x 2


def _read_subjects(X_fit: Any, X_test: Any, positions: Any) -> tuple[list[_SubjectStates], pd.Index]:
    """Each subject's z-scored states and positions, in the order of its items in `X_test`, and the names."""
    fits, tests = (
        list(X) if is_group(X) or as_floats(X, name, ndim=(2, 3)).ndim == 3 else [X]
        for X, name in ((X_fit, "X_fit"), (X_test, "X_test"))
    )
    fit, test = _z_scored(fits, "X_fit"), _z_scored(tests, "X_test")
    if [own.shape for own in fit] != [own.shape for own in test]:
        raise InputError(
            f"X_fit has {len(fit)} subject(s) of shape {fit[0].shape}, and X_test {len(test)} of shape "
            f"{test[0].shape}. Pass the same subjects, items and units in both."
        )
    subjects = []
    for i, places in enumerate(per_subject(positions, "positions", len(tests), ndim=2)):
        rows = match_labels(index_labels(tests[i]), index_labels(fits[i]), ("X_test", "X_fit"))
        subjects.append(_SubjectStates(fit[i][rows], test[i], _as_positions(places, len(test[i]), tests[i])))
    is_named = hasattr(X_test, "coords") and np.ndim(X_test) == 3 and X_test.dims[0] in X_test.coords
    return subjects, subject_index(X_test.coords[X_test.dims[0]].values if is_named else range(len(tests)))


def _z_scored(subjects: list[Any], name: str) -> list[np.ndarray]:
    """Each subject's items x units, with one mean and SD for all."""
    for own in subjects:
        refuse_label_columns(own, name)
    states = [as_floats(own, name, ndim=2) for own in subjects]
    values = np.concatenate([own.ravel() for own in states])
    if np.ptp(values) == 0:
        raise InputError(f"{name} is constant ({values[0]}), so it cannot be z-scored.")
    scale = safe_scale(values)
    mean, sd = np.mean(values / scale), np.std(values / scale)
    return [(own / scale - mean) / sd for own in states]


def _as_positions(positions: Any, n_items: int, X: Any) -> np.ndarray:
    is_named = isinstance(positions, list | tuple) and all(isinstance(v, str) for v in positions)
    points = as_columns(positions, "positions", X if is_named else None)
    if points.shape != (n_items, 2):
        raise InputError(
            f"positions must be items x 2, here ({n_items}, 2); got shape {points.shape}. The states must be "
            f"items x units, or a list of those."
        )
    if n_items < 3:
        raise InputError(f"positions has {n_items} item(s), too few to give a phase. Pass at least 3.")
    if is_named:
        return points
    labels = index_labels(X)
    return points[match_labels(labels, index_labels(positions, labels), ("X_test", "positions"))]
