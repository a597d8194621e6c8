"""The archive readers on real files, against values read from them independently."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.readers.archive_samples import read


def read_real(path, folder):
    """The readings of a file, or of each file in it."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return [read(folder, archive.read(name), name) for name in archive.namelist()]
    if path.suffix == ".gz":
        return [read(folder, gzip.decompress(path.read_bytes()), path.stem)]
    return [read(folder, path.read_bytes(), path.name)]


def test_every_expected_value_is_read(real_data, tmp_path):
    formats = real_data / "formats"
    checks = json.loads((formats / "expected.json").read_text())
    files = sorted(path for path in (formats / "obs").rglob("*") if path.is_file())
    assert files
    for path in files:
        readings = read_real(path, tmp_path)
        own = [check for check in checks if formats / check["file"] == path]
        assert own, path
        for check in own:
            if check["time"] is None:
                rows = pd.concat(reading.stations for reading in readings)
                # A list that has lost its leading zeros gets them back.
                rows = rows[rows["station"].isin([check["station"], check["station"].zfill(5)])]
            else:
                rows = pd.concat(reading.reports for reading in readings)
                rows = rows[rows["station"] == check["station"]]
                rows = rows[rows["time"] == pd.Timestamp(check["time"]).tz_localize(None)]
            assert len(rows) == 1, check
            for name, value in check["values"].items():
                expected = pytest.approx(np.nan if value is None else value, abs=0.006, nan_ok=True)
                assert rows.iloc[0].get(name, np.nan) == expected, (name, check)


@pytest.mark.parametrize(
    ("reports", "listed"),
    [
        ("isd_lite/071470-99999-2014", "isd_history/isd-history.csv"),
        ("isd_raw/010230-99999-2021", "isd_history/isd-history.csv"),
        ("ghcnh/GHCNh_USW00024135_por.psv", "ghcnh/ghcnh-station-list.csv"),
        ("meteofrance_synop/synop.201902.csv", "meteofrance_synop/postesSynop.csv"),
        ("meteoswiss_ogd/ogd-smn_int_h_recent.csv", "meteoswiss_ogd/ogd-smn_meta_stations.csv"),
    ],
)
def test_reports_and_lists_use_the_same_ids(real_data, tmp_path, reports, listed):
    [observed], [known] = (
        read_real(real_data / "formats/obs" / name, tmp_path) for name in (reports, listed)
    )
    assert set(observed.reports["station"]) <= set(known.stations["station"])
