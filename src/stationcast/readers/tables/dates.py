"""Dates and clock times in their many spellings, as wall-clock times with the zone that each states."""

import re
import unicodedata
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from stationcast.readers.tables.headers import Column
from stationcast.readers.tables.table import Table, distinct

FIRST_YEAR, LAST_YEAR = 1800, 2200

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ZONE = r"(?P<zone>(?:UTC|GMT)?\s*[+-]\d\d?(?::?\d\d)?|[A-Z][A-Za-z_/]*)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    rf"\s*(?:(?P<half>(?i:[ap]))\.?[mM]\.?|h|Uhr)?\s*{_ZONE}"
)
_DATES = (
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?|[A-Za-z]{3,9})[-/.月] ?(?P<day>\d\d?)日?(?!\d)",
    r"(?P<year>(?:18|19|20|21)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<other>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)(?!\d)",
    r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[A-Za-z]{3,9})[-/., ]*(?P<year>\d{4}|\d\d)(?!\d)",
    r"(?P<month>[A-Za-z]{3,9})[-/. ]*(?P<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+(?P<year>\d{4}|\d\d)(?!\d)",
)
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_STAMPS = [re.compile(rf"{_WEEKDAY}{date}(?:(?:[Tt_, ]*| at ){_CLOCK})?") for date in _DATES]
_CLOCK_ALONE = re.compile(rf"(?:1899-12-3[01][T ])?{_CLOCK}")
_END_OF_DAY = ("1900-01-01 00:00:00", "1 day, 0:00:00")  # how a workbook gives 24:00
_NOT_A_TIME = "is not a date and time. Write it like 2024-03-31 14:00."


class Stamps:
    """The distinct cells of a column of dates: wall-clock times, and the zone that each states, or ""."""

    def __init__(self, table: Table, column: Column) -> None:
        self._table, self._column = table, column
        self.codes, texts = distinct(table[column])
        self.zones = [""] * len(texts)
        self.has_clock = any(len(text) > 10 for text in texts)
        wall = self._read_iso(texts)
        if wall is None:
            texts = [unicodedata.normalize("NFKC", text).strip('" ').replace("−", "-") for text in texts]
            wall = self._read_counts(texts)
        self.wall: np.ndarray = self._read_spelt(texts) if wall is None else wall

    def _refuse(self, code: int, problem: str) -> Exception:
        return self._table.error_at(self._column, self.codes == code, problem)

    def _read_iso(self, texts: list[str]) -> np.ndarray | None:
        for zone in ("", "UTC"):
            try:
                wall = pa.array(texts, pa.string()).cast(pa.timestamp("us", zone or None)).to_numpy()
            except pa.ArrowInvalid:
                continue
            self.zones = [zone] * len(texts)
            return wall
        return None

    def _read_counts(self, texts: list[str]) -> np.ndarray | None:
        """A spreadsheet's days, or Unix time in seconds or milliseconds."""
        if not all(re.fullmatch(r"\d{5,13}([.,]\d+)?", text) for text in texts):
            return None
        if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d\d){0,2}", text) for text in texts):
            return None
        counts = np.array([float(text.replace(",", ".")) for text in texts])
        if counts.max() < 80_000:
            self.has_clock = bool((counts % 1).any())
            # Five decimals of a day are good to a second or so, and reports are made on the minute.
            seconds = (counts - 25_569) * 86_400
            minutes = np.round(seconds / 60) * 60
            return (
                np.where(np.abs(seconds - minutes) < 5, minutes, np.round(seconds))
                .astype("M8[s]")
                .astype("M8[us]")
            )
        for per_second in (1, 1000):
            if counts.min() >= 1e8 * per_second and counts.max() < 4e9 * per_second:
                self.zones, self.has_clock = ["UTC"] * len(texts), True
                return np.round(counts * (1e6 / per_second)).astype("M8[us]")
        return None

    def _read_spelt(self, texts: list[str]) -> np.ndarray:
        parts = []
        for code, text in enumerate(texts):
            match = next(filter(None, (stamp.fullmatch(text[:80]) for stamp in _STAMPS)), None)
            if not match:
                raise self._refuse(code, _NOT_A_TIME)
            parts.append(match.groupdict(""))
        day_first = self._is_day_first({code: part for code, part in enumerate(parts) if "first" in part})
        self.has_clock = any(part["hour"] for part in parts)
        self.zones = [part["zone"] for part in parts]
        wall = []
        for code, part in enumerate(parts):
            if "first" in part:
                part["day"], part["month"] = (part["first"], part["other"])[:: 1 if day_first else -1]
            try:
                month = (
                    part["month"] if part["month"].isdigit() else _MONTHS.index(part["month"][:3].lower()) + 1
                )
                year = int(part["year"])
                year += 0 if len(part["year"]) == 4 else 2000 if year < 69 else 1900
                wall.append(datetime(year, int(month), int(part["day"])) + _since_midnight(part))
            except (ValueError, OverflowError):
                raise self._refuse(code, _NOT_A_TIME) from None
        return pd.DatetimeIndex(wall, dtype="M8[us]").to_numpy()

    def _is_day_first(self, parts: dict[int, dict[str, str]]) -> bool:
        """The order of day and month, from the option or from a day above 12."""
        chosen = self._table.options.day_first
        days_first = [code for code, part in parts.items() if int(part["first"]) > 12]
        days_second = [code for code, part in parts.items() if int(part["other"]) > 12]
        if chosen is not None:
            if against := days_second if chosen else days_first:
                raise self._refuse(
                    against[0], f"does not fit {'--day-first' if chosen else '--month-first'}."
                )
            return chosen
        if days_first and days_second:
            raise self._refuse(
                days_second[0], "has the month first, but other dates have the day first. Use one order."
            )
        cure = "Say which with --day-first or --month-first, or write dates like 2024-03-31."
        short = [part for part in parts.values() if len(part["year"]) == 2 and part["mark"] != "."]
        if short and not days_second and len({p["first"] for p in short}) <= len({p["year"] for p in short}):
            raise self._refuse(next(iter(parts)), f"could begin with the day, the month or the year. {cure}")
        if days_first or days_second:
            return bool(days_first)
        for code, part in parts.items():
            # No country writes the month first with dots.
            if part["mark"] != "." and int(part["first"]) != int(part["other"]):
                raise self._refuse(code, f"is ambiguous: the day or the month could be first. {cure}")
        return True


