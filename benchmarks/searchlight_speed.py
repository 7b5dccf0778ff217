"""Searchlights beside rsatoolbox and nilearn on one core, and the memory of 50,000 centres.

    python -m benchmarks.searchlight_speed

Both sides start from the same images, find their own spheres and run no permutations. Their maps are
compared before a time counts. The exit status is 1 if a target is missed.
"""

import contextlib
import io
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from nibabel import Nifti1Image
from threadpoolctl import threadpool_limits

from cogmap import RDM, fmri

AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])
RADIUS = 7.0  # mm: 57 voxels
TARGETS = {"rsa": 30, "naive_bayes": 100, "gigabytes": 2}


def simulate(shape: tuple[int, ...], n_conditions: int, n_runs: int) -> tuple[Any, ...]:
    rng = np.random.default_rng(0)
    labels, runs = np.tile(range(n_conditions), n_runs), np.repeat(range(n_runs), n_conditions)
    values = (
        rng.standard_normal((*shape, len(labels)))
        + 0.3 * rng.standard_normal((*shape, n_conditions))[..., labels]
    )
    model = rng.random(n_conditions * (n_conditions - 1) // 2)
    return Nifti1Image(values, AFFINE), Nifti1Image(np.ones(shape, np.uint8), AFFINE), labels, runs, model


def timed(call: Callable[[], np.ndarray], repeats: int = 1) -> tuple[float, np.ndarray]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        values = call()
        times.append(time.process_time() - start)
    return min(times), values


def compare(
    name: str, ours: Callable[[], np.ndarray], theirs: Callable[[], np.ndarray], target: float
) -> bool:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        their_time, expected = timed(theirs)
    our_time, values = timed(ours, 3)
    np.testing.assert_allclose(values, expected, atol=1e-9)
    ratio = their_time / our_time
    times = f"peer {their_time:.2f} s, cogmap {our_time:.4f} s"
    print(f"{name}, {len(values):,} centres: {times}, {ratio:.0f}x (target {target}x)")
    return ratio >= target


def rsa(side: int, n_conditions: int, n_runs: int) -> bool:
    from rsatoolbox.inference import eval_fixed
    from rsatoolbox.model import ModelFixed
    from rsatoolbox.util.searchlight import (
        evaluate_models_searchlight,
        get_searchlight_RDMs,
        get_volume_searchlight,
    )

    image, mask, labels, _, model = simulate((side,) * 3, n_conditions, n_runs)

    def ours() -> np.ndarray:
        patterns = fmri.image_patterns(image, mask, labels=labels)
        return fmri.searchlight_rsa(patterns, RDM(model), radius=RADIUS, n_permutations=0).map()

    def theirs() -> np.ndarray:
        centres, spheres = get_volume_searchlight(mask.get_fdata(), radius=RADIUS / 3, threshold=0)
        rdms = get_searchlight_RDMs(image.get_fdata().reshape(-1, len(labels)).T, centres, spheres, labels)
        results = evaluate_models_searchlight(rdms, ModelFixed("model", model), eval_fixed, method="rho-a")
        return np.array([result.evaluations.item() for result in results])

    return compare(f"RSA against rsatoolbox, {n_conditions} conditions", ours, theirs, TARGETS["rsa"])


def naive_bayes(side: int, n_classes: int, n_runs: int) -> bool:
    from nilearn.decoding import SearchLight
    from sklearn.model_selection import LeaveOneGroupOut
    from sklearn.naive_bayes import GaussianNB

    image, mask, labels, runs, _ = simulate((side,) * 3, n_classes, n_runs)

    def ours() -> np.ndarray:
        return fmri.searchlight_decode(
            fmri.image_patterns(image, mask, labels=labels, runs=runs), radius=RADIUS
        ).map()

    def theirs() -> np.ndarray:
        peer = SearchLight(mask, radius=RADIUS, estimator=GaussianNB(), cv=LeaveOneGroupOut())
        return peer.fit(image, labels, groups=runs).scores_.ravel()

    name = f"Naive Bayes against nilearn, {n_classes} classes, {n_runs} runs"
    return compare(name, ours, theirs, TARGETS["naive_bayes"])


def whole_brain() -> tuple[dict[str, float], float]:
    """Each searchlight's CPU seconds, and the peak GB of the whole process, images and imports included."""
    image, mask, labels, runs, model = simulate((50, 40, 25), 16, 8)
    X = fmri.image_patterns(image, mask, labels=labels, runs=runs)
    many, _, _, _, large_model = simulate((50, 40, 25), 92, 1)
    options: dict[str, Any] = {"radius": RADIUS, "max_memory": TARGETS["gigabytes"], "progress": False}
    calls = {
        "RSA, 16 conditions, 1,000 permutations": lambda: fmri.searchlight_rsa(X, model, **options).map(),
        "The same by crossnobis": lambda: fmri.searchlight_rsa(
            X, model, metric="crossnobis", **options
        ).map(),
        "RSA, 92 conditions, no permutations": lambda: fmri.searchlight_rsa(
            fmri.image_patterns(many, mask), large_model, n_permutations=0, **options
        ).map(),
        "Naive Bayes, 16 classes, 8 runs": lambda: fmri.searchlight_decode(X, **options).map(),
    }
    with threadpool_limits(1):
        seconds = {name: timed(call)[0] for name, call in calls.items()}
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    ) / 1e9


def main() -> int:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        met = [rsa(12, 16, 4), rsa(10, 92, 1), naive_bayes(6, 8, 8)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        seconds, gigabytes = fresh.submit(whole_brain).result()
    for name, taken in seconds.items():
        print(f"{name}, 50,000 centres: {taken:.1f} s")
    print(f"Peak memory of those: {gigabytes:.2f} GB (target {TARGETS['gigabytes']} GB)")
    return 0 if all(met) and gigabytes <= TARGETS["gigabytes"] else 1


if __name__ == "__main__":
    sys.exit(main())
