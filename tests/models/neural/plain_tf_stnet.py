"""TF-STNet equation by equation, in stock layers: the oracle for tests and the baseline for speed.

It shares no code with the product. `copy_weights` is the only place that knows both.
"""

import math

import torch
from torch import nn
from torch.nn import functional

FAINT = 1e-4


def mlp(inputs, hidden, outputs):
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Encoder(nn.Module):
    """U ← U + tanh(conv(U)) ⊙ σ(conv(U)), causal, on `[B, C, N, T]`."""

    def __init__(self, channels, width, layers):
        super().__init__()
        self.lift = nn.Conv2d(channels, width, 1)
        self.filters, self.gates = (
            nn.ModuleList(nn.Conv2d(width, width, (1, 2), dilation=(1, 2**layer)) for layer in range(layers))
            for _ in range(2)
        )

    def forward(self, series):
        u = self.lift(series)
        for filter_, gate in zip(self.filters, self.gates, strict=True):
            padded = functional.pad(u, (filter_.dilation[1], 0))
            u = u + torch.tanh(filter_(padded)) * torch.sigmoid(gate(padded))
        return u


class Attention(nn.Module):
    """softmax(Q Kᵀ / √D) V on `[..., K, D]`."""

    def __init__(self, width):
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))

    def forward(self, cells):
        scores = self.query(cells) @ self.key(cells).transpose(-1, -2) / math.sqrt(cells.shape[-1])
        return torch.softmax(scores, dim=-1) @ self.value(cells)


class PlainTfStNet(nn.Module):
    def __init__(self, shape, options):
        super().__init__()
        self.anchored = options.anchor
        v, k, d, bins = shape.variables, shape.cells, options.width, shape.horizon // 2 + 1
        self.observation_encoder = Encoder(
            v * (1 + options.anchor) + shape.past_covariates, d, options.layers
        )
        self.nwp_encoder = Encoder(v + shape.future_covariates, d, options.layers)
        self.q = nn.Linear(shape.history, shape.horizon)
        self.p_time, self.p_frequency = (nn.Parameter(torch.full((k, d), 1 / k)) for _ in range(2))
        self.mlp_time, self.mlp_frequency = mlp(2 * d, d, d), mlp(2 * d, d, d)
        self.mlp_source, self.mlp_target = mlp(3, d, d), mlp(3, d, d)
        self.w_graph, self.w_residual = nn.Linear(d, d, bias=False), nn.Linear(d, d)
        self.head_time, self.head_frequency = nn.Linear(d, v), nn.Linear(bins * d, shape.horizon * v)
        self.w = nn.Parameter(torch.ones(bins))
        self.mlp_amplitude, self.mlp_phase = mlp(v, d, d), mlp(v, d, d)
        self.attend_amplitude, self.attend_phase = Attention(d), Attention(d)
        self.mlp_output = mlp(2 * v, d, v)
        self.dropout = nn.Dropout(options.dropout)
        self.linear = nn.Linear(shape.future_covariates, v) if options.anchor and options.shortcut else None

    def forward(self, inputs):
        y = self.mlp_output(torch.cat([self.by_time(inputs), self.by_frequency(inputs.guidance)], dim=-1))
        return y if self.linear is None else y + self.linear(inputs.future_covariates)

    def by_time(self, inputs):
        x = inputs.history
        if self.anchored:
            x = torch.cat([x, inputs.mask.to(x.dtype), inputs.past_covariates], dim=-1)
        observed = self.q(self.observation_encoder(x.permute(0, 3, 2, 1)))  # [B, D, N, H]
        guided = 0
        for cell, weight in zip(inputs.guidance.unbind(3), self.p_time, strict=True):
            e = torch.cat([cell, inputs.future_covariates], dim=-1)
            guided = guided + weight[:, None, None] * self.nwp_encoder(e.permute(0, 3, 2, 1))
        z = self.mlp_time(torch.cat([observed, guided], dim=1).permute(0, 3, 2, 1))  # [B, H, N, D]

        s = inputs.coordinates
        a = torch.softmax(torch.relu(self.mlp_source(s) @ self.mlp_target(s).T), dim=1)
        leads = [torch.relu(self.w_graph(a @ lead) + self.w_residual(lead)) for lead in z.unbind(1)]
        return self.head_time(self.dropout(torch.stack(leads, dim=1)))

    def by_frequency(self, e):
        batch, horizon, stations, _, variables = e.shape
        spectrum = torch.fft.rfft(e, dim=1, norm="ortho")  # [B, F, N, K, V]
        # A coefficient within rounding of the real axis lies on it, and one that is nearly zero has no phase.
        on_axis = math.pi * ((spectrum.real < 0) & (spectrum.abs() > FAINT)).to(e.dtype)
        filtered = spectrum * torch.sigmoid(self.w)[:, None, None, None]
        phase = torch.where(spectrum.imag.abs() > FAINT, filtered.angle(), on_axis)
        amplitude = self.attend_amplitude(self.mlp_amplitude(filtered.abs()))
        phase = self.attend_phase(self.mlp_phase(phase))
        z = (self.mlp_frequency(torch.cat([amplitude, phase], dim=-1)) * self.p_frequency).sum(dim=3)
        y = self.head_frequency(self.dropout(z).permute(0, 2, 1, 3).reshape(batch, stations, -1))
        return y.reshape(batch, stations, horizon, variables).permute(0, 2, 1, 3)


