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

from stationcast._util.progress import track
from stationcast.errors import StationcastError
from stationcast.models.neural.network import Network, NetworkOptions
from stationcast.models.neural.training import processes
from stationcast.models.neural.training.checkpoints import FitRecord, load_checkpoint, save_checkpoint
from stationcast.models.neural.training.step import Example, Squared, Stepper, error_sum, make_step_context

WARM_UP_STEPS = 20
AVERAGE_DECAY = 0.99
TARGETS_AHEAD, MOST_AHEAD = 700_000, 8


@dataclass(frozen=True, eq=False)
class FitPlan:
    """What one fit learns from, and how."""

    name: str
    options: NetworkOptions
    squared: Squared
    issues: np.ndarray
    batch_size: int
    # `example` builds a batch from its issue times. It and `validation` give only this process's share.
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


def train(network: Network, plan: FitPlan, device: torch.device) -> FitRecord:
    """Leaves `network` with the weights that did best on validation, in evaluation mode."""
    options = plan.options
    best = copy.deepcopy(network)
    validated = copy.deepcopy(network) if options.average else network
    modules = nn.ModuleDict({"current": network, "validated": validated, "best": best})
    stepper = Stepper(network, plan.squared, device)
    validate = partial(_validation_loss, validated, plan, device)

    resumed = plan.checkpoint and load_checkpoint(plan.checkpoint, modules, stepper.optimiser)
    record = resumed or FitRecord([validate()])
    started = time.monotonic() - record.seconds
    while not record.finished:
        _epoch(stepper, validated, plan, record, started)
        record.validation_losses.append(validate())
        if math.isnan(record.validation_losses[-1]) or not all(w.isfinite().all() for w in stepper.weights):
            raise StationcastError(f"{plan.name} diverged in epoch {record.epochs}. Lower its learning_rate.")
        if plan.validation is None or record.best_epoch == record.epochs:
            best.load_state_dict(validated.state_dict())
        record.seconds = processes.largest(time.monotonic() - started)
        stalled = plan.validation is not None and record.epochs - record.best_epoch >= options.patience
        last = record.epochs == (plan.last_epoch or options.epochs)
        complete = (stalled or last) and record.steps == record.epochs * plan.steps
        record.out_of_time = not complete and record.seconds >= plan.seconds
        record.finished = complete or record.out_of_time
        if plan.checkpoint:
            save_checkpoint(plan.checkpoint, record, modules, stepper.optimiser)
    network.load_state_dict(best.state_dict())
    network.zero_grad()
    network.eval()
    return record


def _epoch(stepper: Stepper, validated: Network, plan: FitPlan, record: FitRecord, started: float) -> None:
    # Seeding each epoch afresh means that a checkpoint needs no random state.
    epoch, network = record.epochs, stepper.network
    random = np.random.default_rng([plan.seed, epoch])
    torch.manual_seed(int(random.integers(2**62)) + processes.rank())
    examples = _examples(plan, random)
    durations, shares, opened = [], [], time.monotonic()
    network.train()
    title = f"{plan.name}, epoch {epoch + 1} of {plan.options.epochs}"
    for issues, example in examples if processes.rank() else track(examples, title, plan.steps):
        began = time.monotonic()
        stepper(example, _learning_rate(plan, epoch, record.steps), epoch, record.steps)
        record.steps += 1
        if validated is not network:
            _update_average(validated, network, min(AVERAGE_DECAY, record.steps / (record.steps + 9)))
        shares.append(len(issues) / 32 * example[1].shape[2] / network.shape.stations)
        durations.append((time.monotonic() - began) / shares[-1])
        if plan.seconds < math.inf and processes.largest(time.monotonic() - started) >= plan.seconds:
            break
    record.seconds_per_batch = statistics.median(durations)
    if stepper.device.type == "cuda":
        # Steps return before the GPU has done them, so only the whole epoch can be timed.
        torch.cuda.synchronize()
        record.seconds_per_batch = (time.monotonic() - opened) / sum(shares)


def _examples(plan: FitPlan, random: np.random.Generator) -> Iterator[tuple[np.ndarray, Example]]:
    """An epoch's batches, with their issue times."""
    order, ready = random.permutation(plan.issues), []
    for step in range(plan.steps):
        issues = order[step * plan.batch_size : (step + 1) * plan.batch_size]
        ready.append((issues, example := plan.example(issues, random)))
        # Small batches are built several at a time, because each step empties the processor's caches.
        if len(ready) * example[1].numel() >= TARGETS_AHEAD or len(ready) == MOST_AHEAD:
            yield from ready
            ready = []
    yield from ready


def _learning_rate(plan: FitPlan, epoch: int, step: int) -> float:
    options = plan.options
    if options.schedule == "constant":
        return options.learning_rate
    if options.schedule == "halve":
        return options.learning_rate * 0.5**epoch
    total = options.epochs * plan.steps
    warmth = min(1, (step + 1) / min(WARM_UP_STEPS, total / 10))
    return options.learning_rate * warmth * (1 + math.cos(math.pi * step / total)) / 2


@torch.no_grad()
def _update_average(average: nn.Module, network: nn.Module, decay: float) -> None:
    torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), 1 - decay)
    for kept, latest in zip(average.buffers(), network.buffers(), strict=True):
        kept.copy_(latest)


@torch.no_grad()
def _validation_loss(network: Network, plan: FitPlan, device: torch.device) -> float:
    """Sums and counts are pooled, so the size of the batches cannot change the result."""
    if plan.validation is None:
        return 0.0
    network.eval()
    sums = torch.zeros(2, dtype=torch.float64, device=device)
    for example in plan.validation():
        context = make_step_context(example, plan.squared, device)
        sums[0] += error_sum(network(context.inputs), context.target, context.measured, plan.squared)
        sums[1] += context.measured.sum()
    total, count = processes.total(sums)
    return float(total / count) if count else 0.0
