import hashlib
import os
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


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("frame", [sites(2), sites(0), pd.DataFrame(columns=["time", "station"])])
def test_a_converted_station_list_or_an_empty_conversion_is_replaced(tmp_path, frame, name):
    write_table(frame, tmp_path / name, "conversion")
    read = pd.read_parquet if name.endswith("parquet") else pd.read_csv
    assert read(tmp_path / name).shape == frame.shape
    conversion(tmp_path / name, 1)
    assert "wind_speed" in read(tmp_path / name)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(("write", "joined"), [(forecast, True), (forecast, False), (flags, False)])
def test_an_output_that_was_annotated_or_joined_with_others_is_kept(tmp_path, write, joined, name):
    write(path := tmp_path / name, 1)
    rows = pd.read_csv(path) if name == "out.csv" else pd.read_parquet(path)
    if joined:
        rows = pd.concat([rows, rows.assign(forecast_reference_time=rows["time"])])
    else:
        rows["remark"] = "checked by hand"
    (rows.to_csv if name == "out.csv" else rows.to_parquet)(path, index=False)
    with pytest.raises(StationcastError, match="not an earlier output"):
        write(path, 2)


@pytest.mark.parametrize("beside", [True, False])
def test_a_conversion_with_the_first_releases_stamp_is_replaced_unless_it_was_edited(tmp_path, beside):
    path, text = tmp_path / "out.csv", b"time,station,wind_speed\n2024-01-01T00:00Z,A,1.0\n"
    stamp = b"conversion " + hashlib.sha256(text).hexdigest().encode()
    path.write_bytes(text.replace(b"1.0", b"2.0"))
    if beside:
        (tmp_path / ".out.csv.stationcast").write_bytes(stamp)
    else:
        try:
            os.setxattr(path, "user.stationcast", stamp)
        except (AttributeError, OSError):
            pytest.skip("no extended attributes here")
    with pytest.raises(StationcastError, match="not an earlier output"):
        conversion(path, 1)
    path.write_bytes(text)
    conversion(path, 1)
    assert path.read_bytes() != text
