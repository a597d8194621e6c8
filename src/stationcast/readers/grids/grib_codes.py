"""What a GRIB field is, from the numbers in the WMO code tables.

Short names will not do: they differ between centres and between releases of ecCodes.
"""

from typing import Any, NamedTuple

import eccodes


class Parameter(NamedTuple):
    quantity: str
    unit: str


# By kind and level. A level is "ground", "sea", "column", or the metres above ground.
_AT_LEVEL: dict[tuple[str, str | float], Parameter] = {
    ("temperature", 2): Parameter("air_temperature", "K"),
    ("dew point", 2): Parameter("dew_point", "K"),
    ("relative humidity", 2): Parameter("relative_humidity", "%"),
    ("specific humidity", 2): Parameter("specific_humidity", "kg/kg"),
    ("mixing ratio", 2): Parameter("mixing_ratio", "kg/kg"),
    ("pressure", "ground"): Parameter("station_pressure", "Pa"),
    ("pressure", "sea"): Parameter("sea_level_pressure", "Pa"),
    ("reduced pressure", "sea"): Parameter("sea_level_pressure", "Pa"),
    ("reduced pressure", "ground"): Parameter("sea_level_pressure", "Pa"),
    ("other reduced pressure", "sea"): Parameter("other_sea_level_pressure", "Pa"),
    ("direction", 10): Parameter("wind_direction", "degree"),
    ("speed", 10): Parameter("wind_speed", "m/s"),
    ("u", 10): Parameter("u", "m/s"),
    ("v", 10): Parameter("v", "m/s"),
    ("speed", 100): Parameter("wind_speed_100m", "m/s"),
    ("u", 100): Parameter("u_100m", "m/s"),
    ("v", 100): Parameter("v_100m", "m/s"),
    ("gust", 10): Parameter("wind_gust", "m/s"),
    ("gust", "ground"): Parameter("wind_gust", "m/s"),
    ("cloud", "ground"): Parameter("cloud_cover", "%"),
    ("cloud", "column"): Parameter("cloud_cover", "%"),
    ("cloud fraction", "ground"): Parameter("cloud_cover", "fraction"),
    ("geopotential", "ground"): Parameter("geopotential", "m2/s2"),
    ("height", "ground"): Parameter("elevation", "m"),
}

# GRIB 2 code table 4.2: discipline, category and number.
_KINDS_2 = {
    (0, 0, 0): "temperature",
    (0, 0, 6): "dew point",
    (0, 1, 0): "specific humidity",
    (0, 1, 1): "relative humidity",
    (0, 1, 2): "mixing ratio",
    (0, 2, 0): "direction",
    (0, 2, 1): "speed",
    (0, 2, 2): "u",
    (0, 2, 3): "v",
    (0, 2, 22): "gust",
    (0, 3, 0): "pressure",
    (0, 3, 1): "reduced pressure",
    (0, 3, 4): "geopotential",
    (0, 3, 5): "height",
    (0, 3, 6): "height",
    (0, 6, 1): "cloud",
    (2, 0, 7): "height",
}
_NCEP, _ECMWF = 7, 98
_LOCAL_KINDS_2 = {
    (_NCEP, 0, 3, 192): "other reduced pressure",  # MSLET
    (_NCEP, 0, 3, 198): "other reduced pressure",  # MSLMA, in HRRR and RAP
    (59, 0, 3, 198): "other reduced pressure",  # the same from NOAA's research laboratory
    (_ECMWF, 0, 6, 192): "cloud fraction",
}
_PARAMETERS_2 = {code[-2:] for code in (*_KINDS_2, *_LOCAL_KINDS_2)}
_LEVELS_2 = {1: "ground", 10: "column", 101: "sea", 200: "column"}  # code table 4.5

# GRIB 1 code table 2, whose numbers HARMONIE's table 253 shares.
_HARMONIE_TABLE = 253
_WMO_TABLES = (0, 1, 2, 3, _HARMONIE_TABLE)
_KINDS_1 = {
    1: "pressure",
    2: "reduced pressure",
    6: "geopotential",
    7: "height",
    8: "height",
    11: "temperature",
    17: "dew point",
    31: "direction",
    32: "speed",
    33: "u",
    34: "v",
    51: "specific humidity",
    52: "relative humidity",
    53: "mixing ratio",
    71: "cloud",
}
_LEVELS_1 = {1: "ground", 102: "sea", 200: "column"}  # code table 3

