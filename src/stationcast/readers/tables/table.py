"""A table whose header has been found, but whose cells are still as the file has them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stationcast.errors import StationcastError
from stationcast.readers.source import ReadOptions
from stationcast.readers.tables.headers import Column

_MISSING = re.compile(
    r"[-–—_=*/ ]*|n[./]?[ad]\.?|k\.a\.|-?nan|nat|null|none|nil|<na>|missing|no data|unknown|err(or)?"
    r"|[mx?.]|\\n|[-+]?inf(inity)?|#(n/?a|nv|value!|div/0!|ref!|num!|name\?|null!)",
    re.IGNORECASE,
)


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


def as_text(cell: object) -> str:
    """A cell as a CSV file would hold it. Whole numbers lose the point that a spreadsheet gives them."""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell).strip()


def distinct(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A column as codes into its distinct texts, so that each text is interpreted once."""
    codes, values = pd.factorize(cells)
    texts = [as_text(value) for value in values.tolist()]
    if (codes < 0).any():
        codes = np.where(codes < 0, len(texts), codes)
        texts.append("")
    return codes, texts


def where_text(cells: pd.Series, test: Callable[[str], object]) -> np.ndarray:
    codes, texts = distinct(cells)
    return np.array([bool(test(text)) for text in texts], dtype=bool)[codes]


@dataclass
class Table:
    label: str  # how messages name it
    name: str  # the station's id, if no column gives one
    columns: list[Column]
    cells: pd.DataFrame  # columns by position, indexed by line number
    options: ReadOptions
    title: str = ""  # whatever stands above the header
    notes: list[str] = field(default_factory=list)

    def has(self, *roles: str) -> bool:
        """Whether a column has any of these roles."""
        return any(column.role in roles for column in self.columns)

    def best(self, role: str) -> list[Column]:
        """The columns with the best claim to a role."""
        claims = [column for column in self.columns if column.role == role]
        least = min((column.doubt for column in claims), default=0)
        return [column for column in claims if column.doubt == least]

    def column(self, role: str) -> Column | None:
        """The one column in a role, if there is any."""
        claims = self.best(role)
        if any(not self[other].equals(self[claims[0]]) for other in claims[1:]):
            raise self.rivals(role, claims)
        return claims[0] if claims else None

    def __getitem__(self, column: Column) -> pd.Series:
        return self.cells[column.position]

    def rivals(self, role: str, claims: Sequence[Column]) -> StationcastError:
        headers = " and ".join(f"'{column.header}'" for column in claims)
        return self.error(
            f"{headers} could each be {role}. Rename one, or choose with --column {role}=HEADER."
        )

    def lacks(self, what: str, role: str) -> StationcastError:
        headers = ", ".join(shorten(column.header) for column in self.columns[:30] if column.header)
        return self.error(f"no column holds {what} (found: {headers}). Name it with --column {role}=HEADER.")

    def error(self, problem: str) -> StationcastError:
        return StationcastError(f"{self.label}: {problem}")

    def error_at(self, column: Column, rows: np.ndarray, problem: str) -> StationcastError:
        """An error that quotes the first of the cells that `rows` marks."""
        first = int(np.argmax(rows))
        cell = self[column].iloc[first]
        quoted = "the empty cell" if pd.isna(cell) or not as_text(cell) else f"'{shorten(as_text(cell))}'"
        place = f"{self.label}, line {self.cells.index[first]}"
        return StationcastError(f"{place}: {quoted} under '{column.header}' {problem}")


def shorten(text: str) -> str:
    """Text from a file, fit to be quoted in a message."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text if len(text) <= 60 else text[:60] + "…")
