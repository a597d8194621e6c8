"""Compact groups of stations, of equal size give or take one, for any number of stations."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from stationcast._util.geography import unit_vectors
from stationcast.models.neural.training.devices import send


@dataclass(frozen=True, eq=False)
class Groups:
    """G groups, padded to M members. Values are `[B, N, ...]` by station and `[B, G, M, ...]` by group."""

    centres: np.ndarray  # [G, 3]
    members: Tensor  # [G, M]; padding repeats a member
    real: Tensor  # [G, M], false for padding
    place: Tensor  # [N]: where each station stands in the flattened members

    @classmethod
    def of(cls, points: np.ndarray, count: int, device: torch.device) -> Self:
        parts = _bisect(points, np.arange(len(points)), count)
        sizes = np.array([len(part) for part in parts])
        real = np.arange(sizes.max()) < sizes[:, None]
        members = np.stack([np.resize(part, sizes.max()) for part in parts])
        place = np.flatnonzero(real)[np.argsort(members[real])]
        centres = np.stack([points[part].mean(axis=0) for part in parts])
        return cls(centres, *(send(torch.from_numpy(array), device) for array in (members, real, place)))

    def gather(self, values: Tensor) -> Tensor:
        return values.index_select(1, self.members.flatten()).unflatten(1, self.members.shape)

    def scatter(self, grouped: Tensor) -> Tensor:
        return grouped.flatten(1, 2).index_select(1, self.place)

    def mean(self, grouped: Tensor) -> Tensor:
        """`[B, G, ...]`, without the padding."""
        share = self.real / self.real.sum(dim=1, keepdim=True)
        return (grouped * share.view(*share.shape, *[1] * (grouped.ndim - 3))).sum(dim=2)

    def spread(self, values: Tensor) -> Tensor:
        """Gives each station its group's value, from `[B, G, ...]`."""
        return values.index_select(1, self.place // self.members.shape[1])


def station_points(degrees: Tensor) -> np.ndarray:
    """On the unit sphere. Stations without coordinates share one point, and so stay in their listed order."""
    return unit_vectors(*degrees.numpy().T)


def station_tree(degrees: Tensor, branches: int, device: torch.device) -> list[Groups]:
    """Groups of at most `branches` stations, then groups of those groups, until one is left."""
    points, levels = station_points(degrees), list[Groups]()
    while not levels or len(points) > 1:
        levels.append(Groups.of(points, math.ceil(len(points) / branches), device))
        points = levels[-1].centres
    return levels


def _bisect(points: np.ndarray, index: np.ndarray, count: int) -> list[np.ndarray]:
    """Cuts across the longest axis, again and again."""
    longest = np.argmax(points[index].var(axis=0))
    index = index[np.argsort(points[index, longest], kind="stable")]
    if count == 1:
        return [index]
    first = count // 2
    cut = len(index) * first // count
    return _bisect(points, index[:cut], first) + _bisect(points, index[cut:], count - first)
