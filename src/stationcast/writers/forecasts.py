"""A forecast as a table or as CF NetCDF."""

from pathlib import Path

import pandas as pd

from stationcast import __version__
from stationcast.errors import StationcastError
from stationcast.variables import parse_quantile_name
from stationcast.writers import tables

KIND = "forecast"
AXES = ["forecast_reference_time", "lead_hours", "station"]
CF_NAMES = {
    "air_temperature": ("air_temperature", "degC"),
    "station_pressure": ("surface_air_pressure", "hPa"),
    "relative_humidity": ("relative_humidity", "percent"),
    "wind_speed": ("wind_speed", "m s-1"),
}
CF_COORDINATES = {
    "forecast_reference_time": {"standard_name": "forecast_reference_time"},
    "lead_hours": {"long_name": "hours after the issue time"},
    "time": {"standard_name": "time"},
    "station": {"cf_role": "timeseries_id"},
    "latitude": {"standard_name": "latitude", "units": "degrees_north"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east"},
}


def check_forecast_target(path: Path) -> None:
    if not path.name.lower().endswith((".nc", *tables.CSV_SUFFIXES, *tables.PARQUET_SUFFIXES)):
        raise StationcastError(
            f"{path}: the name must say which format to write. End it in .csv, .parquet or .nc."
        )
    tables.check_target(path, KIND)


def write_forecast(forecast: pd.DataFrame, stations: pd.DataFrame, model: str, path: Path) -> None:
    if path.suffix.lower() != ".nc":
        tables.write_table(forecast, path, KIND)
        return
    table = forecast.astype({"station": object, "basis": object}).set_index(AXES)
    dataset = table.to_xarray().sel(station=stations["station"].tolist())
    dataset = dataset.assign_coords(
        time=dataset["time"].isel(station=0, drop=True),
        **{name: ("station", stations[name].to_numpy()) for name in ("latitude", "longitude")},
    )
    for name, attributes in CF_COORDINATES.items():
        dataset[name].attrs.update(attributes)
    for name, values in dataset.data_vars.items():
        if name in CF_NAMES:
            values.attrs.update(zip(("standard_name", "units"), CF_NAMES[name], strict=True))
        elif quantile := parse_quantile_name(name):
            variable, level = quantile
            values.attrs.update(units=CF_NAMES[variable][1], long_name=f"{level:g} quantile of {variable}")
    dataset.attrs = {"Conventions": "CF-1.8", "source": f"stationcast {__version__}, {model}"}
    with tables.replacing(path, KIND) as draft:
        dataset.to_netcdf(draft, engine="netcdf4")
