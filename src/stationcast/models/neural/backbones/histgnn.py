"""HiSTGNN: a graph of variables inside each station, under a graph of the stations.

States are `[N, V, T, B, C]`. With stations first, weights per station are one batched matrix product.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast._util.geography import unit_vectors
from stationcast.models.neural.layers.series import output_layer
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, require

SHORT_KERNEL, LONG_KERNEL = 3, 6
SHORTENING = LONG_KERNEL - 1
HOPS = 2
RETAINED = 0.05  # the share of its own input that a node keeps at each hop
SATURATION = 3.0
# A station's own weights learn this much more slowly than those common to all, as they see far less data.
OWN_PACE = 0.2


@dataclass(frozen=True)
class HiStGnnOptions(NetworkOptions):
    width: int = 16
    layers: int = 1
    skip_width: int = 48
    variable_embedding: int = 4
    station_embedding: int = 16
    patch: int = 6  # hours in one step of the convolutions
    shortcuts: bool = True  # lift and skips per variable, and a directed station graph with its own skip
    dropout: float = 0.0
    epochs: int = 7
    steps: int = 150
    learning_rate: float = 4e-3
    weight_decay: float = 0.0  # under Adam it would outweigh the faint gradients of the graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width % 2 == 0, "width must be even")
        for name in ("skip_width", "variable_embedding", "station_embedding", "patch"):
            require(getattr(self, name) > 0, f"{name} must be above zero")


class StationWeights(nn.Module):
    """`[copies, ...]`: a common part plus, if there are several copies, each one's own departure from it."""

    def __init__(self, copies: int, initial: Tensor) -> None:
        super().__init__()
        self.common = nn.Parameter(initial[None])
        self.own = nn.Parameter(torch.zeros(copies, *initial.shape)) if copies > 1 else None

    def forward(self) -> Tensor:
        return self.common if self.own is None else torch.add(self.common, self.own, alpha=OWN_PACE)


