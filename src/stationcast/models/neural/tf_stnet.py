"""TF-STNet: a time pathway and a frequency pathway, fused, for all variables at once.

Inside, channels come first and stations last.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add, mul
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from stationcast.models.neural.layers.channel_first import GatedEncoder, Linear, mlp, project
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, require
from stationcast.models.neural.training.devices import full_precision

# Below this amplitude a phase is noise, and its gradient is unbounded.
FAINT = 1e-4


@dataclass(frozen=True)
class TfStNetOptions(NetworkOptions):
    width: int = 32
    layers: int = 4
    dropout: float = 0.1
    cells: int = 4
    epochs: int = 6
    time_pathway: bool = True
    frequency_pathway: bool = True
    shortcut: bool = True  # when anchored, add a linear map of the covariates; the paper has none

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.time_pathway or self.frequency_pathway, "one of the two pathways must stay")


class Dropout(nn.Dropout):
    """On a CPU, drawing a random number per element is slow. This gets four elements from each."""

    def forward(self, state: Tensor) -> Tensor:
        if not (self.training and self.p and state.is_cpu):
            return super().forward(state)
        bits = torch.empty(-(-state.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: state.numel()].view(state.shape) >= int(self.p * 2**16) - 2**15
        return state * kept.to(state.dtype) / (1 - self.p)


class CellAggregation(nn.Module):
    """Takes away the cell axis of `[D, T, K, B, N]` with a learned weight per cell and channel."""

    def __init__(self, cells: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((cells, width), 1 / cells))

    def forward(self, state: Tensor) -> Tensor:
        # Adding slices is several times faster than `sum` along so short an axis.
        return reduce(add, map(mul, state.unbind(2), self.weight.to(state.dtype)[..., None, None, None]))


class TimePathway(nn.Module):
    def __init__(
        self, shape: Shape, history_channels: int, guidance_channels: int, options: TfStNetOptions
    ) -> None:
        super().__init__()
        width = options.width
        self.history_encoder = GatedEncoder(history_channels, width, options.layers)
        self.guidance_encoder = GatedEncoder(guidance_channels, width, options.layers)
        self.to_leads = nn.Linear(shape.history, shape.horizon)
        self.over_cells = CellAggregation(max(shape.cells, 1), width)
        self.fuse = mlp(2 * width, width, width)
        self.source, self.target = mlp(3, width, width), mlp(3, width, width)
        self.from_others, self.from_self = Linear(width, width, bias=False), Linear(width, width)
        self.dropout = Dropout(options.dropout)
        self.head = Linear(width, shape.variables)

    def graph(self, coordinates: Tensor) -> Tensor:
        with full_precision(coordinates):
            return torch.softmax(torch.relu(self.source(coordinates.T).T @ self.target(coordinates.T)), dim=1)

    def forward(self, history: Tensor, guidance: Tensor, coordinates: Tensor) -> Tensor:
        """`[C, L, B, N]` and `[C, H, K, B, N]` to `[V, H, B, N]`."""
        observed = self.history_encoder(history).flatten(2)
        to_leads = self.to_leads.weight.expand(len(observed), -1, -1)
        at_leads = torch.baddbmm(self.to_leads.bias[:, None], to_leads, observed)
        guided = self.over_cells(self.guidance_encoder(guidance))
        state = self.fuse(torch.cat([at_leads.view_as(guided), guided]))
        # One product applies the graph at every lead and issue time.
        own, others = (layer(state).flatten(0, -2) for layer in (self.from_self, self.from_others))
        state = torch.addmm(own, others, self.graph(coordinates).T).relu_().view_as(state)
        return self.head(self.dropout(state))


class CellAttention(nn.Module):
    """Scaled dot-product attention over the K axis of `[D, F, K, B, N]` only."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = Linear(width, 3 * width)

    def forward(self, state: Tensor) -> Tensor:
        (to_query, to_key, to_value), biases = self.project.weight.chunk(3), self.project.bias.chunk(3)
        if (cells := state.shape[2]) > 1:
            # The keys' projection moves to the queries; its bias would shift a row of scores alike.
            scale = to_key.T / len(state) ** 0.5
            query = project(state, scale @ to_query, scale @ biases[0])
            # Turn t pairs every cell with the one t before it. Thousands of K × K products are far slower.
            turns = [state, *(state.roll(turn, dims=2) for turn in range(1, cells))]
            shares = torch.softmax(torch.stack([(query * turned).sum(dim=0) for turned in turns]), dim=0)
            state = reduce(add, map(mul, shares.to(state.dtype), turns))
        return project(state, to_value, biases[2])


