"""The processes that train one network together under torchrun. Without it there is just one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, distributed

Value = TypeVar("Value")


@contextmanager
def together() -> Iterator[int]:
    """Within this, the processes that torchrun started share every network's batches. Yields the rank."""
    if count() > 1:
        yield rank()
        return
    gpus = torch.cuda.device_count() if distributed.is_nccl_available() else 0
    if gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
    # NCCL refuses two processes on one GPU.
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if gpus >= int(os.environ["LOCAL_WORLD_SIZE"]) else "gloo"
    )
    try:
        yield rank()
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    """From zero. Only process zero writes files."""
    return distributed.get_rank() if count() > 1 else 0


def share() -> slice:
    """This process's part of a sequence."""
    return slice(rank(), None, count())


def total(values: Tensor) -> Tensor:
    """The sum over all processes, in place."""
    if count() > 1:
        distributed.all_reduce(values)
    return values


def largest(value: float) -> float:
    """For readings, such as the clock's, on which every process must act alike."""
    if count() == 1:
        return value
    values = torch.tensor(value, dtype=torch.float64)
    distributed.all_reduce(values, distributed.ReduceOp.MAX)
    return float(values)


def from_first(value: Value) -> Value:
    """Process zero's `value`."""
    values = [value]
    if count() > 1:
        distributed.broadcast_object_list(values, device=torch.device("cpu"))
    return values[0]