class StationLinear(nn.Module):
    """A linear map of the last axis, with its own weights for each entry of the first."""

    def __init__(self, copies: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = StationWeights(copies, torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = StationWeights(copies, torch.empty(1, outputs).uniform_(-bound, bound))

    def forward(self, state: Tensor) -> Tensor:
        return torch.baddbmm(self.bias(), state.flatten(1, -2), self.weight()).view(*state.shape[:-1], -1)


class GraphNorm(nn.Module):
    """LayerNorm over the nodes, steps and channels of each graph in `[graphs, nodes, T, B, C]`."""

    def __init__(self, stations: int, nodes: int, steps: int, width: int) -> None:
        super().__init__()
        self.gain = StationWeights(stations, torch.ones(nodes, steps, 1, width))
        self.shift = StationWeights(stations, torch.zeros(nodes, steps, 1, width))

    def forward(self, state: Tensor) -> Tensor:
        def mean(values: Tensor) -> Tensor:
            return values.mean(dim=(1, 2), keepdim=True).mean(dim=-1, keepdim=True).expand(size).contiguous()

        size = (len(state), 1, 1, *state.shape[3:])
        centred = state - mean(state)
        return torch.addcmul(self.shift(), centred * (mean(centred * centred) + 1e-5).rsqrt(), self.gain())


class GatedInception(nn.Module):
    """tanh × σ of two convolutions in time, half of the channels from each kernel. Time shortens by five."""

    def __init__(self, copies: int, width: int) -> None:
        super().__init__()
        self.short = StationLinear(copies, SHORT_KERNEL * width, width)
        self.long = StationLinear(copies, LONG_KERNEL * width, width)

    def forward(self, state: Tensor) -> Tensor:
        steps, width = state.shape[2] - SHORTENING, state.shape[-1]
        windows = torch.cat([state[:, :, lag : lag + steps] for lag in range(LONG_KERNEL)], dim=-1)
        branches = self.short(windows[..., -SHORT_KERNEL * width :]), self.long(windows)
        signal, gate = (
            torch.cat(halves, dim=-1)
            for halves in zip(*(branch.chunk(2, dim=-1) for branch in branches), strict=True)
        )
        return torch.tanh(signal) * torch.sigmoid(gate)


class LearnedGraph(nn.Module):
    """`[graphs, nodes, nodes]`, with every link in one direction only."""

    def __init__(self, embeddings: Tensor) -> None:
        """From the initial embeddings `[2, graphs, nodes, D]`."""
        super().__init__()
        _, graphs, _, width = embeddings.shape
        self.embeddings = nn.Parameter(embeddings)
        self.source, self.target = StationLinear(graphs, width, width), StationLinear(graphs, width, width)

    def forward(self) -> Tensor:
        source = torch.tanh(SATURATION * self.source(self.embeddings[0]))
        target = torch.tanh(SATURATION * self.target(self.embeddings[1]))
        score = source @ target.mT
        return torch.relu(torch.tanh(SATURATION * (score - score.mT)))


def transitions(graph: Tensor) -> tuple[Tensor, ...]:
    """A + I and its transpose, with rows that sum to one."""
    linked = graph + torch.eye(graph.shape[-1], device=graph.device)
    return tuple(each / each.sum(dim=-1, keepdim=True) for each in (linked, linked.mT))


class MixHop(nn.Module):
    """Projects hops 0–2 along the links and against them, and adds the two."""

    def __init__(self, copies: int, width: int, directed: bool = False) -> None:
        """Unless `directed`, the two directions share their projection."""
        super().__init__()
        self.directed = directed
        self.project = StationLinear(copies, (1 + HOPS * (1 + directed)) * width, width)

    def forward(self, state: Tensor, directions: tuple[Tensor, ...]) -> Tensor:
        start = state.flatten(2)
        hops, reached = [2 * state], [start, start]
        for _ in range(HOPS):
            reached = [
                torch.baddbmm(start, step, last, beta=RETAINED, alpha=1 - RETAINED)
                for step, last in zip(directions, reached, strict=True)
            ]
            hops += [hop.view_as(state) for hop in (reached if self.directed else [reached[0] + reached[1]])]
        return self.project(torch.cat(hops, dim=-1))


class VariableLinear(nn.Module):
    """A linear map of `[N, V, ..., inputs]`, either shared or with its own weights for each variable."""

    def __init__(self, shape: Shape, options: HiStGnnOptions, inputs: int, outputs: int) -> None:
        super().__init__()
        copies, bound = shape.variables if options.shortcuts else 1, inputs**-0.5
        self.weight = nn.Parameter(torch.empty(copies, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(copies, 1, outputs).uniform_(-bound, bound))

    def forward(self, state: Tensor) -> Tensor:
        mapped = torch.einsum("nvri,vio->nvro", state.flatten(2, -2), self.weight) + self.bias
        return mapped.unflatten(2, state.shape[2:-1])


class Skip(VariableLinear):
    """Collapses time: `[N, V, T, B, C]` to `[N, V, B, outputs]`."""

    def forward(self, state: Tensor) -> Tensor:
        return super().forward(state.transpose(2, 3).flatten(3))


class HierarchicalLayer(nn.Module):
    def __init__(self, shape: Shape, steps: int, options: HiStGnnOptions) -> None:
        """`steps` is the length of the output."""
        super().__init__()
        stations, width = shape.stations, options.width
        self.variable_time, self.variable_hops = GatedInception(stations, width), MixHop(stations, width)
        self.variable_norm = GraphNorm(stations, shape.variables, steps, width)
        self.station_time, self.station_hops = GatedInception(1, width), MixHop(1, width, options.shortcuts)
        self.station_norm = GraphNorm(1, stations, steps, width)
        self.skip = Skip(shape, options, steps * width, options.skip_width)
        self.station_skip = (
            Skip(shape, options, steps * width, options.skip_width) if options.shortcuts else None
        )
        self.dropout = nn.Dropout(options.dropout)

    def forward(
        self, state: Tensor, among_variables: tuple[Tensor, ...], among_stations: tuple[Tensor, ...]
    ) -> tuple[Tensor, Tensor]:
        """The next state, and this layer's skip output."""
        recent = state[:, :, SHORTENING:]
        temporal = self.dropout(self.variable_norm(self.variable_time(state)))
        local = self.variable_norm(self.variable_hops(temporal, among_variables) + recent)
        pooled = local.amax(dim=1)[None]
        network = self.station_time(functional.pad(pooled, (0, 0, 0, 0, SHORTENING, 0)))
        network = self.dropout(self.station_norm(network))
        network = self.station_norm(self.station_hops(network, among_stations) + pooled)
        network, skip = network.transpose(0, 1), self.skip(temporal)
        if self.station_skip is not None:
            skip = skip + self.station_skip(network)
        return recent * network, skip


def _geographic_embeddings(shape: Shape, width: int) -> Tensor:
    """`[2, 1, N, width]`: random waves over the map, so that neighbours start with similar links."""
    points = unit_vectors(shape.latitude, shape.longitude)
    located = np.isfinite(points).all(axis=1)
    places = torch.randn(shape.stations, 3)
    if located.any():
        points = points - points[located].mean(axis=0)
        points = points / max(np.sqrt(points[located].var(axis=0).sum()), 1e-9)
        places = torch.where(torch.tensor(located)[:, None], torch.tensor(points).float(), places)
    return torch.sin(places @ torch.randn(2, 1, 3, width) + 2 * math.pi * torch.rand(2, 1, 1, width))


class HiStGnn(Network):
    """Learned graphs at two levels: among each station's variables, and among the stations."""

    Options = HiStGnnOptions
    paper_size: ClassVar[dict[str, Any]] = {
        "width": 32,
        "layers": 3,
        "skip_width": 64,
        "variable_embedding": 20,
        "station_embedding": 64,
        "patch": 1,
        "shortcuts": False,
        "dropout": 0.3,
        "learning_rate": 1e-3,
        "weight_decay": 1e-4,
    }
    paradigm = "MSMV"
    source = "Ma et al., Information Sciences 2023"
    fixed_stations = True

    def __init__(self, shape: Shape, options: HiStGnnOptions) -> None:
        super().__init__(shape, options)
        width, skip_width = options.width, options.skip_width
        self.steps = max(math.ceil(shape.history / options.patch), SHORTENING * options.layers + 1)
        lengths = [self.steps - SHORTENING * (layer + 1) for layer in range(options.layers)]
        variables = torch.randn(2, 1, shape.variables, options.variable_embedding)
        self.variable_graph = LearnedGraph(0.2 * variables.repeat(1, shape.stations, 1, 1))
        self.station_graph = LearnedGraph(0.2 * _geographic_embeddings(shape, options.station_embedding))
        self.lift = VariableLinear(shape, options, options.patch + 1, width)
        self.layers = nn.ModuleList(HierarchicalLayer(shape, steps, options) for steps in lengths)
        self.first_skip = Skip(shape, options, self.steps * (options.patch + 1), skip_width)
        self.last_skip = Skip(shape, options, lengths[-1] * width, skip_width)
        self.dropout = nn.Dropout(options.dropout)
        self.head = nn.Sequential(
            nn.ReLU(),
            nn.Linear(skip_width, 2 * skip_width),
            nn.ReLU(),
            output_layer(2 * skip_width, shape.horizon, options.anchor),
        )

    def features(self, inputs: Inputs) -> Tensor:
        """`[N, V, T, B, patch + 1]`: each step's values and its last hour of day, padded at the start."""
        history, patch = self.shape.history, self.options.patch
        values = functional.pad(inputs.history.permute(2, 3, 0, 1), (self.steps * patch - history, 0))
        values = values.unflatten(-1, (self.steps, patch)).transpose(2, 3)
        before = patch * torch.arange(self.steps - 1, -1, -1, device=values.device)
        hour = (inputs.hours[:, history - 1] - before[:, None]) % 24 / 23 - 0.5
        return torch.cat([values, hour[..., None].expand(*values.shape[:-1], 1)], dim=-1)

    def forward(self, inputs: Inputs) -> Tensor:
        features = self.features(inputs)
        among_variables, among_stations = (
            transitions(self.variable_graph()),
            transitions(self.station_graph()),
        )
        state, skips = self.lift(features), self.first_skip(self.dropout(features))
        for layer in self.layers:
            state, skip = layer(state, among_variables, among_stations)
            skips = skips + skip
        return self.head(skips + self.last_skip(state)).permute(2, 3, 0, 1)
