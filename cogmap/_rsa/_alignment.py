"""Bring the RDMs of a call into one order of conditions, as plain arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogmap._checks._arguments import refuse_extremes, to_numpy
from cogmap._checks._errors import InputError, InputTypeError, warn
from cogmap._checks._groups import subject_index
from cogmap._checks._labels import match_labels
from cogmap._checks._memory import check_memory
from cogmap._rsa._rdm import RDM, is_rsatoolbox
from cogmap._rsa._sampling import Sampling

FEWEST_PAIRS = 3

# An rsatoolbox.rdm.RDMs is accepted wherever an RDM is, and a networkx graph wherever distances are.
RDMLike: TypeAlias = RDM | ArrayLike
RDMs: TypeAlias = RDMLike | Sequence[RDMLike] | Mapping[Any, RDMLike]
SeededRDMs: TypeAlias = RDMs | Mapping[Any, RDMs] | Sequence[Mapping[Any, RDMs]]
Named: TypeAlias = dict[Any, RDM]


@dataclass(frozen=True)
class AlignedRDMs:
    """Rows are RDM vectors over all pairs, with NaN where one is missing."""

    data: np.ndarray
    models: np.ndarray
    controls: np.ndarray
    n_conditions: int
    subjects: pd.Index
    names: pd.Index
    descriptions: tuple[str, ...]  # how an error names each row of data, models and controls
    samplings: tuple[Sampling | None, ...] = ()  # by subject
    dissimilarity: str | None = None  # the data's metric in words, if all subjects are known to share it
    own: tuple[
        "AlignedRDMs", ...
    ] = ()  # by subject, if they have models of their own; `models` is the first's
    control_names: tuple[Any, ...] = ()

    @cached_property
    def shared(self) -> np.ndarray:
        """The pairs that every RDM has."""
        return ~np.isnan(np.vstack([self.data, self.models, self.controls])).any(axis=0)

    @property
    def is_group(self) -> bool:
        return len(self.data) > 1

    @property
    def parts(self) -> tuple["AlignedRDMs", ...]:
        """The subjects, in studies that each have one set of models."""
        return self.own or (self,)

    def each_subject(self) -> tuple["AlignedRDMs", ...]:
        data = np.where(self.shared, self.data, np.nan)
        return self.own or tuple(
            replace(self, data=row[None], samplings=self.samplings[i : i + 1]) for i, row in enumerate(data)
        )

    def changed(self, change: Callable[["AlignedRDMs"], "AlignedRDMs"]) -> "AlignedRDMs":
        """With a change made to the whole, and to each subject's own study."""
        return replace(change(self), own=tuple(map(change, self.own)))

    def each_model(self, *, beside_the_rest: bool = False) -> list["AlignedRDMs"]:
        def only(i: int, part: AlignedRDMs) -> AlignedRDMs:
            controls = np.delete(part.models, i, axis=0) if beside_the_rest else part.controls
            return replace(part, models=part.models[[i]], controls=controls, names=part.names[[i]])

        return [self.changed(partial(only, i)) for i in range(len(self.models))]


class Seeds(NamedTuple):
    """Which of a study's models are seeds of one model."""

    names: pd.Index  # of the models
    counts: np.ndarray  # by model
    columns: list[tuple[Any, Any]]  # (model, seed)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """... x models, from ... x every seed of every model."""
        if self.counts.max() == 1:
            return values
        return np.add.reduceat(values, self.counts.cumsum() - self.counts, axis=-1) / self.counts


def as_rdm(value: Any, name: str) -> RDM:
    if isinstance(value, RDM):
        return value
    try:
        return RDM.from_rsatoolbox(value) if is_rsatoolbox(value) else RDM(value)
    except (InputError, InputTypeError) as error:
        if "observation" in getattr(value, "dims", ()):
            raise InputError(
                f"{name} holds recorded activations, not an RDM. Pass cogmap.compute_rdm(layer), or use "
                f"cogmap.geometry, which takes all that record returns."
            ) from None
        raise type(error)(f"{name} is not an RDM: {error}") from None


