"""Refuse work that would not fit in memory before it starts."""

import math
from dataclasses import dataclass

from cogmap._errors import InputError


@dataclass(frozen=True)
class MemoryLimit:
    """A limit in GB (1e9 bytes), and the flag that raises it."""

    gigabytes: float = math.inf
    flag: str = "--max-memory"

    def check(self, n_bytes: float, work: str) -> None:
        needed = n_bytes / 1e9
        if needed > self.gigabytes:
            raise InputError(
                f"{work} needs about {_rounded(needed)} GB of memory, and the limit is "
                f"{self.gigabytes:g} GB. If you have that much, pass {self.flag} {math.ceil(needed * 1.1)}."
            )


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


NO_LIMIT = MemoryLimit()
