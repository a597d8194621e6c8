"""Matching stations to an export from the WMO's OSCAR/Surface register."""

import re
import unicodedata
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from stationcast._util.geography import chord_to_km, unit_vectors

SAME_SITE_KM = 5.0
SAME_IDENTIFIER_KM = 25.0  # lists round their coordinates, and stations move
SAME_ELEVATION_M = 100.0
SAME_NAME = 0.8
NETWORKS = ("gbon", "rbon", "gsn")


def match_oscar(stations: pd.DataFrame, register: pd.DataFrame) -> pd.DataFrame:
    """For each station, its entry in the register and how sure the match is.

    `oscar_match` is `confirmed`, `candidate`, `conflict` (its identifier belongs to a distant station) or
    `none`. Only a confirmed match passes on the entry's status and memberships.
    """
    entries = register.to_dict("records")
    places = unit_vectors(register["latitude"], register["longitude"])
    by_identifier: dict[str, list[int]] = {}
    for index, entry in enumerate(entries):
        for identifier in _stated_identifiers(entry):
            by_identifier.setdefault(identifier, []).append(index)

    rows = []
    for station in stations.to_dict("records"):
        chord = np.linalg.norm(places - unit_vectors(station["latitude"], station["longitude"]), axis=1)
        distance = chord_to_km(chord)
        found, match = _match(station, entries, by_identifier, distance)
        entry = entries[found] if found is not None and match == "confirmed" else {}
        rows.append(
            {
                "oscar_match": match,
                "oscar_id": "" if found is None else entries[found]["station"],
                "oscar_distance": np.nan if found is None else distance[found],
                "oscar_status": _text(entry, "oscar_status"),
            }
            | {network: pd.notna(entry.get(network)) and bool(entry[network]) for network in NETWORKS}
        )
    return pd.DataFrame(rows, index=pd.Index(stations["station"]))


def _match(
    station: dict, entries: list[dict], by_identifier: dict[str, list[int]], distance: np.ndarray
) -> tuple[int | None, str]:
    def nearest(identifiers: set[str]) -> int | None:
        found = sorted(index for identifier in identifiers for index in by_identifier.get(identifier, []))
        return min(found, key=lambda index: np.nan_to_num(distance[index], nan=np.inf), default=None)

    stated = nearest(_stated_identifiers(station))
    if stated is not None:
        return stated, "conflict" if distance[stated] > SAME_IDENTIFIER_KM else "confirmed"

    # National numbers look like WMO's, so an id that merely could be one needs the place to agree.
    number = re.fullmatch(r"(\d{4,5})|(\d{5})0-?\d{5}", station["station"])
    likely = nearest({_wigos(number[1] or number[2])}) if number else None
    if likely is not None and distance[likely] <= SAME_IDENTIFIER_KM:
        return likely, "confirmed"

    near = sorted(np.flatnonzero(distance <= SAME_SITE_KM).tolist(), key=distance.__getitem__)
    for index in near:
        if _same_metadata(station, entries[index]):
            return index, "confirmed"
    if near:
        return near[0], "candidate"
    return (likely, "candidate") if likely is not None and np.isnan(distance[likely]) else (None, "none")


def _stated_identifiers(row: dict[Any, Any]) -> set[str]:
    found = set(re.findall(r"\b\d+-\d+-\d+-\w+", f"{row['station']} {_text(row, 'wigos_id')}"))
    return found | ({_wigos(_text(row, "wmo_id"))} if _text(row, "wmo_id") else set())


def _wigos(wmo_number: str) -> str:
    return f"0-20000-0-{wmo_number.zfill(5)}"


def _same_metadata(station: dict, entry: dict) -> bool:
    ours, theirs = _words(_text(station, "name")), _words(_text(entry, "name"))
    if not ours or not theirs or abs(station["elevation"] - entry["elevation"]) > SAME_ELEVATION_M:
        return False
    contained = set(ours) <= set(theirs) or set(theirs) <= set(ours)
    return contained or SequenceMatcher(None, " ".join(ours), " ".join(theirs)).ratio() >= SAME_NAME


def _words(name: str) -> list[str]:
    plain = "".join(
        letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter)
    )
    return re.findall(r"\w+", plain.casefold())


def _text(row: dict[Any, Any], column: str) -> str:
    return "" if pd.isna(row.get(column)) else str(row[column]).strip()
