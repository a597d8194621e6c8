"""The training loop: seeded, masked, stopped early on validation, and resumable."""

import copy
import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from stationcast.errors import StationcastError
from stationcast.progress import track
from stationcast.training import processes
from stationcast.training.checkpoints import Record, load_checkpoint, save_checkpoint
from stationcast.training.network import Network, NetworkOptions
from stationcast.training.step import Example, Stepper, error_sum, make_lesson

WARM_UP_STEPS = 20
AVERAGE_DECAY = 0.99
TARGETS_AHEAD, MOST_AHEAD = 700_000, 8


@dataclass(frozen=True, eq=False)
class Course:
    """What one fit learns from, and how."""

    name: str
    options: NetworkOptions
    squared: bool  # the loss: MSE, or else MAE
    issues: np.ndarray
    batch_size: int
    # This, for a batch's issue times, and the next both give only this process's share.
    example: Callable[[np.ndarray, np.random.Generator], Example]
    validation: Callable[[], Iterator[Example]] | None  # without, the last weights are kept
    seed: int
    seconds: float = math.inf
    checkpoint: Path | None = None
    last_epoch: int | None = None  # stop here, with the schedule as it is for `options.epochs`

    @property
    def steps(self) -> int:
        every_window = math.ceil(len(self.issues) / self.batch_size)
        return min(self.options.steps or every_window, every_window)


def train(network: Network, course: Course, device: torch.device) -> Record:
    """Leaves `network` with the weights that did best on validation, in evaluation mode."""
    options = course.options
    best = copy.deepcopy(network)
    judged = copy.deepcopy(network) if options.average else network
    modules = nn.ModuleDict({"current": network, "judged": judged, "best": best})
    stepper = Stepper(network, course.squared, device)
    validate = partial(_validation_loss, judged, course, device)

    resumed = course.checkpoint and load_checkpoint(course.checkpoint, modules, stepper.optimiser)
    record = resumed or Record([validate()])
    started = time.monotonic() - record.seconds
    while not record.finished:
        _epoch(stepper, judged, course, record, started)
        record.validation_losses.append(validate())
        if math.isnan(record.validation_losses[-1]) or not all(w.isfinite().all() for w in stepper.weights):
            raise StationcastError(
                f"{course.name} diverged in epoch {record.epochs}. Lower its learning_rate."
            )
        if course.validation is None or record.best_epoch == record.epochs:
            best.load_state_dict(judged.state_dict())
        record.seconds = processes.largest(time.monotonic() - started)
        stalled = course.validation is not None and record.epochs - record.best_epoch >= options.patience
        last = record.epochs == (course.last_epoch or options.epochs)
        record.finished = stalled or last or record.seconds >= course.seconds
        if course.checkpoint:
            save_checkpoint(course.checkpoint, record, modules, stepper.optimiser)
    network.load_state_dict(best.state_dict())
    network.zero_grad()
    network.eval()
    return record


def _epoch(stepper: Stepper, judged: Network, course: Course, record: Record, started: float) -> None:
    # Seeding each epoch afresh means that a checkpoint needs no random state.
    epoch, network = record.epochs, stepper.network
    random = np.random.default_rng([course.seed, epoch])
    torch.manual_seed(int(random.integers(2**62)) + processes.rank())
    examples = _examples(course, random)
    durations, shares, opened = [], [], time.monotonic()
    network.train()
    title = f"{course.name}, epoch {epoch + 1} of {course.options.epochs}"
    for issues, example in examples if processes.rank() else track(examples, title, course.steps):
        began = time.monotonic()
        stepper(example, _learning_rate(course, epoch, record.steps), epoch, record.steps)
        record.steps += 1
        if judged is not network:
            _update_average(judged, network, min(AVERAGE_DECAY, record.steps / (record.steps + 9)))
        shares.append(len(issues) / 32 * example[1].shape[2] / network.shape.stations)
        durations.append((time.monotonic() - began) / shares[-1])
        if course.seconds < math.inf and processes.largest(time.monotonic() - started) >= course.seconds:
            break
    record.seconds_per_batch = statistics.median(durations)
    if stepper.device.type == "cuda":
        # Steps return before the GPU has done them, so only the whole epoch can be timed.
        torch.cuda.synchronize()
        record.seconds_per_batch = (time.monotonic() - opened) / sum(shares)


def _examples(course: Course, random: np.random.Generator) -> Iterator[tuple[np.ndarray, Example]]:
    """An epoch's batches, with their issue times."""
    order, ready = random.permutation(course.issues), []
    for step in range(course.steps):
        issues = order[step * course.batch_size : (step + 1) * course.batch_size]
        ready.append((issues, example := course.example(issues, random)))
        # Small batches are built several at a time, because each step empties the processor's caches.
        if len(ready) * example[1].numel() >= TARGETS_AHEAD or len(ready) == MOST_AHEAD:
            yield from ready
            ready = []
    yield from ready


def _learning_rate(course: Course, epoch: int, step: int) -> float:
    options = course.options
    if options.schedule == "constant":
        return options.learning_rate
    if options.schedule == "halve":
        return options.learning_rate * 0.5**epoch
    total = options.epochs * course.steps
    warmth = min(1, (step + 1) / min(WARM_UP_STEPS, total / 10))
    return options.learning_rate * warmth * (1 + math.cos(math.pi * step / total)) / 2


@torch.no_grad()
def _update_average(average: nn.Module, network: nn.Module, decay: float) -> None:
    torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), 1 - decay)
    for kept, latest in zip(average.buffers(), network.buffers(), strict=True):
        kept.copy_(latest)


@torch.no_grad()
def _validation_loss(network: Network, course: Course, device: torch.device) -> float:
    """Sums and counts are pooled, so the size of the batches cannot change the result."""
    if course.validation is None:
        return 0.0
    network.eval()
    sums = torch.zeros(2, dtype=torch.float64, device=device)
    for example in course.validation():
        lesson = make_lesson(example, course.squared, device)
        sums[0] += error_sum(network(lesson.inputs), lesson.target, lesson.measured, course.squared)
        sums[1] += lesson.measured.sum()
    total, count = processes.total(sums)
    return float(total / count) if count else 0.0
