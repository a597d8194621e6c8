"""From a user's files to a dataset."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationcast._util import cluster, outputs
from stationcast._util.clock import Time
from stationcast._util.progress import log, track
from stationcast._util.wording import count, some
from stationcast.dataset import nwp as guidance_rules
from stationcast.dataset import schema, store
from stationcast.dataset.ingest import (
    Selection,
    add_guidance,
    add_observations,
    add_reanalysis,
    choose,
    settle_coverage,
)
from stationcast.dataset.preparation import NWP_DELAY_HOURS, Preparation
from stationcast.dataset.selection import identifiers
from stationcast.dataset.settings import checked_settings, known_ahead_of
from stationcast.dataset.sources import Sources
from stationcast.dataset.summary import Summary
from stationcast.errors import StationcastError
from stationcast.quality.alignment import Reports
from stationcast.quality.assessment import TIERS, Assessment
from stationcast.quality.cleaning import clean, variables_in
from stationcast.quality.gaps import MAX_GAP_HOURS
from stationcast.quality.oscar import match_oscar
from stationcast.quality.period import first_hour, hourly, last_hour
from stationcast.readers.dispatch import Inputs
from stationcast.readers.source import ReadOptions
from stationcast.readers.traversal import name_of
from stationcast.report.page import check_page_target, write_page
from stationcast.report.reports import DATA_REPORT, data_report
from stationcast.variables import TARGETS
from stationcast.writers.tables import check_table_target, write_table

CELLS = 10
MOST_STATION_HOURS = 1_000_000_000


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
    report: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> xr.Dataset:
    """Read, align, test and fill station reports, and put the NWP for the same stations beside them.

    Inputs are paths (files, folders, archives, globs), DataFrames or, for grids, xarray Datasets.
    `known_ahead` is required of NWP that has only valid times; a run is available `nwp_delay` hours
    (6) after its reference time. `tier` keeps that tier and the better ones; `bbox` is west, south, east,
    north. Gaps of up to `max_gap` hours (3) are interpolated. `flags` gets a table of the rejected values,
    and `report` a web page about the data.

    With `out` the dataset is stored and returned lazily. `append` adds to the one already there, and
    settings that are not given stay as they were. Files are read by `workers` local processes, or on the
    cluster of the Dask `scheduler` at that address.
    """
    out, flags, report = (Path(path) if path is not None else None for path in (out, flags, report))
    _check_outputs(out, flags, report, append)
    settings = checked_settings(known_ahead, nwp_delay, max_gap, tier, bbox, since, until)
    sources, preparation, guidance = Sources(), Preparation(), None
    if append and out and out.exists():
        earlier = store.open_dataset(out)
        sources, guidance = Sources.load(out), schema.stored_guidance(earlier)
        preparation = Preparation.from_json(earlier.attrs["preparation"])
    elif observations is None:
        raise StationcastError("There are no observations to prepare. Give them with --observations.")
    reading = preparation.options_with(options)

    summary = Summary()
    notes, name = (
        summary.notes,
        name_of(observations if observations is not None else str(out)),
    )
    with cluster.using(workers, scheduler):
        notes += add_observations(sources, settings, observations, stations, oscar, reading)
        chosen = choose(sources, name, nwp is not None or guidance is not None, notes)
        hours = _time_axis(chosen, name)
        assessed = _keep_tier(chosen, hours, sources.settings.get("tier"), notes)

        nwp_name = name_of(nwp if nwp is not None else str(out))
        guidance, outside = add_guidance(
            guidance, nwp, chosen.stations, reading, CELLS, sources.ledger("nwp"), nwp_name, notes
        )
        known_ahead = known_ahead_of(guidance, sources.settings.get("known_ahead"), nwp_name, notes)
        if guidance is not None:
            guidance_rules.check_overlap(guidance, hours, nwp_name)
            guidance, far = guidance_rules.near_period(guidance, hours[0], hours[-1])
            guidance = settle_coverage(chosen, guidance, outside, nwp_name, notes)
            notes += far
        add_reanalysis(sources, reanalysis, chosen, hours, reading, notes)
    if skipped := sum(ledger.skipped for ledger in sources.ledgers.values()):
        notes.append(f"Did not read again {count(skipped, 'file')} already in the dataset.")
    preparation = Preparation(
        known_ahead,
        sources.settings.get("nwp_delay", NWP_DELAY_HOURS),
        replace(reading, skip_bad_files=False),
        identifiers(chosen.stations),
    )

    def build(put: Callable[[xr.Dataset], None]) -> tuple[str, pd.DataFrame | None]:
        table, rejected = _clean(chosen, hours, sources, summary, put, with_flags=flags is not None)
        described = chosen.stations.join(table if assessed is None else assessed, on="station")
        if sources.oscar is not None:
            described = described.join(match_oscar(chosen.stations, sources.oscar), on="station")
        text = summary.text(len(chosen.reports), hours, described, guidance)
        put(schema.frame_part(hours, described, guidance, preparation).assign_attrs(summary=text))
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
    if report:
        write_page(data_report(dataset), report)
        log.info("The report is %s", report)
    return dataset


def _check_outputs(out: Path | None, flags: Path | None, report: Path | None, append: bool) -> None:
    if out:
        outputs.check_folder(out, store.KIND)
    elif append:
        raise StationcastError("--append needs the dataset to add to. Name it with --out.")
    if flags:
        check_table_target(flags, "flags")
    if report:
        check_page_target(report, DATA_REPORT)
    for option, path in (("--flags", flags), ("--report", report)):
        if out and path and path.resolve().is_relative_to(out.resolve()):
            raise StationcastError(f"{option} {path} is inside the dataset {out}. Put it somewhere else.")


def _write_flags(rejected: pd.DataFrame | None, flags: Path | None) -> None:
    if flags and rejected is not None:
        write_table(rejected, flags, "flags")


def _time_axis(chosen: Selection, name: str) -> pd.DatetimeIndex:
    if not set(variables_in(chosen.reports, chosen.stations)) & set(TARGETS):
        found = [column for column in chosen.reports.columns[2:] if chosen.reports[column].notna().any()]
        raise StationcastError(
            f"{name} has {', '.join(found)}, but nothing to forecast: none of {', '.join(TARGETS)}. "
            "If a column holds one, name it with --column. An altimeter setting needs the station's "
            "elevation, from --stations."
        )
    hours = hourly(first_hour(chosen.reports), last_hour(chosen.reports))
    if len(hours) * len(chosen.stations) > MOST_STATION_HOURS:
        raise StationcastError(
            f"{name} has {count(len(chosen.stations), 'station')} from {hours[0]:%Y} to {hours[-1]:%Y}, "
            f"over the limit of {MOST_STATION_HOURS:,} station-hours. "
            "Narrow it with --since, --bbox or --stations."
        )
    return hours


def _keep_tier(
    chosen: Selection, hours: pd.DatetimeIndex, tier: str | None, notes: list[str]
) -> pd.DataFrame | None:
    """Drop the stations below `tier`, and return the assessment that decided it.

    Those that stay are cleaned again among themselves, since a forecast will have no other neighbours.
    """
    if tier is None or tier == TIERS[-1]:
        return None
    assessed, _ = _clean(chosen, hours, Sources(), Summary(), lambda part: None, with_flags=False)
    good = assessed["tier"].isin(TIERS[: TIERS.index(tier) + 1]).to_numpy()
    if not good.any():
        raise StationcastError(
            f"No station reaches --tier {tier}: the best has every target in "
            f"{assessed['coverage_minimum'].max():.0%} of the hours. "
            "Choose a lower tier, or a better period with --since."
        )
    if not good.all():
        notes.append(
            f"Left out {count((~good).sum(), 'station')} below --tier {tier}: {some(assessed.index[~good])}."
        )
    chosen.keep(good)
    return assessed


def _clean(
    chosen: Selection,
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
        return guidance_rules.series_of(sources.reanalysis[name], hours)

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
    for _ in track(variables, "Cleaning"):
        cleaned = next(cleaning)
        assessment.add(cleaned)
        summary.add(cleaned)
        if with_flags:
            rejected.append(cleaned.flags(ids, hours))
        put(schema.observed_part(cleaned))
        del cleaned  # before the next one is made
    flags = pd.concat(rejected).sort_values(["time", "station", "variable"]) if with_flags else None
    return assessment.table(), flags
