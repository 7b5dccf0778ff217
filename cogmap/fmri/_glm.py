"""Patterns from BOLD runs and their events, through nilearn's GLM."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cogmap._checks import check_option
from cogmap._errors import InputError, InputTypeError, warn
from cogmap._progress import late_progress
from cogmap._rsa._rdm import preview
from cogmap.fmri._design import by_trial_type, orthonormal, sum_by_code
from cogmap.fmri._images import DEFAULT_MEMORY, Sampler, memory_limit
from cogmap.fmri._patterns import RESERVED_NAMES, labelled_patterns
from cogmap.fmri._runs import UNUSABLE, BoldRun, FirstLevel

_VOXELS_PER_FIT = 10_000
_FEWEST_RESIDUALS = 5


def glm_patterns(
    bold: Any,
    events: Any,
    mask: Any = None,
    *,
    condition: str = "trial_type",
    per: str = "condition",
    statistic: str = "beta",
    confounds: Any = None,
    confound_columns: Any = None,
    t_r: float | None = None,
    slice_time_ref: float = 0.0,
    hrf_model: str = "glover",
    high_pass: float = 0.01,
    noise_model: str = "ar1",
    scale: bool = True,
    resample: str = "mask",
    max_memory: float = DEFAULT_MEMORY,
    progress: bool = True,
) -> xr.DataArray:
    """One subject's response patterns, as a DataArray of observations x voxels. Each run is fitted alone.

    bold: a 4-D NIfTI image or path, or a list with one per run.
    events: a BIDS events table or path for each run, or one table with a column `run`. `onset` and
        `duration` are in seconds. A column `modulation` scales each event.
    mask, resample, max_memory: as in `image_patterns`.
    condition: the column that names each event's condition. Events where it is missing get a nuisance
        regressor for each `trial_type`.
    per: "condition" gives a pattern for each condition and run, in sorted order; "trial" gives one for
        each event, in order of time, from a model with a regressor per event.
    statistic: "beta", or "t" to divide each beta by its standard error.
    confounds: a table, path or volumes x confounds array for each run. `confound_columns` picks columns.
    t_r: the repetition time in seconds. By default it is read from the BIDS sidecar, or else the header.
    slice_time_ref, hrf_model ("glover" or "spm"), high_pass (Hz), noise_model ("ar1" or "ols"): as in
        nilearn's FirstLevelModel.
    scale: express the signal in percent of each voxel's mean in the run.

    The coordinates are `condition`, `run` (from 1) and each column of the events that has one value per
    pattern, so that `decode(patterns, "condition", runs="run")` works as it stands.
    """
    check_option(per, "per", ("condition", "trial"))
    check_option(statistic, "statistic", ("beta", "t"))
    check_option(noise_model, "noise_model", ("ar1", "ols"))
    if not isinstance(condition, str):
        raise InputTypeError(f"condition must name a column of the events; got {condition!r}.")
    limit = memory_limit(max_memory)
    first_level = FirstLevel(t_r, slice_time_ref, hrf_model, high_pass, confound_columns, scale)
    optional = per == "trial" and condition == "trial_type"
    runs = first_level.open(bold, events, confounds, required=() if optional else [condition])
    designs = [_design(run, condition, per) for run in runs]
    columns = _coordinates(designs, condition)

    sources = [run.source for run in runs]
    sampler = Sampler(sources, mask, resample)
    n_voxels, longest = len(sampler.voxels), max(source.n_volumes for source in sources)
    n_values = 2 * len(columns["run"]) * n_voxels + longest * (
        1.2 * n_voxels + 8 * min(n_voxels, _VOXELS_PER_FIT)
    )
    work = f"Fitting {len(columns['run']):,} patterns of {n_voxels:,} voxels"
    limit.check(8 * n_values + sampler.chunk_bytes(sources), work)

    values, usable = np.zeros((len(columns["run"]), n_voxels)), np.ones(n_voxels, dtype=bool)
    with late_progress("Fitting runs", show=progress) as advance:
        for number, (source, design) in enumerate(zip(sources, designs, strict=True), 1):
            series, usable_here = first_level.read(sampler, source)
            usable &= usable_here
            rows, fitted = np.flatnonzero(columns["run"] == number), np.flatnonzero(usable)
            for start in range(0, len(fitted), _VOXELS_PER_FIT):
                block = fitted[start : start + _VOXELS_PER_FIT]
                values[np.ix_(rows, block)] = _fit(series[:, block], design, noise_model, statistic)
                advance(len(block) / len(fitted) / len(runs))
            del series
    sampler.report_unusable(usable, UNUSABLE)
    return labelled_patterns(values[:, usable], sampler.space, sampler.voxels[usable], columns)


class _Design(NamedTuple):
    matrix: np.ndarray  # volumes x regressors, those of the patterns first
    events: pd.DataFrame  # those that make up the patterns
    codes: np.ndarray  # each of those events' pattern


def _design(run: BoldRun, condition: str, per: str) -> _Design:
    events = run.events
    wanted = events[condition].notna().to_numpy() if condition in events else np.ones(len(events), dtype=bool)
    if not wanted.any():
        raise InputError(f"No event of {run.source.name} has a {condition!r}. Fill it in, or drop the run.")
    events = events[wanted]
    if per == "trial":
        codes = np.argsort(np.argsort(events["onset"].to_numpy(), kind="stable"))
        names = [f"the event at {onset:g} s" for onset in np.sort(events["onset"])]
    else:
        codes, distinct = pd.factorize(events[condition], sort=True)
        names = distinct.tolist()
    regressors = sum_by_code(run.responses[:, wanted], codes)
    nuisance = orthonormal(np.hstack([by_trial_type(run.responses, run.events, ~wanted), run.nuisance]))
    n_volumes, n_patterns = regressors.shape
    if n_patterns + nuisance.shape[1] + _FEWEST_RESIDUALS > n_volumes:
        raise InputError(
            f"{run.source.name} has {n_volumes} volumes, too few for {n_patterns} patterns and "
            f"{nuisance.shape[1]} nuisance regressors. Ask for fewer patterns, or pick confound_columns."
        )
    own = regressors - nuisance @ (nuisance.T @ regressors)
    _, strengths, directions = np.linalg.svd(own, full_matrices=False)
    lost = strengths <= 1e-6 * np.linalg.norm(regressors, axis=0).max()
    if lost.any():
        involved = [names[i] for i in np.flatnonzero(np.abs(directions[lost]).max(axis=0) > 0.01)]
        raise InputError(
            f"In {run.source.name}, the response to {preview(involved)} cannot be estimated: it coincides "
            f"with other events or confounds, or comes after the last volume. Join or delete those events."
        )
    return _Design(np.hstack([regressors, nuisance]), events, codes)


def _coordinates(designs: list[_Design], condition: str) -> dict[str, np.ndarray]:
    events = pd.concat([design.events for design in designs], ignore_index=True)
    sizes = [design.codes.max() + 1 for design in designs]
    starts = np.cumsum([0, *sizes[:-1]])
    patterns = np.concatenate([start + design.codes for start, design in zip(starts, designs, strict=True)])
    first = np.unique(patterns, return_index=True)[1]
    if (events["duration"] == 0).any() and (events["duration"] > 0).any():
        warn(
            "Some events have a duration of 0 and others do not, so their betas are on different scales. "
            "Give every event a duration."
        )
    columns = {}
    for name, column in events.items():
        codes = pd.factorize(column)[0]
        if isinstance(name, str) and name not in RESERVED_NAMES and (codes == codes[first][patterns]).all():
            columns[name] = column.to_numpy()[first]
    if condition in columns:
        columns["condition"] = columns[condition]
        _warn_of_near_twins(pd.unique(columns[condition]).tolist())
    return columns | {"run": np.repeat(np.arange(1, len(designs) + 1), sizes)}


def _warn_of_near_twins(conditions: list[Any]) -> None:
    folded = pd.Index([str(name).strip().casefold() for name in conditions])
    if twins := [conditions[i] for i in np.flatnonzero(folded.duplicated(keep=False))]:
        warn(f"The conditions {preview(twins)} differ only in case or spaces, and are kept apart.")


def _fit(series: np.ndarray, design: _Design, noise_model: str, statistic: str) -> np.ndarray:
    """Patterns x voxels."""
    from nilearn.glm.first_level import run_glm

    n_patterns = design.codes.max() + 1
    labels, results = run_glm(series, design.matrix, noise_model=noise_model)
    values = np.empty((n_patterns, series.shape[1]))
    for label, result in results.items():
        estimates = result.theta[:n_patterns]
        if statistic == "t":
            estimates = estimates / np.sqrt(np.outer(np.diag(result.cov)[:n_patterns], result.dispersion))
        values[:, labels == label] = estimates
    return values
