"""Rows of point forecasts, laid out as a guidance dataset."""

import numpy as np
import pandas as pd
import xarray as xr

from stationcast import scratch
from stationcast.errors import StationcastError
from stationcast.readers.tables.forecasts import LEAD, RUN

# Runs that share no start or lead would fill memory with a cube that is nearly all gaps.
MAX_SPARSE_VALUES = 100_000_000
MAX_GAPS_PER_ROW = 50
MAX_CONFLICT_SHARE = 0.01


def to_cube(rows: pd.DataFrame, stations: pd.Index, label: str) -> xr.Dataset:
    """`rows` has each station as its position in `stations`. Repeats merge; contradictions become gaps."""
    axes = [RUN, LEAD] if RUN in rows else ["time"]
    names = [name for name in rows if name not in (*axes, "station")]
    codes, coordinates = zip(*(pd.factorize(rows[axis], sort=True) for axis in axes), strict=True)
    shape = (*map(len, coordinates), len(stations), 1)
    size = int(np.prod(shape, dtype=float))
    if size * len(names) > MAX_SPARSE_VALUES and size > MAX_GAPS_PER_ROW * len(rows):
        raise StationcastError(
            f"{label}: {len(rows):,} rows are scattered over {size:,} combinations of {', '.join(axes)} and "
            "station. Check those columns: stations should share their times."
        )
    place = np.ravel_multi_index((*codes, rows["station"].to_numpy()), shape[:-1])
    repeated = pd.Series(place).duplicated(keep=False).to_numpy()
    conflicts = np.zeros(0, dtype=np.intp)
    variables = {}
    for name in scratch.each(names):
        values = rows[name].to_numpy(dtype=np.float32)
        cube = scratch.missing((size,))
        known = ~np.isnan(values)
        cube[place[known]] = values[known]
        again = repeated & known
        differing = place[again][~np.isclose(cube[place[again]], values[again], rtol=1e-6, atol=1e-5)]
        cube[differing] = np.nan
        conflicts = np.union1d(conflicts, differing)
        variables[name] = ((*axes, "station", "cell"), cube.reshape(shape))
    notes = []
    if len(conflicts):
        *at, station = np.unravel_index(conflicts[0], shape[:-1])
        example = ", ".join(
            f"{axis} {along[i]}" for axis, along, i in zip(axes, coordinates, at, strict=True)
        )
        problem = (
            f"{label}: {len(conflicts):,} forecasts are given again with other values, such as that for "
        )
        problem += f"{stations[station]} at {example}"
        if len(conflicts) > MAX_CONFLICT_SHARE * len(rows):
            raise StationcastError(
                f"{problem}. Keep one of each, or name the column that tells them apart: --column "
                f"{RUN}=HEADER for runs, --column station=HEADER for stations, "
                "--column member=HEADER for members."
            )
        notes.append(f"{problem}; the values that differ were left out.")
    if merged := repeated.sum() - len(np.unique(place[repeated])) - len(conflicts):
        notes.append(f"{label}: merged {merged:,} repeated rows.")
    along = {axis: values.to_numpy() for axis, values in zip(axes, coordinates, strict=True)}
    return xr.Dataset(variables, along | {"station": stations.to_numpy(dtype=object)}, {"notes": notes})
