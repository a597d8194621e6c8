"""Times that are not UTC, and longitudes that put the sun in the wrong place.

Three witnesses tell the time. The temperature peaks in the early afternoon, the pressure's atmospheric tide
peaks shortly before 10 and 22 solar time, and the reports change when the NWP does. Each gives a delay d ± σ.
A pair of clock offsets, for the reports and for the NWP, costs the sum of min(((offset − d) / σ)², 36): the
cap keeps one witness from outvoting another. Offsets are believed if they cost at least 20 less than none.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from stationcast._util.clock import describe
from stationcast._util.wording import some
from stationcast.dataset.checks.sample import PRESSURE, SEA_LEVEL, TEMPERATURE, Mistake, Sample, by_day
from stationcast.readers.tables.zones import find_zone


class Cycle(NamedTuple):
    period: int  # hours
    peak: float  # solar time
    spread: float  # of the peak among sites and seasons, in hours
    smallest: float  # amplitude whose phase can be trusted
    lag_spread: float  # of the delay between a station and its NWP, in hours


CYCLES = {TEMPERATURE: Cycle(24, 14.6, 0.8, 1.0, 0.7), PRESSURE: Cycle(12, 9.8, 0.35, 0.3, 0.4)}
OFFSETS = np.arange(-12, 15)
LAGS = np.arange(-14, 15)
CAP, CONVINCING = 36.0, 20.0
FEWEST_DAYS = 3
RECENT_DAYS = 14
FEW = 0.05  # of the stations
WEAKEST_CORRELATION = 0.5


def check_clocks(sample: Sample, added: tuple[int, int] | None, zone: str | None) -> Mistake | None:
    """`added` is the first and last hour that an append brings, and `zone` the --time-zone in force."""
    days, evidence = sample.days, _Evidence.of(sample)
    parts = min(4, len(days) // RECENT_DAYS)
    windows: list[tuple[np.ndarray, np.ndarray | None]] = [(np.ones(len(days), bool), None)]
    windows += [
        (np.arange(len(days)) * parts // len(days) == part, None) for part in range(parts) if parts > 1
    ]
    # Daily appends are each too short to judge, so the last fortnight is judged too.
    for first, last in [added, (added[1] - 24 * RECENT_DAYS, added[1])] if added else []:
        windows.append(((days - 23 >= first) & (days - 23 <= last), days < first))
    found = [
        _explain(_fit(sample, evidence, window, past), sample, window, zone, appended=past is not None)
        for window, past in windows
        if window.sum() >= FEWEST_DAYS
    ]
    # A mean over right and wrong periods gives an offset that is true of neither, and smaller.
    ranked = [
        ((each[0].certain, abs(each[1]) + 1.5 * (position == 0)), each[0])
        for position, each in enumerate(found)
        if each
    ]
    return max(ranked)[1] if ranked else None


@dataclass(frozen=True)
class _Evidence:
    """By variable, for each station and day. The last row is the whole network."""

    observed: dict[str, np.ndarray]  # the cycle as a complex amplitude, whose angle is how early it peaks
    modelled: dict[str, np.ndarray]
    products: dict[str, np.ndarray]  # `[4, row, day, lag]`: the sums that give a correlation

    @classmethod
    def of(cls, sample: Sample) -> "_Evidence":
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


class _Fit(NamedTuple):
    """For each station, and last for the whole network."""

    late: np.ndarray  # the likeliest offset of the reports, in hours
    nwp_late: np.ndarray
    gain: np.ndarray  # by how much those offsets cost less than none
    informed: np.ndarray  # whether the witnesses would have shown a large offset
    sun_saw: np.ndarray
    nwp_saw: np.ndarray
    has_past: np.ndarray


def _fit(sample: Sample, evidence: _Evidence, window: np.ndarray, past: np.ndarray | None) -> _Fit:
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
    return _Fit(
        late,
        nwp_late,
        gain=cost[:, zero, zero] - flat.min(axis=1),
        informed=cost[:, :, zero].max(axis=1) >= CAP,
        sun_saw=by_sun[:, zero] - by_sun.min(axis=1) > 4,
        nwp_saw=by_nwp[:, -differences[0]] - by_nwp.min(axis=1) > 4,
        has_past=has_past,
    )


def _explain(
    fit: _Fit, sample: Sample, window: np.ndarray, zone: str | None, appended: bool
) -> tuple[Mistake, int] | None:
    """The mistake and its offset in hours, if the fit shows one."""
    ids, longitude, latitude = (
        sample.stations["station"],
        sample.column("longitude"),
        sample.column("latitude"),
    )
    east = np.append(longitude, np.angle(np.nanmean(np.exp(1j * np.deg2rad(longitude))), deg=True))
    north, east = np.append(latitude, np.nanmean(latitude)), (east + 180) % 360 - 180
    offset = np.where(np.abs(fit.nwp_late) > np.abs(fit.late) + 1, fit.nwp_late, fit.late)
    causes = _causes(offset, north, east)
    # The more stations, the likelier that one looks wrong by chance.
    odd = fit.gain >= CONVINCING + np.append(np.full(len(ids), 3 * np.log(len(ids))), 0)
    odd &= (np.abs(offset) >= 2) | ((offset != 0) & causes["zone"])
    # An odd daily cycle may be the site's own. It takes the NWP, its past or a likely mistake to convict it.
    likely = np.any([*causes.values()], axis=0)
    wrong = odd & (fit.nwp_saw | fit.has_past | bool(zone) | likely)
    # Slow sensors and hourly means also make a station an hour or two late.
    wrong &= (np.abs(offset) >= 3) | likely | (fit.gain >= 2 * CONVINCING)
    wrong &= (np.abs(offset) >= 2) | fit.nwp_saw
    certain = bool(wrong.any())
    wrong = wrong if certain else odd
    if not wrong.any():
        return None

    right = (fit.informed & (fit.gain < 4))[:-1]
    everywhere = (bool(wrong[-1]) and right.sum() <= FEW * len(ids)) or not wrong[:-1].any()
    row = -1 if everywhere else int(np.argmax(np.where(wrong, fit.gain, 0)[:-1]))
    hours, number = int(offset[row]), len(ids) if everywhere else wrong[:-1].sum()
    # In real archives, the odd logger's clock is a few hours out for some months.
    if abs(hours) <= 3 and (number < FEW * len(ids) or (number == 1 and not window.all() and not appended)):
        certain = False

    days = sample.days[window]
    who = some(ids if everywhere else ids[wrong[:-1]])
    who += "" if window.all() else f" from about {describe(days[0] - 23)[:10]} to {describe(days[-1])[:10]}"
    shift, true_zone = (
        f"about {abs(hours)} h {'late' if hours > 0 else 'early'}",
        _true_zone(hours, zone, days[-1]),
    )
    if hours != fit.late[row]:
        text = (
            f"The NWP for {who} is {shift}, by the sun{' and the reports' * bool(fit.nwp_saw[row])}. "
            "--time-zone applies to every table that states no zone, so state the NWP's in the header of its "
            f"time column, as in 'time ({true_zone})'."
        )
        return Mistake(text, certain), hours
    sun = "their earlier daily cycle" if fit.has_past[row] else "the sun"
    witnesses = " and ".join(name for name, saw in ((sun, fit.sun_saw), ("the NWP", fit.nwp_saw)) if saw[row])
    both = " and the NWP" * bool(abs(fit.nwp_late[row]) >= 2)
    sentences = [
        f"The reports{both} of {who} are {shift}, by {witnesses or sun}.",
        f"They were read with --time-zone {zone}, but --time-zone {true_zone} fits."
        if zone
        else f"If their times are local, give --time-zone {true_zone} or, for a clock that follows daylight "
        "saving, the zone's name.",
    ]
    if not (everywhere and window.all()):
        sentences.append(f"For some files only, state the zone in their header, as in 'time ({true_zone})'.")
    for cause, words in (
        ("swap", "latitude and longitude are swapped"),
        ("sign", "longitude's sign is wrong"),
    ):
        if causes[cause][row] and window.all() and abs(hours) >= 2:
            sentences.insert(
                len(sentences) if causes["zone"][row] else 1,
                f"It would look so if the {words} ({north[row]:.2f}, {east[row]:.2f}): correct --stations.",
            )
    return Mistake(" ".join(sentences), certain), hours


def _causes(offset: np.ndarray, latitude: np.ndarray, longitude: np.ndarray) -> dict[str, np.ndarray]:
    """Which mistakes would make the daily cycle come `offset` hours late."""

    def near(hours: np.ndarray, margin: float) -> np.ndarray:
        return np.asarray(np.abs((offset - hours + 12) % 24 - 12) <= margin)

    return {
        "zone": near(longitude / 15 + 0.75, 2.0),  # clocks are up to 3 h ahead of the sun, and seldom behind
        "swap": near((longitude - latitude) / 15, 1.25) & (np.abs(longitude) <= 90),
        "sign": near(2 * longitude / 15, 1.25),
    }


def _true_zone(late: int, zone: str | None, hour: int) -> str:
    """The offset of a clock whose times come `late` hours late when read in `zone`."""
    offset = pd.Timestamp(int(hour), unit="h", tz=find_zone(zone or "UTC")).utcoffset()
    minutes = 60 * late + (offset // pd.Timedelta(minutes=1) if offset else 0)
    return (
        f"UTC{'+' if minutes > 0 else '-'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        if minutes
        else "UTC"
    )
