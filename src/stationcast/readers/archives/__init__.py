"""The archives that weather services publish, recognised by their content."""

from collections.abc import Callable

from stationcast.readers.source import Reading, ReadOptions, Source

Reader = Callable[[Source, ReadOptions], Reading]


def find_reader(source: Source) -> Reader | None:
    """The reader of the archive format that `source` is in, if it is in one."""
    return None
