"""Rows of point forecasts, laid out as a guidance dataset."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from stationcast._util import memmap
from stationcast.errors import StationcastError
from stationcast.physics import wind_components, wind_from_components
from stationcast.readers.tables.forecasts import COMPONENTS, MEMBER, RUN, axes_of
from stationcast.variables import OBSERVED

# Runs that share no start or lead would fill memory with a cube that is nearly all gaps.
MAX_SPARSE_VALUES = 100_000_000
MAX_GAPS_PER_ROW = 50
MAX_CONFLICT_SHARE = 0.01
GIVEN, CONTRADICTED = 1, 2


def to_cube(rows: pd.DataFrame, matches: Mapping[str, str], stations: pd.Index, label: str) -> xr.Dataset:
    """Members are averaged. Otherwise repeats merge, and contradictions become gaps.

    `matches` gives the rows' categorical ids their names in `stations`. Other rows are left out.
    """
    positions = stations.get_indexer([matches.get(name) for name in rows["station"].cat.categories])
    axes = axes_of(rows)
    names = [str(name) for name in rows if name not in (*axes, "station", MEMBER)]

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

    def dataset(cubes: dict[str, np.ndarray], notes: list[str]) -> xr.Dataset:
        dims = (*axes, "station", "cell")
        variables = {name: (dims, _stations_last(cubes.pop(name), shape)[..., None]) for name in list(cubes)}
        return xr.Dataset(variables, along | {"station": stations.to_numpy(dtype=object)}, {"notes": notes})

    if MEMBER in rows:
        return dataset(_means(placed, names, size), [])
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
    return dataset(cubes, notes)


def _means(
    placed: Callable[[], Iterator[tuple[pd.DataFrame, np.ndarray]]], names: list[str], size: int
) -> dict[str, np.ndarray]:
    """The mean of the rows at each place. The direction is that of the mean wind."""
    if circular := "wind_direction" in names or COMPONENTS[0] in names:
        names = [*(name for name in names if name not in ("wind_direction", *COMPONENTS)), *COMPONENTS]
    sums = {name: memmap.full((size,), 0, np.float32) for name in names}
    counts = {name: memmap.full((size,), 0, np.float32) for name in names}
    for part, place in placed():
        if "wind_direction" in part:  # from a table without members, such as the control run's
            wind = wind_components(part.get("wind_speed", 1), part["wind_direction"])
            own = part.reindex(columns=list(COMPONENTS)).to_numpy().T
            part = part.assign(**dict(zip(COMPONENTS, np.where(np.isnan(own), wind, own), strict=True)))
        for name, total in memmap.each(sums.items()):
            known = ~np.isnan(values := part[name].to_numpy(np.float32))
            np.add.at(total, place[known], values[known])
            np.add.at(counts[name], place[known], np.float32(1))
    with np.errstate(invalid="ignore"):
        means = {name: memmap.by_blocks(np.divide, sums.pop(name), counts.pop(name)) for name in names}
    if circular:
        means["wind_direction"] = memmap.by_blocks(
            lambda *wind: wind_from_components(*wind)[1], *map(means.pop, COMPONENTS)
        )
    return {name: means[name] for name in sorted(means, key=lambda name: name not in OBSERVED)}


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
                "--column member=HEADER for members. If they come from different weather models: a dataset "
                "takes one provider, so prepare one for each."
            )
        notes.append(f"{problem}; the values that differ were left out.")
    if merged := repeats - conflicts:
        notes.append(f"{label}: merged {merged:,} repeated rows.")
    return notes
