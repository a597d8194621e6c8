"""Extracted fields wait in a temporary file, until all the times are known."""

import os
from datetime import datetime
from typing import NamedTuple

import numpy as np

from stationcast._util import memmap
from stationcast.readers.grids.cells import Cells
from stationcast.readers.grids.fields import Field


class Entry(NamedTuple):
    """A field without its values."""

    quantity: str
    run: datetime | None
    time: datetime | None
    member: int
    cells: Cells
    along_grid: bool
    file: int  # which of the files it came from
    offset: int


class Spool:
    def __init__(self) -> None:
        self._file = memmap.file_for(self)

    def put(self, field: Field, file: int) -> Entry:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(field.values.astype(np.float32).tobytes())
        return Entry(
            field.quantity, field.run, field.time, field.member, field.cells, field.along_grid, file, offset
        )

    def get(self, entry: Entry) -> np.ndarray:
        self._file.seek(entry.offset)
        values = np.frombuffer(self._file.read(4 * entry.cells.index.size), dtype=np.float32)
        return values.reshape(entry.cells.index.shape)
