"""Whether a NetCDF variable holds the values at its times, or statistics of longer periods."""

import re

import numpy as np
import xarray as xr

from stationcast.readers.grids.fields import MEAN_PRODUCTS

HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")

# CF conventions 7.3. Several axes may share a method, as in "area: time: mean".
_METHOD_OVER_TIME = re.compile(r"(?:time\w*|step|forecast_period): *(?:\w+: *)*(\w+)\b(?!:)")
_CALLED_A_MEAN = re.compile(r"(daily|monthly|annual|yearly)[ _](mean|average)|mean (daily|monthly)", re.I)
_AVERAGED_BY_A_TOOL = re.compile(r"(daily|monthly)_reduce|\b(day|mon|year)(mean|avg)\b")


def statistic_of(dataset: xr.Dataset, variable: xr.DataArray) -> str | None:
    """The CF name of the statistic over time that the values are, if any."""
    methods = _METHOD_OVER_TIME.findall(str(variable.attrs.get("cell_methods", "")))
    if stated := next((method for method in methods if method != "point"), None):
        return stated
    step_type = str(variable.attrs.get("GRIB_stepType", "instant"))
    if step_type != "instant":
        return "mean" if step_type.startswith("avg") else step_type
    is_mean = (
        {str(variable.attrs.get(f"GRIB_{key}")) for key in ("dataType", "stream")} & MEAN_PRODUCTS
        or _CALLED_A_MEAN.search(str(variable.attrs.get("long_name", "")))
        or _AVERAGED_BY_A_TOOL.search(str(dataset.attrs.get("history", "")))
        or str(dataset.attrs.get("frequency")) in ("day", "mon", "yr")
    )
    return "mean" if is_mean else None


def period_of(dataset: xr.Dataset, valid: xr.Variable) -> np.timedelta64 | None:
    """How long each value's period is: by the bounds of the times, or else by their least spacing."""
    name = valid.attrs.get("bounds") or valid.encoding.get("bounds")
    if name in dataset.variables and dataset[name].dtype.kind == "M":
        return np.abs(np.diff(dataset[name].values, axis=-1)).max()
    steps = np.diff(np.unique(valid.values[~np.isnat(valid.values)]))
    return steps.min() if steps.size else None


def is_too_coarse(dataset: xr.Dataset, variable: xr.DataArray, quantity: str, valid: xr.Variable) -> bool:
    if statistic_of(dataset, variable) is None:
        return False
    period = period_of(dataset, valid)
    if quantity in ("wind_gust", "cloud_cover"):  # models give these for the time since their last step
        return period is not None and bool(period >= DAY)
    return period is None or bool(period > HOUR)
