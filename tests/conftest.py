import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stationcast.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets. Their licences keep them out of the repository."""
    folder = os.environ.get("STATIONCAST_DATA")
    if not folder:
        pytest.skip("STATIONCAST_DATA is not set")
    assert Path(folder).is_dir(), f"STATIONCAST_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
