"""RSA and distance codes.

A subject has 12 conditions on a 4 x 3 lattice and 20 units with noise of SD 1, and a group has 8 subjects.
Tests use 99 permutations or 100 bootstraps. A "shared map" is one random pattern per condition that all
subjects have, with the SD given. "Effects vary" adds the model's RDM to each subject's with a weight drawn
around zero. Partial and regression rows test the map's squared distances with one axis's held fixed. In
rows with run offsets (SD 3), each of 6 runs lacks two neighbouring conditions, and the model is how seldom
two conditions share a run. Models that are compared are the two axes of a 3 x 3 lattice.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

import cogmap
from benchmarks.calibration import Scenario
from cogmap import RDM

ONE, GROUP = "one subject", "group"
N_SUBJECTS, N_UNITS = {ONE: 1, GROUP: 8}, 20
LATTICE, SQUARE = (np.indices(shape).reshape(2, -1).T for shape in ((4, 3), (3, 3)))
MAP, AXIS = RDM(pdist(LATTICE, "sqeuclidean")), RDM(pdist(LATTICE[:, :1], "sqeuclidean"))
AXES = {name: RDM(pdist(SQUARE[:, [i]])) for i, name in enumerate("xy")}
SCATTERED = np.random.default_rng(0).uniform(0, 4, (12, 2))
IN_RUN = np.arange(12) // 2 != np.arange(6)[:, None]
APART = RDM(pdist(IN_RUN.T, "hamming"))
PERMUTE: dict[str, Any] = {"n_permutations": 99, "n_bootstraps": 0}
BOOTSTRAP: dict[str, Any] = {"n_permutations": 0, "n_bootstraps": 100}


def subjects(
    rng: np.random.Generator,
    n: int,
    *,
    positions: np.ndarray = LATTICE,
    coding: tuple[float, float] = (0, 0),
    shared: float = 0,
    varying: RDM | None = None,
    gaps: bool = False,
) -> list[RDM]:
    """`coding` is how strongly the patterns follow each axis."""
    X = rng.normal(size=(n, len(positions), N_UNITS)) + shared * rng.normal(size=(len(positions), N_UNITS))
    X += positions * coding @ rng.normal(size=(n, 2, N_UNITS))
    vectors = np.array([pdist(patterns, "sqeuclidean") for patterns in X])
    if varying is not None:
        vectors += rng.normal(0, 8, (n, 1)) * (varying.vector - varying.vector.mean()) / varying.vector.std()
    if gaps:
        vectors[:, rng.choice(vectors.shape[1], 8, replace=False)] = np.nan
    return [RDM(vector) for vector in vectors]


def with_run_offsets(rng: np.random.Generator, n: int, *, metric: str) -> list[RDM]:
    runs, labels = np.nonzero(IN_RUN)
    X = rng.normal(size=(n, len(runs), N_UNITS)) + rng.normal(0, 3, (n, 6, N_UNITS))[:, runs]
    rdms = (cogmap.compute_rdm(one, labels, metric=metric, runs=runs) for one in X)
    return [rdm.select(range(12)) for rdm in rdms]


def over_steps(rng: np.random.Generator, n: int, *, last: float = 0) -> dict[int, list[RDM]]:
    """Five steps of a random walk, with the map added to the last."""
    X = rng.normal(size=(5, n, 12, N_UNITS)).cumsum(axis=0)
    X[-1] += last * LATTICE @ rng.normal(size=(n, 2, N_UNITS))
    return {step: [RDM(pdist(patterns)) for patterns in X[step]] for step in range(5)}


def rsa(data: Any, seed: int, model: RDM = MAP, column: str = "p", **options: Any) -> float:
    return cogmap.rsa(data, model, seed=seed, **PERMUTE, **options).table[column].item()


def bootstrap(data: Any, seed: int, resampled: str, model: RDM = MAP, **options: Any) -> float:
    return cogmap.rsa(data, model, seed=seed, **BOOTSTRAP, **options).bootstrap.loc[resampled, "p"].item()


def difference(data: Any, seed: int) -> float:
    return cogmap.rsa(data, AXES, method="pearson", seed=seed, **BOOTSTRAP).differences["p_holm"].item()


def below_ceiling(data: Any, seed: int, model: RDM) -> float:
    table = cogmap.rsa(data, model, method="pearson", seed=seed, **BOOTSTRAP).bootstrap
    return table.loc["both", "p_below_ceiling"].item()


def regression(data: Any, seed: int, **options: Any) -> float:
    return (
        cogmap.rsa_regression(data, {"map": MAP, "axis": AXIS}, seed=seed, **PERMUTE, **options)
        .table["p"]
        .iloc[0]
    )


def distance(data: Any, seed: int) -> float:
    return cogmap.distance_code(data, LATTICE, seed=seed, **PERMUTE).table["p"].item()


def series(data: Any, seed: int) -> float:
    return cogmap.rsa_series(data, MAP, seed=seed, **PERMUTE).table["p_corrected"].min()


def row(
    test: tuple[str, Callable[..., float]],
    design: str,
    data: tuple[str, Callable[..., Any]],
    kind: Any = "null",
) -> Scenario:
    def study(seed: int) -> float:
        # A stream of its own, or the data and the test would draw the same numbers.
        return test[1](data[1](np.random.default_rng([seed, 1]), N_SUBJECTS[design]), seed)

    return Scenario(test[0], design, data[0], study, kind)


RSA = "`rsa`", rsa
COSINE = "`rsa`, cosine", partial(rsa, method="cosine")
RUNS = "`rsa`", partial(rsa, model=APART)
CONDITIONS = "`rsa`, bootstrap of conditions", partial(bootstrap, resampled="conditions", method="pearson")
BOTH = "`rsa`, bootstrap of both", partial(bootstrap, resampled="both", method="pearson")
DIFFERENCE = "`rsa`, model difference", difference
CEILING = "`rsa`, below the ceiling", partial(below_ceiling, model=MAP)
PARTIAL = "`rsa`, partial Pearson", partial(rsa, controls=AXIS, method="pearson")
PARTIAL_RANKS = "`rsa`, partial ranks", partial(rsa, controls=AXIS)
REGRESSION = "`rsa_regression`", regression
DISTANCE = "`distance_code`", distance
SERIES = "`rsa_series`, any of 5 steps", series

NOISE = "noise", subjects
SHARED = "shared map, SD 2", partial(subjects, shared=2)
VARYING = "effects vary", partial(subjects, varying=MAP)
ONE_AXIS = "only the control axis is coded", partial(subjects, coding=(0.4, 0))
ONE_AXIS_SHARED = "control axis, and shared map, SD 1", partial(subjects, coding=(0.4, 0), shared=1)
ONE_AXIS_VARYING = "control axis, and effects vary", partial(subjects, coding=(0.4, 0), varying=MAP)
EQUAL_AXES = "both axes coded equally", partial(subjects, positions=SQUARE, coding=(0.6, 0.6))
CROSSNOBIS = "run offsets, crossnobis", partial(with_run_offsets, metric="crossnobis")
PLANTED = {
    design: (f"map coded at {gain}", partial(subjects, coding=(gain, gain)))
    for design, gain in ((ONE, 0.45), (GROUP, 0.3))
}

SCENARIOS = [
    *(row(test, design, NOISE) for test in (RSA, COSINE, DISTANCE) for design in (ONE, GROUP)),
    row(("`rsa`, tau_a", partial(rsa, method="tau_a")), ONE, NOISE),
    row(("`rsa`, whitened cosine", partial(rsa, method="whitened_cosine")), GROUP, NOISE),
    row(
        ("`rsa`, Pearson", partial(rsa, method="pearson")),
        ONE,
        ("8 pairs missing", partial(subjects, gaps=True)),
    ),
    *(row(test, GROUP, data) for test in (RSA, DISTANCE, BOTH) for data in (SHARED, VARYING)),
    *(row(RSA, GROUP, (f"shared map, SD {sd}", partial(subjects, shared=sd))) for sd in (0.5, 0.8)),
    row(RSA, GROUP, ("shared map, SD 2, 3 subjects", lambda rng, _: subjects(rng, 3, shared=2))),
    row(RUNS, ONE, CROSSNOBIS),
    row(RUNS, GROUP, CROSSNOBIS),
    row(CONDITIONS, ONE, NOISE),
    row(
        (
            "`rsa`, bootstrap of conditions, rho_a",
            partial(bootstrap, resampled="conditions", model=MAP.select(range(5))),
        ),
        ONE,
        ("noise, 5 conditions", partial(subjects, positions=LATTICE[:5])),
    ),
    *(row(DIFFERENCE, design, EQUAL_AXES) for design in (ONE, GROUP)),
    row(DIFFERENCE, GROUP, ("shared map, SD 2", partial(subjects, positions=SQUARE, shared=2))),
    row(DIFFERENCE, GROUP, ("effects vary", partial(subjects, positions=SQUARE, varying=AXES["x"]))),
    row(CEILING, GROUP, ("the model is true", partial(subjects, coding=(1, 1)))),
    *(
        row(test, design, ONE_AXIS)
        for test in (PARTIAL, PARTIAL_RANKS, REGRESSION)
        for design in (ONE, GROUP)
    ),
    *(
        row(test, GROUP, data)
        for test in (PARTIAL, REGRESSION)
        for data in (ONE_AXIS_SHARED, ONE_AXIS_VARYING)
    ),
    row(("`rsa_regression`, ranks", partial(regression, method="spearman")), GROUP, ONE_AXIS),
    row(
        (
            "`rsa`, partial ranks",
            partial(rsa, model=RDM(pdist(SCATTERED)), controls=RDM(pdist(SCATTERED[:, :1]))),
        ),
        GROUP,
        ("control axis, scattered positions", partial(subjects, positions=SCATTERED, coding=(0.4, 0))),
    ),
    *(row(SERIES, design, ("random walk", over_steps)) for design in (ONE, GROUP)),
    *(
        row(test, design, PLANTED[design], "power")
        for test in (RSA, DISTANCE, PARTIAL, PARTIAL_RANKS, REGRESSION)
        for design in (ONE, GROUP)
    ),
    row(CONDITIONS, ONE, PLANTED[ONE], "power"),
    row(BOTH, GROUP, PLANTED[GROUP], "power"),
    *(
        row(
            DIFFERENCE,
            design,
            ("one axis coded at 1", partial(subjects, positions=SQUARE, coding=(1, 0))),
            "power",
        )
        for design in (ONE, GROUP)
    ),
    row(CEILING, GROUP, ("only one axis is coded, at 1", partial(subjects, coding=(0, 1))), "power"),
    *(
        row(SERIES, design, ("map coded at 1 in the last step", partial(over_steps, last=1)), "power")
        for design in (ONE, GROUP)
    ),
    row(("`rsa`, `p_subjects`", partial(rsa, column="p_subjects")), GROUP, SHARED, "misuse"),
    row(("`rsa`, `p_fixed`", partial(rsa, column="p_fixed")), GROUP, VARYING, "misuse"),
    row(RUNS, GROUP, ("run offsets, Euclidean", partial(with_run_offsets, metric="euclidean")), "misuse"),
]
