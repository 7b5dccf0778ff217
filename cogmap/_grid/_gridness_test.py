"""The test of gridness, against activity that is shifted along the path and against random fields."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import fft, sparse

from cogmap._checks._arguments import (
    Labels,
    as_draw_count,
    as_generator,
    as_labels,
    check_option,
    factorize,
)
from cogmap._checks._groups import of_subject, per_subject
from cogmap._grid._angles import mean_of_present
from cogmap._grid._cell_measures import find_modules, measure_cells
from cogmap._grid._gridness import Scorer, warn_of_undefined
from cogmap._grid._gridness_result import GridnessResult
from cogmap._grid._rate_maps import Arena, read_arenas
from cogmap._inference._effects import Null, against_all, confounds_of, effect_columns, withhold
from cogmap._inference._orders import FEWEST_ORDERS, PERMUTATIONS, count_shifts, null_orders
from cogmap._inference._p_values import ALPHA, permutation_p
from cogmap._output._progress import late_progress

_NULLS = "shifts", "fields"
_RANGE = -2.0, 2.0
_FEW_SHIFTS = (
    "The path has too few distinct shifts within its runs to test with. Join the runs, or, if neighbouring "
    'observations are independent, pass permutation="shuffle".'
)


def gridness_test(
    positions: ArrayLike | Sequence[ArrayLike],
    activity: ArrayLike | Sequence[ArrayLike],
    *,
    bins: int | Sequence[int] = 40,
    smoothing: float = 1.5,
    extent: Sequence[float] | None = None,
    method: str = "min_max",
    ring: Sequence[int] | None = None,
    unstretch: bool = True,
    runs: Labels | None = None,
    permutation: str = "shift",
    n_permutations: int = 1000,
    seed: int = 0,
    progress: bool = True,
) -> GridnessResult:
    """Test whether each unit's fields lie on a hexagonal lattice.

    Parameters
    ----------
    positions : array of shape (observations, 2), or a list with one per subject
        The path. Samples whose position is NaN are left out and counted, and keep their place in time.
    activity : array of shape (observations,) or (observations, units), or a list with one per subject
        Spike counts, rates or activations. Subjects who share one path each need observations x units.
    bins : int or (int, int)
        The number along each side.
    smoothing : float
        The SD of a Gaussian, in bins. Summed activity and occupancy are each smoothed, and then divided.
    extent : (x_min, x_max, y_min, y_max), optional
        Observations outside it are left out. It must give square bins. By default it holds all positions,
        and those that lie far from the rest, as a tracker's errors do, are refused.
    method, ring, unstretch
        The score, as in `gridness`. Every null map is scored in the same way.
    runs : array of shape (observations,), or a list with one per subject, optional
        Shifts stay within them.
    permutation : {"shift", "shuffle"}
        How the activity is moved along the path. All units move together.
    n_permutations : int
        Draws of each null.
    seed : int
        Fixes the random draws.
    progress : bool
        Show progress once the work has taken 5 s.

    Returns
    -------
    GridnessResult
        A row per unit, or per subject and unit. `threshold` is the score that it must pass, and `p_corrected`
        controls the family-wise error over all rows. `n` counts observations, and the interval holds the
        scores that either null would accept. A flat map has NaN gridness and p = 1.

        `plain_gridness` has no stretch undone. `spacing` (in the positions' units), `orientation` (0 to 60
        degrees from x), `ellipticity` and `ellipse_angle` describe the six nearest peaks, and are NaN where
        those form no hexagon. `spatial_information` is in bits per spike, and NaN if the map has negative
        values. `module` is a row of the result's `modules`.

    See Also
    --------
    rate_map, gridness : The maps and scores alone.
    identify_code : For one state per place.

    Notes
    -----
    `p` is the larger of two. The null of `p_shifts` is that activity is unrelated to position. That of
    `p_fields` is that the map has fields of these sizes, at random places.

    References
    ----------
    Sargolini et al. (2006).

    Examples
    --------
    >>> import cogmap
    >>> path, _ = cogmap.simulate.random_walk(3000, speed=0.05)
    >>> cell = cogmap.simulate.grid_population(path, 1, spacing=0.3)
    >>> cogmap.gridness_test(path, cell, bins=20, smoothing=1, n_permutations=19).table["p"].item()
    0.05
    """
    arenas = read_arenas(positions, activity, bins, smoothing, extent)
    scorer, n_subjects = Scorer(arenas[0].shape, method, ring, unstretch), len(arenas)
    check_option(permutation, "permutation", PERMUTATIONS)
    n_permutations, run_codes = as_draw_count(n_permutations, "n_permutations"), []
    for i, (arena, own) in enumerate(zip(arenas, per_subject(runs, "runs", n_subjects), strict=True)):
        name, n = f"runs{of_subject(i, n_subjects)}", len(arena.cells)
        run_codes.append(factorize(np.zeros(n) if own is None else as_labels(own, name, n, arena.given))[0])
    with late_progress("Gridness", show=progress) as advance:
        subjects = [
            _score(arena, scorer, codes, permutation, n_permutations, seed, lambda x: advance(x / n_subjects))
            for arena, codes in zip(arenas, run_codes, strict=True)
        ]
    scores = np.concatenate([own.scores for own in subjects])
    warn_of_undefined(scores)
    nulls, n_units = np.concatenate([own.nulls for own in subjects], axis=2), [len(s.maps) for s in subjects]
    n_samples = np.repeat([np.count_nonzero(arena.cells < arena.outside) for arena in arenas], n_units)
    table = _unit_table(scores, nulls, n_samples).rename_axis("unit")
    if n_subjects > 1:
        units = [(subject, unit) for subject, n in enumerate(n_units) for unit in range(n)]
        table.index = pd.MultiIndex.from_tuples(units, names=["subject", "unit"])
    is_short = [
        permutation == "shift" and n_permutations > 0 and count_shifts(arena.cells, codes) < FEWEST_ORDERS
        for arena, codes in zip(arenas, run_codes, strict=True)
    ]
    table = withhold(table, _FEW_SHIFTS, np.repeat(is_short, n_units))
    plain = Scorer(arenas[0].shape, method, ring)
    is_grid = np.split(table["p"].to_numpy() <= ALPHA, np.cumsum(n_units)[:-1])
    described = []
    for arena, own, passes in zip(arenas, subjects, is_grid, strict=True):
        cells = measure_cells(arena, own.maps, plain)
        cells.insert(0, "plain_gridness", plain.score(own.maps))
        described.append(cells.assign(module=find_modules(cells, passes)))
    table = table.join(pd.concat(described).set_axis(table.index))
    population = withhold(_population_table(subjects), _FEW_SHIFTS, any(is_short))
    settings = {
        "bins": arenas[0].shape,
        "smoothing": smoothing,
        "extent": [arena.extent for arena in arenas] if n_subjects > 1 else arenas[0].extent,
        "method": method,
        "ring": scorer.ring,
        "unstretch": scorer.unstretch,
        "n_lost": sum(int(arena.is_lost.sum()) for arena in arenas),
        "n_beyond_extent": sum(arena.n_beyond_extent for arena in arenas),
        "permutation": permutation,
        "n_permutations": n_permutations,
        "seed": seed,
    }
    defined = nulls[0][~np.isnan(nulls[0])]
    return GridnessResult(
        table=table.assign(threshold=table["threshold"].where(table["withheld"] == "")),
        settings=settings,
        confounds=confounds_of(table),
        rate_maps=np.concatenate([own.maps for own in subjects]),
        null=nulls[0],
        threshold=float(np.quantile(defined, 0.95)) if defined.size and not any(is_short) else np.nan,
        p_population=float(population["p"].item()),
        population=population,
    )


class _Scores(NamedTuple):
    maps: np.ndarray
    scores: np.ndarray
    nulls: np.ndarray  # (shifts, fields) x draws x units


def _score(
    arena: Arena,
    scorer: Scorer,
    run_codes: np.ndarray,
    permutation: str,
    n_draws: int,
    seed: int,
    advance: Callable[[float], None],
) -> _Scores:
    """Every subject gets the same draws, since subjects on one path can share its chance patterns."""
    maps, rng = arena.maps(arena.cells), as_generator(seed)
    nulls, size = np.empty((2, n_draws, len(maps))), max(1, scorer.block // len(maps))
    fields, field_rng = _FieldNull(maps), rng.spawn(1)[0]
    for start in range(0, n_draws, size):
        orders = null_orders(run_codes, permutation, min(size, n_draws - start), rng)
        shifted = np.concatenate([arena.maps(arena.cells[order]) for order in orders])
        for null, drawn in zip(nulls, (shifted, fields.draw(len(orders), field_rng)), strict=True):
            null[start : start + size] = scorer.score(drawn).reshape(-1, len(maps))
        advance(len(orders) / n_draws)
    return _Scores(maps, scorer.score(maps), nulls)


def _nan_as_lowest(scores: np.ndarray) -> np.ndarray:
    """Give undefined scores the lowest possible value."""
    return np.nan_to_num(scores, nan=_RANGE[0])


def _unit_table(scores: np.ndarray, nulls: np.ndarray, n_samples: np.ndarray) -> pd.DataFrame:
    ranked, tests = _nan_as_lowest(scores), {}
    for name, draws in zip(_NULLS, nulls, strict=True):
        mean = mean_of_present(draws, axis=0)
        null = Null(
            np.where(np.isnan(draws), mean, draws), mean, p=permutation_p(ranked, _nan_as_lowest(draws))
        )
        tests[name] = effect_columns(
            scores[None], null, observations=(n_samples, "observations"), limits=_RANGE
        )
    thresholds = np.quantile(_nan_as_lowest(nulls), 0.95, axis=1).max(axis=0) if nulls.size else np.nan
    return pd.DataFrame(against_all(tests)).assign(
        threshold=np.where(np.isnan(scores), np.nan, thresholds),
        p_corrected=np.maximum(
            *(permutation_p(ranked, x.max(axis=1, keepdims=True)) for x in _nan_as_lowest(nulls))
        ),
    )


def _population_table(subjects: list[_Scores]) -> pd.DataFrame:
    """The mean over each subject's units that have a score. Subjects with none are left out."""
    scored = [(own, live) for own in subjects if (live := ~np.isnan(own.scores)).any()]
    n_units = sum(int(live.sum()) for _, live in scored)
    scored = scored or [(subjects[0], np.ones(len(subjects[0].scores), dtype=bool))]
    means = np.array([[own.scores[live].mean()] for own, live in scored])
    nulls = np.array(
        [_nan_as_lowest(own.nulls[..., live]).mean(axis=2, keepdims=True) for own, live in scored]
    )
    tests = {
        name: effect_columns(
            means,
            Null.of_subjects(draws, mean_of_present(draws, axis=1)),
            observations=(n_units, "units"),
            limits=_RANGE,
        )
        for name, draws in zip(_NULLS, nulls.swapaxes(0, 1), strict=True)
    }
    return pd.DataFrame(against_all(tests), ["mean gridness"])