def as_rdms(values: Any, name: str, default: str | None = None) -> dict[Any, RDM]:
    """One RDM (under the key `default`, or 0), or a dict, sequence or stack of them, as a dict."""
    if isinstance(values, Mapping):
        items = dict(values)
    elif _holds_several(values):
        items = {index: values[index] for index in range(len(values))}
    else:
        return {default or 0: as_rdm(values, name)}
    if not items:
        raise InputError(f"{name} is empty. Pass at least one RDM.")
    return {key: as_rdm(value, f"{name}[{key!r}]") for key, value in items.items()}


def as_seeded_models(models: Any) -> dict[Any, Named]:
    """Model -> seed -> RDM. Only in a dict of models can one of them hold several RDMs."""
    if not isinstance(models, Mapping) or not models:
        return {name: {0: rdm} for name, rdm in as_rdms(models, "models", "model").items()}
    return {name: as_rdms(seeds, f"models[{name!r}]") for name, seeds in models.items()}


def flatten_seeds(models: Any) -> tuple[Named, Seeds]:
    """Every seed of every model."""
    seeds = as_seeded_models(models)
    columns = [(name, seed) for name, own in seeds.items() for seed in own]
    rdms = {name if len(seeds[name]) == 1 else (name, seed): seeds[name][seed] for name, seed in columns}
    names = pd.Index(list(seeds), name="model", tupleize_cols=False)
    return rdms, Seeds(names, np.array([len(own) for own in seeds.values()]), columns)


def align_models(data: Named, models: Any, controls: Any, name: str = "data") -> tuple[AlignedRDMs, Seeds]:
    """`models` and `controls` are as the caller gave them: shared, or a list with a dict for each subject."""

    def each(value: Any, argument: str) -> list[Any]:
        is_list = isinstance(value, list | tuple) and value and isinstance(value[0], Mapping)
        return one_each(value, argument, len(data)) if is_list else [value]

    rdms, seeds = zip(*map(flatten_seeds, each(models, "models")), strict=True)
    held = [{} if own is None else as_rdms(own, "controls", "control") for own in each(controls, "controls")]
    return align(data, list(rdms), held, arguments=(name, "models")), seeds[0]


def one_each(values: Any, name: str, n_subjects: int) -> list[Any]:
    if len(values) != n_subjects:
        raise InputError(
            f"{name} is a list for {len(values)} subjects, but there are {n_subjects}. Pass one for all, or "
            f"one for each."
        )
    return list(values)


def _holds_several(values: Any) -> bool:
    if is_rsatoolbox(values):
        return True
    if not isinstance(values, list | tuple):
        return getattr(values, "ndim", 0) == 3 and "observation" not in getattr(values, "dims", ())[:1]
    if not values or any(isinstance(value, RDM) or is_rsatoolbox(value) for value in values):
        return True
    first = to_numpy(values[0], "data")
    # A nested list that is square and starts with a zero is one matrix.
    return first.ndim > 1 or (first.ndim == 1 and (len(first) != len(values) or first[0] != 0))


