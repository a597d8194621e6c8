"""Timer, Time-MoE, Moirai and Timer-XL: their mechanisms, and their agreement with the publishers' code."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax

from stationcast.models.neural.backbones import time_moe
from stationcast.models.neural.layers.series import per_station
from stationcast.models.neural.training.step import make_step_context
from stationcast.models.registry import model_class
from stationcast.models.spec import Spec
from tests.models.neural.checkpoints import history, published_tensors, recorded, write_checkpoint
from tests.synthetic import make_inputs, make_shape


def build(text, shape):
    spec = Spec.parse(text)
    kind = model_class(spec.name).network_class
    torch.manual_seed(0)
    network = kind(shape, kind.resolve(spec.options))
    network.initialise(train=None)
    return network.eval()


def from_checkpoint(name, folder, horizon, variables=2):
    shape = make_shape(stations=1, history=20, horizon=horizon, variables=variables)
    network = build(f"{name}:anchor=false:weights={write_checkpoint(name, folder)}", shape)
    values, known = (part[:variables].T[None, :, None] for part in history())
    return per_station(network(replace(make_inputs(shape, 1), history=values, mask=known)))[0].detach()


@pytest.mark.parametrize(
    ("name", "case"),
    [("timer", "forecast"), ("time-moe", "forecast"), ("moirai", "forecast"), ("moirai", "long_forecast")],
)
def test_a_published_layout_forecasts_what_the_publishers_code_does(name, case, tmp_path):
    expected = np.array(recorded(name)[case])
    forecast = from_checkpoint(name, tmp_path, expected.shape[1], len(expected))
    np.testing.assert_allclose(forecast, expected, atol=5e-4)


def test_timer_xl_follows_its_equations_on_the_published_layout(tmp_path):
    weights = {name: tensor.double().numpy() for name, tensor in published_tensors("timer-xl").items()}

    def linear(name, x):
        return x @ weights[f"{name}.weight"].squeeze().T + weights[f"{name}.bias"]

    def standard(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)

    def norm(name, x):
        return standard(x) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def turned(x):
        pairs = (x[..., 0:4:2] + 1j * x[..., 1:4:2]) * np.exp(1j * np.arange(6)[:, None, None] * [1, 0.01])
        return np.concatenate([pairs.real, pairs.imag, x[..., 4:]], axis=-1)

    series = history()[0].double().numpy()
    x = linear("embedding", np.pad(standard(series), [(0, 0), (4, 0)]).reshape(6, 8))
    visible, same = np.kron(np.ones((2, 2)), np.tri(3)), np.kron(np.eye(2), np.ones((3, 3))).astype(int)
    for layer in ("blocks.attn_layers.0", "blocks.attn_layers.1"):
        query, key, value = (
            linear(f"{layer}.attention.{part}_projection", x).reshape(6, 2, 8)
            for part in ("query", "key", "value")
        )
        bias = weights[f"{layer}.attention.inner_attention.attn_bias.emb.weight"][same]
        scores = (np.einsum("ihe,jhe->ijh", turned(query), turned(key)) + bias) / np.sqrt(8)
        shares = softmax(np.where(visible[..., None], scores, -np.inf), axis=1)
        mixed = np.einsum("ijh,jhe->ihe", shares, value).reshape(6, 16)
        x = norm(f"{layer}.norm1", x + linear(f"{layer}.attention.out_projection", mixed))
        x = norm(f"{layer}.norm2", x + linear(f"{layer}.conv2", linear(f"{layer}.conv1", x).clip(0)))
    expected = (
        linear("head", norm("blocks.norm", x))[[2, 5]] * series.std(1)[:, None] + series.mean(1)[:, None]
    )

    np.testing.assert_allclose(from_checkpoint("timer-xl", tmp_path, 8), expected, atol=5e-4)


@pytest.mark.parametrize(
    ("name", "millions"), [("timer", 84.1), ("time-moe", 113.4), ("moirai", 11.4), ("timer-xl", 67.4)]
)
def test_the_paper_size_has_the_published_number_of_weights(name, millions):
    with torch.device("meta"):
        network = model_class(name).network_class(make_shape(), Spec.parse(f"{name}:size=paper").options)
    assert round(sum(weight.numel() for weight in network.parameters()) / 1e6, 1) == millions


def test_timer_never_reads_a_later_patch():
    network = build("timer:pretrained=false:patch=4", make_shape())
    reads = torch.autograd.functional.jacobian(network.next_patches, torch.randn(1, 3, 4))
    np.testing.assert_array_equal(reads.abs().sum((0, 2, 3, 5)) > 0, np.tri(3))


def test_timer_xl_reads_every_variable_up_to_its_own_time():
    network = build("timer-xl:pretrained=false:patch=4", make_shape())
    reads = torch.autograd.functional.jacobian(network.next_patches, torch.randn(1, 2, 3, 4))
    reads = reads.abs().sum((0, 3, 4, 7)).reshape(6, 6)
    np.testing.assert_array_equal(reads > 0, np.kron(np.ones((2, 2)), np.tri(3)))


def test_time_moe_runs_exactly_two_routed_experts_on_each_token():
    mixture, tokens, seen = time_moe.Mixture(8, 16, experts=5), torch.randn(3, 7, 8), []
    for expert in mixture.experts:
        expert.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    mixture(tokens)
    assert torch.cat(seen).unique(dim=0, return_counts=True)[1].tolist() == [2] * 21


def test_time_moe_pays_for_unbalanced_routing(monkeypatch):
    shape = make_shape(history=6, horizon=9)
    network = build("time-moe:pretrained=false", shape)
    torch.nn.init.zeros_(network.layers[0].feed_forward.router.weight)
    context = make_step_context((make_inputs(shape), torch.randn(2, 9, 5, 3)), True, torch.device("cpu"))
    with_balance = network.loss(context).item()
    monkeypatch.setattr(time_moe, "BALANCE_WEIGHT", 0)
    # With even odds the imbalance is the number of experts chosen.
    assert with_balance - network.loss(context).item() == pytest.approx(0.02 * 2, abs=1e-5)


def test_moirai_joins_variables_and_follows_a_change_of_units():
    shape = make_shape(history=13, horizon=19)
    network = build("moirai:pretrained=false:anchor=false:patch=4:patches_ahead=2", shape)
    inputs = make_inputs(shape)
    forecast = network(replace(inputs, history=inputs.history.requires_grad_()))
    (reads,) = torch.autograd.grad(forecast[..., 0].sum(), inputs.history)

    assert reads[..., 1].abs().max() > 0
    converted = network(replace(inputs, history=1.8 * inputs.history + 32))
    torch.testing.assert_close(converted, 1.8 * forecast + 32, atol=1e-3, rtol=0)


def test_moirai_learns_quantiles_beyond_its_reach():
    shape = make_shape(stations=16, history=3, horizon=7, variables=1)
    network = build("moirai:pretrained=false:patch=2:patches_ahead=2:layers=1:width=8", shape)
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    inputs, level = make_inputs(shape, 8), torch.arange(7.0) / 4
    for _ in range(100):
        target = level[:, None, None] + torch.randn(8, 7, 16, 1)
        optimiser.zero_grad()
        network.loss(make_step_context((inputs, target), True, torch.device("cpu"))).backward()
        optimiser.step()
    quantiles = network.quantiles(per_station(inputs.history), per_station(inputs.mask)).mean((0, 1))
    np.testing.assert_allclose((quantiles - level).detach()[[0, 4, 8]].T, [[-1.28, 0, 1.28]] * 7, atol=0.35)
