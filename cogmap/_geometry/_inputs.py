"""Read a layer's activity, in any of its layouts, and the items' positions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cogmap._checks._arguments import as_columns, as_floats, as_labels, factorize, one_layer, to_numpy
from cogmap._checks._errors import InputError, InputTypeError
from cogmap._checks._groups import is_group, of_subject, per_subject, subject_index
from cogmap._checks._labels import in_row_order, index_labels, match_labels, natural_key, preview, time_order
from cogmap._checks._unit_columns import refuse_label_columns
from cogmap._geometry._trials import MeanNoise, Trials
from cogmap._output._result import Result

MOST_ITEMS = 400
_CHUNK_VALUES = 2**20  # enough that the cost of each NumPy call is shared by many domains
_ROUND_OFF = 1e-6  # relative; activity and positions are often float32

AnyResult = TypeVar("AnyResult", bound=Result)


@dataclass(frozen=True)
class UnitBlocks:
    """Blocks of domains x items x units. A subject has one domain or more."""

    name: str
    blocks: list[np.ndarray]
    subject_of_domain: np.ndarray
    noise: list[MeanNoise | None]  # by domain; None for bare means, and for trials that repeat no item

    @property
    def n_subjects(self) -> int:
        return int(self.subject_of_domain[-1]) + 1

    def chunks(self, values_per_domain: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Which domains, and their activity as float64."""
        first = 0
        # Subjects share a chunk, which is much faster, unless their trials give each a noise of its own.
        for _, alike in groupby(self.blocks, id if any(self.noise) else lambda block: block.shape[1:]):
            domains = [domain for block in alike for domain in block]
            size = max(1, _CHUNK_VALUES // max(domains[0].size, values_per_domain))
            for start in range(0, len(domains), size):
                chunk = np.array(domains[start : start + size], np.float64)
                yield slice(first, first + len(chunk)), chunk
                first += len(chunk)

    def by_subject(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values` (domains x columns) over each subject's domains."""
        if self.n_subjects == len(values):
            return values
        sizes = np.bincount(self.subject_of_domain)
        return np.add.reduceat(values, sizes.cumsum() - sizes) / sizes[:, None]

    def describe(self, domain: int) -> str:
        """Words that place a fault in a message."""
        subject = int(self.subject_of_domain[domain])
        own = np.flatnonzero(self.subject_of_domain == subject)
        within = f", domain {domain - own[0]}," if len(own) > 1 else ""
        return self.name + of_subject(subject, self.n_subjects) + within


@dataclass(frozen=True)
class ItemLayout:
    """The items of a call, in the order into which every array's are brought."""

    points: np.ndarray  # items x axes
    axes: list[str]  # the axes' names, if they have any
    dim: Any  # the items' dimension in a DataArray
    labels: list[Any] | None
    source: str  # the argument that the labels come from
    coordinates: tuple[str, ...] = ()  # if given, an item's label is its values of these
    trials: tuple[Trials, ...] = ()  # one for all subjects, or one for each; empty if the rows are the items
    contexts: Any = None  # by item, where there are `trials`

    def rows_of(self, X: Any, name: str) -> list[int] | slice:
        if not self.coordinates:
            own = _item_labels(X, self.dim, self.labels)
            advice = " If they are in that order, pass positions.to_numpy()." * (self.source == "positions")
            return match_labels(self.labels, own, (self.source, name), advice=advice)
        if not all(label in getattr(X, "coords", ()) for label in self.coordinates):
            return slice(None)
        own = _coordinate_labels(X, self.coordinates)
        if own != self.labels and len(set(own)) < len(own):
            raise InputError(
                f"{name} lists its positions in another order than the first array, and each occurs twice. "
                f"Pass contexts as the name of a coordinate."
            )
        return match_labels(self.labels, own, (self.source, name))


def as_population(X: Any, name: str, items: ItemLayout) -> UnitBlocks:
    """`X` is [subjects x [domains x]] rows x units, or a list with [domains x] rows x units per subject."""
    if is_group(X) or len(items.trials) > 1:
        subjects = one_layer(X, name)
        designs = items.trials if len(items.trials) > 1 else (items.trials or (None,)) * len(subjects)
        if len(designs) != len(subjects):
            raise InputError(f"{name} has {len(subjects)} subjects, but the labels are for {len(designs)}.")
        arrays = [_as_array(one, f"{name}[{i}]", items, designs[i], 3) for i, one in enumerate(subjects)]
    else:
        array = _as_array(X, name, items, items.trials[0] if items.trials else None, 4)
        arrays = list(array) if array.ndim == 4 else [array]
        designs = (items.trials or (None,)) * len(arrays)
    blocks = [array.reshape(-1, *array.shape[-2:]) for array in arrays]
    noise: list[MeanNoise | None] = []
    for i, trials in enumerate(designs):
        if trials is None:
            noise += [None] * len(blocks[i])
        else:
            means, own = zip(*map(trials.average, blocks[i]), strict=True)
            blocks[i] = np.array(means)
            noise += own
    if len(blocks) == 1:  # one subject's domains are all the sample there is
        return UnitBlocks(name, blocks, np.arange(len(blocks[0])), noise)
    return UnitBlocks(name, blocks, np.repeat(np.arange(len(blocks)), [len(b) for b in blocks]), noise)


def _as_array(X: Any, name: str, items: ItemLayout, trials: Trials | None, most_dims: int) -> np.ndarray:
    X, item_dim = one_layer(X, name), items.dim
    is_episodes = getattr(X, "attrs", {}).get("observations") == "episodes" and "observation" in X.dims
    if is_episodes and trials is None:
        raise InputError(
            f"{name} was recorded over episodes, so its observations are not items. Average the steps by "
            f"their `first_item`, or take each item's activity from a trace: cogmap.rollout(...)[layer]."
        )
    refuse_label_columns(X, name)
    array = to_numpy(X, name)
    if item_dim in getattr(X, "dims", ()):  # whatever follows the items, such as steps or pixels, is units
        array = array.reshape(*array.shape[: X.dims.index(item_dim) + 1], -1)
    if array.dtype.kind != "f" or not array.size or not np.isfinite(array).all():
        array = as_floats(array, name)
    n_rows = len(items.points if trials is None else trials.items)
    if not 2 <= array.ndim <= most_dims or array.shape[-2] != n_rows:
        raise InputError(
            f"{name} has shape {array.shape}, but there are {n_rows} {'rows' if trials else 'positions'}. "
            f"Pass items x units, or trials x units with items=. For a group, pass a list of those."
        )
    return array if trials else array[..., items.rows_of(X, name), :]


def as_items(
    positions: Any, X: Any, name: str, contexts: Any = None, items: Any = None, runs: Any = None
) -> ItemLayout:
    """The items that `positions` describes, in the order of the first array in `X` unless it has labels.

    With `items`, or with a list of positions by subject, they are sorted by position.
    """
    if items is None and runs is not None:
        raise InputError("runs is for trials, so it needs items. Pass each row's item as items=.")
    if items is not None or is_group(positions) or _is_by_subject(contexts):
        return _layout_of_trials(positions, X, name, contexts, items, runs)
    names = [positions] if isinstance(positions, str) else positions
    if isinstance(names, list | tuple) and names and all(isinstance(each, str) for each in names):
        columns = [coordinate(each, "positions", X) for each in names]
        keys = (*names, coordinate(contexts, "contexts", X).name) if isinstance(contexts, str) else (*names,)
        labels: list[Any] | None = _coordinate_labels(_first_array(X), keys)
        return ItemLayout(
            _as_points(np.column_stack(columns)), list(names), columns[0].dims[0], labels, name, keys
        )
    points, first = _as_points(positions), _first_array(X)
    labels = _item_labels(first, "observation", index_labels(positions))
    own = index_labels(positions, labels)
    axes = [str(each) for each in positions.columns] if isinstance(positions, pd.DataFrame) else []
    if labels is None or len(labels) != len(points):
        return ItemLayout(points, axes, "observation", own, "positions")
    rows = match_labels(labels, own, (name, "positions"))
    if isinstance(rows, list) and not isinstance(contexts, str | None) and not index_labels(contexts, labels):
        raise InputError(
            f"{name} and positions list the items in different orders, and contexts has no labels. Pass "
            f'pd.Series(contexts, index=pd.Index(names, name="condition")), with the items in its order.'
        )
    return ItemLayout(points[rows], axes, "observation", labels, name)


def _is_by_subject(labels: Any) -> bool:
    return is_group(labels, 1) and not isinstance(labels[0], tuple)


def _layout_of_trials(positions: Any, X: Any, name: str, contexts: Any, items: Any, runs: Any) -> ItemLayout:
    while isinstance(X, Mapping) and len(X):
        X = next(iter(X.values()))
    has_own = is_group(positions) or any(map(_is_by_subject, (contexts, items, runs)))
    subjects = [_first_array(one) for one in X] if is_group(X) or has_own else [X]
    arguments = {"contexts": contexts, "items": items, "runs": runs}
    by_subject = [per_subject(positions, "positions", len(subjects), 2)]
    by_subject += [per_subject(value, key, len(subjects)) for key, value in arguments.items()]
    layouts = [
        _one_subjects_trials(one, name + of_subject(i, len(subjects)), *own)
        for i, (one, *own) in enumerate(zip(subjects, *by_subject, strict=True))
    ]
    first = layouts[0]
    for i, own in enumerate(layouts):
        same = own.points.shape == first.points.shape and np.array_equal(own.contexts, first.contexts)
        if not same or np.abs(own.points - first.points).max() > _ROUND_OFF * np.abs(first.points).max():
            raise InputError(
                f"Subject {i} has other positions than subject 0 ({len(own.points)} and {len(first.points)} "
                f"items). Keep the items that all subjects have."
            )
    return replace(first, trials=tuple(own.trials[0] for own in layouts))


def _one_subjects_trials(
    X: Any, name: str, positions: Any, contexts: Any, items: Any, runs: Any
) -> ItemLayout:
    dim = "observation"
    if hasattr(X, "coords") and X.ndim > 1:
        dim = dim if dim in X.dims else X.dims[-2]
        X = X.transpose(dim, ...)
    elif not isinstance(X, pd.DataFrame):
        X = np.moveaxis(np.atleast_2d(to_numpy(X, name)), -2, 0)
    codes, labels = np.arange(len(X)), index_labels(X)
    if items is not None:
        codes, labels = factorize(as_labels(items, "items", len(X), X))
        by_name = sorted(range(len(labels)), key=[natural_key(label) for label in labels].__getitem__)
        codes, labels = np.argsort(by_name)[codes], [labels[i] for i in by_name]
    axes = [str(each) for each in positions.columns] if isinstance(positions, pd.DataFrame) else []
    names = [positions] if isinstance(positions, str) else positions
    if isinstance(names, list | tuple) and names and all(isinstance(each, str) for each in names):
        axes, positions = list(names), as_columns(positions, "positions", X)
    if isinstance(contexts, str):
        contexts = as_labels(contexts, "contexts", len(X), X)
    points = _as_points(_by_item(positions, "positions", X, codes, labels))
    keys = list(points.T[::-1])
    if contexts is not None:
        contexts = as_labels(_by_item(contexts, "contexts", X, codes, labels), "contexts", len(points))
        keys.append(contexts.astype(str))
    order = np.lexsort(keys)
    run_codes = np.zeros_like(codes) if runs is None else factorize(as_labels(runs, "runs", len(X), X))[0]
    by_time = time_order(X)
    trials = Trials(
        np.argsort(order)[codes], run_codes, by_time[np.argsort(run_codes[by_time], kind="stable")]
    )
    contexts = None if contexts is None else contexts[order]
    is_checked = runs is not None and len(points) <= 2 * MOST_ITEMS  # `check_items` refuses more
    together = np.zeros(len(points)) if contexts is None else contexts
    if is_checked and len(set(zip(trials.linked_items, together, strict=True))) > len(set(together)):
        raise InputError(
            f"The runs of {name} fall into groups with no item in common, so an offset between runs cannot "
            f"be told from a difference between items. If runs have no offsets, pass runs=None."
        )
    return ItemLayout(points[order], axes, dim, None, "items", (), (trials,), contexts)


def _by_item(values: Any, name: str, X: Any, codes: np.ndarray, labels: list[Any] | None) -> np.ndarray:
    """An argument with a row per item, in the order of `labels`. It may have one per trial."""
    n_items, array = codes.max() + 1, np.atleast_1d(to_numpy(values, name))
    own = index_labels(values, labels)
    if len(array) == n_items == len(codes) and own is None and (codes != np.arange(n_items)).any():
        raise InputError(
            f"Each item has one row, so {name} may follow the rows or the items' labels. Give it labels: "
            f'pd.DataFrame({name}, index=pd.Index(names, name="condition")).'
        )
    if len(array) == n_items:
        return array[match_labels(labels, own, ("items", name))]
    if len(array) != len(codes):
        raise InputError(
            f"{name} has {len(array)} rows, but there are {n_items} items in {len(codes)} trials. Pass a row "
            f"for each item that occurs, or for each trial."
        )
    array = to_numpy(in_row_order(values, name, X), name)
    array = _as_points(array) if name == "positions" else array
    first = array[np.unique(codes, return_index=True)[1]]
    if (differs := (first[codes] != array).reshape(len(codes), -1).any(axis=1)).any():
        raise InputError(
            f"{name} differs between the trials of item {preview([(labels or [])[codes[differs][0]]])}. Give "
            f"each position, in each context, a label of its own in items."
        )
    return first


def _first_array(X: Any) -> Any:
    while isinstance(X, list | tuple | Mapping) and len(X):
        X = next(iter(X.values() if isinstance(X, Mapping) else X))
    return X


def _item_labels(X: Any, item_dim: Any, among: list[Any] | None) -> list[Any] | None:
    if hasattr(X, "coords") and X.ndim > 2:
        X = X.transpose(item_dim if item_dim in X.dims else X.dims[-2], ...)
    return index_labels(X, among)


def _coordinate_labels(X: Any, names: Sequence[str]) -> list[Any]:
    """Each item's values of the coordinates. Numbers are compared as float32, which positions often are."""
    columns = [X.coords[name].values for name in names]
    return list(
        zip(*((c.astype(np.float32) if c.dtype.kind == "f" else c).tolist() for c in columns), strict=True)
    )


def _as_points(positions: Any) -> np.ndarray:
    """Items x axes, with coordinates that differ by round-off made equal."""
    points = as_columns(positions, "positions", None).copy()
    for column in points.T:
        order = np.argsort(column)
        starts = np.diff(column[order], prepend=-np.inf) > _ROUND_OFF * np.ptp(points, axis=0).max()
        column[order] = column[order][starts][np.cumsum(starts) - 1]
    return points


def coordinate(label: str, name: str, X: Any) -> Any:
    """The coordinate of that name, on `X` or on the first array that it holds."""
    X = _first_array(X)
    if not hasattr(X, "coords"):
        raise InputTypeError(f"{name} names {label!r}, but the data has no coordinates. Pass the values.")
    if label not in X.coords or X.coords[label].ndim != 1:
        raise InputError(f"{name} names {label!r}, but the data's coordinates are {list(X.coords)}.")
    return X.coords[label]


def check_items(points: np.ndarray, fewest: int, remedy: str = "") -> None:
    _, first, inverse = np.unique(points, axis=0, return_index=True, return_inverse=True)
    if len(first) < len(points):
        again = np.setdiff1d(np.arange(len(points)), first)[0]
        raise InputError(
            f"positions has repeated positions: items {first[inverse.ravel()[again]]} and {again} are both "
            f"at {points[again].tolist()}. For trials, pass items, with a label per position{remedy}."
        )
    if len(points) < fewest:
        raise InputError(f"There are too few items: {len(points)}. Pass at least {fewest}.")
    if len(points) > MOST_ITEMS:
        raise InputError(
            f"There are too many items: {len(points)}. Average them in bins, to {MOST_ITEMS} at most."
        )


def spans_a_plane(points: np.ndarray) -> bool:
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return points.shape[1] == 2 and bool(spread[1] > _ROUND_OFF * spread[0])


def centre_units(activity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Domains x items x units without each unit's mean, and the units' lengths: 0 for a constant one."""
    mean = activity.sum(axis=1, keepdims=True) / activity.shape[1]
    centred = activity - mean
    lengths = np.sqrt(np.einsum("diu,diu->du", centred, centred))
    return centred, np.where(lengths > _ROUND_OFF * np.abs(mean[:, 0]), lengths, 0.0)


def as_results(
    results: Sequence[AnyResult] | Mapping[Any, AnyResult], kind: type[AnyResult]
) -> tuple[pd.Index, list[AnyResult]]:
    """The subjects' names and their results, which must come from like calls."""
    if not isinstance(results, Mapping | list | tuple) or not results:
        raise InputTypeError(f"results must be a list or dict with a {kind.__name__} per subject.")
    named = dict(results if isinstance(results, Mapping) else enumerate(results))
    first = next(iter(named.values()))
    for name, result in named.items():
        if not isinstance(result, kind):
            raise InputTypeError(f"results[{name!r}] is a {type(result).__name__}, not a {kind.__name__}.")
        if result.settings != first.settings or not result.table.index.equals(first.table.index):
            raise InputError(
                f"results[{name!r}] has other settings or layers than the first. Make each with the same."
            )
    return subject_index(named), list(named.values())
