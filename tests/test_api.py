import inspect
import subprocess
import sys

import stationcast
from stationcast.cli import app


def test_every_command_is_a_public_function():
    assert set(stationcast.__all__) <= set(dir(stationcast))
    for command in app.registered_commands:
        name = command.callback.__name__
        assert inspect.isfunction(getattr(stationcast, "list_models" if name == "models" else name))


def test_the_command_line_starts_without_the_heavy_libraries():
    check = "import sys, stationcast.cli; sys.exit(bool({'numpy', 'pandas', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
