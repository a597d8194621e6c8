"""Downloads that come as text or as a workbook, or that users save from one as the other."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable

from stationcast.readers.providers.cells import damaged, separator_of
from stationcast.readers.providers.records import expecting
from stationcast.readers.source import HEAD_BYTES, Source
from stationcast.readers.tables.workbooks import is_workbook, read_sheets
from stationcast.readers.text import head_text, open_text

_TEXT_PARTS = ("xl/sharedStrings.xml", "xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml")

Rows = dict[int, list[str]]  # by line number


def start_of(source: Source) -> str:
    """The first text in lower case, to recognise a format by. A workbook is not parsed for this."""
    try:
        return (_start_of_workbook(source) if is_workbook(source) else head_text(source)).lower()
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError):
        return ""  # the reader of tables says what is wrong with it


def _start_of_workbook(source: Source) -> str:
    with zipfile.ZipFile(source.path) as archive:
        parts = (archive.open(name) for name in _TEXT_PARTS if name in archive.namelist())
        return b"".join(part.read(HEAD_BYTES) for part in parts).decode(errors="replace")


def sheet_lines(source: Source) -> list[str]:
    """The lines of a text file, or those that a workbook's longest sheet would have as CSV."""
    if not is_workbook(source):
        with open_text(source) as file:
            return file.readlines()
    rows: list[list[str]] = max((rows for _, rows in read_sheets(source)), key=len, default=[])
    width = max(map(len, rows), default=0)
    return list(as_csv([*row, *[""] * (width - len(row))] if row else [] for row in rows))


def split_rows(source: Source, header: str, legend: bool = False) -> tuple[list[list[str]], list[str], Rows]:
    """The rows above the one that starts with `header`, that row, and the rows of data below it."""
    lines = sheet_lines(source)
    start = next((at for at, line in enumerate(lines) if re.match(rf"(?i)\W*{header}", line)), None)
    if start is None:
        raise damaged(source.label, "the line of column names is missing")
    separator = separator_of(lines[start])
    with expecting(source.label, "a table"):
        rows = {at + 1: _cells_of_line(line, separator) for at, line in enumerate(lines)}
    above = [_trimmed(row) for number, row in rows.items() if number <= start and any(row)]
    body = {number: row for number, row in rows.items() if number > start + 1 and any(row)}
    if legend:
        body = {number: row for number, row in body.items() if row[0][:1].isdigit()}
    names = _trimmed(rows[start + 1])
    check_widths(source, body, max(len(names), len(_trimmed(next(iter(body.values()), [])))))
    if not lines[-1].endswith("\n") and len(lines) in body and len(body) > 1:
        *_, before, last = (row[-1].partition(".")[2] for row in body.values())
        if len(last) < len(before) and len({len(row[-1].partition(".")[2]) for row in body.values()}) == 2:
            raise damaged(source.label, f"line {len(lines)} has no line end, and its last value seems cut")
    return above, names, body


def _cells_of_line(line: str, separator: str) -> list[str]:
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise ValueError(error) from error
    if separator != "," and "," in line:
        return [re.sub(r"^(-?\d*),(\d+)$", r"\1.\2", cell) for cell in cells]
    return cells


def _trimmed(row: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet adds to make all rows as long as the longest."""
    return row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)]


def check_widths(source: Source, body: Rows, width: int) -> None:
    if not body:
        raise damaged(source.label, "it has no rows of data")
    longest = max(len(_trimmed(row)) for row in body.values())
    for number, row in body.items():
        if len(row) < width or len(_trimmed(row)) > max(width, len(next(iter(body.values())))):
            raise damaged(source.label, f"line {number} has {len(row)} fields instead of {width}")
        del row[max(width, longest) :]


def as_csv(rows: Iterable[Iterable[object]]) -> io.StringIO:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    text.seek(0)
    return text
