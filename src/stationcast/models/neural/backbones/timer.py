"""Timer: a decoder-only Transformer that predicts the next patch of one series."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn import functional

from stationcast.models.neural.backbones.pretrained import Pretrained, PretrainedOptions, generate
from stationcast.models.neural.layers.decoder import DecoderLayer, Order, RotaryAttention, SwiGlu
from stationcast.models.neural.layers.series import Moments
from stationcast.models.neural.network import Shape

# Timer and Time-MoE were both published through Transformers, with the same words for the same parts.
TRANSFORMERS_SIZES = {
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "layers": "num_hidden_layers",
    "feed_forward": "intermediate_size",
}
TRANSFORMERS_NAMES = {
    r"^model\.": "",
    "self_attn.q_proj": "attention.query",
    "self_attn.k_proj": "attention.key",
    "self_attn.v_proj": "attention.value",
    "self_attn.o_proj": "attention.output",
    "ffn_layer": "feed_forward",
    "(gate|up|down)_proj": r"\1",
}


@dataclass(frozen=True)
class TimerOptions(PretrainedOptions):
    weights: str = "thuml/timer-base-84m"
    patch: int = 24
    epochs: int = 6


class Timer(Pretrained):
    """A pretrained decoder over patches of one series, zero-shot."""

    Options = TimerOptions
    paradigm = "SSSV"
    source = "Liu et al., ICML 2024"
    paper_size: ClassVar = {"width": 1024, "heads": 8, "layers": 8, "feed_forward": 2048, "patch": 96}
    size_keys: ClassVar = TRANSFORMERS_SIZES | {"patch": "input_token_len"}
    fixed_config: ClassVar = {"hidden_act": "silu", "rope_theta": 10_000}
    renames: ClassVar = TRANSFORMERS_NAMES | {"embed_layer.emb": "embed", "lm_heads.0": "head"}

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__(shape, options)
        width = options.width
        self.embed = nn.Linear(options.patch, width, bias=False)
        self.layers = nn.ModuleList(
            DecoderLayer(
                RotaryAttention(width, options.heads),
                SwiGlu(width, options.feed_forward),
                nn.LayerNorm,
                pre_norm=False,
            )
            for _ in range(options.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, options.patch, bias=False)

    def next_patches(self, patches: Tensor) -> Tensor:
        """The patch that follows each of `[S, T, P]`."""
        tokens, order = self.embed(patches), Order.causal(patches.shape[1], patches.device)
        for layer in self.layers:
            tokens = layer(tokens, order)
        return self.head(self.norm(tokens))

    def forecast(self, history: Tensor, known: Tensor) -> Tensor:
        patch = self.options.patch
        history = functional.pad(history, (-history.shape[-1] % patch, 0), mode="replicate")
        moments = self.scaling(Moments.of(history))
        patches = moments.normalise(history).flatten(0, 1).unflatten(-1, (-1, patch))
        future = generate(self.next_patches, patches, self.shape.horizon)
        return moments.restore(future.unflatten(0, history.shape[:2]))
