"""Split delimited text or a workbook's sheet into rows of text cells, from the header on."""

import codecs
import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cogmap._errors import InputError
from cogmap._files._numbers import looks_numeric
from cogmap._files._opening import first_bytes, listing, parsing

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_SPACES, _ONE_COLUMN = " ", "\x1f"
_DELIMITERS = ("\t", ";", ",", "|", _SPACES, _ONE_COLUMN)  # the earlier wins a tie
_SAMPLED_ROWS = 60
_SUMMARY = re.compile(r"(grand )?total:?|sum:?|average:?", re.IGNORECASE)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a"))


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass
class Cells:
    """The rows that are not empty, without any title. The first is the header, if the file has one."""

    path: Path
    rows: list[Row]
    delimiter: str | None  # None in a workbook

    def where(self, line: int) -> str:
        return f"{self.path}, {'line' if self.delimiter else 'row'} {line}"

    def rectangular(self) -> list[Row]:
        """The rows at one width, without columns that are empty throughout."""
        (first_line, first), *rest = self.rows
        if len(rest) > 1 and _gives_units(rest[0].cells) and not all(map(looks_numeric, first)):
            rest = rest[1:]
        if len(rest) > 1 and _SUMMARY.fullmatch(label := next(filter(None, rest[-1].cells))):
            raise InputError(
                f"{self.where(rest[-1].line)} looks like a summary ({label!r}), not data. Delete it."
            )
        if self.delimiter and rest and _has_unnamed_row_names(first, rest):
            first = ["", *first]
        width = len(first) if self.delimiter else max(len(row.cells) for row in self.rows)
        rows = [Row(first_line, first), *rest]
        for line, cells in rows:
            if self.delimiter and (len(cells) < _filled_width(first) or any(cells[width:])):
                raise InputError(self._describe_ragged(line, len(cells), len(first)))
        rows = [Row(line, cells[:width] + [""] * (width - len(cells))) for line, cells in rows]
        used = [i for i in range(width) if any(row.cells[i] for row in rows)]
        return rows if len(used) == width else [Row(line, [cells[i] for i in used]) for line, cells in rows]

    def _describe_ragged(self, line: int, found: int, width: int) -> str:
        if found > width:
            cause = (
                "A decimal comma or a comma in a label needs quotes, or semicolons between the columns."
                if self.delimiter == ","
                else "Give every column a header, and put labels that hold the separator in quotes."
            )
        elif line == self.rows[-1].line:
            cause = "The file looks truncated: save it again. If that line is a note, delete it."
        else:
            cause = "Fill in the missing values, or delete the line."
        return f"{self.where(line)} has {found} value(s), but line {self.rows[0].line} has {width}. {cause}"


