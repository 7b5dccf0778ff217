"""The published human figures that ship with the project."""

from pathlib import Path

import pandas as pd

_HERE = Path(__file__).parent
_FOLDER = _HERE / "data" if (_HERE / "data").is_dir() else _HERE.parent / "data"  # a wheel, or a checkout


def human_table(name: str) -> pd.DataFrame:
    return pd.read_csv(_FOLDER / f"{name}.csv")
