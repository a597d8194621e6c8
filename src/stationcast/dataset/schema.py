"""The dataset's variables, coordinates and attributes."""

import json
from collections.abc import Iterable, Sequence
from enum import IntEnum

import numpy as np
import pandas as pd
import xarray as xr

from stationcast.dataset.cleaning import Cleaned
from stationcast.dataset.preparation import Preparation
from stationcast.dataset.stations import ATTRIBUTES
from stationcast.quality.flags import Flag
from stationcast.quality.gaps import Origin
from stationcast.variables import VARIABLES, Variable

FORMAT_VERSION = 2
NWP_SOURCE = "nwp"  # the name of the one source that `prepare` reads
NWP_PREFIX = f"{NWP_SOURCE}_"
SIMULATED_PREFIX = "SIM-"


def is_simulated(stations: Iterable[str]) -> bool:
    return all(station.startswith(SIMULATED_PREFIX) for station in stations)


def observed_part(cleaned: Cleaned) -> xr.Dataset:
    """One observed variable and its five companions."""
    series, units = cleaned.series, {"units": VARIABLES[cleaned.name].unit}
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
        "_test": (series.flag, _flags(Flag)),
    }
    return xr.Dataset(
        {
            cleaned.name + suffix: (("time", "station"), array.T, attrs)
            for suffix, (array, attrs) in arrays.items()
        }
    )


def frame_part(
    hours: pd.DatetimeIndex,
    stations: pd.DataFrame,
    guidance: xr.Dataset | None,
    preparation: Preparation,
    observed: Sequence[str],
) -> xr.Dataset:
    """All but the arrays of the `observed` variables. Each column of `stations` becomes a coordinate."""
    stations = stations.reindex(columns=list(dict.fromkeys(["station", *ATTRIBUTES, "name", *stations])))
    stations = stations.astype(dict.fromkeys(ATTRIBUTES, float) | {"name": "str"})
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
        **contents(observed, [] if guidance is None else [str(name) for name in guidance.data_vars]),
        "simulated": int(is_simulated(stations["station"])),
    }
    return frame.assign_coords(time=hours)


def contents(observed: Sequence[str], fields: Sequence[str]) -> dict[str, str]:
    """The attributes that say what the arrays hold. They are JSON, so that NetCDF can hold them too."""
    names = [name for name in VARIABLES if name in observed or name in fields]
    return {
        "variables": json.dumps([VARIABLES[name].to_json() for name in names], allow_nan=False),
        "nwp_sources": json.dumps({NWP_SOURCE: {"fields": sorted(fields)}} if fields else {}),
    }


def variables_of(dataset: xr.Dataset) -> dict[str, Variable]:
    """The records of the dataset's variables, observed or modelled, as they were when it was made."""
    return {record["name"]: Variable.from_json(record) for record in json.loads(dataset.attrs["variables"])}


def nwp_sources(dataset: xr.Dataset) -> dict[str, list[str]]:
    """Each NWP source's fields. The field F of the source S is the array `S_F`."""
    return {name: source["fields"] for name, source in json.loads(dataset.attrs["nwp_sources"]).items()}


def _flags(meanings: type[IntEnum]) -> dict[str, object]:
    return {
        "flag_values": [member.value for member in meanings],
        "flag_meanings": " ".join(member.name.lower() for member in meanings),
    }


def _plain(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return column.astype("str").fillna("").to_numpy(dtype=object)
