"""How many hours the reports' and the NWP's clocks are out.

Three witnesses tell the time. The temperature peaks in the early afternoon, the pressure's atmospheric tide
peaks shortly before 10 and 22 solar time, and the reports change when the NWP does. Each gives a delay d ± σ.
A pair of clock offsets, for the reports and for the NWP, costs the sum of min(((offset − d) / σ)², 36): the
cap keeps one witness from outvoting another.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stationcast.dataset.checks.sample import PRESSURE, SEA_LEVEL, TEMPERATURE, Sample, by_day


class Cycle(NamedTuple):
    period: int  # hours
    peak: float  # solar time
    spread: float  # of the peak among sites and seasons, in hours
    smallest: float  # amplitude whose phase can be trusted
    lag_spread: float  # of the delay between a station and its NWP, in hours


CYCLES = {TEMPERATURE: Cycle(24, 14.6, 0.8, 1.0, 0.7), PRESSURE: Cycle(12, 9.8, 0.35, 0.3, 0.4)}
OFFSETS = np.arange(-12, 15)
LAGS = np.arange(-14, 15)
CAP = 36.0
FEWEST_DAYS = 3
RECENT_DAYS = 14
WEAKEST_CORRELATION = 0.5


@dataclass(frozen=True)
class Evidence:
    """By variable, for each station and day. The last row is the whole network."""

    observed: dict[str, np.ndarray]  # the cycle as a complex amplitude, whose angle is how early it peaks
    modelled: dict[str, np.ndarray]
    products: dict[str, np.ndarray]  # `[4, row, day, lag]`: the sums that give a correlation

    @classmethod
    def of(cls, sample: Sample) -> "Evidence":
        observed, modelled = (
            {TEMPERATURE: series[TEMPERATURE], PRESSURE: _any_pressure(series)}
            for series in (sample.observed, sample.modelled)
        )
        return cls(
            {name: _daily_cycles(observed[name], sample, cycle) for name, cycle in CYCLES.items()},
            {name: _daily_cycles(modelled[name], sample, cycle) for name, cycle in CYCLES.items()},
            {name: _lagged_products(observed[name], modelled[name]) for name in CYCLES},
        )


def _any_pressure(series: dict[str, np.ndarray]) -> np.ndarray:
    lacking = np.isnan(series[PRESSURE]).sum(axis=1) > np.isnan(series[SEA_LEVEL]).sum(axis=1)
    return np.where(lacking[:, None], series[SEA_LEVEL], series[PRESSURE])


def _daily_cycles(values: np.ndarray, sample: Sample, cycle: Cycle) -> np.ndarray:
    """Each day's Fourier coefficient. It is taken from hourly changes, so that a trend adds nothing."""
    speed = 2 * np.pi / cycle.period
    changes = np.diff(values, axis=1, prepend=np.nan) * np.exp(-1j * speed * (sample.hours % 24 - cycle.peak))
    cycles = by_day(changes).sum(axis=-1) / (12 * (1 - np.exp(-1j * speed)))
    cycles *= np.exp(-1j * speed * np.nan_to_num(sample.column("longitude")) / 15)[:, None]
    located = ~np.isnan(sample.column("longitude"))
    return np.vstack([cycles, np.nanmean(cycles[located | ~located.any()], axis=0)])


