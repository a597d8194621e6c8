"""Going through the inputs of one option, and handing each to the reader that it needs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import xarray as xr

from stationcast.errors import StationcastError
from stationcast.progress import track
from stationcast.readers import archives, grids
from stationcast.readers.source import Reading, ReadOptions, Source
from stationcast.readers.tables.headers import NWP_PREFIX, check_roles
from stationcast.readers.tables.loading import load_tables, table_of_frame
from stationcast.readers.tables.table import Table
from stationcast.readers.tables.zones import find_zone
from stationcast.readers.units import QUANTITIES, to_our_units
from stationcast.readers.unpack import Unpacker

Input: TypeAlias = str | os.PathLike[str] | pd.DataFrame | xr.Dataset
Inputs: TypeAlias = Input | Sequence[Input]
Skip = Callable[[Path], bool]
Grid: TypeAlias = Source | xr.Dataset
# What one file holds: a grid, an archive's reading, or the tables on its sheets.
Content: TypeAlias = Grid | Reading | list[Table]


def listed(inputs: Inputs) -> list[Input]:
    return [inputs] if isinstance(inputs, str | os.PathLike | pd.DataFrame | xr.Dataset) else list(inputs)


def name_of(inputs: Inputs) -> str:
    """How messages name some inputs."""
    names = [
        str(item) if isinstance(item, str | os.PathLike) else f"The {type(item).__name__}"
        for item in listed(inputs)
    ]
    return _some(names) if names else "The input"


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def check_options(options: ReadOptions) -> None:
    check_roles("--column", options.columns)
    check_roles("--unit", options.units, tuple(QUANTITIES))
    for name, unit in options.units.items():
        try:
            to_our_units([], unit, name.removeprefix(NWP_PREFIX))
        except StationcastError as error:
            raise StationcastError(f"--unit {name}={unit}: {error}") from None
    if options.time_zone and not find_zone(options.time_zone):
        raise StationcastError(
            f"--time-zone {options.time_zone} is unknown or ambiguous. Give a name such as Europe/Vienna "
            "or, for a clock that ignores daylight saving, an offset such as UTC+01:00."
        )


def gather(
    inputs: Inputs,
    options: ReadOptions,
    take: Callable[[str, Content], None],
    skip: Skip | None = None,
    *,
    guidance: bool = False,
) -> list[str] | None:
    """Call `take` with each file's label and content. Returns notes, or None if `skip` left nothing."""
    check_options(options)
    columns = {role: header for role, header in options.columns.items() if not role.startswith(NWP_PREFIX)}
    if guidance:
        own = {
            role.removeprefix(NWP_PREFIX): header
            for role, header in options.columns.items()
            if role not in columns
        }
        columns = {role: header for role, header in columns.items() if header not in own.values()} | own
    options = replace(options, columns=columns)
    taken = []

    def read(source: Source) -> None:
        if grids.is_grid(source):
            take(source.label, source)
        elif reader := archives.find_reader(source):
            take(source.label, reader(source, options))
        else:
            take(source.label, load_tables(source, options))
        taken.append(source.label)

    unpacker = Unpacker(read, options.skip_bad_files)
    paths: dict[Path, Path] = {}
    in_memory = False
    for item in listed(inputs):
        if isinstance(item, pd.DataFrame):
            take("The DataFrame", [table_of_frame(item, "The DataFrame", "", options)])
        elif isinstance(item, xr.Dataset):
            take("The Dataset", item)
        else:
            paths |= {path.resolve(): path for path in unpacker.find(item)}
            continue
        in_memory = True
    fresh = [path for path in paths.values() if not (skip and skip(path))]
    if paths and not fresh and not in_memory:
        return None
    for path in track(fresh, "Reading files", len(fresh)):
        try:
            unpacker.visit(path)
        except StationcastError as error:
            if len(fresh) == 1 and not taken:
                raise
            raise StationcastError(f"{error} To go on without this file, add --skip-bad-files.") from error
    if unpacker.failures and not taken and not in_memory and len(fresh) == len(paths):
        raise StationcastError(f"No file could be read. {unpacker.failures[0]}")
    notes = [f"Skipped a bad file. {failure}" for failure in unpacker.failures]
    if unpacker.not_data:
        notes.append(f"Passed over files that by their names hold no data: {_some(unpacker.not_data)}.")
    return notes


def condense(notes: Iterable[str]) -> list[str]:
    """One note in place of those that say the same of many files."""
    files = defaultdict(list)
    for note in dict.fromkeys(notes):
        label, _, remark = note.partition(": ")
        files[remark if remark and not note.startswith("Skipped") else (note,)].append(label)
    return [
        remark[0] if isinstance(remark, tuple) else f"{_some(labels)}: {remark}"
        for remark, labels in files.items()
    ]
