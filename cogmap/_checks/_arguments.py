"""Turn what callers pass into checked arrays, or say what is wrong with it."""

import math
import numbers
import os
import sys
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogmap._checks._errors import InputError, InputTypeError
from cogmap._checks._labels import in_row_order
from cogmap._checks._unit_columns import refuse_label_columns

PathLike: TypeAlias = str | os.PathLike[str]
# One value per observation, or the name of a coordinate of a DataArray.
Labels: TypeAlias = ArrayLike | str
Permutation: TypeAlias = Literal["shift", "shuffle"]

_MOST_DRAWS = 1_000_000


def one_layer(values: Any, name: str) -> Any:
    """The only layer of a Dataset, such as `record` returns. Anything else comes back as it is."""
    if not hasattr(values, "data_vars"):
        return values
    if len(layers := list(values.data_vars)) != 1:
        raise InputTypeError(
            f"{name} holds the layers {layers}, but this function takes one: pass {name}[layer]. "
            f"cogmap.geometry takes them all."
        )
    return values[layers[0]]


def to_numpy(values: Any, name: str) -> np.ndarray:
    """Any array, tensor, DataFrame, DataArray or nested list as an ndarray, copied only if it must be."""
    values, torch = one_layer(values, name), sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor):
        tensor = values.detach().cpu()
        # NumPy has no bfloat16 or float8.
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).numpy()
    if isinstance(values, list | tuple) and any(map(_is_lost_by_numpy, values)):
        values = [to_numpy(value, name) for value in values]
    if np.ma.is_masked(values):
        return np.ma.filled(values.astype(np.float64 if values.dtype.kind in "biuf" else object), np.nan)
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths. Pass a rectangular array.") from error


def _is_lost_by_numpy(value: Any) -> bool:
    """Whether `np.asarray` of a list that holds `value` would drop a mask, or fail on a tensor."""
    if isinstance(value, list | tuple):
        return any(map(_is_lost_by_numpy, value))
    return isinstance(value, np.ma.MaskedArray) or hasattr(value, "detach")


def as_floats(
    values: Any, name: str, *, ndim: int | Collection[int] | None = None, allow_nan: bool = False
) -> np.ndarray:
    """A float64 array of finite numbers. It may share memory with the input: never write to it."""
    array = to_numpy(values, name)
    if array.dtype == object and all(isinstance(v, numbers.Real) or v is pd.NA for v in array.flat):
        array = np.where(pd.isna(array), np.nan, array).astype(np.float64)
    if array.dtype.kind not in "biuf":
        found = type(values).__name__ if array.ndim == 0 else f"values of type {array.dtype}"
        remedy = "Pass a numeric array."
        if isinstance(values, pd.DataFrame):
            text = list(values.select_dtypes(exclude=["number", "bool"]).columns)
            if 0 < len(text) < values.shape[1]:
                found = f"other values in the column(s) {text}"
                remedy = f"If they label the rows, add .set_index({text[0] if len(text) == 1 else text!r})."
                remedy += " Otherwise drop them, or convert them to numbers."
        raise InputTypeError(f"{name} must hold real numbers; got {found}. {remedy}")
    allowed = [ndim] if isinstance(ndim, int) else ndim
    if allowed is not None and array.ndim not in allowed:
        wanted = " or ".join(map(str, allowed))
        raise InputError(f"{name} must have {wanted} dimension(s); got shape {array.shape}. Reshape it.")
    if array.size == 0:
        raise InputError(f"{name} is empty (shape {array.shape}).")
    array = array.astype(np.float64, copy=False)
    bad = np.isinf(array) if allow_nan else ~np.isfinite(array)
    if bad.any():
        first = tuple(int(i) for i in np.argwhere(bad)[0])
        raise InputError(
            f"{name} has {int(bad.sum())} NaN or infinite value(s), the first ({array[first]}) at index "
            f"{first}. Drop or fill them."
        )
    return array


def as_matrix(X: Any, name: str = "X") -> np.ndarray:
    """Finite float64 observations x units."""
    refuse_label_columns(X, name)
    array = as_floats(X, name)
    if array.ndim > 2 and "observation" in getattr(X, "dims", ()):
        raise InputError(
            f"{name} must be observations x units; got shape {array.shape}. Record it with a pool, such as "
            f'pool="flatten". cogmap.geometry takes it as it is, and cogmap.decode_over_time takes steps.'
        )
    if array.ndim != 2:
        remedy = f"For one unit, pass {name}[:, None]."
        if array.ndim > 2:
            remedy = f"If the first axis is subjects, pass list({name}). Otherwise flatten the units."
        raise InputError(f"{name} must be observations x units; got shape {array.shape}. {remedy}")
    return array


