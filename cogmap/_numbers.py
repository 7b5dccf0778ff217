"""Check an option that is a real number."""

import math
import numbers
from typing import Any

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
