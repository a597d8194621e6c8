"""Arrays as long as the archive, kept in temporary files once they are large.

They are ordinary NumPy arrays, mapped from files that have no name and so vanish with the process. Code that
goes through one with `blocks`, `by_blocks` or `each` holds only a part of it in memory.
"""

import math
import mmap
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar
from weakref import WeakSet, finalize

import numpy as np
import psutil
from numpy.typing import DTypeLike

from stationcast._util.outputs import WriteError

Item = TypeVar("Item")

LARGEST_IN_MEMORY = 100_000_000  # bytes
BLOCK_VALUES = 2_000_000
RESIDENT_BYTES = 200_000_000  # by which the process may grow before it lets go of the files' pages

_maps: WeakSet[mmap.mmap] = WeakSet()
_lowest_resident = 0


@contextmanager
def reporting_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Data this large needs temporary files, and {tempfile.gettempdir()} cannot take them "
            f"({error.strerror or error}). Free some space there, or set TMPDIR to a folder on a larger disk."
        ) from error


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= LARGEST_IN_MEMORY:
        return np.empty(shape, dtype)
    with reporting_failure(), tempfile.TemporaryFile() as file:
        # The space is claimed now, because a full disk would later kill the process without a word.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        else:
            file.writelines(bytes(min(2**24, size - done)) for done in range(0, size, 2**24))
        return _mapped(file, dtype).reshape(shape)


def full(shape: tuple[int, ...], value: float, dtype: DTypeLike) -> np.ndarray:
    values = empty(shape, dtype)
    for part in parts(values):
        part.fill(value)
    return values


def _mapped(file: IO[bytes], dtype: DTypeLike) -> np.ndarray:
    file.flush()
    _maps.add(pages := mmap.mmap(file.fileno(), 0))
    return np.frombuffer(pages, dtype)


def trim() -> None:
    """Let go of the pages that have been used, if they have become many. No value is lost."""
    global _lowest_resident
    if not _maps or not hasattr(mmap, "MADV_DONTNEED"):
        return
    process = psutil.Process()
    resident = process.memory_info().rss
    if resident > _lowest_resident + RESIDENT_BYTES:
        for pages in list(_maps):
            pages.madvise(mmap.MADV_DONTNEED)
        resident = process.memory_info().rss
        _lowest_resident = resident
    _lowest_resident = min(_lowest_resident, resident)


def each(items: Iterable[Item]) -> Iterator[Item]:
    """The items, with a `trim` after each."""
    for item in items:
        yield item
        trim()


def blocks(shape: tuple[int, ...], multiple: int = 1) -> Iterator[slice]:
    """Slices that cover the first axis; at least one, even if that is empty."""
    step = multiple * max(1, BLOCK_VALUES // max(1, multiple * math.prod(shape[1:])))
    return each(slice(first, first + step) for first in range(0, max(shape[0], 1), step))


def tiles(shape: tuple[int, ...], axis: int, multiples: tuple[int, int]) -> Iterator[tuple[slice, slice]]:
    """Slices of the first axis and of `axis` that cover an array stored in chunks of `multiples`."""
    rest = math.prod(shape[1:]) // max(shape[axis], 1)
    for rows in blocks(shape, multiples[0]):
        for columns in blocks((shape[axis], len(range(shape[0])[rows]), rest), multiples[1]):
            yield rows, columns


def parts(values: Any) -> Iterator[Any]:
    """An array or a table, a block of rows at a time."""
    return (values[rows] for rows in blocks(values.shape))


def by_blocks(function: Callable[..., np.ndarray], *arrays: Any) -> np.ndarray:
    """`function(*arrays)`, for a function that treats each row of the arrays or tables alone."""
    result = None
    for rows in blocks(arrays[0].shape):
        part = np.asarray(function(*(array[rows] for array in arrays)))
        if result is None:
            result = empty((len(arrays[0]), *part.shape[1:]), part.dtype)
        result[rows] = part
    assert result is not None
    return result


class GrowingArray:
    """A one-dimensional array that grows at its end. A table's `columns` share one allowance of memory."""

    def __init__(self, dtype: DTypeLike, columns: int = 1) -> None:
        self._dtype, self._length, self._allowance = np.dtype(dtype), 0, LARGEST_IN_MEMORY // columns
        self._file = file_for(self, in_memory=self._allowance)

    def __len__(self) -> int:
        return self._length

    def add(self, values: np.ndarray) -> None:
        with reporting_failure():
            for rows in blocks(values.shape):
                self._file.write(values[rows].astype(self._dtype, copy=False).tobytes())
        self._length += len(values)

    def finish(self) -> np.ndarray:
        with reporting_failure(), self._file as file:
            if self._length * self._dtype.itemsize > self._allowance:
                return _mapped(file, self._dtype)
            file.seek(0)
            return np.frombuffer(bytearray(file.read()), self._dtype)


def file_for(owner: object, in_memory: int = 1) -> IO[bytes]:
    """A temporary file that lasts as long as `owner`. Up to `in_memory` bytes, it stays off the disk."""
    file = tempfile.SpooledTemporaryFile(max(in_memory, 1))  # noqa: SIM115
    finalize(owner, _discard, file)
    return file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk has been reported already
        file.close()
