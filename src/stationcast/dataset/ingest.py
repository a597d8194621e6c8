"""The reading half of `prepare`: new files join what the dataset was made from, and a selection is made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stationcast._util.wording import count, some
from stationcast.dataset import nwp as guidance_rules
from stationcast.dataset.selection import Box, identify, is_catalogue, station_ids
from stationcast.dataset.sources import FileIndex, Sources
from stationcast.errors import StationcastError
from stationcast.quality.period import check_for_strays
from stationcast.readers.dispatch import Inputs, read_guidance, read_observations, read_stations
from stationcast.readers.long_tables import rename_stations, select_reports
from stationcast.readers.source import ReadOptions
from stationcast.readers.traversal import name_of

POSITION = ("latitude", "longitude")


@dataclass
class Selection:
    reports: pd.DataFrame  # under the ids of `stations`
    stations: pd.DataFrame
    silent: pd.Series  # for each row of `stations`, whether it has no reports

    def keep(self, wanted: pd.Series | np.ndarray) -> None:
        self.stations, self.silent = (
            part[wanted].reset_index(drop=True) for part in (self.stations, self.silent)
        )


def add_observations(
    sources: Sources,
    settings: dict[str, Any],
    observations: Inputs | None,
    stations: Inputs | None,
    oscar: Inputs | None,
    options: ReadOptions,
) -> list[str]:
    """Take new settings, station lists and reports into `sources`. Returns the readers' notes."""
    # A dataset keeps only the reports that it selected, so a wider selection needs the files again.
    ledger = sources.ledger("observations")
    if any(
        settings[key] != sources.settings.get(key) for key in settings.keys() & {"bbox", "since", "until"}
    ):
        ledger.forget()
    sources.settings |= settings
    if stations is not None:
        listed = read_stations(stations, options)
        if sources.listed is not None and not set(listed["station"]) <= set(sources.listed["station"]):
            ledger.forget()
        sources.listed = listed
    if oscar is not None:
        sources.oscar = read_stations(oscar, options)
        if "oscar_status" not in sources.oscar:
            raise StationcastError(
                f"{name_of(oscar)} is not an OSCAR/Surface export. Give the results of its station search."
            )
    if observations is None:
        return []
    reading = read_observations(observations, options, ledger.skipper(), compact=True)
    sources.add_reports(reading.reports, reading.stations, replace=ledger.changed)
    if sources.reports is None or sources.reports.empty:
        raise StationcastError(
            " ".join(
                [
                    f"{name_of(observations)} holds no observations.",
                    *reading.notes[:3],
                    "Check the path.",
                ]
            )
        )
    return reading.notes


def choose(sources: Sources, label: str, with_nwp: bool, notes: list[str]) -> Selection:
    """The stations and reports that the list, the box and the period admit. The rest leave `sources`."""
    settings, reports = sources.settings, sources.reports
    assert reports is not None
    for option, within in (("since", pd.Series.ge), ("until", pd.Series.le)):
        if settings.get(option):
            before = len(reports)
            reports = select_reports(reports, partial(_is_within, within, pd.Timestamp(settings[option])))
            if dropped := before - len(reports):
                notes.append(f"Left out {count(dropped, 'report')} beyond --{option} {settings[option]}.")
    if reports.empty:
        raise StationcastError(f"{label} has no reports between --since and --until. Widen the period.")

    ids = station_ids(reports)
    stations, names = identify(ids, sources.described, sources.listed, reports)
    if not names:
        raise StationcastError(
            f"{label} has reports from {some(ids)}, but the station list has none of them: its ids are "
            f"{some(stations['station'])}. Give --stations a list with the same ids."
        )
    if unlisted := [name for name in ids if name not in names]:
        notes.append(f"Left out {count(len(unlisted), 'station')} not in the station list: {some(unlisted)}.")
    stations = stations.sort_values("station", ignore_index=True)
    chosen = Selection(reports, stations, ~stations["station"].isin(names.values()))
    if settings.get("bbox"):
        _keep_inside(chosen, Box(*settings["bbox"]), label, notes)
    _drop_silent(chosen, with_nwp, notes)

    kept = set(chosen.stations["station"])
    wanted = [name for name, station in names.items() if station in kept]
    sources.reports = select_reports(reports, lambda part: part["station"].isin(wanted))
    chosen.reports = rename_stations(sources.reports, names)
    check_for_strays(chosen.reports, label)
    return chosen


def _is_within(compare: Callable[..., pd.Series], limit: pd.Timestamp, reports: pd.DataFrame) -> pd.Series:
    return compare(reports["time"], limit)


