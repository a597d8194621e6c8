"""Rows of point forecasts, laid out as a guidance dataset."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from stationcast._util import memmap
from stationcast.errors import StationcastError
from stationcast.readers.tables.forecasts import RUN, axes_of

# Runs that share no start or lead would fill memory with a cube that is nearly all gaps.
MAX_SPARSE_VALUES = 100_000_000
MAX_GAPS_PER_ROW = 50
MAX_CONFLICT_SHARE = 0.01
GIVEN, CONTRADICTED = 1, 2


def to_cube(rows: pd.DataFrame, matches: Mapping[str, str], stations: pd.Index, label: str) -> xr.Dataset:
    """Repeats merge, and contradictions become gaps.

    `matches` gives the rows' categorical ids their names in `stations`. Other rows are left out.
    """
    positions = stations.get_indexer([matches.get(name) for name in rows["station"].cat.categories])
    axes = axes_of(rows)
    names = [str(name) for name in rows if name not in (*axes, "station")]

    def wanted() -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        for part in memmap.parts(rows):
            station = positions[part["station"].cat.codes]
            yield part[station >= 0], station[station >= 0]

    along, count = {axis: rows[axis].to_numpy()[:0] for axis in axes}, 0
    for part, _ in wanted():
        along = {axis: np.union1d(seen, pd.unique(part[axis].to_numpy())) for axis, seen in along.items()}
        count += len(part)
    # Stations come first while filling: whether the rows go by station or by time, a block touches few pages.
    shape = (len(stations), *map(len, along.values()))
    size = math.prod(shape)
    if size * len(names) > MAX_SPARSE_VALUES and size > MAX_GAPS_PER_ROW * count:
        raise StationcastError(
            f"{label}: {count:,} rows are scattered over {size:,} combinations of {', '.join(axes)} and "
            "station. Check those columns: stations should share their times."
        )

    def placed() -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        for part, station in wanted():
            codes = (np.searchsorted(along[axis], part[axis].to_numpy()) for axis in axes)
            yield part, np.ravel_multi_index((station, *codes), shape)

    cubes = {name: memmap.full((size,), np.nan, np.float32) for name in names}
    marks = memmap.full((size,), 0, np.uint8)
    for part, place in placed():
        marks[place] = GIVEN
        for name, cube in memmap.each(cubes.items()):
            known = ~np.isnan(values := part[name].to_numpy(np.float32))
            cube[place[known]] = values[known]
    repeats = count - sum(map(np.count_nonzero, memmap.parts(marks)))
    for part, place in placed() if repeats else ():
        for name, cube in memmap.each(cubes.items()):
            values = part[name].to_numpy(np.float32)
            differing = place[~np.isnan(values) & ~np.isclose(cube[place], values, rtol=1e-6, atol=1e-5)]
            cube[differing], marks[differing] = np.nan, CONTRADICTED

    notes = (
        _on_repeats(_stations_last(marks, shape), along, stations, count, repeats, label) if repeats else []
    )
    dims = (*axes, "station", "cell")
    variables = {name: (dims, _stations_last(cubes.pop(name), shape)[..., None]) for name in names}
    return xr.Dataset(variables, along | {"station": stations.to_numpy(dtype=object)}, {"notes": notes})


def _stations_last(flat: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return memmap.by_blocks(np.ascontiguousarray, np.moveaxis(flat.reshape(shape), 0, -1))


def _on_repeats(
    marks: np.ndarray, along: dict[str, np.ndarray], stations: pd.Index, rows: int, repeats: int, label: str
) -> list[str]:
    """Notes on the rows that came more than once, or an error if too many of them disagree."""
    conflicts, notes = sum(int((part == CONTRADICTED).sum()) for part in memmap.parts(marks)), []
    if conflicts:
        *at, station = np.unravel_index(marks.argmax(), marks.shape)
        example = ", ".join(f"{axis} {pd.Index(along[axis])[i]}" for axis, i in zip(along, at, strict=True))
        problem = (
            f"{label}: {conflicts:,} forecasts are given again with other values, such as that for "
            f"{stations[station]} at {example}"
        )
        if conflicts > MAX_CONFLICT_SHARE * rows:
            raise StationcastError(
                f"{problem}. Keep one of each, or name the column that tells them apart: --column "
                f"{RUN}=HEADER for runs, --column station=HEADER for stations, "
                "--column member=HEADER for members."
            )
        notes.append(f"{problem}; the values that differ were left out.")
    if merged := repeats - conflicts:
        notes.append(f"{label}: merged {merged:,} repeated rows.")
    return notes
