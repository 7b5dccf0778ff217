"""Join a user's activations to their design, or say why they do not fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from cogmap._cli._design import ROLES, column_names, select_roles
from cogmap._errors import InputError, warn
from cogmap._files._cells import normal_name


@dataclass(frozen=True)
class Observations:
    """Observations x units, and a row of the design for each."""

    X: np.ndarray
    design: pd.DataFrame
    subject_noun: str = "subjects"
    notes: list[str] = field(default_factory=list)

    def __contains__(self, role: str) -> bool:
        return role in self.design

    def get(self, role: str) -> np.ndarray | None:
        return self.design[role].to_numpy() if role in self else None

    @property
    def axes(self) -> list[str]:
        """The position's columns."""
        return [axis for axis in ("x", "y") if axis in self and self.design[axis].nunique() > 1]

    def count(self, role: str) -> int:
        """How many distinct values a column has; without the column, one."""
        return int(self.design[role].nunique()) if role in self else 1

    @property
    def has_runs(self) -> bool:
        """Whether every subject has a run to hold out."""
        return "run" in self and all(own.count("run") > 1 for own in self.by_subject(data=False).values())

    def rows(self, keep: np.ndarray) -> "Observations":
        return self if keep.all() else replace(self, X=self.X[keep], design=self.design[keep])

    def having(self, *roles: str) -> "Observations":
        """The rows that have a value in these columns."""
        complete = self.design[list(roles)].notna().all(axis=1).to_numpy()
        if not complete.all():
            warn(
                f"{np.sum(~complete)} of {len(complete)} rows have no {' or '.join(roles)}, and are left out."
            )
        return self.rows(complete)

    def standardized(self) -> "Observations":
        """Each unit detrended and z-scored within each run of each subject."""
        from cogmap.fmri._patterns import _cleaned

        parts = [role for role in ("subject", "run") if role in self]
        runs = self.design.groupby(parts).indices if parts else {1: np.arange(len(self.X))}
        X = np.empty_like(self.X)
        for run in runs.values():
            name = str(self.design["run"].iloc[run[0]]) if "run" in self else "1"
            X[run] = _cleaned(self.X[run], detrend=True, standardize=True, name=name)
        return replace(self, X=X, notes=[*self.notes, "Each unit is detrended and z-scored within each run."])

    def by_subject(self, *, data: bool = True) -> dict[object, "Observations"]:
        if "subject" not in self:
            return {0: self}
        source = self if data else replace(self, X=self.X[:, :0])
        codes, names = pd.factorize(self.design["subject"])
        return {name: source.rows(codes == code) for code, name in enumerate(names.tolist())}


def join(
    array: np.ndarray | xr.DataArray,
    design: pd.DataFrame | None,
    flags: Mapping[str, str],
    paths: tuple[Path, Path | None],
) -> Observations:
    """`flags` names the columns of roles, and `paths` are those of the activations and the design."""
    notes: list[str] = []
    array, own = _split_labels(array, flags)
    if design is None:
        design = select_roles(own, flags)
        if absent := [f"--{role} {name}" for role, name in flags.items() if role not in design]:
            raise InputError(
                f"{', '.join(absent)}: {paths[0]} has no such label. Pass a table with --design."
            )
        if design.columns.empty:
            raise InputError(
                f"{paths[0]} does not say what its rows are. Pass --design TABLE, with a row for each of its "
                f"{len(array)} rows and any of the columns {', '.join(ROLES)}."
            )
        X = _flattened(array, notes)
    else:
        X, design = _match_rows(array, design, paths, notes)
        if len(own) == len(design):
            X = _match_labels(X, design, own, flags, paths, notes)
    X = _finite_units(X.astype(np.float64, copy=False), paths[0], notes)
    observations = Observations(X, design, notes=notes)
    if "subject" in observations:
        observations = observations.having("subject")
    return observations.having("run") if "run" in observations else observations