class _FieldNull:
    """Random maps whose fields are as large as those of real maps, and lie on no lattice.

    Each keeps its power at each spatial frequency, spread over all directions at random.
    """

    def __init__(self, maps: np.ndarray) -> None:
        """`maps` is units x bins x bins, with NaN where unvisited."""
        self._unvisited = np.isnan(maps[0])
        # Twice the size, so that opposite walls are not neighbours.
        self._size = fft.next_fast_len(2 * max(maps.shape[1:]), real=True)
        centred = np.nan_to_num(maps - np.nanmean(maps, axis=(1, 2), keepdims=True))
        centred /= np.maximum(np.abs(centred).max(axis=(1, 2), keepdims=True), 1e-300)
        power = np.abs(fft.rfft2(centred, (self._size, self._size))) ** 2
        frequency = np.hypot(fft.fftfreq(self._size)[:, None], fft.rfftfreq(self._size))
        rings = np.rint(frequency * self._size).astype(np.intp).ravel()
        means = sparse.csr_array((1 / np.bincount(rings)[rings], (rings, np.arange(rings.size))))
        self._amplitudes = np.sqrt((means @ power.reshape(len(maps), -1).T)[rings].T).reshape(power.shape)

    def draw(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """(Draws * units) x bins x bins. All units share a draw's phases, as copies of one unit would."""
        noise = fft.rfft2(rng.standard_normal((n_draws, 1, self._size, self._size)))
        n_x, n_y = self._unvisited.shape
        maps = fft.irfft2(noise * self._amplitudes, (self._size, self._size))[..., :n_x, :n_y]
        return np.where(self._unvisited, np.nan, maps).reshape(-1, n_x, n_y)
