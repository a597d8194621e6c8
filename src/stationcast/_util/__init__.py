"""Helpers that know nothing of the weather."""
