"""Downloads from providers give the values that their specifications say, or a clear refusal."""

import csv
import io
import json
import re
import zipfile
from importlib.resources import files

import openpyxl
import pandas as pd
import pytest

from stationcast.errors import StationcastError
from stationcast.readers.dispatch import read_observations, read_stations
from stationcast.readers.providers import find_reader
from stationcast.readers.source import ReadOptions
from stationcast.workflows.convert import convert
from tests.readers.archive_samples import SAMPLES, isd_record, read, source_of
from tests.readers.provider_samples import DOWNLOADS, NAN, SHEETS, lines, open_meteo


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_row(table, time, values):
    rows = table[table["time"] == pd.Timestamp(time).tz_localize(None)]
    for key in {"station", "lead_hours"} & set(values):
        rows = rows[rows[key] == values[key]]
    assert len(rows) == 1, table
    found = {name: rows.iloc[0].get(name, NAN) for name in values}
    assert found == pytest.approx(values, abs=0.006, nan_ok=True)


def assert_gives(path, download):
    assert_row(convert(path), download.time, download.values)
    if download.place:
        place = read_stations(path).iloc[0][["latitude", "longitude", "elevation"]]
        assert tuple(place) == pytest.approx(download.place)


@pytest.mark.parametrize("kind", DOWNLOADS)
def test_a_download_gives_what_it_says(tmp_path, kind):
    download = DOWNLOADS[kind]
    assert_gives(saved(tmp_path, download.name, download.text), download)


@pytest.mark.parametrize("kind", DOWNLOADS)
def test_saving_on_windows_changes_nothing(tmp_path, kind):
    download = DOWNLOADS[kind]
    content = download.text.replace("\n", "\r\n\r\n").encode("utf-16")
    assert_row(convert(saved(tmp_path, download.name, content)), download.time, download.values)


def as_german_csv(rows):
    def spelt(cell):
        cell = re.sub(r"^(\d{4})-(\d\d)-(\d\d)T", r"\3.\2.\1 ", cell)
        return re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell)

    text, width = io.StringIO(), max(map(len, rows))
    padded = ([*map(spelt, row), *[""] * (width - len(row))] for row in [["Wetter"], [], *rows, []])
    csv.writer(text, delimiter=";").writerows(padded)
    return text.getvalue().encode("cp1252")


def as_workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([float(cell) if re.fullmatch(r"-?[\d.]+", cell) else cell for cell in row])
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("save", [as_german_csv, as_workbook])
@pytest.mark.parametrize("kind", SHEETS)
def test_saving_from_a_spreadsheet_changes_nothing(tmp_path, kind, save):
    download = SHEETS[kind]
    assert_gives(saved(tmp_path, download.name, save(list(csv.reader(io.StringIO(download.text))))), download)


@pytest.mark.parametrize("kind", DOWNLOADS)
def test_a_cut_download_is_refused_or_gives_only_true_values(tmp_path, kind):
    def facts(text):
        source = source_of(tmp_path, text, download.name)
        reader = find_reader(source)
        reading = reader and reader(source, ReadOptions())
        table = getattr(reading, "runs", getattr(reading, "reports", None))
        return set() if table is None else set(table.select_dtypes("floating").stack().dropna())

    download = DOWNLOADS[kind]
    true = facts(download.text)
    for lost in (3, 4, 9, 20):
        try:
            assert facts(download.text[:-lost]) <= true
        except StationcastError as error:
            assert download.name in str(error)


