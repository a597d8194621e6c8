"""Where a network runs, and whether it fits there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch
from torch import Tensor, nn

from stationcast.errors import StationcastError

# Weights, their gradients, Adam's two moments, the running average and the best checkpoint.
COPIES_IN_TRAINING = 6
# The backward pass needs room beyond what the forward pass saved for it.
ACTIVATION_MARGIN = 1.5
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def choose_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def full_precision(like: Tensor) -> torch.autocast:
    """For the steps of a network that must not be rounded to bfloat16."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


@contextmanager
def tensor_float() -> Iterator[None]:
    """Lets a GPU multiply float32 matrices in TF32. Unlike bfloat16, it asks nothing of a network's code."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy to a GPU makes the processor wait, unless it comes from pinned memory."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free, process = psutil.virtual_memory().available, psutil.Process()
    if CONTAINER_LIMIT.exists() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free = min(free, cap - process.memory_info().vms)
    return free


def check_weights_fit(name: str, build: Callable[[], nn.Module], device: torch.device) -> int:
    """The bytes that training the weights takes, found without allocating them."""
    with torch.device("meta"):
        needed = COPIES_IN_TRAINING * sum(weight.nbytes for weight in build().parameters())
    _check(name, needed, device)
    return needed


def largest_batch(name: str, step: Callable[[], Tensor], weights: int, device: torch.device) -> int:
    """How many issue times fit in a batch, from what `step` saves for the backward pass of one."""
    saved: dict[int, int] = {}

    def measure(tensor: Tensor) -> None:
        # Counted and dropped, so that the trial itself needs little memory.
        if not isinstance(tensor, nn.Parameter) and not isinstance(tensor._base, nn.Parameter):
            saved[len(saved)] = tensor.numel() * tensor.element_size()

    with torch.autograd.graph.saved_tensors_hooks(measure, lambda _: torch.empty(0)):
        step()
    each = int(ACTIVATION_MARGIN * sum(saved.values())) + 1
    _check(name, weights + each, device)
    return (free_bytes(device) - weights) // each


def _check(name: str, needed: int, device: torch.device) -> None:
    if needed > (free := free_bytes(device)):
        raise StationcastError(
            f"{name} would need about {needed / 2**30:.1f} GiB of memory to train, and "
            f"{free / 2**30:.1f} GiB is free. Use a smaller size, fewer stations or another model."
        )
