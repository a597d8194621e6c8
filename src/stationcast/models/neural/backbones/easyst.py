"""EasyST: a perceptron with prompts and an information bottleneck, taught by a frozen STELLA."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.backbones.stella import Stella, StellaOptions
from stationcast.models.neural.layers.perceptron import lookup, residual_mlps
from stationcast.models.neural.layers.series import output_layer
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, StepContext, require

SMALLEST_DEVIATION = 1e-5


@dataclass(frozen=True)
class EasyStOptions(NetworkOptions):
    width: int = 16  # of each of the five vectors
    layers: int = 2
    dropout: float = 0.0
    epochs: int = 6
    steps: int = 200
    teacher_epochs: int = 2  # at most
    distillation: float = 0.3
    margin: float = 0.1
    bottleneck: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width % 2 == 0, "width must be even")
        require(self.teacher_epochs > 0, "teacher_epochs must be above zero")


def _prompt(*size: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(size) / size[-1] ** 0.5)


class EasySt(Network):
    """A perceptron per series with station and time prompts and a bottleneck, taught by STELLA."""

    Options = EasyStOptions
    paper_size: ClassVar[dict[str, Any]] = {"width": 64, "layers": 3, "dropout": 0.1, "teacher_epochs": 30}
    paradigm = "MSSV"
    source = "Tang et al., CIKM 2024"
    fixed_stations = True

    def __init__(self, shape: Shape, options: EasyStOptions) -> None:
        super().__init__(shape, options)
        width = options.width
        self.history = nn.Linear(shape.history, width)
        self.station = _prompt(shape.stations, width)
        self.hour, self.weekday = lookup(24, width), lookup(7, width)
        self.time_factor, self.station_factor = _prompt(24, width), _prompt(shape.stations, width)
        self.core = _prompt(width, width, width)
        self.pooling = nn.Parameter(torch.zeros(shape.history))
        self.encoder = residual_mlps(5 * width, options.layers, options.dropout, pre_norm=True)
        self.head = output_layer(5 * width // 2, shape.horizon, options.anchor)
        # A function and not a submodule: the teacher is neither optimised nor saved.
        self.teacher: Callable[[Inputs], Tensor] | None = None

    def initialise(self, train: Callable[[Network], None]) -> bool:
        settings = {option.name: getattr(self.options, option.name) for option in fields(NetworkOptions)}
        settings["epochs"] = min(self.options.epochs, self.options.teacher_epochs)
        teacher = Stella(self.shape, StellaOptions(**settings))
        train(teacher)
        self.teacher = teacher.eval().requires_grad_(False).forward
        return True

    def prompts(self, calendar: Tensor) -> Tensor:
        """`[B, N, 4·width]`: the station, the hour, the weekday and the product of time and station."""
        hours, weekdays = calendar[:, : self.shape.history, :2].unbind(dim=-1)
        pooling = self.pooling.softmax(dim=0)
        hour, weekday, time = (
            pooling @ vectors
            for vectors in (
                self.hour(hours),
                self.weekday(weekdays),
                functional.embedding(hours, self.time_factor),
            )
        )
        product = (self.station_factor @ torch.tensordot(time, self.core, dims=1)).softmax(dim=1)
        return torch.cat(torch.broadcast_tensors(self.station, hour[:, None], weekday[:, None], product), -1)

    def latent(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The mean and deviation of the bottleneck, `[B, N, V, 5·width/2]`."""
        history = self.history(inputs.history.permute(0, 2, 3, 1).contiguous())
        prompts = self.prompts(inputs.calendar)[:, :, None].expand(*history.shape[:3], -1)
        mean, spread = self.encoder(torch.cat([history, prompts], dim=-1)).chunk(2, dim=-1)
        return mean, functional.softplus(spread) + SMALLEST_DEVIATION

    def decode(self, mean: Tensor, deviation: Tensor) -> Tensor:
        sample = mean + deviation * torch.randn_like(deviation) if self.training else mean
        return self.head(sample).permute(0, 3, 1, 2)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.decode(*self.latent(inputs))

    def loss(self, context: StepContext) -> Tensor:
        options = self.options
        mean, deviation = self.latent(context.inputs)
        error = context.criterion(self.decode(mean, deviation))
        if self.teacher is not None:
            behind = error + options.margin >= context.criterion(self.teacher(context.inputs))
            error = error * (1 + options.distillation * behind)
        divergence = ((mean.square() + deviation.square() - 1) / 2 - deviation.log()).mean()
        return error + options.bottleneck * divergence
