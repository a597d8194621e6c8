"""The decoder layer that the pretrained forecasters share. Tokens are `[S, T, D]`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

ROTARY_BASE = 10_000


def rotate(heads: Tensor, positions: Tensor, partial: bool) -> Tensor:
    """Rotary positions on `[..., T, E]`, in either of the two published conventions.

    Channel i turns with i + E/2 or, if `partial`, neighbouring channels turn and the second half stays.
    """
    half = heads.shape[-1] // 2
    first, second = (heads[..., 0:half:2], heads[..., 1:half:2]) if partial else heads.split(half, dim=-1)
    pairs = first.shape[-1]
    angles = positions[:, None] * ROTARY_BASE ** (-torch.arange(pairs, device=heads.device) / pairs)
    cos, sin = angles.cos(), angles.sin()
    # The channels end up reordered, but alike in queries and keys, so scores are unaffected.
    return torch.cat(
        [first * cos - second * sin, second * cos + first * sin, heads[..., 2 * pairs :]], dim=-1
    )


@dataclass(frozen=True, eq=False)
class Order:
    """Where the tokens of a sequence stand."""

    positions: Tensor  # [T], for the rotation
    visible: Tensor | None  # [T, T or more]: what each token may read; None for itself and those before it
    same_variable: Tensor | None = None  # [T, T]

    @classmethod
    def causal(cls, count: int, device: torch.device, cached: int = 0) -> Self:
        """One series, whose first `cached` tokens have been read already."""
        every = torch.arange(cached + count, device=device)
        return cls(every[cached:], every[cached:, None] >= every if cached else None)

    @classmethod
    def joint(cls, variables: int, count: int, device: torch.device) -> Self:
        """The tokens of one variable after another. Each reads every variable up to its own time."""
        index = torch.arange(variables * count, device=device)
        variable, time = index // count, index % count
        return cls(time, time[:, None] >= time, variable[:, None] == variable)


class RotaryAttention(nn.Module):
    """With `variable_bias`, each head adds that multiple of a learned score for another or the same variable.

    The models that have such biases also use the partial rotation.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        bias: bool = True,
        output_bias: bool = False,
        head_norm: Callable[[int], nn.Module] = nn.Identity,
        variable_bias: float = 0.0,
    ) -> None:
        super().__init__()
        self.heads, self.variable_bias = heads, variable_bias
        self.query, self.key, self.value = (nn.Linear(width, width, bias) for _ in range(3))
        self.output = nn.Linear(width, width, output_bias)
        self.query_norm, self.key_norm = head_norm(width // heads), head_norm(width // heads)
        if variable_bias:
            self.kinship = nn.Parameter(torch.randn(2, heads))

    def forward(self, tokens: Tensor, order: Order, cache: list[Tensor] | None = None) -> Tensor:
        """`cache` holds the keys and values of earlier tokens, and gains those of these."""
        query, key, value = (
            project(tokens).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        query = rotate(self.query_norm(query), order.positions, bool(self.variable_bias))
        key = rotate(self.key_norm(key), order.positions, bool(self.variable_bias))
        if cache:
            key, value = torch.cat([cache[0], key], dim=2), torch.cat([cache[1], value], dim=2)
        if cache is not None:
            cache[:] = key, value
        mask = order.visible
        if mask is not None and order.same_variable is not None:
            other, same = self.variable_bias * self.kinship[..., None, None]
            mask = torch.where(order.same_variable, same, other).where(mask, -torch.inf)[None]
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None)
        return self.output(mixed.transpose(1, 2).flatten(2))


class SwiGlu(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.up = nn.Linear(width, hidden, bias=False), nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.down(functional.silu(self.gate(tokens)) * self.up(tokens))


class DecoderLayer(nn.Module):
    def __init__(
        self,
        attention: RotaryAttention,
        feed_forward: nn.Module,
        norm: Callable[[int], nn.Module],
        pre_norm: bool,
    ) -> None:
        super().__init__()
        self.attention, self.feed_forward, self.pre_norm = attention, feed_forward, pre_norm
        self.norm1, self.norm2 = norm(attention.output.out_features), norm(attention.output.out_features)

    def forward(self, tokens: Tensor, order: Order, cache: list[Tensor] | None = None) -> Tensor:
        if self.pre_norm:
            tokens = tokens + self.attention(self.norm1(tokens), order, cache)
            return tokens + self.feed_forward(self.norm2(tokens))
        tokens = self.norm1(tokens + self.attention(tokens, order, cache))
        return self.norm2(tokens + self.feed_forward(tokens))
