"""Which networks `auto` fits, and for how many steps.

The bound is an amount of work, worked out from the size of the task, so it is the same on every machine.
The unit of work is one station and lead in a training step of `joint` without NWP: about a microsecond.
"""

import math
from dataclasses import replace

from stationcast.models.neural.model import issues_per_batch
from stationcast.models.spec import Spec
from stationcast.replay.replay import Task

SPECS = {"tf-stnet": "tf-stnet:outages=0.06", "joint": "joint"}
DEFAULT_SEEDS = 4
MOST_STATIONS_FOR_TF_STNET = 400  # its graph is dense
COSTS_WITH_NWP = {"joint": 2.7, "tf-stnet": 9.0}
MOST_WORK, LEAST_WORK = 250e6, 75e6  # for all the networks; refitting them takes as much again
OTHER_MEMBERS_ISSUES = 1000  # the other members cost about as much as training on this many issue times
SMALLEST_SHARE = 0.5  # of its usual steps, for a further network to be worth fitting


def plan_networks(task: Task, stations: int, seeds: int, effort: float) -> list[Spec]:
    """In the order of fitting. `effort` scales the steps of each."""
    names = ["joint"] * seeds
    if names and task.has_nwp and stations <= MOST_STATIONS_FOR_TF_STNET:
        names.insert(1, "tf-stnet")

    def per_issue(name: str) -> float:
        return stations * task.horizon * (COSTS_WITH_NWP[name] if task.has_nwp else 1)

    left = max(MOST_WORK - OTHER_MEMBERS_ISSUES * per_issue("joint"), LEAST_WORK)
    left *= max(1, seeds / DEFAULT_SEEDS)
    planned: list[Spec] = []
    for name in names:
        spec = Spec.parse(SPECS[name])
        options = spec.options
        work = options.epochs * options.steps * issues_per_batch(options, stations) * per_issue(name)
        share = min(1, left / work)
        if planned and share < SMALLEST_SHARE:
            continue
        left -= share * work
        epochs = math.ceil(share * options.epochs)
        steps = max(2, int(share * options.epochs / epochs * options.steps * effort))
        planned.append(replace(spec, options=replace(options, epochs=epochs, steps=steps)))
    return planned
