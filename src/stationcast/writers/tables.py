"""Writing a table as CSV or Parquet, in place of nothing but an earlier output of the same kind.

An earlier output is known by its content, so that it is still known after `cp -r`, tar or git.
"""

import gzip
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

CSV_SUFFIXES = (".csv", ".csv.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")
# The columns that only an output of that kind has all of.
COLUMNS = {
    "forecast": {"forecast_reference_time", "lead_hours", "time", "station", "basis"},
    "flags": {"time", "station", "variable", "value", "test"},
}
# A conversion has the very columns of a user's own tidy file, so it needs a mark that no reader notices:
# in Parquet a key in the metadata, and in CSV a last line that ends in CR LF while the others end in LF.
MARKED_KIND = "conversion"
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
        plain = len(cells) - (kind == MARKED_KIND)
        with _opener(path)(draft, "wb") as stream:
            cells[:plain].to_csv(stream, index=False, lineterminator="\n")
            cells[plain:].to_csv(stream, index=False, header=False, lineterminator="\r\n")


def _opener(path: Path) -> Callable[..., Any]:
    return gzip.open if path.suffix.lower() == ".gz" else open


def _is_output(kind: str, file: Path) -> bool:
    try:
        if file.suffix.lower() == ".nc":
            import netCDF4

            with netCDF4.Dataset(file) as stored:
                columns = (
                    set(stored.variables) if "stationcast" in str(stored.__dict__.get("source")) else set()
                )
        elif file.suffix.lower() in PARQUET_SUFFIXES:
            schema = pq.read_schema(file)
            if (schema.metadata or {}).get(PARQUET_KEY) == kind.encode():
                return True
            columns = set(schema.names)
        else:
            with _opener(file)(file, "rb") as stream:
                header = stream.readline(LONGEST_LINE)
                if kind == MARKED_KIND:
                    return b"time,station," in header and b"\r" not in header and _ends_in_mark(stream)
                columns = set(header.decode(errors="replace").rstrip().split(","))
    except (OSError, ValueError, EOFError, zlib.error):
        return False
    return kind in COLUMNS and COLUMNS[kind] <= columns


def _ends_in_mark(stream: Any) -> bool:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - LONGEST_LINE))
    tail = stream.read()
    return bool(tail.endswith(b"\r\n") and tail.count(b"\r\n") == 1)
