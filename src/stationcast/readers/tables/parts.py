"""A table too long for memory, divided by station.

Whatever depends on a station's other rows, such as the hour that comes twice, stays within one part.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stationcast._util import memmap
from stationcast.readers.tables.table import Table

PART_BYTES = 100_000_000  # of text
PART_ROWS = 2_000_000  # of Parquet
MOST_PARTS = 200  # each is an open file


@dataclass(frozen=True)
class Parts:
    """The tables of one file, made one at a time."""

    tables: Callable[[], Iterator[Table]]

    def __iter__(self) -> Iterator[Table]:
        return self.tables()


def count_parts(size: int, part_size: int) -> int:
    return min(max(size // part_size, 1), MOST_PARTS)


class Division:
    """Deals the stations in column `key` out to `count` temporary files."""

    def __init__(self, batches: Iterable[pa.RecordBatch], key: int, count: int) -> None:
        self._files: dict[int, IO[bytes]] = {}
        writers: dict[int, pa.RecordBatchStreamWriter] = {}
        stations: dict[str, int] = {}
        first = 0
        with ExitStack() as stack:
            for batch in batches:
                ids = pc.dictionary_encode(batch[key], null_encoding="encode")
                numbers = [
                    stations.setdefault(_loosely(name), len(stations)) for name in ids.dictionary.to_pylist()
                ]
                parts = (np.array([*numbers, 0]) % count)[ids.indices.fill_null(-1).to_numpy()]
                batch = batch.append_column("", pa.array(first + np.arange(len(batch))))
                first += len(batch)
                with memmap.reporting_failure():
                    for part in np.unique(parts).tolist():
                        if part not in writers:
                            self._files[part] = memmap.file_for(self)
                            writers[part] = stack.enter_context(
                                pa.ipc.new_stream(self._files[part], batch.schema)
                            )
                        writers[part].write_batch(batch.take(np.flatnonzero(parts == part)))
            with memmap.reporting_failure():
                stack.close()
                for file in self._files.values():
                    file.flush()

    def parts(self, label: str) -> Iterator[tuple[str, pa.Table, np.ndarray]]:
        """Each part's label, its rows, and their positions in the whole."""
        for number, file in enumerate(self._files.values(), start=1):
            file.seek(0)
            rows = pa.ipc.open_stream(file).read_all()
            last = rows.num_columns - 1
            yield (
                f"{label} (part {number} of {len(self._files)})",
                rows.remove_column(last),
                rows[last].to_numpy(),
            )


def _loosely(name: object) -> str:
    """The same for every spelling of an id that could later be taken for one station."""
    return str(name).strip().casefold()