@pytest.mark.parametrize(
    ("kind", "old", "new", "words"),
    [
        ("tmy3", "1.5,44", "1.5,4A", "line 3 has '4A'"),
        ("tmy3", "1.5,44", "1.5", "line 3 has 6 fields instead of 7"),
        ("epw", "83450", '"83,450"', "line 9 .* thousands marks"),
        ("epw", "2,28,23,", "2,28,,", "(no time|laid out as EPW)"),
        ("open-meteo", "3600", '"3,600"', "not an offset from UTC"),
        ("nsrdb", "mbar", "furlong", "'furlong' of station_pressure"),
        ("mosmix", "290 291", "290", "TTT has 2 values for 3 time steps"),
        ("mosmix", "?>", '?><!DOCTYPE kml [<!ENTITY a "b">]>', "declares a document type"),
        ("synoptic", "-0700", "", "not an ISO 8601 time with its offset"),
        ("synoptic", '"air_temp": "Fahrenheit", ', "", "'air_temp' is missing"),
        ("metar from noaa", "2024/01/01 00:02", "", "no year or month"),
        ("metar from noaa", "2024/01/01", "2024/01/15", "no date in it fits"),
        ("météo-france hourly", "1999001", "97101015", "local standard time.*--time-zone"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, kind, old, new, words):
    download = DOWNLOADS[kind]
    with pytest.raises(StationcastError, match=f"{download.name}.*{words}"):
        convert(saved(tmp_path, download.name, download.text.replace(old, new)))


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        *((kind, str.lower) for kind in ("tmy3", "nsrdb", "pvgis typical year")),
        ("tmy3", lambda text: text.replace("Dry-bulb (C)", "Dry bulb [C]")),
        ("tmy3", lambda text: text.replace(",", ", ")),
        ("open-meteo", lambda text: text.replace("_", " ")),
        ("open-meteo", lambda text: lines(*(",".join(row.split(",")[::-1]) for row in text.splitlines()))),
        ("météo-france hourly", lambda text: "sep=;\nRelevés\n" + text),
    ],
)
def test_retyped_headers_do_not_hide_the_zone_or_the_units(tmp_path, kind, edit):
    download = DOWNLOADS[kind]
    assert_gives(saved(tmp_path, download.name, edit(download.text)), download)


def test_overseas_hours_of_meteo_france_take_the_zone_given(tmp_path):
    text = DOWNLOADS["météo-france hourly"].text
    text += text.splitlines()[1].replace("1999001", "97101015") + "\n"
    assert read(tmp_path, text, time_zone="UTC-04:00").reports["time"].dt.hour.tolist() == [0, 4]


@pytest.mark.parametrize(
    "date", ["01.02.2024 02:50", "2/1/2024 2:50 AM", "01/02/24 02:50", "2024-02-01T02:50Z"]
)
def test_the_day_of_a_metar_settles_the_order_of_its_date(tmp_path, date):
    reports = read(tmp_path, lines(date, '"XXYZ 010250Z 22010KT 9999 02/M01 Q1008";;')).reports
    assert reports["time"].tolist() == [pd.Timestamp("2024-02-01 02:50")]


def test_a_table_that_quotes_metars_beside_its_values_is_left_to_the_table_reader(tmp_path):
    text = lines("time,metar,air_temperature", "2024-02-01 02:50,XXYZ 010250Z 22010KT 02/M01 Q1008,2.4")
    assert find_reader(source_of(tmp_path, text)) is None


def test_mosmix_is_read_from_kmz_and_is_no_observation(tmp_path):
    download = DOWNLOADS["mosmix"]
    with zipfile.ZipFile(tmp_path / "latest.kmz", "w") as archive:
        archive.writestr(download.name, download.text)
    assert_gives(tmp_path / "latest.kmz", download)
    with pytest.raises(StationcastError, match="holds forecasts"):
        read_observations(tmp_path / "latest.kmz")


def test_frost_lists_its_stations(tmp_path):
    station = {"@type": "SensorSystem", "id": "SN99999", "masl": 94, "wmoId": 1999}
    text = json.dumps({"data": [station | {"geometry": {"coordinates": [10.72, 59.94]}}]})
    found = read(tmp_path, text).stations.iloc[0]
    assert found[["latitude", "longitude", "elevation", "wmo_id"]].tolist() == [59.94, 10.72, 94, "01999"]


def test_previous_runs_give_no_value_that_was_not_known_ahead(tmp_path):
    download = DOWNLOADS["open-meteo previous runs"]
    table = convert(saved(tmp_path, download.name, download.text))
    assert table[["forecast_reference_time", "air_temperature"]].values.tolist() == [
        [pd.Timestamp("2025-03-17 02:00"), 8.5]
    ]


