"""The formats that weather services publish, recognised by their content.

A logger's export, or any other plain table, needs no module here: describe it in `../tables/layouts.toml`.
A module is for what an entry there cannot do, such as other syntax, station lists, or stricter checks for a
download that was cut short.
"""

from stationcast.readers.providers import (
    dwd,
    ghcnh,
    iem,
    inmet,
    isd,
    knmi,
    met_norway,
    metar_text,
    meteofrance,
    meteoswiss,
    mosmix,
    open_meteo,
    oscar,
    solar,
    synoptic,
)
from stationcast.readers.providers.tidy import Forecasts, Reader
from stationcast.readers.source import Source

__all__ = ["Forecasts", "find_reader"]

# METAR comes last, as other formats quote it.
PROVIDERS = (
    *(isd, ghcnh, iem, dwd, mosmix, knmi, inmet, meteoswiss, meteofrance, met_norway),
    *(open_meteo, synoptic, solar, oscar, metar_text),
)


def find_reader(source: Source) -> Reader | None:
    """The reader of the provider's format that `source` is in, if it is in one."""
    return next((reader for provider in PROVIDERS if (reader := provider.recognise(source))), None)
