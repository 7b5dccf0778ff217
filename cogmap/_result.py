"""What every analysis returns."""

import copy
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An immutable result.

    `table` has at least `estimate`, `ci_low`, `ci_high`, `p` and `n`. `settings` holds the options of the
    call. Tables and dicts are handed out as copies, and arrays are read-only.
    """

    table: pd.DataFrame
    settings: dict[str, Any]

    # Saved files name a result's class and fields: rename neither, and give a new field a default.
    title: ClassVar[str] = "Result"

    def __post_init__(self) -> None:
        for field in fields(self):
            value = self.__dict__[field.name]
            if isinstance(value, np.ndarray):
                value = value.copy()
                value.flags.writeable = False
                object.__setattr__(self, field.name, value)

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            if not name.startswith("_") and isinstance(value, pd.DataFrame | pd.Series | dict | list):
                return copy.deepcopy(value)
            return value

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the result on `ax`, or on a new figure, and return the axes."""
        raise NotImplementedError

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.settings.items())
        return f"{self.title} ({settings})\n{self.table.to_string(float_format='{:.4g}'.format, max_rows=30)}"
