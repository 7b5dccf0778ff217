"""Check arguments that are a real number, or columns of them."""

import math
import numbers
from typing import Any

import numpy as np

from cogmap._checks import as_floats, resolve_coordinate
from cogmap._errors import InputError, InputTypeError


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


def as_columns(values: Any, name: str, X: Any) -> np.ndarray:
    """Finite observations x columns. With a DataArray `X`, one string or several name its coordinates."""
    if isinstance(values, list | tuple) and values and all(isinstance(v, str) for v in values):
        values = np.column_stack([resolve_coordinate(coordinate, name, X) for coordinate in values])
    array = as_floats(resolve_coordinate(values, name, X), name, ndim=(1, 2))
    return array.reshape(len(array), -1)
