"""Everything that the report shows, computed."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.progress import Progress
from scipy import stats
from scipy.spatial.distance import pdist

import cogmap
from cogmap.toolkit import progress_bar
from comparisons._failures import Failures
from comparisons.command import LOG_SECONDS
from comparisons.park2021._analysis import ModelAnalysis, RunAnalysis, analyse
from comparisons.park2021._cache import AnalysisCache
from comparisons.park2021._human_files import HumanValues, People
from comparisons.park2021._items import POSITIONS
from comparisons.park2021._likeness import FAILED, NOT_APPLICABLE, Likeness, NoLikeness
from comparisons.park2021._runs import SHIPPED, PlannedRun, Settings, plan
from comparisons.park2021._simulated import KNOWN_CODES, Controls, analyse_controls, analyse_known_code

_RUNS_AT_ONCE = 4
_KNOWN_METRICS = {"perfect map": "euclidean", "one-hot row and column": "hamming"}


@dataclass(frozen=True, eq=False)
class ParkResults:
    """What `run_zoo` returns, for `claims` and `panels`."""

    models: list[ModelAnalysis]
    focus: ModelAnalysis  # what the report opens with: the user's first model, or else the paper's
    known: dict[str, ModelAnalysis]
    controls: Controls
    people: People
    matches: dict[str, pd.DataFrame]  # by model, a row per measure in a table of human values
    human_rsa: cogmap.RSAResult | None  # each layer as a model of the subjects' RDMs
    failures: Failures
    likeness: Likeness


def run_zoo(
    *, entities: str = "synthetic", domains: int = 100, seeds: int | None = None, own_runs: Path | None = None
) -> ParkResults:
    """Run the study on the paper's models and the null model.

    Parameters
    ----------
    entities, domains, seeds
        As for the command's options.
    own_runs : Path, optional
        Its folders of seeds take the place of the shipped models of the same names.
    """
    return run_study(Settings(entities, domains, seeds=seeds, own_runs=own_runs, zoo=SHIPPED), People())


def run_study(
    settings: Settings,
    people: People,
    cache: AnalysisCache | None = None,
    benchmark: cogmap.Benchmark | None = None,
) -> ParkResults:
    """Without a `benchmark`, no model is compared with people's choices."""

    def kept(key: object, compute: Callable[..., Any], *arguments: Any) -> Any:
        return cache.get(key, partial(compute, *arguments)) if cache else compute(*arguments)

    runs, seed = plan(settings, failures := Failures()), settings.seed
    pool, done = ThreadPoolExecutor(_RUNS_AT_ONCE), {}
    # A network's kernel runs beside other work. All else takes turns, as threads would only wait for the
    # interpreter, and spend CPU time on passing it back and forth.
    turn = threading.Lock()

    def in_turn(key: object, compute: Callable[..., Any], *arguments: Any) -> Any:
        with turn:
            return kept(key, compute, *arguments)

    def play_and_analyse(run: PlannedRun) -> RunAnalysis:
        with nullcontext() if run.agent and run.agent.checkpoints else turn:
            played = run.play()
        with turn:
            return analyse(played, seed)

    with progress_bar(log_seconds=LOG_SECONDS) as progress:
        task = progress.add_task("Running and analysing", total=len(runs) + len(KNOWN_CODES) + 1)

        def analysed(run: PlannedRun) -> RunAnalysis:
            found = kept(run.key, play_and_analyse, run)
            progress.advance(task)
            return found

        # A user's runs come first, so that their faults show at once. The very first does the imports.
        for run in [run for run in runs if not run.is_ours] or runs[:1]:
            if not failures.is_out(run.model):
                with failures.catching(run.model):
                    done[run] = analysed(run)
        if not (runs := [run for run in runs if not failures.is_out(run.model)]):
            raise cogmap.AgentError("No model is left to report on.")
        likeness = _likeness(runs, benchmark, kept, failures, progress) if benchmark else Likeness()
        try:
            controls = pool.submit(in_turn, ("controls", seed), analyse_controls, seed)
            known = {
                name: pool.submit(in_turn, (name, seed), analyse_known_code, name, seed)
                for name in KNOWN_CODES
            }
            futures: list[Future] = [controls, *known.values()]
            for future in futures:
                future.add_done_callback(lambda _: progress.advance(task))
            # Seed by seed, so that a trace that two models share is soon freed.
            left = sorted((run for run in runs if run not in done), key=lambda run: run.seed)
            done |= zip(left, pool.map(analysed, left), strict=True)
            references = {name: future.result() for name, future in known.items()}, controls.result()
        finally:
            pool.shutdown(cancel_futures=True)
    names = dict.fromkeys(run.model for run in runs)
    models = {name: ModelAnalysis(name, [done[run] for run in runs if run.model == name]) for name in names}
    focus = models[min(runs, key=lambda run: run.is_ours).model]
    shown = [model for model in models.values() if model.layers]
    matches = {model.name: _matches(model, people.table, seed) for model in shown if people.table}
    human_rsa = _human_rsa(shown, people, seed)
    return ParkResults([*models.values()], focus, *references, people, matches, human_rsa, failures, likeness)


