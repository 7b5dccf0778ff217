"""A run's analyses under the names that results.csv gives them, and their pooling over a model's seeds."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from cogmap import InputError, PairGridResult, TraceAnalysis
from cogmap.stats import group_test
from comparisons._group_tests import mean_test
from comparisons.panels import block_means
from comparisons.park2021._rules import Evidence
from comparisons.park2021._runs import Run

SCORED_TRIALS = 100
MAPS = {"euclidean": "euclidean", "cityblock": "city-block", "x": "x only", "y": "y only"}  # term: label
LEARNING = ("behaviour", "learning")
_TESTS_OF_COUNTS: dict[str, Any] = {"learning": partial(mean_test, trials=SCORED_TRIALS), "decode": mean_test}
_PHASE_SOURCES = {"earlier": "25 trials earlier", "rerun": "second run"}

Key = tuple[str, str]  # what was analysed (a layer, or where the grid phase came from), and the analysis


@dataclass(frozen=True, eq=False)
class PaperMeasure:
    table: pd.DataFrame  # a row per term, tested across the domains (across items if there is one domain)
    by_domain: pd.DataFrame  # domains x terms


@dataclass(eq=False)
class RunAnalysis:
    """What is kept of a run once its trace is gone."""

    model: str
    seed: int
    n_domains: int
    provenance: dict[str, Any]
    is_new: bool
    evidence: dict[str, Evidence] = field(default_factory=dict)  # by layer
    measures: dict[Key, PaperMeasure] = field(default_factory=dict)
    rdms: dict[str, np.ndarray] = field(default_factory=dict)  # by layer: domains x pairs, over their mean
    ramp: tuple[np.ndarray, np.ndarray] | None = None  # trials, and the accuracy up to each
    skipped: dict[str, str] = field(default_factory=dict)  # by layer: why

    @property
    def across(self) -> str:
        return "domains" if self.n_domains > 1 else "items"


def analyse(run: Run, seed: int) -> RunAnalysis:
    found = RunAnalysis(run.model, run.seed, run.trace.sizes["domain"], run.provenance, run.is_new)
    # A group's interval is across its domains, and needs no bootstrap.
    trace = TraceAnalysis(run.trace, n_bootstraps=1000 if found.n_domains == 1 else 0, seed=seed)
    if trace.scores is not None:
        accuracy, trials = trace.accuracy(SCORED_TRIALS).to_frame(), min(SCORED_TRIALS, trace.scores.shape[1])
        found.measures[LEARNING] = PaperMeasure(mean_test(accuracy, 0.5, trials=trials), accuracy)
        found.ramp = block_means(trace.scores)
    for layer in trace.layers:
        vectors = np.array([rdm.vector for rdm in trace.rdms(layer)])
        if (flat := np.ptp(vectors, axis=1) <= 1e-11 * vectors.max(axis=1)).any():
            fault = f"are all equally far apart in {layer}"
            if not vectors[flat.argmax()].any():
                fault = f"have the same {layer} (a constant layer)"
            found.skipped[layer] = f"The 16 items {fault} in domain {flat.argmax()} of {run.model}."
            continue
        found.evidence[layer] = Evidence.measure(trace.values(layer), seed)
        found.rdms[layer] = vectors / vectors.mean(axis=1, keepdims=True)
        found.measures |= {(layer, name): measure for name, measure in _layer_measures(trace, layer).items()}
    if not found.measures:
        raise InputError(" ".join(found.skipped.values()) or f"{run.model} has no layer and no behaviour.")
    for layer in list(found.rdms)[:1]:
        copies = {_PHASE_SOURCES[copy.rpartition("_")[2]]: copy for copy in trace.copies(layer)}
        for source, fit in (run.phase_sources or copies or {"same activations": layer}).items():
            measures = grid_measures(trace.pair_grid_code(layer, fit))
            found.measures |= {(source, name): measure for name, measure in measures.items()}
    return found


def _across_domains(values: pd.DataFrame) -> PaperMeasure:
    return PaperMeasure(group_test(values), values)


def _described(values: pd.DataFrame, null_means: pd.DataFrame | None = None) -> PaperMeasure:
    """Points of a curve, which have intervals and no test."""
    table = pd.DataFrame({"estimate": values.mean(), "n": len(values), "sem": values.sem()})
    return PaperMeasure(table if null_means is None else table.assign(null_mean=null_means.mean()), values)


def _layer_measures(trace: TraceAnalysis, layer: str) -> dict[str, PaperMeasure]:
    distance, rsa = trace.distance_code(layer, hosoya_count=True), trace.rsa(layer)
    curves = distance.subject_curves.droplevel("reference").T.rename(columns=lambda d: round(d, 3))
    return {
        "distance_code": _renamed(distance, ["distance"]),
        "distance_curve": _described(curves / np.array([[rdm.vector.mean()] for rdm in trace.rdms(layer)])),
        "rsa": _renamed(rsa, list(MAPS)),
        "decode": PaperMeasure(*trace.decode_ranks(layer)),
        "decode_vectors": PaperMeasure(*trace.decode_ranks(layer, regression=True)),
    }


def _renamed(result: Any, terms: list[str]) -> PaperMeasure:
    return PaperMeasure(result.table.set_axis(terms), result.subject_estimates.set_axis(terms, axis=1))


def grid_measures(result: PairGridResult) -> dict[str, PaperMeasure]:
    effects = result.subject_estimates
    contrasts = pd.DataFrame({f"6 - {k}": effects[6] - effects[k] for k in (4, 8)})
    bins = result.bins[result.bins["symmetry"] == 6].pivot(index="subject", columns="angle")
    return {
        "grid_against_zero": _across_domains(pd.concat([effects, contrasts], axis=1)),
        "grid_against_shuffles": PaperMeasure(result.table, effects),
        "grid_bins": _described(bins["signal"], bins["null_mean"]),
    }


@dataclass(frozen=True, eq=False)
class ModelAnalysis:
    """A model's seeds. Its claims are tested across them, or within the run if there is only one."""

    name: str
    seeds: list[RunAnalysis]

    @property
    def across(self) -> str:
        return "model seeds" if len(self.seeds) > 1 else self.seeds[0].across

    @property
    def layers(self) -> list[str]:
        """The first is the one that the paper's grid procedure is run on."""
        return [layer for layer, analysis in self.pooled if analysis == "rsa"]

    @property
    def phase_sources(self) -> list[str]:
        """The first is the paper's way, and any second one is independent of the tested vectors."""
        return [source for source, analysis in self.pooled if analysis == "grid_bins" and self.layers]

    @cached_property
    def evidence(self) -> dict[str, Evidence]:
        return {layer: Evidence.pool([each.evidence[layer] for each in self.seeds]) for layer in self.layers}

    @cached_property
    def new(self) -> "ModelAnalysis | None":
        """The seeds that are the untouched test, if there are others too."""
        seeds = [each for each in self.seeds if each.is_new]
        return ModelAnalysis(self.name, seeds) if 0 < len(seeds) < len(self.seeds) else None

    @property
    def counted(self) -> str:
        n = len(self.seeds) if len(self.seeds) > 1 else self.seeds[0].n_domains
        return f"{n} {self.across}" if n > 1 else "one domain"

    def by_seed(self, key: Key, column: str = "estimate") -> pd.DataFrame:
        """Seeds x terms."""
        tables = [each.measures[key].table for each in self.seeds]  # all with the same terms
        values = np.array([table[column].to_numpy() for table in tables])
        return pd.DataFrame(values, [each.seed for each in self.seeds], tables[0].index)

    @cached_property
    def pooled(self) -> dict[Key, pd.DataFrame]:
        """The analyses that every seed allowed."""
        tables = {key: measure.table for key, measure in self.seeds[0].measures.items()}
        if len(self.seeds) == 1:
            return tables
        return {k: self._pool(k, t) for k, t in tables.items() if all(k in s.measures for s in self.seeds)}

    def _pool(self, key: Key, like: pd.DataFrame) -> pd.DataFrame:
        null_means = self.by_seed(key, "null_mean") if "null_mean" in like else None
        if "p" not in like:
            return _described(self.by_seed(key), null_means).table
        counts = {name: self.by_seed(key, name).sum() for name in like if name.startswith("n_rising")}
        notes = {"note": like["note"]} if "note" in like else {}
        # Each seed meets its own entities, in shuffled rows, so no shared stimuli bias this test.
        test = _TESTS_OF_COUNTS.get(key[1], group_test)
        table = test(self.by_seed(key), null_means).assign(**counts, **notes)
        table["withheld"] = self.by_seed(key, "withheld").max() if "withheld" in like else ""
        if (is_withheld := table["withheld"] != "").any():
            table.loc[is_withheld, ["ci_low", "ci_high", "p", "t"]] = np.nan
        return table
