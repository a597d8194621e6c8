"""The predictors of a departure from the anchor, shared by the ridge, the trees and the networks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stationcast._util import masked
from stationcast._util.clock import HOURS_PER_YEAR
from stationcast.features.anchor import Anchored
from stationcast.features.neighbours import NeighbourWeights, average
from stationcast.replay.nwp import WIND_COMPONENTS
from stationcast.replay.replay import Batch, Task

# Their level means the same at every station and in every season, so it is a safe predictor.
BOUNDED = ("relative_humidity", "wind_speed")
SHARED = -1


@dataclass(frozen=True, eq=False)
class Features:
    """`[B, 1 or H, N, P]`, NaN where unknown."""

    values: np.ndarray
    names: tuple[str, ...]
    variable: np.ndarray  # [P]: which variable each column is about, or SHARED

    @classmethod
    def join(cls, shape: tuple[int, ...], own: dict[str, np.ndarray], shared: dict[str, np.ndarray]) -> Self:
        """`own` arrays have a column per variable; `shared` ones any number."""
        blocks = own | shared
        names = tuple(name for name, block in blocks.items() for _ in range(block.shape[-1]))
        variable = [
            column if name in own else SHARED for name in blocks for column in range(blocks[name].shape[-1])
        ]
        values = np.empty((*shape, len(names)), dtype=np.float32)
        first = 0
        for block in blocks.values():
            values[..., first : first + block.shape[-1]] = block
            first += block.shape[-1]
        return cls(values, names, np.array(variable))

    def standardised(self, moments: np.ndarray) -> Self:
        return replace(self, values=masked.standardise(self.values, moments))

    def __getitem__(self, name: str) -> np.ndarray:
        first = self.names.index(name)
        return self.values[..., first : first + self.names.count(name)]


def bounded(task: Task) -> list[int]:
    return [index for index, name in enumerate(task.variables) if name in BOUNDED]


def at_issue(anchored: Anchored) -> Features:
    """What is the same for every lead: the latest departures, at the station and around it."""
    return anchored.batch.remember("issue features", lambda: _at_issue(anchored))


def by_lead(anchored: Anchored) -> Features:
    return anchored.batch.remember("lead features", lambda: _by_lead(anchored))


def _at_issue(anchored: Anchored) -> Features:
    departures, batch, scale = anchored.departures, anchored.batch, anchored.anchor.scale

    def mean(oldest: int, newest: int = 0) -> np.ndarray:
        return masked.mean(departures[:, -oldest : departures.shape[1] - newest], axis=1, keepdims=True)

    day = mean(24)
    half_day = masked.fill(mean(12), day)
    six = masked.fill(mean(6), half_day)
    three = masked.fill(mean(3), six)
    last = masked.fill(departures[:, -1:], three)
    own = {
        "last": last,
        "hour before": masked.fill(departures[:, -2:-1], three),
        "3 hours": three,
        "6 hours": six,
        "12 hours": half_day,
        "day": day,
        "day before": mean(48, 24),
        "same hours yesterday": mean(27, 24),
        "level": np.clip((anchored.level - anchored.usual_level) / scale * anchored.has_record, -4, 4),
    }
    if len(batch.sites) > 1:
        around = NeighbourWeights.of(batch.replay)
        network = masked.mean(np.concatenate([last, day], axis=1), axis=2, keepdims=True)
        region = masked.fill(average(around.region, np.concatenate([last, day], axis=1)), network)
        near = masked.fill(average(around.near, np.concatenate([last, day], axis=1)), region)
        north, east, south, west = (masked.fill(average(side, three), region[:, :1]) for side in around.sides)
        own |= {"near last": near[:, :1], "near day": near[:, 1:], "region last": region[:, :1]}
        own |= {"region day": region[:, 1:], "northward": north - south, "eastward": east - west}
    else:
        names = ("near last", "near day", "region last", "region day", "northward", "eastward")
        own |= dict.fromkeys(names, np.zeros_like(last))
    present = ~np.isnan(departures[:, -24:])
    own["silence"] = np.where(present.any(axis=1), present[:, ::-1].argmax(axis=1), 24)[:, None] / 24
    return Features.join((len(batch), 1, len(batch.sites)), own, {})


def _by_lead(anchored: Anchored) -> Features:
    batch, scale = anchored.batch, anchored.anchor.scale
    own = {
        "yesterday": anchored.ahead(anchored.departures),
        "two days ago": anchored.ahead(anchored.departures[:, :-24]),
        "daily bias": (anchored.bias - anchored.level) / scale,
        "daily cycle": (anchored.usual - anchored.usual.mean(axis=1, keepdims=True)) / scale,
    }
    climate = anchored.anchor.climate
    shared = _sun(batch) | {
        "anchor": ((anchored.value - climate.mean) / climate.deviation)[..., bounded(batch.task)]
    }
    if batch.task.has_nwp:
        own_nwp, shared_nwp = _nwp(anchored)
        own |= {name: block / scale for name, block in own_nwp.items()}
        shared |= shared_nwp
    return Features.join((*batch.valid.shape, len(batch.sites)), own, shared)


def _sun(batch: Batch) -> dict[str, np.ndarray]:
    """Local solar time, which means the same at every longitude, and the sine of the sun's elevation."""
    hours, sites = batch.valid[..., None], batch.sites
    longitude, latitude = (
        np.deg2rad(masked.fill(part)).astype(np.float32) for part in (sites.longitude, sites.latitude)
    )
    angle = (2 * np.pi * (hours % 24 - 12) / 24).astype(np.float32) + longitude
    declination = (-0.4091 * np.cos(2 * np.pi * (hours + 240) / HOURS_PER_YEAR)).astype(np.float32)
    elevation = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * np.cos(
        angle
    )
    return {
        "solar time": np.stack([np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)], axis=-1),
        "sun": (np.maximum(elevation, 0) * sites.located)[..., None],
    }


