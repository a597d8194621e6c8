"""From a user's files to a dataset."""

import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationcast import outputs
from stationcast.dataset import layout, store
from stationcast.dataset import nwp as guidance_rules
from stationcast.dataset.clock import Time, describe, parse_hour
from stationcast.dataset.preparation import Preparation
from stationcast.dataset.sources import Sources
from stationcast.errors import StationcastError
from stationcast.progress import log, track
from stationcast.quality.alignment import Reports
from stationcast.quality.assessment import TIERS, Assessment
from stationcast.quality.cleaning import clean, variables_in
from stationcast.quality.gaps import MAX_GAP_HOURS
from stationcast.quality.identity import match_oscar
from stationcast.quality.period import first_hour, hourly, last_hour
from stationcast.readers.inputs import Inputs, read_observations, read_stations
from stationcast.readers.source import ReadOptions
from stationcast.variables import TARGETS
from stationcast.workflows.gather import Chosen, add_guidance, choose, settle_coverage
from stationcast.workflows.selection import Box, count, identifiers, label, some
from stationcast.workflows.summary import Summary
from stationcast.workflows.tables_out import check_table_target, write_table

CELLS = 10
MOST_STATION_HOURS = 1_000_000_000
LONGEST_HOURS = 24 * 366  # for options that count hours


