import os

import numpy as np
import pytest
import xarray as xr

from stationcast.workflows.prepare import prepare
from tests.quality.weather import at, sites, table, weather
from tests.workflows.inputs import grid, runs


@pytest.fixture
def reports():
    air = weather(3, 96)["air_temperature"]
    air[0, 40:60] = 7.77  # stuck, and a gap, across the join
    air[1, 46:49] = air[2, 10:20] = np.nan
    return table({"air_temperature": air})


def same(one, other):
    xr.testing.assert_identical(one.assign_attrs(summary=""), other.assign_attrs(summary=""))


def make_unreadable(path):
    """Other bytes, of the same size and date."""
    status = path.stat()
    path.write_bytes(b"\xff" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("kind", ["runs", "grid"])
def test_appending_equals_preparing_at_once_and_rereads_nothing(reports, tmp_path, kind):
    observations, nwp, out = tmp_path / "observations", tmp_path / "nwp", tmp_path / "out"
    observations.mkdir()
    nwp.mkdir()

    def download(half):
        reports[(reports["time"] >= at(48)) == half].to_csv(observations / f"{half}.csv", index=False)
        if kind == "runs":
            rows = runs(3, 4)
            rows[(rows["forecast_reference_time"] >= at(48)) == half].to_csv(nwp / f"{half}.csv", index=False)
        else:
            grid(96).isel(time=slice(48 * half, 48 * half + 48)).to_netcdf(nwp / f"{half}.nc")

    settings = {"stations": sites(3), "reanalysis": grid(96), "nwp_delay": 2}
    settings |= {"known_ahead": 12} if kind == "grid" else {}
    download(0)
    prepare(observations, nwp=nwp, **settings, out=out)
    download(1)
    at_once = prepare(observations, nwp=nwp, **settings)
    for path in tmp_path.glob("[on][bw]*/0.*"):
        make_unreadable(path)
    appended = prepare(observations, nwp=nwp, append=True, out=out)
    same(appended, at_once)
    assert "Did not read again 2 files" in appended.attrs["summary"]
    assert (appended["air_temperature_rejected_after"][40:60, 0] > 0).all()
    same(prepare(observations, nwp=nwp, append=True, out=out), at_once)


def test_a_corrected_file_replaces_its_values(reports, tmp_path):
    file, out = tmp_path / "logger.csv", tmp_path / "out"
    reports[:200].to_csv(file, index=False)
    prepare(file, append=True, out=out)
    reports.loc[5, "air_temperature"] += 3
    reports.to_csv(file, index=False)
    same(prepare(file, append=True, out=out), prepare(file))


def test_a_longer_station_list_has_the_files_read_again(reports, tmp_path):
    file, nwp, out = tmp_path / "logger.csv", tmp_path / "runs.csv", tmp_path / "out"
    reports.to_csv(file, index=False)
    runs(3).to_csv(nwp, index=False)
    prepare(file, stations=sites(2), nwp=nwp, out=out)
    same(
        prepare(file, stations=sites(3), nwp=nwp, append=True, out=out),
        prepare(file, stations=sites(3), nwp=nwp),
    )
