import warnings

import pandas as pd
import pytest

import stationcast
from stationcast._util import clock
from tests.issuing.daily import HOUR, NOW, RUN
from tests.workflows.networks import make_network


@pytest.fixture(scope="package")
def archive():
    """Four stations with two variables, and runs every 12 h that have an extra predictor."""
    stations, reports, runs = make_network(days=26)
    unused = ["station_pressure", "relative_humidity"]
    runs = runs.assign(cloud=runs["relative_humidity"])
    return stations.assign(elevation=100.0), reports.drop(columns=unused), runs.drop(columns=unused)


@pytest.fixture(scope="package")
def reports(archive):
    return archive[1][archive[1]["time"] <= NOW]


@pytest.fixture(scope="package")
def runs(archive):
    return archive[2][archive[2][RUN] <= NOW - 6 * HOUR]


@pytest.fixture(scope="package")
def models(archive, tmp_path_factory):
    """A folder with `auto` and `bias`, which use NWP, and `unguided`, which does not."""
    folder, (stations, reports, runs) = tmp_path_factory.mktemp("models"), archive
    for name, spec, nwp in (
        ("auto", "auto:effort=0.02:seeds=0", runs),
        ("bias", "decaying-bias", runs),
        ("unguided", "anchor", None),
    ):
        dataset = stationcast.prepare(reports, stations=stations, nwp=nwp)
        stationcast.train(dataset, spec, horizon=12, until=NOW - 200 * HOUR, out=folder / name)
    return folder


@pytest.fixture
def set_clock(monkeypatch):
    return lambda time: monkeypatch.setattr(clock, "now", lambda: pd.Timestamp(time))


@pytest.fixture
def issue(models, reports, runs, set_clock):
    """The daily job, at twenty past `NOW` unless the clock is set again."""
    set_clock(NOW + HOUR / 3)

    def run(observations=reports, nwp=runs, model="auto", **options):
        with warnings.catch_warnings(action="ignore", category=stationcast.ForecastWarning):
            nwp = None if model == "unguided" else nwp
            return stationcast.forecast(models / model, observations, nwp=nwp, **options)

    return run
