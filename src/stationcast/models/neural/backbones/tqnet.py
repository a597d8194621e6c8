"""TQNet: variables attend to each other through queries that are learned for each hour of the cycle."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from stationcast.models.neural.layers.attention import Attention, feed_forward
from stationcast.models.neural.layers.series import InstanceNorm, from_stations, output_layer, per_station
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, require


@dataclass(frozen=True)
class TqNetOptions(NetworkOptions):
    width: int = 128
    heads: int = 4
    dropout: float = 0.1
    cycle: int = 24  # in hours

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.cycle > 0, "cycle must be above zero")


class TqNet(Network):
    """Mixes a station's variables with learned queries that repeat daily, then applies a shallow MLP."""

    Options = TqNetOptions
    paper_size: ClassVar[dict[str, Any]] = {"width": 512, "dropout": 0.5}
    paradigm = "SSMV"
    source = "Lin et al., ICML 2025"

    def __init__(self, shape: Shape, options: TqNetOptions) -> None:
        super().__init__(shape, options)
        self.norm = InstanceNorm(shape.horizon, options.anchor)
        self.queries = nn.Parameter(torch.zeros(options.cycle, shape.variables))
        # The attention is as wide as the history is long, and its heads must divide that.
        self.attention = Attention(shape.history, math.gcd(shape.history, options.heads), options.dropout)
        self.lift = nn.Linear(shape.history, options.width)
        self.mlp = feed_forward(options.width, options.width).append(nn.GELU())
        self.dropout = nn.Dropout(options.dropout)
        self.head = output_layer(options.width, shape.horizon, options.anchor)

    def forward(self, inputs: Inputs) -> Tensor:
        series, moments = self.norm(per_station(inputs.history))
        history = self.shape.history
        phase = (inputs.hours[:, :history] + history) % self.options.cycle
        queries = self.queries[phase].mT.repeat_interleave(inputs.history.shape[2], dim=0)
        state = self.lift(series + self.attention(queries, series))
        forecast = self.head(self.dropout(state + self.mlp(state)))
        return from_stations(self.norm.restore(forecast, moments), inputs.history)
