"""The parts of a live forecast: its issue time, its warnings and its table."""
