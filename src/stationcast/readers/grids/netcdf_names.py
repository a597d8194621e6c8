"""What a NetCDF variable is, from its name or its CF standard name."""

import re

import numpy as np
import xarray as xr

# Names that say their level, in lower case: those of ECMWF, cfgrib and CDO, MET Norway, WRF, DWD, wgrib2,
# THREDDS and the public Zarr archives, and our own.
_NAMES = {
    "air_temperature": "t2m 2t t2 t_2m tas air_temperature_2m temperature_2m 2m_temperature "
    "tmp_2maboveground",
    "dew_point": "d2m 2d td2 td_2m dew_point dew_point_2m dew_point_temperature_2m 2m_dewpoint_temperature "
    "dpt_2maboveground",
    "relative_humidity": "r2 2r rh2 rh2m relhum_2m hurs relative_humidity_2m rh_2maboveground",
    "specific_humidity": "sh2 2sh qv_2m qv2m huss specific_humidity_2m spfh_2maboveground",
    "mixing_ratio": "q2",
    "station_pressure": "sp ps psfc station_pressure surface_air_pressure surface_pressure pressure_surface "
    "pres_surface",
    "sea_level_pressure": "msl prmsl pmsl psl slp mslp sea_level_pressure mean_sea_level_pressure "
    "air_pressure_at_sea_level prmsl_meansealevel pressure_reduced_to_msl_msl "
    "pressure_reduced_to_mean_sea_level",
    "other_sea_level_pressure": "mslma mslet mslma_meansealevel mslet_meansealevel",
    "u": "u10 10u u10m u_10m uas x_wind_10m wind_u_10m 10m_u_component_of_wind ugrd_10maboveground",
    "v": "v10 10v v10m v_10m vas y_wind_10m wind_v_10m 10m_v_component_of_wind vgrd_10maboveground",
    "wind_speed": "si10 10si ws10 sp_10m sfcwind wind_speed_10m 10m_wind_speed wind_10maboveground",
    "wind_direction": "wdir10 10wdir dd_10m wind_direction_10m wdir_10maboveground",
    "u_100m": "u100 100u x_wind_100m wind_u_100m 100m_u_component_of_wind ugrd_100maboveground",
    "v_100m": "v100 100v y_wind_100m wind_v_100m 100m_v_component_of_wind vgrd_100maboveground",
    "wind_speed_100m": "si100 100si wind_speed_100m",
    "wind_gust": "gust fg10 10fg i10fg vmax_10m wind_gust wind_speed_of_gust gust_surface "
    "wind_speed_gust_surface",
    "cloud_cover": "tcc clct clt cloud_cover cloud_area_fraction total_cloud_cover "
    "total_cloud_cover_atmosphere",
    "elevation": "orog hgt hsurf altitude surface_altitude hgt_surface geopotential_height_surface",
    "geopotential": "z surface_geopotential geopotential_at_surface",
}
_BY_NAME = {name: quantity for quantity, names in _NAMES.items() for name in names.split()}

# Standard names, and plain names used like them. A number is the height that the variable must be at.
_BY_STANDARD_NAME: dict[str, dict[float | None, str]] = {
    "air_temperature": {2: "air_temperature"},
    "temperature": {2: "air_temperature"},
    "dew_point_temperature": {2: "dew_point"},
    "dewpoint_temperature": {2: "dew_point"},
    "relative_humidity": {2: "relative_humidity"},
    "specific_humidity": {2: "specific_humidity"},
    "humidity_mixing_ratio": {2: "mixing_ratio"},
    "wind_speed": {10: "wind_speed", 100: "wind_speed_100m"},
    "wind_from_direction": {10: "wind_direction"},
    "wind_direction": {10: "wind_direction"},
    **{name: {10: "u", 100: "u_100m"} for name in ("eastward_wind", "x_wind", "grid_eastward_wind")},
    **{name: {10: "v", 100: "v_100m"} for name in ("northward_wind", "y_wind", "grid_northward_wind")},
    "u-component_of_wind": {10: "u", 100: "u_100m"},
    "v-component_of_wind": {10: "v", 100: "v_100m"},
    "surface_air_pressure": {None: "station_pressure"},
    "air_pressure_at_sea_level": {None: "sea_level_pressure"},
    "air_pressure_at_mean_sea_level": {None: "sea_level_pressure"},
    "wind_speed_of_gust": {None: "wind_gust"},
    "surface_altitude": {None: "elevation"},
    "surface_geopotential": {None: "geopotential"},
}

