"""A causal, gated convolution stack, written as matrix products with its own backward pass."""

from typing import Any

import torch
from torch import Tensor, nn


class GatedEncoder(nn.Module):
    """Residual blocks of tanh(conv) ⊙ σ(conv), causal, with kernel 2 and doubling dilation.

    Time is the first axis, so a shift is a contiguous slice and both convolutions are matrix products.
    """

    def __init__(self, channels: int, width: int, layers: int) -> None:
        super().__init__()
        self.lift = nn.Linear(channels, width)
        self.now = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(layers))
        self.earlier = nn.ModuleList(nn.Linear(width, 2 * width, bias=False) for _ in range(layers))

    def forward(self, series: Tensor) -> Tensor:
        """`[T, ..., C]` to `[T, ..., D]`."""
        state = self.lift(series.flatten(0, -2))
        rows_per_step = len(state) // len(series)
        for layer, (now, earlier) in enumerate(zip(self.now, self.earlier, strict=True)):
            shift = min(2**layer, len(series)) * rows_per_step
            weights = (weight.to(state.dtype) for weight in (*now.parameters(), *earlier.parameters()))
            state = _GatedBlock.apply(state, shift, *weights)
        return state.view(*series.shape[:-1], -1)


class _GatedBlock(torch.autograd.Function):
    """With tanh(x) = 2σ(2x) − 1, one sigmoid serves both halves, and is all the backward pass must keep."""

    @staticmethod
    def forward(
        context: Any, state: Tensor, shift: int, now: Tensor, bias: Tensor, earlier: Tensor
    ) -> Tensor:
        gates = torch.addmm(bias, state, now.T)
        gates[shift:].addmm_(state[: len(state) - shift], earlier.T)
        signal, gate = gates.chunk(2, dim=1)
        signal.add_(signal)
        gates.sigmoid_()
        context.shift = shift
        context.save_for_backward(state, gates, now, earlier)
        return (state - gate).addcmul_(signal, gate, value=2)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        state, gates, now, earlier = context.saved_tensors
        signal, gate = gates.chunk(2, dim=1)
        slope = torch.empty_like(gates)
        by_signal, by_gate = slope.chunk(2, dim=1)
        torch.mul(gate, upstream, out=by_signal)
        torch.sub(signal, 0.5, out=by_gate).mul_(upstream)
        torch.ops.aten.sigmoid_backward(slope, gates, grad_input=slope)
        # The slope still lacks these factors, which cost less on the weights than on every row.
        factor = torch.full_like(now[:, :1], 2)
        factor[: len(factor) // 2] = 4
        reach, later = len(state) - context.shift, slope[context.shift :]
        by_state = torch.addmm(upstream, slope, factor * now)
        by_state[:reach].addmm_(later, factor * earlier)
        return (
            by_state,
            None,
            factor * (slope.T @ state),
            factor[:, 0] * slope.sum(dim=0),
            factor * (later.T @ state[:reach]),
        )
