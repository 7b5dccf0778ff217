"""The simulated studies behind the rows of `decoding`, whose docstring describes them."""

from typing import Any

import numpy as np

import cogmap
from cogmap import simulate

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
    column: str | None = "p",
    **options: Any,
) -> Any:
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
    return result.table[column].min() if column else result.table.iloc[0]


def one_order(
    seed: int, *, n_subjects: int, order: str = "random", ramp: float = 0.5, effect: float = 0
) -> float:
    rng = np.random.default_rng(seed)
    listed = {"two blocks": np.repeat([0, 1], 12), "8 classes, once each": np.arange(8)}
    orders = [listed.get(order, rng.permutation(np.arange(48) % 2)) for _ in range(n_subjects)]
    y, n = np.concatenate([np.tile(own, 4) for own in orders]), len(orders[0])
    X = ramp * np.tile(np.linspace(-1.7, 1.7, n), 4)[:, None] * rng.normal(size=(n_subjects, 1, N_UNITS))
    X = (
        X.reshape(-1, N_UNITS)
        + effect * rng.normal(size=(8, N_UNITS))[y]
        + rng.normal(size=(len(y), N_UNITS))
    )
    subjects, runs, _ = np.indices((n_subjects, 4, n)).reshape(3, -1)
    return cogmap.decode(X, y, runs=runs, subjects=subjects, n_permutations=99, seed=seed).table["p"].item()


