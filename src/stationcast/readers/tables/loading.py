"""From a file or DataFrame to tables with one column per variable and only rows of data."""

import re
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stationcast.errors import StationcastError
from stationcast.readers.source import ReadOptions, Source
from stationcast.readers.tables import parts
from stationcast.readers.tables.delimited import read_delimited
from stationcast.readers.tables.header_rows import Header, find_header, with_index
from stationcast.readers.tables.headers import describe
from stationcast.readers.tables.layouts import recognise
from stationcast.readers.tables.reports import station_column
from stationcast.readers.tables.rows import LEGEND_ROWS, cut_legend
from stationcast.readers.tables.table import Table, as_text
from stationcast.readers.tables.tidying import tidy
from stationcast.readers.tables.workbooks import is_workbook, read_sheets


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
    if is_workbook(source):
        return _read_workbook(source, name, options)
    if source.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise StationcastError(f"{source.label} is an old or locked Excel file. Save it as .xlsx or CSV.")
    return read_delimited(source, name, options)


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
    by_station = frame.columns.nlevels > 1 and "station" in frame.columns.names
    headers = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    first = [as_text(cell) for cell in frame.iloc[0]] if len(frame) else []
    columns = describe(headers, options.columns)
    if known := recognise(headers, first):
        columns = known.interpret(columns)
    if first:
        columns = with_index(columns, first[0])
    lines = pd.RangeIndex(1, len(frame) + 1) if lines is None else lines
    cells = frame.set_axis(range(len(columns)), axis=1).set_axis(lines)
    for position in cells.columns[cells.dtypes == np.dtype(object)]:
        cells[position] = cells[position].map(as_text, na_action="ignore")
    return tidy(Table(label, name, columns, cells, options, known), by_station=by_station)


def _read_workbook(source: Source, name: str, options: ReadOptions) -> list[Table]:
    sheets = [(title, rows, find_header(rows, options.columns)) for title, rows in read_sheets(source)]
    found = [(title, rows, header) for title, rows, header in sheets if header and _holds_data(header)]
    found = found or [(title, rows, header) for title, rows, header in sheets if header][:1]
    if not found:
        raise StationcastError(
            f"{source.label}: no sheet has a header row with names such as time, station or latitude. "
            "Name the columns with --column, as in --column time=HEADER."
        )
    several = sum(header.merit[0] for _, _, header in found) > 1
    series = {title for title, _, header in found if header.merit[0]} or {found[0][0]}
    shared = [row for title, rows, _ in sheets if title not in series for row in rows[:LEGEND_ROWS]]
    tables = []
    for title, rows, header in found:
        lines = pd.RangeIndex(header.first_row + 1, len(rows) + 1)
        width = len(header.columns)
        body = [[*row[:width], *[""] * (width - len(row))] for row in rows[header.first_row :]]
        cells = pd.DataFrame(body, index=lines, columns=range(width), dtype=str)
        label = f"{source.label}, sheet '{title}'"
        table = Table(label, title if several else name, list(header.columns), cells, options, header.known)
        remarks = [*header.remarks, *cut_legend(table)]
        own, others = (remarks, shared) if several else ([*remarks, *shared], [])
        tables.append(tidy(table, own, others, by_station=header.by_station))
    used = {title for title, _, _ in found}
    if unused := [title for title, rows, _ in sheets if title not in used and any(rows)]:
        tables[0].notes.append(f"{source.label}: found no table on the sheets: {', '.join(unused)}.")
    return tables


def _holds_data(header: Header) -> bool:
    """As against a sheet of notes or units."""
    ids = ("station", "name", "wigos_id", "icao", "wmo_id")
    return header.merit[0] or (header.merit[1] > 1 and any(column.role in ids for column in header.columns))
