"""The options of `prepare` that a dataset remembers."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import xarray as xr

from stationcast._util.clock import Time, describe, parse_hour
from stationcast.dataset.selection import Box
from stationcast.errors import StationcastError
from stationcast.quality.assessment import TIERS

LONGEST_HOURS = 24 * 366


def checked_settings(
    known_ahead: int | None,
    nwp_delay: int | None,
    max_gap: int | None,
    tier: str | None,
    bbox: str | Sequence[float] | None,
    since: Time | None,
    until: Time | None,
    trust_setup: bool | None,
) -> dict[str, Any]:
    """Those that were given, in a form that JSON can hold."""
    settings: dict[str, Any] = {} if trust_setup is None else {"trust_setup": bool(trust_setup)}
    for name, hours in (("known_ahead", known_ahead), ("nwp_delay", nwp_delay), ("max_gap", max_gap)):
        if hours is not None:
            least = int(name == "known_ahead")
            if hours not in range(least, LONGEST_HOURS + 1):
                option = f"--{name.replace('_', '-')}"
                raise StationcastError(f"{option} is {hours}. Give whole hours, {least} to {LONGEST_HOURS}.")
            settings[name] = int(hours)
    if tier is not None:
        if tier.lower() not in TIERS:
            raise StationcastError(f"--tier {tier} is not a tier. Choose from {', '.join(TIERS)}.")
        settings["tier"] = tier.lower()
    if bbox is not None:
        settings["bbox"] = list(astuple(Box.parse(bbox)))
    for name, time in (("since", since), ("until", until)):
        if time is not None:
            settings[name] = describe(parse_hour(time, f"--{name}")).removesuffix("Z")
    return settings


def known_ahead_of(
    guidance: xr.Dataset | None, given: int | None, label: str, notes: list[str]
) -> int | None:
    """NWP that has only valid times must say how far ahead it was known. Runs say so themselves."""
    if guidance is None or "time" not in guidance.dims:
        if given is not None:
            notes.append("--known-ahead was not used: it is for NWP that has only valid times.")
        return None
    if given is None:
        raise StationcastError(
            f"{label} has valid times but not the runs they came from, and an analysis passed off as a "
            "forecast gives scores that nobody will get. Say with --known-ahead how many hours ahead "
            "each value was known."
        )
    return given