def prepare(
    observations: Inputs | None = None,
    *,
    stations: Inputs | None = None,
    nwp: Inputs | None = None,
    known_ahead: int | None = None,
    nwp_delay: int | None = None,
    reanalysis: Inputs | None = None,
    oscar: Inputs | None = None,
    tier: str | None = None,
    bbox: str | Sequence[float] | None = None,
    since: Time | None = None,
    until: Time | None = None,
    max_gap: int | None = None,
    options: ReadOptions | None = None,
    append: bool = False,
    flags: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> xr.Dataset:
    """Read, align, test and fill station reports, and put the NWP for the same stations beside them.

    Inputs are paths (files, folders, archives, globs), DataFrames or, for grids, xarray Datasets.
    `known_ahead` is required of NWP that has only valid times; a run is available `nwp_delay` hours
    (6) after its reference time. `tier` keeps that tier and the better ones; `bbox` is west, south, east,
    north. Gaps of up to `max_gap` hours (3) are interpolated. `flags` gets a table of the rejected values.

    With `out` the dataset is stored and returned lazily. `append` adds to the one already there, and
    settings that are not given stay as they were.
    """
    out, flags = (Path(path) if path is not None else None for path in (out, flags))
    _check_outputs(out, flags, append)
    settings = _settings(known_ahead, nwp_delay, tier, bbox, since, until, max_gap)
    sources, preparation, guidance = Sources(), Preparation(), None
    if append and out and out.exists():
        earlier = store.open_dataset(out)
        sources, guidance = Sources.load(out), layout.stored_guidance(earlier)
        preparation = Preparation.from_json(earlier.attrs["preparation"])
    elif observations is None:
        raise StationcastError("There are no observations to prepare. Give them with --observations.")
    reading = preparation.options_with(options)

    summary = Summary()
    notes, name = (
        summary.notes,
        label(observations if observations is not None else str(out), "--observations"),
    )
    reread = reading != preparation.options_with(ReadOptions(skip_bad_files=reading.skip_bad_files))
    _read_stations_and_reports(sources, settings, observations, stations, oscar, reading, reread, notes)
    chosen = choose(sources, name, nwp is not None or guidance is not None, notes)
    hours = _time_axis(chosen, name)
    assessed = _keep_tier(chosen, hours, sources.settings.get("tier"), notes)

    nwp_name = label(nwp if nwp is not None else str(out), "--nwp")
    guidance, outside = add_guidance(
        guidance, nwp, chosen.stations, reading, CELLS, sources.ledger("nwp"), nwp_name, notes
    )
    preparation = _timing(sources.settings, guidance, nwp_name, notes)
    if guidance is not None:
        guidance_rules.check_overlap(guidance, hours, nwp_name)
        guidance, far = guidance_rules.near_period(guidance, hours[0], hours[-1])
        guidance = settle_coverage(chosen, guidance, outside, nwp_name, notes)
        notes += far
    _read_reanalysis(sources, reanalysis, chosen, hours, reading, notes)
    if skipped := sum(ledger.skipped for ledger in sources.ledgers.values()):
        notes.append(f"Did not read again {count(skipped, 'file')} already in the dataset.")
    preparation = replace(
        preparation, options=replace(reading, skip_bad_files=False), identifiers=identifiers(chosen.stations)
    )

    def build(put: Callable[[xr.Dataset], None]) -> tuple[str, pd.DataFrame | None]:
        table, rejected = _clean(chosen, hours, sources, summary, put, with_flags=flags is not None)
        described = chosen.stations.join(table if assessed is None else assessed, on="station")
        if sources.oscar is not None:
            described = described.join(match_oscar(chosen.stations, sources.oscar), on="station")
        text = summary.text(len(chosen.reports), hours, described, guidance)
        put(layout.frame_part(hours, described, guidance, preparation).assign_attrs(summary=text))
        return text, rejected

    if out is None:
        parts: list[xr.Dataset] = []
        text, rejected = build(parts.append)
        dataset = parts[-1].assign({key: part[key] for part in parts[:-1] for key in part})
        _write_flags(rejected, flags)
    else:
        with store.new_store(out) as draft:
            text, rejected = build(lambda part: store.write_part(part, draft))
            sources.save(draft)
            _write_flags(rejected, flags)
        dataset = store.open_dataset(out)
    log.info("%s", text)
    return dataset


def _check_outputs(out: Path | None, flags: Path | None, append: bool) -> None:
    if out:
        outputs.check_folder(out, store.KIND)
    elif append:
        raise StationcastError("--append needs the dataset to add to. Name it with --out.")
    if flags:
        check_table_target(flags, "flags")
        if out and flags.resolve().is_relative_to(out.resolve()):
            raise StationcastError(f"--flags {flags} is inside the dataset {out}. Put it somewhere else.")


def _write_flags(rejected: pd.DataFrame | None, flags: Path | None) -> None:
    if flags and rejected is not None:
        write_table(rejected, flags, "flags")


def _settings(
    known_ahead: int | None,
    nwp_delay: int | None,
    tier: str | None,
    bbox: str | Sequence[float] | None,
    since: Time | None,
    until: Time | None,
    max_gap: int | None,
) -> dict[str, object]:
    """Those that were given, checked, in the form in which the dataset remembers them."""
    settings: dict[str, object] = {}
    for name, hours, least in (
        ("known_ahead", known_ahead, 1),
        ("nwp_delay", nwp_delay, 0),
        ("max_gap", max_gap, 0),
    ):
        if hours is not None:
            if hours not in range(least, LONGEST_HOURS + 1):
                raise StationcastError(
                    f"--{name.replace('_', '-')} is {hours}. Give whole hours, from {least} to {LONGEST_HOURS}."
                )
            settings[name] = int(hours)
    if tier is not None:
        if tier.lower() not in TIERS:
            raise StationcastError(f"--tier {tier} is not a tier. Choose from {', '.join(TIERS)}.")
        settings["tier"] = tier.lower()
    if bbox is not None:
        settings["bbox"] = list(astuple(Box.parse(bbox)))
    for name, time in (("since", since), ("until", until)):
        if time is not None:
            settings[name] = describe(parse_hour(time, f"--{name}")).removesuffix("Z")
    return settings


def _read_stations_and_reports(
    sources: Sources,
    settings: dict[str, object],
    observations: Inputs | None,
    stations: Inputs | None,
    oscar: Inputs | None,
    options: ReadOptions,
    reread: bool,
    notes: list[str],
) -> None:
    # A dataset keeps only the reports that it selected, so another selection needs the files again.
    reread |= any(
        settings[key] != sources.settings.get(key) for key in settings.keys() & {"bbox", "since", "until"}
    )
    sources.settings |= settings
    if stations is not None:
        listed = read_stations(stations, options)
        reread |= sources.listed is not None and not set(listed["station"]) <= set(sources.listed["station"])
        sources.listed = listed
    if oscar is not None:
        sources.oscar = read_stations(oscar, options)
        if "oscar_status" not in sources.oscar:
            raise StationcastError(
                f"{label(oscar, '--oscar')} is not an OSCAR/Surface export. Give the station search's results."
            )
    if observations is not None:
        ledger = sources.ledger("observations")
        reading = read_observations(observations, options, ledger.skipper(reread))
        sources.add_reports(reading.reports, reading.stations, replace=ledger.changed)
        notes += reading.notes


def _time_axis(chosen: Chosen, name: str) -> pd.DatetimeIndex:
    if not set(variables_in(chosen.reports, chosen.stations)) & set(TARGETS):
        found = [column for column in chosen.reports.columns[2:] if chosen.reports[column].notna().any()]
        raise StationcastError(
            f"{name} has {', '.join(found)}, but nothing to forecast: none of {', '.join(TARGETS)}. If a column "
            "holds one, name it with --column; an altimeter setting needs the elevation from --stations."
        )
    hours = hourly(first_hour(chosen.reports), last_hour(chosen.reports))
    if len(hours) * len(chosen.stations) > MOST_STATION_HOURS:
        raise StationcastError(
            f"{name} has {count(len(chosen.stations), 'station')} from {hours[0]:%Y} to {hours[-1]:%Y}, over the "
            f"limit of {MOST_STATION_HOURS:,} station-hours. Narrow it with --since, --bbox or --stations."
        )
    return hours


def _keep_tier(
    chosen: Chosen, hours: pd.DatetimeIndex, tier: str | None, notes: list[str]
) -> pd.DataFrame | None:
    """Drop the stations below `tier`, and return the assessment that decided it.

    Those that stay are cleaned again among themselves, since that is all the neighbours a forecast will have.
    """
    if tier is None or tier == TIERS[-1]:
        return None
    assessed, _ = _clean(chosen, hours, Sources(), Summary(), lambda part: None, with_flags=False)
    good = assessed["tier"].isin(TIERS[: TIERS.index(tier) + 1]).to_numpy()
    if not good.any():
        raise StationcastError(
            f"No station reaches --tier {tier}: the best has every target in "
            f"{assessed['coverage_minimum'].max():.0%} of the hours. Choose a lower tier, or a period with --since."
        )
    if not good.all():
        notes.append(
            f"Left out {count((~good).sum(), 'station')} below --tier {tier}: {some(assessed.index[~good])}."
        )
    chosen.keep(good)
    return assessed


def _timing(settings: dict, guidance: xr.Dataset | None, name: str, notes: list[str]) -> Preparation:
    """When the NWP became known."""
    known_ahead = settings.get("known_ahead")
    if guidance is not None and "time" in guidance.dims:
        if known_ahead is None:
            raise StationcastError(
                f"{name} has valid times but not the runs they came from, and an analysis passed off as a "
                "forecast gives scores that nobody will get. Say how many hours ahead it was known with --known-ahead."
            )
    elif known_ahead is not None:
        notes.append("--known-ahead was not used: it is for NWP that has only valid times.")
        known_ahead = None
    return Preparation(known_ahead, settings.get("nwp_delay", Preparation.nwp_delay))


def _read_reanalysis(
    sources: Sources,
    inputs: Inputs | None,
    chosen: Chosen,
    hours: pd.DatetimeIndex,
    options: ReadOptions,
    notes: list[str],
) -> None:
    name, ledger = label(inputs, "--reanalysis"), sources.ledger("reanalysis")
    grid, outside = add_guidance(sources.reanalysis, inputs, chosen.stations, options, 1, ledger, name, notes)
    if grid is not None and "time" not in grid.dims:
        raise StationcastError(f"{name} holds forecast runs, not a reanalysis. Give runs with --nwp.")
    if grid is not None and inputs is not None:
        guidance_rules.check_overlap(grid, hours, name)
    if outside:
        notes.append(f"The reanalysis does not cover {count(len(outside), 'station')}: {some(outside)}.")
    sources.reanalysis = grid


def _clean(
    chosen: Chosen,
    hours: pd.DatetimeIndex,
    sources: Sources,
    summary: Summary,
    put: Callable[[xr.Dataset], None],
    with_flags: bool,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Hand each cleaned variable to `put`. Returns the assessment and, if asked, the rejected values."""

    def reanalysis(name: str) -> np.ndarray | None:
        if sources.reanalysis is None or name not in sources.reanalysis:
            return None
        return (
            sources.reanalysis[name].isel(cell=0).reindex(time=hours).transpose("station", "time").to_numpy()
        )

    ids = pd.Index(chosen.stations["station"])
    variables = variables_in(chosen.reports, chosen.stations)
    if "station_pressure" not in variables and "altimeter_setting" in chosen.reports:
        summary.notes.append(
            "The altimeter setting gave no station pressure: that needs the station's elevation."
        )
    if unplaced := ids[chosen.stations[["latitude", "longitude"]].isna().any(axis=1)].tolist():
        summary.notes.append(f"Not compared with neighbours, for want of coordinates: {some(unplaced)}.")
    assessment, rejected = Assessment(ids, hours), []
    max_gap = sources.settings.get("max_gap", MAX_GAP_HOURS)
    cleaning = clean(Reports(chosen.reports, ids, hours), chosen.stations, variables, max_gap, reanalysis)
    for cleaned in track(cleaning, "Cleaning", total=len(variables)):
        assessment.add(cleaned)
        summary.add(cleaned)
        if with_flags:
            rejected.append(cleaned.flags(ids, hours))
        put(layout.observed_part(cleaned))
    flags = pd.concat(rejected).sort_values(["time", "station", "variable"]) if with_flags else None
    return assessment.table(), flags
