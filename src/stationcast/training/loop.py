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
from torch import Tensor, nn

from stationcast.errors import StationcastError
from stationcast.progress import track
from stationcast.training.checkpoints import Record, load_checkpoint, save_checkpoint
from stationcast.training.network import Inputs, Lesson, Network, NetworkOptions

Example = tuple[Inputs, Tensor]  # with the scaled target, NaN where not measured

WARM_UP_STEPS = 20
LARGEST_GRADIENT = 5.0
AVERAGE_DECAY = 0.99


@dataclass(frozen=True, eq=False)
class Course:
    """What one fit learns from, and how."""

    name: str
    options: NetworkOptions
    squared: bool  # the loss: MSE, or else MAE
    issues: np.ndarray
    batch_size: int
    example: Callable[[np.ndarray, np.random.Generator], Example]  # for some training issue times
    validation: Callable[[], Iterator[Example]] | None  # without, the last weights are kept
    seed: int
    seconds: float = math.inf
    checkpoint: Path | None = None
    last_epoch: int | None = None  # stop here, with the schedule as it is for `options.epochs`

    @property
    def steps(self) -> int:
        every_window = math.ceil(len(self.issues) / self.batch_size)
        return min(self.options.steps or every_window, every_window)


def error_sum(forecast: Tensor, target: Tensor, measured: Tensor, squared: bool) -> Tensor:
    """`target` must be finite everywhere: masking a NaN afterwards would still poison the gradient."""
    error = (forecast - target) * measured
    return error.square().sum() if squared else error.abs().sum()


def make_lesson(
    example: Example, squared: bool, device: torch.device, epoch: int = 0, step: int = 0
) -> Lesson:
    inputs, target = example[0].to(device), example[1].to(device)
    measured, target = ~target.isnan(), target.nan_to_num()
    count = measured.sum().clamp(min=1)
    return Lesson(
        inputs, target, measured, lambda y: error_sum(y, target, measured, squared) / count, epoch, step
    )


def train(network: Network, course: Course, device: torch.device) -> Record:
    """Leaves `network` with the weights that did best on validation, in evaluation mode."""
    options = course.options
    best = copy.deepcopy(network)
    judged = copy.deepcopy(network) if options.average else network
    modules = nn.ModuleDict({"current": network, "judged": judged, "best": best})
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(
        weights, options.learning_rate, weight_decay=options.weight_decay, fused=True
    )
    validate = partial(_validation_loss, judged, course, device)

    if course.checkpoint and course.checkpoint.exists():
        record = load_checkpoint(course.checkpoint, modules, optimiser)
    else:
        record = Record([validate()])
    started = time.monotonic() - record.seconds
    while not record.finished:
        _epoch(network, judged, optimiser, course, record, started, device)
        record.validation_losses.append(validate())
        if math.isnan(record.validation_losses[-1]):
            raise StationcastError(
                f"{course.name} diverged in epoch {record.epochs}. Lower its learning_rate."
            )
        if course.validation is None or record.best_epoch == record.epochs:
            best.load_state_dict(judged.state_dict())
        record.seconds = time.monotonic() - started
        stalled = course.validation is not None and record.epochs - record.best_epoch >= options.patience
        last = record.epochs == (course.last_epoch or options.epochs)
        record.finished = stalled or last or record.seconds >= course.seconds
        if course.checkpoint:
            save_checkpoint(course.checkpoint, record, modules, optimiser)
    network.load_state_dict(best.state_dict())
    network.zero_grad()
    network.eval()
    return record


def _epoch(
    network: Network,
    judged: Network,
    optimiser: torch.optim.Optimizer,
    course: Course,
    record: Record,
    started: float,
    device: torch.device,
) -> None:
    # Seeding each epoch afresh means that a checkpoint needs no random state.
    epoch, options = record.epochs, course.options
    random = np.random.default_rng([course.seed, epoch])
    torch.manual_seed(int(random.integers(2**62)))
    order = random.permutation(course.issues)
    durations = []
    network.train()
    for step in track(
        range(course.steps), f"{course.name}, epoch {epoch + 1} of {options.epochs}", course.steps
    ):
        issues = order[step * course.batch_size : (step + 1) * course.batch_size]
        example = course.example(issues, random)
        began = time.monotonic()
        for group in optimiser.param_groups:
            group["lr"] = _learning_rate(course, epoch, record.steps)
        optimiser.zero_grad()
        network.loss(make_lesson(example, course.squared, device, epoch, record.steps)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT, foreach=True)
        optimiser.step()
        record.steps += 1
        if judged is not network:
            _update_average(judged, network, min(AVERAGE_DECAY, record.steps / (record.steps + 9)))
        share = len(issues) / 32 * example[1].shape[2] / network.shape.stations
        durations.append((time.monotonic() - began) / share)
        if time.monotonic() - started >= course.seconds:
            break
    record.seconds_per_batch = statistics.median(durations)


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
    total, count = torch.zeros((), dtype=torch.float64, device=device), torch.zeros((), device=device)
    for example in course.validation():
        lesson = make_lesson(example, course.squared, device)
        total += error_sum(network(lesson.inputs), lesson.target, lesson.measured, course.squared)
        count += lesson.measured.sum()
    return float(total / count)
