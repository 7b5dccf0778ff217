"""The analyses of a trace, for `cogmap report` and the comparisons alike."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import bdtrc

import cogmap
from cogmap._checks._arguments import as_count, check_option
from cogmap._checks._errors import InputError, InputTypeError, warn
from cogmap._decoding._ranks import RankDecoder
from cogmap._output._result import Result

_COPIES = ("_earlier", "_rerun")
_SURELY = 1e-6  # the p below which an answer is more common than by chance
_Result = TypeVar("_Result", bound=Result)


def has(trace: xr.Dataset, name: str, *dimensions: str) -> bool:
    return name in trace and trace[name].dims[: len(dimensions)] == dimensions


class TraceAnalysis:
    """Analyse what an agent did and represented. A trace carries its own design.

    Tests are across its domains, which a table's `n` counts if there are several.

    Parameters
    ----------
    trace : xarray.Dataset
        From `cogmap.rollout` or `python -m models export`.
    metric : str
        The dissimilarity of two items, as in `compute_rdm`. Hosoya (2024) uses the Euclidean distance.
    n_permutations, n_bootstraps, seed : int
        For each test.

    Attributes
    ----------
    layers : list of str
        Every variable of domain x item x units, but for a layer's `_earlier` and `_rerun` copies.
    positions : DataFrame
        The items' `x` and `y`, as far as the trace has them and they vary.
    scores : ndarray of shape (domains, trials), or None
        1 for a right choice and 0 for a wrong one, with or without feedback. In a sequence, the probability
        given to the item that came. NaN for a missed trial, padding, and a trial not marked as `scored`.

    Examples
    --------
    >>> import cogmap, xarray as xr
    >>> x, y = cogmap.simulate.lattice(4, 4).T
    >>> states = cogmap.simulate.distance_population(cogmap.simulate.lattice(4, 4), n_subjects=5)
    >>> trace = xr.Dataset({"h": (("domain", "item", "unit"), states)}, {"x": ("item", x), "y": ("item", y)})
    >>> cogmap.TraceAnalysis(trace).distance_code("h").table["estimate"].round(3).tolist()
    [1.0]
    """

    def __init__(
        self,
        trace: xr.Dataset,
        *,
        metric: str = "euclidean",
        n_permutations: int = 1000,
        n_bootstraps: int = 1000,
        seed: int = 0,
    ) -> None:
        if not isinstance(trace, xr.Dataset):
            raise InputTypeError(f"trace must be a Dataset, as rollout returns; got {type(trace).__name__}.")
        self._trace, self._metric, self._rdms = trace, metric, dict[str, list[cogmap.RDM]]()
        self._decoders: dict[str, RankDecoder] = {}
        self._random: dict[str, Any] = {"n_permutations": n_permutations, "seed": seed}
        self._resampling: dict[str, Any] = self._random | {"n_bootstraps": n_bootstraps}
        found = [str(name) for name in trace if has(trace, str(name), "domain", "item")]
        found = [name for name in found if trace[name].ndim == 3 and "other_item" not in trace[name].dims]
        self.layers = [name for name in found if name not in {a + b for a in found for b in _COPIES}]
        axes = {axis: trace[axis].values for axis in "xy" if has(trace, axis, "item")}
        self.positions = pd.DataFrame({a: v for a, v in axes.items() if len(set(v)) > 1}, dtype=float)
        self.scores = _scores(trace)

    @cached_property
    def chance(self) -> float:
        """The accuracy to beat, as the trace states it.

        If it does not, or if some answers are clearly more common, it is the accuracy of always giving each
        cue's commonest answer. NaN if neither is known.
        """
        return _chance(self._trace)

    def accuracy(self, last: int = 100) -> pd.Series:
        """Each domain's mean of `scores` at the end of its episode.

        Parameters
        ----------
        last : int
            How many of the last trials that it played.

        Returns
        -------
        Series of shape (domains,)
        """
        if self.scores is None:
            raise InputError("This trace holds no behaviour: it has no choices, rewards or predictions.")
        still_to_play = np.isfinite(self.scores)[:, ::-1].cumsum(axis=1)[:, ::-1]
        scored = np.where(still_to_play <= as_count(last, "last", minimum=1), self.scores, np.nan)
        return pd.DataFrame(scored).mean(axis=1).dropna().rename("accuracy")

    def copies(self, layer: str) -> list[str]:
        """The names of the layer's `_earlier` and `_rerun` copies, on which a grid's phase can be fitted.

        A second run that gave the very same activity is no second measurement, and is left out.

        Parameters
        ----------
        layer : str
            One of `layers`.

        Returns
        -------
        list of str
        """
        copies = [layer + ending for ending in _COPIES if layer + ending in self._trace]
        if f"{layer}_rerun" in copies and np.array_equal(self.values(f"{layer}_rerun"), self.values(layer)):
            warn(f"A second run gave the very same `{layer}`, so no grid phase is taken from it.")
            copies.remove(f"{layer}_rerun")
        return copies

    def values(self, layer: str) -> np.ndarray:
        """Get a layer's activity.

        Parameters
        ----------
        layer : str
            One of `layers`, or of their `copies`.

        Returns
        -------
        ndarray of shape (domains, items, units)
        """
        return self._stored(layer).astype(np.float64, copy=False)

    def _stored(self, layer: str) -> np.ndarray:
        names = [each + ending for ending in ("", *_COPIES) for each in self.layers]
        check_option(layer, "layer", [name for name in names if name in self._trace])
        return self._trace[layer].values

    def rdms(self, layer: str) -> list["cogmap.RDM"]:
        """Each domain's dissimilarities between the items.

        Parameters
        ----------
        layer : str
            One of `layers`.

        Returns
        -------
        list of RDM
        """
        if layer not in self._rdms:
            self._rdms[layer] = [cogmap.compute_rdm(X, metric=self._metric) for X in self.values(layer)]
        return self._rdms[layer]

    def distance_code(self, layer: str, *, hosoya_count: bool = False) -> "cogmap.DistanceCodeResult":
        """`cogmap.distance_code`, with the `euclidean` distance of positions, or else that on the `graph`.

        Parameters
        ----------
        layer : str
            One of `layers`.
        hosoya_count : bool
            As for `cogmap.distance_code`.

        Returns
        -------
        DistanceCodeResult
        """
        reference = dict([next(iter(self._maps.items()))])
        return _of_domains(
            cogmap.distance_code(self.rdms(layer), reference, hosoya_count=hosoya_count, **self._resampling)
        )

    def rsa(self, layer: str) -> "cogmap.RSAResult":
        """`cogmap.rsa` with that distance and, in two dimensions, `city-block`, `x only` and `y only`.

        Parameters
        ----------
        layer : str
            One of `layers`.

        Returns
        -------
        RSAResult
        """
        return _of_domains(cogmap.rsa(self.rdms(layer), self._maps, **self._resampling))

    def decode_ranks(self, layer: str, *, regression: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Decode each axis's rank, holding out the items that share a rank on the other axis.

        With several domains, each gets at most 200 permutations.

        Parameters
        ----------
        layer : str
            One of `layers`.
        regression : bool
            Use `decode_vectors` in place of `decode`.

        Returns
        -------
        table : DataFrame
            That function's table, with a row per axis.
        scores : DataFrame of shape (domains, axes)
        """
        if layer not in self._decoders:
            self._decoders[layer] = RankDecoder(self._stored(layer), self._plane())
        table, scores = self._decoders[layer].decode(regression, **self._random)
        _count_domains(table)
        return table, scores

    def pair_grid_code(self, layer: str, fit: str) -> "cogmap.PairGridResult":
        """Run `cogmap.pair_grid_code` on a layer.

        Parameters
        ----------
        layer : str
            One of `layers`.
        fit : str
            Where the phase comes from: one of the layer's `copies`, or the layer itself.

        Returns
        -------
        PairGridResult
        """
        fitted, tested = list(self.values(fit)), list(self.values(layer))
        return _of_domains(cogmap.pair_grid_code(fitted, tested, self._plane(), **self._random))

    def _plane(self) -> np.ndarray:
        if self.positions.shape[1] != 2:
            raise InputError("Needs positions in two dimensions.")
        return self.positions.to_numpy()

    @cached_property
    def _maps(self) -> dict[str, "cogmap.RDM"]:
        if self.positions.empty:
            if "graph_distance" not in self._trace:
                raise InputError("Needs the items' positions or graph, and this trace has neither.")
            distances = self._trace["graph_distance"].values
            return {"graph": cogmap.RDM(np.where(np.isinf(distances), np.nan, distances))}
        axes = list(self.positions)
        maps = {"euclidean": (axes, "euclidean")}
        if len(axes) == 2:
            maps |= {"city-block": (axes, "cityblock")} | {f"{a} only": ([a], "euclidean") for a in axes}
        return {
            name: cogmap.compute_rdm(self.positions[columns].to_numpy(), metric=metric)
            for name, (columns, metric) in maps.items()
        }


