"""Timer-XL: Timer's next-patch prediction over all variables of a station in one sequence."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from stationcast.errors import StationcastError
from stationcast.models.neural import published
from stationcast.models.neural.backbones.pretrained import Pretrained, PretrainedOptions, generate
from stationcast.models.neural.layers.attention import feed_forward
from stationcast.models.neural.layers.decoder import DecoderLayer, Order, RotaryAttention
from stationcast.models.neural.layers.series import Moments
from stationcast.models.neural.network import Shape

TUNING_RATE = 5e-6  # the usual learning rate would wipe out the published weights


@dataclass(frozen=True)
class TimerXlOptions(PretrainedOptions):
    patch: int = 24
    epochs: int = 6


class TimerXl(Pretrained):
    """A pretrained decoder over the patches of all variables of a station, fine-tuned."""

    Options = TimerXlOptions
    paradigm = "SSMV"
    source = "Liu et al., ICLR 2025"
    paper_size: ClassVar = {"width": 1024, "heads": 8, "layers": 8, "feed_forward": 2048, "patch": 96}
    fine_tunes = True
    tensor_file = "checkpoint.pth"
    renames: ClassVar = {
        r"^blocks\.(attn_)?": "",
        "^embedding": "embed",
        "(query|key|value)_projection": r"\1",
        "out_projection": "output",
        "inner_attention.attn_bias.emb.weight": "kinship",
        "conv1": "feed_forward.0",
        "conv2": "feed_forward.2",
    }

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__(shape, options)
        width, heads = options.width, options.heads
        self.embed = nn.Linear(options.patch, width)
        self.layers = nn.ModuleList(
            DecoderLayer(
                # The published code adds the biases before it scales the scores.
                RotaryAttention(width, heads, output_bias=True, variable_bias=(width // heads) ** -0.5),
                feed_forward(width, options.feed_forward, nn.ReLU),
                nn.LayerNorm,
                pre_norm=False,
            )
            for _ in range(options.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, options.patch)

    @classmethod
    def resolve(cls, options: Any) -> Any:
        if options.pretrained and options.learning_rate == cls.Options.learning_rate:
            options = replace(options, learning_rate=TUNING_RATE)
        return super().resolve(options)

    @classmethod
    def published_sizes(cls, weights: str) -> dict[str, int]:
        """The checkpoint comes without a configuration, so its tensors tell."""
        if not weights:
            raise StationcastError(
                "timer-xl needs its published weights, which are not on a model hub. Download checkpoint.pth "
                "by the link at github.com/thuml/OpenLTM and give timer-xl:weights=FOLDER, or train a small "
                "one from scratch with timer-xl:pretrained=false."
            )
        path = published.locate(weights, cls.tensor_file)
        shapes = {name: tensor.shape for name, tensor in published.read_tensors(path).items()}
        with published.reading(path, "a checkpoint of Timer-XL"):
            width, patch = shapes["embedding.weight"]
            return {
                "width": width,
                "patch": patch,
                "heads": shapes["blocks.attn_layers.0.attention.inner_attention.attn_bias.emb.weight"][1],
                "layers": sum(name.endswith("conv1.weight") for name in shapes),
                "feed_forward": shapes["blocks.attn_layers.0.conv1.weight"][0],
            }

    def adopt(self, name: str, tensor: Tensor) -> tuple[str, Tensor]:
        # Its feed-forward layers are convolutions of length one.
        return super().adopt(name, tensor.squeeze(2) if tensor.ndim == 3 else tensor)

    def next_patches(self, patches: Tensor) -> Tensor:
        """The patch that follows each of `[S, V, T, P]`."""
        _, variables, count, _ = patches.shape
        tokens = self.embed(patches).flatten(1, 2)
        # As in the published code, positions run on from one variable to the next.
        order = replace(
            Order.joint(variables, count, patches.device),
            positions=torch.arange(variables * count, device=patches.device),
        )
        for layer in self.layers:
            tokens = layer(tokens, order)
        return self.head(self.norm(tokens)).unflatten(1, (variables, count))

    def forecast(self, history: Tensor, known: Tensor) -> Tensor:
        patch, moments = self.options.patch, self.scaling(Moments.of(history))
        padded = functional.pad(moments.normalise(history), (-history.shape[-1] % patch, 0))
        future = generate(self.next_patches, padded.unflatten(-1, (-1, patch)), self.shape.horizon)
        return moments.restore(future)
