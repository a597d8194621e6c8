"""Writing a table as CSV or Parquet, in place of nothing but an earlier output of the same kind.

An earlier output is known by its content, so that it is still known after `cp -r`, tar or git.
"""

import gzip
import hashlib
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stationcast._util import outputs
from stationcast._util.spreadsheets import for_csv
from stationcast.errors import StationcastError
from stationcast.variables import VARIABLES, parse_quantile_name

CSV_SUFFIXES = (".csv", ".csv.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")
FLAG_COLUMNS = ["time", "station", "variable", "value", "test"]
FORECAST_COLUMNS = ["forecast_reference_time", "lead_hours", "time", "station", "basis"]
NETCDF_COORDINATES = ("latitude", "longitude")
# A conversion has the very columns of a user's own tidy file, so it needs a mark that no reader notices:
# in Parquet a key in the metadata, and in CSV a last line that ends in CR LF while the others end in LF.
MARKED_KIND, MARK = "conversion", b"\r\n"
PARQUET_KEY = b"stationcast"
LONGEST_LINE = 2**16


def check_table_target(path: str | os.PathLike[str], kind: str) -> None:
    """Refuse now what `write_table` would refuse once the work is done."""
    path = Path(path)
    if not path.name.lower().endswith(CSV_SUFFIXES + PARQUET_SUFFIXES):
        raise StationcastError(
            f"{path}: the name must say which format to write. End it in .csv or .parquet."
        )
    check_target(path, kind)


def check_target(path: Path, kind: str) -> None:
    """Refuse a table or a NetCDF file that is not an earlier output of this kind."""
    outputs.check_file(path, partial(_is_output, kind))


@contextmanager
def replacing(path: Path, kind: str) -> Iterator[Path]:
    """Yield a draft that takes the place of `path` once the block has succeeded."""
    with outputs.whole_file(path, partial(_is_output, kind)) as draft:
        yield draft


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], kind: str) -> None:
    """Write `frame`, whose times are UTC. `kind` names the output: "forecast", "flags", "conversion"."""
    path = Path(path)
    check_table_target(path, kind)
    with replacing(path, kind) as draft:
        if path.name.lower().endswith(PARQUET_SUFFIXES):
            times = frame.select_dtypes("datetime")
            frame = frame.assign(**{name: times[name].dt.tz_localize("UTC") for name in times})
            table = pa.Table.from_pandas(frame, preserve_index=False)
            metadata = table.schema.metadata | {PARQUET_KEY: kind.encode()}
            pq.write_table(table.replace_schema_metadata(metadata), draft)
            return
        cells = for_csv(frame)
        marked = cells[-1:] if kind == MARKED_KIND else cells[:0]
        with _opener(path)(draft, "wb") as stream:
            cells[: len(cells) - len(marked)].to_csv(stream, index=False, lineterminator="\n")
            if kind == MARKED_KIND:
                stream.write(marked.to_csv(index=False, header=False).rstrip("\r\n").encode() + MARK)


def _opener(path: Path) -> Callable[..., Any]:
    return gzip.open if path.suffix.lower() == ".gz" else open


def _is_output(kind: str, file: Path) -> bool:
    """A table that a user has added columns to, or joined from several forecasts, is the user's."""
    try:
        if file.suffix.lower() == ".nc":
            import netCDF4

            with netCDF4.Dataset(file) as stored:
                names = [name for name in stored.variables if name not in NETCDF_COORDINATES]
                ours = "stationcast" in str(stored.__dict__.get("source")) and _is_forecast(names)
                return ours and stored[FORECAST_COLUMNS[0]].size == 1
        if file.suffix.lower() in PARQUET_SUFFIXES:
            schema = pq.read_schema(file)
            names, marked = schema.names, (schema.metadata or {}).get(PARQUET_KEY) == kind.encode()
            one_issue = len(pq.read_table(file, columns=names[:1])[0].unique()) == 1
        else:
            with _opener(file)(file, "rb") as stream:
                header, first = stream.readline(LONGEST_LINE), stream.readline(LONGEST_LINE)
                stream.seek(max(0, stream.seek(0, os.SEEK_END) - LONGEST_LINE))
                tail = stream.read()
            names = header.decode().rstrip().split(",")
            marked = (
                "station" in names and MARK not in header and tail.endswith(MARK) and tail.count(MARK) == 1
            )
            one_issue = first.split(b",")[0] == tail.splitlines()[-1].split(b",")[0]
    except (OSError, ValueError, LookupError, EOFError, zlib.error):
        return False
    if kind == MARKED_KIND:
        return marked or _is_stamped(file, kind)
    return (
        names == FLAG_COLUMNS if kind == "flags" else kind == "forecast" and _is_forecast(names) and one_issue
    )


def _is_forecast(names: list[str]) -> bool:
    others = (name for name in names if name not in VARIABLES and not parse_quantile_name(name))
    return sorted(others) == sorted(FORECAST_COLUMNS)


def _is_stamped(file: Path, kind: str) -> bool:
    """Version 0.1 put an output's kind and digest in an extended attribute, or else in a hidden file."""
    try:
        stamp = os.getxattr(file, "user.stationcast")
    except (AttributeError, OSError):
        hidden = file.resolve().with_name(f".{file.resolve().name}.stationcast")
        if not hidden.is_file():
            return False
        stamp = hidden.read_bytes()
    with file.open("rb") as stream:
        return stamp == f"{kind} {hashlib.file_digest(stream, 'sha256').hexdigest()}".encode()
