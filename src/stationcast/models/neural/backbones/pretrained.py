"""What the networks with published weights have in common."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from stationcast._util.progress import log
from stationcast.errors import StationcastError
from stationcast.models.neural import published
from stationcast.models.neural.layers.series import Moments, from_stations, per_station
from stationcast.models.neural.network import Inputs, Network, NetworkOptions, require


@dataclass(frozen=True)
class PretrainedOptions(NetworkOptions):
    """The sizes are those of `pretrained=false`. A checkpoint brings its own."""

    pretrained: bool = True
    weights: str = ""  # a hub name or a folder
    width: int = 32
    heads: int = 2
    layers: int = 2
    feed_forward: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width % (4 * self.heads) == 0, "width must be a multiple of 4 × heads")
        require(self.pretrained or self.weights == type(self).weights, "pretrained=false takes no weights")
        require(getattr(self, "patch", 1) > 0, "patch must be above zero")


class Pretrained(Network):
    fine_tunes: ClassVar[bool] = False
    tensor_file: ClassVar[str] = published.TENSORS
    size_keys: ClassVar[dict[str, str]]  # each size option's key in the published configuration
    fixed_config: ClassVar[dict[str, Any]] = {}  # what that must say, if anything, for this code to be right
    renames: ClassVar[dict[str, str]]  # patterns that turn the published tensor names into ours, in order
    stations_at_once: ClassVar[int] = 512

    @classmethod
    def resolve(cls, options: Any) -> Any:
        if not options.pretrained:
            return options
        sizes = cls.published_sizes(options.weights)
        for name, size in sizes.items():
            require(
                getattr(options, name) in (size, getattr(cls.Options, name)),
                f"{options.weights} has {name}={size}; another size needs pretrained=false",
            )
        return replace(options, **sizes)

    @classmethod
    def published_sizes(cls, weights: str) -> dict[str, int]:
        path = published.locate(weights, published.CONFIG)
        config = published.read_config(path)
        with published.reading(path, f"the configuration of {cls.__name__}"):
            sizes = {name: int(config[key]) for name, key in cls.size_keys.items()}
        for key, value in cls.fixed_config.items():
            if config.get(key, value) != value:
                raise StationcastError(
                    f"{path} has {key} = {config[key]}, and {cls.__name__} runs only with {value}. "
                    "Choose other weights."
                )
        return sizes

    def initialise(self, train: Callable[[Network], None]) -> bool:
        if not self.options.pretrained:
            log.info("%s is trained from scratch here, without the published weights.", type(self).__name__)
            return True
        path = published.locate(self.options.weights, self.tensor_file)
        published.fill(self, dict(self.adopt(*item) for item in published.read_tensors(path).items()), path)
        return self.fine_tunes

    def adopt(self, name: str, tensor: Tensor) -> tuple[str, Tensor]:
        """A published tensor in our layout."""
        for pattern, ours in self.renames.items():
            name = re.sub(pattern, ours, name)
        return name, tensor

    def forward(self, inputs: Inputs) -> Tensor:
        parts = (per_station(part).split(self.stations_at_once) for part in (inputs.history, inputs.mask))
        return from_stations(torch.cat(list(map(self.forecast, *parts))), inputs.history)

    def forecast(self, history: Tensor, known: Tensor) -> Tensor:
        """`[S, V, L]` to `[S, V, H]`."""
        raise NotImplementedError

    def scaling(self, window: Moments) -> Moments:
        """The window's moments, except in a network that learns from an anchor's departures.

        Those are scaled already, and a network that cannot see their mean cannot learn how it dies away.
        """
        if self.options.anchor and (self.fine_tunes or not self.options.pretrained):
            return Moments(torch.zeros_like(window.mean), torch.ones_like(window.deviation))
        return window


def generate(next_patches: Callable[[Tensor], Tensor], patches: Tensor, horizon: int) -> Tensor:
    """Continue `[..., T, P]` by `horizon` steps, feeding each new patch back."""
    given = patches.shape[-2]
    for _ in range(0, horizon, patches.shape[-1]):
        patches = torch.cat([patches, next_patches(patches)[..., -1:, :]], dim=-2)
    return patches[..., given:, :].flatten(-2)[..., :horizon]
