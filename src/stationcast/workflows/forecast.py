"""Issue a forecast from a model and recent files."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from stationcast._util import clock
from stationcast._util.arguments import Several, parse_levels
from stationcast._util.progress import log
from stationcast.dataset.recent import RecentInputs, read_recent
from stationcast.dataset.stations import Sites
from stationcast.errors import StationcastError
from stationcast.issuing import sites
from stationcast.issuing.coverage import Coverage
from stationcast.issuing.issue_time import IssueTime, parse_at
from stationcast.issuing.missing_nwp import NO_TIME, Supply, missing_nwp
from stationcast.issuing.notices import Notice, announce, digest
from stationcast.issuing.screening import alarm_notices, screened, set_aside
from stationcast.issuing.silent_stations import silent_stations
from stationcast.issuing.table import forecast_table, observed_table
from stationcast.models.forecaster import DEFAULT_LEVELS
from stationcast.models.trained import TrainedModel
from stationcast.readers.dispatch import Inputs, read_stations
from stationcast.readers.source import ReadOptions
from stationcast.replay.replay import Replay
from stationcast.writers.forecasts import check_forecast_target, named_columns, write_forecast

TOO_SHORT = pd.Timedelta(days=3)


def forecast(
    model: str | os.PathLike[str] | TrainedModel,
    observations: Inputs,
    *,
    nwp: Inputs | None = None,
    stations: Inputs | None = None,
    at: clock.Time | None = None,
    quantiles: Several | None = None,
    options: ReadOptions | None = None,
    out: str | os.PathLike[str] | None = None,
    plot: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """The forecast, with a row for each lead and station, and times in UTC.

    `at` is the issue time: a time, from only what was known then; "now", the current hour; or "latest", the
    newest observation's hour. By default it is "latest" if that is at most 3 h old, and otherwise "now".
    `stations` selects, and may add sites that the model has never seen. An input that is missing, old or
    set aside gives a `ForecastWarning`, which is also in the table's `attrs["warnings"]`.
    """
    levels = DEFAULT_LEVELS if quantiles is None else parse_levels(quantiles)
    if out is not None:
        check_forecast_target(Path(out))
    if plot is not None:
        from stationcast.report import meteogram

        meteogram.check_meteogram_target(plot)
    trained = model if isinstance(model, TrainedModel) else TrainedModel.load(model)
    forecaster, task, known = trained.forecaster, trained.forecaster.task, Sites.of(trained.stations)
    asked, now = parse_at(at, trained.simulated), clock.now()

    listed = None if stations is None else read_stations(stations, trained.preparation.options_with(options))
    network, wanted, elevation = sites.network(trained.stations, listed)
    given = asked if isinstance(asked, pd.Timestamp) else None
    inputs = _read(trained, observations, nwp, network, options, given, now)
    notices = [Notice("input left out", sentence, in_basis=False) for sentence in inputs.warnings]

    issue = IssueTime.choose(asked, now, inputs)
    dataset = inputs.dataset(issue.time, task.variables, live=issue.live)
    replay = Replay.from_dataset(dataset, task, all_available_at=issue.hour if issue.live else None)
    replay = screened(replay, trained, elevation)
    batch = replay.batch(np.array([issue.hour]))

    coverage = Coverage.of(batch, wanted, forecaster.model)
    delay, supply = trained.preparation.nwp_delay, None
    if task.has_nwp:
        supply = Supply.of(dataset, coverage, wanted, None if issue.live else delay)
        sites.check_served(coverage, known, (supply.last != NO_TIME).any(axis=1))
    issue.check_covered(coverage, forecaster)
    alarms = list(alarm_notices(replay, wanted))
    notices += [*issue.notices(trained.last_hour), *alarms]
    notices += silent_stations(coverage, set_aside(replay)[wanted])
    if supply:
        notices += missing_nwp(coverage, supply, delay, forecaster.model.does_without_nwp, alarms)
        _advise_longer_files(inputs, issue.time)
    beyond, site_notices = sites.beyond_the_model(coverage, known, forecaster.model)
    notices += site_notices

    issued = forecaster.forecast(batch, levels)
    if quantiles is not None and levels and issued.quantiles is None:
        raise StationcastError(f"{forecaster.spec.text} gives no quantiles. Drop --quantiles, or train auto.")
    point = np.where(beyond, np.nan, issued.point[0][:, wanted])
    spread = issued.quantiles
    spread = None if spread is None else np.where(beyond[..., None], np.nan, spread[0][:, wanted])
    notices = list(dict.fromkeys(notices))
    table = forecast_table(named_columns(task.variables, point, spread, levels), coverage, notices)

    # Before anything is written, for callers who turn the warnings into errors.
    announce(notices)
    if plot is not None:
        observed = observed_table(batch, wanted, meteogram.HOURS_BACK)
        meteogram.write_meteograms(table, observed, plot, digest(notices))
    if out is not None:
        name = trained.summary() + "; trained on simulated data" * trained.simulated
        write_forecast(table, coverage.sites, name, Path(out))
    return table


def _read(
    trained: TrainedModel,
    observations: Inputs,
    nwp: Inputs | None,
    network: pd.DataFrame,
    options: ReadOptions | None,
    at: pd.Timestamp | None,
    now: pd.Timestamp,
) -> RecentInputs:
    task, preparation = trained.forecaster.task, trained.preparation
    if task.has_nwp and nwp is None:
        raise StationcastError("The model was trained with NWP. Give the latest runs with --nwp.")
    used = nwp if task.has_nwp else None
    inputs = read_recent(
        observations, used, network, preparation, cells=task.cells, options=options, at=at, now=now
    )
    if used is not nwp:
        inputs.warnings.append("The model was trained without NWP, so --nwp is not used.")
    if task.has_nwp and not inputs.has_runs and preparation.known_ahead is None:
        raise StationcastError(
            f"{inputs.nwp_label} has only valid times, but the model was trained on runs. Give runs with "
            "their reference times."
        )
    for note in inputs.notes:
        log.info("%s", note)
    return inputs


def _advise_longer_files(inputs: RecentInputs, issue: pd.Timestamp) -> None:
    start = issue - TOO_SHORT
    if inputs.nwp_times.min() > start or inputs.reports["time"].min() > start:
        log.info(
            "The model corrects by recent errors: it does best with 30 days of both observations and NWP."
        )
