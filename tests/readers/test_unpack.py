import bz2
import gzip
import io
import lzma
import tarfile
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationcast.errors import StationcastError
from stationcast.readers import unpack
from stationcast.readers.dispatch import read_observations
from stationcast.readers.source import ReadOptions
from tests.readers.tables import TIDY, write

TABLE = TIDY.encode()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def tarred(content):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        member = tarfile.TarInfo("../table")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


PACKED = {
    "gzip": gzip.compress(TABLE, mtime=0),
    "bzip2": bz2.compress(TABLE),
    "xz": lzma.compress(TABLE),
    "zip": zipped({"../a.csv": TABLE, "__MACOSX/._a.csv": b"\0", "README.txt": b"Hello"}),
    "nested": gzip.compress(tarred(zipped({"a.csv.bz2": bz2.compress(TABLE)})), mtime=0),
}


@pytest.mark.parametrize("packing", PACKED)
def test_packing_is_recognised_by_content_and_nothing_is_left_behind(tmp_path, packing):
    path = write(tmp_path / "in", PACKED[packing], "download")
    assert read_observations(path).reports["air_temperature"].tolist() == [-1.5, 12, 0.5, 11.5]
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


@pytest.mark.parametrize("packing", PACKED)
@given(place=st.floats(0, 0.99), cut=st.booleans())
def test_a_damaged_archive_is_named_unless_its_data_is_whole(tmp_path, packing, place, cut):
    content = bytearray(PACKED[packing])
    at = int(place * len(content))
    content[at] ^= 0x55
    try:
        found = read_observations(write(tmp_path, content[:at] if cut else content, "download")).reports
    except StationcastError as error:
        assert "download" in str(error)
    else:
        assert found["air_temperature"].tolist() == [-1.5, 12, 0.5, 11.5]


def test_a_tar_cut_between_its_members_is_refused(tmp_path):
    with pytest.raises(StationcastError, match="cut short"):
        read_observations(write(tmp_path, tarred(TABLE)[:1024]))


def test_a_folder_of_downloads(tmp_path):
    folder = tmp_path / "[downloads]"
    for name in ("a.csv", "deep/b.csv", ".DS_Store", ".git/c.csv", "~$a.xlsx", "a.grib.idx", "README"):
        write(folder, TIDY if name.endswith("csv") else "clutter", name)
    (folder / "deep/loop").symlink_to(folder)
    reading = read_observations([folder, folder / "a.csv"])
    assert len(reading.reports) == 8
    assert "README" in reading.notes[0] and "a.grib.idx" in reading.notes[0]
    assert len(read_observations(f"{tmp_path}/*/deep/*.csv").reports) == 4
    assert len(read_observations(folder, skip=lambda path: path.name == "a.csv").reports) == 4
    assert read_observations(folder, skip=lambda path: True).reports.empty
    with pytest.raises(StationcastError, match="no such file"):
        read_observations(tmp_path / "*.parquet")


def test_a_zarr_store_is_one_source_even_in_a_zip(tmp_path):
    store = {"era5.zarr/zarr.json": b"{}", "era5.zarr/t2m/c/0": b"\0"}
    for name, content in store.items():
        write(tmp_path, content, name)
    write(tmp_path, zipped(store), "packed.zip")
    seen = []
    unpacker = unpack.Unpacker(lambda source: seen.append((source.name, (source.path / "t2m/c/0").exists())))
    for path in unpacker.find(tmp_path / "**"):
        unpacker.visit(path)
    assert seen == [("era5.zarr", True)] * 2


def test_a_corrupt_file_stops_the_run_unless_it_may_be_skipped(tmp_path):
    write(tmp_path, zipped({"bad.csv.gz": PACKED["gzip"][:-9], "good.csv": TABLE}), "a.zip")
    write(tmp_path, TIDY)
    with pytest.raises(StationcastError, match=r"a\.zip/bad\.csv\.gz cannot be read.*--skip-bad-files"):
        read_observations(tmp_path)
    reading = read_observations(tmp_path, ReadOptions(skip_bad_files=True))
    assert len(reading.reports) == 8
    assert ["bad.csv.gz" in note for note in reading.notes] == [True]


def test_an_archive_that_swells_is_refused_early_and_in_little_memory(tmp_path):
    path = write(tmp_path, gzip.compress(bytes(2**24)) * 640, "ten-gigabytes.gz")
    tracemalloc.start()
    try:
        with pytest.raises(StationcastError, match="unpacks to more than the limit"):
            read_observations(path)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_the_limits_count_across_members_and_layers(tmp_path, monkeypatch):
    monkeypatch.setattr(unpack, "ALWAYS_ALLOWED_BYTES", 2**20)
    monkeypatch.setattr(unpack, "MAX_MEMBERS", 20)
    inner = zipped({"zeros": bytes(2**19)})
    deep = TABLE
    for _ in range(unpack.MAX_NESTING + 1):
        deep = gzip.compress(deep)
    for content, message in [
        (zipped(dict.fromkeys("abcd", inner)), "unpacks to more than"),
        (zipped({str(number): b"" for number in range(21)}), "more than 20 files"),
        (deep, "layers deep"),
    ]:
        with pytest.raises(StationcastError, match=message):
            unpack.Unpacker(lambda source: None).visit(write(tmp_path, content))
