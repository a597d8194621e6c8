"""The archives that weather services publish, recognised by their content."""

from stationcast.readers.providers import (
    dwd,
    ghcnh,
    iem,
    inmet,
    isd,
    knmi,
    meteofrance,
    meteoswiss,
    open_meteo,
    oscar,
)
from stationcast.readers.providers.tidy import Reader
from stationcast.readers.source import Source

ARCHIVES = (isd, ghcnh, iem, dwd, knmi, inmet, meteoswiss, meteofrance, open_meteo, oscar)


def find_reader(source: Source) -> Reader | None:
    """The reader of the archive format that `source` is in, if it is in one."""
    return next((reader for archive in ARCHIVES if (reader := archive.recognise(source))), None)
