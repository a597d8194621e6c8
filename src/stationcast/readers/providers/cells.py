"""Text cells that remember their line, so that whatever cannot be read is reported where it stands."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import itemgetter

import numpy as np
import pandas as pd

from stationcast._util.clock import YEARS
from stationcast.errors import StationcastError
from stationcast.readers.source import ReadOptions, Source
from stationcast.readers.tables.loading import table_of_frame
from stationcast.readers.tables.times import read_times
from stationcast.readers.text import head_text, open_text

NUMBER = r"[+-]?([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)([eE](-[0-9]{1,2}|\+0[0-9]))?"
GROUPED = "^([1-9][0-9]{0,2})[. \xa0\u202f]([0-9]{3}[.][0-9]+)$"  # thousands, where decimals leave no doubt
BATCH_ROWS = 20_000
PADDING = " \t\r\n\x1a"  # old archives end with the DOS end-of-file mark

Wanted = Collection[str] | Callable[[str], bool]


def damaged(label: str, cause: str) -> StationcastError:
    return StationcastError(f"{label}: {cause}. The file is damaged or cut short; download it again.")


@dataclass
class Cells:
    """Columns of stripped text under plain names, indexed by line number."""

    label: str
    frame: pd.DataFrame
    preamble: list[str] = field(default_factory=list)  # the lines above the header
    open_column: str | None = None  # the column in which the file stops, if its last line has no end
    counted_in: str = "line"

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def first_of(self, *columns: str) -> str | None:
        return next((column for column in columns if column in self.frame), None)

    def refuse(self, wrong: pd.Series, column: str, expected: str) -> None:
        """Stop at the first row where `wrong` holds, if there is one."""
        if wrong.any():
            line = wrong.idxmax()
            found = str(self.frame.at[line, column])[:40]
            raise damaged(self.label, f"{self.counted_in} {line} has {found!r} as {column}, not {expected}")

    def text(self, column: str, pattern: str | None = None, expected: str = "a station id") -> pd.Series:
        if column not in self.frame:
            raise damaged(self.label, f"there is no column {column}")
        if pattern is not None:
            self.refuse(~self.frame[column].str.fullmatch(pattern), column, expected)
        return self.frame[column]

    def numbers(self, column: str, *missing: str | float) -> pd.Series:
        """The column as floats. Empty cells and the `missing` words and numbers become NaN."""
        text = self.text(column)
        text = text.mask(text.isin(["", *(code for code in missing if isinstance(code, str))]), "nan")
        text = text.str.replace(",", ".", regex=False)
        if not (is_number := text.str.fullmatch(f"nan|{NUMBER}")).all():
            text = text.str.replace(GROUPED, r"\1\2", regex=True)
            is_number = text.str.fullmatch(f"nan|{NUMBER}")
        self.refuse(~is_number, column, "a number")
        if column == self.open_column and _may_be_cut(text):
            raise StationcastError(
                f"{self.label}: line {text.index[-1]} has no line end, so its last value may be cut short. "
                "Download the file again or, if the value is whole, end the line."
            )
        values = text.str.removeprefix("+").astype("double[pyarrow]").astype(float)
        return values.mask(values.isin([code for code in missing if not isinstance(code, str)]))

    def variables(self, names: Mapping[str, str], *missing: str | float) -> dict[str, pd.Series]:
        """Those of `names` (column -> variable) that are there. The first column for a variable wins."""
        found = {variable: column for column, variable in reversed(list(names.items())) if column in self}
        return {variable: self.numbers(column, *missing) for variable, column in found.items()}

    def texts(self, names: Mapping[str, str]) -> dict[str, pd.Series]:
        """Those of `names` (column -> our name) that are there."""
        return {name: self.frame[column] for column, name in names.items() if column in self}

    def times(self, column: str, *layouts: str) -> pd.Series:
        """The column as times, each in one of the `strptime` layouts with every field at its full width."""
        text = self.text(column)
        times = pd.Series(pd.NaT, index=text.index, dtype="datetime64[us]")
        for layout in layouts:
            shape = re.sub("%[mdHMS]", r"\\d\\d", re.escape(layout)).replace("%Y", r"\d{4}")
            fitting = text[text.str.fullmatch(shape.replace("\\ ", " "))]
            times.loc[fitting.index] = pd.to_datetime(fitting, format=layout, errors="coerce")
        self.refuse(~times.dt.year.between(*YEARS), column, "a time")
        return times

    def spelt_times(self, columns: str | list[str], options: ReadOptions) -> pd.Series:
        """Clock times however a spreadsheet has spelt them, from `time`, or from `date` and `time`."""
        frame = pd.DataFrame(self.frame[columns])
        for column in frame:
            self.refuse(~frame[column].str.match(r".*\d"), column, "a time")
        if frame.empty:
            return pd.Series(index=frame.index, dtype="datetime64[us]")
        options = replace(options, columns={}, time_zone="UTC")
        table = table_of_frame(frame, self.label, "", options, frame.index)
        return pd.Series(read_times(table, np.zeros(len(frame), int)), frame.index)

    def utc_times(self, column: str) -> pd.Series:
        """Unix times, or ISO 8601 times that state their offset."""
        text = self.text(column)
        if text.str.fullmatch(r"\d{9,10}").all():
            return pd.to_datetime(text.astype("int64"), unit="s")
        times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.tz_convert(None)
        is_whole = text.str.fullmatch(r".*:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)") & times.dt.year.between(*YEARS)
        self.refuse(~is_whole, column, "an ISO 8601 time with its offset from UTC")
        return times


def _may_be_cut(numbers: pd.Series) -> bool:
    """Whether the last number could have gone on. It is whole if it has all the decimals of its column."""
    if numbers.empty or numbers.iloc[-1] == "nan":
        return False
    decimals = numbers[numbers != "nan"].str.replace(r"^[^.]*\.?", "", regex=True).str.len()
    return len(decimals) < 2 or decimals.iloc[-1] < max(decimals.max(), 1)


def plain(text: str) -> str:
    """Lower-case ASCII only, so that accents and degree signs never decide a match."""
    return text.encode("ascii", "ignore").decode().lower()


def separator_of(header: str) -> str:
    # Column names may hold commas, so a comma separates only where nothing else does.
    return next((separator for separator in "|;\t" if separator in header), ",")


def column_names(header: str) -> list[str]:
    return [name.strip(PADDING + '"#') for name in plain(header).split(separator_of(header))]


def first_header(source: Source) -> list[str]:
    """The plain column names on the first line that is not empty."""
    return column_names(head_text(source).lstrip().partition("\n")[0])


def read_cells(source: Source, wanted: Wanted, *, header: str = r"\s*\S", comment: str = "") -> Cells:
    """The `wanted` columns of the table under the first line whose plain form starts with `header`."""
    preamble: list[str] = []
    with open_text(source) as lines:
        for line in lines:
            if re.match(header, plain(line)):
                names, separator = column_names(line), separator_of(line)
                cells = split_cells(source.label, names, separator, lines, len(preamble) + 1, wanted, comment)
                cells.preamble = preamble
                return cells
            preamble.append(line)
    raise damaged(source.label, "the line of column names is missing")


def split_cells(
    label: str,
    names: list[str],
    separator: str,
    lines: Iterable[str],
    lines_above: int,
    wanted: Wanted,
    comment: str = "",
) -> Cells:
    """Split `lines`, passing over empty lines, repeats of the header and what `comment` matches."""
    is_wanted = wanted if callable(wanted) else wanted.__contains__
    kept = {name: names.index(name) for name in names if is_wanted(name)}
    named = max((place + 1 for place, name in enumerate(names) if name), default=0)
    last_line = "\n"

    def watched() -> Iterator[str]:
        nonlocal last_line
        for last_line in lines:
            yield "\n" if comment and re.match(comment, last_line) else last_line

    # Pipe-separated archives quote nothing, and their remarks hold stray quotation marks.
    reader = csv.reader(
        watched(), delimiter=separator, quotechar=None if separator == "|" else '"', strict=True
    )
    width = 0

    def rows() -> Iterator[tuple]:
        nonlocal width
        pick = itemgetter(*kept.values(), -1)  # the line number is appended to each row
        start = lines_above + 1
        try:
            for row in reader:
                number, start = start, lines_above + reader.line_num + 1
                first = row[0].strip(PADDING + '\ufeff"#').lower() if row else ""
                if not (first or "".join(row).strip(PADDING)):
                    continue
                if (
                    first
                    and first == names[0]
                    and (again := column_names(separator.join(row)))[1:2] == names[1:2]
                ):
                    if again != names:
                        raise StationcastError(
                            f"{label}: line {number} starts a table with other columns. "
                            "Keep each download in a file of its own."
                        )
                    continue
                # Rows may end with a separator, whatever the header does, if they all do.
                width = width or max(len(row), named)
                if len(row) != width or (width > named and "".join(row[named:]).strip()):
                    expected = width if len(row) != width else named
                    raise damaged(label, f"line {number} has {len(row)} fields instead of {expected}")
                row.append(str(number))
                yield pick(row)
        except csv.Error as error:
            raise damaged(label, f"line {start} cannot be split into fields ({error})") from error

    frame = _text_frame(rows(), [*kept, "#"])
    frame.index = pd.Index(frame.pop("#").astype(int).to_numpy())
    for name in frame:
        frame[name] = frame[name].str.strip()
    is_open = width == named and not last_line.endswith(("\n", '"'))
    return Cells(label, frame, open_column=names[named - 1] if is_open else None)


def _text_frame(rows: Iterator[tuple], columns: list[str]) -> pd.DataFrame:
    """Rows as compact text columns, a batch at a time, since Python's own strings are many times larger."""
    batches = [pd.DataFrame(columns=columns, dtype=str)]
    while batch := list(islice(rows, BATCH_ROWS)):
        batches.append(pd.DataFrame(batch, columns=columns, dtype=str))
    return pd.concat(batches, ignore_index=True)


def read_lines(source: Source, below: str = "") -> Cells:
    """The lines that are not empty, in the column `record`; only those under a line starting with `below`."""
    with open_text(source) as file:
        lines = _text_frame(((line,) for line in file), ["record"])["record"]
    lines = lines.str.rstrip(PADDING)
    lines.index += 1
    if below:
        lines = lines.loc[lines.str.match(below).idxmax() + 1 :]
    return Cells(source.label, lines[lines != ""].to_frame())


def cut_columns(lines: Cells, spans: Mapping[str, tuple[int, int]]) -> Cells:
    """Fixed-width fields of `read_lines`, each from its first to its last character, counted from 1."""
    records = lines.text("record")
    columns = {name: records.str.slice(first - 1, last).str.strip() for name, (first, last) in spans.items()}
    return Cells(lines.label, pd.DataFrame(columns))
