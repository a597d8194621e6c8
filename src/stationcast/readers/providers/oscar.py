"""Station searches of the WMO's OSCAR/Surface: the CSV export and the JSON that its API answers with."""

import re

import pandas as pd

from stationcast.readers.providers.cells import Cells, first_header, read_cells
from stationcast.readers.providers.records import is_json_with, load_json, record_cells
from stationcast.readers.providers.tidy import Reader, station_table
from stationcast.readers.source import Reading, ReadOptions, Source

PLACES = ("latitude", "longitude", "elevation")
NETWORKS = ("gbon", "rbon", "gsn")
# How the export's column names begin, and the API's keys.
CSV_COLUMNS = {
    "station$": "name",
    "wigos station identifier": "identifiers",
    "declared.* status": "status",
    "program": "programmes",
    **{place: place for place in PLACES},
}
JSON_KEYS = {
    "name": "name",
    "wigosId": "primary",
    "wigosStationIdentifiers": "identifiers",
    "declaredStatus": "status",
    "stationProgramsDeclaredStatuses": "programmes",
    **{place: place for place in PLACES},
}
WIGOS_ID = r"\b(\d+-\d+-\d+-[\w.-]+)"


def recognise(source: Source) -> Reader | None:
    if any(name.startswith("wigos station identifier(s)") for name in first_header(source)):
        return read_csv
    return read_json if is_json_with(source, "wigosStationIdentifiers") else None


def _our_name(column: str) -> str | None:
    return next((name for pattern, name in CSV_COLUMNS.items() if re.match(pattern, column)), None)


def read_csv(source: Source, options: ReadOptions) -> Reading:
    cells = read_cells(source, lambda column: _our_name(column) is not None)
    frame = cells.frame.rename(columns=_our_name)
    cells.frame = frame.loc[:, ~frame.columns.duplicated()]
    primary = cells.text("identifiers").str.extract(WIGOS_ID + r"\|primary", expand=False)
    return _stations(cells, primary)


def read_json(source: Source, options: ReadOptions) -> Reading:
    content = load_json(source)
    records = content.get("stationSearchResults") if isinstance(content, dict) else content
    cells = record_cells(source.label, records, JSON_KEYS)
    cells.frame = cells.frame.rename(columns=JSON_KEYS)
    return _stations(cells, cells.text("primary").str.extract(WIGOS_ID, expand=False))


def _stations(cells: Cells, primary: pd.Series) -> Reading:
    identifiers = cells.text("identifiers")
    station = primary.fillna(identifiers.str.extract(WIGOS_ID, expand=False))
    stations = station_table(
        station,
        name=cells.text("name"),
        wigos_id=station,
        wmo_id=(station + " " + identifiers).str.extract(r"\b0-20000-0-(\d{5})\b", expand=False),
        oscar_status=cells.text("status"),
        **{place: cells.numbers(place) for place in PLACES},
        **{network: _belongs(cells.text("programmes"), network) for network in NETWORKS},
    )
    lost = int(station.isna().sum())
    notes = [f"{cells.label}: left out {lost:,} station(s) without a WIGOS identifier."] if lost else []
    return Reading(stations=stations.dropna(subset="station").reset_index(drop=True), notes=notes)


def _belongs(programmes: pd.Series, network: str) -> pd.Series:
    """Programmes are listed as `GBON:Operational, GSN:Closed`. A closed affiliation has ended."""
    current = programmes.str.lower().str.replace(r"[^,]*: *closed", "", regex=True)
    return current.str.contains(rf"(?:^|,) *{network}\b")