class FrequencyPathway(nn.Module):
    def __init__(self, shape: Shape, options: TfStNetOptions) -> None:
        super().__init__()
        width, bins = options.width, shape.horizon // 2 + 1
        self.filter = nn.Parameter(torch.ones(bins))
        self.amplitude = nn.Sequential(mlp(shape.variables, width, width), CellAttention(width))
        self.phase = nn.Sequential(mlp(shape.variables, width, width), CellAttention(width))
        self.fuse = mlp(2 * width, width, width)
        self.over_cells = CellAggregation(max(shape.cells, 1), width)
        self.dropout = Dropout(options.dropout)
        self.head = Linear(bins * width, shape.horizon * shape.variables)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, guidance: Tensor) -> Tensor:
        """`[V, H, K, B, N]` to `[V, H, B, N]`."""
        spectrum = torch.fft.rfft(guidance, dim=1, norm="ortho").contiguous()
        size = spectrum.abs()
        # The filter is real and positive, so it scales the amplitude and leaves the phase alone.
        amplitude = size * torch.sigmoid(self.filter)[:, None, None, None]
        # Rounding must not flip the phase of a real, negative coefficient between π and −π.
        imaginary = torch.where(spectrum.imag.abs() > FAINT, spectrum.imag, 0)
        phase = torch.atan2(imaginary, torch.where(size > FAINT, spectrum.real, 1))
        state = self.over_cells(self.fuse(torch.cat([self.amplitude(amplitude), self.phase(phase)])))
        by_lead = self.head(self.dropout(state).transpose(0, 1).flatten(0, 1))
        return by_lead.unflatten(0, (guidance.shape[1], -1)).transpose(0, 1)


class TfStNet(Network):
    """Corrects NWP at stations through a time pathway with a learned graph, and a frequency pathway."""

    Options = TfStNetOptions
    paper_size: ClassVar[dict[str, Any]] = {"width": 128, "layers": 4}
    paradigm = "MSMV"
    source = "TF-STNet"
    uses_nwp = True
    uses_covariates = True
    mixed_precision = True
    series_per_pass = 320
    # The graph's rows are weighted means, which a sample estimates; beyond this its N² would dominate.
    most_stations = 400

    def __init__(self, shape: Shape, options: TfStNetOptions) -> None:
        super().__init__(shape, options)
        history_channels = shape.variables * (1 + options.anchor) + shape.past_covariates
        guidance_channels = shape.variables + shape.future_covariates
        self.time = (
            TimePathway(shape, history_channels, guidance_channels, options) if options.time_pathway else None
        )
        self.frequency = FrequencyPathway(shape, options) if options.frequency_pathway else None
        pathways = options.time_pathway + options.frequency_pathway
        self.fusion = mlp(pathways * shape.variables, options.width, shape.variables)
        # Most of a departure is linear in the covariates, which the narrow pathways learn only slowly.
        linear = options.anchor and options.shortcut and options.time_pathway and shape.future_covariates
        self.shortcut = nn.Linear(shape.future_covariates, shape.variables) if linear else None
        if options.anchor:
            for layer in filter(None, (self.fusion[-1], self.shortcut)):
                for weight in layer.parameters():
                    nn.init.zeros_(weight)

    def forward(self, inputs: Inputs) -> Tensor:
        history, guidance, future = inputs.history, inputs.guidance, inputs.future_covariates
        if not self.shape.cells:
            guidance = history.new_zeros((*future.shape[:3], 1, self.shape.variables))
        guidance, forecasts = guidance.permute(4, 1, 3, 0, 2), []
        if self.time is not None:
            if self.options.anchor:
                history = torch.cat([history, inputs.mask.to(history.dtype), inputs.past_covariates], dim=-1)
            by_cell = future.permute(3, 1, 0, 2).unsqueeze(2).expand(-1, *guidance.shape[1:])
            cells = torch.cat([guidance, by_cell])
            forecasts.append(self.time(history.permute(3, 1, 0, 2), cells, inputs.coordinates))
        if self.frequency is not None:
            forecasts.append(self.frequency(guidance))
        with full_precision(history):
            fused = self.fusion(torch.cat(forecasts).to(history.dtype)).permute(2, 1, 3, 0)
            return fused if self.shortcut is None else fused + self.shortcut(future)
