"""Screening for a live forecast: it starts from what the model learnt, and its alarms become warnings."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stationcast._util.clock import describe
from stationcast.issuing.notices import Notice, names
from stationcast.models.trained import TrainedModel
from stationcast.replay.replay import Replay
from stationcast.replay.screening.alarms import OPEN, RUN_BEFORE, STATION_LIST, Alarm, Finding
from stationcast.replay.screening.normals import Normals
from stationcast.variables import VARIABLES

YEAR = 24 * 365  # the age given to a mean that knows no seasons
WEATHER_SCALES = 5  # weather varies about so many times as much as the NWP's errors
RECOVERING_HOURS = 6  # after it is trusted again, a sensor still has few reports to forecast from


def screened(replay: Replay, trained: TrainedModel, elevation: np.ndarray) -> Replay:
    """The model's normals show a fault that is older than the files. `elevation` is as now listed."""
    return replay.screened(normals=_normals(replay, trained), elevation=elevation)


def _normals(replay: Replay, trained: TrainedModel) -> Normals | None:
    anchor, variables = trained.forecaster.model.fitted_anchor, replay.task.variables
    normals = Normals.restore(trained.normals, len(replay.sites)) if trained.normals else None
    if anchor is None:
        return normals
    first = replay.start + int(np.isnan(replay.observed.measured).all(axis=(1, 2)).argmin())
    then, now = (
        anchor.climate.at(hour // 24 * 24 + np.arange(24), replay) for hour in (trained.last_hour, first)
    )
    seasonal = not np.array_equal(*anchor.climate.at(np.array([0, 24 * 91]) + trained.last_hour, replay))
    if normals is None:
        # The model was stored without normals. Its climatology and its errors in training stand in.
        level = np.where(anchor.climate.knows(replay.sites), then, np.nan)
        bias = np.where(anchor.guided, anchor.prior(replay), np.nan)
        # The deviation is pooled over stations and seasons, so it is too wide for one station's weather.
        weather = np.minimum(anchor.climate.deviation, WEATHER_SCALES * anchor.scale)
        spreads = np.where(anchor.guided, [anchor.scale, 2 * anchor.scale, weather], anchor.scale)
        normals = Normals.from_climatology(level, bias, spreads, variables, trained.last_hour - YEAR)
    if seasonal:
        normals.follow_season(then, now, variables, first)
    return normals


def set_aside(replay: Replay) -> np.ndarray:
    """`[N, V]`: the sensors that are set aside at the replay's last hour."""
    aside = np.zeros((len(replay.sites), len(replay.task.variables)), bool)
    for alarm in replay.alarms:
        if alarm.finding is Finding.SENSOR_FAULT and alarm.end == OPEN:
            aside[alarm.station, replay.task.variables.index(alarm.variable)] = True
    return aside


def alarm_notices(replay: Replay, wanted: np.ndarray) -> Iterator[Notice]:
    """A warning for each alarm that is in force at the stations to be forecast; alike ones share it."""
    current: dict[tuple[Finding, str, int], list[Alarm]] = defaultdict(list)
    forecast = set(wanted.tolist())
    for alarm in (alarm for alarm in replay.alarms if alarm.station in forecast):
        if alarm.end >= replay.end:  # without runs, a fault may end within the horizon
            current[alarm.finding, alarm.variable, alarm.station].append(alarm)
        elif alarm.finding is Finding.SENSOR_FAULT and replay.end - alarm.end <= RECOVERING_HOURS:
            yield _recovered(alarm, replay.sites.ids[alarm.station])

    alike: dict[tuple[object, ...], list[Alarm]] = defaultdict(list)
    for (finding, variable, _), alarms in sorted(current.items(), key=lambda item: item[0][2]):
        net = replace(alarms[-1], size=sum(alarm.size for alarm in alarms))
        if len(alarms) == 1 or abs(net.size) >= VARIABLES[variable].smallest_fault:  # steps may cancel
            # A provider's change may be found at different hours at different stations.
            since = net.since if finding in (Finding.SENSOR_FAULT, Finding.STATION_STEP) else None
            alike[finding, variable, since, net.size > 0].append(net)
    for alarms in alike.values():
        first = replace(
            min(alarms, key=lambda alarm: alarm.since), size=float(np.median([each.size for each in alarms]))
        )
        stations = tuple(replay.sites.ids[alarm.station] for alarm in alarms)
        yield Notice(first.finding.value, _sentence(first, names(stations)), stations, (first.variable,))


def _recovered(alarm: Alarm, station: str) -> Notice:
    sentence = (
        f"{station}: {alarm.variable} was set aside from {describe(alarm.since)} to {describe(alarm.end)}. "
        "It agrees with the other inputs again, and its reports since then are used."
    )
    return Notice("sensor recovered", sentence, (station,), (alarm.variable,), in_basis=False)


def _sentence(alarm: Alarm, stations: str) -> str:
    record, since, size = VARIABLES[alarm.variable], describe(alarm.since), alarm.size
    witnesses = " and ".join(alarm.witnesses).replace(" and ", ", ", len(alarm.witnesses) - 2)
    side, amount = "high" if size > 0 else "low", f"{abs(size):.1f} {record.unit}"
    if record.transform == "log":
        amount = "far" if abs(size) > math.log(2) else "clearly"
    if alarm.finding is Finding.SENSOR_FAULT:
        cure = "Check the sensor and its unit"
        if record.quantity == "pressure":
            cure += ", or if the station has moved, give its new elevation with --stations"
        return (
            f"{stations}: {record.name} has read {amount} too {side} since {since}, going by {witnesses}. "
            f"Those reports are set aside, and the forecast is made from the other inputs. {cure}."
        )
    if alarm.finding is Finding.STATION_STEP:
        reason = (
            "as the elevation in --stations implies" if STATION_LIST in alarm.witnesses else "as after a move"
        )
        return (
            f"{stations}: {record.name} has been {amount} {side}er since {since}, {reason}. "
            "The forecast is for the new level. Train again to make it the model's own."
        )
    by_run = RUN_BEFORE in alarm.witnesses
    start = f"the run of {since}" if by_run else since
    if alarm.finding is Finding.NWP_STEP:
        return (
            f"The NWP's {record.name} for {stations} has been {amount} {side}er since {start}, going by "
            f"{witnesses}. The change is taken out before the forecast is made. If it was a change of unit, "
            "put that right; otherwise train again to make it the model's own."
        )
    instead = "The run before is used as far as it reaches, and then" if by_run else "The forecast uses"
    return (
        f"The NWP's {record.name} for {stations} has been {amount} too {side} since {start}, going by "
        f"{witnesses}, and is set aside. {instead} the other inputs. Check its unit."
    )
