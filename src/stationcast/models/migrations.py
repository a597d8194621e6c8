"""From each earlier model format to the next. A step rewrites a temporary copy, never the user's folder.

The names and numbers here record what an earlier release did, so they are not shared with today's code.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from stationcast._util.storage import load_arrays, load_json, save_arrays, save_json

Json = dict[str, Any]

_LIMITS = {
    "air_temperature": (-90.0, 60.0),
    "station_pressure": (300.0, 1100.0),
    "relative_humidity": (0.0, 100.0),
    "wind_speed": (0.0, 100.0),
}
_COMPARABLE = ("relative_humidity", "wind_speed")
_AT_ISSUE = (
    "last, hour before, 3 hours, 6 hours, 12 hours, day, day before, same hours yesterday, level, "
    "near last, near day, region last, region day, northward, eastward, silence"
)
_BY_LEAD = "yesterday, two days ago, daily bias, daily cycle"
_OF_NWP = (
    "from horizon mean, from yesterday, from now, trend, nearby hours, earlier hours, later hours, "
    "previous run, older runs, oldest runs, anomaly, anomaly now, region anomaly"
)
_SUN = ("solar sine", "solar cosine", "solar sine 2", "solar cosine 2", "sun")
_SECTORS = ("wind east", "wind north", "wind east north", "wind east less north", "wind calm")
_ACROSS_VARIABLES = "last, day, near last, anomaly, from now, from horizon mean, trend, older runs"


def _from_format_1(folder: Path, description: Json) -> Json:
    """Format 1 knew variables by name alone, and predictors by position."""
    task = description["task"]
    variables = task["variables"]
    without_nwp = task | {"fields": []}
    for path in folder.rglob("ridge.safetensors"):
        _name_ridge(path.parent, without_nwp if path.parent.name == "without-nwp" else task)
    for path in folder.rglob(f"trees_{variables[0]}.txt"):
        save_json(path.with_name("trees.json"), {name: _of_trees(task, name) for name in variables})
    for path in folder.rglob("encoding.safetensors"):
        covariates = []
        if "future" in load_arrays(path):
            covariates = _by_lead(task if load_json(path.with_name("network.json"))["nwp"] else without_nwp)
        save_json(path.with_name("encoding.json"), {"covariates": covariates})

    guided = [name for name, is_guided in zip(variables, task["guided"], strict=False) if is_guided]
    source = {"fields": task["fields"], "guided": guided, "cells": task["cells"]}
    return description | {
        "task": {key: task[key] for key in ("history", "horizon", "longest_gap")},
        "variables": [
            {"name": name, "limits": _LIMITS[name], "comparable": name in _COMPARABLE} for name in variables
        ],
        "sources": {"nwp": source} if task["fields"] else {},
        "cuts": [],
    }


def _name_ridge(folder: Path, task: Json) -> None:
    variables = task["variables"]
    at_issue, by_lead = _each(_AT_ISSUE, variables), _by_lead(task)
    interactions = [
        f"{name} × {clock}"
        for group in ("last", "day", "anomaly" if task["fields"] else "yesterday")
        for clock in _SUN[:2]
        for name in _each(group, variables)
    ]
    targets = dict.fromkeys(variables, ("constant", *at_issue, *by_lead, *interactions))
    save_json(folder / "ridge.json", {"at_issue": at_issue, "by_lead": by_lead, "targets": targets})
    arrays = load_arrays(folder / "ridge.safetensors")
    by_target = zip(variables, arrays.pop("coefficients").swapaxes(0, 1), strict=True)
    save_arrays(
        folder / "ridge.safetensors", arrays | {f"coefficients: {name}": of for name, of in by_target}
    )


def _by_lead(task: Json) -> list[str]:
    variables, fields = task["variables"], task["fields"]
    own, shared = _BY_LEAD, [*_SUN, *(f"anchor {name}" for name in variables if name in _COMPARABLE)]
    if fields:
        windy, extra = "eastward_wind" in fields, fields[len(variables) :]
        own += f", {_OF_NWP}" + ", other cells" * (task["cells"] > 1)
        own += ", swing east, swing north, swing calm" * windy
        for change in ("from yesterday", "from now", "nearby hours"):
            shared += [f"extra {name} {change}" for name in extra]
        shared += [*_SECTORS * windy, *(f"extra {name}" for name in extra)]
    return _each(own, variables) + shared


def _of_trees(task: Json, target: str) -> list[str]:
    variables = task["variables"]
    across = _each(_ACROSS_VARIABLES, variables)
    return [
        *(
            name
            for name in _each(_AT_ISSUE, variables) + _by_lead(task)
            if name.partition(": ")[2] in (target, "") or name in across
        ),
        *_each("ridge", variables),
        *(f"ridge forecast: {name}" for name in variables if name in _COMPARABLE),
        *("latitude", "longitude", "elevation", f"usual error: {target}", "lead", "solar hour"),
    ]


def _each(groups: str, variables: Sequence[str]) -> list[str]:
    return [f"{group}: {name}" for group in groups.split(", ") for name in variables]


MIGRATIONS: dict[int, Callable[[Path, Json], Json]] = {1: _from_format_1}
