import numpy as np
import pandas as pd
import pytest

from benchmarks.quality_control import detection
from stationcast._util.geography import nearest_stations
from stationcast.workflows.prepare import prepare

FAULTS = [
    ("A536", "station_pressure", "2022-05-23 17:00", "2022-05-23 17:00"),
    ("A762", "relative_humidity", "2023-02-03 00:00", "2023-02-03 00:00"),
    ("A610", "relative_humidity", "2023-01-05 01:00", "2023-01-07 00:00"),
    ("A502", "wind_direction", "2022-10-18 13:00", "2022-12-18 13:00"),
    ("A637", "station_pressure", "2022-11-10 20:00", "2023-04-01 00:00"),
]


@pytest.fixture(scope="module")
def brazil(real_data):
    """The stations with known faults and their neighbours, to keep the test short."""
    stations = pd.read_csv(real_data / "brazil/stations.csv")
    faulty = np.flatnonzero(stations["station"].isin([fault[0] for fault in FAULTS]))
    near = nearest_stations(stations["latitude"], stations["longitude"], 3)[0][faulty]
    stations = stations.iloc[np.union1d(faulty, near)]
    wanted = [("station", "in", stations["station"].tolist())]
    return prepare(
        pd.read_parquet(real_data / "brazil/observations.parquet", filters=wanted), stations=stations
    )


@pytest.mark.parametrize(("station", "variable", "first", "last"), FAULTS)
def test_known_faults_are_flagged(brazil, station, variable, first, last):
    spell = brazil.sel(station=station, time=slice(first, last))
    delays = spell[f"{variable}_rejected_after"][spell[f"{variable}_measured"].notnull()]
    assert len(delays)
    assert (delays >= 0).all()


@pytest.mark.parametrize("variable", ["air_temperature", "station_pressure"])
def test_under_one_percent_is_flagged(brazil, variable):
    assert (brazil[f"{variable}_rejected_after"] >= 0).sum() < 0.01 * brazil[f"{variable}_measured"].count()


@pytest.mark.parametrize("kind", ["spike", "offset", "stuck"])
def test_planted_faults_are_found(real_data, kind):
    stations = real_data / "hebei/stations.csv"
    dataset = prepare(pd.read_csv(real_data / "hebei/observations.csv.gz"), stations=stations)
    found = detection(dataset, stations, kind, seed=1)
    assert (found["planted"] > 50).all()
    assert (found["found"] >= 0.95).all()
