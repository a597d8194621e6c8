"""Extraction at 1,000 stations from a folder of GRIB files, against cfgrib with xarray's nearest selection.

    python benchmarks/grib_extraction.py [--files 100] [--step 0.5] [--packing grid_simple]

Needs the `benchmarks` extra. The files are synthetic: one for each lead, on a global grid, with five surface
fields among fields aloft, as forecast centres publish them. Each measurement has a process of its own, and
times are CPU seconds after imports. Exits 1 if a target is missed.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

from stationcast.readers.dispatch import read_guidance

STATIONS = 1000
LEAST_SPEED_UP = 5
MOST_MEMORY_GROWTH = 1.1

# Mean and amplitude by ecCodes' short name.
SURFACE = {"2t": (285, 20), "2d": (275, 15), "sp": (97_000, 4000), "10u": (0, 9), "10v": (0, 9)}
ALOFT = [(name, level) for name in ("t", "u", "v") for level in (850, 700, 500, 300, 200)]


def write_files(folder, count, step, packing):
    rows, columns = round(180 / step) + 1, round(360 / step)
    north, east = np.meshgrid(np.linspace(0, 9, rows), np.linspace(0, 18, columns), indexing="ij")
    grid = {
        "Ni": columns,
        "Nj": rows,
        "latitudeOfFirstGridPointInDegrees": 90.0,
        "latitudeOfLastGridPointInDegrees": -90.0,
        "longitudeOfFirstGridPointInDegrees": 0.0,
        "longitudeOfLastGridPointInDegrees": 360 - step,
        "iDirectionIncrementInDegrees": step,
        "jDirectionIncrementInDegrees": step,
        "typeOfProcessedData": 1,
        "bitsPerValue": 12,
    }
    random = np.random.default_rng(0)
    messages = []
    for name, level in [*((name, None) for name in SURFACE), *ALOFT]:
        message = eccodes.codes_grib_new_from_samples(f"regular_ll_{'pl' if level else 'sfc'}_grib2")
        for key, value in {**grid, "shortName": name, **({"level": level} if level else {})}.items():
            eccodes.codes_set(message, key, value)
        mean, amplitude = SURFACE.get(name, (0, 30))
        pattern = np.sin(north + random.random()) * np.cos(east) + random.normal(0, 0.02, north.shape)
        eccodes.codes_set_values(message, (mean + amplitude * pattern).ravel())
        eccodes.codes_set(message, "packingType", packing)
        messages.append(message)
    paths = [folder / f"run_f{lead:03}.grib2" for lead in range(count)]
    for lead, path in enumerate(paths):
        with path.open("wb") as file:
            for message in messages:
                eccodes.codes_set(message, "forecastTime", lead)
                if eccodes.codes_get(message, "shortName") in SURFACE:
                    eccodes.codes_set(message, "offsetValuesBy", 0.05)
                eccodes.codes_write(message, file)
    return paths


def station_list(step):
    """Clear of the cells' borders, where nearest in degrees and nearest by great circle can differ."""
    random = np.random.default_rng(1)
    cells = np.rint(random.uniform([-60, 1], [70, 359], (STATIONS, 2)) / step)
    latitude, longitude = (step * (cells + random.uniform(-0.45, 0.45, cells.shape))).T
    return pd.DataFrame(
        {"station": np.arange(STATIONS).astype(str), "latitude": latitude, "longitude": longitude}
    )


def with_stationcast(paths, stations, cells):
    guidance = read_guidance(paths, stations, cells=cells)
    nearest = guidance.isel(forecast_reference_time=0, cell=0)
    names = "air_temperature", "dew_point", "station_pressure", "wind_speed"
    return np.stack([nearest[name].values for name in names]), guidance.nbytes


def with_cfgrib(paths, stations, _cells):
    places = {
        axis: xr.DataArray(stations[axis].to_numpy(), dims="station") for axis in ("latitude", "longitude")
    }
    # cfgrib cannot put different heights in one dataset. The three openings of a file share one index.
    levels = [{"typeOfLevel": "heightAboveGround", "level": height} for height in (2, 10)]
    levels.append({"typeOfLevel": "surface"})
    leads = []
    for path in paths:
        found = {}
        for level in levels:
            with xr.open_dataset(path, engine="cfgrib", filter_by_keys=level, decode_timedelta=True) as grid:
                found |= {name: field.values for name, field in grid.sel(places, method="nearest").items()}
        speed = np.hypot(found["u10"], found["v10"])
        leads.append([found["t2m"] - 273.15, found["d2m"] - 273.15, found["sp"] / 100, speed])
    return np.stack(leads, axis=1), 0


def _measure(read, paths, stations, cells):
    xr.backends.list_engines()  # imports cfgrib
    start = time.process_time()
    values, result_bytes = read(paths, stations, cells)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return values, seconds, peak / 1e6, result_bytes / 1e6


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=100, help="memory is also measured at a tenth of them")
    parser.add_argument("--step", type=float, default=0.5, help="of the grid, in degrees")
    parser.add_argument("--packing", default="grid_simple", help="ecCodes' packingType, such as grid_ccsds")
    options = parser.parse_args()
    stations = station_list(options.step)
    with tempfile.TemporaryDirectory() as folder:
        paths = apart(write_files, Path(folder), options.files, options.step, options.packing)
        _, _, small_peak, small_result = apart(
            _measure, with_stationcast, paths[: len(paths) // 10], stations, 10
        )
        ours, our_seconds, peak, result = apart(_measure, with_stationcast, paths, stations, 10)
        theirs, their_seconds, _, _ = apart(_measure, with_cfgrib, paths, stations, 1)

    difference, speed_up = np.abs(ours - theirs).max(), their_seconds / our_seconds
    print(f"{len(paths)} files, {options.step}°, {options.packing}, {STATIONS} stations")
    print(f"stationcast, 10 cells a station: {our_seconds:.2f} s")
    print(f"cfgrib and xarray, 1 cell:       {their_seconds:.2f} s ({speed_up:.1f} times as long)")
    print(f"largest difference:              {difference:.1e}")
    print(
        f"peak memory, {len(paths) // 10} files: {small_peak:.0f} MB, with a result of {small_result:.0f} MB"
    )
    print(f"peak memory, {len(paths)} files: {peak:.0f} MB, with a result of {result:.0f} MB")
    met = speed_up >= LEAST_SPEED_UP and difference < 1e-3 and peak <= MOST_MEMORY_GROWTH * small_peak
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
