"""Matching the ids in data files to those in the station list."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

import pandas as pd


def _any_case(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _as_spreadsheet_leaves_it(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(?:\.0+)?", name.strip())
    return number[1] if number else _any_case(name)


def _without_period(name: str) -> str:
    return _as_spreadsheet_leaves_it(re.sub(r"[-_ ](19|20)\d\d([-_]?\d\d){0,2}$", "", name))


def _group(pairs: Iterable[tuple[str, str]], key: Callable[[str], str]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for name, station in pairs:
        groups[key(name)].add(station)
    return groups


def match_station_ids(ids: Iterable[str], listed: pd.DataFrame | Iterable[str]) -> dict[str, str]:
    """Ids in the data -> ids in the list. Those without one clear match are absent.

    An exact match comes first; then one that ignores letter case, then leading zeros, which spreadsheets
    lose; then the list's `icao`, `wmo_id` and `wigos_id`. Last, a file name may end in its period: KJFK_2024.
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
        (by_number, _without_period),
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
    return matches


def unify_spellings(reports: pd.DataFrame, ids: Iterable[str]) -> dict[str, str]:
    """Rarer spellings of an id -> the usual one, where they differ in letter case and never share a time."""
    usual: dict[str, str] = {}
    for spellings in _group(((name, name) for name in ids), _any_case).values():
        if len(spellings) > 1:
            rows = reports.loc[reports["station"].isin(spellings), ["time", "station"]]
            rows = rows.astype({"station": "str"}).drop_duplicates()
            if len(rows) and rows["time"].is_unique:
                commonest = rows["station"].value_counts().index[0]
                usual |= dict.fromkeys(spellings - {commonest}, commonest)
    return usual
