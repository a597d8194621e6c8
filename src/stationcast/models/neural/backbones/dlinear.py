"""DLinear: two linear maps, shared by every series."""

from dataclasses import dataclass

from torch import Tensor, nn

from stationcast.models.neural.layers.guided import joined_series, joined_steps
from stationcast.models.neural.layers.series import DecomposedLinear, from_series, per_series
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, require


@dataclass(frozen=True)
class DLinearOptions(NetworkOptions):
    window: int = 25  # of the moving average, in hours
    learning_rate: float = 5e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window > 0, "window must be above zero")


class DLinear(Network):
    """Forecasts each series' moving average and its remainder with a linear map each."""

    Options = DLinearOptions
    paradigm = "SSSV"
    source = "Zeng et al., AAAI 2023"
    uses_nwp = True

    def __init__(self, shape: Shape, options: DLinearOptions) -> None:
        super().__init__(shape, options)
        steps = joined_steps(shape)
        self.maps = DecomposedLinear(steps, shape.horizon, options.window)
        for layer in (self.maps.remainder, self.maps.trend):
            nn.init.constant_(layer.weight, 0 if options.anchor else 1 / steps)
            nn.init.zeros_(layer.bias)

    def forward(self, inputs: Inputs) -> Tensor:
        return from_series(self.maps(per_series(joined_series(inputs))), inputs.history)
