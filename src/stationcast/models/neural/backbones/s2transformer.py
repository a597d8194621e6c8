"""S²Transformer: attention inside groups of neighbouring stations, then across the groups."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from stationcast.models.neural.layers.attention import EncoderLayer, EncoderOptions
from stationcast.models.neural.layers.calendar import calendar_features
from stationcast.models.neural.layers.groups import Groups, station_points
from stationcast.models.neural.layers.perceptron import lookup
from stationcast.models.neural.layers.series import from_variables, output_layer, per_variable
from stationcast.models.neural.network import Inputs, Network, Shape, require

COARSENING = 4  # each block's groups are this many times larger than those before


@dataclass(frozen=True)
class S2TransformerOptions(EncoderOptions):
    identities: bool = True  # learned vectors for the variable, station and hour, in place of the date
    group_size: int = 8  # stations in a group of the first block, at most
    epochs: int = 7
    steps: int = 150
    learning_rate: float = 4e-3
    weight_decay: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.group_size > 0, "group_size must be above zero")


class SpatialBlock(nn.Module):
    def __init__(self, options: S2TransformerOptions) -> None:
        super().__init__()
        width = options.width
        self.within, self.across = (
            EncoderLayer(width, options.heads, options.feed_forward, options.dropout, pre_norm=True)
            for _ in range(2)
        )
        # One linear map of [local, global], in halves, so that the second is applied once per group.
        self.from_station, self.from_group = nn.Linear(width, width), nn.Linear(width, width, bias=False)

    def forward(self, tokens: Tensor, groups: Groups) -> Tensor:
        """`[B, N, D]`."""
        grouped = groups.gather(tokens)
        readable = groups.real.repeat(len(tokens), 1)[:, None, None]
        local = self.within(grouped.flatten(0, 1), readable).view_as(grouped)
        message = self.from_group(self.across(groups.mean(local)))
        return groups.scatter(local + torch.relu(self.from_station(local) + message[:, :, None]))


class S2Transformer(Network):
    """Attention inside geographic groups of stations and then across the groups, from fine to coarse."""

    Options = S2TransformerOptions
    paper_size: ClassVar[dict[str, Any]] = {
        "width": 256,
        "heads": 8,
        "feed_forward": 512,
        "dropout": 0.1,
        "identities": False,
        "group_size": 11,
        "learning_rate": 1e-4,
    }
    paradigm = "MSSV"
    source = "Chen et al., arXiv 2025"

    def __init__(self, shape: Shape, options: S2TransformerOptions) -> None:
        super().__init__(shape, options)
        self.history = nn.Linear(shape.history, options.width)
        self.place = nn.Linear(3, options.width, bias=False)
        if options.identities:
            self.hour, self.variable = lookup(24, options.width), lookup(shape.variables, options.width)
            self.station = lookup(shape.stations + 1, options.width)  # new stations get row 0, which is zero
        else:
            self.time = nn.Linear(4, options.width, bias=False)
        self.blocks = nn.ModuleList(SpatialBlock(options) for _ in range(options.layers))
        self.norm = nn.LayerNorm(options.width)
        self.head = output_layer(options.width, shape.horizon, options.anchor)

    def context(self, inputs: Inputs) -> Tensor:
        """Where, when and what each token is: `[B·V, N, D]`."""
        now, place = inputs.calendar[:, self.shape.history - 1], self.place(inputs.coordinates)
        if self.options.identities:
            place = place + self.station(inputs.station + 1)
            time = (self.hour(now[:, :1]) + self.variable.weight).flatten(0, 1)
        else:
            time = self.time(calendar_features(now)).repeat_interleave(self.shape.variables, dim=0)
        return time[:, None] + place

    def forward(self, inputs: Inputs) -> Tensor:
        tokens = self.history(per_variable(inputs.history)) + self.context(inputs)
        points = station_points(inputs.degrees)
        for depth, block in enumerate(self.blocks):
            count = math.ceil(len(points) / (self.options.group_size * COARSENING**depth))
            tokens = block(tokens, Groups.of(points, count, tokens.device))
        return from_variables(self.head(self.norm(tokens)), inputs.history)
