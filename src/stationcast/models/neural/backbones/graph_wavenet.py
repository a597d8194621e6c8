"""Graph WaveNet: gated dilated convolutions in time, alternating with diffusion between stations.

States are `[N, T, B, C]`, so that one matrix product moves every hour and channel along a graph. Only the
newest step reaches the output, so each layer computes just the steps on which that one depends.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast._util.geography import nearest_stations
from stationcast.models.neural.layers.guided import (
    future_channels,
    future_features,
    past_channels,
    past_features,
)
from stationcast.models.neural.layers.series import BatchNorm, output_layer
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, require

GRAPHS = 3  # forward, backward and adaptive
HOPS = 2


@dataclass(frozen=True)
class GraphWaveNetOptions(NetworkOptions):
    width: int = 24
    layers: int = 4  # at least; more are added if these cannot span the window
    skip_width: int = 64
    dropout: float = 0.0
    rank: int = 10  # of the adaptive graph
    neighbours: int = 8  # in the geographic graph
    cells: int = 4
    learning_rate: float = 5e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("skip_width", "rank", "neighbours"):
            require(getattr(self, name) > 0, f"{name} must be above zero")


def dilations(steps: int, layers: int) -> list[int]:
    """The shortest repeating run 1, 2, 4, … with which the newest step sees all `steps`."""
    layers = max(layers, (steps - 1).bit_length())
    runs = ([2 ** (layer % length) for layer in range(layers)] for length in range(2, layers + 2))
    return next(run for run in runs if 1 + sum(run) >= steps)


def taps(steps: int, spacings: list[int]) -> list[np.ndarray]:
    """For each layer, `[2, outputs]`: where in its input each output's own and earlier step are.

    An earlier step from before the window is given as the position after the last, where zeros are put.
    """
    wanted, layers = np.array([steps - 1]), []
    for spacing in reversed(spacings):
        pairs = np.stack([wanted, wanted - spacing])
        wanted = np.unique(pairs[pairs >= 0])
        layers.append(np.where(pairs >= 0, np.searchsorted(wanted, pairs), len(wanted)))
    return layers[::-1]


def transitions(shape: Shape, neighbours: int) -> np.ndarray:
    """`[2, N, N]`: a random walk along, and against, links from each station to itself and its nearest."""
    index, distance = nearest_stations(shape.latitude, shape.longitude, min(neighbours, shape.stations))
    known = distance[np.isfinite(distance)]
    usual_km = max(known.mean(), 1) if known.size else 1
    weights = np.eye(shape.stations)
    np.add.at(weights, (np.arange(shape.stations)[:, None], index), np.exp(-((distance / usual_km) ** 2)))
    both = np.stack([weights, weights.T])
    return both / both.sum(axis=-1, keepdims=True)


class GatedConvolution(nn.Module):
    """tanh ⊙ σ of a causal convolution with kernel 2."""

    taps: Tensor

    def __init__(self, width: int, taps: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("taps", torch.tensor(taps), persistent=False)
        self.kernel = nn.Linear(2 * width, 2 * width)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the input at the same steps."""
        padded = functional.pad(state, (0, 0, 0, 0, 0, 1))
        now, earlier = state.index_select(1, self.taps[0]), padded.index_select(1, self.taps[1])
        signal, gate = self.kernel(torch.cat([now, earlier], dim=-1)).chunk(2, dim=-1)
        return torch.tanh(signal.contiguous()) * torch.sigmoid(gate.contiguous()), now


class Diffusion(nn.Module):
    """Mixes a state with its one- and two-hop averages on each graph, adds the residual and normalises."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.mix = nn.Linear((1 + GRAPHS * HOPS) * width, width)
        self.dropout, self.norm = nn.Dropout(dropout), BatchNorm(width)

    def forward(self, state: Tensor, residual: Tensor, graphs: list[Tensor]) -> Tensor:
        terms = [state]
        for graph in graphs:
            moved = state
            for _ in range(HOPS):
                moved = (graph @ moved.flatten(1)).view_as(state)
                terms.append(moved)
        return self.norm(self.dropout(self.mix(torch.cat(terms, dim=-1))) + residual)


class GraphWaveNet(Network):
    """Alternates dilated convolutions with diffusion over a geographic and a learned graph of stations."""

    Options = GraphWaveNetOptions
    paper_size: ClassVar[dict[str, Any]] = {"width": 32, "layers": 8, "skip_width": 256, "dropout": 0.1}
    paradigm = "MSMV"
    source = "Wu et al., IJCAI 2019"
    uses_nwp = True
    uses_covariates = True
    fixed_stations = True

    transitions: Tensor

    def __init__(self, shape: Shape, options: GraphWaveNetOptions) -> None:
        super().__init__(shape, options)
        width, skip_width = options.width, options.skip_width
        self.steps = max(shape.history, shape.horizon)
        layers = taps(self.steps, dilations(self.steps, options.layers))
        walks = torch.tensor(transitions(shape, options.neighbours), dtype=torch.float32)
        self.register_buffer("transitions", walks, persistent=False)
        self.embeddings = nn.Parameter(torch.randn(2, shape.stations, options.rank))
        self.lift = nn.Linear(past_channels(shape, options.anchor) + future_channels(shape), width)
        self.convolutions = nn.ModuleList(GatedConvolution(width, layer) for layer in layers)
        # The last layer is read through its skip connection alone, so nothing would use its diffusion.
        self.diffusions = nn.ModuleList(Diffusion(width, options.dropout) for _ in layers[1:])
        self.head = nn.Sequential(
            nn.Linear(len(layers) * width, skip_width),  # the sum of every layer's own skip projection
            nn.ReLU(),
            nn.Linear(skip_width, 2 * skip_width),
            nn.ReLU(),
            output_layer(2 * skip_width, shape.horizon * shape.variables, options.anchor),
        )

    def adaptive_graph(self) -> Tensor:
        return torch.softmax(torch.relu(self.embeddings[0] @ self.embeddings[1].T), dim=1)

    def forward(self, inputs: Inputs) -> Tensor:
        # The history and the horizon lie side by side as channels, and end on the same step.
        parts = (past_features(inputs, self.options.anchor), future_features(inputs))
        padded = [functional.pad(part, (0, 0, 0, 0, self.steps - part.shape[1], 0)) for part in parts]
        state = self.lift(torch.cat([part.transpose(0, 2) for part in padded], dim=-1))
        graphs, skips = [*self.transitions, self.adaptive_graph()], []
        for layer, convolution in enumerate(self.convolutions):
            state, residual = convolution(state)
            skips.append(state[:, -1])
            if layer < len(self.diffusions):
                state = self.diffusions[layer](state, residual, graphs)
        forecast = self.head(torch.cat(skips, dim=-1))
        return forecast.unflatten(-1, (self.shape.horizon, -1)).permute(1, 2, 0, 3)