def test_of_several_models_the_user_chooses_one(tmp_path):
    header = "temperature_2m_icon_d2 (°C),temperature_2m_gfs025 (°C),surface_pressure_gfs025 (hPa)"
    path = saved(tmp_path, "farm.csv", open_meteo(header, "2025-03-19T02:00,5.5,7.5,990.5"))
    with pytest.raises(StationcastError, match="several models") as refusal:
        convert(path)
    advice = re.findall(r"--column (\w+)=(\w+)", str(refusal.value))
    icon, gfs = (convert(path, options=ReadOptions(columns=dict([choice]))) for choice in advice)
    assert_row(icon, "2025-03-19 02:00", {"air_temperature": 5.5, "station_pressure": NAN})
    assert_row(gfs, "2025-03-19 02:00", {"air_temperature": 7.5, "station_pressure": 990.5})


@pytest.mark.parametrize(
    ("offset", "times", "first"),
    [
        (20_700, ["2024-01-01T00:00", "2024-01-01T01:00"], "2023-12-31 19:00"),
        (-12_600, ["2024-01-01T00:00", "2024-01-01T01:00"], "2024-01-01 03:00"),
        (20_700, ["1704046500", "1704050100"], "2023-12-31 19:00"),
        (20_700, ["2024-01-01T00:00", "2024-01-01T00:15"], "2023-12-31 18:15"),
    ],
)
def test_open_meteo_cuts_the_offset_of_hourly_values(tmp_path, offset, times, first):
    text = open_meteo("temperature_2m (°C)", *(f"{time},1.0" for time in times), offset=offset)
    assert read(tmp_path, text).reports["time"][0] == pd.Timestamp(first)


@pytest.mark.parametrize(
    ("value", "code", "source", "expected"),
    [
        ("-3.5", "Null", "245", -3.5),
        ("-3.5", "9-Missing", "223", -3.5),
        ("-3.5", "7-Erroneous", "343", NAN),
        ("-3.5", "C", "223", NAN),
        ("-3.5", "U", "223", NAN),
        ("-3.5", "C", "343", -3.5),
        ("-3.5", "U", "313", -3.5),
        ("-None", "1", "343", NAN),
    ],
)
def test_ghcnh_codes_are_read_whole_and_by_source(tmp_path, value, code, source, expected):
    text = SAMPLES["ghcnh by year"].text.replace("-3.5|5|343", f"{value}|{code}|{source}")
    assert read(tmp_path, text).reports["air_temperature"][0] == pytest.approx(expected, nan_ok=True)


def test_isd_hour_24_starts_the_next_day(tmp_path):
    assert read(tmp_path, lines(isd_record("194312312400"))).reports["time"][0] == pd.Timestamp("1944-01-01")


def test_isd_records_cut_in_their_trailing_sections_keep_what_is_whole(tmp_path):
    more = "ADDMA1102101097051MD1110141+9999REMSYN004BUFR"
    record = isd_record("202003010600", more=more)
    reading = read(tmp_path, lines(*(record[: 105 + kept] for kept in range(len(more)))))
    assert (reading.reports["air_temperature"] == -12.3).all()
    assert reading.reports["station_pressure"].fillna(0).tolist() == [0] * 18 + [970.5] * (len(more) - 18)
    assert "end early" in reading.notes[0]


def test_a_published_tmy3_file():
    table = convert(files("pvlib") / "data/723170TYA.CSV")
    assert len(table) == table["time"].nunique() == 8760
    assert_row(table, "1988-01-01 06:00", {"air_temperature": 10, "station_pressure": 993, "wind_speed": 6.2})


def test_metars_agree_with_the_services_that_decoded_them(real_data, tmp_path):
    path = real_data / "services/awc/metar_KCLT.json"
    theirs = pd.read_json(path).sort_values("obsTime")
    ours = convert(path)
    for name, key in {
        "air_temperature": "temp",
        "altimeter_setting": "altim",
        "sea_level_pressure": "slp",
    }.items():
        assert ours[name].tolist() == pytest.approx(theirs[key].tolist(), abs=0.11, nan_ok=True)

    path = real_data / "services/iem/asos_VOHY_2014-03.tsv"
    decoded = convert(path)
    pd.read_csv(path, sep="\t", comment="#")[["valid", "metar"]].to_csv(tmp_path / "raw.csv", index=False)
    both = decoded.merge(convert(tmp_path / "raw.csv"), on="time")
    assert len(both) == len(decoded) > 400
    for name in ("air_temperature", "dew_point", "wind_speed"):
        assert (both[f"{name}_x"] - both[f"{name}_y"]).abs().lt(0.06).mean() > 0.97
