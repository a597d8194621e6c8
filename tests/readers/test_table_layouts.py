import datetime as dt
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stationcast.errors import StationcastError
from stationcast.readers.dispatch import read_guidance, read_observations, read_stations
from stationcast.readers.source import ReadOptions
from tests.readers.tables import TIDY, reports, stamps, write

EXPECTED = pd.DataFrame(
    {
        "time": pd.to_datetime(["2024-03-13 22:00"] * 2 + ["2024-03-13 23:00"] * 2).as_unit("us"),
        "station": ["007", "NA", "007", "NA"],
        "air_temperature": [-1.5, 12, 0.5, 11.5],
        "station_pressure": [1013.2, 998.5, 1012, 999],
        "wind_speed": [3.25, np.nan, 0, 4.5],
    }
)
HEADER, *ROWS = TIDY.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = TIDY.replace(",", ";").replace(".", ",")
SAVED = {
    "tidy": TIDY,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("101", "1.01"),
    "thousands commas": re.sub(r"1(01\d\.\d)", r'"1,\1"', TIDY),
    "tabs": TIDY.replace(",", "\t"),
    "single spaces": TIDY.replace(",", " "),
    "spaces after commas": TIDY.replace(",", ", "),
    "sep line": "sep=;\n" + GERMAN,
    "title": 'Hill "farm, station export\nDate,2024-04-01\n\n' + TIDY,
    "metadata block": "station,latitude,longitude,elevation,name,icao\nA,1,2,3,B,C\n\n" + TIDY,
    "empty rows": HEADER + "\n" + ROWS[0] + ",,,,\n  \n# checked\n" + "".join(ROWS[1:]) + "\n\n",
    "joined files": HEADER + "".join(ROWS[:2]) + "\ufeff" + HEADER + "".join(ROWS[2:]),
    "total": TIDY + "Total,,22.5,4022.7,7.75\n",
    "capitals": "Time,STATION,Air Temperature,stationPressure,Wind speed\n" + BODY,
    "units row": HEADER + "UTC,,°C,[hPa],m/s\n,,Avg,Smp,Avg\n" + BODY,
    "rows end with a separator": HEADER + BODY.replace("\n", ",\n"),
    "header ends with a separator": HEADER.replace("\n", ",\n") + BODY,
    "no last line end": TIDY.rstrip(),
    "windows": TIDY.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": TIDY.replace("\n", "\r"),
    "utf-16": TIDY.encode("utf-16"),
    "windows-1252": ("Café\n" + TIDY.replace("air_temperature", "Température (°C)")).encode("cp1252"),
    "missing word": TIDY.replace("998.5,", "998.5,n/a").replace("-1.5", "−1.5"),
    "missing code": TIDY.replace("998.5,", "998.5,-9999"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    pd.testing.assert_frame_equal(reports(tmp_path, SAVED[form]), EXPECTED)


def test_frames_parquet_and_workbooks_read_the_same(tmp_path):
    local = EXPECTED.assign(time=EXPECTED["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    local.set_index(["time", "station"]).to_parquet(tmp_path / "a.parquet")
    EXPECTED.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1, index=False)
    before = local.copy()
    for source in (local, local.astype(object), tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        pd.testing.assert_frame_equal(read_observations(source).reports, EXPECTED)
    pd.testing.assert_frame_equal(local, before)


def test_rows_of_variable_and_value(tmp_path):
    long = EXPECTED.melt(["time", "station"]).dropna().assign(unit="")
    long.loc[0, ["value", "unit"]] = [271.65, "K"]
    pd.testing.assert_frame_equal(reports(tmp_path, long.to_csv(index=False)), EXPECTED)


def test_a_sheet_per_station_is_read_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Kept by the farm"])
    for title in ("North", "South"):
        sheet = book.create_sheet(title)
        sheet.append(["Date", "Time", "Humidity"])
        sheet.append([dt.date(2024, 3, 1), dt.time(23), 0.65])
        sheet.append([dt.date(2024, 3, 1), dt.timedelta(hours=24), 0.7])
        sheet["C2"].number_format = sheet["C3"].number_format = "0%"
    book.save(tmp_path / "farm.xlsx")
    found = read_observations(tmp_path / "farm.xlsx").reports
    assert found["station"].tolist() == ["North", "North", "South", "South"]
    assert found["relative_humidity"].tolist() == [65, 70, 65, 70]
    assert stamps(found["time"][:2]) == ["2024-03-01 23:00", "2024-03-02 00:00"]


def test_a_folder_with_a_file_per_station_and_their_list(tmp_path):
    for name in ("007", "hill.top"):
        write(
            tmp_path,
            "ID,Timestamp,Temp,Battery\n1,2024-03-01 00:00,1,12\n2,2024-03-01 01:00,2,12\n",
            f"{name}.csv",
        )
    write(tmp_path, "id,lat,lon\n007,50,8\n", "stations.csv")
    write(tmp_path, "forecast_reference_time,lead_hours,station,t2m\n2024-03-01,1,007,9\n", "nwp.csv")
    reading = read_observations(tmp_path)
    assert reading.reports["station"].tolist() == ["007", "007", "hill.top", "hill.top"]
    assert reading.stations.set_index("station")["latitude"].dropna().to_dict() == {"007": 50}
    assert sum("'Battery'" in note for note in reading.notes) == 1
    assert any("nwp.csv" in note and "forecasts" in note for note in reading.notes)


def test_files_of_one_name_are_not_mixed_into_one_station(tmp_path):
    for warmth, folder in enumerate(("north", "south")):
        write(tmp_path / folder, "time,temp\n" + "".join(f"2024-03-01 0{h}:00,{warmth}\n" for h in range(4)))
    with pytest.raises(StationcastError, match="Several files or sheets are called 'logger'"):
        read_observations(tmp_path)


def test_a_stray_spelling_of_an_id_is_the_same_station_unless_they_report_together(tmp_path):
    text = "time,station,temp\n2024-03-01T00,Hill,1\n2024-03-01T01,HILL,2\n2024-03-01T02,Hill,3\n"
    assert set(reports(tmp_path, text)["station"]) == {"Hill"}
    assert set(reports(tmp_path, text.replace("T01", "T00"))["station"]) == {"Hill", "HILL"}


def test_columns_can_be_named(tmp_path):
    text = "When;Mast;Probe 2 (°F);Temp\n2024-03-01 00:00;M1;50;3\n"
    found = reports(tmp_path, text, columns={"time": "when", "station": "Mast", "air_temperature": "Probe 2"})
    assert found.loc[0, ["station", "air_temperature"]].tolist() == ["M1", pytest.approx(10)]
    with pytest.raises(StationcastError, match="--column temp=x: 'temp' is not one of"):
        reports(tmp_path, text, columns={"temp": "x"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows below the header"),
        (b"\x89\x00\x01binary", "not in a known format"),
        (b"PAR1 and then nothing", "cut-short Parquet"),
        (TIDY[:-12], "line 5: 3 cells where the header has 5"),
        (HEADER + BODY * 3 + ROWS[0][:-2], "cut short: it stops at '3.2'"),
        (TIDY.replace("11.5", "11,5"), "line 5: 6 cells"),
        (TIDY.replace("0.5", "0.5.1"), "line 4: '0.5.1' under 'air_temperature' is not a number"),
        (HEADER + "\n# note\n" + BODY.replace("11.5", "warm"), "line 7: 'warm'"),
        (TIDY.replace(",007,0.5", ",,0.5"), "line 4: the empty cell under 'station'"),
        (TIDY.replace("NA", "Zürich").encode().replace(b"007", b"K\xf6ln"), "has garbled letters"),
        (TIDY.replace("007", "7.25E+10"), "a spreadsheet rounded"),
        ('time,temp,remark\n2024-03-01T00,1,"fog\n2024-03-01T01,2,\n', "line 2: a quote is never closed"),
        (TIDY + "time,station,wind_speed,station_pressure,air_temperature\n" + BODY, "other columns"),
        (TIDY.replace("station,", "mast,"), "--column station=HEADER"),
        (TIDY.replace("time,", "when,"), "--column time=HEADER"),
        ("time,station,level\n2024-03-01T00,A,1\n", "no column holds a weather variable"),
        ("time,Temp,Temp\n2024-03-01T00,1,2\n", "could each be air_temperature"),
        ('time,pressure\n2024-03-01T00,"1,013"\n', "decimal comma or a thousands comma"),
    ],
)
def test_a_bad_table_is_refused_with_its_name_and_the_cause(tmp_path, content, message):
    with pytest.raises(StationcastError, match=re.escape(message)) as refusal:
        reports(tmp_path, content)
    assert "logger.csv" in str(refusal.value)


def test_a_table_longer_than_the_head_keeps_every_row(tmp_path):
    times = pd.date_range("2020-01-01", periods=5000, freq="h", unit="us")
    table = pd.DataFrame({"time": times, "station": "Zürich", "air_temperature": np.arange(5000) % 200 / 10})
    text = table.to_csv(index=False)
    pd.testing.assert_frame_equal(reports(tmp_path, text), table)
    with pytest.raises(StationcastError, match="line 5002: 'oops'"):
        reports(tmp_path, text + "2021-01-01 00:00:00,Zürich,oops\n")


@given(cut=st.integers(0, len(TIDY) * 3))
@settings(max_examples=40)
def test_a_cut_table_is_refused_or_gives_only_true_values(tmp_path, cut):
    text = HEADER + BODY * 3 + (BODY * 3)[:cut]
    try:
        found = reports(tmp_path, text)
    except StationcastError:
        return
    truth = pd.concat([EXPECTED] * 6, ignore_index=True)[: len(found)]
    assert ((found == truth) | found.isna()).all(axis=None)


def _workbook():
    file = io.BytesIO()
    EXPECTED.to_excel(file, index=False)
    return file.getvalue()


SAMPLES = [
    (read_observations, TIDY.encode()),
    (read_observations, "Hof\nDatum;Zeit;Temp (°F);Wind\n;;;km/h\n13.03.2024;1:00 pm;41,5;3\n".encode()),
    (read_observations, b"year,month,day,hour,tz,variable,value\n2021,10,31,2,Europe/Vienna,rh,5\n"),
    (read_observations, EXPECTED.to_parquet()),
    (read_observations, _workbook()),
    (read_stations, "id,name,lat,lon,elev (ft)\nA,Top,40°46'N,73.88 W,12\nB,Low,-3,5,\n".encode()),
    (
        lambda path: read_guidance(path, None, ReadOptions()),
        b"run,lead,time,site,u10,v10,cape\n2024-03-01,6,2024-03-01T06,A,1,2,3\n2024-03-01,7,2024-03-01T07,A,1,2,3\n",
    ),
]


@pytest.mark.parametrize("sample", range(len(SAMPLES)))
@given(
    start=st.floats(0, 1),
    length=st.sampled_from([0, 1, 2, 7, 10_000]),
    noise=st.binary(max_size=3) | st.text(',;"\n\t-.:/0159e#²', max_size=4).map(str.encode),
)
@settings(max_examples=20)
def test_a_garbled_table_is_read_or_refused_but_never_crashes(tmp_path, sample, start, length, noise):
    read, content = SAMPLES[sample]
    at = int(start * len(content))
    try:
        assert read(write(tmp_path, content[:at] + noise + content[at + length :])) is not None
    except StationcastError as error:
        assert "logger.csv" in str(error)
