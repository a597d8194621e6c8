"""Screening for a live forecast: it starts from what the model learnt, and its alarms become warnings."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stationcast._util.clock import describe
from stationcast.features.anchor import Anchor
from stationcast.issuing.notices import Notice, names
from stationcast.models.trained import TrainedModel
from stationcast.replay.nwp import Runs
from stationcast.replay.replay import Replay
from stationcast.replay.screening.alarms import OPEN, STATION_LIST, Alarm, Finding
from stationcast.replay.screening.normals import Normals
from stationcast.variables import VARIABLES

RECOVERING_HOURS = 6  # after it is trusted again, a sensor still has few reports to forecast from


def screened(replay: Replay, trained: TrainedModel, elevation: np.ndarray) -> Replay:
    """The model's normals show a fault that is older than the files. `elevation` is as now listed."""
    normals, anchor = None, trained.forecaster.model.fitted_anchor
    if trained.normals:
        normals = Normals.restore(trained.normals, len(replay.sites))
    elif anchor:
        normals = _normals_of(anchor, replay, trained.last_hour)
    return replay.screened(normals=normals, elevation=elevation)


def _normals_of(anchor: Anchor, replay: Replay, last_hour: int) -> Normals:
    """For a model stored without normals, which its climatology and its mean errors stand in for."""
    known = np.where(anchor.climate.knows(replay.sites), np.float32(1), np.nan)
    level = anchor.climate.at(last_hour // 24 * 24 + np.arange(24), replay) * known
    bias = np.where(anchor.guided, anchor.prior(replay), np.nan)
    own_spread = np.where(anchor.guided, anchor.climate.deviation, anchor.scale)
    return Normals.from_climatology(level, bias, anchor.scale, own_spread, replay.task.variables, last_hour)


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
    for alarm in replay.alarms:
        # Without runs, a fault may end within the horizon.
        if alarm.station in forecast and (alarm.end == OPEN or alarm.end >= replay.end):
            current[alarm.finding, alarm.variable, alarm.station].append(alarm)
        elif (
            alarm.station in forecast
            and alarm.finding is Finding.SENSOR_FAULT
            and replay.end - alarm.end <= RECOVERING_HOURS
        ):
            station = replay.sites.ids[alarm.station]
            sentence = (
                f"{station}: {alarm.variable} was set aside from {describe(alarm.since)} "
                f"to {describe(alarm.end)}. It agrees with the other inputs again, and its reports since then are used."
            )
            yield Notice("sensor recovered", sentence, (station,), (alarm.variable,), in_basis=False)
    groups: dict[tuple[Finding, str, int], list[tuple[Alarm, float]]] = defaultdict(list)
    for (finding, variable, station), alarms in current.items():
        size = sum(alarm.size for alarm in alarms)
        if len(alarms) == 1 or abs(size) >= VARIABLES[variable].smallest_fault:  # steps may undo each other
            shared = finding in (Finding.NWP_FAULT, Finding.NWP_STEP)
            groups[finding, variable, -1 if shared else station].append((alarms[-1], size))
    for (finding, variable, _), group in groups.items():
        alarm, size = min(group, key=lambda pair: pair[0].since)
        stations = tuple(replay.sites.ids[each.station] for each, _ in group)
        yield Notice(finding.value, _sentence(alarm, size, names(stations), replay), stations, (variable,))


def _sentence(alarm: Alarm, size: float, stations: str, replay: Replay) -> str:
    record, since = VARIABLES[alarm.variable], describe(alarm.since)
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
    has_runs = isinstance(replay.guidance, Runs)
    start = f"the run of {since}" if has_runs and "run" in witnesses else since
    if alarm.finding is Finding.NWP_STEP:
        return (
            f"The NWP's {record.name} for {stations} has been {amount} {side}er since {start}, going by "
            f"{witnesses}. The change is taken out before the forecast is made. If it was a change of unit, "
            "put that right; otherwise train again to make it the model's own."
        )
    instead = "The run before is used as far as it reaches, and then" if has_runs else "The forecast uses"
    return (
        f"The NWP's {record.name} for {stations} has been {amount} too {side} since {start}, going by "
        f"{witnesses}, and is set aside. {instead} the other inputs. Check its unit."
    )
