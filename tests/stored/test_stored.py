"""Datasets and models that a release stored keep opening, whole. The data in them is simulated."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stationcast
from stationcast.dataset import store
from stationcast.models import forecaster

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(request.param, folder, filter="data")
    return folder


def test_the_current_formats_have_an_archive():
    current = f"dataset-{store.FORMAT_VERSION}-model-{forecaster.FORMAT_VERSION}.tar.xz"
    assert current in [path.name for path in ARCHIVES]


def test_every_model_gives_the_forecast_that_it_gave_then(stored):
    observations = pd.read_csv(stored / "simulated/observations.csv")
    expected = pd.read_parquet(stored / "forecasts.parquet")
    names = expected.index.unique("model")
    assert sorted(names) == sorted(path.name for path in (stored / "models").iterdir())
    for name in names:
        then = expected.loc[name].dropna(axis=1, how="all").reset_index(drop=True)
        now = stationcast.forecast(stored / "models" / name, observations, nwp=stored / "nwp.parquet")
        pd.testing.assert_frame_equal(now, then[now.columns], rtol=0, atol=0.01, obj=name, check_dtype=False)
        assert set(now) == set(then)


@pytest.mark.parametrize("name", ["guided.zarr", "unguided.zarr"])
def test_a_dataset_opens_whole_and_can_be_added_to(stored, name, tmp_path):
    before = xr.open_zarr(stored / name, decode_timedelta=False).load()
    opened = store.open_dataset(stored / name)
    for variable in before.variables:
        np.testing.assert_array_equal(
            opened[variable].to_numpy().tolist(), before[variable].to_numpy().tolist()
        )

    shutil.copytree(stored / name, tmp_path / name)
    later = pd.read_csv(stored / "simulated/observations.csv").tail(1)
    later["time"] = pd.to_datetime(later["time"]) + pd.Timedelta(hours=2)
    stationcast.prepare(observations=later, out=tmp_path / name, append=True)
    after = store.open_dataset(tmp_path / name)
    assert after.sizes["time"] == before.sizes["time"] + 2
    for variable in before.data_vars:
        if variable.endswith("_measured") or variable.startswith("nwp_"):
            np.testing.assert_array_equal(after[variable][: len(before[variable])], before[variable])
