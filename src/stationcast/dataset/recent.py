"""The reading and cleaning of `prepare`, in memory, for the recent files of a forecast."""

from collections.abc import Sequence

import pandas as pd
import xarray as xr

from stationcast._util.progress import log
from stationcast._util.wording import count, some
from stationcast.dataset import nwp as guidance_rules
from stationcast.dataset import schema
from stationcast.dataset.ingest import add_guidance
from stationcast.dataset.preparation import Preparation
from stationcast.dataset.selection import identifiers, identify, station_ids
from stationcast.dataset.sources import FileIndex, with_values
from stationcast.errors import StationcastError
from stationcast.quality.alignment import Reports
from stationcast.quality.cleaning import clean, variables_in
from stationcast.quality.period import check_newest, hourly, last_hour
from stationcast.readers.dispatch import Inputs, read_observations
from stationcast.readers.long_tables import rename_stations
from stationcast.readers.source import ReadOptions
from stationcast.readers.traversal import name_of

RECENT = pd.Timedelta(days=90)


def assemble_recent(
    observations: Inputs,
    nwp: Inputs | None,
    stations: pd.DataFrame,
    preparation: Preparation,
    *,
    until: pd.Timestamp | None,
    targets: Sequence[str],
    cells: int,
    options: ReadOptions | None = None,
) -> xr.Dataset:
    """A dataset of the 90 days to `until`, from the reports stamped by then, for exactly `stations`.

    Without `until` it ends at the newest report's hour, and all the reports for that hour are on time.
    """
    options, name = preparation.options_with(options), name_of(observations)
    reading = read_observations(observations, options, compact=True)
    assert reading.reports is not None  # only skipping can leave nothing
    reports, notes = with_values(reading.reports), reading.notes

    aliases = {
        key: stations["station"].map(dict(ids) | identifiers(stations).get(key, {}))
        for key, ids in preparation.identifiers.items()
    }
    ids = station_ids(reports)
    stations, names = identify(ids, reading.stations, stations.assign(**aliases), reports)
    if ids and not names:
        raise StationcastError(
            f"{name} has reports from {some(ids)}, but none from the stations to be forecast: "
            f"{some(stations['station'])}. Give their files, or name other stations with --stations."
        )
    if others := [station for station in ids if station not in names]:
        notes.append(
            f"Left out {count(len(others), 'station')} that the model does not know: {some(others)}. "
            "To forecast new stations, list them with --stations."
        )
    reports = rename_stations(reports[reports["station"].isin(names)], names)
    if until is None:
        end = _newest_hour(reports, name)
    else:
        end, reports = until.floor("h"), reports[reports["time"] <= until]
    hours = hourly(end - RECENT, end)

    guidance, outside = add_guidance(None, nwp, stations, options, cells, FileIndex(), "", notes)
    if guidance is not None and nwp is not None:
        latest, _ = guidance_rules.near_period(guidance, end, end)
        if not latest.sizes[guidance_rules.time_axis(latest)]:
            guidance_rules.check_overlap(guidance, hours, name_of(nwp))
        guidance = latest
    for note in dict.fromkeys([*notes, *outside.values()]):
        log.info("%s", note)

    dataset = schema.frame_part(hours, stations, guidance, preparation)
    indexed = Reports(reports, pd.Index(stations["station"]), hours, last_hour_complete=until is None)
    for cleaned in clean(indexed, stations, {*targets, *variables_in(reports, stations)}):
        dataset.update(schema.observed_part(cleaned))
    return dataset


def _newest_hour(reports: pd.DataFrame, name: str) -> pd.Timestamp:
    if reports.empty:
        raise StationcastError(f"{name} has no values to tell the issue time by. Give it with --at.")
    check_newest(reports, name)
    return last_hour(reports)
