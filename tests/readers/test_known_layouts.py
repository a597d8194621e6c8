import csv
import io
import re

import openpyxl
import pandas as pd
import pytest

from stationcast.errors import StationcastError
from stationcast.readers.dispatch import read_observations, read_stations
from stationcast.readers.source import ReadOptions
from tests.readers.export_samples import EXPORTS
from tests.readers.tables import write


def rows_of(export):
    if export.separator == " ":
        return [line.split() for line in export.text.splitlines()]
    return list(csv.reader(io.StringIO(export.text), delimiter=export.separator))


def as_spreadsheet(export, separator, change=str):
    """With every row as wide as the widest, and empty rows at the end."""
    rows, file = [*rows_of(export), [], []], io.StringIO()
    width = max(map(len, rows))
    csv.writer(file, delimiter=separator).writerows(
        [*map(change, row), *[""] * (width - len(row))] for row in rows
    )
    return file.getvalue()


def in_german(cell):
    cell = re.sub(r"^(\d{4})-(\d\d)-(\d\d)(?=$| \d\d:\d\d)", r"\3.\2.\1", cell)
    return re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell)


def as_workbook(export):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows_of(export):
        book.active.append(row)
    book.save(file)
    return file.getvalue()


SAVED = {
    "as it came": lambda export: export.text,
    "windows": lambda export: export.text.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": lambda export: export.text.encode("utf-16"),
    "empty rows": lambda export: "\n" + export.text + "\n\n",
    "spreadsheet": lambda export: as_spreadsheet(export, ","),
    "german spreadsheet": lambda export: (
        as_spreadsheet(export, ";", in_german).replace("℃", "°C").encode("cp1252")
    ),
    "workbook": as_workbook,
}
# Splitting at spaces cannot keep Davis's upper header row above its columns.
ALIGNED = ("Davis", "Davis, older and in Spanish")
CASES = [(name, form) for name in EXPORTS for form in list(SAVED)[: 4 if name in ALIGNED else None]]


def read(folder, export, content=None, **options):
    path = write(folder, export.text if content is None else content, export.name)
    return read_observations(path, ReadOptions(**export.options | options))


@pytest.mark.parametrize(("name", "form"), CASES)
def test_an_export_gives_the_right_values_however_it_was_saved(tmp_path, name, form):
    export = EXPORTS[name]
    reports = read(tmp_path, export, SAVED[form](export)).reports.set_index(["time", "station"])
    found = reports.loc[pd.Timestamp("2024-03-13 14:00"), export.station]
    assert found.dropna().to_dict() == pytest.approx(export.values, abs=0.01)


@pytest.mark.parametrize("name", [name for name, export in EXPORTS.items() if "time_zone" in export.options])
def test_local_times_need_their_zone(tmp_path, name):
    with pytest.raises(StationcastError, match="--time-zone ZONE"):
        read(tmp_path, EXPORTS[name], time_zone=None)


@pytest.mark.parametrize("name", ["DWD POI", "MIDAS", "NDBC, drifting", "NRG", "USCRN", "Meteostat"])
def test_options_meant_for_other_files_do_not_overrule_a_layout(tmp_path, name):
    other = read(tmp_path, EXPORTS[name], time_zone="Asia/Tokyo", units={"wind_speed": "ft/s"})
    pd.testing.assert_frame_equal(other.reports, read(tmp_path, EXPORTS[name]).reports)


def test_naming_a_column_and_its_unit_overrules_a_layout(tmp_path):
    found = read(tmp_path, EXPORTS["Meteostat"], columns={"wind_speed": "wspd"}, units={"wind_speed": "m/s"})
    assert found.reports["wind_speed"].tolist() == [36]


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("Synoptic", {"latitude": 37.13, "longitude": -122.17, "elevation": 304.8}),
        ("NRG", {"latitude": 44.5, "longitude": -73.2}),
        ("MIDAS", {"latitude": 53, "longitude": -1.5}),
        ("Environment Canada, older", {"latitude": 45.52, "longitude": -75.56}),
        ("TOA5", {}),
    ],
)
def test_a_position_above_the_table_is_the_stations(tmp_path, name, place):
    assert read(tmp_path, EXPORTS[name]).stations.select_dtypes(float).iloc[0].to_dict() == pytest.approx(
        place
    )


def test_a_logger_with_names_of_its_own_is_asked_about_and_not_left_out(tmp_path):
    write(tmp_path, EXPORTS["Meteostat"].text, "a.csv")
    write(tmp_path, "TOA5,Mast\nTIMESTAMP,RECORD,Screen\nTS,RN,F\n,,Avg\n2024-03-13 14:00:00,1,32\n", "b.dat")
    with pytest.raises(StationcastError, match="--column air_temperature=HEADER"):
        read_observations(tmp_path, ReadOptions(time_zone="UTC"))
    named = ReadOptions(columns={"air_temperature": "Screen"}, time_zone="UTC")
    assert read_observations(tmp_path / "b.dat", named).reports["air_temperature"].item() == pytest.approx(0)


def test_the_station_list_of_midas_has_the_ids_of_its_reports(tmp_path):
    text = "data\nsrc_id,station_name,station_latitude,station_longitude\n160,HILL,57.2,-2.2\nend data\n"
    assert read_stations(write(tmp_path, text)).iloc[0, :3].tolist() == ["160", 57.2, -2.2]


def test_a_layout_is_known_in_a_data_frame():
    frame = pd.read_csv(io.StringIO(EXPORTS["Meteostat"].text)).assign(station="A")
    assert read_observations(frame).reports["wind_speed"].tolist() == [10]


def test_a_product_without_weather_is_left_out(tmp_path):
    write(tmp_path, EXPORTS["NDBC, continuous winds"].text, "a.cwind")
    write(
        tmp_path,
        "#YY  MM DD hh mm PRES PTIME WSPD WDIR WTIME\n2024 03 13 14 00 1001.0 1310 19.0 200 1320\n",
        "a.supl",
    )
    reading = read_observations(tmp_path)
    assert reading.reports["wind_speed"].tolist() == [4, 10]
    assert any("a.supl: left out" in note for note in reading.notes)


@pytest.mark.parametrize(
    "name", ["MIDAS", "NDBC, drifting", "SMHI", "USCRN, five-minute", "Environment Canada, older"]
)
def test_an_export_that_is_cut_short_is_refused(tmp_path, name):
    lines = EXPORTS[name].text.removesuffix("end data\n").splitlines(keepends=True)
    longest = max(lines[-2:], key=lambda line: (line[0] != "#", len(line)))
    with pytest.raises(StationcastError, match="cut short"):
        read(tmp_path, EXPORTS[name], "".join(lines) + longest[: len(longest) // 2])
