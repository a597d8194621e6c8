"""Warnings of stations and sensors that have stopped reporting."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stationcast._util.clock import describe
from stationcast.features.anchor import MEMORY_DAYS
from stationcast.issuing.coverage import NEVER, Coverage
from stationcast.issuing.notices import Notice, names


def silent_stations(coverage: Coverage, set_aside: np.ndarray) -> Iterator[Notice]:
    """Stations that fell silent alike share a warning. A sensor that never existed is not silent.

    Those that are `set_aside`, `[N, V]`, have a warning of their own.
    """
    expected = coverage.trained | coverage.reporting | coverage.rejected
    alike = defaultdict(list)
    for rejected in (True, False):
        silent = coverage.silent & expected & ~set_aside & (coverage.rejected == rejected)
        for row in np.flatnonzero(silent.any(axis=1)):
            ages, whole = coverage.age[row], np.array_equal(silent[row], expected[row])
            # A station that stops is one event, though its sensors' last reports may differ.
            groups = (
                [silent[row]] if whole else [silent[row] & (ages == age) for age in set(ages[silent[row]])]
            )
            for which in groups:
                variables = () if whole else coverage.variables(which)
                key = rejected, int(ages[which].min()), variables, bool(coverage.guided[:, row, which].any())
                alike[key].append(coverage.sites.ids[row])

    # The latest to fall silent are the news, so they come first.
    for (rejected, age, variables, guided), stations in sorted(alike.items()):
        what = f"{'usable ' * rejected}{', '.join(variables) or 'report'}"
        when = (
            f"in the {MEMORY_DAYS} days to {describe(coverage.issue)}"
            if age == NEVER
            else f"since {describe(coverage.issue - age)}"
        )
        why = ": what came has failed quality control" * rejected
        instead = "the NWP" if guided else "climatology"
        instead += "" if age == NEVER else " and earlier reports"
        yield Notice(
            "reports rejected" if rejected else "silent station",
            f"No {what} from {names(stations)} {when}{why}. The forecast rests on {instead} instead.",
            tuple(stations),
            variables,
            in_basis=False,
        )
