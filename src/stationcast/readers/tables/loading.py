"""From a file or DataFrame to tables with one column per variable and only rows of data."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stationcast.errors import StationcastError
from stationcast.readers.source import ReadOptions, Source
from stationcast.readers.tables import parts
from stationcast.readers.tables.delimited import read_delimited
from stationcast.readers.tables.headers import describe
from stationcast.readers.tables.layout import MAX_COLUMNS, ROWS_SEARCHED, find_layout
from stationcast.readers.tables.reports import station_column
from stationcast.readers.tables.table import Table, as_text, distinct, is_missing, shorten, where_text
from stationcast.readers.units import QUANTITIES

_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|summe|average|mean|min(imum)?|max(imum)?):?")
_KEYS = ("station", "time", "date", "year", "forecast_reference_time", "lead_hours", "latitude", "name")


def load_tables(source: Source, options: ReadOptions) -> parts.Parts | list[Table]:
    """The table in a text or Parquet file, or those on the sheets of a workbook."""
    name = re.sub(r"\.[A-Za-z]\w{0,6}$", "", PurePath(source.name).name)
    if source.head.startswith(b"PAR1"):
        try:
            if divided := _divide_parquet(source, name, options):
                return divided
            frame = pd.read_parquet(source.path)
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            raise StationcastError(
                f"{source.label} is a damaged or cut-short Parquet file. Fetch or export it again."
            ) from error
        return [table_of_frame(frame, source.label, name, options)]
    if source.head.startswith(b"PK\x03\x04"):
        return [_tidy(table) for table in _read_workbook(source, name, options)]
    if source.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise StationcastError(f"{source.label} is an old or locked Excel file. Save it as .xlsx or CSV.")
    tables = read_delimited(source, name, options)
    return (
        parts.Parts(lambda: map(_tidy, tables)) if isinstance(tables, parts.Parts) else [*map(_tidy, tables)]
    )


def _divide_parquet(source: Source, name: str, options: ReadOptions) -> parts.Parts | None:
    with pq.ParquetFile(source.path) as file:
        if (count := parts.count_parts(file.metadata.num_rows, parts.PART_ROWS)) == 1:
            return None
        stations = station_column(
            table_of_frame(next(file.iter_batches()).to_pandas(), source.label, name, options)
        )
        if stations is None or stations.header not in file.schema_arrow.names:
            return None
        division = parts.Division(file.iter_batches(), file.schema_arrow.names.index(stations.header), count)
    return parts.Parts(
        lambda: (
            table_of_frame(part.to_pandas(), label, name, options, pd.Index(rows + 1))
            for label, part, rows in division.parts(source.label)
        )
    )


def table_of_frame(
    frame: pd.DataFrame, label: str, name: str, options: ReadOptions, lines: pd.Index | None = None
) -> Table:
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None and "time" not in frame:
        frame = frame.rename_axis("time")
    if levels := [level for level in frame.index.names if level is not None and level not in frame]:
        frame = frame.reset_index(levels)
    columns = describe([str(header) for header in frame.columns], options.columns)
    lines = pd.RangeIndex(1, len(frame) + 1) if lines is None else lines
    cells = frame.set_axis(range(len(columns)), axis=1).set_axis(lines)
    for position in cells.columns[cells.dtypes == np.dtype(object)]:
        cells[position] = cells[position].map(as_text, na_action="ignore")
    return _tidy(Table(label, name, columns, cells, options))


def _read_workbook(source: Source, name: str, options: ReadOptions) -> list[Table]:
    sheets = [(title, rows, find_layout(rows, options.columns)) for title, rows in _sheets(source)]
    found = [(title, rows, layout) for title, rows, layout in sheets if layout and layout.merit[1] > 1]
    found = found or [(title, rows, layout) for title, rows, layout in sheets if layout][:1]
    if not found:
        raise StationcastError(
            f"{source.label}: no sheet has a header row with names such as time, station or latitude. "
            "Name the columns with --column, as in --column time=HEADER."
        )
    several = sum(layout.merit[0] for _, _, layout in found) > 1
    tables = []
    for title, rows, layout in found:
        lines = pd.RangeIndex(layout.first_row + 1, len(rows) + 1)
        cells = pd.DataFrame(rows[layout.first_row :], index=lines, dtype=str)
        cells = cells.reindex(columns=range(len(layout.columns))).fillna("")
        label = f"{source.label}, sheet '{title}'"
        tables.append(Table(label, title if several else name, layout.columns, cells, options, layout.title))
    used = {title for title, _, _ in found}
    if unused := [title for title, rows, _ in sheets if title not in used and any(rows)]:
        tables[0].notes.append(f"{source.label}: left out sheets with no known header: {', '.join(unused)}.")
    return tables


def _sheets(source: Source) -> Iterator[tuple[str, list[list[str]]]]:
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


def _tidy(table: Table) -> Table:
    _drop_rows_without_data(table)
    return _widen(table) if table.has("variable") and table.has("value") else table


def _drop_rows_without_data(table: Table) -> None:
    """Empty rows, rules, comments, headers repeated where files were joined, and totals."""
    keys = [column for role in _KEYS for column in table.best(role)[:1]]
    if not keys or table.cells.empty:
        return
    # Whatever its first cell says, a row with a time or a position is data.
    anchor = next((column for column in keys if column.role not in ("station", "name")), keys[0])
    if pd.api.types.is_string_dtype(table[anchor]) or isinstance(table[anchor].dtype, pd.CategoricalDtype):
        suspect = where_text(table[anchor], lambda text: text.startswith("#") or not re.search(r"\d", text))
    else:
        suspect = table[anchor].isna().to_numpy()
    if not suspect.any():
        return
    rows = table.cells[suspect]
    empty = np.logical_and.reduce([where_text(rows[column.position], is_missing) for column in table.columns])
    if anchor.role == "station":
        empty &= ~where_text(rows[anchor.position], str.isalpha)  # NA is an id like any other
    remark = where_text(rows[0], lambda text: re.match(r"#(?!\w+$|N/A)", text))
    header = where_text(rows[anchor.position], lambda text: text.lstrip("\ufeff") == anchor.header)
    for column in table.columns if header.any() else ():
        codes, texts = distinct(rows[column.position])
        moved = header & np.array([text.lstrip("\ufeff") != column.header for text in texts])[codes]
        if moved.any():
            raise table.error(
                f"line {rows.index[moved][0]} starts a table with other columns. Split the file."
            )
    total = np.logical_or.reduce([where_text(rows[at], _SUMMARY.fullmatch) for at in {0, anchor.position}])
    if total.any():
        table.notes.append(f"{table.label}: left out {total.sum()} summary rows, such as a total.")
    suspect = suspect.copy()
    suspect[suspect] = empty | remark | header | total
    table.cells = table.cells[~suspect]


def _widen(table: Table) -> Table:
    """Turn rows of variable and value into a column for each variable."""
    variable, value, unit = (table.column(role) for role in ("variable", "value", "unit"))
    assert variable and value
    codes, names = distinct(table[variable])
    if "" in names:
        raise table.error_at(variable, codes == names.index(""), "should name a variable. Fill it in.")
    spellings = {name.casefold(): name for name in reversed(names)}
    names = [spellings[name.casefold()] for name in names]
    unit_codes, units = distinct(table[unit]) if unit else (0, [""])
    codes, pairs = pd.factorize(codes * len(units) + unit_codes)
    headers = [f"{names[pair // len(units)]} ({units[pair % len(units)]})" for pair in pairs]
    merged, headers = pd.factorize(pd.Index([header.removesuffix(" ()") for header in headers]))
    codes = merged[codes]
    if len(headers) > 200:
        raise table.error(f"'{variable.header}' names over 200 variables. Keep only those that are needed.")

    apart = (None, "variable", "value", "unit")
    keys = [column for column in table.columns if column.role not in apart]
    where = [c.position for c in keys if c.role not in QUANTITIES or c.role == "lead_hours"]
    if not where:
        raise table.lacks("the time", "time")
    place = table.cells.groupby(where, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    # A time that comes twice, as when the clocks go back, keeps both of its rows.
    repeat = pd.Series(place).groupby([place, codes]).cumcount().to_numpy()
    row = pd.factorize(place * (repeat.max(initial=0) + 1) + repeat)[0]
    first = np.unique(row, return_index=True)[1]
    cells = table.cells.iloc[first][[column.position for column in keys]].set_axis(range(len(keys)), axis=1)
    columns = [replace(column, position=position) for position, column in enumerate(keys)]
    for code, column in enumerate(describe(list(headers), table.options.columns)):
        source = np.full(len(first), -1)
        source[row[codes == code]] = np.flatnonzero(codes == code)
        role = column.role if column.role in QUANTITIES else None
        columns.append(replace(column, position=len(columns), role=role, doubt=column.doubt or 1))
        cells[columns[-1].position] = table[value].array.take(source, allow_fill=True)
    return replace(table, columns=columns, cells=cells)
