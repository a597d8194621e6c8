import shutil

import pandas as pd
import pytest

from stationcast.dataset.stations import Sites
from stationcast.errors import StationcastError
from stationcast.workflows.convert import convert
from stationcast.workflows.prepare import prepare
from stationcast.writers.forecasts import write_forecast
from stationcast.writers.tables import write_table
from tests.quality.weather import at, sites, table, weather

TABLES = ["out.csv", "out.csv.gz", "out.parquet"]


def forecast(path, size):
    rows = {"forecast_reference_time": at(0), "lead_hours": 1, "time": at(1), "station": ["S0"]}
    write_forecast(
        pd.DataFrame(rows | {"wind_speed": size, "basis": "nwp"}),
        Sites.of(sites(1).assign(model_elevation=0)),
        "ridge",
        path,
    )


def flags(path, size):
    prepare(table(weather(1, 5)).assign(wind_speed=-size), flags=path)


def conversion(path, size):
    convert(table(weather(1, size)), out=path)


@pytest.mark.parametrize(
    ("write", "name"),
    [(forecast, "out.nc"), *((write, name) for write in (forecast, flags, conversion) for name in TABLES)],
)
def test_a_copy_of_an_output_is_replaced_by_its_own_kind_only(tmp_path, write, name):
    write(tmp_path / name, 1)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    copy = shutil.copyfile(tmp_path / name, tmp_path / f"copy-{name}")  # the bytes alone
    before = copy.read_bytes()
    for other in {forecast, flags, conversion} - {write} if name != "out.nc" else ():
        with pytest.raises(StationcastError, match="not an earlier output"):
            other(copy, 2)
    write(copy, 2)
    assert copy.read_bytes() != before


@pytest.mark.parametrize("write", [forecast, flags, conversion])
@pytest.mark.parametrize("name", ["unix.csv", "windows.csv", "mine.csv.gz", "mine.parquet", "text.parquet"])
def test_a_users_file_is_kept_even_if_it_looks_like_a_conversion(tmp_path, write, name):
    path, reports = tmp_path / name, convert(table(weather(1, 5)))
    if name == "mine.parquet":
        reports.to_parquet(path)
    else:
        ending = "\r\n" if name == "windows.csv" else "\n"
        reports.to_csv(path, index=False, date_format="%Y-%m-%dT%H:%MZ", lineterminator=ending)
    before = path.read_bytes()
    with pytest.raises(StationcastError, match="not an earlier output"):
        write(path, 1)
    assert path.read_bytes() == before


def test_a_conversion_that_was_added_to_is_kept(tmp_path):
    reports = convert(table(weather(1, 5)), out=tmp_path / "out.csv")
    reports.to_csv(tmp_path / "out.csv", mode="a", header=False, index=False)
    with pytest.raises(StationcastError, match="not an earlier output"):
        write_table(reports, tmp_path / "out.csv", "conversion")