def lost_trials(seed: int, *, n_lost: int, analysis: Any) -> float:
    """4 runs of 16 items in the lattice's order, with a drift."""
    rng, items = np.random.default_rng(seed), np.tile(range(16), 4)
    X = (items[:, None] / 7.5 - 1) * 2 * rng.normal(size=N_UNITS) + rng.normal(size=(64, N_UNITS))
    kept = np.sort(rng.permutation(64)[n_lost:])
    targets = items // 8 if analysis is cogmap.decode else cogmap.simulate.lattice()[items]
    return analysis(X[kept], targets[kept], runs=kept // 16, n_permutations=99, seed=seed).table["p"].item()


def stimuli(
    seed: int, *, named: bool = False, own_units: int = 0, effect: float = 0, repeats: bool = False
) -> Any:
    rng = np.random.default_rng(seed)
    n_items = N_PER_RUN if repeats else len(RUNS)
    classes = np.arange(n_items) % 2
    patterns = rng.normal(size=(n_items, N_UNITS)) + effect * classes[:, None] * rng.normal(size=N_UNITS)
    items = np.argsort(rng.random((8, len(RUNS) // n_items, n_items))).reshape(8, -1)
    X = patterns[items]
    if own_units:
        X = X @ rng.normal(size=(8, N_UNITS, own_units)) / np.sqrt(N_UNITS)
    X = (X + 0.5 * rng.normal(size=X.shape)).reshape(items.size, -1)
    return cogmap.decode(
        list(X.reshape(8, len(RUNS), -1)),
        list(classes[items]),
        runs=RUNS,
        items=list(items) if named else None,
        n_permutations=99,
        seed=seed,
    ).table.iloc[0]


def repeated(
    seed: int,
    *,
    noise: float,
    n_subjects: int = 1,
    n_items: int = 24,
    n_units: int = 40,
    effect: float = 0,
    targets: str = "classes",
) -> float:
    """Each run of 24 trials shows all the stimuli, and `items` is not passed."""
    rng = np.random.default_rng(seed)
    items = np.argsort(rng.random((n_subjects, N_RUNS, N_PER_RUN))).reshape(n_subjects, -1) % n_items
    y = rng.normal(size=(n_items, 2)) if targets == "vectors" else np.arange(n_items)
    y = y % 2 if targets == "classes" else y
    code = y.reshape(n_items, -1)
    patterns = rng.normal(size=(n_items, n_units)) + effect * code @ rng.normal(size=(code.shape[1], n_units))
    X = patterns[items] + noise * rng.normal(size=(*items.shape, n_units))
    analysis = cogmap.decode_vectors if targets == "vectors" else cogmap.decode
    return analysis(list(X), list(y[items]), runs=RUNS, n_permutations=99, seed=seed).table["p"].item()


def in_sequence(
    seed: int,
    *,
    order: Any,
    n_runs: int = 1,
    effect: float = 0,
    rho: float = 0,
    ramp: float = 0,
    decay: float = 0,
) -> float:
    """Every run has the classes in this `order`. `decay` is a drift that falls off exponentially."""
    rng, y, time = np.random.default_rng(seed), np.tile(order, n_runs), np.linspace(0, 1, len(order))
    runs = np.repeat(range(n_runs), len(order))
    drift = np.tile(3.4 * ramp * time + 4 * decay * np.exp(-4 * time), n_runs)
    clean = effect * rng.normal(size=(y.max() + 1, N_UNITS))[y] + np.outer(drift, rng.normal(size=N_UNITS))
    X = simulate.add_noise(clean, autocorrelation=rho, runs=runs, seed=seed + 1)
    n_permutations = 19 if n_runs == 1 and (np.diff(y) >= 0).all() else 99  # each needs folds of its own
    result = cogmap.decode(X, y, runs=runs if n_runs > 1 else None, n_permutations=n_permutations, seed=seed)
    return result.table["p"].item()


DRIFTS = {
    "a ramp": lambda time: time,
    "an exponential drift": lambda time: np.exp(-5 * time),
    "an S-shaped drift": lambda time: np.tanh(6 * time - 3),
}


def few_blocks(
    seed: int, *, n_blocks: int, length: int, drift: str, sd: float, effect: float = 0, n_subjects: int = 1
) -> float:
    """Two classes alternate in blocks, alike in 3 runs, and the drift repeats in each."""
    rng, n = np.random.default_rng(seed), n_blocks * length
    y, course = np.tile(np.arange(n) // length % 2, 3), np.tile(DRIFTS[drift](np.linspace(0, 1, n)), 3)
    sources = np.column_stack([sd * course / course.std(), effect * y])
    X = sources @ rng.normal(size=(n_subjects, 2, N_UNITS)) + rng.normal(size=(n_subjects, 3 * n, N_UNITS))
    result = cogmap.decode(list(X), y, runs=np.repeat(range(3), n), n_permutations=39, seed=seed)
    return result.table["p"].item()


def place_cells(seed: int, *, n_runs: int, step: float = 0.08, unrelated: bool = False) -> float:
    """30 cells with noise of SD 0.2, along 200 steps in a unit box. `unrelated` cells follow another walk."""
    rng = np.random.default_rng(seed)
    paths = np.abs((rng.random((2, 1, 2)) + step * rng.normal(size=(2, 200, 2)).cumsum(axis=1)) % 2 - 1)
    X = np.exp(-np.sum((paths[int(unrelated), :, None] - rng.random((30, 2))) ** 2, axis=2) / (2 * 0.2**2))
    return (
        cogmap.decode_vectors(
            X + 0.2 * rng.normal(size=X.shape),
            paths[0],
            candidates=paths[0, ::10],
            runs=np.arange(200) * n_runs // 200 if n_runs > 1 else None,
            metric="euclidean",
            n_permutations=99,
            seed=seed,
        )
        .table["p"]
        .item()
    )


def walks(seed: int, *, n_runs: int, noise: float = 0, classes: bool = False) -> float:
    rng = np.random.default_rng(seed)
    X, targets = (
        rng.normal(size=(n_runs, 120 // n_runs, n)).cumsum(axis=1).reshape(120, n) for n in (N_UNITS, 2)
    )
    X += noise * rng.normal(size=X.shape)
    options = {
        "runs": np.repeat(range(n_runs), 120 // n_runs) if n_runs > 1 else None,
        "n_permutations": 99,
        "seed": seed,
    }
    if classes:
        by_run = targets[:, 0].reshape(n_runs, -1)
        return (
            cogmap.decode(X, (by_run > np.median(by_run, axis=1)[:, None]).ravel(), **options)
            .table["p"]
            .item()
        )
    return cogmap.decode_vectors(X, targets, candidates=targets[::6], **options).table["p"].item()
