"""Gridded NWP (GRIB, NetCDF, Zarr), reduced to the cells nearest to each station."""

from stationcast.readers.grids.extractor import CellExtractor, Extract, GridReader
from stationcast.readers.grids.formats import is_grid

__all__ = ["CellExtractor", "Extract", "GridReader", "is_grid"]
