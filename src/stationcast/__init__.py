"""Hourly forecasts for your own weather stations, with an honest backtest."""

__version__ = "0.1.0"