# ECMWF's GRIB 1 codes every one of these at the surface, and puts the height in the parameter.
_ECMWF_PARAMETERS: dict[int, tuple[str, str | float]] = {
    49: ("gust", 10),
    129: ("geopotential", "ground"),
    134: ("pressure", "ground"),
    151: ("pressure", "sea"),
    164: ("cloud fraction", "ground"),
    165: ("u", 10),
    166: ("v", 10),
    167: ("temperature", 2),
    168: ("dew point", 2),
    207: ("speed", 10),
    228029: ("gust", 10),
    228246: ("u", 100),
    228247: ("v", 100),
    228249: ("speed", 100),
}

# Code table 4.0: one run, a member, a product of all members, a reforecast member.
_INSTANT_TEMPLATES = (0, 1, 2, 60)
_INTERVAL_TEMPLATES = (8, 11, 12, 61)
_ERROR_PROCESSES = (6, 7)  # code table 4.3: the error of a forecast or of an analysis


def key(message: int, name: str, kind: type = int) -> Any:
    """The value of a key, or None if the message has no such key."""
    return eccodes.codes_get(message, name, kind) if eccodes.codes_is_defined(message, name) else None


def may_be_wanted(product: bytes) -> bool:
    """A first look at a GRIB 2 product definition section, to pass over most fields without decoding."""
    template, parameter = int.from_bytes(product[7:9]), tuple(product[9:11])
    if template not in _INSTANT_TEMPLATES + _INTERVAL_TEMPLATES or parameter not in _PARAMETERS_2:
        return False
    return product[22] in (*_LEVELS_2, 102, 103)


def identify(message: int) -> Parameter | None:
    """The field's quantity, if it is one we use. Only a gust may be a statistic over time."""
    kind, level, instant = _edition_2(message) if key(message, "edition") == 2 else _edition_1(message)
    if kind is None or level is None or not (instant or kind == "gust"):
        return None
    return _AT_LEVEL.get((kind, level))


def _edition_2(message: int) -> tuple[str | None, str | float | None, bool]:
    code = key(message, "discipline"), key(message, "parameterCategory"), key(message, "parameterNumber")
    kind = _KINDS_2.get(code) or _LOCAL_KINDS_2.get((key(message, "centre"), *code))
    template = key(message, "productDefinitionTemplateNumber")
    if kind is None or key(message, "typeOfGeneratingProcess") in _ERROR_PROCESSES:
        return None, None, False
    surface = key(message, "typeOfFirstFixedSurface")
    level: str | float | None = _LEVELS_2.get(surface)
    if surface in (102, 103):
        scale = key(message, "scaleFactorOfFirstFixedSurface")
        metres = key(message, "scaledValueOfFirstFixedSurface") / 10 ** (scale if abs(scale) < 10 else 0)
        level = _height(metres, above_sea=surface == 102)
    return kind, level, template in _INSTANT_TEMPLATES


def _edition_1(message: int) -> tuple[str | None, str | float | None, bool]:
    instant = key(message, "timeRangeIndicator") in (0, 1, 10)  # code table 5
    surface, table = key(message, "indicatorOfTypeOfLevel"), key(message, "table2Version")
    if table not in _WMO_TABLES:
        known = _ECMWF_PARAMETERS.get(key(message, "paramId")) if surface in (1, 102, 105) else None
        return (*known, instant) if known else (None, None, False)
    kind = _KINDS_1.get(key(message, "indicatorOfParameter"))
    level: str | float | None = _LEVELS_1.get(surface)
    if surface in (103, 105):
        level = _height(key(message, "level"), above_sea=surface == 103)
    if kind == "cloud" and (table == _HARMONIE_TABLE or surface == 105):
        kind = "cloud fraction"  # HIRLAM and HARMONIE depart from the table's per cent
    return kind, level, instant


def _height(metres: float, above_sea: bool) -> str | float | None:
    if metres == 0:
        return "sea" if above_sea else "ground"
    if above_sea:
        return None
    return 2 if 1 <= metres <= 2 else metres  # the Met Office's screen is at 1.5 m
