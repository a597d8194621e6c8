"""Telling the grid formats apart by their first bytes."""

import re
from pathlib import Path

from stationcast.readers.source import Source

CLASSIC_NETCDF = (b"CDF\x01", b"CDF\x02")
_NETCDF = (*CLASSIC_NETCDF, b"CDF\x05", b"\x89HDF\r\n\x1a\n")
# The eighth byte is the edition. A bulletin heading or a record length may come before the message.
_GRIB = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)


def is_grib(source: Source) -> bool:
    return not source.head.startswith(_NETCDF) and _GRIB.search(source.head, 0, 1024) is not None


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zmetadata"))


def is_grid(source: Source) -> bool:
    """Whether `source` is GRIB, NetCDF or a Zarr store."""
    return source.head.startswith(_NETCDF) or is_grib(source) or is_zarr(source.path)
