"""Exports of loggers, services and portals, against values that were worked out by hand."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(os.environ.get("STATIONCAST_DATA", "absent")) / "exports"
CHECKS = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8")) if FOLDER.is_dir() else []


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check["file"])
def test_an_export_gives_its_expected_values(real_data, command, tmp_path, check):
    arguments = ["convert", real_data / "exports" / check["file"], "--out", tmp_path / "out.csv"]
    if check.get("should_stop_without_options"):
        refusal = command(*arguments)
        assert refusal.code and check["options"][0] in refusal.err
    outcome = command(*arguments, *check["options"])
    assert outcome.code == 0, outcome.err
    rows = pd.read_csv(tmp_path / "out.csv", dtype={"station": str})
    rows = rows[pd.to_datetime(rows["time"], utc=True) == check["time"]]
    for key in ("station", "lead_hours"):
        if check.get(key) is not None:
            rows = rows[rows[key] == check[key]]
    assert len(rows) == 1
    for name, expected in check["values"].items():
        found = rows.iloc[0].get(name)
        assert pd.isna(found) if expected is None else found == pytest.approx(expected, abs=0.011), name
