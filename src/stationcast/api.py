"""The public functions, one for each command. `stationcast` itself offers them too, loaded on first use."""

from stationcast.dataset.store import open_dataset
from stationcast.errors import StationcastError
from stationcast.readers.source import ReadOptions
from stationcast.verification.results import Results
from stationcast.workflows.catalogue import list_models
from stationcast.workflows.compare import compare
from stationcast.workflows.convert import convert
from stationcast.workflows.demo import demo
from stationcast.workflows.forecast import forecast
from stationcast.workflows.prepare import prepare
from stationcast.workflows.simulate import simulate
from stationcast.workflows.study import study
from stationcast.workflows.train import train
from stationcast.workflows.trained import TrainedModel
from stationcast.workflows.verify import verify

__all__ = [
    "ReadOptions",
    "Results",
    "StationcastError",
    "TrainedModel",
    "compare",
    "convert",
    "demo",
    "forecast",
    "list_models",
    "open_dataset",
    "prepare",
    "simulate",
    "study",
    "train",
    "verify",
]
