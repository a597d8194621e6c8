"""How TF-STNet's baselines are given the history and the NWP that it gets."""

import torch
from torch import Tensor

from stationcast.models.neural.network import Inputs, Shape


def joined_steps(shape: Shape) -> int:
    return shape.history + (shape.horizon if shape.cells else 0)


def joined_series(inputs: Inputs) -> Tensor:
    """`[B, joined_steps, N, V]`: each variable's history, then any guidance from the nearest cell."""
    if not inputs.guidance.shape[3]:
        return inputs.history
    return torch.cat([inputs.history, inputs.guidance[:, :, :, 0]], dim=1)


def past_channels(shape: Shape, anchored: bool) -> int:
    return shape.variables * (1 + anchored) + shape.past_covariates


def past_features(inputs: Inputs, anchored: bool) -> Tensor:
    """`[B, L, N, past_channels]`. Anchored, a gap is a zero, which the mask tells from a measurement."""
    mask = [inputs.mask.to(inputs.history.dtype)] if anchored else []
    return torch.cat([inputs.history, *mask, inputs.past_covariates], dim=-1)


def future_channels(shape: Shape) -> int:
    return max(shape.cells * shape.variables + shape.future_covariates, 1)


def future_features(inputs: Inputs) -> Tensor:
    """`[B, H, N, future_channels]`: every cell's guidance and the covariates, or else zeros."""
    known = torch.cat([inputs.guidance.flatten(3), inputs.future_covariates], dim=-1)
    return known if known.shape[-1] else known.new_zeros((*known.shape[:-1], 1))