def _split_labels(
    array: np.ndarray | xr.DataArray, flags: Mapping[str, str]
) -> tuple[np.ndarray, pd.DataFrame]:
    """The numbers, and the labels along their first dimension. A column named for a role is no unit."""
    if not isinstance(array, xr.DataArray) or array.ndim == 0:
        return np.atleast_1d(array), pd.DataFrame()
    labels = {normal_name(str(k)): c.values for k, c in array.coords.items() if c.dims == array.dims[:1]}
    values = array.values
    if array.dims == ("observation", "unit") and "unit" in array.coords:
        names = [normal_name(str(name)) for name in array["unit"].values]
        is_role = np.isin(names, [*ROLES, *column_names(flags).values()])
        labels |= {names[i]: values[:, i] for i in np.flatnonzero(is_role)}
        values = values[:, ~is_role] if is_role.any() else values
    return values, pd.DataFrame(labels, index=range(len(array)))


def _flattened(array: np.ndarray, notes: list[str]) -> np.ndarray:
    if array.ndim > 2:
        notes.append(f"Each observation has shape {array.shape[1:]}, and is flattened into one row of units.")
    return array.reshape(len(array), array[0].size)


def _match_rows(
    array: np.ndarray, design: pd.DataFrame, paths: tuple[Path, Path | None], notes: list[str]
) -> tuple[np.ndarray, pd.DataFrame]:
    n = len(design)
    if array.ndim == 3 and array.shape[1] == n and "subject" not in design:
        if len(array) == n:
            raise InputError(
                f"{paths[0]} has shape {array.shape}, so either of its first two dimensions could be the {n} "
                f"rows of {paths[1]}. Save it as observations x units, and give any subjects a column."
            )
        notes.append(f"The array of shape {array.shape} is read as subjects x observations x units.")
        subjects = np.repeat(np.arange(1, len(array) + 1), n)
        return array.reshape(-1, array.shape[2]), design.iloc[np.tile(range(n), len(array))].assign(
            subject=subjects
        )
    if len(array) != n:
        remedy = "They need one row each for every observation, in the same order."
        if array.ndim > 1 and array.shape[-1] == n:
            remedy = f"The array has {n} columns, so it looks transposed: if so, add or drop --transpose."
        raise InputError(
            f"{paths[0]} has {len(array)} rows (shape {array.shape}), but {paths[1]} has {n}. {remedy}"
        )
    if array.shape == (n, n):
        notes.append(
            "The array is square. Its rows are taken as the observations; `--transpose` takes its columns."
        )
    return _flattened(array, notes), design


def _match_labels(
    X: np.ndarray,
    design: pd.DataFrame,
    own: pd.DataFrame,
    flags: Mapping[str, str],
    paths: tuple[Path, Path | None],
    notes: list[str],
) -> np.ndarray:
    """Where both files label the rows, they must agree, or name each row once so that they can be matched."""
    names = column_names(flags)
    pairs = [(role, names[role]) for role in ("item", "label", "run", "subject") if names.get(role) in own]
    if "observation" in own and not pd.api.types.is_numeric_dtype(own["observation"]):
        pairs += [("item", "observation"), ("label", "observation")]
    for role, name in pairs:
        if role not in design:
            continue
        theirs, ours = (pd.Index([_as_text(v) for v in values]) for values in (design[role], own[name]))
        if theirs.equals(ours) or (name == "observation" and set(theirs) != set(ours)):
            continue
        if theirs.is_unique and set(theirs) == set(ours):
            notes.append(f"The two files list the {role}s in different orders, and are matched by {role}.")
            order = ours.get_indexer(theirs)
            return _match_labels(X[order], design, own.iloc[order], flags, paths, notes)
        row = int(np.argmax(theirs != ours))
        raise InputError(
            f"Row {row + 1} of {paths[0]} has {role} {ours[row]!r}, but line {design.index[row]} of "
            f"{paths[1]} has {theirs[row]!r}. Put both files in the same order."
        )
    return X


def _as_text(label: object) -> str:
    if pd.isna(label):
        return ""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def _finite_units(X: np.ndarray, path: Path, notes: list[str]) -> np.ndarray:
    bad = ~np.isfinite(X)
    empty = bad.all(axis=0)
    if empty.all():
        raise InputError(f"{path} has no unit with a finite value. Check that it is the file of activations.")
    bad[:, empty] = False
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"{path} has {bad.sum()} missing (NaN) or infinite value(s), the first in row {row + 1}, column "
            f"{column + 1} of the numbers. Fill them in, or drop those rows or columns."
        )
    if empty.any():
        notes.append(f"{empty.sum()} of {len(empty)} units have no value in any row, and are left out.")
        return X[:, ~empty]
    return X
