"""iTransformer: the Transformer turned on its side, so that variables are tokens and hours are features."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from stationcast.models.layers.attention import EncoderOptions, encoder_layers
from stationcast.models.layers.series import InstanceNorm, from_stations, output_layer, per_station
from stationcast.training.network import Inputs, Network, Shape

LAST_IN_CALENDAR = (23, 6, 30, 365)  # hour, weekday, day of month, day of year


@dataclass(frozen=True)
class ITransformerOptions(EncoderOptions):
    width: int = 64
    heads: int = 4
    feed_forward: int = 128


class ITransformer(Network):
    """Makes one token of each variable's whole history, and attends across the variables of a station."""

    Options = ITransformerOptions
    paper_size: ClassVar[dict[str, Any]] = {
        "width": 256,
        "heads": 8,
        "layers": 4,
        "feed_forward": 512,
        "dropout": 0.1,
    }
    paradigm = "SSMV"
    source = "Liu et al., ICLR 2024"

    def __init__(self, shape: Shape, options: ITransformerOptions) -> None:
        super().__init__(shape, options)
        self.norm = InstanceNorm(shape.horizon, options.anchor)
        self.embedding = nn.Linear(shape.history, options.width)
        self.encoder = nn.Sequential(
            nn.Dropout(options.dropout), *encoder_layers(options), nn.LayerNorm(options.width)
        )
        self.head = output_layer(options.width, shape.horizon, options.anchor)

    def forward(self, inputs: Inputs) -> Tensor:
        series, moments = self.norm(per_station(inputs.history))
        tokens = self.encoder(self.embedding(torch.cat([series, self._calendar(inputs)], dim=1)))
        forecast = self.head(tokens[:, : self.shape.variables])
        return from_stations(self.norm.restore(forecast, moments), inputs.history)

    def _calendar(self, inputs: Inputs) -> Tensor:
        """`[B·N, features, L]`, each from −0.5 to 0.5."""
        last = inputs.history.new_tensor(LAST_IN_CALENDAR)
        features = inputs.calendar[:, : self.shape.history, : len(last)] / last - 0.5
        return features.mT.repeat_interleave(inputs.history.shape[2], dim=0)
