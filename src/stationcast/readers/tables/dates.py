"""Dates and clock times in their many spellings, as wall-clock times with the zone that each states.

Arrow and pandas do what they can. dateutil refuses 24:00, 14.30 and 2024033114, and guesses at 24/03/14.
"""

import re
import unicodedata
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from stationcast.readers.tables.headers import Column
from stationcast.readers.tables.table import Table, distinct

_ZONE = r"(?P<zone>(?:UTC|GMT)?\s*[+-]\d\d?(?::?\d\d)?|[A-Z][A-Za-z_/]*)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    rf"\s*(?:(?P<half>(?i:[ap]))(?:\.?[mM]\.?|$)|h|Uhr)?\s*{_ZONE}"
)
_PART = r"(?:\d{1,4}(?!\d)(?:st|nd|rd|th)?|[A-Za-z]{3,9}(?![a-z]))[-/., 年月]{0,3}"
_DATE = rf"(?:18|19|20|21)\d{{6}}|\d{{4}}-\d{{3}}(?!\d)|{_PART}{_PART}\d{{1,4}}(?!\d)日?"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_STAMP = re.compile(rf"{_WEEKDAY}(?P<date>{_DATE})(?:(?:[Tt_, ]*| at | - |(?<=\d{{8}}):){_CLOCK})?")
_NUMERIC = re.compile(r"(?P<first>\d\d?)(?P<mark>[-/. ]) ?(?P<other>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)")
# Of a date's parts, with spaces between them. These leave no doubt about the order.
_FORMATS = ("%Y %m %d", "%Y%m%d", "%Y %j", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_CLOCK_ALONE = re.compile(rf"(?:1899-12-3[01][T ])?{_CLOCK}")
_MONTH = re.compile(r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_END_OF_DAY = ("1900-01-01 00:00:00", "1 day, 0:00:00")  # how a workbook gives 24:00
_NOT_A_TIME = "is not a date and time. Write it like 2024-03-31 14:00."


def is_date(text: str) -> bool:
    """Whether a cell is written like a date, with or without a time of day."""
    match = _STAMP.fullmatch(text.strip()[:80])
    return match is not None and not re.search("[A-Za-z]{3}", _MONTH.sub("", match["date"]))


def states_zone(text: str) -> bool:
    match = _STAMP.fullmatch(text.strip()[:80])
    return bool(match and match["zone"])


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
        parts, clocks = [], []
        for code, text in enumerate(texts):
            try:
                if not (match := _STAMP.fullmatch(text[:80])):
                    raise ValueError
                parts.append(match.groupdict(""))
                clocks.append(_since_midnight(parts[-1]))
            except ValueError:
                raise self._refuse(code, _NOT_A_TIME) from None
        self.has_clock = any(part["hour"] for part in parts)
        self.zones = [part["zone"] for part in parts]
        days, dates = pd.factorize(pd.Index([part["date"] for part in parts]))
        firsts = np.unique(days, return_index=True)[1]
        numeric = {
            int(firsts[day]): match for day, date in enumerate(dates) if (match := _NUMERIC.fullmatch(date))
        }
        order = "%d %m" if self._is_day_first(numeric) else "%m %d"
        words = pd.Series(
            [" ".join(re.findall(r"\d+|[A-Za-z]{3}", _MONTH.sub(r"\1", date))) for date in dates]
        )
        found = pd.Series(pd.NaT, words.index, "M8[us]")
        for layout in (f"{order} %Y", f"{order} %y", *_FORMATS):
            if (unread := found.isna()).any():
                found[unread] = pd.to_datetime(words[unread], format=layout, errors="coerce")
        if found.isna().any():
            raise self._refuse(firsts[found.isna().argmax()], _NOT_A_TIME)
        return found.to_numpy()[days] + np.array(clocks, dtype="m8[us]")

    def _is_day_first(self, dates: dict[int, re.Match[str]]) -> bool:
        """The order of day and month: from a day above 12, the header, the layout, or the option."""
        table = self._table
        days_first = [code for code, date in dates.items() if int(date["first"]) > 12]
        days_second = [code for code, date in dates.items() if int(date["other"]) > 12]
        if days_first and days_second:
            raise self._refuse(
                days_second[0], "has the month first, but other dates have the day first. Use one order."
            )
        stated = self._stated_order()
        # No country writes the month first with dots.
        undotted = [code for code, date in dates.items() if date["mark"] != "."]
        if stated in ("day first", "month first"):
            return bool(days_first) or (not days_second and (stated == "day first" or not undotted))
        if (chosen := table.options.day_first) is not None:
            if against := days_second if chosen else days_first:
                raise self._refuse(
                    against[0], f"does not fit {'--day-first' if chosen else '--month-first'}."
                )
            return chosen
        short = [dates[code] for code in undotted if len(dates[code]["year"]) == 2 and not stated]
        unclear = [code for code in undotted if int(dates[code]["first"]) != int(dates[code]["other"])]
        if short and not days_second and len({d["first"] for d in short}) <= len({d["year"] for d in short}):
            self._need_order(
                undotted[0], "could begin with the day, the month or the year. Write the year in full"
            )
        elif unclear and not days_first and not days_second:
            self._need_order(
                unclear[0], "is ambiguous: the day or the month could be first. Write it like 2024-03-31"
            )
        return not days_second

    def _stated_order(self) -> str:
        if found := re.search(r"(?i)(dd?\W?mm?|mm?\W?dd?)\W?yy", self._column.header):
            return "day first" if found[1][0] in "dD" else "month first"
        return self._table.known.dates if self._table.known else ""

    def _need_order(self, code: int, problem: str) -> None:
        cell = self._table.cell_at(self._column, self.codes == code)
        self._table.need(f"{cell} {problem}, or give the order.", "--day-first or --month-first")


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
    if (table.known and table.known.hhmm) or re.search(r"(?i)hhmm|h(ou)?r.?min", column.header):
        digits = max(digits, 4)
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
