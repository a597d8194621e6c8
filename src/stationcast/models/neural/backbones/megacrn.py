"""MegaCRN: a graph-convolutional GRU encoder and decoder, on graphs generated from a memory of prototypes.

States are `[N, B, C]`, so that one matrix product moves the whole batch along a graph.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.layers.guided import (
    future_channels,
    future_features,
    past_channels,
    past_features,
)
from stationcast.models.neural.layers.series import output_layer
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape, StepContext, require

TERMS = 5  # the features themselves, and Chebyshev's first and second polynomial of each of two graphs
MEMORY_LOSS_WEIGHT = 0.01


@dataclass(frozen=True)
class MegaCrnOptions(NetworkOptions):
    width: int = 16
    prototypes: int = 20
    memory_width: int = 8
    curriculum: int = (
        5  # k: the decoder is fed the truth with probability k / (k + exp(step / k)); 0 for never
    )
    cells: int = 4
    epochs: int = 4
    learning_rate: float = 1e-2

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.prototypes > 1, "prototypes must be at least 2")
        require(self.memory_width > 0, "memory_width must be above zero")


def forcing_probability(step: int, curriculum: int) -> float:
    return float(expit(math.log(curriculum) - step / curriculum)) if curriculum else 0.0


def chebyshev_terms(features: Tensor, graphs: Tensor) -> Tensor:
    """`[N, B, C]` to `[N, B, TERMS·C]`. Recursing on features costs N², where squaring a graph costs N³."""
    own = features.flatten(1).expand(len(graphs), -1, -1)
    first = torch.bmm(graphs, own)
    second = torch.baddbmm(own, graphs, first, beta=-1, alpha=2)
    moved = (term for pair in (first, second) for term in pair.unflatten(-1, features.shape[1:]))
    return torch.cat([features, *moved], dim=-1)


class GraphGru(nn.Module):
    """A GRU cell whose linear maps are graph convolutions."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(TERMS * (channels + width), 2 * width)
        self.candidate = nn.Linear(TERMS * (channels + width), width)

    def forward(self, given: Tensor, state: Tensor, graphs: Tensor) -> Tensor:
        gates = self.gates(chebyshev_terms(torch.cat([given, state], dim=-1), graphs))
        reset, keep = torch.sigmoid(gates).chunk(2, dim=-1)
        candidate = self.candidate(chebyshev_terms(torch.cat([given, reset * state], dim=-1), graphs))
        return torch.lerp(torch.tanh(candidate), state, keep)


class Memory(nn.Module):
    """Prototypes of a station's state. They generate the graphs, and answer the encoder's query."""

    def __init__(self, stations: int, options: MegaCrnOptions) -> None:
        super().__init__()
        self.prototypes = nn.Parameter(torch.empty(options.prototypes, options.memory_width))
        self.sources, self.targets = (
            nn.Parameter(torch.empty(stations, options.prototypes)) for _ in range(2)
        )
        self.query = nn.Linear(options.width, options.memory_width, bias=False)
        for weight in self.parameters():
            nn.init.xavier_normal_(weight)

    def graphs(self) -> Tensor:
        """`[2, N, N]`, one for each direction."""
        affinity = torch.relu((self.sources @ self.prototypes) @ (self.targets @ self.prototypes).T)
        return torch.stack([affinity, affinity.T]).softmax(dim=-1)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """What is retrieved, and a loss that draws a query to its best prototype and from the second best."""
        query = self.query(state)
        scores = query @ self.prototypes.T
        best, second = self.prototypes.detach()[scores.topk(2).indices].unbind(dim=-2)
        loss = functional.triplet_margin_loss(query, best, second) + functional.mse_loss(query, best)
        return scores.softmax(dim=-1) @ self.prototypes, loss


def narrowing(channels: int, most: int) -> nn.Module:
    """Every input channel is convolved twice at each step, so a wide input is first projected."""
    return nn.Linear(channels, most) if channels > most else nn.Identity()


class MegaCrn(Network):
    """Encodes and decodes hour by hour with graph GRUs, on graphs generated from a learned memory."""

    Options = MegaCrnOptions
    paper_size: ClassVar[dict[str, Any]] = {"width": 64, "memory_width": 64, "curriculum": 2000}
    paradigm = "MSMV"
    source = "Jiang et al., AAAI 2023"
    uses_nwp = True
    uses_covariates = True
    fixed_stations = True

    def __init__(self, shape: Shape, options: MegaCrnOptions) -> None:
        super().__init__(shape, options)
        width, decoder_width = options.width, options.width + options.memory_width
        past, future = past_channels(shape, options.anchor), future_channels(shape)
        self.narrow_past, self.narrow_future = narrowing(past, width), narrowing(future, width)
        self.memory = Memory(shape.stations, options)
        self.encoder = GraphGru(min(past, width), width)
        self.decoder = GraphGru(shape.variables + min(future, width), decoder_width)
        self.head = output_layer(decoder_width, shape.variables, options.anchor)

    def forward(self, inputs: Inputs) -> Tensor:
        graphs = self.memory.graphs()
        return self._decode(inputs, self._encode(inputs, graphs)[0], graphs)

    def loss(self, context: StepContext) -> Tensor:
        graphs = self.memory.graphs()
        state, memory_loss = self._encode(context.inputs, graphs)
        forecast = self._decode(context.inputs, state, graphs, context if self.training else None)
        return context.criterion(forecast) + MEMORY_LOSS_WEIGHT * memory_loss

    def _encode(self, inputs: Inputs, graphs: Tensor) -> tuple[Tensor, Tensor]:
        past = self.narrow_past(past_features(inputs, self.options.anchor).permute(1, 2, 0, 3))
        state = past.new_zeros((*past.shape[1:3], self.options.width))
        for hour in past:
            state = self.encoder(hour, state, graphs)
        retrieved, memory_loss = self.memory(state)
        return torch.cat([state, retrieved], dim=-1), memory_loss

    def _decode(
        self, inputs: Inputs, state: Tensor, graphs: Tensor, context: StepContext | None = None
    ) -> Tensor:
        """Each lead is fed the forecast for the one before or, early in training, what was then measured."""
        future = self.narrow_future(future_features(inputs).permute(1, 2, 0, 3))
        previous, leads = state.new_zeros((*state.shape[:2], self.shape.variables)), []
        for lead, covariates in enumerate(future):
            state = self.decoder(torch.cat([previous, covariates], dim=-1), state, graphs)
            previous = self.head(state)
            leads.append(previous)
            if context and torch.rand(()) < forcing_probability(context.step, self.options.curriculum):
                measured, truth = (
                    part[:, lead].transpose(0, 1) for part in (context.measured, context.target)
                )
                previous = torch.where(measured, truth, previous)
        return torch.stack(leads).permute(2, 0, 1, 3)
