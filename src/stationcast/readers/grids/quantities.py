"""What is read from grids: each variable, what variables are derived from, and some extra predictors."""

from typing import NamedTuple

from stationcast.variables import VARIABLES

Code = tuple[int, int, int]  # discipline, category and number in GRIB 2 code table 4.2
Level = float | str  # metres above the ground (negative below it), "ground", "sea" or "column"


class Quantity(NamedTuple):
    units_like: str  # the variable whose units and limits it shares
    level: Level
    grib_code: Code | None
    grib_unit: str
    cf_names: str  # standard names, and plain names used like them: the level must be checked
    netcdf_names: str  # in lower case; each implies the level


_U_NAMES = "eastward_wind x_wind grid_eastward_wind u-component_of_wind"
_V_NAMES = "northward_wind y_wind grid_northward_wind v-component_of_wind"

_EXTRA_PREDICTORS = {
    "wind_speed_100m": Quantity(
        "wind_speed", 100, (0, 2, 1), "m/s", "wind_speed", "si100 100si wind_speed_100m"
    ),
    "wind_gust": Quantity(
        "wind_speed",
        "ground",
        (0, 2, 22),
        "m/s",
        "wind_speed_of_gust",
        "gust fg10 10fg i10fg vmax_10m wind_gust wind_speed_of_gust gust_surface wind_speed_gust_surface",
    ),
    "cloud_cover": Quantity(
        "relative_humidity",
        "column",
        (0, 6, 1),
        "%",
        "",
        "tcc clct clt cloud_cover cloud_area_fraction total_cloud_cover total_cloud_cover_atmosphere",
    ),
}
_INGREDIENTS = {
    "specific_humidity": Quantity(
        "specific_humidity",
        2,
        (0, 1, 0),
        "kg/kg",
        "specific_humidity",
        "sh2 2sh qv_2m qv2m huss specific_humidity_2m spfh_2maboveground",
    ),
    "mixing_ratio": Quantity("specific_humidity", 2, (0, 1, 2), "kg/kg", "humidity_mixing_ratio", "q2"),
    # A centre's own reduction, used for want of the usual one.
    "other_sea_level_pressure": Quantity(
        "sea_level_pressure", "sea", None, "Pa", "", "mslma mslet mslma_meansealevel mslet_meansealevel"
    ),
    "u": Quantity(
        "eastward_wind",
        10,
        (0, 2, 2),
        "m/s",
        _U_NAMES,
        "u10 10u u10m u_10m uas x_wind_10m wind_u_10m 10m_u_component_of_wind ugrd_10maboveground",
    ),
    "v": Quantity(
        "northward_wind",
        10,
        (0, 2, 3),
        "m/s",
        _V_NAMES,
        "v10 10v v10m v_10m vas y_wind_10m wind_v_10m 10m_v_component_of_wind vgrd_10maboveground",
    ),
    "u_100m": Quantity(
        "eastward_wind",
        100,
        (0, 2, 2),
        "m/s",
        _U_NAMES,
        "u100 100u x_wind_100m wind_u_100m 100m_u_component_of_wind ugrd_100maboveground",
    ),
    "v_100m": Quantity(
        "northward_wind",
        100,
        (0, 2, 3),
        "m/s",
        _V_NAMES,
        "v100 100v y_wind_100m wind_v_100m 100m_v_component_of_wind vgrd_100maboveground",
    ),
    "elevation": Quantity(
        "elevation",
        "ground",
        (0, 3, 5),
        "m",
        "surface_altitude",
        "orog hgt hsurf altitude surface_altitude hgt_surface geopotential_height_surface",
    ),
    "geopotential": Quantity(
        "elevation",
        "ground",
        (0, 3, 4),
        "m2/s2",
        "surface_geopotential",
        "z surface_geopotential geopotential_at_surface",
    ),
}
_GRIB_UNITS = {"temperature": "K", "pressure": "Pa"}  # where they are not ours

QUANTITIES = {
    **_INGREDIENTS,
    **_EXTRA_PREDICTORS,
    **{
        name: Quantity(
            name,
            variable.level,
            variable.grib_code,
            _GRIB_UNITS.get(variable.quantity, variable.unit),
            f"{variable.cf_name} {name}",
            variable.netcdf_names,
        )
        for name, variable in VARIABLES.items()
    },
}
GUIDANCE_FIELDS = tuple({**VARIABLES, **_EXTRA_PREDICTORS})


def nominal_height(metres: float) -> float:
    """Screen height counts as 2 m, though the Met Office's is 1.5 m."""
    return 2 if 1 <= metres <= 2 else float(metres)
