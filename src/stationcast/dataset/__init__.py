"""The store, its splits, and what is known at an issue time."""