_SPREAD = re.compile(r"spread|standard[ _](deviation|error)|variance|(^|[ _])(std|stdev|stddev|sd)($|[ _])")
_OVER_TIME = re.compile(r"time\w*: *(max|min|sum)")
_EXTREME = re.compile(r"max|min($|[_i])|percentile|anomal|lowest|highest")
_ALOFT = re.compile(r"isobaric|hybrid|sigma|pressure|^p?lev|model_level|tropopause|potential_vorticity", re.I)


def is_spread(name: str, variable: xr.DataArray) -> bool:
    words = (variable.attrs.get(key, "") for key in ("standard_name", "long_name", "cell_methods"))
    described = " ".join([name, *map(str, words)]).lower()
    return variable.attrs.get("GRIB_dataType") in ("es", "ses") or _SPREAD.search(described) is not None


def identify(name: str, variable: xr.DataArray) -> list[tuple[str, bool, xr.DataArray]]:
    """The quantities in `variable`: each with whether its level is stated, and its values there."""
    if any(_ALOFT.search(str(dim)) for dim in variable.dims) or _ALOFT.search(_level_type(variable)):
        return []
    name = name.lower()
    quantity = _BY_NAME.get(name)
    standard_name = str(variable.attrs.get("standard_name", "")).partition(" ")[0]
    by_height = _BY_STANDARD_NAME.get(standard_name) or _BY_STANDARD_NAME.get(
        name.removesuffix("_height_above_ground"), {}
    )
    if "wind_gust" not in (quantity, by_height.get(None)) and _is_statistic(name, variable):
        return []
    on_pressure = any(_is_pressure(level) for level in variable.coords.values())
    if quantity in ("elevation", "geopotential") and (on_pressure or variable.ndim == 0):
        return []
    if quantity:
        return [(quantity, True, variable)]
    if None in by_height:
        return [(by_height[None], False, variable)]
    if not by_height or on_pressure:
        return []

    for level in variable.coords.values():
        if _is_height(level) and level.ndim == 1:
            return [
                (by_height[height], True, variable.isel({level.dims[0]: position}))
                for position, height in enumerate(map(_nominal, level.values))
                if height in by_height
            ]
    if stated := re.search(
        r"(\d+(?:\.\d+)?) ?m(?:$|[ _]|etre|eter)", f"{name} {variable.attrs.get('long_name', '')}"
    ):
        heights = [float(stated[1])]
    else:
        heights = [float(level) for level in _own_scalars(variable) if _is_height(level)]
    if not heights:
        return (
            [] if _level_type(variable) == "surface" else [(next(iter(by_height.values())), False, variable)]
        )
    return [(by_height[height], True, variable) for height in map(_nominal, heights) if height in by_height][
        :1
    ]


def _own_scalars(variable: xr.DataArray) -> list[xr.DataArray]:
    """xarray gives every variable all the scalar coordinates of its file; the file says whose they are."""
    listed = variable.encoding.get("coordinates")
    scalars = [level for level in variable.coords.values() if level.ndim == 0]
    return [level for level in scalars if listed is None or level.name in listed.split()]


def _level_type(variable: xr.DataArray) -> str:
    return str(variable.attrs.get("GRIB_typeOfLevel", ""))


def _is_statistic(name: str, variable: xr.DataArray) -> bool:
    return bool(
        _EXTREME.search(name)
        or _OVER_TIME.search(str(variable.attrs.get("cell_methods", "")))
        or variable.attrs.get("GRIB_stepType") in ("max", "min", "accum")
    )


def _is_height(level: xr.DataArray) -> bool:
    named = "height" in f"{level.name} {level.attrs.get('standard_name', '')}".lower()
    return named and np.issubdtype(level.dtype, np.number)


def _is_pressure(level: xr.DataArray) -> bool:
    return level.ndim <= 1 and level.attrs.get("units") in ("Pa", "hPa", "millibars", "mbar")


def _nominal(metres: float) -> float:
    return 2 if 1 <= metres <= 2 else float(metres)
