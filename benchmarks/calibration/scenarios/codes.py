"""Which code it is.

Items lie on a 4 x 4 lattice unless a row gives places in a unit box. A subject has 20 units unless a row says
otherwise, with noise at half the signal's SD, and a group has 8 subjects. In the box there are 30 units
and no noise. A "trained network" is one layer and domain of `grid-h500` or `grid-h50`, seeds 0 to 3, with its
positions shuffled anew in each study. Slow noise is an AR(1) process of 0.9. A study counts under "names a
code" if any family but `noise` has a small p. In the rows of the hexagonal part, some of 20 standardised
units are replaced by grid cells of spacing 2.5; where none is, a group has 4 subjects.
[codes.md](codes.md#what-comes-out-on-known-codes) has the confusion matrix.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import numpy as np
import pandas as pd

import cogmap
from benchmarks.calibration import Scenario, covering
from benchmarks.calibration.scenarios.geometry import (
    DRIFT,
    GROUP,
    NETWORK,
    ONE,
    POSITIONS,
    SHARED,
    population,
    repeating_drift,
)
from cogmap import simulate

Kind = Literal["null", "strong", "power"]
N_SUBJECTS = {ONE: 1, GROUP: 8}
_SAYS_GRID, _PART = "`identify_code` says hexagonal", "`identify_code`, hexagonal part"


@cache
def code(name: str, seed: int) -> str:
    return cogmap.identify_code(population(name, seed), POSITIONS, seed=seed).code


def _lattice_row(name: str, kind: Kind) -> Scenario:
    return Scenario(_SAYS_GRID, ONE, name, lambda seed: float(code(name, seed) != "hexagonal"), kind, name)


def _hexagonal_score(seed: int, *, design: str) -> pd.Series:
    X = population("hexagonal, spacing 2.5", seed, N_SUBJECTS[design])
    return cogmap.identify_code(X, POSITIONS, seed=seed).table.loc["hexagonal"]


def _rectified(places: np.ndarray, seed: int, pattern: str, spacings: tuple[float, ...]) -> np.ndarray:
    make = partial(simulate.grid_population, places, 30 // len(spacings), pattern=pattern)
    return np.hstack([make(spacing=each, seed=seed + i) for i, each in enumerate(spacings)]).clip(0)


_GRID, _MODULES = "rectified grid cells, spacing 0.35", "three modules, spacings 0.25 to 0.5"
IN_A_BOX: dict[str, Callable[..., np.ndarray]] = {
    _GRID: partial(_rectified, pattern="hexagonal", spacings=(0.35,)),
    _MODULES: partial(_rectified, pattern="hexagonal", spacings=(0.25, 0.35, 0.5)),
    "rectified square grid": partial(_rectified, pattern="square", spacings=(0.35,)),
    "rectified stripes": partial(_rectified, pattern="stripe", spacings=(0.35,)),
    "three sets of stripes": partial(_rectified, pattern="stripe", spacings=(0.35,) * 3),
    "place, width 0.1": partial(simulate.place_population, n_units=30, width=0.1),
    "place, width 0.25": partial(simulate.place_population, n_units=30, width=0.25),
    "noise": lambda places, seed: simulate.noise_population(len(places), 30, seed=seed),
    "rank 8, random": lambda places, seed: simulate.low_rank_population(len(places), 30, rank=8, seed=seed),
}
_RANDOM_PLACES = np.random.default_rng(0).uniform(size=(150, 2))
PLACES = {f"{n} random places": _RANDOM_PLACES[:n] for n in (25, 50, 150)}
PLACES["20 x 20 bins"] = (np.indices((20, 20)).reshape(2, -1).T + 0.5) / 20


def _box_row(design: str, name: str, kind: Kind) -> Scenario:
    def study(seed: int) -> float:
        X = IN_A_BOX[name](PLACES[design], seed=seed)
        return float(cogmap.identify_code(X, PLACES[design], seed=seed).code != "hexagonal")

    return Scenario(_SAYS_GRID, design, name, study, kind)


_RASTER = np.arange(16)
# Each trial's item, and the noise's autocorrelation.
_SESSIONS = {
    "raster order, slow noise": (_RASTER.repeat(4), 0.9),
    "raster order four times, slow noise": (np.tile(_RASTER, 4), 0.9),
    "blocks in a random order, slow noise": (np.random.default_rng(0).permutation(16).repeat(4), 0.9),
    "counts of 2:3:4": (_RASTER.repeat(np.array([2, 3, 3, 4]).repeat(4)), 0.0),
    "counts of 4:12": (_RASTER.repeat(np.array([4, 12]).repeat(8)), 0.0),
}


def _session(seed: int, design: str, name: str, rows: str, code: str | None) -> cogmap.CodeResult:
    (items, rho), n = _SESSIONS[name], N_SUBJECTS[design]
    signal = population(code, seed, n) if code else np.zeros((n, 16, 20))
    trials = simulate.add_noise(signal[:, items], 0.7, autocorrelation=rho, seed=seed + 1)
    if rows == "trials":
        order = np.arange(len(items)) if rho else np.random.default_rng(seed).permutation(len(items))
        return cogmap.identify_code(list(trials[:, order]), POSITIONS, items=items[order], seed=seed)
    means = np.stack([trials[:, items == item].mean(axis=1) for item in _RASTER], axis=1)
    return cogmap.identify_code(means, POSITIONS, seed=seed)


def _session_row(design: str, name: str, rows: str) -> Scenario:
    def study(seed: int) -> float:
        return _session(seed, design, name, rows, None).table["p"].drop("noise").min()

    return Scenario("`identify_code` names a code", f"{design}, {rows}", name, study)


def _names_a_drift(seed: int) -> float:
    study = repeating_drift(N_SUBJECTS[GROUP], np.random.default_rng(seed))
    return (
        cogmap.identify_code(list(study.pop("layers")[DRIFT]), **study, seed=seed)
        .table["p"]
        .drop("noise")
        .min()
    )


def _shared_row(noise: float) -> Scenario:
    def study(seed: int) -> float:
        pattern = np.tile(simulate.noise_population(16, 20, seed=seed), (N_SUBJECTS[GROUP], 1, 1))
        table = cogmap.identify_code(
            simulate.add_noise(pattern, noise, seed=seed), POSITIONS, seed=seed
        ).table
        return table["p"].drop(["noise", "unstructured"]).min()

    return Scenario(
        "`identify_code` names a code", GROUP, f"the same random units, noise of SD {noise}", study
    )


def _sound_row(name: str, rows: str, code: str, family: str) -> Scenario:
    def study(seed: int) -> float:
        return float(_session(seed, GROUP, name, rows, code).code != family)

    return Scenario(f"`identify_code` says {family}", f"{GROUP}, {rows}", f"{code}; {name}", study, "strong")


_NOISE_SD = 0.5
_MAP, _RANKS, _PLACE, _RANDOM = "perfect map", "one-hot row and column", "place, width 2", "rank 3, random"


@cache
def _part(name: str, n_replaced: int, seed: int) -> dict[str, pd.Series]:
    """The hexagonal part of a group, and of its first subject."""
    X = population(name, seed, 8 if n_replaced else 4).copy()
    cells = simulate.grid_population(POSITIONS, spacing=2.5, n_subjects=len(X), seed=seed + 1)
    cells = simulate.add_noise(cells / cells.std(axis=1, keepdims=True), _NOISE_SD, seed=seed + 1)
    X[..., :n_replaced] = cells[..., :n_replaced]
    result = cogmap.identify_code(X, POSITIONS, hexagonal_part=True, seed=seed)
    assert result.subject_parts is not None and result.hexagonal_part is not None
    return {ONE: result.subject_parts.iloc[0], GROUP: result.hexagonal_part.iloc[0]}


def _part_row(design: str, name: str, n_replaced: int, kind: Kind | Literal["coverage"]) -> Scenario:
    def row(seed: int) -> pd.Series:
        return _part(name, n_replaced, seed)[design]

    share = n_replaced / 20 / (1 + _NOISE_SD**2 * 15 / 16)  # centring takes a sixteenth of the noise
    study = covering(row, share) if kind == "coverage" else lambda seed: row(seed)["p"]
    data = f"{name}, {n_replaced} replaced"
    return Scenario(_PART, design, data, study, kind, stream=data)


_NO_GRID = (_MAP, _RANKS, _PLACE, _RANDOM, SHARED, "square, spacing 2.5", "stripes, spacing 2.5")
_MIXED = (
    (_MAP, 0),
    (_RANDOM, 0),
    (_RANKS, 4),
    (_RANDOM, 4),
    (_MAP, 8),
    (_RANKS, 8),
    (_PLACE, 8),
    (_RANDOM, 12),
    ("stripes, spacing 2.5", 8),
    (_MAP, 20),
)
SCENARIOS = [
    *(_lattice_row(name, "null") for name in (_RANDOM, "rank 8, random, 200 units", _PLACE, NETWORK)),
    *(_lattice_row(f"hexagonal, spacing {spacing}", "power") for spacing in (1.7, 2, 2.5, 3, 4)),
    *(
        Scenario(
            "`identify_code`",
            design,
            "hexagonal, spacing 2.5",
            covering(partial(_hexagonal_score, design=design)),
            "coverage",
        )
        for design in N_SUBJECTS
    ),
    *(_box_row(design, name, "strong") for design in PLACES for name in (_GRID, _MODULES)),
    *(_box_row("150 random places", name, "null") for name in list(IN_A_BOX)[2:]),
    *(
        _session_row(d, name, rows)
        for rows in ("means", "trials")
        for d in N_SUBJECTS
        for name in _SESSIONS
        if "random" not in name
    ),
    Scenario("`identify_code` names a code", f"{GROUP}, trials", DRIFT, _names_a_drift),
    *map(_shared_row, (0.1, 0.5, 1.1)),
    *(
        _sound_row(name, rows, code, family)
        for name, rows in (("counts of 4:12", "means"), ("blocks in a random order, slow noise", "trials"))
        for code, family in ((_MAP, "map"), (_RANKS, "rank-identity"))
    ),
    *(_part_row(d, name, 0, "null") for name in (*_NO_GRID, "sigmoids of any direction") for d in N_SUBJECTS),
    *(_part_row(design, *mixed, "coverage") for mixed in _MIXED for design in N_SUBJECTS),
    *(_part_row(GROUP, *mixed, "strong") for mixed in ((_MAP, 8), (_PLACE, 12), (_RANKS, 12), (_RANDOM, 12))),
    *(_part_row(GROUP, *mixed, "power") for mixed in ((_RANKS, 8), (_PLACE, 8), (_RANDOM, 8))),
    _part_row(ONE, _MAP, 20, "strong"),
]