def _lagged_products(observed: np.ndarray, modelled: np.ndarray) -> np.ndarray:
    """Of 3-hour changes: the number of pairs, Σxy, Σx² and Σy², with the reports taken later by each lag."""
    sums = np.zeros((4, len(observed) + 1, observed.shape[1] // 24, len(LAGS)), np.float32)
    if np.isnan(modelled).all():
        return sums
    one, other = (each - np.roll(each, 3, axis=1) for each in (observed, modelled))
    one[:, :3] = other[:, :3] = np.nan
    # A faulty value must not outweigh the weather.
    one, other = (np.arcsinh(each / np.nanmean(np.abs(each), axis=1, keepdims=True)) for each in (one, other))
    one = np.pad(one, ((0, 0), (-LAGS[0], LAGS[-1])), constant_values=np.nan)
    has_x, has_y = (np.isfinite(each).astype(np.float32) for each in (one, other))
    x, y = np.nan_to_num(one), np.nan_to_num(other)
    for total, (left, right) in zip(
        sums, [(has_x, has_y), (x, y), (x**2, has_y), (has_x, y**2)], strict=True
    ):
        for lag in range(len(LAGS)):
            total[:-1, :, lag] = np.einsum(
                "sdh,sdh->sd", by_day(left[:, lag : lag + y.shape[1]]), by_day(right)
            )
    sums[:, -1] = sums[:, :-1].sum(axis=1)
    return sums


def _phase(cycles: np.ndarray, cycle: Cycle) -> tuple[np.ndarray, np.ndarray]:
    """How many hours late the mean cycle peaks, and the variance of that; infinite if it cannot be told."""
    days, mean, hours = (
        np.isfinite(cycles).sum(axis=1),
        np.nanmean(cycles, axis=1),
        cycle.period / (2 * np.pi),
    )
    # A few days can agree by chance, so the scatter is given a floor and too few degrees of freedom.
    scatter = np.nanvar(cycles, axis=1) / np.abs(mean) ** 2 + 0.5 / days
    variance = hours**2 * scatter / (2 * (days - FEWEST_DAYS + 1))
    known = (days >= FEWEST_DAYS) & (np.abs(mean) >= cycle.smallest) & (variance < (hours / 2) ** 2)
    return np.where(known, -np.angle(mean) * hours, 0), np.where(known, variance, np.inf)


def _lag(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many hours the reports follow the NWP by, and the variance of that."""
    pairs, xy, xx, yy = sums.sum(axis=2)
    days = np.minimum(pairs.max(axis=1) / 24, (sums[0].max(axis=2) > 0).sum(axis=1) * np.sqrt(len(pairs) - 1))
    r = np.nan_to_num(xy / np.sqrt(xx * yy))
    best = r[:, 1:-1].argmax(axis=1) + 1
    before, top, after = (r[np.arange(len(r)), best + step] for step in (-1, 0, 1))
    # The vertex of a parabola. Noise moves it the more, the flatter the peak and the weaker the correlation.
    bend = np.maximum(2 * top - before - after, 1e-6)
    variance = 0.5 * (1.05 - top**2) / (top * bend * days)
    known = (days >= FEWEST_DAYS - 1) & (top >= np.maximum(WEAKEST_CORRELATION, 1.5 / np.sqrt(days + 1)))
    # On a few days, one tide is much like the next.
    known &= top - r[:, -LAGS[0]] > np.where(np.abs(LAGS[best]) > 2, 0.6 / np.sqrt(days), -1)
    return LAGS[best] + np.clip((after - before) / (2 * bend), -1, 1), np.where(known, variance, np.inf)


def _cost(delay: np.ndarray, variance: np.ndarray, offsets: np.ndarray, period: int) -> np.ndarray:
    miss = (offsets - delay[:, None] + period / 2) % period - period / 2
    return np.minimum(miss**2 / variance[:, None], CAP).astype(np.float32)


class Fit(NamedTuple):
    """For each station, and last for the whole network."""

    late: np.ndarray  # the likeliest offset of the reports, in hours
    nwp_late: np.ndarray
    gain: np.ndarray  # by how much those offsets cost less than none
    informed: np.ndarray  # whether the witnesses would have shown a large offset
    sun_saw: np.ndarray
    nwp_saw: np.ndarray
    has_past: np.ndarray


def fit_offsets(sample: Sample, evidence: Evidence, window: np.ndarray, past: np.ndarray | None) -> Fit:
    """With `past`, a station's own earlier days stand in for the sun."""
    located = ~np.isnan(sample.column("longitude"))
    located = np.append(located, located.any())
    steps = [np.append(step, np.median(step)) for step in (sample.observed_step, sample.modelled_step)]
    differences = np.arange(-np.ptp(OFFSETS), np.ptp(OFFSETS) + 1)
    by_sun, nwp_by_sun = np.zeros((2, len(located), len(OFFSETS)), np.float32)
    by_nwp, has_past = np.zeros((len(located), len(differences)), np.float32), np.zeros(len(located), bool)
    for name, cycle in CYCLES.items():
        # Coarse steps blur the time, and below three to a cycle they lose it.
        blur, nwp_blur = (np.where(3 * step <= cycle.period, (step / 6) ** 2, np.inf) for step in steps)
        delay, variance = _phase(evidence.observed[name][:, window], cycle)
        usual, doubt = np.zeros(len(located)), np.where(located, 0, np.inf)
        if past is not None and past.sum() >= RECENT_DAYS:
            usual, own_doubt = _phase(evidence.observed[name][:, past], cycle)
            has_past |= np.isfinite(own_doubt)
            doubt = np.where(np.isfinite(own_doubt), own_doubt, doubt)
        by_sun += _cost(delay - usual, variance + doubt + blur + cycle.spread**2, OFFSETS, cycle.period)
        delay, variance = _phase(evidence.modelled[name][:, window], cycle)
        variance = np.where(located, variance + nwp_blur + cycle.spread**2, np.inf)
        nwp_by_sun += _cost(delay, variance, OFFSETS, cycle.period)
        delay, variance = _lag(evidence.products[name][:, :, window])
        by_nwp += _cost(
            delay, variance + (np.maximum(*steps) / 6) ** 2 + cycle.lag_spread**2, differences, 24
        )

    # Where the witnesses cannot tell, the reports are to blame, and a small offset is likelier than a large.
    prior = 0.01 * np.abs(OFFSETS).astype(np.float32)
    cost = (by_sun + prior)[:, :, None] + (nwp_by_sun + prior + np.float32(3) * (OFFSETS != 0))[:, None, :]
    cost += by_nwp[:, OFFSETS[:, None] - OFFSETS - differences[0]]
    zero, flat = -OFFSETS[0], cost.reshape(len(cost), -1)
    late, nwp_late = (OFFSETS[index] for index in np.divmod(flat.argmin(axis=1), len(OFFSETS)))
    return Fit(
        late,
        nwp_late,
        gain=cost[:, zero, zero] - flat.min(axis=1),
        informed=cost[:, :, zero].max(axis=1) >= CAP,
        sun_saw=by_sun[:, zero] - by_sun.min(axis=1) > 4,
        nwp_saw=by_nwp[:, -differences[0]] - by_nwp.min(axis=1) > 4,
        has_past=has_past,
    )
