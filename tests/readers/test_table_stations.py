import numpy as np
import pandas as pd
import pytest

from stationcast.errors import StationcastError
from stationcast.readers.dispatch import match_station_ids, read_stations
from tests.readers.tables import write


def test_a_list_as_people_type_it(tmp_path):
    text = "Our masts\nSite ID;Name;Lat;Long;Elevation (ft)\n023000;Top;40°30'N;73° 15' 36\" W;1.000\n"
    text += "'=1+1;;-33,125;350;10,0\nB;Max;;-99;-9999\nTotal;;7;;\n"
    stations = read_stations(write(tmp_path, text))
    assert stations["station"].tolist() == ["023000", "=1+1", "B"]
    np.testing.assert_allclose(
        stations[["latitude", "longitude", "elevation"]],
        [[40.5, -73.26, 304.8], [-33.125, -10, 3.048], [np.nan, -99, np.nan]],
    )


def test_ids_alone_are_a_list(tmp_path):
    stations = read_stations(write(tmp_path, "station\nA\n\nNA\nHill top\n"))
    assert stations["station"].tolist() == ["A", "NA", "Hill top"]
    assert stations[["latitude", "longitude", "elevation"]].isna().all(axis=None)


def test_numeric_ids_become_text():
    assert read_stations(pd.DataFrame({"station": [1001.0, 7.0]}))["station"].tolist() == ["1001", "7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("station,lat,lon\nA,116.6,40.1\n", "swapped"),
        ("station,lat,lon\nA,1,2\nA,1,3\n", "listed again"),
        ("station,lat,x\nA,1,2\n", "--column longitude=HEADER"),
        ("mast,lat,lon\nA,1,2\n", "--column station=HEADER"),
        ("station,lat,lon\n", "lists no stations"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, text, message):
    with pytest.raises(StationcastError, match=message):
        read_stations(write(tmp_path, text))


def test_ids_match_loosely_only_where_there_is_one_match():
    listed = pd.DataFrame({"station": ["023000", "Hill", "01", "001", "7"], "icao": ["YPAD", *[None] * 4]})
    ids = ["23000", "ypad", "HILL", "1", "01", "7", "007", "Dale"]
    assert match_station_ids(ids, listed) == {
        "23000": "023000",
        "ypad": "023000",
        "HILL": "Hill",
        "01": "01",
        "7": "7",
    }


@pytest.mark.parametrize(
    ("spans", "matched"),
    [
        ({"PV": "2024-01 2024-06", "PV-2001": "2024-01 2024-06"}, ["PV"]),
        ({"PV": "2001-01 2001-06", "PV-2001": "2001-01 2001-06"}, ["PV"]),
        ({"PV-2001": "2024-01 2024-06", "PV_209901": "2024-01 2024-06", "PV 202499": "2024 2025"}, []),
        ({"PV-2023": "2023-01 2024-12", "PV-2024": "2023-01 2024-12"}, []),
        ({"PV": "2024-01 2024-06", "pv_2023": "2023-01 2024-01"}, ["PV", "pv_2023"]),
        ({"PV_2024-03": "2024-03 2024-04", "PV_20240602": "2024-01 2024-06"}, ["PV_2024-03", "PV_20240602"]),
    ],
)
def test_a_number_after_an_id_is_a_period_only_if_the_reports_bear_it_out(spans, matched):
    rows = [(name, pd.Timestamp(time)) for name, span in spans.items() for time in span.split()]
    rows = pd.DataFrame(rows, columns=["station", "time"])
    assert match_station_ids(spans, ["PV"], rows) == dict.fromkeys(matched, "PV")
