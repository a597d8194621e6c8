"""A forecast, and the observations before it, as tables with a row for each hour and station."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stationcast._util.clock import to_times
from stationcast.issuing.basis import basis
from stationcast.issuing.coverage import Coverage
from stationcast.issuing.notices import Notice
from stationcast.replay.replay import Batch

DECIMALS = 3


def forecast_table(
    columns: Mapping[str, np.ndarray], coverage: Coverage, notices: Sequence[Notice]
) -> pd.DataFrame:
    """From `[H, N]` arrays. The warnings' sentences are in `attrs["warnings"]`."""
    leads, ids = np.arange(1, coverage.task.horizon + 1), coverage.sites.ids
    table = _rows(coverage.issue + leads, ids)
    table.insert(0, "lead_hours", leads.repeat(len(ids)))
    table.insert(0, "forecast_reference_time", _utc(np.full(len(table), coverage.issue)))
    rounded = {name: values.ravel().astype(float).round(DECIMALS) for name, values in columns.items()}
    table = table.assign(**rounded, basis=basis(coverage, notices).ravel())
    table.attrs["warnings"] = [notice.sentence for notice in notices]
    return table


def observed_table(batch: Batch, wanted: np.ndarray, hours: int) -> pd.DataFrame:
    # At the station's present level, which the forecast is for.
    values = (batch.replay.observed.known(batch.issue, hours) + batch.station_steps)[0][:, wanted]
    columns = {name: values[..., index].ravel() for index, name in enumerate(batch.task.variables)}
    return _rows(batch.past(hours)[0], batch.sites.select(wanted).ids).assign(**columns)


def _rows(hours: np.ndarray, ids: Sequence[str]) -> pd.DataFrame:
    stations = np.tile(np.array(ids, dtype=object), len(hours))
    return pd.DataFrame({"time": _utc(hours.repeat(len(ids))), "station": stations})


def _utc(hours: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(to_times(hours), tz="UTC")
