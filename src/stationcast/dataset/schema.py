"""The dataset's variables, coordinates and attributes."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
import pandas as pd
import xarray as xr

from stationcast.dataset.preparation import Preparation
from stationcast.dataset.store import FORMAT_VERSION, load_fields
from stationcast.quality.cleaning import Cleaned
from stationcast.quality.flags import Flag
from stationcast.quality.gaps import Origin
from stationcast.variables import UNITS

NWP_PREFIX = "nwp_"
PLACE = ("latitude", "longitude", "elevation", "model_elevation")
SIMULATED_PREFIX = "SIM-"


def is_simulated(stations: Iterable[str]) -> bool:
    return all(station.startswith(SIMULATED_PREFIX) for station in stations)


def observed_part(cleaned: Cleaned) -> xr.Dataset:
    """One observed variable and its five companions."""
    series, units = cleaned.series, {"units": UNITS[cleaned.name]}
    arrays = {
        "": (cleaned.filled.values, units | {"long_name": "tested and gap-filled"}),
        "_origin": (cleaned.filled.origin, _flags(Origin)),
        "_measured": (
            series.measured,
            units | {"long_name": "the report kept for the hour, before the tests"},
        ),
        "_on_time": (
            series.on_time,
            units | {"long_name": "what was known and trusted at the top of the hour"},
        ),
        "_rejected_after": (series.rejected_after, {"long_name": "hours until rejected; -1 if never"}),
        "_test": (series.verdict, _flags(Flag)),
    }
    return xr.Dataset(
        {
            cleaned.name + suffix: (("time", "station"), array.T, attrs)
            for suffix, (array, attrs) in arrays.items()
        }
    )


def frame_part(
    hours: pd.DatetimeIndex, stations: pd.DataFrame, guidance: xr.Dataset | None, preparation: Preparation
) -> xr.Dataset:
    """Everything but the observations. Each column of `stations` becomes a coordinate."""
    stations = stations.reindex(columns=list(dict.fromkeys(["station", *PLACE, "name", *stations])))
    stations = stations.astype(dict.fromkeys(PLACE, float) | {"name": "str"})
    frame = xr.Dataset()
    if guidance is not None:
        names = {name: f"{NWP_PREFIX}{name}" for name in [*guidance.data_vars, "time"] if name in guidance}
        frame = guidance.rename(names).drop_vars("station")
        if "cell_elevation" in guidance.coords:
            nearest = guidance["cell_elevation"].isel(cell=0).to_numpy()
            stations["model_elevation"] = np.where(
                stations["model_elevation"].isna(), nearest, stations["model_elevation"]
            )
    frame = frame.assign_coords({name: ("station", _plain(column)) for name, column in stations.items()})
    frame.attrs = {
        "format_version": FORMAT_VERSION,
        "preparation": preparation.to_json(),
        "simulated": int(is_simulated(stations["station"])),
    }
    return frame.assign_coords(time=hours)


def stored_guidance(dataset: xr.Dataset) -> xr.Dataset | None:
    """A dataset's NWP as the readers gave it."""
    names = {name: str(name).removeprefix(NWP_PREFIX) for name in dataset.variables}
    fields = [name for name in dataset.data_vars if names[name] != name]
    if not fields:
        return None
    guidance = dataset[fields]
    of_stations = [name for name, coordinate in guidance.coords.items() if coordinate.dims == ("station",)]
    guidance = guidance.drop_vars([name for name in of_stations if name != "station"])
    guidance = load_fields(guidance)
    return guidance.rename({name: names[name] for name in guidance.variables if names[name] != name})


def _flags(meanings: type[IntEnum]) -> dict[str, object]:
    return {
        "flag_values": [member.value for member in meanings],
        "flag_meanings": " ".join(member.name.lower() for member in meanings),
    }


def _plain(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return column.astype("str").fillna("").to_numpy(dtype=object)
