"""Writing a table as CSV or Parquet, in place of nothing but an earlier output of the same kind.

An output can look exactly like a user's input, so each is stamped with its kind and a digest of its bytes.
The stamp is an extended attribute of the file or, where the system has none, a hidden file beside it.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from stationcast._util import outputs
from stationcast._util.spreadsheets import for_csv
from stationcast.errors import StationcastError

CSV_SUFFIXES = (".csv", ".csv.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")
STAMP_ATTRIBUTE = "user.stationcast"


def check_table_target(path: str | os.PathLike[str], kind: str = "table") -> None:
    """Refuse now what `write_table` would refuse once the work is done."""
    path = Path(path)
    if not path.name.lower().endswith(CSV_SUFFIXES + PARQUET_SUFFIXES):
        raise StationcastError(
            f"{path}: the name must say which format to write. End it in .csv or .parquet."
        )
    check_stamped_target(path, kind)


def check_stamped_target(path: Path, kind: str) -> None:
    outputs.check_file(path, lambda file: _is_stamped(file, kind))


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], kind: str = "table") -> None:
    """Write `frame`, whose times are UTC. `kind` names the output: "forecast", "flags"."""
    path = Path(path)
    check_table_target(path, kind)
    with stamped_file(path, kind) as draft:
        if path.name.lower().endswith(PARQUET_SUFFIXES):
            times = frame.select_dtypes("datetime")
            frame.assign(**{name: times[name].dt.tz_localize("UTC") for name in times}).to_parquet(
                draft, index=False
            )
        else:
            for_csv(frame).to_csv(draft, index=False, lineterminator="\n")


@contextmanager
def stamped_file(path: Path, kind: str) -> Iterator[Path]:
    """Yield a draft that is stamped, and takes the place of `path`, once the block has succeeded."""
    with outputs.whole_file(path, lambda file: _is_stamped(file, kind)) as draft:
        yield draft
        try:
            os.setxattr(draft, STAMP_ATTRIBUTE, _stamp(draft, kind))
        except (AttributeError, OSError):
            _stamp_file(path).write_bytes(_stamp(draft, kind))


def _stamp(file: Path, kind: str) -> bytes:
    with file.open("rb") as stream:
        return f"{kind} {hashlib.file_digest(stream, 'sha256').hexdigest()}".encode()


def _stamp_file(file: Path) -> Path:
    file = file.resolve()
    return file.with_name(f".{file.name}.stationcast")


def _is_stamped(file: Path, kind: str) -> bool:
    with suppress(AttributeError, OSError):
        return os.getxattr(file, STAMP_ATTRIBUTE) == _stamp(file, kind)
    with suppress(OSError):
        return _stamp_file(file).read_bytes() == _stamp(file, kind)
    return False
