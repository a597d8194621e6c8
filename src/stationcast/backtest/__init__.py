"""Backtests: comparisons, ablations and sweeps."""
