"""PatchTST: a Transformer encoder over the patches of one series at a time."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from stationcast.models.neural.layers.attention import EncoderOptions, encoder_layers, sinusoidal_positions
from stationcast.models.neural.layers.guided import joined_series, joined_steps
from stationcast.models.neural.layers.series import (
    BatchNorm,
    InstanceNorm,
    from_series,
    output_layer,
    patch_count,
    patches,
    per_series,
)
from stationcast.models.neural.network import Inputs, Network, Shape, require
from stationcast.models.neural.training.devices import full_precision


@dataclass(frozen=True)
class PatchTstOptions(EncoderOptions):
    patch: int = 16
    patch_stride: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.patch_stride <= self.patch, "patch_stride must be from 1 to patch")


class PatchTst(Network):
    """Attends over overlapping patches of each series, with the same weights for all."""

    Options = PatchTstOptions
    paper_size: ClassVar[dict[str, Any]] = {
        "width": 128,
        "heads": 16,
        "layers": 3,
        "feed_forward": 256,
        "dropout": 0.2,
    }
    paradigm = "SSSV"
    source = "Nie et al., ICLR 2023"
    uses_nwp = True
    mixed_precision = True

    def __init__(self, shape: Shape, options: PatchTstOptions) -> None:
        super().__init__(shape, options)
        count = patch_count(joined_steps(shape), options.patch, options.patch_stride)
        self.norm = InstanceNorm(shape.horizon, options.anchor)
        self.embedding = nn.Linear(options.patch, options.width, bias=False)
        self.encoder = nn.Sequential(
            nn.Dropout(options.dropout), *encoder_layers(options), BatchNorm(options.width)
        )
        self.head = output_layer(count * options.width, shape.horizon, options.anchor)

    def embed(self, series: Tensor) -> Tensor:
        """`[..., T]` to `[..., patches, D]`."""
        tokens = self.embedding(patches(series, self.options.patch, self.options.patch_stride))
        return tokens + sinusoidal_positions(tokens.shape[-2], tokens.shape[-1], tokens.device).to(tokens)

    def forward(self, inputs: Inputs) -> Tensor:
        series, moments = self.norm(per_series(joined_series(inputs)))
        tokens = self.encoder(self.embed(series))
        with full_precision(series):
            forecast = self.head(tokens.flatten(1).to(series.dtype))
        return from_series(self.norm.restore(forecast, moments), inputs.history)
