"""Synthetic weather, written as real files."""