def resolve_coordinate(values: Any, name: str, X: Any) -> Any:
    """The coordinate of DataArray `X` that `values` names, or `values` itself if it is no string."""
    if not isinstance(values, str):
        return values
    X = one_layer(X, "X")
    coordinates = getattr(X, "coords", None)
    if coordinates is None:
        raise InputTypeError(
            f"{name}={values!r} names a coordinate, but the data is a {type(X).__name__}, not an "
            f"xarray.DataArray. Pass one value per observation."
        )
    if values not in coordinates:
        raise InputError(f"{name}={values!r} is not a coordinate of the data, which has {list(coordinates)}.")
    coordinate = coordinates[values]
    if coordinate.dims[:1] != X.dims[:1]:
        raise InputError(
            f"{name}={values!r} runs along {coordinate.dims}, but the observations run along {X.dims[0]!r}. "
            f"Transpose the data so that observations come first."
        )
    return coordinate.values


def check_length(values: Sequence[Any] | np.ndarray, name: str, n_observations: int) -> None:
    if len(values) != n_observations:
        raise InputError(
            f"{name} has {len(values)} values, but there are {n_observations} observations. "
            f"Pass one per observation."
        )


def as_labels(values: Any, name: str, n_observations: int, X: Any = None) -> np.ndarray:
    """One label per observation, none missing. With a DataArray `X`, a string names a coordinate."""
    values = in_row_order(resolve_coordinate(values, name, X), name, X)
    if isinstance(values, list | tuple) and any(isinstance(v, str | tuple) for v in values):
        # NumPy would turn 1 and NaN beside a string into "1" and "nan".
        labels = np.fromiter(values, dtype=object, count=len(values))
    else:
        labels = to_numpy(values, name)
    if labels.ndim != 1:
        raise InputError(f"{name} must be one label per observation; got shape {labels.shape}. Flatten it.")
    check_length(labels, name, n_observations)
    missing = np.flatnonzero(~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels))
    if missing.size:
        raise InputError(
            f"{name} has {missing.size} missing (NaN) or infinite label(s), the first at index {missing[0]}. "
            f"Drop those observations or label them."
        )
    return labels


def factorize(labels: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Integer codes, and the distinct labels as Python values in order of first appearance."""
    codes, distinct = pd.factorize(labels.astype(object))
    return codes, [value.item() if isinstance(value, np.generic) else value for value in distinct]


def check_option(value: Any, name: str, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name}={value!r} is unknown. Choose one of {', '.join(map(repr, options))}.")


def as_count(value: Any, name: str, *, minimum: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputTypeError(f"{name} must be a whole number; got {value!r}.")
    if int(value) < minimum:
        raise InputError(f"{name} must be at least {minimum}; got {value}.")
    return int(value)


def as_draw_count(value: Any, name: str) -> int:
    """A number of permutations, bootstraps or simulated studies."""
    if (count := as_count(value, name)) > _MOST_DRAWS:
        raise InputError(
            f"{name}={count:,} is over the limit of {_MOST_DRAWS:,}, which already resolves a p value of "
            f"{1 / _MOST_DRAWS:f}. 10,000 is enough for a paper."
        )
    return count


def as_generator(seed: Any) -> np.random.Generator:
    return np.random.default_rng(as_count(seed, "seed"))


def as_number(
    value: Any, name: str, *, minimum: float = -math.inf, above: float = -math.inf, below: float = math.inf
) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{name} must be a number; got {value!r}.")
    number = float(value)
    if not (number >= minimum and above < number < below):
        limits = {"at least": minimum, "above": above, "below": below}
        wanted = "".join(f" and {word} {limit:g}" for word, limit in limits.items() if math.isfinite(limit))
        raise InputError(f"{name} must be finite{wanted}; got {value}.")
    return number


def as_columns(values: Any, name: str, X: Any, *, allow_nan: bool = False) -> np.ndarray:
    """Finite observations x columns. With a DataArray `X`, one string or several name its coordinates."""
    if isinstance(values, list | tuple) and values and all(isinstance(v, str) for v in values):
        values = np.column_stack([resolve_coordinate(coordinate, name, X) for coordinate in values])
    values = in_row_order(resolve_coordinate(values, name, X), name, X)
    array = as_floats(values, name, ndim=(1, 2), allow_nan=allow_nan)
    return array.reshape(len(array), -1)


def safe_scale(values: np.ndarray) -> float:
    """A power of two to divide `values` by so that their fourth powers stay floats; 1 if they do already."""
    largest = max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None)))
    return 1.0 if largest == 0 or 1e-60 < largest < 1e60 else math.ldexp(0.5, math.frexp(largest)[1])


def refuse_extremes(values: np.ndarray, name: str) -> None:
    """Squares that overflow or vanish would give a wrong answer in silence."""
    if (scale := safe_scale(values)) != 1:
        raise InputError(f"{name} has values near {scale:.0e}, whose powers no float can hold. Rescale it.")
