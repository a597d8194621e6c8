import pytest

from stationcast.workflows.prepare import prepare
from stationcast.workflows.simulate import simulate


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Simulated reports and GRIB runs, and `data.zarr` made of them in one process."""
    folder = tmp_path_factory.mktemp("cluster")
    simulate(folder / "in", stations=4, days=14)
    prepare(
        folder / "in/observations.csv",
        stations=folder / "in/stations.csv",
        nwp=folder / "in/nwp",
        out=folder / "data.zarr",
    )
    return folder
