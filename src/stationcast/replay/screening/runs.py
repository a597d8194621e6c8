"""The NWP against the run before it, against its own past, and against what the sensors then measure."""

from collections import Counter, deque
from dataclasses import replace

import numpy as np

from stationcast._util import masked
from stationcast.replay.nwp import Guidance, Runs, Stitched
from stationcast.replay.screening.alarms import OBSERVATIONS, OPEN, RUN_BEFORE, Alarm, Finding, Place
from stationcast.replay.screening.corrections import corrections_for
from stationcast.replay.screening.first_run import FirstRun
from stationcast.replay.screening.normals import LOG_OFFSET, OWN_PAST, WITNESSES, Normals, follow, transform
from stationcast.replay.screening.witnesses import FEWEST_DAYS, median
from stationcast.variables import VARIABLES

SUSPECT = 6.0  # in spreads of the usual change
HOURLY_CAUTION = 2.5  # times as much is asked without runs, since a front also changes one hour from the last
COMPARED_HOURS = 36  # of a run; later leads differ too much between runs
MEMORY_HOURS = 24 * 30
FEWEST_UPDATES = 8  # that the first guess of the usual change counts for
STEP_HOURS = 9  # that a new level must last, over two runs or more, to be learnt
PROBATION_HOURS = 24 * 7  # during which the sensors can still show that a step was none
WILD = 2.5  # largest steps from its usual level, at which NWP is wrong however much it usually varies
LARGEST_GUESSED_FACTOR = 1.8  # only two runs of the same hours measure a larger one well enough to undo it
NETWORK = 4  # stations, from which their median change is tested too
CLEARING_BLOCKS = 3
DEEPEST_VALLEY_HPA = 150.0  # that new terrain may add or take away


