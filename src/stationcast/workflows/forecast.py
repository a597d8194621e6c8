"""Issue a forecast from a model and recent files."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from stationcast._util.arguments import Several, parse_levels
from stationcast._util.clock import Time, describe, parse_hour, to_hours, to_times
from stationcast._util.progress import log
from stationcast._util.wording import some
from stationcast.dataset.recent import read_recent
from stationcast.dataset.stations import ATTRIBUTES
from stationcast.errors import StationcastError
from stationcast.issuing.basis import RECENT_HOURS, basis
from stationcast.models.forecaster import DEFAULT_LEVELS, Forecast
from stationcast.models.trained import TrainedModel
from stationcast.readers.dispatch import Inputs, match_station_ids, read_stations
from stationcast.readers.source import ReadOptions
from stationcast.readers.traversal import name_of
from stationcast.replay.replay import Batch, Replay
from stationcast.variables import quantile_name
from stationcast.writers.forecasts import check_forecast_target, write_forecast

DECIMALS = 3
PLOTTED_HOURS = 48
DAYS_WORTH_HAVING = 7
STALE_HOURS = 6


def forecast(
    model: str | os.PathLike[str] | TrainedModel,
    observations: Inputs,
    *,
    nwp: Inputs | None = None,
    stations: Inputs | None = None,
    at: Time | None = None,
    quantiles: Several | None = None,
    options: ReadOptions | None = None,
    out: str | os.PathLike[str] | None = None,
    plot: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """The forecast issued `at` a time, from only what was known then: a row per lead and station.

    Without `at` it is issued at the newest observation's hour, and every run given counts as available.
    `stations` selects, and may add sites that the model has never seen.
    """
    levels = DEFAULT_LEVELS if quantiles is None else parse_levels(quantiles)
    until = None if at is None else pd.Timestamp(to_times(parse_hour(at, "--at"))[()])
    if out is not None:
        check_forecast_target(Path(out))
    if plot is not None:
        from stationcast.report import meteogram

        meteogram.check_meteogram_target(plot)
    trained = model if isinstance(model, TrainedModel) else TrainedModel.load(model)
    forecaster, task = trained.forecaster, trained.forecaster.task
    if task.has_nwp and nwp is None:
        raise StationcastError("The model was trained with NWP. Give the latest runs with --nwp.")
    if nwp is not None and not task.has_nwp:
        log.warning("The model was trained without NWP, so --nwp is not used.")

    network, wanted = _network(trained, stations, options)
    recent = read_recent(
        observations,
        nwp if task.has_nwp else None,
        network,
        trained.preparation,
        cells=task.cells,
        options=options,
        at=until,
    )
    for warning in recent.warnings:
        log.warning("%s", warning)
    for note in recent.notes:
        log.info("%s", note)
    end = until or recent.newest_hour
    if end is None:
        problem = f"{name_of(observations)} has no values to tell the issue time by. Give it with --at."
        raise StationcastError(" ".join([problem, *recent.warnings]))
    dataset = recent.dataset(end, task.variables, live=until is None)
    issue = parse_hour(dataset["time"].to_numpy()[-1], "--at")
    replay = Replay.from_dataset(dataset, task, all_available_at=issue if at is None else None)
    batch = replay.batch(np.array([issue]))
    _name_silent_stations(batch, wanted)
    if issue < trained.last_hour:
        log.warning(
            "The model learnt from observations up to %s, so this forecast for an earlier time flatters it. "
            "For a fair one, train with --until.",
            describe(trained.last_hour),
        )
    if at is None:
        _name_stale_observations(dataset, issue, name_of(observations))
    if task.has_nwp and nwp is not None:
        _check_kind(dataset, trained, name_of(nwp))
        _check_reach(batch, wanted, forecaster.model.does_without_nwp, name_of(nwp))

    issued = forecaster.forecast(batch, levels)
    if quantiles is not None and levels and issued.quantiles is None:
        raise StationcastError(f"{forecaster.spec.text} gives no quantiles. Drop --quantiles, or train auto.")
    table = _table(batch, issued, levels, wanted)
    if plot is not None:
        meteogram.write_meteograms(table, _observed(batch, wanted), plot)
    if out is not None:
        name = trained.summary() + "; trained on simulated data" * trained.simulated
        write_forecast(table, batch.sites.select(wanted).to_frame(), name, Path(out))
    return table


def _network(
    trained: TrainedModel, stations: Inputs | None, options: ReadOptions | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Every station to read, and the positions of those to forecast. The others still inform them."""
    known = trained.stations
    if stations is None:
        return known, np.arange(len(known))
    listed = read_stations(stations, trained.preparation.options_with(options))
    listed["station"] = listed["station"].replace(match_station_ids(listed["station"], known["station"]))
    listed = listed.drop_duplicates("station").set_index("station")
    order = list(dict.fromkeys([*known["station"], *listed.index]))
    network = known.set_index("station").combine_first(listed).reindex(order)
    network = network.astype(dict.fromkeys(ATTRIBUTES, float))
    return network.rename_axis("station").reset_index(), network.index.get_indexer(listed.index)