def _of_domains(result: _Result) -> _Result:
    for table in vars(result).values():
        if isinstance(table, pd.DataFrame) and "n_of" in table:
            _count_domains(table)
    return result


def _count_domains(table: pd.DataFrame) -> None:
    if len(table):  # an empty list would change the column's type
        table["n_of"] = ["domains" if word == "subjects" else word for word in table["n_of"]]


def _scores(trace: xr.Dataset) -> np.ndarray | None:
    if all(has(trace, name, "domain", "trial") for name in ("choice", "answer")):
        counts = (trace["choice"] >= 0) & (trace.get("scored", 1) == 1)
        return np.where(counts, trace["choice"] == trace["answer"], np.nan)
    name = "p_correct" if "next_item" in trace else "reward"
    return trace[name].values.astype(np.float64) if has(trace, name, "domain", "trial") else None


def _chance(trace: xr.Dataset) -> float:
    stated = float(trace.attrs.get("chance", np.nan))
    if "answer" not in trace:
        return stated
    answer, cue = (each.values for each in xr.broadcast(trace["answer"], trace.get("cue", xr.DataArray(0))))
    cues, answers = (np.unique(each[answer >= 0], return_inverse=True)[1] for each in (cue, answer))
    if not len(answers):
        return stated
    counts = np.zeros((cues.max() + 1, answers.max() + 1))
    np.add.at(counts, (cues, answers), 1)
    commonest, totals = counts.max(axis=1), counts.sum(axis=1)
    # Where answers are uneven, an agent beats guessing with no regard to the items.
    is_uneven = np.isnan(stated) or (bdtrc(commonest - 1, totals.astype(int), stated) < _SURELY).any()
    return float(commonest.sum() / totals.sum()) if is_uneven else stated
