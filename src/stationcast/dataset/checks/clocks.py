"""Times that are not UTC, and longitudes that put the sun in the wrong place."""

import numpy as np
import pandas as pd

from stationcast._util.clock import describe
from stationcast._util.wording import some
from stationcast.dataset.checks.offsets import FEWEST_DAYS, RECENT_DAYS, Evidence, Fit, fit_offsets
from stationcast.dataset.checks.sample import Mistake, Sample
from stationcast.readers.tables.zones import find_zone

CONVINCING = 20.0  # by which offsets must cost less than none; 4.5 σ for a single witness
FEW = 0.05  # of the stations


def check_clocks(sample: Sample, added: tuple[int, int] | None, zone: str | None) -> Mistake | None:
    """`added` is the first and last hour that an append brings, and `zone` the --time-zone in force."""
    days, evidence = sample.days, Evidence.of(sample)
    parts = min(4, len(days) // RECENT_DAYS)
    windows: list[tuple[np.ndarray, np.ndarray | None]] = [(np.ones(len(days), bool), None)]
    windows += [
        (np.arange(len(days)) * parts // len(days) == part, None) for part in range(parts) if parts > 1
    ]
    # Daily appends are each too short to judge, so the last fortnight is judged too.
    for first, last in [added, (added[1] - 24 * RECENT_DAYS, added[1])] if added else []:
        windows.append(((days - 23 >= first) & (days - 23 <= last), days < first))
    found = [
        _explain(fit_offsets(sample, evidence, window, past), sample, window, zone, appended=past is not None)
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


def _explain(
    fit: Fit, sample: Sample, window: np.ndarray, zone: str | None, appended: bool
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
    # A few wrong stations cannot shift the whole network: the others just have too little evidence each.
    everywhere = bool(wrong[-1]) and min(right.sum(), wrong[:-1].sum()) <= FEW * len(ids)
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