def _check_kind(dataset: xr.Dataset, trained: TrainedModel, name: str) -> None:
    if "nwp_time" in dataset.dims and trained.preparation.known_ahead is None:
        raise StationcastError(
            f"{name} has only valid times, but the model was trained on runs. Give runs with their "
            "reference times."
        )


def _name_stale_observations(dataset: xr.Dataset, issue: int, name: str) -> None:
    """When reports stop and runs keep coming, a daily job would issue the same old forecast unnoticed."""
    if "forecast_reference_time" in dataset.dims:
        newest = int(to_hours(dataset["forecast_reference_time"].to_numpy()).max())
        if newest - issue >= STALE_HOURS:
            log.warning(
                "%s ends at %s, so the forecast starts there, though the newest run is of %s. "
                "Give --at for a later one.",
                name,
                describe(issue),
                describe(newest),
            )


def _name_silent_stations(batch: Batch, wanted: np.ndarray) -> None:
    silent = wanted[np.isnan(batch.observations(RECENT_HOURS)[0][:, wanted]).all(axis=(0, 2))]
    if len(silent):
        names = some(batch.sites.ids[station] for station in silent)
        log.warning(
            "No observation in the %d h to %s from %s.", RECENT_HOURS, describe(batch.issue[0]), names
        )


def _check_reach(batch: Batch, wanted: np.ndarray, does_without_nwp: bool, name: str) -> None:
    """Refuse NWP that is of no use, and say what it lacks."""
    ids, task, issue = np.array(batch.sites.ids)[wanted], batch.task, describe(batch.issue[0])
    if (reach := batch.reach(wanted)) < task.horizon:
        short = f"{name} reaches {reach} of the {task.horizon} h after {issue}"
        if not reach or not does_without_nwp:
            raise StationcastError(
                f"{short}, counting only what was available then. Give a newer run, or another --at."
            )
        log.warning("%s; the rest is forecast from observations alone.", short)
    if (bare := np.isnan(batch.nearest(batch.valid)[0][:, wanted]).all(axis=(0, 2))).any():
        log.warning("%s has nothing for %s.", name, some(ids[bare].tolist()))
    hours = 24 * DAYS_WORTH_HAVING
    paired = ~np.isnan(batch.observations(hours) - batch.past_guidance(hours)[..., : len(task.variables)])
    if paired.any(axis=(0, 2, 3)).mean() < 0.5:
        log.info(
            "The model corrects by recent errors: it does best with 30 days of both observations and NWP."
        )


def _rows(hours: np.ndarray, batch: Batch, wanted: np.ndarray) -> pd.DataFrame:
    ids = np.array(batch.sites.ids, dtype=object)[wanted]
    return pd.DataFrame({"time": to_times(hours).repeat(len(ids)), "station": np.tile(ids, len(hours))})


def _table(batch: Batch, issued: Forecast, levels: Sequence[float], wanted: np.ndarray) -> pd.DataFrame:
    columns = {name: issued.point[0, ..., index] for index, name in enumerate(batch.task.variables)}
    if issued.quantiles is not None:
        for index, name in enumerate(batch.task.variables):
            for rank, level in enumerate(levels):
                columns[quantile_name(name, level)] = issued.quantiles[0, ..., index, rank]
    table = _rows(batch.valid[0], batch, wanted)
    table.insert(0, "lead_hours", np.arange(1, batch.task.horizon + 1).repeat(len(wanted)))
    table.insert(0, "forecast_reference_time", to_times(batch.issue)[0])
    rounded = {
        name: values[:, wanted].ravel().astype(float).round(DECIMALS) for name, values in columns.items()
    }
    return table.assign(**rounded, basis=basis(batch)[:, wanted].ravel())


def _observed(batch: Batch, wanted: np.ndarray) -> pd.DataFrame:
    values = batch.replay.observed.known(batch.issue, PLOTTED_HOURS)[0][:, wanted]
    columns = {name: values[..., index].ravel() for index, name in enumerate(batch.task.variables)}
    return _rows(batch.past(PLOTTED_HOURS)[0], batch, wanted).assign(**columns)