def _since_midnight(part: dict[str, str]) -> timedelta:
    hour, minute = int(part["hour"] or 0), int(part["minute"] or 0)
    second = float(part["second"].replace(",", ".") or 0)
    if part["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (part["half"] in "pP")
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0):
        raise ValueError
    return timedelta(hours=hour, minutes=minute, seconds=second)


def holds_clock(table: Table, column: Column) -> bool:
    """Whether a column holds times of day without dates."""
    texts = [text for text in distinct(table[column].iloc[:100])[1] if text and text not in _END_OF_DAY]
    if all(re.fullmatch(r"\d{5}([.,]\d+)?", text) for text in texts):
        return False  # a spreadsheet's count of days
    return all(_CLOCK_ALONE.fullmatch(text) or re.fullmatch(r"0[.,]\d+|\d\d?\.0", text) for text in texts)


def read_clock(table: Table, column: Column) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Codes into a column's distinct times of day, those times, and the zone that each states."""
    codes, texts = distinct(table[column])
    texts = [re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFKC", text)) for text in texts]
    texts = ["24:00" if text in _END_OF_DAY else text for text in texts]
    digits = max((len(text) for text in texts if text.isdigit()), default=0)
    # Among 100 and 130, 30 is half past midnight.
    texts = [text.zfill(digits + digits % 2) if text.isdigit() else text for text in texts]
    of_day = all(re.fullmatch(r"0([.,]\d+)?", text) for text in texts)
    clocks, zones = [], []
    for code, text in enumerate(texts):
        match = _CLOCK_ALONE.fullmatch(text)
        try:
            if of_day:
                clocks.append(timedelta(minutes=round(float(text.replace(",", ".")) * 1440)))
            elif match:
                clocks.append(_since_midnight(match.groupdict("")))
            else:
                raise ValueError
        except ValueError:
            raise table.error_at(
                column, codes == code, "is not a time of day. Write it like 14:00."
            ) from None
        zones.append(match["zone"] or "" if match and not of_day else "")
    return codes, np.array(clocks, dtype="m8[us]"), zones
