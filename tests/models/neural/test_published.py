"""Published weights are loaded whole and safely, or refused in words."""

import logging
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch

from stationcast.errors import StationcastError
from stationcast.models.forecaster import Forecaster
from stationcast.models.spec import Spec
from tests.models.neural.checkpoints import published_tensors, write_checkpoint
from tests.synthetic import make_replay, make_training

ZERO_SHOT = ["timer", "time-moe", "moirai"]
REPLAY = make_replay(stations=2, days=12, history=13, horizon=9, nwp=False)
_, ISSUES = make_training(REPLAY)


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """A stand-in for the hub: folders by repository name."""
    folders = {}

    def download(repository, name):
        if repository not in folders:
            raise ConnectionError(repository)
        return folders[repository] / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return folders


def fit(text, seed=0):
    return Forecaster.fit(Spec.parse(text), make_training(REPLAY, seed=seed)[0])


def forecast(fitted):
    return fitted.forecast(REPLAY.batch(ISSUES[:2])).point


@pytest.mark.parametrize("name", ZERO_SHOT)
def test_zero_shot_weights_come_by_name_or_folder_and_stay_with_the_model(name, hub, tmp_path):
    folder = hub[Spec.parse(name).options.weights] = write_checkpoint(name, tmp_path / "weights")
    fitted = fit(name)
    assert fitted.model.summary() == "zero-shot"
    np.testing.assert_array_equal(forecast(fit(f"{name}:weights={folder}", seed=1)), forecast(fitted))

    fitted.save(tmp_path / "model")
    shutil.rmtree(folder)
    np.testing.assert_array_equal(forecast(Forecaster.load(tmp_path / "model")), forecast(fitted))


@pytest.mark.parametrize(("setting", "rate"), [("", 5e-6), (":learning_rate=1e-4", 1e-4)])
def test_timer_xl_is_fine_tuned_gently_from_its_checkpoint(setting, rate, tmp_path):
    tensors = published_tensors("timer-xl")
    write_checkpoint("timer-xl", tmp_path, {f"module.{name}": tensor for name, tensor in tensors.items()})
    fitted = fit(f"timer-xl:weights={tmp_path / 'checkpoint.pth'}:epochs=1:steps=1:average=false{setting}")
    # Adam's first step moves each weight by the learning rate.
    moved = fitted.model.network.head.weight - tensors["head.weight"]
    assert moved.abs().max().item() == pytest.approx(rate, rel=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((name, "could not be downloaded") for name in ZERO_SHOT),
        ("timer-xl", "timer-xl:weights=FOLDER"),
        ("timer:weights=", "neither a folder nor a hub name"),
        ("timer:weights={folder}/absent", "neither a folder nor a hub name"),
        ("timer-xl:weights={folder}", "has no checkpoint.pth"),
        ("moirai:weights={folder}", "not the configuration of Moirai"),
        ("timer:weights={folder}:width=64", "has width=16"),
        ("timer:weights={folder}:pretrained=false", "takes no weights"),
        ("timer:pretrained=false:patch=0", "patch must be above zero"),
        ("moirai:pretrained=false:heads=3", "width must be a multiple"),
    ],
)
def test_missing_weights_and_wrong_options_are_errors(text, message, tmp_path):
    with pytest.raises(StationcastError, match=message):
        fit(text.format(folder=write_checkpoint("timer", tmp_path)))


@pytest.mark.parametrize(
    ("change", "config", "message"),
    [
        ({"model.norm.bias": None}, {}, "lacks norm.bias"),
        ({"lm_heads.1.weight": torch.zeros(3, 16)}, {}, "also holds lm_heads.1.weight"),
        ({"model.norm.bias": torch.full((16,), torch.nan)}, {}, "not finite"),
        ({}, {"intermediate_size": 32}, r"\[16, 24\] instead of \[16, 32\]"),
        ({}, {"hidden_act": "gelu"}, "hidden_act = gelu"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(change, config, message, tmp_path):
    tensors = {
        key: value for key, value in (published_tensors("timer") | change).items() if value is not None
    }
    with pytest.raises(StationcastError, match=message):
        fit(f"timer:weights={write_checkpoint('timer', tmp_path, tensors, **config)}")


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_cut_file_is_named(file, tmp_path):
    path = write_checkpoint("timer", tmp_path) / file
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(StationcastError, match=f"{file} is not"):
        fit(f"timer:weights={tmp_path}")


def test_a_pickled_object_is_refused_and_not_run(tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return (tmp_path / "mark").touch, ()

    write_checkpoint("timer-xl", tmp_path, published_tensors("timer-xl") | {"extra": LeavesAMark()})
    with pytest.raises(StationcastError, match="not a file of plain tensors"):
        fit(f"timer-xl:weights={tmp_path}")
    assert not (tmp_path / "mark").exists()


def test_the_log_tells_of_moirais_licence_and_of_training_from_scratch(tmp_path, caplog):
    caplog.set_level(logging.INFO, "stationcast")
    fit("moirai:pretrained=false:epochs=1:steps=1")
    assert "from scratch" in caplog.text
    assert "non-commercial" not in caplog.text

    fit(f"moirai:weights={write_checkpoint('moirai', tmp_path / 'weights')}").save(tmp_path / "model")
    assert caplog.text.count("non-commercial") == 1
    Forecaster.load(tmp_path / "model")
    assert caplog.text.count("non-commercial") == 2
