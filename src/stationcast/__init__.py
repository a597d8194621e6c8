"""Hourly forecasts for your own weather stations, with an honest backtest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [  # noqa: F405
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

if TYPE_CHECKING:
    from stationcast.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """The API is imported on first use, so that the command starts at once."""
        if name not in __all__:
            raise AttributeError(f"module 'stationcast' has no attribute '{name}'")
        return getattr(import_module("stationcast.api"), name)
