"""Making what the readers give fit to be stored as a dataset's NWP."""

import numpy as np
import pandas as pd
import xarray as xr

from stationcast.errors import StationcastError
from stationcast.variables import LIMITS

HUMIDITY_OVERSHOOT = 110.0  # models allow supersaturation, and packing adds its own error
FURTHEST = pd.Timedelta(days=366)  # from the observed period


def time_axis(guidance: xr.Dataset) -> str:
    return "forecast_reference_time" if "forecast_reference_time" in guidance.dims else "time"


def for_stations(guidance: xr.Dataset, stations: pd.Series) -> xr.Dataset:
    """The guidance with exactly these stations, in order."""
    ids = stations.to_numpy(dtype=object)
    guidance = guidance.assign_coords(station=guidance["station"].to_numpy().astype(object))
    return guidance if np.array_equal(guidance["station"], ids) else guidance.reindex(station=ids)


def covered(guidance: xr.Dataset) -> np.ndarray:
    """Whether each station has any value."""
    found = np.zeros(guidance.sizes["station"], bool)
    for field in guidance.data_vars.values():
        found |= field.isel(cell=0).notnull().any(set(field.dims) - {"station", "cell"}).to_numpy()
    return found


def remove_impossible(guidance: xr.Dataset) -> tuple[xr.Dataset, list[str]]:
    """The guidance without values beyond the physical limits, and a note for each field that had any."""
    guidance, notes = guidance.copy(), []
    for name in map(str, guidance.data_vars):
        values = guidance[name].to_numpy()
        if name == "relative_humidity":
            values = np.where((values > 100) & (values <= HUMIDITY_OVERSHOOT), np.float32(100), values)
        low, high = LIMITS.get(name, (-np.inf, np.inf))
        impossible = (values < low) | (values > high) | np.isinf(values)
        if impossible.any():
            values = np.where(impossible, np.float32("nan"), values)
            notes.append(f"Left out {impossible.sum():,} physically impossible NWP values of {name}.")
        guidance[name] = guidance[name].copy(data=values)
    return guidance, notes


def near_period(
    guidance: xr.Dataset, first: pd.Timestamp, last: pd.Timestamp
) -> tuple[xr.Dataset, list[str]]:
    """The guidance without times too far from the period to be of use, and a note if it had any."""
    axis = time_axis(guidance)
    times = guidance.indexes[axis]
    near = (times >= first - FURTHEST) & (times <= last + FURTHEST)
    notes = []
    if not near.all():
        guidance = guidance.isel({axis: near})
        notes.append(
            f"Left out {(~near).sum():,} NWP times more than a year from the observations, "
            f"such as {times[~near][0]:%Y-%m-%d}."
        )
    return guidance.assign_coords({axis: times[near].as_unit("ns")}), notes


def valid_times(guidance: xr.Dataset) -> np.ndarray:
    times = guidance[time_axis(guidance)].to_numpy().astype("datetime64[h]")
    if "lead_hours" in guidance.dims:
        return (times[:, None] + guidance["lead_hours"].to_numpy().astype("timedelta64[h]")).ravel()
    return times


def check_overlap(guidance: xr.Dataset, hours: pd.DatetimeIndex, label: str) -> None:
    valid = valid_times(guidance)
    first, last = hours[[0, -1]].to_numpy().astype("datetime64[h]")
    if not ((valid >= first) & (valid <= last)).any():
        raise StationcastError(
            f"{label} runs from {valid.min()}:00Z to {valid.max()}:00Z, and the observations from "
            f"{first}:00Z to {last}:00Z: they do not overlap in time. Give files for the same period."
        )


def join(old: xr.Dataset, new: xr.Dataset, label: str) -> xr.Dataset:
    """Both sets of guidance, which have the same stations. Where both have a value, the new one stands."""
    if time_axis(old) != time_axis(new) or (old.sizes["cell"] > 1) != (new.sizes["cell"] > 1):
        raise StationcastError(
            f"{label} is not of the kind already in the dataset (runs or valid times; points or grid). "
            "Prepare a new dataset from it."
        )
    cells = {"cell": np.arange(max(old.sizes["cell"], new.sizes["cell"]))}
    old, new = (
        part.reset_coords().assign_coords(cell=np.arange(part.sizes["cell"])).reindex(cells)
        for part in (old, new)
    )
    joined = new.combine_first(old).drop_vars("cell")
    geometry = [name for name, field in joined.data_vars.items() if set(field.dims) == {"station", "cell"}]
    return joined.set_coords(geometry).sortby([dim for dim in joined.dims if dim not in ("station", "cell")])
