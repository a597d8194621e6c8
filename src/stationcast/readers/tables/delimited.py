"""Tables in text files."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from stationcast.errors import StationcastError
from stationcast.readers.source import HEAD_BYTES, ReadOptions, Source
from stationcast.readers.tables import parts
from stationcast.readers.tables.layout import ROWS_SEARCHED, Layout, find_layout
from stationcast.readers.tables.reports import station_column
from stationcast.readers.tables.table import Table, is_missing, shorten
from stationcast.readers.units import QUANTITIES

_SEPARATORS = ",;\t| "
_TEXT = pa.dictionary(pa.int32(), pa.binary())


def read_delimited(source: Source, name: str, options: ReadOptions) -> parts.Parts | list[Table]:
    """The file's table, or its parts if it is long."""
    encoding = json.detect_encoding(source.head)  # by the byte-order mark; UTF-8 without one
    head = source.head.decode(encoding, errors="replace")
    if not head.strip():
        raise StationcastError(f"{source.label} is empty. Fetch or export it again.")
    lines = list(io.StringIO(head, newline=None))
    if len(source.head) == HEAD_BYTES:
        lines.pop()
    separator, layout, rows = _choose_separator(lines[: ROWS_SEARCHED + 50], options.columns, source.label)
    body = [row for row in rows[layout.first_row :] if not all(map(is_missing, row))]
    width = _width(layout, body)
    reader = _Reader(source, encoding, separator, layout.first_row, width)
    numeric = {column.position for column in layout.columns if column.role in QUANTITIES}

    def table(label: str, cells: pd.DataFrame) -> Table:
        return Table(label, name, layout.columns[:width], cells, options, layout.title)

    if (count := parts.count_parts(source.path.stat().st_size, parts.PART_BYTES)) > 1:
        sample = pd.DataFrame([row for row in body if len(row) == width], columns=range(width), dtype=str)
        if stations := station_column(table(source.label, sample)):
            reader.division = stations.position, count
    try:
        pieces = reader.read(numeric) if numeric else None
    except (pa.ArrowInvalid, UnicodeError):
        pieces = None  # some number is not written plainly
    if pieces is None:
        try:
            pieces = (
                reader.read(set())
                if body
                else lambda: [(source.label, pd.DataFrame(columns=range(width), dtype=str))]
            )
        except (pa.ArrowInvalid, UnicodeError) as error:
            raise reader.fault or StationcastError(
                f"{source.label} cannot be read as a table: {shorten(str(error))}. Export it again."
            ) from error
    _check_last_line(source, encoding, separator, body, numeric)

    def tables() -> Iterator[Table]:
        for label, cells in pieces():
            for position in range(len(layout.columns), width):
                if any(text.strip() for text in cells[position].unique()):
                    line = int(cells.index[cells[position].str.strip() != ""][0])
                    raise reader.uneven(line, width, len(layout.columns))
            yield table(label, cells)

    return parts.Parts(tables) if reader.division else list(tables())


def _choose_separator(
    lines: list[str], chosen: Mapping[str, str], label: str
) -> tuple[str, Layout, list[list[str]]]:
    found = []
    for separator in _SEPARATORS:
        # Line by line, so that a stray quote in the title cannot swallow the header.
        rows = [_split(line, separator) for line in lines]
        if layout := find_layout(rows, chosen):
            body = [row for row in rows[layout.first_row :] if any(row)]
            fitting = sum(len(row) == len(layout.columns) for row in body)
            if separator != " " or (body and fitting > len(body) / 2):
                found.append((separator, layout, rows))
            if layout.merit[1] > 2 and found:
                break
    if not found:
        raise StationcastError(
            f"{label} is not in a known format, and has no header row with names such as time, station or "
            "latitude. If it is a table, name its columns with --column, as in --column time=HEADER."
        )
    return max(found, key=lambda choice: choice[1].merit)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n").replace("\0", "\ufffd")], delimiter=separator), [])


def _width(layout: Layout, body: list[list[str]]) -> int:
    """Cells per row. Some programs end the rows with a separator but not the header, or the reverse."""
    named = max(column.position for column in layout.columns if column.header) + 1
    widths = Counter(len(row) for row in body if len(row) >= named and not any(row[len(layout.columns) :]))
    return widths.most_common(1)[0][0] if widths else len(layout.columns)