def _keep_inside(chosen: Selection, box: Box, label: str, notes: list[str]) -> None:
    inside = box.holds(chosen.stations)
    if not (inside & ~chosen.silent).any():
        raise StationcastError(
            f"{label}: no station with reports is known to lie inside --bbox. It is WEST,SOUTH,EAST,NORTH, "
            "and needs coordinates, from the files or from --stations."
        )
    if outside := chosen.stations["station"][~inside & ~chosen.silent].tolist():
        notes.append(f"Left out {count(len(outside), 'station')} not placed inside --bbox: {some(outside)}.")
    chosen.keep(inside)


def _drop_silent(chosen: Selection, with_nwp: bool, notes: list[str]) -> None:
    silent = chosen.stations["station"][chosen.silent].tolist()
    if silent and (not with_nwp or is_catalogue(len(silent), len(chosen.stations) - len(silent))):
        notes.append(f"Left out {count(len(silent), 'listed station')} without reports: {some(silent)}.")
        chosen.keep(~chosen.silent)


def add_guidance(
    stored: xr.Dataset | None,
    inputs: Inputs | None,
    stations: pd.DataFrame,
    options: ReadOptions,
    cells: int,
    ledger: FileIndex,
    label: str,
    notes: list[str],
) -> tuple[xr.Dataset | None, dict[str, str]]:
    """The stored guidance and the new, for `stations`; and why the new grids do not serve some of them."""
    places = {
        f"{name} {north} {east}": name for name, north, east in stations[["station", *POSITION]].to_numpy()
    }
    if stored is not None and (added := sorted(places.keys() - set(ledger.places))):
        ledger.forget()
        notes.append(f"{label}: files not given again hold nothing for {some(places[key] for key in added)}.")
    ledger.places = list(places)
    new = None if inputs is None else read_guidance(inputs, stations, options, cells, ledger.skipper())
    if stored is not None:
        stored = guidance_rules.for_stations(stored, stations["station"])
    if new is None:
        return stored, {}
    outside = new.attrs.get("outside", {})
    notes += [note for note in new.attrs.get("notes", []) if note not in outside.values()]
    new = guidance_rules.for_stations(new, stations["station"])
    notes += guidance_rules.remove_impossible(new)
    return (new if stored is None else guidance_rules.join(stored, new, label)), outside


def settle_coverage(
    chosen: Selection, guidance: xr.Dataset, outside: dict[str, str], label: str, notes: list[str]
) -> xr.Dataset:
    """Refuse reporting stations outside the grid, and drop silent ones that the NWP does not serve."""
    ids, covered = chosen.stations["station"], guidance_rules.covered(guidance)
    if beyond := [name for name in ids[~chosen.silent & ~covered] if name in outside]:
        others = f" So it is with {some(beyond[1:])}." if beyond[1:] else ""
        raise StationcastError(
            f"{outside[beyond[0]]}{others} Put the coordinates right, or leave out such stations "
            "with --stations or --bbox."
        )
    if not (covered & ~chosen.silent).any():
        raise StationcastError(
            f"{label} has no values for {some(ids[~chosen.silent])}. Check its station ids."
        )
    for which, words in (
        (~chosen.silent & ~covered, "No NWP for {}"),
        (chosen.silent & covered, "Kept {} without reports, to be forecast from NWP alone"),
        (chosen.silent & ~covered, "Left out {} with neither reports nor NWP"),
    ):
        if which.any():
            notes.append(f"{words.format(count(which.sum(), 'station'))}: {some(ids[which])}.")
    chosen.keep(covered | ~chosen.silent)
    return guidance_rules.for_stations(guidance, chosen.stations["station"])


def add_reanalysis(
    sources: Sources,
    inputs: Inputs | None,
    chosen: Selection,
    hours: pd.DatetimeIndex,
    options: ReadOptions,
    notes: list[str],
) -> None:
    name, ledger = "The reanalysis" if inputs is None else name_of(inputs), sources.ledger("reanalysis")
    grid, outside = add_guidance(sources.reanalysis, inputs, chosen.stations, options, 1, ledger, name, notes)
    if grid is not None and "time" not in grid.dims:
        raise StationcastError(f"{name} holds forecast runs, not a reanalysis. Give runs with --nwp.")
    if grid is not None and inputs is not None:
        guidance_rules.check_overlap(grid, hours, name)
    if outside:
        notes.append(f"The reanalysis does not cover {count(len(outside), 'station')}: {some(outside)}.")
    sources.reanalysis = grid
