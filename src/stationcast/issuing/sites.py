"""The sites to forecast, and whether the model can speak for them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stationcast._util.geography import chord_to_km, nearest_points, unit_vectors
from stationcast._util.wording import some
from stationcast.dataset.stations import ATTRIBUTES, Sites
from stationcast.errors import StationcastError
from stationcast.issuing.coverage import Coverage
from stationcast.issuing.notices import Notice
from stationcast.readers.station_ids import match_station_ids

SAME_SITE_KM = 20  # allows for coordinates rounded to a tenth of a degree, and for a move across town
# How far a site without NWP or reports may be from the station whose climatology it borrows.
FURTHEST_KM, FURTHEST_METRES_UP = 250, 1000
NEAREST = 8  # stations, of which one must be within both


def network(known: pd.DataFrame, listed: pd.DataFrame | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Every station to read, and the positions of those to forecast. The others still inform them."""
    if listed is None:
        return known, np.arange(len(known))
    ids = listed["station"].replace(match_station_ids(listed["station"], known["station"]))
    listed = listed.assign(station=ids).drop_duplicates("station").set_index("station")
    known = known.set_index("station")
    _check_same_places(known, listed)
    table = known.combine_first(listed).reindex(list(dict.fromkeys([*known.index, *listed.index])))
    table = table.astype(dict.fromkeys(ATTRIBUTES, float))
    return table.rename_axis("station").reset_index(), table.index.get_indexer(listed.index)


def _check_same_places(known: pd.DataFrame, listed: pd.DataFrame) -> None:
    then, now = (
        unit_vectors(*table.reindex(listed.index, columns=["latitude", "longitude"]).to_numpy(float).T)
        for table in (known, listed)
    )
    km = _km(then, now)
    if len(moved := np.flatnonzero(km > SAME_SITE_KM)):
        station, others = listed.index[moved[0]], listed.index[moved[1:]]
        latitude, longitude = known.loc[station, ["latitude", "longitude"]]
        likewise = f" So it is with {some(others)}." if len(others) else ""
        raise StationcastError(
            f"--stations puts {station} {km[moved[0]]:,.0f} km from where the model learnt it, at latitude "
            f"{latitude:g} and longitude {longitude:g}.{likewise} "
            "Put the coordinates right, or give the new site an id of its own."
        )


def _km(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return chord_to_km(np.linalg.norm(one - other, axis=-1))


def check_served(coverage: Coverage, known: Sites, served: np.ndarray) -> None:
    """Refuse a new site that has no reports and that the NWP does not serve; `served` is `[N]`.

    One that is next to a known station may borrow its climatology.
    """
    bare = (coverage.sites.positions_in(known) < 0) & ~served & ~coverage.reporting.any(axis=1)
    for row in np.flatnonzero(bare):
        place = unit_vectors(coverage.sites.latitude[row], coverage.sites.longitude[row])
        bare[row] = not (_km(place, unit_vectors(known.latitude, known.longitude)) <= SAME_SITE_KM).any()
    if bare.any():
        raise StationcastError(
            f"The NWP does not cover {some(coverage.sites.select(bare).ids)}, and no reports come from it. "
            "Check its id and coordinates in --stations, give NWP or reports for it, or leave it out."
        )


def beyond_the_model(coverage: Coverage, known: Sites) -> tuple[np.ndarray, list[Notice]]:
    """The values `[H, N, V]` that would only be the climate of somewhere else, and warnings of them.

    Raises if that is all that a site would get.
    """
    borrowed = ~coverage.guided & ~coverage.trained & ~coverage.reporting
    rows = np.flatnonzero(borrowed.any(axis=(0, 2)) & (coverage.sites.positions_in(known) < 0))
    beyond, notices, refused, unlevelled = np.zeros_like(borrowed), [], {}, []
    for row, reason in zip(rows, _reasons(coverage.sites.select(rows), known), strict=True):
        station, variables = coverage.sites.ids[row], coverage.variables(borrowed[:, row].any(axis=0))
        if not reason:
            unlevelled += [station] * bool(np.isnan(coverage.sites.elevation[row]))
        elif borrowed[:, row].all():
            refused[station] = reason
        else:
            beyond[:, row] = borrowed[:, row]
            sentence = (
                f"{station} {reason}, and has no reports of {', '.join(variables)}. Where the NWP has none "
                "either, the forecast is left empty."
            )
            leads = np.flatnonzero(borrowed[:, row].any(axis=1)) + 1
            notices.append(Notice("left empty", sentence, (station,), variables, tuple(leads.tolist())))
    if refused:
        first, *others = refused
        raise StationcastError(
            f"The model cannot speak for {first}: it {refused[first]}, and has neither reports nor NWP."
            f"{f' Nor for {some(others)}.' * bool(others)} Check --stations, give the site's own reports, or "
            "train a model with NWP or with stations near it."
        )
    if unlevelled and np.isfinite(known.elevation).any():
        sentence = (
            f"No elevation is given for {some(unlevelled)}. Without NWP or reports, the forecast is for the "
            "height of the nearest station: add an elevation column to --stations."
        )
        notices.append(Notice("height unknown", sentence, tuple(unlevelled)))
    return beyond, notices


def _reasons(sites: Sites, known: Sites) -> Iterator[str]:
    """Why each site cannot borrow a known station's climatology; empty if it can."""
    if not len(sites):
        return
    known = known.select(known.located)
    lenders = unit_vectors(known.latitude, known.longitude)
    nearest = np.zeros((len(sites), min(NEAREST, len(known))), int)
    distance = np.zeros(nearest.shape)
    if len(known) and (located := sites.located).any():
        places = unit_vectors(sites.latitude[located], sites.longitude[located])
        nearest[located], distance[located] = nearest_points(lenders, places, NEAREST)
    for located, elevation, near, km in zip(sites.located, sites.elevation, nearest, distance, strict=True):
        climb = np.nan_to_num(elevation - known.elevation[near])
        if not (located and len(known)):
            yield "cannot be placed among the model's stations, for want of coordinates"
        elif km[0] > FURTHEST_KM:
            yield f"is {km[0]:,.0f} km from the model's nearest station, {known.ids[near[0]]}"
        elif not ((km <= FURTHEST_KM) & (np.abs(climb) <= FURTHEST_METRES_UP)).any():
            side = "above" if climb[0] > 0 else "below"
            yield f"is {abs(climb[0]):,.0f} m {side} the model's nearest station, {known.ids[near[0]]}"
        else:
            yield ""
