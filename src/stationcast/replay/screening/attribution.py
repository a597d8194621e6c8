"""A sensor and its witnesses have parted. Which of them changed, or was it the weather?"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np

from stationcast._util import masked
from stationcast.replay.observations import Observed
from stationcast.replay.screening.alarms import Place
from stationcast.replay.screening.normals import ALL, BLOCK, NEIGHBOURS, NWP, OWN_PAST, WITNESSES, transform

ABRUPT = 0.6  # the share of a fault that comes between two reports
AGAINST = 0.5  # a witness is against the sensor if it sees at least this share of the departure
# In smallest faults: what a sensor's own past must show, with a jump and without, when nothing else is heard.
ALONE_ABRUPT, ALONE_GRADUAL = 2.0, 4.0
NWP_CHANGE = 2.0  # in smallest faults; the decaying bias follows a smaller change of the NWP by itself
FEED_EVIDENCE = 3.0  # against a whole network's own past, before it is not taken for weather


class Cause(Enum):
    SENSOR = auto()
    NWP = auto()
    WEATHER = auto()
    UNDECIDED = auto()


@dataclass(frozen=True)
class Divergence:
    """The blocks since a sensor left its witnesses."""

    witness: int  # that raised the alarm
    onset: int  # a position among the blocks
    size: float
    shares: np.ndarray  # [witness]: the departure from each, as a share of `size`; NaN if it was absent
    lasts: bool  # whether the newest blocks still show it

    @classmethod
    def find(cls, departures: np.ndarray, witness: int, sign: int) -> Self:
        """From `[block, witness]`. The onset is the most likely single change in the mean."""
        series = sign * departures[::-1, witness]
        likelihood = np.cumsum(masked.fill(series)) / np.sqrt(np.maximum(np.cumsum(~np.isnan(series)), 1))
        onset = len(series) - 1 - int(likelihood.argmax())
        since = departures[onset:][~np.isnan(departures[onset:, witness])]
        # The first block may hold only a part of the change.
        means = masked.mean(since[1:] if len(since) > 1 else since, axis=0)
        present = (~np.isnan(since)).mean(axis=0) >= 0.5
        size = float(means[witness])
        lasts = bool((since[-2:, witness] / size >= AGAINST).all())
        return cls(witness, onset, size, np.where(present, means / size, np.nan), lasts)

    @property
    def against(self) -> tuple[str, ...]:
        return tuple(name for name, share in zip(WITNESSES, self.shares, strict=False) if share >= AGAINST)

    @property
    def is_amplified_weather(self) -> bool:
        """Whether a witness is well above its normal too. An exposed site multiplies a gale."""
        return bool(self.size > 0 and (self.shares[OWN_PAST] - self.shares[:OWN_PAST] >= AGAINST).any())

    def follows(self, nwp_change: float) -> bool:
        """Whether a change of the NWP accounts for it."""
        return bool(-nwp_change / (self.size * self.shares[NWP]) >= AGAINST)

    def cause(
        self, *, evidence: float, smallest: float, abrupt: bool, still: bool, nwp_change: float
    ) -> Cause:
        """`abrupt`: the sensor itself jumped at the onset. `nwp_change`: so did the runs, by this much."""
        against, vouches = self.shares >= AGAINST, self.shares < AGAINST  # neither, if absent
        # Its own past is a vague witness, which can only say which side it was that changed.
        changed, faults = against[OWN_PAST] or abrupt, abs(self.size) / smallest
        if against[NWP] and not against[NEIGHBOURS] and self.follows(nwp_change):
            return Cause.NWP
        if self.witness == ALL:
            heard = against[[NWP, NEIGHBOURS]].sum()
            guilty = not vouches[[NWP, NEIGHBOURS]].any() and heard + changed >= 2
        elif self.witness == NWP:
            if faults < NWP_CHANGE and not against[NEIGHBOURS]:
                return Cause.WEATHER
            if not (changed or against[NEIGHBOURS]):
                return Cause.NWP
            guilty = True  # neighbours that read the same may share a feed, and with it a wrong unit
        else:
            guilty = still or faults >= (ALONE_ABRUPT if abrupt else ALONE_GRADUAL)
            guilty &= not vouches[NWP] and (not vouches[NEIGHBOURS] or (abrupt and evidence >= FEED_EVIDENCE))
        if guilty:
            return Cause.SENSOR
        # What the neighbours share may yet prove to be their feed's fault, so it must not be learnt.
        doubtful = faults >= ALONE_ABRUPT and (against[NWP] or (abrupt and not vouches[NWP]))
        return Cause.UNDECIDED if doubtful else Cause.WEATHER


def find_jump(
    observed: Observed, place: Place, variable: str, block: int, now: int, size: float
) -> tuple[int, bool | None]:
    """The first hour of a divergence near `block`, and whether the sensor jumped; None if unseen."""
    hours = np.arange(max(block - 3 * BLOCK, observed.start), min(block + 2 * BLOCK, now))
    values = transform(observed.measured[hours - observed.start, *place][:, None], [variable])[:, 0]
    hours, values = hours[~np.isnan(values)], values[~np.isnan(values)]
    shares = np.where(hours[1:] > block - BLOCK, np.diff(values) / size, -np.inf)
    if shares.max(initial=0) >= ABRUPT:
        return int(hours[1 + shares.argmax()]), True
    return block, False if hours[0] < block else None
