"""Screening: each sensor and each NWP run is held against its witnesses, using only what was known then.

`docs/faults.md` gives the method. Arrays here are in the space of `Variable.transform`, where faults add.
"""
