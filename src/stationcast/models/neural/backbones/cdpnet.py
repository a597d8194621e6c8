"""CDPNet: a draft for each station, refined by a field that moves across a grid hour by hour."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast._util.geography import nearest_points, unit_vectors
from stationcast.models.neural.layers.calendar import calendar_features
from stationcast.models.neural.layers.perceptron import residual_mlps
from stationcast.models.neural.layers.series import from_variables, output_layer, per_variable
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, StepContext, require

NEIGHBOURS = 10
NEAREST_KM = 1e-3  # stands in for the distance to a station that lies on a grid point
LARGEST_GRID = 256


@dataclass(frozen=True)
class CdpNetOptions(NetworkOptions):
    width: int = 32
    layers: int = 3
    dropout: float = 0.0
    grid: int = 6  # cells along each side
    residual: bool = True  # the field corrects the draft; false: it replaces the draft, as published
    epochs: int = 4
    learning_rate: float = 4e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.grid <= LARGEST_GRID, f"grid must be from 2 to {LARGEST_GRID}")


def interpolation(latitude: np.ndarray, longitude: np.ndarray, size: int) -> np.ndarray:
    """Inverse-distance weights `[size², N]` onto a grid over the stations, from its south-west corner."""
    # The grid leaves out the widest gap in longitude, wherever the date line lies.
    east = np.sort(longitude % 360)
    gaps = np.diff(east, prepend=east[-1] - 360)
    columns = east[np.argmax(gaps)] + np.linspace(0, 360 - gaps.max(), size)
    rows = np.linspace(latitude.min(), latitude.max(), size)
    cells = unit_vectors(*np.meshgrid(rows, columns, indexing="ij")).reshape(-1, 3)
    nearest, km = nearest_points(unit_vectors(latitude, longitude), cells, NEIGHBOURS)
    weights = np.zeros((len(cells), len(latitude)), np.float32)
    np.put_along_axis(weights, nearest, 1 / np.maximum(km, NEAREST_KM), axis=1)
    return weights / weights.sum(axis=1, keepdims=True)


class Evolution(nn.Module):
    """One hour of the field `[B, 1, size, size]`."""

    cells: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.from_stations, self.from_field, self.bias = (
            nn.Parameter(torch.randn(size, size) / size) for _ in range(3)
        )
        self.gate = nn.Conv2d(2, 1, 3, padding=1)
        self.norm = nn.LayerNorm([size, size])
        self.motion = nn.Conv2d(1, 2, 5, padding=2)
        self.intensity = nn.Parameter(torch.ones(size, size))
        self.pace = nn.Parameter(torch.tensor(0.1))  # a 1×1 convolution of one channel
        edge = torch.linspace(-1, 1, size)
        cells = torch.stack(torch.meshgrid(edge, edge, indexing="xy"), dim=-1)
        self.register_buffer("cells", cells, persistent=False)

    def warp(self, field: Tensor, flow: Tensor) -> Tensor:
        """Each cell takes the value that lies `flow` cells to its east and north, `[B, 2, size, size]`."""
        sources = torch.add(self.cells, flow.permute(0, 2, 3, 1), alpha=2 / (len(self.cells) - 1))
        return functional.grid_sample(field, sources, padding_mode="border", align_corners=True)

    def forward(self, field: Tensor, interpolated: Tensor, now: Tensor, following: Tensor) -> Tensor:
        """`now` and `following` are the learned projections of this hour's stations and the next one's."""
        candidate = torch.tanh(self.bias.addcmul(self.from_stations, now).addcmul(self.from_field, field))
        trust = torch.sigmoid(self.gate(torch.cat([interpolated, candidate], dim=1)))
        field = self.norm(torch.lerp(interpolated, candidate, trust))
        change = self.warp(field, torch.tanh(self.motion(field))) + self.intensity - field
        return field.addcmul(self.pace * (following - field), change)


class CdpNet(Network):
    """Drafts each station's forecast, then evolves a gridded field through the history and the draft."""

    Options = CdpNetOptions
    paper_size: ClassVar[dict[str, Any]] = {"grid": 32, "residual": False}
    paradigm = "MSSV"
    source = "Xu et al., IJCAI 2025"
    fixed_stations = True
    needs_coordinates = True

    interpolation: Tensor

    def __init__(self, shape: Shape, options: CdpNetOptions) -> None:
        super().__init__(shape, options)
        width, cells = options.width, options.grid**2
        self.history = nn.Linear(shape.history, width)
        self.time = nn.Linear(2 * shape.history, width, bias=False)
        self.place = nn.Linear(3, width, bias=False)
        self.encoder = residual_mlps(width, options.layers, options.dropout)
        self.head = output_layer(width, shape.horizon, options.anchor)
        self.register_buffer(
            "interpolation", torch.tensor(interpolation(shape.latitude, shape.longitude, options.grid))
        )
        self.to_grid = nn.Linear(shape.stations, cells)
        self.evolution = Evolution(options.grid)
        self.to_stations = output_layer(cells, shape.stations, options.anchor or options.residual)

    def draft(self, inputs: Inputs) -> Tensor:
        """`[B·V, N, H]`."""
        clock = calendar_features(inputs.calendar[:, : self.shape.history])[..., [0, 3]]
        # Averaged and not summed over the hours, which all say much the same and would swamp the history.
        context = self.time(clock.flatten(1))[:, None] / self.shape.history + self.place(inputs.coordinates)
        state = self.history(per_variable(inputs.history))
        return self.head(self.encoder(state + context.repeat_interleave(self.shape.variables, dim=0)))

    def evolve(self, inputs: Inputs) -> Tensor:
        """`[B, L + H − 1, N, V]`: every hour but the first, each predicted from the one before."""
        series = torch.cat([per_variable(inputs.history), self.draft(inputs)], dim=-1).permute(2, 0, 1)
        size = (-1, 1, self.options.grid, self.options.grid)
        projected = [hour.view(size) for hour in self.to_grid(series.contiguous())]
        known, field, predictions = series.unbind(), projected[0], list[Tensor]()
        for hour in range(1, len(series)):
            stations = known[hour - 1] if hour <= self.shape.history else predictions[-1]
            interpolated = functional.linear(stations, self.interpolation).view(size)
            field = self.evolution(field, interpolated, projected[hour - 1], projected[hour])
            read = self.to_stations(field.flatten(1))
            predictions.append(read + known[hour] if self.options.residual else read)
        return from_variables(torch.stack(predictions, dim=-1), inputs.history)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.evolve(inputs)[:, -self.shape.horizon :]

    def loss(self, step: StepContext) -> Tensor:
        inputs, options, horizon = step.inputs, self.options, self.shape.horizon
        if step.epoch == 0 and options.epochs > 1 and self.training:
            return step.criterion(from_variables(self.draft(inputs), inputs.history))
        hours = self.evolve(inputs)
        error = step.criterion(hours[:, -horizon:])
        if options.residual:
            return error  # in the history there is no draft to correct
        missed = (hours[:, :-horizon] - inputs.history[:, 1:]) * inputs.mask[:, 1:]
        squared = options.loss == "mse" or (options.loss == "auto" and not self.shape.cells)
        past, ahead = inputs.mask[:, 1:].sum(), step.measured.sum()
        total = error * ahead + (missed.square() if squared else missed.abs()).sum()
        return total / (past + ahead).clamp(min=1)
