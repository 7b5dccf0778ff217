"""fMRI.

The grid rows run `bold_grid_code` for six-fold symmetry on images from `virtual_scan`, with 99 draws of the
null. A run has 48 trials of 1 s in random directions, 1 to 4 s apart, at a TR of 2 s; a subject has 2 runs
and 2 voxels, and a group has 4 subjects. The noise has an SD of 1% and the drift of 2%. "Slow noise" adds a
second source, AR(0.9), to white noise, so that the AR(1) model is wrong. "Trials vary" gives each trial a
random response. A "lattice" run holds the 240 directions of a 4 x 4 lattice, and a "smooth heading" turns
by 8° (SD 10°) per trial. The rows for maps count studies in which any voxel has a corrected p of 0.05 or
less, with 99 permutations (19 for decoding): 4 x 4 x 2 voxels of smooth noise, spheres of up to 6 voxels, and
8 subjects in a group.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from nibabel import Nifti1Image
from scipy import ndimage

from benchmarks.calibration import Scenario
from cogmap import fmri, simulate

LATTICE = simulate.pair_directions(simulate.lattice())
LINE = np.arange(8.0)


def scan(
    seed: int,
    *,
    lattice: bool = False,
    tuning: int | None = None,
    signal: float = 0.0,
    rho: float = 0.6,
    slow: bool = False,
    smooth: bool = False,
) -> tuple[list[Nifti1Image], Any, Nifti1Image]:
    rng = np.random.default_rng(seed)
    angles = LATTICE if lattice else rng.uniform(0, 360, 48)
    trials = fmri.schedule_trials(
        pd.DataFrame({"angle": angles}), n_runs=2, duration=1, gap=(1, 4), seed=seed
    )
    if smooth:
        trials["angle"] = rng.normal(8, 10, len(trials)).cumsum() % 360
    units = rng.standard_normal((len(trials), 1))
    if tuning:
        units = simulate.direction_population(trials["angle"], 1, symmetry=tuning, seed=seed)
    made = fmri.virtual_scan(
        units, trials, n_voxels=2, signal=signal, autocorrelation=rho, smoothness=0, drift=2, seed=seed
    )
    if slow:
        for run, image in enumerate(made.bold):
            wander = simulate.add_noise(
                np.zeros((image.shape[3], 1)), 10, autocorrelation=0.9, seed=seed + run
            )
            image.dataobj[...] += wander[:, 0]
    return list(made.bold), made.events, made.mask


def grid(seed: int, *, n_subjects: int = 1, nuisance_harmonics: int = 12, **options: Any) -> float:
    scans = [scan(seed * n_subjects + subject, **options) for subject in range(n_subjects)]
    bold, events, region = (dict(enumerate(part)) for part in zip(*scans, strict=True))
    result = fmri.bold_grid_code(
        bold,
        events,
        region,
        symmetries=6,
        nuisance_harmonics=nuisance_harmonics,
        n_permutations=99,
        seed=seed,
    )
    return result.table.loc[6, "p"]


def smooth_noise(n_volumes: int, seed: int) -> np.ndarray:
    noise = np.random.default_rng(seed).standard_normal((4, 4, 2, n_volumes))
    return ndimage.gaussian_filter(noise, 0.7, axes=(0, 1, 2))


def searchlight(seed: int) -> float:
    patterns = fmri.image_patterns(Nifti1Image(smooth_noise(len(LINE), seed), np.eye(4)))
    result = fmri.searchlight_distance(patterns, LINE, radius=1, n_permutations=99, seed=seed)
    return result.map("p_corrected").min()


def decoding(seed: int, n_permutations: int) -> Any:
    image = Nifti1Image(smooth_noise(16, seed), np.eye(4))
    labels = np.random.default_rng(seed).permuted(np.tile([0, 1], (2, 4)), axis=1).ravel()
    patterns = fmri.image_patterns(image, labels=labels, runs=np.repeat([1, 2], 8))
    return fmri.searchlight_decode(patterns, radius=1, n_permutations=n_permutations, seed=seed)


def one_decoding(seed: int) -> float:
    return decoding(seed, 19).map("p_corrected").min()


def group_decoding(seed: int) -> float:
    results = [decoding(8 * seed + subject, 0) for subject in range(8)]
    return fmri.group_map(results, n_permutations=99, seed=seed).map("p_corrected").min()


def group(seed: int) -> float:
    maps = [Nifti1Image(volume, np.eye(4)) for volume in np.moveaxis(smooth_noise(8, seed), 3, 0)]
    return fmri.group_map(maps, n_permutations=99, seed=seed).map("p_corrected").min()


def grid_row(design: str, data: str, kind: Any = "null", **options: Any) -> Scenario:
    return Scenario("bold_grid_code", design, data, partial(grid, **options), kind)


SCENARIOS = [
    grid_row("one subject", "AR(0.6) noise and drift"),
    grid_row("one subject", "slow noise and drift, trials vary", rho=0, slow=True, signal=3),
    grid_row(
        "one subject, lattice", "two-fold signal, AR(0.6) noise and drift", lattice=True, tuning=2, signal=5
    ),
    grid_row("one subject, smooth heading", "slow noise and drift", rho=0, slow=True, smooth=True),
    grid_row("group", "AR(0.6) noise and drift", n_subjects=4),
    grid_row("one subject", "six-fold signal of SD 1%, AR(0.6) noise and drift", "power", tuning=6, signal=1),
    Scenario("searchlight_distance, corrected", "one subject", "smooth noise", searchlight),
    Scenario("searchlight_decode, corrected", "one subject", "smooth noise", one_decoding),
    Scenario("group_map, corrected", "group", "accuracies from smooth noise", group_decoding),
    Scenario("group_map, corrected", "group", "smooth noise", group),
]
