"""Where the table is among the first rows of a file: below a title, its header, then perhaps its units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stationcast.readers.tables.headers import TIMES, Column, describe, with_units
from stationcast.readers.tables.table import is_missing
from stationcast.readers.units import QUANTITIES, find_conversion

ROWS_SEARCHED = 200
MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Layout:
    columns: list[Column]
    title: str
    first_row: int  # of the data, counting from 0
    merit: tuple[bool, int]


def find_layout(rows: Sequence[Sequence[str]], chosen: Mapping[str, str]) -> Layout | None:
    """Take the row that names most roles for the header. One that names a time beats a block of metadata."""
    best, merit = 0, (False, 0)
    for number, row in enumerate(rows[:ROWS_SEARCHED]):
        if len(row) > MAX_COLUMNS:
            continue
        roles = {column.role for column in describe([c for c in row if not c[:4].isdigit()], chosen)} - {None}
        is_prose = any(re.fullmatch(r"[-+]?\d+[.,/:-]\d[\d.,/: TZ-]*", cell.strip()) for cell in row)
        claim = (len(roles) > 1 and not roles.isdisjoint({*TIMES, "year"}), len(roles))
        if claim > merit and not is_prose:
            best, merit = number, claim
    if not merit[1]:
        return None
    columns, first_row = describe(rows[best], chosen), best + 1
    for number, row in enumerate(rows[best + 1 : best + 5], start=best + 1):
        if _holds_units(columns, row):
            # Campbell loggers follow the units with a row such as Avg, Smp.
            columns = with_units(columns, row) if first_row == best + 1 else columns
            first_row = number + 1
        elif not all(is_missing(cell) for cell in row):
            break
    return Layout(columns, "\n".join(" ".join(row) for row in rows[:best]), first_row, merit)


def _holds_units(columns: list[Column], row: Sequence[str]) -> bool:
    if row and row[0].startswith("#") and len(row) != len(columns):
        return False
    timed = known = worded = False
    for column, cell in zip(columns, row, strict=False):
        text = cell.strip(" ()[]")
        if column.role in (*TIMES, "year"):
            timed = True
            if re.search(r"\d", re.sub(r"(?i)(utc|gmt)\s*[+-][\d:]+|iso[ -]?8601", "", text)):
                return False
        elif column.role in QUANTITIES and text != "1":
            if find_conversion(text, column.role):
                known = True
            elif re.match(r"[NSEW+−-]?\s*[.,]?\d", text):
                return False
            worded |= not is_missing(text)
    return known or (timed and worded)
