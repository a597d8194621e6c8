"""STELLA: a small perceptron per series, told where and when it is."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from stationcast.models.neural.layers.perceptron import lookup, residual_mlps
from stationcast.models.neural.layers.series import output_layer
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape


@dataclass(frozen=True)
class StellaOptions(NetworkOptions):
    width: int = 32
    layers: int = 2
    dropout: float = 0.2
    steps: int = 200
    batch_stations: int = 640


class Stella(Network):
    """A light perceptron per series, with embeddings of the station's place and of the time."""

    Options = StellaOptions
    paper_size: ClassVar[dict[str, Any]] = {"width": 32, "layers": 2, "dropout": 0.2}
    paradigm = "MSSV"
    source = "Fu et al., NeurIPS 2025"

    def __init__(self, shape: Shape, options: StellaOptions) -> None:
        super().__init__(shape, options)
        width = options.width
        self.history = nn.Linear(shape.history, width)
        self.place = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width))
        self.hour, self.day, self.month = lookup(24, width), lookup(31, width), lookup(12, width)
        self.encoder = residual_mlps(width, options.layers, options.dropout)
        self.head = output_layer(width, shape.horizon, options.anchor)

    def forward(self, inputs: Inputs) -> Tensor:
        hour, _, day, _, month = inputs.calendar[:, 0].unbind(dim=-1)
        time = self.hour(hour) + self.day(day) + self.month(month)
        context = time[:, None, None] + self.place(inputs.coordinates)[:, None]
        state = self.history(inputs.history.permute(0, 2, 3, 1).contiguous()) + context
        return self.head(self.encoder(state)).permute(0, 3, 1, 2)
