"""Two real processes, given what torchrun gives them. Its own rendezvous would listen beyond loopback."""

import os
import socket
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import torch
from torch import distributed

from stationcast._util.clock import to_times
from stationcast.models.trained import TrainedModel
from stationcast.workflows.prepare import prepare
from stationcast.workflows.train import train
from tests.synthetic import START, make_replay

# Dropout and bfloat16 would differ between one process and two. An absolute loss has gradients that cancel to
# rounding noise, which Adam magnifies. Batches of one leave a process idle.
EXACT = "tf-stnet:width=8:layers=2:dropout=0:precision=float32:loss=mse:epochs=2:steps=4"
MODELS = (
    f"{EXACT}:batch_size=7:outages=0.3",
    f"{EXACT}:batch_size=1",
    "dlinear:loss=mse:steps=0:epochs=4:batch_size=64",
)
WORKER = """
import sys
from stationcast.models.neural.training import processes
from stationcast.workflows.train import train

dataset, *models = sys.argv[1:]
with processes.together():
    for number, model in enumerate(models):
        train(dataset, model, out=f"model-{number}")
    train(dataset, "dlinear:epochs=100000:patience=100000", time_budget=0.3)
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """With so many gaps that the processes' shares of a batch hold very different numbers of targets."""
    variables = ("air_temperature", "wind_speed")
    replay = make_replay(stations=3, days=20, variables=variables, gaps=0.1)
    replay.verifying.measured[np.arange(20 * 24) % 50 < 20, 1:] = np.nan
    times = to_times(np.arange(START, replay.end))
    index = pd.MultiIndex.from_product([times, replay.sites.ids], names=["time", "station"])
    observations, nwp = (
        pd.DataFrame(values.reshape(-1, 2), index, variables).reset_index()
        for values in (replay.verifying.measured, replay.guidance.values[:, :, 0, :2])
    )
    path = tmp_path_factory.mktemp("processes") / "data.zarr"
    prepare(observations, stations=replay.sites.to_frame(), nwp=nwp, known_ahead=24, out=path)
    return path


def run_together(folders, arguments):
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = distributed.TCPStore(
        "127.0.0.1", port, None, True, timedelta(minutes=3), False, master_listen_fd=listener.detach()
    )
    shared = os.environ | {
        "TORCHELASTIC_RUN_ID": "test",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "OMP_NUM_THREADS": "1",
    }
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, *arguments],
            cwd=folder,
            env=shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
        )
        for rank, folder in enumerate(folders)
    ]
    try:
        assert [worker.wait(timeout=240) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="names the loopback interface")
def test_two_processes_match_one_and_only_the_first_writes(dataset, tmp_path_factory):
    first, second = (tmp_path_factory.mktemp("rank") for _ in range(2))
    run_together((first, second), (dataset, *MODELS))
    assert not list(second.iterdir())
    assert sorted(path.name for path in first.iterdir()) == ["model-0", "model-1", "model-2"]
    for number, text in enumerate(MODELS):
        alone = train(dataset, text).forecaster.model
        together = TrainedModel.load(first / f"model-{number}").forecaster.model
        assert alone.record.best_epoch > 0
        torch.testing.assert_close(
            together.network.state_dict(), alone.network.state_dict(), rtol=0, atol=2e-5
        )


@pytest.mark.parametrize("model", ["auto", "ridge+adapter"])
def test_other_models_are_refused_under_torchrun(dataset, command, monkeypatch, tmp_path, model):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setenv("WORLD_SIZE", "2")
    outcome = command("train", dataset, "--model", model, "--out", tmp_path / "model")
    assert outcome.code == 2 and "without torchrun" in outcome.err
    assert not list(tmp_path.iterdir())
