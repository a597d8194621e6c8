"""What sets STELLA, EasyST, CDPNet and HiSTGNN apart from their look-alikes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from stationcast.errors import StationcastError
from stationcast.models.neural.backbones import cdpnet, histgnn
from stationcast.models.neural.backbones.stella import Stella
from stationcast.models.neural.training.step import make_step_context
from stationcast.models.spec import Spec
from tests.models.neural.building import build, count_parameters, influence
from tests.synthetic import make_inputs, make_shape

SHAPE = make_shape(stations=7, history=12, horizon=5)
INPUTS = make_inputs(SHAPE)


def context(epoch=0):
    return make_step_context((INPUTS, torch.ones(2, 5, 7, 3)), True, torch.device("cpu"), epoch)


def test_stella_tells_identical_histories_apart_by_their_coordinates():
    inputs = replace(INPUTS, history=INPUTS.history[:, :, :1].expand(-1, -1, 7, -1))
    inputs = replace(inputs, coordinates=inputs.coordinates[[0, 0, 2, 3, 4, 5, 6]])
    forecast = build("stella", SHAPE)(inputs)
    torch.testing.assert_close(forecast[:, :, 0], forecast[:, :, 1])
    assert not torch.allclose(forecast[:, :, 0], forecast[:, :, 2], atol=1e-3)


def test_stella_learns_only_the_calendar_entries_of_the_first_hour():
    network = build("stella", SHAPE)
    network(INPUTS).sum().backward()
    for table, column in ((network.hour, 0), (network.day, 2), (network.month, 4)):
        learning = table.weight.grad.any(dim=1).nonzero()[:, 0]
        assert torch.equal(learning, INPUTS.calendar[:, 0, column].unique())


def test_stella_has_the_published_size():
    # The published tables also hold a day 0 and a month 0.
    assert count_parameters("stella:size=paper", make_shape(176, 48, 72, 4)) == 11_560 - 2 * 32


def test_easyst_samples_in_training_only():
    network = build("easyst:dropout=0", SHAPE)
    assert torch.equal(network(INPUTS), network(INPUTS))
    network.train()
    assert not torch.allclose(network(INPUTS), network(INPUTS))


def test_easyst_trains_its_teacher_first_and_does_not_keep_it():
    network, taught = build("easyst", SHAPE), []
    saved = set(network.state_dict())
    assert network.initialise(taught.append)
    assert [type(teacher) for teacher in taught] == [Stella]
    assert torch.equal(network.teacher(INPUTS), taught[0](INPUTS))
    assert not network.teacher(INPUTS).requires_grad
    assert set(network.state_dict()) == saved


@pytest.mark.parametrize(("teacher", "weight"), [(1.0, 1.3), (100.0, 1.0)], ids=["behind", "ahead"])
def test_easyst_works_harder_while_it_is_behind_its_teacher(teacher, weight):
    network = build("easyst", SHAPE)
    network.teacher = lambda _: torch.full((2, 5, 7, 3), teacher)
    divergence = kl_divergence(Normal(*network.latent(INPUTS)), Normal(0, 1)).mean()
    expected = weight * (network(INPUTS) - 1).square().mean() + 0.001 * divergence
    torch.testing.assert_close(network.loss(context()), expected)


def test_easyst_shares_each_tucker_channel_out_among_the_stations():
    product = build("easyst:width=4", SHAPE).prompts(INPUTS.calendar)[..., -4:]
    torch.testing.assert_close(product.sum(dim=1), torch.ones(2, 4))
    assert not torch.allclose(product[0], product[1])


@given(st.lists(st.tuples(st.floats(-90, 90), st.floats(-180, 360)), min_size=1, max_size=30))
def test_interpolation_preserves_constants(places):
    weights = cdpnet.interpolation(*np.array(places).T, 4)
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert (weights >= 0).all()
    assert ((weights > 0).sum(axis=1) == min(len(places), 10)).all()


@pytest.mark.parametrize("west", [3, 179, 359])
def test_stations_on_the_corners_of_the_grid_keep_their_values(west):
    longitude = (np.array([0, 2, 0, 2.0]) + west + 180) % 360 - 180
    weights = cdpnet.interpolation(np.array([50, 50, 52, 52.0]), longitude, 3)
    np.testing.assert_allclose(weights[[0, 2, 6, 8]], np.eye(4), atol=1e-4)


@pytest.mark.parametrize(("channel", "axis"), [(0, 3), (1, 2)], ids=["east", "north"])
def test_a_unit_flow_shifts_the_field_by_one_cell(channel, axis):
    field, flow = torch.arange(25.0).view(1, 1, 5, 5).sin(), torch.zeros(1, 2, 5, 5)
    flow[:, channel] = 1
    warped = cdpnet.Evolution(5).warp(field, flow)
    torch.testing.assert_close(warped, field.index_select(axis, torch.tensor([1, 2, 3, 4, 4])))


@pytest.mark.parametrize("epoch", [0, 1])
def test_cdpnet_trains_only_its_draft_in_the_first_epoch(epoch):
    network = build("cdpnet:residual=false", SHAPE).train()
    network.loss(context(epoch)).backward()
    assert network.head.weight.grad.any()
    assert all((weight.grad is not None) == bool(epoch) for weight in network.evolution.parameters())


def test_the_published_cdpnet_is_supervised_at_every_hour_but_the_first():
    network = build("cdpnet:residual=false", SHAPE)
    truth = torch.cat([INPUTS.history[:, 1:], torch.ones(2, 5, 7, 3)], dim=1)
    torch.testing.assert_close(network.loss(context(1)), functional.mse_loss(network.evolve(INPUTS), truth))


@pytest.mark.parametrize("graph", ["variable_graph", "station_graph"])
@pytest.mark.parametrize("options", ["", ":shortcuts=false:patch=1"])
def test_histgnn_uses_both_of_its_one_way_graphs(graph, options):
    network = build(f"histgnn{options}", SHAPE)
    links, forecast = getattr(network, graph)(), network(INPUTS)
    assert links.shape == {"variable_graph": (7, 3, 3), "station_graph": (1, 7, 7)}[graph]
    assert links.flatten(1).any(dim=1).all()
    assert not (links * links.mT).any()
    getattr(network, graph).register_forward_hook(lambda *_: torch.zeros_like(links))
    assert not torch.allclose(network(INPUTS), forecast, atol=1e-5)


def test_histgnn_convolves_each_station_with_its_own_kernels():
    torch.manual_seed(0)
    layer, state = histgnn.GatedInception(3, 4), torch.randn(3, 2, 9, 5, 4)
    for weight in layer.parameters():
        weight.detach().normal_(0, 0.3)
    for station in range(3):
        series, outputs = state[station].permute(0, 2, 3, 1).flatten(0, 1), []
        for branch, taps in ((layer.short, 3), (layer.long, 6)):
            kernel = branch.weight()[station].view(taps, 4, 4).permute(2, 1, 0)
            signal, gate = functional.conv1d(series, kernel, branch.bias()[station, 0])[..., -4:].chunk(2, 1)
            outputs.append(signal.tanh() * gate.sigmoid())
        found = layer(state)[station].permute(0, 2, 3, 1).flatten(0, 1)
        torch.testing.assert_close(found, torch.cat(outputs, dim=1))


def test_mix_hop_follows_its_recurrence_in_both_directions():
    torch.manual_seed(0)
    layer, graph, state = histgnn.MixHop(1, 4), torch.rand(5, 5).triu(1), torch.randn(5, 4)
    expected = -layer.project.bias()[0]  # added once, and not once per direction
    for links in (graph + torch.eye(5), graph.T + torch.eye(5)):
        hops = [state]
        for _ in range(2):
            hops.append(0.05 * state + 0.95 * links / links.sum(dim=1, keepdim=True) @ hops[-1])
        expected = expected + layer.project(torch.cat(hops, dim=-1)[None])[0]
    torch.testing.assert_close(layer(state[None], histgnn.transitions(graph[None]))[0], expected)


def test_histgnn_reads_every_hour_of_a_history_that_is_no_whole_number_of_patches():
    network = build("histgnn:patch=5", SHAPE)
    assert influence(network, INPUTS, np.s_[0, :, 0, 0])[0].all()


def test_histgnn_has_the_published_weights_per_station():
    small, large = (count_parameters("histgnn:size=paper", make_shape(n, 48, 72, 4)) for n in (176, 177))
    assert large - small == pytest.approx(75_000, rel=0.01)


@pytest.mark.parametrize("name", ["stella", "easyst", "s2transformer", "histgnn", "corrformer"])
def test_stations_need_no_coordinates(name):
    shape = replace(SHAPE, latitude=np.full(7, np.nan), longitude=np.full(7, np.nan))
    inputs = replace(INPUTS, degrees=torch.zeros(7, 2), coordinates=torch.zeros(7, 3))
    assert build(name, shape)(inputs).isfinite().all()


@pytest.mark.parametrize(
    "text",
    [
        "easyst:width=3",
        "easyst:teacher_epochs=0",
        "s2transformer:group_size=0",
        "histgnn:width=3",
        "histgnn:patch=0",
        "cdpnet:grid=1",
        "corrformer:branches=1",
        "corrformer:head_width=0",
    ],
)
def test_unusable_options_are_named(text):
    with pytest.raises(StationcastError, match=text.split(":")[1].split("=")[0]):
        Spec.parse(text)
