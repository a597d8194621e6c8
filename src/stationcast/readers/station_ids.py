"""Matching the ids in data files to those in the station list."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from stationcast._util import memmap

_DATED = re.compile(r"(.+)[-_ ]((?:19|20)\d\d)(?:[-_]?(\d\d)(?:[-_]?(\d\d))?)?")
_MONTH = pd.Timedelta(days=31)
Span = tuple[pd.Timestamp, pd.Timestamp]


def _any_case(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _as_spreadsheet_leaves_it(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(?:\.0+)?", name.strip())
    return number[1] if number else _any_case(name)


def _group(pairs: Iterable[tuple[str, str]], key: Callable[[str], str]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for name, station in pairs:
        groups[key(name)].add(station)
    return groups


def match_station_ids(
    ids: Iterable[str], listed: pd.DataFrame | Iterable[str], rows: pd.DataFrame | None = None
) -> dict[str, str]:
    """Ids in the data -> ids in the list. Those without one clear match are absent.

    An exact match comes first; then one that ignores letter case, then leading zeros, which spreadsheets
    lose; then the list's `icao`, `wmo_id` and `wigos_id`. Last, a file name may end in its period, as
    KJFK_2024 does, if the times of its `rows` bear that out.
    """
    stations = listed if isinstance(listed, pd.DataFrame) else pd.DataFrame({"station": list(listed)})
    own = [(station, station) for station in stations["station"]]
    others = [
        (str(name), station)
        for column in ("icao", "wmo_id", "wigos_id")
        if column in stations
        for name, station in zip(stations[column], stations["station"], strict=True)
        if pd.notna(name)
    ]
    by_number = _group(own, _as_spreadsheet_leaves_it)
    lookups: list[tuple[dict[str, set[str]], Callable[[str], str]]] = [
        (_group(own, str), str),
        (_group(own, _any_case), _any_case),
        (by_number, _as_spreadsheet_leaves_it),
        (_group(others, _as_spreadsheet_leaves_it), _as_spreadsheet_leaves_it),
    ]
    names = list(dict.fromkeys(ids))
    alike = _group(((name, name) for name in names), _as_spreadsheet_leaves_it)
    matches = {}
    for name in names:
        found = next((groups[key(name)] for groups, key in lookups if key(name) in groups), set())
        if len(found) == 1:
            (station,) = found
            # Zeros get lost, never added: where the data has both 007 and 7, the listed 7 is not 007.
            padded = name.startswith("0") and len(name) > len(station)
            if not (padded and station in alike[_as_spreadsheet_leaves_it(name)]):
                matches[name] = station
    dated = [match for name in names if name not in matches and (match := _DATED.fullmatch(name))]
    if dated and rows is not None:
        spans, undated = _spans(rows), _group(((station, name) for name, station in matches.items()), str)
        for match in dated:
            found = by_number.get(_as_spreadsheet_leaves_it(match[1]), set())
            if len(found) == 1 and match[0] in spans and _is_period(match, *spans[match[0]]):
                (station,) = found
                rivals = (spans[name] for name in undated[station] if name in spans)
                if not any(_mostly_within(spans[match[0]], rival) for rival in rivals):
                    matches[match[0]] = station
    return matches


def _spans(rows: pd.DataFrame) -> dict[str, Span]:
    """The first and last time of each id."""
    time = "time" if "time" in rows else "forecast_reference_time"
    parts = [part.groupby("station", observed=True)[time].agg(["min", "max"]) for part in memmap.parts(rows)]
    spans = pd.concat(parts).groupby(level=0, observed=True).agg({"min": "min", "max": "max"})
    return {name: (first, last) for name, first, last in spans.itertuples()}


def _is_period(name: re.Match[str], first: pd.Timestamp, last: pd.Timestamp) -> bool:
    """A year must hold the reports. A month or a day may also be that on which they were exported."""
    try:
        start = pd.Timestamp(int(name[2]), int(name[3] or 1), int(name[4] or 1))
    except ValueError:
        return False
    if name[3]:
        return first - _MONTH <= start <= last + 12 * _MONTH
    return start - _MONTH <= first and last <= start + 13 * _MONTH


def _mostly_within(span: Span, other: Span) -> bool:
    """Two ids that report side by side are two stations."""
    return min(span[1], other[1]) - max(span[0], other[0]) >= (span[1] - span[0]) / 2


def unify_spellings(
    rows: pd.DataFrame, ids: Iterable[str], axes: Sequence[str] = ("time",)
) -> dict[str, str]:
    """Rarer spellings of an id -> the usual one, if only letter case differs and they are not two series.

    Two series give other values for most of the same times. A row that was sent twice does not.
    """
    usual: dict[str, str] = {}
    for spellings in _group(((name, name) for name in ids), _any_case).values():
        if len(spellings) > 1 and len(
            own := rows[rows["station"].isin(spellings)].astype({"station": "str"})
        ):
            counts = own["station"].value_counts()
            different = own.drop_duplicates(own.columns.drop("station")).drop_duplicates([*axes, "station"])
            if different.duplicated(list(axes)).sum() <= counts.iloc[1:].sum() / 2:
                usual |= dict.fromkeys(spellings - {counts.index[0]}, counts.index[0])
    return usual