class _Reader:
    def __init__(self, source: Source, encoding: str, separator: str, first_row: int, width: int) -> None:
        self.source, self.separator, self.first_row, self.width = source, separator, first_row, width
        self.encoding = encoding.removesuffix("-sig")
        # Arrow decodes a row before it shows it to the handler, which Latin-1 can do for any bytes.
        self.bytewise = self.encoding == "utf-8" and not source.head.isascii()
        self.division: tuple[int, int] | None = None  # the column to divide by, and into how many parts
        self.skipped: list[int] = []
        self.fault: StationcastError | None = None

    def read(self, numeric: set[int]) -> Callable[[], Iterable[tuple[str, pd.DataFrame]]]:
        """Parse the file. The result gives each part and its label: floats in `numeric`, else categories."""
        self.skipped, self.fault = [], None
        text = pa.binary() if self.division else _TEXT
        types = {str(at): pa.float64() if at in numeric else text for at in range(self.width)}
        options = (
            arrow_csv.ReadOptions(
                column_names=list(types),
                skip_rows=self.first_row,
                encoding="latin-1" if self.bytewise else self.encoding,
                use_threads=False,
                block_size=2**22,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._judge_uneven_row,
            ),
            arrow_csv.ConvertOptions(column_types=types),
        )
        with pa.OSFile(str(self.source.path)) as file:
            if not self.division:
                cells = self._cells(arrow_csv.read_csv(file, *options).columns, None)
                return lambda: [(self.source.label, cells)]
            division = parts.Division(arrow_csv.open_csv(file, *options), *self.division)
        return lambda: (
            (label, self._cells(part.columns, rows))
            for label, part, rows in division.parts(self.source.label)
        )

    def _cells(self, arrays: list[pa.ChunkedArray], rows: np.ndarray | None) -> pd.DataFrame:
        """`rows` says which of the parsed rows these are, if not all."""
        first = self.first_row + 1
        lines = pd.RangeIndex(first, first + len(arrays[0])) if rows is None else pd.Index(first + rows)
        if self.skipped:
            lines += np.searchsorted(self.skipped - np.arange(len(self.skipped)), lines, side="right")
        cells = {}
        for position in range(self.width):
            array = arrays.pop(0)
            cells[position] = array.to_numpy() if array.type == pa.float64() else self._decode(array, lines)
        pa.default_memory_pool().release_unused()
        return pd.DataFrame(cells, index=lines, copy=False)

    def _decode(self, array: pa.ChunkedArray, lines: pd.Index) -> pd.Categorical:
        whole = array.dictionary_encode().combine_chunks()
        raw = whole.dictionary.to_pylist()
        texts = [
            (cell.decode().encode("latin-1") if self.bytewise else cell).decode(errors="replace")
            for cell in raw
        ]
        for code, text in enumerate(texts):
            if "\n" in text and text.partition("\n")[2].count(self.separator) >= max(self.width - 1, 1):
                line = lines[np.argmax(whole.indices.to_numpy() == code)]
                raise StationcastError(
                    f"{self.source.label}, line {line}: a quote is never closed. Remove it."
                )
        codes, categories = pd.factorize(pd.Index(texts, dtype=str))
        return pd.Categorical.from_codes(codes.astype(np.int32)[whole.indices.to_numpy()], categories)

    def _judge_uneven_row(self, row: arrow_csv.InvalidRow) -> str:
        text = row.text.replace(self.separator, " ").replace('"', " ").strip()
        if "\n" not in text and (is_missing(text) or text.startswith("#")):
            self.skipped.append(row.number)
            return "skip"
        self.fault = self.uneven(row.number, row.actual_columns, row.expected_columns)
        return "error"

    def uneven(self, line: int, found: int, expected: int) -> StationcastError:
        cause = "The file may be cut short" if found < expected else "A value may hold the separator"
        return StationcastError(
            f"{self.source.label}, line {line}: {found} cells where the header has {expected}. {cause}. "
            "Correct or delete the line, or export the file again."
        )


def _check_last_line(
    source: Source, encoding: str, separator: str, body: list[list[str]], numeric: set[int]
) -> None:
    """Catch a cut inside the very last number: no line end, and fewer decimals than the rows above have."""
    with source.path.open("rb") as file:
        file.seek(max(0, source.path.stat().st_size - 64))
        ending = file.read().decode(encoding, errors="replace").rpartition(separator)[2]
    number = re.compile(r"-?\d+(?:[.,](\d*))?")
    above = [number.fullmatch(row[-1].strip()) for row in islice(body[:-1], 200) if len(row) - 1 in numeric]
    decimals = {len(match[1] or "") for match in above if match}
    last = number.fullmatch(ending.lstrip(" "))
    if last and len(above) >= 5 and len(decimals) == 1 and len(last[1] or "") < min(decimals):
        raise StationcastError(
            f"{source.label} seems to be cut short: it stops at '{ending}', with no line end. "
            "Export it again or, if it is whole, end its last line."
        )
