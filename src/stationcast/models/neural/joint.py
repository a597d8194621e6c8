"""A small joint station–variable network, made to learn quickly from a short archive on a CPU."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from stationcast._util.geography import nearest_stations
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, Shape
from stationcast.models.neural.training import devices

NEIGHBOURS = 24
HEADS = 4
# Stations × issue times decoded at once. The states of more, at every lead, are slow even to allocate.
DECODED_SERIES = 1280
FORGET_STATION = 0.15  # so that it also learns to forecast for a station it has never seen


@dataclass(frozen=True)
class JointOptions(NetworkOptions):
    width: int = 64
    dropout: float = 0.2
    cells: int = 4
    epochs: int = 8
    learning_rate: float = 3e-3
    outages: float = 0.06


@lru_cache(maxsize=4)
def _nearest(degrees: bytes) -> np.ndarray:
    """Each station's nearest others. `degrees` is `[N, 2]` float32, as bytes so that it can be a key."""
    latitude, longitude = np.frombuffer(degrees, np.float32).reshape(-1, 2).T
    return nearest_stations(latitude, longitude, min(NEIGHBOURS, len(latitude)))[0]


class Neighbourhood(nn.Module):
    """Each head averages the nearest stations with weights learned from where they lie: upwind, say."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weigh = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, HEADS))
        self.send = nn.Linear(width, HEADS * 16)
        self.receive = nn.Linear(HEADS * 16, width)

    def forward(self, state: Tensor, inputs: Inputs) -> Tensor:
        nearest = _nearest(inputs.degrees.float().numpy().tobytes())
        index, degrees = (
            devices.send(torch.from_numpy(nearest), state.device),
            devices.send(inputs.degrees, state.device),
        )
        north, east = (degrees[index] - degrees[:, None]).unbind(dim=-1)
        east = ((east + 180) % 360 - 180) * torch.cos(torch.deg2rad(degrees[:, :1]))
        distance = torch.hypot(north, east) + 1e-3
        climb = inputs.coordinates[index, 2] - inputs.coordinates[:, None, 2]
        where = torch.stack([north / distance, east / distance, torch.log1p(distance), climb.abs()], dim=-1)
        weights = torch.softmax(2 * self.weigh(where), dim=1)
        messages = self.send(state).unflatten(-1, (HEADS, -1))[:, index]
        return self.receive((messages * weights[..., None]).sum(dim=2).flatten(2))


class Joint(Network):
    """One state per station, from all its variables and its neighbours, decoded lead by lead."""

    Options = JointOptions
    paradigm = "MSMV"
    source = "stationcast"
    uses_nwp = True
    uses_covariates = True
    series_per_pass = DECODED_SERIES

    def __init__(self, shape: Shape, options: JointOptions) -> None:
        super().__init__(shape, options)
        width = options.width
        # The last hours count one by one; older ones as means over ever longer spans.
        edges = sorted(
            {min(edge, shape.history) for edge in (0, 1, 2, 3, 6, 9, 12, 18, 24, 36, 48, shape.history)}
        )
        self.spans = [(shape.history - older, shape.history - newer) for newer, older in pairwise(edges)]
        past = len(self.spans) * shape.variables + 2 * shape.variables + shape.past_covariates
        future = shape.cells * shape.variables + shape.future_covariates
        self.read_past = nn.Linear(past + 3, width)
        self.station = nn.Embedding(shape.stations + 1, width)
        self.neighbourhood = Neighbourhood(width)
        self.network_mean = nn.Linear(width, width)
        self.think = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.dropout = nn.Dropout(options.dropout)
        self.read_future = nn.Linear(future + 1, width)
        self.lead = nn.Parameter(torch.zeros(2, shape.horizon, 1, width))
        self.decode = nn.Sequential(nn.ReLU(), nn.Linear(width, width // 2), nn.ReLU())
        self.head = nn.Linear(width // 2, shape.variables)
        self.direct = nn.Linear(width, shape.horizon * shape.variables)
        self.linear = nn.Linear(future + 1, shape.variables)
        for layer in (self.station, self.head, self.direct, self.linear):
            for weight in layer.parameters():
                nn.init.zeros_(weight)

    def forward(self, inputs: Inputs) -> Tensor:
        batch, _, stations, _ = inputs.history.shape
        known = inputs.mask.to(inputs.history.dtype)
        past = [inputs.history[:, first:last].mean(dim=1) for first, last in self.spans]
        past += [known[:, -1], known.mean(dim=1), inputs.past_covariates[:, -1]]
        state = self.read_past(torch.cat([*past, inputs.coordinates.expand(batch, -1, -1)], dim=-1))
        identity = self.station((inputs.station + 1).expand(batch, -1))
        if self.training:
            identity = identity * (torch.rand_like(state[..., :1]) > FORGET_STATION)
        state = state + self.dropout(
            self.neighbourhood(state, inputs) + self.network_mean(state.mean(dim=1, keepdim=True))
        )
        state = self.dropout(state + self.think(state + identity))

        hour = torch.cos(inputs.calendar[:, -self.shape.horizon :, :1] * (torch.pi / 12))
        hour = hour[:, :, None].expand(-1, -1, stations, -1)
        size = max(1, DECODED_SERIES // batch)
        blocks = zip(
            *(part.split(size, dim=1) for part in (state, identity)),
            *(
                part.split(size, dim=2)
                for part in (inputs.guidance.flatten(3), inputs.future_covariates, hour)
            ),
            strict=True,
        )
        return torch.cat([self._decode(*block) for block in blocks], dim=2)

    def _decode(self, state: Tensor, identity: Tensor, *future: Tensor) -> Tensor:
        ahead = torch.cat(future, dim=-1)
        hidden = (
            self.read_future(ahead) + self.lead[0] + identity[:, None] + state[:, None] * (0.5 + self.lead[1])
        )
        direct = self.direct(state).unflatten(-1, (self.shape.horizon, -1)).transpose(1, 2)
        return self.head(self.decode(hidden)) + direct + self.linear(ahead)
