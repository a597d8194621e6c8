"""What parts the cells of a text file: a separator, or the spaces that line them up.

It is chosen by the header that it gives: a title above the table misleads csv.Sniffer and CleverCSV.
"""

import csv
import re
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from stationcast.errors import StationcastError
from stationcast.readers.tables.header_rows import ROWS_SEARCHED, Header, find_header
from stationcast.readers.tables.rows import is_legend
from stationcast.readers.tables.table import is_missing

_HALF_DAY = r"(?: [ap]m?\b| [AP]M\b)?"
_WORD = rf'"[^"]*"|\d\d?:[\d:]+(?!\S){_HALF_DAY}|\S+(?: [(\[][^()\[\]]*[)\]])?'
_STAMP = rf"\d+[-/.]\w+[-/.]\d+ +\d\d?:\S+{_HALF_DAY}"


@dataclass(frozen=True)
class Dialect:
    separator: str  # for aligned text, the one that is put in
    aligned: bool = False
    spaced_names: bool = False  # a name may hold single spaces
    spaced_stamps: bool = False  # a date and its time of day are one cell

    def words(self, line: str) -> list[re.Match[str]]:
        if self.spaced_names and not re.search(r"(?<!\S)-?\d[\d.,:/-]*(?!\S)", line):
            return list(re.finditer(r"\S+(?: \S+)*", line))
        if not re.search(r"\d[\d.,:]", line):  # a header, in which `Temp 1` is one name
            return list(re.finditer(rf"[A-Za-z.]+ \d(?!\S)|{_WORD}", line))
        return list(re.finditer(f"{_STAMP}|{_WORD}" if self.spaced_stamps else _WORD, line))

    def split(self, line: str) -> list[str]:
        if self.aligned:
            return [word[0].strip('"') for word in self.words(line)]
        return split_line(line, self.separator)

    def join(self, cells: list[str]) -> str:
        return self.separator.join(
            '"' + cell.replace('"', '""') + '"' if '"' in cell or self.separator in cell else cell
            for cell in cells
        )


_DIALECTS = [
    *map(Dialect, ",;\t| "),
    *(Dialect("\t", True, names, stamps) for names in (True, False) for stamps in (False, True)),
]


def split_line(line: str, separator: str) -> list[str]:
    """Line by line, so that a stray quote in a title cannot swallow the header."""
    try:
        return next(csv.reader([line.rstrip("\r\n")], delimiter=separator), [])
    except csv.Error:  # a cell longer than any table has
        return [line]


def choose_dialect(
    lines: list[str], chosen: Mapping[str, str], label: str
) -> tuple[Dialect, Header, list[list[str]]]:
    """The dialect that gives the best header, with that header and the first rows of data."""
    lines, found = lines[: ROWS_SEARCHED + 50], []
    for dialect in _DIALECTS:
        # Most headers are at the top, and the rows below them need not be searched.
        for count in sorted({min(100, len(lines)), len(lines)}):
            rows = [dialect.split(line) for line in lines[:count]]
            header = find_header(
                rows, chosen, partial(_align, dialect, lines, rows) if dialect.aligned else None
            )
            if header and header.merit[0] and header.first_row < count - 50:
                break
        if not header:
            continue
        body = [row for row in rows[header.first_row :] if not all(map(is_missing, row))]
        width = len(header.columns)
        lengths = [len(row) for row in body[:50] if len(row) == width or not is_legend(header.columns, row)]
        fitting = lengths.count(width)
        fits = 2 * fitting > len(lengths) or (header.known and (fitting or header.known.ragged))
        spaced = dialect.separator == " " or dialect.aligned
        if dialect.separator == " " and not all(column.header for column in header.columns[:-1]):
            continue  # as a separator, two spaces leave a cell empty
        if spaced:
            two_columns = {"date"} < {column.role for column in header.columns} & {"date", "time", "hour"}
            if not (body and fits) or (dialect.spaced_stamps and two_columns):
                continue
            if dialect.spaced_names and header.known and not fitting:
                continue
        found.append(((header.merit, fitting), (dialect, header, body)))
        if header.merit[0] and (fitting == len(lengths) and header.known if spaced else fits):
            break
    if not found:
        raise StationcastError(
            f"{label} is not in a known format, and has no header row with names such as time, station or "
            "latitude. If it is a table, name its columns with --column, as in --column time=HEADER."
        )
    return max(found, key=lambda choice: choice[0])[1]


def _align(dialect: Dialect, lines: list[str], rows: list[list[str]], number: int, header: int) -> list[str]:
    """The words of one line, each in the cell of the header's word that stands nearest above or below it."""
    if len(rows[number]) == len(rows[header]) or not rows[number]:
        return rows[number]
    names = dialect.words(lines[header])
    cells, starts = [""] * len(names), [name.start() for name in names]
    for word in dialect.words(lines[number]) if names else ():
        after = bisect(starts, word.start())
        beside = range(max(after - 1, 0), min(after + 1, len(names)))
        gaps = [max(names[at].start(), word.start()) - min(names[at].end(), word.end()) for at in beside]
        nearest = beside[gaps.index(min(gaps))]
        cells[nearest] = f"{cells[nearest]} {word[0]}".strip()
    return cells