RENAMED = {
    "q": "time.to_leads",
    "mlp_time": "time.fuse",
    "mlp_source": "time.source",
    "mlp_target": "time.target",
    "w_graph": "time.from_others",
    "w_residual": "time.from_self",
    "head_time": "time.head",
    "p_time": "time.over_cells.weight",
    "w": "frequency.filter",
    "mlp_amplitude": "frequency.amplitude.0",
    "mlp_phase": "frequency.phase.0",
    "mlp_frequency": "frequency.fuse",
    "p_frequency": "frequency.over_cells.weight",
    "head_frequency": "frequency.head",
    "mlp_output": "fusion",
    "linear": "shortcut",
}


def rearranged(ours):
    """The product's weights, or their gradients, under the plain version's names and in its shapes."""
    plain = {
        new + name.removeprefix(old): tensor
        for new, old in RENAMED.items()
        for name, tensor in ours.items()
        if name == old or name.startswith(old + ".")
    }
    for new, old in ("observation_encoder", "time.history_encoder"), ("nwp_encoder", "time.guidance_encoder"):
        plain[f"{new}.lift.weight"] = ours[f"{old}.lift.weight"][..., None, None]
        plain[f"{new}.lift.bias"] = ours[f"{old}.lift.bias"]
        for layer in range(sum(name.startswith(f"{old}.earlier.") for name in ours)):
            taps = torch.stack([ours[f"{old}.{tap}.{layer}.weight"] for tap in ("earlier", "now")], dim=-1)
            halves = taps[:, :, None].chunk(2), ours[f"{old}.now.{layer}.bias"].chunk(2)
            for part, weight, bias in zip(("filters", "gates"), *halves, strict=True):
                plain |= {f"{new}.{part}.{layer}.weight": weight, f"{new}.{part}.{layer}.bias": bias}
    for branch in ("amplitude", "phase"):
        for kind in ("weight", "bias"):
            thirds = ours[f"frequency.{branch}.1.project.{kind}"].chunk(3)
            for part, tensor in zip(("query", "key", "value"), thirds, strict=True):
                plain[f"attend_{branch}.{part}.{kind}"] = tensor
    return plain


def copy_weights(network):
    plain = PlainTfStNet(network.shape, network.options).to(next(network.parameters()))
    plain.load_state_dict(rearranged(network.state_dict()))
    return plain.train(network.training)