def _nwp(anchored: Anchored) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    batch, margin = anchored.batch, 4
    variables, horizon = len(batch.task.variables), batch.task.horizon
    extended = batch.nearest(batch.issue[:, None] + np.arange(1 - margin, horizon + margin + 1))
    now = extended[:, margin:-margin]
    past = batch.past_guidance(24)

    def shifted(hours: int) -> np.ndarray:
        """How the NWP for other hours differs: a forecast that is right but mistimed shows in these."""
        return masked.fill(extended[:, margin + hours : margin + hours + horizon] - now)

    nearby = (shifted(-2) + shifted(-1) + shifted(1) + shifted(2)) / 4

    def older_runs(*hours_ago: int) -> np.ndarray:
        return masked.mean(np.stack([batch.nearest(batch.valid, hours) for hours in hours_ago]), axis=0) - now

    anomaly = now[..., :variables] - anchored.ahead(anchored.recent_reference)
    changes = {
        "from horizon mean": now - masked.mean(now, axis=1, keepdims=True),
        "from yesterday": now - anchored.ahead(past),
        "from now": now - past[:, -1:],
        "trend": shifted(1) - shifted(-1),
        "nearby hours": nearby,
        "earlier hours": (shifted(-4) + shifted(-3)) / 2,
        "later hours": (shifted(3) + shifted(4)) / 2,
        "previous run": older_runs(6),
        "older runs": older_runs(12, 18, 24),
        "oldest runs": older_runs(36, 48),
    }
    own = {name: change[..., :variables] for name, change in changes.items()} | {
        "anomaly": anomaly,
        "anomaly now": past[:, -1:, :, :variables] - anchored.recent_reference[:, -1:],
        "region anomaly": average(NeighbourWeights.of(batch.replay).region, anomaly) - anomaly,
    }
    if batch.task.cells > 1:
        cells = batch.guidance[..., :variables]
        own["other cells"] = masked.mean(cells[..., 1:, :], axis=-2) - cells[..., 0, :]
    shared = {
        f"extra {name}": changes[name][..., variables:]
        for name in ("from yesterday", "from now", "nearby hours")
    }
    if WIND_COMPONENTS[0] in batch.task.fields:
        # How much of a daily swing reaches a station depends on where the air comes from, and on calm.
        east, north = (now[..., [batch.task.fields.index(name)]] for name in WIND_COMPONENTS)
        calm, swing = 1 / (1 + np.hypot(east, north)), own["from horizon mean"]
        own |= {
            "swing east": swing * east * calm,
            "swing north": swing * north * calm,
            "swing calm": swing * calm,
        }
        sectors = [east, north, east * north, east**2 - north**2, np.ones_like(calm)]
        shared["wind sector"] = calm * np.concatenate(sectors, axis=-1)
    return own, shared | {"extra": now[..., variables:]}
