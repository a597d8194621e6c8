"""The sheets of an Excel workbook, as rows of text."""

import re
import warnings
from collections.abc import Iterator

from stationcast.errors import StationcastError
from stationcast.readers.source import Source
from stationcast.readers.tables.header_rows import MAX_COLUMNS, ROWS_SEARCHED
from stationcast.readers.tables.table import as_text, shorten


def is_workbook(source: Source) -> bool:
    return source.head.startswith(b"PK\x03\x04")


def read_sheets(source: Source) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's title and rows."""
    import openpyxl

    try:
        with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # the stated ones are often wrong
                rows, width = [], MAX_COLUMNS
                for cells in sheet.iter_rows():
                    rows.append([_cell_text(cell) for cell in cells[:width]])
                    if len(rows) == ROWS_SEARCHED:
                        width = max(map(len, rows))
                    elif len(rows) > 2**20:
                        raise ValueError("more rows than a sheet can have")
                yield sheet.title, rows
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise StationcastError(
            f"{source.label} cannot be read as an Excel workbook ({shorten(str(error))}). "
            "Save it again as .xlsx or CSV."
        ) from error


def _cell_text(cell: object) -> str:
    """What the cell shows, where its format carries meaning: 65 %, or the id 00123."""
    value, shown = getattr(cell, "value", None), getattr(cell, "number_format", None) or ""
    if isinstance(value, int | float):
        if re.fullmatch(r"[0#.]+ ?%", shown):
            return f"{value * 100:.10g} %"
        if re.fullmatch("00+", shown):
            return as_text(value).zfill(len(shown))
    return as_text(value)
