"""A run with no run before it is tested against the newest reports. A daily job may be given only one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stationcast._util import masked
from stationcast.replay.screening.alarms import Place
from stationcast.replay.screening.attribution import AGAINST, Cause
from stationcast.replay.screening.blocks import Block
from stationcast.replay.screening.normals import BLOCK, NWP, OF_BLOCK, OF_LEVEL, OWN_PAST, Normals
from stationcast.replay.screening.witnesses import FEWEST_DAYS

LONGEST_WAIT = 9  # hours from the start of the sensors' block to the start of the run
# In smallest faults, or in the NWP's usual error if that is larger: the gap that is a fault in a run which is
# unusual throughout, and the gap that is always one.
GAP, GROSS_GAP = 2.5, 3.5
# How far from its normal the sensor must be for the gap to be its fault: in smallest faults, and in spreads.
FAR_FAULTS, FAR_SPREADS = 3, 2
UNUSUAL = 1.5  # in spreads of the NWP around its usual level


@dataclass(frozen=True, eq=False)
class FirstRun:
    reference: int
    known: int
    values: np.ndarray  # [hour, N, V]; NaN where the run has a predecessor, or is set aside already

    def gaps(
        self, block: Block, normals: Normals, smallest: np.ndarray
    ) -> Iterator[tuple[Place, Cause, float]]:
        """Where the run does not start from what was last measured: which side is wrong, and by how much."""
        if self.reference - block.hour > LONGEST_WAIT:
            return
        hours = self.reference + np.arange(len(self.values))
        # Both sides as anomalies from their own normals.
        nwp = self.values - (normals.level - normals.bias)[hours % 24 // BLOCK]
        sensor = block.mean - normals.level[block.hour % 24 // BLOCK]
        first = max(block.hour - self.reference, 0)
        gap = masked.mean(nwp[first : first + BLOCK], axis=0) - sensor
        whole = masked.mean(nwp, axis=0)
        unusual = np.sign(gap) * whole > UNUSUAL * np.sqrt(normals.nwp_variance[OF_LEVEL])
        sizes = np.abs(gap) / np.fmax(smallest, np.sqrt(normals.variance[OF_BLOCK, NWP]))
        gross = sizes >= GROSS_GAP
        run_wrong = gross | (unusual & (sizes >= GAP) & (np.abs(gap) >= AGAINST * np.abs(whole)))
        far = np.fmax(FAR_FAULTS * smallest, FAR_SPREADS * np.sqrt(normals.variance[OF_BLOCK, OWN_PAST]))
        sensor_wrong = gross & (-sensor * np.sign(gap) >= np.maximum(AGAINST * np.abs(gap), far))
        # A sensor with so short a record has no witness yet that could end its alarm.
        too_new = sensor_wrong & (normals.days[OWN_PAST] < FEWEST_DAYS)
        for station, variable in np.argwhere(run_wrong & ~too_new).tolist():
            size = float(gap[station, variable])
            if sensor_wrong[station, variable]:
                yield (station, variable), Cause.SENSOR, -size
            else:
                yield (station, variable), Cause.NWP, size
