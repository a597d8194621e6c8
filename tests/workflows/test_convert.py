import json

import numpy as np
import pandas as pd
import pytest

from stationcast.errors import StationcastError
from stationcast.workflows.convert import convert
from stationcast.workflows.prepare import prepare
from tests.quality.weather import at, sites, table, weather
from tests.workflows.inputs import grid, runs

NWP_COLUMNS = ["forecast_reference_time", "lead_hours", "time", "station", "air_temperature"]


@pytest.fixture
def reports():
    times = [at(0.25), at(1), at(1)]
    return pd.DataFrame(
        {"time": times, "station": ["007", "=1+1", "=1+1"], "air_temperature": [1.5, 2.0, 99]}
    )


def test_reports_come_out_as_they_went_in_and_ids_stay_text(command, reports, tmp_path):
    reports.to_csv(tmp_path / "in.csv", index=False)
    assert command("convert", tmp_path / "in.csv", "--out", tmp_path / "out.csv").code == 0
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "time,station,air_temperature",
        "2024-03-01T00:15Z,007,1.5",
        "2024-03-01T01:00Z,'=1+1,2.0",
        "2024-03-01T01:00Z,'=1+1,99.0",
    ]
    convert(tmp_path / "out.csv", out=tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(convert(tmp_path / "out.parquet"), reports, check_dtype=False)


def test_a_station_list_selects():
    assert set(convert(table(weather(3, 5)), stations=sites(2))["station"]) == {"S0", "S1"}


def test_runs_get_their_valid_times():
    converted = convert(runs(2))
    assert list(converted) == NWP_COLUMNS
    assert converted["time"].iloc[-1] == at(48 + 36)
    np.testing.assert_allclose(converted["air_temperature"], runs(2)["air_temperature"], rtol=1e-6)


def test_an_analysis_gives_its_nearest_cell_and_no_run(tmp_path):
    convert(grid(), stations=sites(1), out=tmp_path / "points.csv")
    written = pd.read_csv(tmp_path / "points.csv")
    assert list(written) == NWP_COLUMNS
    assert written[NWP_COLUMNS[:2]].isna().all(axis=None)
    nearest = grid()["t2m"].sel(latitude=50, longitude=8) - 273.15
    np.testing.assert_allclose(written["air_temperature"], nearest, atol=1e-4)


@pytest.mark.parametrize("name", ["points.csv", "points.parquet"])
def test_a_converted_analysis_serves_as_nwp(tmp_path, name):
    written = convert(grid(), stations=sites(2), out=tmp_path / name)
    dataset = prepare(table(weather(2, 72)), stations=sites(2), nwp=tmp_path / name, known_ahead=24)
    assert [name for name in dataset if name.startswith("nwp_")] == ["nwp_air_temperature"]
    assert dataset["nwp_air_temperature"].dims == ("nwp_time", "station", "cell")
    np.testing.assert_allclose(
        dataset["nwp_air_temperature"].values.ravel(), written["air_temperature"], atol=1e-4
    )


def test_an_unknown_extension_is_refused_before_reading(tmp_path):
    with pytest.raises(StationcastError, match=r"\.csv or \.parquet"):
        convert(tmp_path / "absent.csv", out=tmp_path / "out.xlsx")


def test_every_sample_gives_its_expected_values(real_data, tmp_path):
    checks = json.loads((real_data / "formats/expected.json").read_text(encoding="utf-8"))
    by_file = {}
    for check in checks:
        if check["time"] and "member" not in check:
            by_file.setdefault(check["file"], []).append(check)
    assert len(by_file) > 30
    for file, checks in by_file.items():
        places = [
            {"station": f"P{n}", "latitude": c["latitude"], "longitude": c["longitude"]}
            for n, c in enumerate(checks)
            if "latitude" in c
        ]
        convert(
            real_data / "formats" / file,
            stations=pd.DataFrame(places) if places else None,
            out=tmp_path / "out.csv",
        )
        rows = pd.read_csv(tmp_path / "out.csv", dtype={"station": str})
        for number, check in enumerate(checks):
            found = rows[rows["station"] == (f"P{number}" if places else check["station"])]
            for column in {"time", "forecast_reference_time"} & check.keys():
                times = pd.to_datetime(found[column], utc=True)
                found = found[times == check[column] if check[column] else times.isna()]
            assert len(found) or all(value is None for value in check["values"].values()), check
            for name, expected in check["values"].items():
                values = found[name].dropna() if name in found else []
                if expected is None:
                    assert not len(values), (check, name)
                else:
                    error = values - expected
                    error = ((error + 180) % 360 - 180) / 20 if name == "wind_direction" else error
                    assert error.abs().min() <= 0.02, (check, name, values)
