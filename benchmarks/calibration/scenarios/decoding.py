"""Decoding.

All rows use the default ridge and 99 permutations. Unless a row says otherwise, a subject has 3 runs of 24
observations, two classes in a random order, and 8 units with noise of SD 1; a group has 6 subjects. "Blocks"
are stretches of 6 observations of one class. Vectors have 3 dimensions, and time courses 4 steps.
"""

from functools import partial
from typing import Any

import numpy as np

import cogmap
from benchmarks.calibration import Scenario
from cogmap import simulate

ONE, GROUP = "one subject", "group"
N_RUNS, N_PER_RUN, N_UNITS, N_STEPS = 3, 24, 8, 4
RUNS = np.repeat(range(N_RUNS), N_PER_RUN)


def _targets(kind: str, rng: np.random.Generator) -> np.ndarray:
    if kind in ("vectors", "smooth vectors"):
        rho = 0.9 if kind == "smooth vectors" else 0.0
        return simulate.add_noise(
            np.zeros((len(RUNS), 3)), autocorrelation=rho, seed=int(rng.integers(2**32))
        )
    if kind == "blocks":
        return rng.permuted(np.tile([0, 0, 1, 1], (N_RUNS, 1)), axis=1).repeat(N_PER_RUN // 4)
    n_rare = [3, 5, 12] if kind == "unbalanced" else [N_PER_RUN // 2] * N_RUNS
    return rng.permuted(np.arange(N_PER_RUN) < np.array(n_rare)[:, None], axis=1).ravel().astype(int)


def study(
    seed: int,
    *,
    analysis: Any,
    n_subjects: int,
    targets: str = "classes",
    effect: float = 0.0,
    rho: float = 0.0,
    offsets: float = 0.0,
    with_runs: bool = True,
    second_set: str | None = None,
    shared: bool = False,
    column: str = "p",
    **options: Any,
) -> float:
    rng = np.random.default_rng(seed)
    y = _targets(targets, rng)
    code = y if y.ndim == 2 else y[:, None] - 0.5
    n_columns = N_UNITS * (N_STEPS if analysis is cogmap.decode_over_time else 1)

    def signal() -> np.ndarray:
        return effect * code @ rng.normal(size=(n_subjects, code.shape[1], n_columns))

    def measure(clean: np.ndarray) -> np.ndarray:
        noise_seed = int(rng.integers(2**32))
        X = simulate.add_noise(clean, autocorrelation=rho, runs=RUNS, run_offset=offsets, seed=noise_seed)
        return X.reshape(-1, N_UNITS) if n_columns == N_UNITS else X.reshape(-1, N_STEPS, N_UNITS)

    clean = signal() + 2 * shared * rng.normal(size=(len(RUNS), n_columns))
    labels = np.concatenate([y] * n_subjects)
    if second_set == "unrelated":
        options["test"] = measure(signal()), labels
    elif second_set == "flipped":  # the code recurs in some subjects, and is inverted in others
        options["test"] = measure(clean * rng.normal(size=(n_subjects, 1, 1))), labels
    result = analysis(
        measure(clean),
        labels,
        runs=np.tile(RUNS, n_subjects) if with_runs else None,
        subjects=np.repeat(range(n_subjects), len(RUNS)),
        n_permutations=99,
        seed=seed,
        **options,
    )
    return result.table[column].min()


def _rows() -> list[Scenario]:
    rows = []

    def add(
        analysis: Any, designs: list[str], data: str, kind: Any = "null", label: str = "", **how: Any
    ) -> None:
        for design in designs:
            run = partial(study, analysis=analysis, n_subjects=1 if design == ONE else 6, **how)
            rows.append(Scenario(f"`{analysis.__name__}`{label}", design, data, run, kind))

    both, decode, vectors, over_time = (
        [ONE, GROUP],
        cogmap.decode,
        cogmap.decode_vectors,
        cogmap.decode_over_time,
    )
    blocks: dict[str, Any] = {"targets": "blocks", "rho": 0.9}
    varying: dict[str, Any] = {"effect": 1.0, "second_set": "flipped"}
    in_blocks, around_zero = "blocks, AR(0.9) noise", "effects vary around zero"
    one_map, any_step = "subjects share one map, unrelated to the classes", ", any `p_corrected`"
    add(
        decode,
        both,
        "unbalanced classes that differ by run, run offsets of SD 3",
        targets="unbalanced",
        offsets=3.0,
    )
    add(decode, both, in_blocks, **blocks)
    add(decode, [ONE], f"{in_blocks}, no runs", with_runs=False, **blocks)
    add(
        decode,
        both,
        "unbalanced classes, no runs",
        label=', `cv=4`, `permutation="shuffle"`',
        targets="unbalanced",
        with_runs=False,
        cv=4,
        permutation="shuffle",
    )
    add(
        decode,
        [ONE],
        "the two sets carry unrelated codes",
        label=", `test`",
        effect=1.0,
        second_set="unrelated",
    )
    add(decode, [GROUP], around_zero, label=", `test`", **varying)
    add(decode, [GROUP], one_map, shared=True)
    add(
        vectors,
        both,
        "AR(0.9) targets and noise, run offsets of SD 3",
        targets="smooth vectors",
        rho=0.9,
        offsets=3.0,
    )
    add(over_time, both, in_blocks, label=any_step, column="p_corrected", **blocks)

    add(decode, both, "class difference of SD 0.4 per unit", "power", effect=0.4)
    add(vectors, both, "weights of SD 0.15", "power", targets="vectors", effect=0.15)
    add(
        over_time,
        both,
        "class difference of SD 0.4 per unit",
        "power",
        any_step,
        effect=0.4,
        column="p_corrected",
    )

    add(decode, [ONE], in_blocks, "misuse", ', `permutation="shuffle"`', permutation="shuffle", **blocks)
    add(decode, [GROUP], around_zero, "misuse", ", `test`, `p_fixed`", column="p_fixed", **varying)
    add(decode, [GROUP], one_map, "misuse", ", `p_subjects`", shared=True, column="p_subjects")
    return rows


SCENARIOS = _rows()