def align(
    data: dict[Any, RDM],
    models: Named | list[Named],
    controls: Named | list[Named] | None = None,
    *,
    arguments: tuple[str, str] = ("data", "models"),
) -> AlignedRDMs:
    """A list has each subject's own RDMs. `arguments` are the caller's names for the data and the models."""
    models, controls = (own if isinstance(own, list) else [own or {}] for own in (models, controls))
    described = []
    for name, groups in {arguments[0]: [data], arguments[1]: models, "controls": controls}.items():
        for i, group in enumerate(groups):
            whose = f"{name}[{i}]" if len(groups) > 1 else name
            if group.keys() != groups[0].keys():
                raise InputError(
                    f"{whose} has {list(group)}, but {name}[0] has {list(groups[0])}. Match them."
                )
            described += [(whose if list(group) == [0] else f"{whose}[{k!r}]", group[k]) for k in groups[0]]
    vectors, labels = aligned_vectors(described, n_leading=len(data))
    check_memory(
        8.0 * vectors.shape[1] * (14 * len(vectors) + 12),
        f"Comparing {len(vectors)} RDMs of {described[0][1].n_conditions:,} conditions",
        "Keep fewer conditions with RDM.select.",
    )
    for (name, _), row in zip(described, np.nan_to_num(vectors), strict=True):
        refuse_extremes(row, name)
    rows = np.split(np.arange(len(vectors)), np.cumsum([len(data), len(models) * len(models[0])]))
    model_rows, control_rows = np.split(rows[1], len(models)), np.split(rows[2], len(controls))
    dissimilarities = {rdm._dissimilarity for rdm in data.values()}
    dissimilarity = dissimilarities.pop() if len(dissimilarities) == 1 else None
    samplings = [_sampling_in_order(rdm, labels) for rdm in data.values()]
    if has_own := len(models) > 1 or len(controls) > 1:
        vectors[rows[0][:, None], np.isnan(vectors).any(axis=0)] = np.nan

    def study_of(subjects: np.ndarray) -> AlignedRDMs:
        chosen = subjects, model_rows[subjects[0] % len(models)], control_rows[subjects[0] % len(controls)]
        data_part, model_part, control_part = (vectors[own] for own in chosen)
        return AlignedRDMs(
            data_part,
            model_part,
            control_part,
            described[0][1].n_conditions,
            subject_index(data)[subjects],
            pd.Index(list(models[0]), name="model", tupleize_cols=False),
            tuple(described[row][0] for row in np.concatenate(chosen)),
            tuple(samplings[row] for row in subjects),
            dissimilarity,
            control_names=tuple(controls[0]),
        )

    study = replace(study_of(rows[0]), own=tuple(map(study_of, rows[0][:, None])) if has_own else ())
    n_shared, n_pairs = int(study.shared.sum()), vectors.shape[1]
    if n_shared < FEWEST_PAIRS:
        raise InputError(
            f"{arguments[0]} and {arguments[1]} share {n_shared} pair(s) that are not NaN, which "
            f"is too few. Pass RDMs that share at least {FEWEST_PAIRS}."
        )
    if n_shared < n_pairs:
        warn(f"Some dissimilarities are NaN. Using the {n_shared} of {n_pairs} pairs that every RDM has.")
    return study


def _sampling_in_order(rdm: RDM, labels: tuple[Any, ...] | None) -> Sampling | None:
    in_order = rdm._sampling is None or labels is None or rdm.labels in (None, labels)
    return (rdm if in_order else rdm.select(labels or ()))._sampling


def aligned_vectors(
    described: list[tuple[str, RDM]], n_leading: int
) -> tuple[np.ndarray, tuple[Any, ...] | None]:
    """RDMs x pairs, and the labels. An RDM without labels follows the order of the first `n_leading`."""
    labelled = [(name, rdm) for name, rdm in described if rdm.labels is not None]
    first_name, first = (labelled or described)[0]
    vectors = []
    for name, rdm in described:
        if first.labels is not None and rdm.labels is not None and rdm.labels != first.labels:
            match_labels(first.labels, rdm.labels, (first_name, name))
            rdm = rdm.select(first.labels)
        if rdm.n_conditions != first.n_conditions:
            raise InputError(
                f"{first_name} has {first.n_conditions} conditions, but {name} has {rdm.n_conditions}. "
                f"Pass RDMs of the same conditions."
            )
        vectors.append(rdm.vector)
    if bare := next((name for name, rdm in described if rdm.labels is None), None):
        leading = [(name, rdm) for name, rdm in described[:n_leading] if rdm.labels is not None]
        for name, rdm in leading or labelled:
            match_labels(rdm.labels, None, (name, bare), "cogmap.RDM(values, names)")
    return np.array(vectors), first.labels
