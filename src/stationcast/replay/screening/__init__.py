"""Screening: each sensor and each NWP run is compared with its witnesses, using only what was known then.

`docs/faults.md` gives the method. Arrays here are in the space of `Variable.transform`, where faults add.
Start at `screen`, which goes through the archive once:

- Sensors: `blocks` averages the reports, `witnesses` gives their departures from the `normals`, `evidence`
  adds those up, `attribution` finds the cause, and `sensors` opens and closes the alarms.
- The NWP: `updates` and `first_run` test it, and `runs` opens and closes the alarms.
- `corrections` then applies the `alarms`, and those of declared `moves`, to the replay.
"""
