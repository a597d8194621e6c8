"""Measurements in our units: which unit applies, missing codes, and whether the result is credible."""

import re

import numpy as np

from stationcast.physics import wind_from_components
from stationcast.readers.tables.headers import NWP_PREFIX, Column
from stationcast.readers.tables.numbers import read_numbers
from stationcast.readers.tables.table import Table
from stationcast.readers.units import QUANTITIES, Conversion, find_conversion, to_our_units, usual_units
from stationcast.variables import LIMITS

_NEVER_VALUES = (
    -999,
    -999.9,
    -999.99,
    -9999,
    -9999.9,
    -9999.99,
    -99999,
    -999999,
    -6999,
    -7999,
    -32767,
    -32768,
)
_NEVER_WEATHER = (-99, -99.9, -99.99)
_CODES_IF_IMPOSSIBLE = (999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 32767, 99999, 99999.9, 999999)
_POSSIBLE = LIMITS | {
    "altimeter_setting": (860, 1090),
    "elevation": (-500, 8900),
    "model_elevation": (-500, 8900),
    "lead_hours": (0, np.inf),
}
# Where the median of a column lies, anywhere on Earth.
_CREDIBLE = {
    "air_temperature": (-85, 48),
    "dew_point": (-90, 33),
    "station_pressure": (400, 1090),
    "sea_level_pressure": (900, 1090),
    "altimeter_setting": (900, 1090),
    "relative_humidity": (1.05, 110),
    "wind_speed": (0, 45),
}
_OURS = Conversion(1)


def read_variable(table: Table, role: str, *, guidance: bool = False) -> np.ndarray | None:
    """A variable in our unit, or None if the table lacks it. It may be spread over a column per unit."""
    claims = table.best(role)
    if not claims:
        return None
    values = _read_column(table, claims[0], role, guidance)
    for column in claims[1:]:
        more = _read_column(table, column, role, guidance)
        # One sensor in two units differs by rounding alone.
        same_unit = find_conversion(column.unit, role) == find_conversion(claims[0].unit, role)
        if (np.abs(values - more) > (0 if same_unit else 1)).any():
            raise table.rivals(role, claims)
        values = np.where(np.isnan(values), more, values)
    return values


def read_weather(table: Table, roles: tuple[str, ...], *, guidance: bool = False) -> dict[str, np.ndarray]:
    """Those of `roles` that the table has, with speed and direction from wind components if need be."""
    found = {role: read_variable(table, role, guidance=guidance) for role in roles}
    weather = {role: values for role, values in found.items() if values is not None}
    eastward = read_variable(table, "eastward_wind", guidance=guidance)
    northward = read_variable(table, "northward_wind", guidance=guidance)
    if eastward is not None and northward is not None:
        speed, direction = wind_from_components(eastward, northward)
        weather = {"wind_speed": speed, "wind_direction": direction} | weather
    return {role: weather[role] for role in roles if role in weather}


def read_predictor(table: Table, column: Column) -> np.ndarray:
    """A column that is none of our variables, as it stands."""
    values, _ = read_numbers(table, column)
    values[_is_code(values, _NEVER_VALUES)] = np.nan
    return values


def _is_code(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    return np.isin(values.astype(np.float32), np.array(codes, dtype=np.float32))


def _read_column(table: Table, column: Column, role: str, guidance: bool) -> np.ndarray:
    values, stated = read_numbers(table, column)
    present = np.isfinite(values).sum()
    values[_is_code(values, _NEVER_VALUES)] = np.nan
    plain = np.isfinite(values)
    for rows in stated.values():
        plain &= ~rows
    if plain.any():
        sample = values[plain][:: max(1, plain.sum() // 100_000)]
        sample = sample[~_is_code(sample, _CODES_IF_IMPOSSIBLE + _NEVER_WEATHER)]
        # A calm or a zero may lack the unit that the other cells have.
        own = column.unit or (next(iter(stated)) if len(stated) == 1 and not sample.any() else "")
        stated[""] = plain
        fallback = _choose_unit(table, column, role, own, sample, guidance)
    for unit, rows in stated.items():
        unit = unit or fallback
        raw = values[rows]
        converted = to_our_units(raw, unit, role)
        low, high = _POSSIBLE.get(role, (-360, 360))
        coded = _is_code(raw, _CODES_IF_IMPOSSIBLE) & ((converted < low) | (converted > high))
        if QUANTITIES[role] != "length" and role != "longitude" and not re.match("0|1/|tenth", unit):
            coded |= _is_code(raw, _NEVER_WEATHER)
        converted[coded] = np.nan
        values[rows] = converted
    if codes := present - np.isfinite(values).sum():
        table.notes.append(
            f"{table.label}: {codes:,} codes such as -9999 under '{column.header}' are missing values."
        )
    return values


def _choose_unit(
    table: Table, column: Column, role: str, own: str, sample: np.ndarray, guidance: bool
) -> str:
    """The file's own unit, else the user's, else ours: the first of them that gives credible values."""
    ours = usual_units(role)[0]
    option = NWP_PREFIX + role if guidance else role
    given = table.options.units.get(option)
    cure = f"Give its unit with --unit {option}=UNIT ({', '.join(usual_units(role))})."
    if own and not find_conversion(own, role) and not given:
        raise table.error(f"'{own}', the unit of '{column.header}', is not a known unit of {role}. {cure}")
    if find_conversion(own, role) and not _suspect_unit(sample, own, role):
        return own
    if given and find_conversion(given, role) == _OURS:
        return given  # the user insists
    unit = given or own or ours
    if not given and not own:
        shared = table.options.units.get(role) if guidance else None
        if shared and not _suspect_unit(sample, shared, role):
            if find_conversion(shared, role) != _OURS and not _suspect_unit(sample, ours, role):
                raise table.error(
                    f"'{column.header}' may be in {shared}, like the observations, or in {ours}. {cure}"
                )
            return shared
        if column.header != role and role in _CREDIBLE and role != "relative_humidity":
            if any(re.fullmatch(r"(?i)\W*(deg\w*\W*)?(f|mph|inhg)", other.unit) for other in table.columns):
                raise table.error(
                    f"'{column.header}' states no unit, and other columns are not metric. {cure}"
                )
            table.notes.append(f"{table.label}: '{column.header}' states no unit and was read as {ours}.")
    if likely := _suspect_unit(sample, unit, role):
        raise table.error(
            f"the values under '{column.header}' (around {np.median(sample):g}) are not credible as {role} "
            f"in {unit}. Give their unit, as in --unit {option}={likely}."
        )
    return unit


def _suspect_unit(sample: np.ndarray, unit: str, role: str) -> str | None:
    """A unit that explains values which are not credible in `unit`. A broken sensor has none."""
    if role not in _CREDIBLE or not len(sample) or _is_credible(to_our_units(sample, unit, role), role):
        return None
    if not np.median(sample) and find_conversion(unit, role) == _OURS:
        return None
    others = [*usual_units(role), f"0.1{usual_units(role)[0]}"]
    return next((other for other in others if _is_credible(to_our_units(sample, other, role), role)), None)


def _is_credible(values: np.ndarray, role: str) -> bool:
    low, high = _CREDIBLE[role]
    median, top = np.quantile(values, [0.5, 0.95], method="lower")
    # A cool climate in °F has a median that a desert could have in °C, but not its warm days.
    too_hot = role == "air_temperature" and median > 32 and top > 55
    return bool(low <= median <= high) and not too_hot