def _likeness(
    runs: list[PlannedRun],
    benchmark: cogmap.Benchmark,
    kept: Callable[..., Any],
    failures: Failures,
    progress: Progress,
) -> Likeness:
    """An agent that fails here keeps its other analyses."""
    likeness = Likeness(
        unscored={name: NoLikeness(NOT_APPLICABLE, why) for name, why in failures.not_applicable.items()}
    )
    agents = {run.model: run.agent for run in runs if run.agent}
    task = progress.add_task("Comparing with people", total=len(agents))
    for agent in agents.values():
        likeness.add(agent, benchmark, kept)
        progress.advance(task)
    progress.remove_task(task)
    for name, (status, why) in likeness.unscored.items():
        if status == FAILED:
            failures[name] = f"In the comparison with people, where some trials have no feedback: {why}"
    return likeness


def _human_rsa(models: list[ModelAnalysis], people: People, seed: int) -> cogmap.RSAResult | None:
    """A seed's RDM is the mean over its domains, and a model scores the mean of its seeds' similarities."""
    if not people.rdms:
        return None
    rdms: dict[str, Any] = {}
    for model in models:
        for layer in model.layers:
            name = model.name if layer == model.layers[0] else f"{model.name}: {layer}"
            rdms[name] = [cogmap.RDM(each.rdms[layer].mean(axis=0)) for each in model.seeds]
    rdms |= {f"known code: {name}": cogmap.RDM(pdist(POSITIONS, by)) for name, by in _KNOWN_METRICS.items()}
    return cogmap.rsa(people.rdms, rdms, seed=seed)


def _matches(model: ModelAnalysis, human: HumanValues, seed: int) -> pd.DataFrame:
    keys = {
        "bins": (model.phase_sources[0], "grid_bins"),
        "symmetry": (model.phase_sources[0], "grid_against_shuffles"),
        "rsa": (model.layers[0], "rsa"),
    }
    rows = {m: score_match(values["mean"], model.pooled[keys[m]], seed) for m, values in human.items()}
    return pd.DataFrame.from_dict(rows, orient="index")


def score_match(human: pd.Series, model: pd.DataFrame, seed: int) -> dict[str, float]:
    """Pearson's r with the model's means, and p from reordering the terms. `shuffled_r` is the r that the
    model reaches with its items' positions shuffled, where that has a shape."""
    model = model.loc[human.index].dropna(subset="estimate")
    values = human[model.index].to_numpy()
    if np.ptp(model["estimate"]) == 0 or np.ptp(values) == 0:
        return {"estimate": np.nan, "p": np.nan, "n": len(values), "shuffled_r": np.nan}
    method = stats.PermutationMethod(n_resamples=9999, random_state=np.random.default_rng(seed))
    match = stats.pearsonr(values, model["estimate"].to_numpy(), alternative="greater", method=method)
    has_shape = not isinstance(human.index[0], str)
    shuffled = np.corrcoef(values, model["null_mean"])[0, 1] if has_shape else np.nan
    return {"estimate": match.statistic, "p": match.pvalue, "n": len(values), "shuffled_r": shuffled}
