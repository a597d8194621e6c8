"""Pieces of the networks that are built from multilayer perceptrons."""

from torch import Tensor, nn


class ResidualMlp(nn.Module):
    def __init__(self, width: int, dropout: float, pre_norm: bool = False) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.LayerNorm(width) if pre_norm else nn.Identity(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width, width),
        )

    def forward(self, state: Tensor) -> Tensor:
        return state + self.branch(state)


def residual_mlps(width: int, layers: int, dropout: float, pre_norm: bool = False) -> nn.Sequential:
    return nn.Sequential(*(ResidualMlp(width, dropout, pre_norm) for _ in range(layers)))


def lookup(entries: int, width: int) -> nn.Embedding:
    """Starts at zero, so that an entry that training never met, such as a month, adds no noise."""
    table = nn.Embedding(entries, width)
    nn.init.zeros_(table.weight)
    return table