def normal_name(name: str) -> str:
    """A header without its letter case and spacing: ' Trial Type' is 'trial_type'."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_cells(path: Path, known: Collection[str] = (), sheet: str | None = None) -> Cells:
    """`known` holds normal names that the header may have. They tell it from a title."""
    start = first_bytes(path)
    if start.startswith(b"\xd0\xcf\x11\xe0") or path.suffix.lower() in (".ods", ".numbers"):
        raise InputError(
            f"{path} is an .xls, .ods, Numbers or password-protected workbook. Save it as plain .xlsx or CSV."
        )
    if start.startswith(b"PK\x03\x04"):
        rows, delimiter = _sheet_rows(path, known, sheet), None
    else:
        text = _decode(path)
        try:
            delimiter = max(_DELIMITERS, key=lambda d: _fit(_sample(text, d, known), d, known))
            rows = list(_text_rows(text, delimiter, known))
        except csv.Error as error:
            raise InputError(
                f"{path} cannot be read as a table ({error}). Look for an open quote."
            ) from error
    if not rows:
        raise InputError(f"{path} is empty: it has no rows.")
    first = _first_row(rows[:_SAMPLED_ROWS], known)
    if first and delimiter == "," and _could_be_one_column(rows[first - 1], rows[first:]):
        raise InputError(
            f"{path} could be one column with decimal commas, headed {rows[first - 1].cells[0]!r}, or two "
            f"columns under a title. Use decimal points, or give both columns a header."
        )
    return Cells(path, rows[first:], delimiter)


def _could_be_one_column(title: Row, rows: list[Row]) -> bool:
    return len(title.cells) == 1 and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows)


def _decode(path: Path) -> str:
    raw = path.read_bytes()
    # Statistical detectors misread short tables, valid UTF-8 included.
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf16 else ("utf-8", "cp1252"):
        with suppress(UnicodeDecodeError):
            text = raw.decode(encoding)
            if "\0" not in text:
                return text if text.isascii() else _tidied(text)
    raise InputError(
        f"{path} is truncated, or is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
    )


def _tidied(text: str) -> str:
    """Text that looks the same should compare equal."""
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE))


def _text_rows(text: str, delimiter: str, known: Collection[str]) -> Iterator[Row]:
    lines = _uncommented(io.StringIO(text, newline=None), known)
    if delimiter == _SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        if any(cells):
            yield Row(line, cells)
        line = reader.line_num + 1


def _uncommented(lines: Iterator[str], known: Collection[str]) -> Iterator[str]:
    """Blank the comments that open a file. NumPy writes its header as one, so named columns are kept."""
    for line in lines:
        if re.match(r"#(?![,;\t]|N/A|[A-Z/0]+[!?])|sep=.\s*$", line):
            words = re.split(r"[\s,;|]+", line[1:].strip())
            yield line[1:].lstrip() if 2 * _count_known(words, known) >= len(words) else "\n"
        else:
            yield line
            if line.strip():
                break
    yield from lines


def _sample(text: str, delimiter: str, known: Collection[str]) -> list[Row]:
    try:
        return list(islice(_text_rows(text, delimiter, known), _SAMPLED_ROWS))
    except csv.Error:  # under a wrong delimiter, a long line is one oversized cell
        return []


def _fit(rows: list[Row], delimiter: str, known: Collection[str]) -> tuple[float, ...]:
    """How much `rows` look like a table: known headers, several columns, equal widths, clean cells."""
    if not rows:
        return (-1,)
    header, *body = (row.cells for row in rows[_first_row(rows, known) :])
    n_known, body = _count_known(header, known), body or [header]
    cells = [cell for row in body[:10] for cell in row[:50]]
    unsplit = any(re.search(r"[,;|]", cell) and not looks_numeric(cell) for cell in cells)
    is_table = n_known > 0 or (len(header) > 1 and not (delimiter == _SPACES and unsplit))
    if n_known:
        regular = sum(len(row) == len(header) for row in body) / len(body)
    else:
        regular = _usual_width(rows)[1] > len(rows) / 2
    numeric = sum(map(looks_numeric, cells)) / len(cells) if delimiter != _SPACES else 0
    all_numeric = all(map(looks_numeric, cells))
    return n_known, is_table, regular, all_numeric, numeric


def _first_row(rows: list[Row], known: Collection[str]) -> int:
    """The index of the first row below any title."""
    matches = [_count_known(row.cells, known) for row in rows]
    if max(matches):
        return matches.index(max(matches))
    width = _usual_width(rows)[0]
    for index, (_, cells) in enumerate(rows):
        filled = [cell for cell in cells if cell]
        # A title leaves cells empty. A header may leave one, above the row names.
        if all(map(looks_numeric, filled)) or len(filled) >= width or len(filled) == width - 1 > 1:
            return index
        if width == 2 and len(cells) == 2 and not cells[0]:
            return index
    return 0


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of filled cells in a row, and the number of rows of the commonest length."""
    filled = Counter(sum(map(bool, row.cells)) for row in rows)
    lengths = Counter(len(row.cells) for row in rows)
    return max(filled, key=lambda width: (filled[width], width)), max(lengths.values())


def _count_known(cells: list[str], known: Collection[str]) -> int:
    return len({normal_name(cell) for cell in cells}.intersection(known)) if known else 0


def _filled_width(cells: list[str]) -> int:
    return max(i for i, cell in enumerate(cells) if cell) + 1


def counts_rows(cells: Collection[str]) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def _gives_units(cells: list[str]) -> bool:
    """A row such as `(cm), (deg), -` below the header."""
    return all(re.fullmatch(r"[-–]?|[(\[][^\d,]*[)\]]", cell) for cell in cells)


def _has_unnamed_row_names(header: list[str], body: list[Row]) -> bool:
    """R's write.table leaves the row names' cell out of the header."""
    if any(map(looks_numeric, header)) or any(len(row.cells) != len(header) + 1 for row in body):
        return False
    return counts_rows([row.cells[0] for row in body]) and any(row.cells[-1] for row in body)


def _sheet_rows(path: Path, known: Collection[str], sheet: str | None) -> list[Row]:
    sheets = _read_workbook(path)
    if sheet is not None:
        if sheet not in sheets:
            raise InputError(f"{path} has no sheet {sheet!r} with data. It has {listing(list(sheets))}.")
        return sheets[sheet]
    matches = {
        name: max(_count_known(row.cells, known) for row in rows[:_SAMPLED_ROWS])
        for name, rows in sheets.items()
    }
    candidates = [name for name in sheets if matches[name] == max(matches.values())]
    if len(candidates) > 1:
        raise InputError(
            f"{path} has several sheets that could be meant: {listing(candidates)}. "
            f"Name one, or save it as a file of its own."
        )
    return sheets[candidates[0]] if candidates else []


def _read_workbook(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    sheets = {}
    with parsing(path, "spreadsheet (.xlsx)"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some writers state the used range wrongly
            numbered = enumerate(sheet.iter_rows(values_only=True), start=1)
            rows = [Row(line, [_cell_text(value) for value in values]) for line, values in numbered]
            if filled := [row for row in rows if any(row.cells)]:
                sheets[sheet.title] = filled
    return sheets


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else _tidied(str(value)).strip()
