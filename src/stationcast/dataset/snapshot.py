"""The files of a store as they were at one moment, since `prepare --append` may replace it at any other."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from zarr.abc.buffer import Buffer
from zarr.buffer import cpu

from stationcast._util import memmap, outputs
from stationcast.errors import StationcastError

LARGEST_COPY = 500_000_000  # bytes
IN_MEMORY_SHARE = 10  # a copy stays in memory up to a tenth of what an array may take
BLOSC_HEADER_BYTES = 16  # the last four hold the length of the whole chunk


class Snapshot(Mapping[str, Buffer]):
    """The files in a store's manifest, apart from those in the folder `omitted`.

    They are copied, still compressed, to a temporary file. A store too large for that is read in place, and
    its replacement is an error instead of a mixture of old and new values.
    """

    def __init__(self, folder: Path, omitted: str) -> None:
        self._folder, self._identity = folder.resolve(), outputs.identity(folder)
        listed = json.loads((folder / outputs.MANIFEST).read_text(encoding="utf-8"))["files"]
        sizes = {name: self._checked_size(name) for name in listed if not name.startswith(f"{omitted}/")}
        ends = np.cumsum(list(sizes.values()))
        self._spans = {
            name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)
        }
        self._copy = None
        if sum(sizes.values()) <= LARGEST_COPY:
            copy = memmap.GrowingArray(np.uint8, IN_MEMORY_SHARE)
            for name in sizes:
                copy.add(np.frombuffer(self._read(name), np.uint8))
            self._copy = copy.finish()

    def __getitem__(self, name: str) -> Buffer:
        span = self._spans[name]
        memmap.trim()
        return cpu.Buffer.from_bytes(self._read(name) if self._copy is None else self._copy[span].tobytes())

    def __contains__(self, name: object) -> bool:
        return name in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def _read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        finally:
            if outputs.identity(self._folder) != self._identity:
                raise StationcastError(f"{self._folder} was replaced while it was being read. Run again.")

    def _checked_size(self, name: str) -> int:
        """Zarr would read a lost chunk as missing values, and meet a short one only when it is used."""
        file = self._folder / name
        if not file.is_file():
            raise ValueError(f"{name} is missing")
        size = file.stat().st_size
        if not file.name.startswith("."):
            with file.open("rb") as chunk:
                length = int.from_bytes(chunk.read(BLOSC_HEADER_BYTES)[-4:], "little")
            if not BLOSC_HEADER_BYTES <= length == size:
                raise ValueError(f"{name} is cut short or overwritten")
        return size
