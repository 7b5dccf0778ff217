"""Arrays saved as delimited text or in a spreadsheet, with or without a header and row labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cogmap._errors import InputError, warn
from cogmap._files._cells import Cells, Row, counts_rows, normal_name, read_cells
from cogmap._files._numbers import NumberReader, is_missing_number, looks_numeric
from cogmap._files._tables import as_text, inferred, is_unnamed, read_numbers

_ROW_NUMBER_NAMES = frozenset(["index", "idx", "id", "row", "observation", "trial"])
_ROW_LABEL_NAMES = _ROW_NUMBER_NAMES | {"item", "stimulus", "condition"}
_CONVINCING_COUNT = 4  # 0, 1, 2 may well be data


def read_text_array(path: Path, sheet: str | None) -> np.ndarray | pd.DataFrame:
    """A float64 matrix; or a DataFrame, if the file names its rows or columns or has columns of text."""
    cells = read_cells(path, sheet=sheet)
    rows = cells.rectangular()
    header = rows.pop(0).cells if _starts_with_header(cells, rows) else None
    rows = [row for row in rows if row.cells != header or all(map(looks_numeric, row.cells))]
    if not rows:
        raise InputError(f"{path} has a header but no rows of numbers below it.")
    lines = [row.line for row in rows]
    columns = list(zip(*(row.cells for row in rows), strict=True))
    reader = NumberReader(columns, cells.delimiter)

    index = None
    while len(columns) > 1 and index is None and _labels_rows(cells, header, columns):
        name, labels = header.pop(0) if header else "", columns.pop(0)
        if not (counts_rows(labels) and (is_unnamed(name) or normal_name(name) in _ROW_NUMBER_NAMES)):
            index = pd.Index(inferred(reader, labels), name=None if is_unnamed(name) else name)

    names: Sequence[str | int] = header or range(1, len(columns) + 1)
    values = [
        as_text(column) if header and _is_text(column) else read_numbers(cells, reader, column, lines, name)
        for name, column in zip(names, columns, strict=True)
    ]
    if header and counts_rows(header):
        header = None
    if header is None and index is None and all(column.dtype != object for column in values):
        return np.column_stack(values)
    table = pd.DataFrame(dict(enumerate(values)), index=index)
    return table.set_axis(header, axis=1) if header else table


def _is_text(column: tuple[str, ...]) -> bool:
    """A column of numbers with a few typing errors is not text: those must be reported."""
    present = [cell for cell in column[:200] if not is_missing_number(cell)]
    return bool(present) and not any(
        looks_numeric(cell) or looks_numeric(cell[:-1] or "x") for cell in present
    )


def _starts_with_header(cells: Cells, rows: list[Row]) -> bool:
    first = rows[0].cells
    names = first[1:] or first  # the first cell may be a row's label
    if 2 * sum(not looks_numeric(cell) for cell in names) > len(names):
        return True
    if len(rows) == 1:
        return False
    below = [row.cells[0] for row in rows[1:]]
    if any(not looks_numeric(cell) for cell in names):  # a few names, or a typing error in the first row
        return all(not looks_numeric(cell) for cell in first if cell and not cell.isdecimal()) and (
            _has_fractions(rows[1:]) and not _has_fractions(rows[:1])
        )
    if len(first) > 1 and all(map(str.isdecimal, names)) and len(set(names)) == len(names):
        corner_is_name = not looks_numeric(first[0]) and (counts_rows(names) or looks_numeric(below[0]))
        if corner_is_name or (not first[0] and all(below)):
            return True
    if len(first) > 1 and counts_rows(first) and not _is_distance_matrix(rows):
        if first[0] == "0" and _has_fractions(rows[1:]):
            return True  # pandas' names for an array's columns
        if len(first) >= _CONVINCING_COUNT:
            warn(
                f"{cells.where(rows[0].line)} counts from {first[0]} to {first[-1]} and was read as data. "
                f"If it is a header, delete it."
            )
    return False


def _labels_rows(cells: Cells, header: list[str] | None, columns: list[tuple[str, ...]]) -> bool:
    """Whether the first column names or numbers the rows."""
    first = columns[0]
    if header and (is_unnamed(header[0]) or normal_name(header[0]) in _ROW_LABEL_NAMES):
        return True
    if _is_text(first):
        return header is None or not any(map(_is_text, columns[1:]))
    if len(first) < _CONVINCING_COUNT or not counts_rows(first):
        return False
    if header is not None:
        return True
    transposed = [Row(0, list(column)) for column in columns]
    if _is_distance_matrix(transposed):
        return False
    counting = f"The first column of {cells.path} counts from {first[0]} to {first[-1]}"
    if _has_fractions(transposed):
        raise InputError(
            f"{counting}: it could be an index or data. Delete it if it is an index; if it is data, save the "
            f"array as .npy."
        )
    warn(f"{counting} and was read as data. If it is an index, delete it.")
    return False


def _has_fractions(rows: list[Row]) -> bool:
    return any(
        looks_numeric(cell) and ("." in cell or "," in cell) for row in rows[:20] for cell in row.cells
    )


def _is_distance_matrix(rows: list[Row]) -> bool:
    return len(rows) == len(rows[0].cells) and all(row.cells[i] == "0" for i, row in enumerate(rows))
