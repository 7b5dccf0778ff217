"""A report's sections, how numbers are shown in them, and the methods and references that they collect."""

import hashlib
import numbers
import re
import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
import pandas as pd

from cogmap._files._opening import listing
from cogmap._output._p_text import is_p_column, p_digits, p_phrase, row_name
from cogmap._output._result import Result, bibtex, spelt_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass
class Methods:
    """Paragraphs and BibTeX entries, each once, in the order added."""

    paragraphs: dict[str, None] = field(default_factory=dict)
    entries: dict[str, None] = field(default_factory=dict)

    def add(self, source: Result | str, reword: Callable[[str], str] = str) -> None:
        paragraph = spelt_out(source) if isinstance(source, str) else source.methods()
        references = bibtex(source) if isinstance(source, str) else source.references()
        self.paragraphs[reword(paragraph)] = None
        entries = re.split(r"^(?=@)", references, flags=re.MULTILINE)
        self.entries |= dict.fromkeys(entry.strip() for entry in entries if entry.strip())

    def __add__(self, other: "Methods") -> "Methods":
        return Methods(self.paragraphs | other.paragraphs, self.entries | other.entries)


@dataclass(frozen=True)
class Text:
    kind: str  # "paragraph", "note" or "heading"
    text: str


@dataclass(frozen=True)
class Links:
    files: list[str]
    kind: ClassVar[str] = "links"


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    width: int  # in CSS pixels
    kind: ClassVar[str] = "figure"


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    is_numeric: list[bool]
    collapsed: bool
    kind: ClassVar[str] = "table"


def format_number(value: float) -> str:
    """Write a number as a report's tables do.

    Parameters
    ----------
    value : number

    Returns
    -------
    str
        Three significant digits, whole numbers in full, and a dash for a missing value.

    Examples
    --------
    >>> import cogmap
    >>> cogmap.reports.format_number(0.123456)
    '0.123'
    """
    if pd.isna(value):
        return "–"
    if isinstance(value, numbers.Integral) or (abs(value) < 1e9 and (abs(value) >= 100 or value % 1 == 0)):
        return f"{round(value):d}"
    return f"{value:.3g}"


def format_p(p: float) -> str:
    """Write a p value with the digits that it takes to see on which side of 0.05 it lies.

    Parameters
    ----------
    p : float

    Returns
    -------
    str
        Such as "p = 0.012". A p that has rounded to zero is "p < 1e-15".

    Examples
    --------
    >>> import cogmap
    >>> cogmap.reports.format_p(0.05004)
    'p = 0.05004'
    """
    return p_phrase(p)


def _cell(value: Any, column: Hashable) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, numbers.Real):
        return p_digits(float(value)) if is_p_column(column) else format_number(cast(float, value))
    return "–" if value is None or value is pd.NA else str(value)


def has_labels(table: pd.DataFrame) -> bool:
    return table.index.names != [None] or not pd.api.types.is_integer_dtype(table.index)


def withheld_rows(table: pd.DataFrame) -> dict[str, list[str]]:
    """Each reason for which the table lacks a p, with the labels of its rows."""
    found: dict[str, list[str]] = {}
    for label, reason in table["withheld"].items() if "withheld" in table else ():
        if isinstance(reason, str) and reason:
            found.setdefault(reason, []).append(row_name(label))
    return found


@dataclass
class Section:
    """A titled run of paragraphs, notes, figures and tables, shown in the order added.

    `Report.section` makes one.
    """

    title: str
    blocks: list[Text | Links | Picture | Table] = field(default_factory=list)
    in_view: bool = False
    _methods: Methods = field(default_factory=Methods, init=False, repr=False, compare=False)

    def heading(self, text: str) -> None:
        """Add a subheading.

        Parameters
        ----------
        text : str
        """
        self.blocks.append(Text("heading", text))

    def paragraph(self, text: str) -> None:
        """Add a paragraph.

        Parameters
        ----------
        text : str
            Plain text. No markup is read.
        """
        self.blocks.append(Text("paragraph", text))

    def note(self, text: str) -> None:
        """Add a caveat, set off from the text.

        Parameters
        ----------
        text : str
        """
        self.blocks.append(Text("note", text))

    def readings(self, notes: Mapping[Path, list[str]]) -> None:
        """Say how each file was read.

        Parameters
        ----------
        notes : dict of Path to list of str
            From `cogmap.tables.reading_notes`.
        """
        for path, sentences in notes.items():
            self.paragraph(f"How `{path.name}` was read. {' '.join(sentences)}")

    def links(self, files: list[str]) -> None:
        """Add links to files that lie beside the page.

        Parameters
        ----------
        files : list of str
            Their names.
        """
        self.blocks.append(Links(files))

    def figure(self, figure: "Figure | Axes", name: str, caption: str) -> None:
        """Draw a figure now, and close it.

        Parameters
        ----------
        figure : matplotlib Figure or Axes
        name : str
            It becomes `figures/NAME.png`.
        caption : str
        """
        from cogmap.plot._png import png_of

        whole = cast("Figure", figure.figure)
        png = png_of(whole)
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close(whole)
        dropped = "".join(letter for letter in name if not letter.isascii()).encode(errors="replace")
        name = re.sub(r"[^\w-]+", "-", name, flags=re.ASCII).strip("-")[:80] or "figure"
        name += f"-{hashlib.sha256(dropped).hexdigest()[:8]}" if dropped else ""  # tells such names apart
        self.blocks.append(Picture(name, caption, png, round(whole.get_figwidth() * 110)))

    def table(self, table: pd.DataFrame | Result, caption: str = "", *, collapsed: bool = False) -> None:
        """Show a table, with its index unless that only numbers the rows.

        The reasons in a column `withheld` follow it as notes. `n_of` and `tail` are shown only if they vary.

        Parameters
        ----------
        table : DataFrame or Result
            A result's methods and references also join those that end the report.
        caption : str
        collapsed : bool
            Fold the table away under its caption.
        """
        if isinstance(table, Result):
            self._methods.add(table)
            table = table.table
        reasons = withheld_rows(table)
        same = [name for name in ("n_of", "tail") if name in table and table[name].nunique() < 2]
        table = table.loc[:, [name not in ("withheld", *same) for name in table.columns]]
        levels = [table.index.get_level_values(i) for i in range(table.index.nlevels) if has_labels(table)]
        names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table.columns]
        columns = [[str(label) for label in level] for level in levels]
        columns += [[_cell(value, name) for value in values] for name, values in table.items()]
        header = ["" if level.name is None else str(level.name) for level in levels] + names
        is_numeric = [False] * len(levels) + [pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
        rows = [list(row) for row in zip(*columns, strict=True)]
        self.blocks.append(Table(caption, header, rows, is_numeric, collapsed))
        for reason, labels in reasons.items():
            which = "" if len(labels) == len(table) else f" for {listing(labels)}"
            if (note := Text("note", f"No p value is given{which}. {reason}")) not in self.blocks:
                self.blocks.append(note)
