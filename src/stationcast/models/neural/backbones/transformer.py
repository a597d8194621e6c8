"""The encoder–decoder Transformer, with a station's hours as tokens."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from stationcast.models.neural.layers.attention import (
    Attention,
    EncoderLayer,
    EncoderOptions,
    feed_forward,
    sinusoidal_positions,
)
from stationcast.models.neural.layers.guided import (
    future_channels,
    future_features,
    past_channels,
    past_features,
)
from stationcast.models.neural.layers.series import from_stations, output_layer, per_station
from stationcast.models.neural.network import Inputs, Network, Shape, require


@dataclass(frozen=True)
class TransformerOptions(EncoderOptions):
    layers: int = 1
    decoder_layers: int = 1
    cells: int = 4
    batch_stations: int = 160
    learning_rate: float = 5e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.decoder_layers > 0, "decoder_layers must be above zero")


class DecoderLayer(nn.Module):
    """Causal self-attention, attention to the encoded history, then a feed-forward network; post-norm."""

    def __init__(self, options: TransformerOptions) -> None:
        super().__init__()
        self.to_earlier, self.to_history = (Attention(options.width, options.heads) for _ in range(2))
        self.feed_forward = feed_forward(options.width, options.feed_forward, nn.ReLU)
        self.norms = nn.ModuleList(nn.LayerNorm(options.width) for _ in range(3))
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, leads: Tensor, history: Tensor) -> Tensor:
        leads = self.norms[0](leads + self.dropout(self.to_earlier(leads, causal=True)))
        leads = self.norms[1](leads + self.dropout(self.to_history(leads, history)))
        return self.norms[2](leads + self.dropout(self.feed_forward(leads)))


class Transformer(Network):
    """Encodes a station's history, and decodes every lead from its NWP in one causal pass."""

    Options = TransformerOptions
    paper_size: ClassVar[dict[str, Any]] = {
        "width": 512,
        "heads": 8,
        "layers": 2,
        "feed_forward": 2048,
        "dropout": 0.1,
    }
    paradigm = "SSMV"
    source = "Vaswani et al., NeurIPS 2017"
    uses_nwp = True
    uses_covariates = True

    def __init__(self, shape: Shape, options: TransformerOptions) -> None:
        super().__init__(shape, options)
        width = options.width
        self.past_embedding = nn.Linear(past_channels(shape, options.anchor), width)
        self.future_embedding = nn.Linear(future_channels(shape), width)
        self.dropout = nn.Dropout(options.dropout)
        self.encoder = nn.Sequential(
            *(
                EncoderLayer(width, options.heads, options.feed_forward, options.dropout, activation=nn.ReLU)
                for _ in range(options.layers)
            )
        )
        self.decoder = nn.ModuleList(DecoderLayer(options) for _ in range(options.decoder_layers))
        self.head = output_layer(width, shape.variables, options.anchor)

    def forward(self, inputs: Inputs) -> Tensor:
        past = self.past_embedding(per_station(past_features(inputs, self.options.anchor)).mT)
        future = self.future_embedding(per_station(future_features(inputs)).mT)
        steps = self.shape.history
        positions = sinusoidal_positions(steps + self.shape.horizon, self.options.width, past.device)
        history = self.encoder(self.dropout(past + positions[:steps]))
        leads = self.dropout(future + positions[steps:])
        for layer in self.decoder:
            leads = layer(leads, history)
        return from_stations(self.head(leads).mT, inputs.history)
