"""Layers for `[C, ...]`. With channels first, every elementwise step runs over long, contiguous rows."""

from typing import Any

import torch
from torch import Tensor, nn


class Linear(nn.Linear):
    def forward(self, state: Tensor) -> Tensor:
        return project(state, self.weight, self.bias)


def project(state: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    columns = state.flatten(1)
    product = weight @ columns if bias is None else torch.addmm(bias[:, None], weight, columns)
    return product.view(-1, *state.shape[1:])


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, hidden), nn.ReLU(), Linear(hidden, outputs))


class GatedEncoder(nn.Module):
    """Residual blocks of tanh(conv) ⊙ σ(conv), causal, with kernel 2 and doubling dilation.

    Time is the second axis, so a shift is a slice of columns and both convolutions are matrix products.
    """

    def __init__(self, channels: int, width: int, layers: int) -> None:
        super().__init__()
        self.lift = Linear(channels, width)
        self.now = nn.ModuleList(Linear(width, 2 * width) for _ in range(layers))
        self.earlier = nn.ModuleList(Linear(width, 2 * width, bias=False) for _ in range(layers))

    def forward(self, series: Tensor) -> Tensor:
        """`[C, T, ...]` to `[D, T, ...]`."""
        state, steps = self.lift(series.flatten(1)), series.shape[1]
        for layer, (now, earlier) in enumerate(zip(self.now, self.earlier, strict=True)):
            shift = min(2**layer, steps) * state.shape[1] // steps
            weights = (weight.to(state.dtype) for weight in (*now.parameters(), *earlier.parameters()))
            state = _GatedBlock.apply(state, shift, *weights)
        return state.view(-1, *series.shape[1:])


class _GatedBlock(torch.autograd.Function):
    """With tanh(x) = 2σ(2x) − 1, one sigmoid serves both halves, and the backward pass needs little else."""

    @staticmethod
    def forward(
        context: Any, state: Tensor, shift: int, now: Tensor, bias: Tensor, earlier: Tensor
    ) -> Tensor:
        # Constant factors cost less on the weights than on every column.
        factor = torch.ones_like(now[:, :1])
        factor[: len(state)] = 2
        now, earlier = factor * now, factor * earlier
        gates = torch.addmm(factor * bias[:, None], now, state)
        gates[:, shift:].addmm_(earlier, state[:, : state.shape[1] - shift])
        signal, gate = gates.sigmoid_().chunk(2)
        context.shift = shift
        context.save_for_backward(state, gates, now, earlier, factor)
        return (state - gate).addcmul_(signal, gate, value=2)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        state, gates, now, earlier, factor = context.saved_tensors
        signal, gate = gates.chunk(2)
        half_slope = torch.empty_like(gates)
        by_signal, by_gate = half_slope.chunk(2)
        torch.mul(gate, upstream, out=by_signal)
        torch.sub(signal, 0.5, out=by_gate).mul_(upstream)
        torch.ops.aten.sigmoid_backward(half_slope, gates, grad_input=half_slope)
        reach, later = state.shape[1] - context.shift, half_slope[:, context.shift :]
        by_state = torch.addmm(upstream, 2 * now.T, half_slope)
        by_state[:, :reach].addmm_(2 * earlier.T, later)
        factor = 2 * factor
        return (
            by_state,
            None,
            factor * (half_slope @ state.T),
            factor[:, 0] * half_slope.sum(dim=1),
            factor * (later @ state[:, :reach].T),
        )
