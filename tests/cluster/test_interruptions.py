import gzip
import itertools
import shutil
import signal
import sys

import pytest

from stationcast._util import outputs
from stationcast.cli import main
from tests.cluster.mishaps import suffer, write_folder

KILLED = -signal.SIGKILL
WINDOW = ["--history", 6, "--horizon", 6]


def texts(folder):
    return "".join(path.read_text() for path in sorted(folder.glob("[ab]")))


def contents(folder):
    """Of every file whose bytes do not depend on the clock."""
    timed = ("timings.csv", "cost.csv", "report.html", "run.json", "model.json")
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.name in timed or path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("exchange", "stop"), [(True, signal.SIGKILL), (False, signal.SIGKILL), (False, signal.SIGINT)]
)
def test_a_folder_is_whole_wherever_its_writer_is_stopped(tmp_path, exchange, stop):
    target, seen = tmp_path / "out", set()
    for step in itertools.count(1):
        write_folder(target, "1")
        assert list(tmp_path.iterdir()) == [target]
        if suffer(write_folder, target, "2", exchange, at=step, stop=stop)[0] == 0:
            break
        seen.add(texts(target))
        outputs.check_folder(target, "test")
        assert texts(target) in ("11", "22")
    in_two_steps = stop == signal.SIGKILL and not (exchange and sys.platform in ("linux", "darwin"))
    assert seen == {"11", "22"} | ({""} if in_two_steps else set())


def test_only_abandoned_drafts_are_cleared(tmp_path):
    users = [tmp_path / ".out.partial/new", tmp_path / ".out.20240101.partial/notes"]
    for folder in users:
        folder.mkdir(parents=True)
    with outputs.whole_folder(tmp_path / "out", "test") as draft:
        (draft / "a").write_text("slow")
        assert suffer(write_folder, tmp_path / "out", "quick") == (0, "")
    assert texts(tmp_path / "out") == "slow"
    assert all(folder.is_dir() for folder in users)


@pytest.fixture(scope="module")
def finished(files, tmp_path_factory):
    """Each command's arguments, and what it writes if left alone."""
    data, folder = files / "data.zarr", tmp_path_factory.mktemp("finished")
    commands = {
        "prepare": ["--observations", files / "in/observations.csv"],
        "train": [data, "--model", "dlinear:epochs=2", *WINDOW],
        "compare": [data, "--models", "mean-bias", "--keep-forecasts", *WINDOW],
    }
    commands = {name: [name, *map(str, words), "--out"] for name, words in commands.items()}
    for name, words in commands.items():
        assert suffer(main, [*words, str(folder / name)])[0] == 0
    return {name: (words, folder / name) for name, words in commands.items()}


@pytest.fixture
def again(finished, tmp_path):
    """Runs a command over its earlier output, and checks that this is whole afterwards."""

    def run(name, **mishap):
        (words, expected), out = finished[name], tmp_path / "out"
        if not out.exists():
            shutil.copytree(expected, out)
        outcome = suffer(main, [*words, str(out)], **mishap)
        assert contents(out) == contents(expected)
        return outcome

    return run


@pytest.mark.parametrize(
    ("name", "moments"),
    [
        ("prepare", ["/new/sources", "/new/.stationcast", ".zmetadata"]),
        ("train", [".partial", "/new/.stationcast"]),
        ("compare", ["/new/costs.json", ".safetensors", "/new/forecasts", "costs.json"]),
    ],
)
def test_a_killed_command_leaves_its_earlier_output_and_a_rerun_completes(again, tmp_path, name, moments):
    for moment in moments:
        assert again(name, at=moment)[0] == KILLED
    assert again(name)[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(("name", "moment"), [("prepare", "/new/sources"), ("compare", "/new/costs.json")])
def test_ctrl_c_ends_with_one_line(again, tmp_path, name, moment):
    assert again(name, at=moment, stop=signal.SIGINT) == (130, "Interrupted.\n")
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize(
    ("name", "file_size"),
    [
        pytest.param("prepare", 500, id="zarr"),
        pytest.param("prepare", 6_000, id="parquet"),
        pytest.param("train", 500, id="checkpoint"),
        pytest.param("compare", 20_000, id="netcdf"),
        pytest.param("compare", 1_000_000, id="report"),
    ],
)
def test_a_full_disk_gets_a_sentence(again, tmp_path, name, file_size):
    code, said = again(name, file_size=file_size)
    *remarks, last = said.splitlines()
    assert code == 2
    assert last.startswith("Error: Cannot write") and last.endswith("Free some space and run again.")
    assert ".partial" not in last
    assert not any("Traceback" in line or "Error" in line for line in remarks)


@pytest.mark.parametrize("packed", [True, False], ids=["unpacking", "grids"])
def test_a_full_temporary_folder_is_not_blamed_on_the_file(files, tmp_path, packed):
    reports = files / "in/observations.csv"
    (tmp_path / "reports.csv.gz").write_bytes(gzip.compress(reports.read_bytes()))
    words = [
        "prepare",
        "--observations",
        tmp_path / "reports.csv.gz" if packed else reports,
        "--skip-bad-files",
    ]
    words += ["--stations", files / "in/stations.csv", "--nwp", files / "in/nwp", "--out", tmp_path / "out"]
    code, said = suffer(main, list(map(str, words)), file_size=10_000)
    assert code == 2
    assert said.startswith("Error: Cannot write temporary files") and said.count("\n") == 1
