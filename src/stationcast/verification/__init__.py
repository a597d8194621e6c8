"""Scores from running sums, events and significance."""
