"""Corrformer's stand-ins for attention. States are `[T, B, N, D]`, and heads `[B, N, heads, E, T]`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.layers.groups import Groups


def lagged_correlation(later: Tensor, earlier: Tensor) -> Tensor:
    """`[..., T]` by lag τ: the circular sum of later(t + τ) × earlier(t), averaged over the channels."""
    spectrum = (torch.fft.rfft(later) * torch.fft.rfft(earlier).conj()).sum(dim=-2)
    return torch.fft.irfft(spectrum, later.shape[-1]) / later.shape[-2]


def advance(series: Tensor, lag: Tensor) -> Tensor:
    """series(t + lag), circularly, for `[..., E, T]` and one lag for each of `[...]`."""
    steps = torch.arange(series.shape[-1], device=series.device)
    return series.gather(-1, ((steps + lag[..., None, None]) % len(steps)).expand_as(series))


def auto_correlation(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Mixes the values at the ⌊ln T⌋ lags where queries and keys agree best."""
    length = query.shape[-1]
    correlation = lagged_correlation(query, key)
    strength, lag = correlation.topk(max(1, int(math.log(length))))
    kernel = torch.zeros_like(correlation).scatter(-1, lag, strength.softmax(dim=-1))
    return torch.fft.irfft(torch.fft.rfft(value) * torch.fft.rfft(kernel).conj()[..., None, :], length)


def delays(key: Tensor, pivot: Tensor) -> tuple[Tensor, Tensor]:
    """By how many steps each key trails the pivot, negative if it leads, and their correlation there."""
    length = key.shape[-1]
    strength, lag = lagged_correlation(key, pivot).max(dim=-1)
    return (lag + length // 2) % length - length // 2, strength


class CausalBlock(nn.Module):
    """Two convolutions of kernel 3 and a shortcut. A member of `[..., M, C]` sees no later one."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Linear(3 * channels, channels) for _ in range(2))

    def forward(self, members: Tensor) -> Tensor:
        state, count = members, members.shape[-2]
        for convolution in self.convolutions:
            padded = functional.pad(state, (0, 0, 2, 0))
            windows = torch.cat([padded[..., :count, :], padded[..., 1:-1, :], state], dim=-1)
            state = torch.relu(convolution(windows))
        return torch.relu(state + members)


class CrossCorrelation(nn.Module):
    """Passes values from the members that a change reaches first to those it reaches later."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fusion = CausalBlock(channels)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, tree: list[Groups]) -> Tensor:
        """The sum over the tree's levels, from the stations up."""
        groups, *above = tree
        pivot, key, value = groups.mean(groups.gather(query)), groups.gather(key), groups.gather(value)
        mixed = groups.scatter(self.within(pivot, key, value, groups.real))
        if not above:
            return mixed
        return mixed + groups.spread(self(pivot, groups.mean(key), groups.mean(value), above))

    def within(self, pivot: Tensor, key: Tensor, value: Tensor, real: Tensor) -> Tensor:
        """Keys and values are `[B, G, M, heads, E, T]`; the pivot has no M."""
        lag, strength = delays(key, pivot[:, :, None])
        aligned = advance(value, lag) * torch.sigmoid(strength)[..., None, None]
        # Padding goes last, where no real member sees it.
        order = torch.where(real[..., None], lag, key.shape[-1]).mT.argsort(stable=True)
        members = aligned.flatten(-2).transpose(2, 3)
        fused = self.fusion(members.gather(3, order[..., None].expand_as(members)))
        fused = fused.gather(3, order.argsort()[..., None].expand_as(members))
        return advance(fused.transpose(2, 3).unflatten(-1, value.shape[-2:]), -lag)


class MultiCorrelation(nn.Module):
    """Auto-correlation at each station, plus cross-correlation averaged over the levels of a station tree."""

    def __init__(self, width: int, heads: int, head_width: int, length: int) -> None:
        super().__init__()
        self.heads = heads, head_width
        # Each projection serves the two correlations side by side.
        self.query, self.key, self.value = (nn.Linear(width, 2 * heads * head_width) for _ in range(3))
        self.output = nn.Linear(2 * heads * head_width, width)
        self.cross = CrossCorrelation(head_width * length)

    def forward(self, state: Tensor, source: Tensor, tree: list[Groups]) -> Tensor:
        def by_head(projected: Tensor) -> Tensor:
            split = projected.unflatten(-1, (2, *self.heads)).permute(3, 1, 2, 4, 5, 0)
            return functional.pad(split, (0, len(state) - len(projected))).contiguous()

        projections = self.query(state), self.key(source), self.value(source)
        in_time, in_space = zip(*map(by_head, projections), strict=True)
        mixed = torch.cat([auto_correlation(*in_time), self.cross(*in_space, tree) / len(tree)], dim=2)
        return self.output(mixed.flatten(2, 3).permute(3, 0, 1, 2).contiguous())
