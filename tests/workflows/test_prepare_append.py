import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import xarray as xr

from stationcast._util import clock
from stationcast.dataset import snapshot
from stationcast.dataset.sources import Sources
from stationcast.dataset.store import open_dataset
from stationcast.errors import StationcastError
from stationcast.readers.source import ReadOptions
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


def test_two_appends_at_once_both_keep_their_reports(reports, tmp_path, monkeypatch):
    out, load, both_loaded = tmp_path / "out", Sources.load, threading.Barrier(2)
    prepare(reports[reports["station"] == "S0"], out=out)

    def load_and_linger(store):
        sources = load(store)
        with suppress(threading.BrokenBarrierError):  # which is what happens if they take turns
            both_loaded.wait(timeout=0.5)
        return sources

    monkeypatch.setattr(Sources, "load", load_and_linger)
    with ThreadPoolExecutor(2) as pool:
        parts = [reports[reports["station"] == name] for name in ("S1", "S2")]
        list(pool.map(lambda part: prepare(part, append=True, out=out), parts))
    same(open_dataset(out), prepare(reports))
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(
    "options",
    [
        ReadOptions(time_zone="Asia/Tokyo"),
        ReadOptions(units={"air_temperature": "degF"}),
        ReadOptions({"air_temperature": "X7"}),
    ],
    ids=["zone", "unit", "column"],
)
def test_another_read_option_has_files_read_again_or_is_refused(reports, tmp_path, options):
    folder, out = tmp_path / "reports", tmp_path / "out"
    folder.mkdir()
    for name, part in reports.assign(X7=reports["air_temperature"] + 1).groupby("station"):
        part.to_csv(folder / f"{name}.csv", index=False)
    before = prepare(folder, out=out)
    for given, words in ((folder / "S0.csv", "without --append"), (None, "Give the files")):
        with pytest.raises(StationcastError, match=words):
            prepare(given, options=options, append=True, out=out)
    after = prepare(folder, options=options, append=True, out=out)
    same(after, prepare(folder, options=options))
    assert not after.equals(before)


def test_reports_that_a_logger_has_overwritten_are_not_lost_to_a_new_option(reports, tmp_path):
    file, out = tmp_path / "latest.csv", tmp_path / "out"
    for part in (reports[:100], reports[100:]):
        part.to_csv(file, index=False)
        prepare(file, append=True, out=out)
    with pytest.raises(StationcastError, match="without --append"):
        prepare(file, options=ReadOptions(time_zone="Asia/Tokyo"), append=True, out=out)


def test_nwp_tables_are_read_again_with_a_new_unit(reports, tmp_path):
    file, options = tmp_path / "runs.csv", ReadOptions(units={"nwp_air_temperature": "degF"})
    runs(3).to_csv(file, index=False)
    prepare(reports, nwp=file, out=tmp_path / "out")
    same(
        prepare(nwp=file, options=options, append=True, out=tmp_path / "out"),
        prepare(reports, nwp=file, options=options),
    )


@pytest.mark.parametrize("case", ["given again", "not given", "zipped"])
def test_a_skipped_file_is_read_once_it_can_be(reports, tmp_path, case):
    folder, out = tmp_path / "reports", tmp_path / "out"
    folder.mkdir()
    doubtful = (reports["time"] < at(24)) & (reports["station"] == "S0")
    reports[~doubtful].to_csv(folder / "plain.csv", index=False)
    reports[doubtful].to_csv(folder / "doubtful.csv", index=False, date_format="%d/%m/%Y %H:%M")
    given = shutil.make_archive(folder, "zip", folder) if case == "zipped" else folder
    skipping = {"options": ReadOptions(skip_bad_files=True), "append": True, "out": out}
    for _ in range(2):
        assert "doubtful.csv" in prepare(given, **skipping).attrs["summary"]
    later = prepare(
        None if case == "not given" else given, options=ReadOptions(day_first=True), append=True, out=out
    )
    same(later, prepare(folder, options=ReadOptions(day_first=True)))


def test_a_bad_nwp_file_that_stays_does_not_stop_later_appends(reports, tmp_path):
    (tmp_path / "nwp").mkdir()
    runs(3).to_csv(tmp_path / "nwp/good.csv", index=False)
    (tmp_path / "nwp/bad.csv").write_text("")
    for _ in range(2):
        dataset = prepare(
            reports,
            nwp=tmp_path / "nwp",
            options=ReadOptions(skip_bad_files=True),
            append=True,
            out=tmp_path / "out",
        )
        assert "bad.csv" in dataset.attrs["summary"]


@pytest.mark.parametrize("now", [at(96), at(20_000)], ids=["future", "stray"])
def test_a_report_months_ahead_is_named_and_leaves_no_trace(reports, tmp_path, monkeypatch, now):
    monkeypatch.setattr(clock, "now", lambda: now)
    out, stray, clean = tmp_path / "out", reports[:1].assign(time=at(8000)), prepare(reports)
    prepare(reports[:200], out=out)
    for dataset in (prepare([reports[200:], stray], append=True, out=out), prepare([reports, stray])):
        same(dataset, clean)
        assert "1 report from S0, dated 2025-01-28T08:00Z" in dataset.attrs["summary"]
    assert "2025" not in prepare(append=True, out=out).attrs["summary"]


def test_what_only_seemed_misdated_comes_back(reports, tmp_path, monkeypatch):
    out, resumed = tmp_path / "out", reports["time"] == at(90)
    assert prepare(reports[(reports["time"] < at(50)) | resumed], out=out).sizes["time"] == 50
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: at(10))  # this computer's clock is wrong
        assert prepare(append=True, out=out).sizes["time"] == 11
    same(prepare(reports[(reports["time"] >= at(50)) & ~resumed], append=True, out=out), prepare(reports))


@pytest.mark.parametrize("copied", [True, False])
def test_an_open_dataset_never_mixes_with_its_replacement(reports, tmp_path, monkeypatch, copied):
    if not copied:
        monkeypatch.setattr(snapshot, "LARGEST_COPY", 0)
    opened = prepare(reports, out=tmp_path / "out")
    prepare(reports.assign(air_temperature=reports["air_temperature"] + 5), out=tmp_path / "out")
    if copied:
        same(opened, prepare(reports))
    else:
        with pytest.raises(StationcastError, match="replaced while"):
            opened.load()


def test_a_dataset_replaced_while_it_is_being_opened_opens(reports, tmp_path, monkeypatch):
    out, read = tmp_path / "out", snapshot.Snapshot._read
    prepare(reports[:50], out=out)

    def replace_first(self, name):
        monkeypatch.setattr(snapshot.Snapshot, "_read", read)
        prepare(reports, out=out)
        return read(self, name)

    monkeypatch.setattr(snapshot.Snapshot, "_read", replace_first)
    same(open_dataset(out), prepare(reports))
