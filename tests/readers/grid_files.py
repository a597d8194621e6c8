"""Small grid files for tests, and a short way through the extractor."""

import pandas as pd

from stationcast.readers.grids import CellExtractor
from stationcast.readers.source import HEAD_BYTES, Source


def source(path):
    return Source(path.name, path.name, path, b"" if path.is_dir() else path.read_bytes()[:HEAD_BYTES])


def station_list(places):
    stations = pd.DataFrame(places, columns=["latitude", "longitude"])
    return stations.assign(station=[f"S{number}" for number in range(len(stations))])


def extract(grids, places, **options):
    """The guidance at `places` (latitude, longitude) from paths or open datasets."""
    extractor = CellExtractor(station_list(places), **options)
    for grid in grids:
        if hasattr(grid, "data_vars"):
            extractor.add_dataset(grid, "the dataset")
        else:
            extractor.add(source(grid))
    return extractor.finish()