class RunAlarms:
    """Follows the nearest cell of each variable. An update is a run or, without runs, one more hour."""

    def __init__(
        self, guidance: Guidance, variables: tuple[str, ...], normals: Normals, first_hour: int
    ) -> None:
        assert isinstance(guidance, Runs | Stitched)
        self.raw = guidance
        self.variables, self.normals = variables, normals
        self.alarms: list[Alarm] = []
        self.open: dict[Place, Alarm] = {}  # faults, and steps on probation
        self.first_runs: list[FirstRun] = []  # that wait to be held against the sensors
        self._unconfirmed: dict[
            Place, list[float]
        ] = {}  # the anomalies since an alarm that rests on one jump
        self._has_runs = isinstance(guidance, Runs)
        self._caution = 1 if self._has_runs else HOURLY_CAUTION
        records = [VARIABLES[name] for name in variables]
        self._smallest = np.array([each.smallest_fault for each in records], np.float32)
        self._logged = np.array([each.transform == "log" for each in records])
        # What new terrain or new physics could do. A wrong unit mostly does more.
        self._largest_step = np.array(
            [DEEPEST_VALLEY_HPA if each.quantity == "pressure" else each.largest_bias for each in records]
        )
        self._next = 0
        self._corrected: Guidance | None = None
        self._agreeing: Counter[Place] = Counter()
        self._changes: deque[tuple[int, np.ndarray]] = deque()
        self._network_variance = np.full(len(variables), np.nan, np.float32)
        self._updates = np.where(
            np.isnan(normals.nwp_variance[1]), 0, FEWEST_UPDATES if self._has_runs else 24 * FEWEST_DAYS
        )
        self._last_seen = masked.fill(normals.last_hour, first_hour)
        self._offset = np.zeros_like(normals.nwp_level)  # the sum of the steps and the open fault
        self._latest = self._offset * np.nan  # the mean of the newest update

    def advance(self, hour: int) -> None:
        """Test the updates that had arrived by `hour`."""
        while self._next < len(self.raw.available) and self.raw.available[self._next] <= hour:
            self._test(self._next)
            self._next += 1

    @property
    def guidance(self) -> Guidance:
        """The NWP with the alarms so far applied."""
        if self._corrected is None:
            self._corrected = replace(self.raw, corrections=corrections_for(self.alarms, self.raw))
        return self._corrected

    def finish(self) -> list[Alarm]:
        """All the alarms. The normals move to the NWP's new levels, if it has any."""
        for alarm in self.alarms:
            if alarm.finding is Finding.NWP_STEP and alarm.end == OPEN:
                place = alarm.station, self.variables.index(alarm.variable)
                self.normals.bias[:, *place] -= alarm.size
                self.normals.nwp_level[place] += alarm.size
        return self.alarms

    def change_around(self, hour: int, place: Place) -> float:
        """The largest change, too small for an alarm, that the NWP made to itself around `hour`."""
        reach = 12 if self._has_runs else 2
        near = [change[place] for at, change in self._changes if abs(at - hour) <= reach]
        return float(max(masked.fill(np.array([0, *near])), key=abs))

    def accuse(self, place: Place, since: int, now: int, size: float, learn: bool = True) -> None:
        """The sensors say that the NWP lies `size` too high."""
        self._change(place, since, now, size, OBSERVATIONS, learn)

    def verify(self, hour: int, now: int, departure: np.ndarray) -> None:
        """Clear the alarms that the sensors do not bear out. `departure` is theirs from the raw NWP."""
        for place, alarm in list(self.open.items()):
            if max(alarm.since, alarm.known) <= hour and not np.isnan(departure[place]):
                agrees = abs(departure[place] + self._offset[place] - alarm.size) < abs(alarm.size) / 3
                self._agreeing[place] = agrees * (self._agreeing[place] + 1)
                if abs(departure[place] + self._offset[place]) < abs(alarm.size) / 3:
                    self._unconfirmed.pop(place, None)
                if self._agreeing[place] >= CLEARING_BLOCKS:
                    self._close(place, now, now)
                elif alarm.finding is Finding.NWP_STEP and now - alarm.known > PROBATION_HOURS:
                    del self.open[place]
                    self._unconfirmed.pop(place, None)

    def _test(self, update: int) -> None:
        known = int(self.raw.available[update])
        since, *pair = self.raw.update(update, COMPARED_HOURS)
        new, old = (transform(values[..., : len(self.variables)], self.variables) for values in pair)
        self._latest = masked.mean(new, axis=0)
        change, suspect, limit = self._compare(new - old, update)

        # With no run before it, an update can only be held against the NWP's usual level.
        anomaly = self._latest - self._offset - self.normals.nwp_level
        age = np.clip((np.abs(since - self._last_seen) / MEMORY_HOURS - 1) / 2, 0, 2)
        far = np.minimum(SUSPECT * np.sqrt(self.normals.nwp_variance[1]), WILD * self._largest_step)
        far = (1 + age) * np.maximum(far, 3 * self._smallest)
        wild = np.isnan(change) & (np.abs(anomaly) > far) & (self._updates >= FEWEST_UPDATES)
        size, suspect = np.where(wild, anomaly, change), suspect | wild

        if self._has_runs and (alone := np.isnan(change) & ~np.isnan(anomaly) & ~wild).any():
            self.first_runs.append(FirstRun(since, known, np.where(alone, new - self._offset, np.nan)))
        self._drop_unconfirmed(since, known, anomaly)
        for place, alarm in list(self.open.items()):
            if abs(alarm.size + size[place]) < abs(alarm.size) / 2 and (self._has_runs or suspect[place]):
                self._close(place, since, known)
                suspect[place], change[place] = False, np.nan
            elif alarm.finding is Finding.NWP_FAULT:
                may_be_step = self._can_be_step(place, alarm.size, alarm.witnesses[0])
                suspect[place] &= may_be_step  # a wrong unit also magnifies the ordinary changes
                anomaly[place] = change[place] = np.nan
                if may_be_step and not suspect[place] and since - alarm.since >= STEP_HOURS:
                    self._change(place, alarm.since, known, 0, alarm.witnesses[0], learn=True)
        for station, variable in np.argwhere(suspect).tolist():
            witness = RUN_BEFORE if self._has_runs and not wild[station, variable] else WITNESSES[OWN_PAST]
            # Without runs there is no older forecast to wait with.
            found = float(size[station, variable])
            self._change((station, variable), since, known, found, witness, learn=not self._has_runs)

        change[suspect] = anomaly[suspect] = np.nan
        self._learn(update, since, np.minimum(np.abs(change), limit / 2), anomaly)
        self._changes.append((known if self._has_runs else since, change))
        while self._changes[0][0] < known - MEMORY_HOURS / 2:
            self._changes.popleft()

    def _drop_unconfirmed(self, hour: int, known: int, anomaly: np.ndarray) -> None:
        """Where no sensor speaks, an alarm ends once the NWP is nearer its usual level than the new."""
        for place, anomalies in list(self._unconfirmed.items()):
            alarm = self.open[place]
            if not np.isnan(anomaly[place]):
                anomalies.append(float(anomaly[place]) / alarm.size + 1)
            wait = PROBATION_HOURS if VARIABLES[alarm.variable].quantity == "pressure" else 24
            if not anomalies or hour - alarm.since < wait:
                continue
            if np.mean(anomalies[-24:] if alarm.finding is Finding.NWP_FAULT else anomalies) < 0.5:
                self._close(place, hour, known)
            elif alarm.finding is Finding.NWP_STEP:
                del self._unconfirmed[place]

    def _compare(self, difference: np.ndarray, update: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From `[hour, N, V]`: the mean change, whether it is suspect, and the limit that decided that."""
        change = masked.mean(difference, axis=0)
        least = np.abs(change)
        if len(difference) > 1:  # a fault is there at every lead, and a storm that has moved is not
            half = len(difference) // 2
            early, late = masked.mean(difference[:half], axis=0), masked.mean(difference[half:], axis=0)
            least = np.where(early * late < 0, 0, np.fmin(np.abs(early), np.abs(late)))
        first_guess = FEWEST_UPDATES * (self._smallest / 2) ** 2 / (self._updates + FEWEST_UPDATES)
        usual = np.sqrt(np.fmax(self.normals.nwp_variance[0], first_guess))
        limit = self._caution * np.maximum(SUSPECT * usual / self._caution**0.5, self._smallest)
        suspect = (least > limit) & (self._has_runs | (self._updates >= 24 * FEWEST_DAYS))
        if len(change) >= NETWORK:
            shared, updates = median(change), self._updates.max(axis=0)
            network_limit = self._caution**0.5 * np.maximum(
                SUSPECT * np.sqrt(self._network_variance), self._smallest
            )
            judged = (updates >= 2 * FEWEST_UPDATES) & (np.abs(shared) > network_limit)
            # A new factor hardly shows where it is calm, but it is there too.
            change = np.where(
                judged & self._logged & (change * shared < shared**2), shared + 0 * change, change
            )
            suspect |= judged & (change * shared > shared**2 / 2)
            capped = np.minimum(np.abs(shared), masked.fill(network_limit / 2, np.inf))
            follow(self._network_variance, capped**2, self._rate(update, updates))
        return change, suspect, limit

    def _learn(self, update: int, hour: int, change: np.ndarray, anomaly: np.ndarray) -> None:
        normals, seen = self.normals, ~np.isnan(anomaly)
        np.copyto(normals.nwp_level, self._latest, where=np.isnan(normals.nwp_level))
        np.copyto(self._last_seen, hour, where=seen)
        self._updates += seen
        rate = self._rate(update, self._updates)
        follow(normals.nwp_variance, np.stack([change, anomaly]) ** 2, rate)
        normals.nwp_level += masked.fill(rate * anomaly)

    def _rate(self, update: int, updates: np.ndarray) -> np.ndarray:
        wait = int(self.raw.available[update] - self.raw.available[max(update - 1, 0)])
        return np.maximum(1 / (updates + 1), min(wait, 24) / MEMORY_HOURS)

    def _change(self, place: Place, since: int, known: int, size: float, witness: str, learn: bool) -> None:
        """The field has moved by `size`, on top of any open alarm. Set it aside, or `learn` it as a step."""
        if place in self.open:
            size += self._close(place, since, known).size
        if abs(size) < self._smallest[place[1]]:
            return
        finding = Finding.NWP_STEP if learn and self._can_be_step(place, size, witness) else Finding.NWP_FAULT
        alarm = Alarm(finding, place[0], self.variables[place[1]], since, known, size, (witness,))
        if self._logged[place[1]]:
            new = np.exp(np.fmax(self._latest[place], np.log(2 * LOG_OFFSET) + max(size, 0)))
            alarm.factor = float((new - LOG_OFFSET) / (new / np.exp(size) - LOG_OFFSET))
        self.alarms.append(alarm)
        self.open[place] = alarm
        if witness == WITNESSES[OWN_PAST]:
            self._unconfirmed[place] = []
        self._offset[place] += size
        self._corrected = None

    def _close(self, place: Place, end: int, known: int) -> Alarm:
        alarm = self.open.pop(place)
        alarm.close(end, known)
        del self._agreeing[place]
        self._unconfirmed.pop(place, None)
        self._offset[place] -= alarm.size
        self._corrected = None
        return alarm

    def _can_be_step(self, place: Place, size: float, witness: str) -> bool:
        if self._logged[place[1]] and witness != RUN_BEFORE:
            return abs(size) <= np.log(LARGEST_GUESSED_FACTOR)
        return abs(size) <= self._largest_step[place[1]]
