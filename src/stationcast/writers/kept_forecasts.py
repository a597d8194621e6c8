"""A backtest's forecasts as NetCDF, written batch by batch."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from stationcast.variables import UNITS, quantile_name
from stationcast.verification.cases import Scope

LONGEST_NAME = 120


def file_names(labels: Iterable[str]) -> dict[str, str]:
    """A name for each label that any file system takes, distinct even where letter case is ignored."""
    names: dict[str, str] = {}
    for label in labels:
        name = stem = re.sub(r"[^A-Za-z0-9+=.-]+", "_", label).strip("_.")[:LONGEST_NAME]
        taken, number = {other.lower() for other in names.values()}, 1
        while f"{name}.nc".lower() in taken:
            number += 1
            name = f"{stem}_{number}"
        names[label] = f"{name}.nc"
    return names


class ForecastFile:
    def __init__(self, path: Path, scope: Scope, levels: Sequence[float]) -> None:
        import netCDF4

        self._scope, self._levels, self._written = scope, levels, 0
        self._file = file = netCDF4.Dataset(path, "w")
        sites = scope.sites
        for name, values in (
            ("issue_time", scope.issues),
            ("lead_hours", scope.leads),
            ("station", sites.ids),
        ):
            file.createDimension(name, len(values))
        file.createVariable("station", str, "station")[:] = np.array(sites.ids, dtype=object)
        since = "hours since 1970-01-01 00:00:00"
        for name, axis, values, attributes in (
            (
                "issue_time",
                "issue_time",
                scope.issues,
                {"units": since, "standard_name": "forecast_reference_time"},
            ),
            ("lead_hours", "lead_hours", scope.leads, {"long_name": "hours after the issue time"}),
            ("latitude", "station", sites.latitude, {"units": "degrees_north"}),
            ("longitude", "station", sites.longitude, {"units": "degrees_east"}),
        ):
            variable = file.createVariable(name, values.dtype, axis)
            variable.setncatts(attributes)
            variable[:] = values

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, point: np.ndarray, quantiles: np.ndarray | None) -> None:
        rows = slice(self._written, self._written + len(point))
        for position, variable in enumerate(self._scope.variables):
            self._put(variable, variable, rows, point[..., position])
            if quantiles is not None:
                for index, level in enumerate(self._levels):
                    self._put(quantile_name(variable, level), variable, rows, quantiles[..., position, index])
        self._written = rows.stop

    def _put(self, name: str, variable: str, rows: slice, values: np.ndarray) -> None:
        if name not in self._file.variables:
            created = self._file.createVariable(name, "f4", ("issue_time", "lead_hours", "station"))
            created.setncatts({"units": UNITS[variable], "coordinates": "latitude longitude"})
        self._file[name][rows] = values
