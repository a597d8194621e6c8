"""Forecasts as a table or as CF NetCDF. Issued forecasts and those kept from a backtest share one schema."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from stationcast import __version__
from stationcast._util.clock import to_hours
from stationcast.dataset.stations import Sites
from stationcast.errors import StationcastError
from stationcast.variables import VARIABLES, parse_quantile_name, quantile_name
from stationcast.writers import tables

KIND = "forecast"
# The name of the first axis is all that differs between an issued forecast and a backtest's.
ISSUED_AXIS, BACKTEST_AXIS = "forecast_reference_time", "issue_time"
UTC_HOURS = {"units": "hours since 1970-01-01 00:00:00 +00:00", "calendar": "proleptic_gregorian"}
LONGEST_NAME = 120


def named_columns(
    variables: Sequence[str], point: np.ndarray, quantiles: np.ndarray | None, levels: Sequence[float]
) -> dict[str, np.ndarray]:
    """`[..., V]` and `[..., V, Q]` taken apart, under the names that they have in every output."""
    columns = {name: point[..., index] for index, name in enumerate(variables)}
    if quantiles is not None:
        for index, name in enumerate(variables):
            for rank, level in enumerate(levels):
                columns[quantile_name(name, level)] = quantiles[..., index, rank]
    return columns


class ForecastFile:
    """NetCDF on issue time, lead and station, written a few issue times at once."""

    def __init__(
        self,
        path: Path,
        sites: Sites,
        issues: np.ndarray,
        leads: np.ndarray,
        axis: str = BACKTEST_AXIS,
        attributes: Mapping[str, str] | None = None,
    ) -> None:
        import netCDF4

        self._axes, self._written = (axis, "lead_hours", "station"), 0
        self._file = netCDF4.Dataset(path, "w")
        made_by = f"stationcast {__version__}"
        usual = {"Conventions": "CF-1.8", "title": "Forecasts at stations", "source": made_by}
        self._file.setncatts({**usual, "history": f"Written by {made_by}", **(attributes or {})})
        # Issue times are the record dimension, along which tools such as ncrcat join files.
        ids = np.array([station.encode() for station in sites.ids])
        sizes = (None, len(leads), len(sites), ids.itemsize)
        for name, size in zip((*self._axes, "id_length"), sizes, strict=True):
            self._file.createDimension(name, size)
        issues, leads = issues.astype(np.int32), leads.astype(np.int32)
        self._coordinate(axis, axis, issues, "forecast_reference_time", **UTC_HOURS)
        # Under the unit "hours", xarray would turn the leads into time spans.
        self._coordinate("lead_hours", "lead_hours", leads, "forecast_period", units="h")
        self._coordinate("time", self._axes[:2], issues[:, None] + leads, "time", **UTC_HOURS)
        # CF wants a coordinate variable to be numeric, so the ids are an array of characters.
        characters = ids.view("S1").reshape(len(ids), -1)
        self._coordinate("station", ("station", "id_length"), characters, "platform_id")
        self._file["station"].setncattr("_Encoding", "utf-8")
        self._coordinate("latitude", "station", sites.latitude, "latitude", units="degrees_north")
        self._coordinate("longitude", "station", sites.longitude, "longitude", units="degrees_east")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        """The next issue times, as `[B, H, N]` arrays."""
        first = self._written
        for name, values in columns.items():
            if name not in self._file.variables:
                attributes = _described(name) | {"coordinates": "time latitude longitude"}
                self._create(name, self._axes, values, attributes)
            self._written = first + len(values)
            self._file[name][first : self._written] = values

    def _coordinate(self, name: str, axes: Any, values: np.ndarray, cf_name: str, **attributes: str) -> None:
        self._create(name, axes, values, {"standard_name": cf_name, **attributes})[:] = values

    def _create(self, name: str, axes: Any, like: np.ndarray, attributes: Mapping[str, str]) -> Any:
        kind, missing = (
            (str if like.dtype == object else like.dtype),
            np.nan if like.dtype.kind == "f" else None,
        )
        variable = self._file.createVariable(name, kind, axes, fill_value=missing)
        variable.setncatts(attributes)
        return variable


def _described(name: str) -> dict[str, str]:
    if quantile := parse_quantile_name(name):
        variable, level = quantile
        return {"long_name": f"{level:g} quantile of {variable}", "units": VARIABLES[variable].cf_unit}
    if record := VARIABLES.get(name):
        return {"long_name": name, "standard_name": record.cf_name, "units": record.cf_unit}
    return {"long_name": "what the forecast rests on"}


def check_forecast_target(path: Path) -> None:
    if not path.name.lower().endswith((".nc", *tables.CSV_SUFFIXES, *tables.PARQUET_SUFFIXES)):
        raise StationcastError(
            f"{path}: the name must say which format to write. End it in .csv, .parquet or .nc."
        )
    tables.check_target(path, KIND)


def write_forecast(forecast: pd.DataFrame, sites: Sites, model: str, path: Path) -> None:
    """`forecast` has one issue time, and its rows go by lead, then by site. Parquet keeps its `attrs`."""
    if path.suffix.lower() != ".nc":
        tables.write_table(forecast, path, KIND)
        return
    issues, leads = to_hours(forecast[ISSUED_AXIS].to_numpy("M8[s]")[:1]), forecast["lead_hours"].unique()
    attributes = {"source": f"stationcast {__version__}, {model}"}
    if warnings := forecast.attrs.get("warnings"):
        attributes["warnings"] = "\n".join(warnings)
    values = forecast.drop(columns=[ISSUED_AXIS, "lead_hours", "time", "station"])
    with (
        tables.replacing(path, KIND) as draft,
        ForecastFile(draft, sites, issues, leads, ISSUED_AXIS, attributes) as file,
    ):
        file.add({name: values[name].to_numpy().reshape(1, len(leads), -1) for name in values})


def file_names(labels: Iterable[str]) -> dict[str, str]:
    """A name for each label that any file system takes, distinct even where letter case is ignored."""
    names: dict[str, str] = {}
    for label in labels:
        name = stem = re.sub(r"[^A-Za-z0-9+=.-]+", "_", label).strip("_.")[:LONGEST_NAME]
        taken, number = {other.lower() for other in names.values()}, 1
        while f"{name}.nc".lower() in taken:
            number += 1
            name = f"{stem}_{number}"
        names[label] = f"{name}.nc"
    return names
