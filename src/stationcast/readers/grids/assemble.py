"""Lays the extracted fields out as a guidance dataset."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import xarray as xr

from stationcast._util import memmap
from stationcast.readers.grids.cells import Cells
from stationcast.readers.grids.derive import VARIABLES, our_variables
from stationcast.readers.grids.fields import ENSEMBLE_MEAN
from stationcast.readers.grids.spool import Entry, Spool
from stationcast.variables import TARGETS

_HOUR = timedelta(hours=1)

Moment = tuple[datetime | None, datetime]  # run and valid time
Slot = tuple[datetime, int] | tuple[datetime]  # run and lead, or valid time


def assemble(entries: list[Entry], spool: Spool, stations: np.ndarray, spread: set[Moment]) -> xr.Dataset:
    """With nothing but `spread`, its times are laid out empty."""
    notes: list[str] = []
    by_moment: dict[Moment, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.quantity != "elevation" and entry.time is not None:
            by_moment[entry.run, entry.time].append(entry)
    slots = _slots(by_moment or spread, notes)
    by_slot: dict[Slot, list[Entry]] = defaultdict(list)
    for moment, slot in slots.items():
        by_slot[slot] += by_moment.get(moment, [])

    axes = [sorted(set(labels)) for labels in zip(*by_slot, strict=True)]
    positions = [{label: position for position, label in enumerate(axis)} for axis in axes]
    use = Counter(entry.cells for group in by_slot.values() for entry in group)
    width = max((cells.index.shape[1] for cells in use), default=1)
    shape = (*map(len, axes), len(stations), width)
    arrays: dict[str, np.ndarray] = defaultdict(lambda: memmap.full(shape, np.nan, np.float32))
    has_values = np.zeros(len(stations), dtype=bool)
    conflicts = 0
    for slot, group in memmap.each(by_slot.items()):
        where = tuple(position[label] for position, label in zip(positions, slot, strict=True))
        for layer in _layers(group):
            cells = layer[0].cells
            variables, differing = _read_layer(layer, spool)
            conflicts += differing
            for name, values in variables.items():
                _overlay(arrays[name][where], cells, values)
                has_values[cells.stations] |= np.isfinite(values[:, 0])

    if conflicts:
        notes.append(f"{conflicts} fields came twice with different values; the first of each was kept.")
    notes += _coverage_notes(entries, use, stations, has_values)
    dims = ("forecast_reference_time", "lead_hours") if len(axes) == 2 else ("time",)
    labels = [np.array(axes[0], dtype="datetime64[ns]"), *map(np.array, axes[1:])]
    names = [name for name in VARIABLES if name in arrays] or TARGETS
    return xr.Dataset(
        {name: ((*dims, "station", "cell"), arrays[name]) for name in names},
        coords={
            **dict(zip(dims, labels, strict=True)),
            "station": stations,
            **_cell_coordinates(entries, spool, use, shape[-2:]),
        },
        attrs={"notes": notes},
    )


def _slots(moments: Iterable[Moment], notes: list[str]) -> dict[Moment, Slot]:
    runs = {run for run, _ in moments if run is not None}
    if not runs:
        return {(run, time): (time,) for run, time in moments}
    # An analysis at the start of a run is its lead 0. Any other would pass for a forecast.
    slots: dict[Moment, Slot] = {
        (run, time): (run or time, (time - (run or time)) // _HOUR)
        for run, time in moments
        if (run or time) in runs
    }
    if dropped := sum(moment not in slots for moment in moments):
        notes.append(
            f"{dropped} times of analyses, or of grids that name no run, were left out: "
            "they cannot be mixed with forecast runs."
        )
    return slots


def _layers(group: list[Entry]) -> list[list[Entry]]:
    """Fields that belong together, the most wanted last: the finest grid, and a centre's own mean."""
    layers: dict[tuple[str, bool], list[Entry]] = defaultdict(list)
    for entry in group:
        if entry.cells.stations.size:
            layers[entry.cells.identity, entry.member == ENSEMBLE_MEAN].append(entry)
    return [
        layers[key] for key in sorted(layers, key=lambda key: (-round(layers[key][0].cells.size, 1), key))
    ]


def _read_layer(layer: list[Entry], spool: Spool) -> tuple[dict[str, np.ndarray], int]:
    """Our variables, and how many fields were repeated with other values."""
    members: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    conflicts = 0
    for entry in layer:
        values = spool.get(entry)
        first = members[entry.member].setdefault(entry.quantity, values)
        if first is not values:
            conflicts += bool((np.abs(first - values) > 0.05).any())
            members[entry.member][entry.quantity] = np.where(np.isnan(first), values, first)
    along_grid = {entry.quantity: entry.cells.turn for entry in layer if entry.along_grid}
    turn = along_grid["u"] if {"u", "v"} <= along_grid.keys() else None
    return our_variables(list(members.values()), turn), conflicts


def _overlay(target: np.ndarray, cells: Cells, values: np.ndarray) -> None:
    place = cells.stations, slice(values.shape[1])
    target[place] = np.where(np.isnan(values), target[place], values)


def _cell_coordinates(
    entries: list[Entry], spool: Spool, use: Counter[Cells], shape: tuple[int, ...]
) -> dict[str, tuple[tuple[str, str], np.ndarray]]:
    """Of the grid that gives each station most of its fields."""
    heights = {entry.cells.identity: entry for entry in entries if entry.quantity == "elevation"}
    columns = {name: np.full(shape, np.nan) for name in ("latitude", "longitude", "distance", "elevation")}
    for cells in sorted(use, key=lambda cells: (use[cells], -cells.size, cells.identity)):
        height = spool.get(heights[cells.identity]) if cells.identity in heights else np.nan
        for name, column in columns.items():
            column[cells.stations] = np.nan
            column[cells.stations, : cells.index.shape[1]] = (
                height if name == "elevation" else getattr(cells, name)
            )
    return {
        f"cell_{name}": (("station", "cell"), column)
        for name, column in columns.items()
        if np.isfinite(column).any()
    }


def _coverage_notes(
    entries: list[Entry], use: Counter[Cells], stations: np.ndarray, has_values: np.ndarray
) -> list[str]:
    notes = []
    grids_at = np.zeros(len(stations), dtype=int)
    for cells in {cells.identity: cells for cells in use}.values():
        grids_at[cells.stations] += 1
    if shared := int((grids_at > 1).sum()):
        notes.append(f"{shared} of the stations lie in more than one grid; the finest at each time was used.")
    notes += [
        f"The cell nearest to station {station} has no values: the model masks it."
        for station in stations[(grids_at > 0) & ~has_values]
    ]
    quantities = {entry.quantity for entry in entries}
    if len(quantities & {"u", "v"}) == 1 and "wind_speed" not in quantities:
        notes.append("The grids hold only one of the two components of the 10 m wind, so there is no wind.")
    return notes
