"""The mechanisms of the Transformer, Graph WaveNet and MegaCRN."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from stationcast.models.neural.backbones.graph_wavenet import GatedConvolution, dilations, taps, transitions
from stationcast.models.neural.backbones.megacrn import chebyshev_terms, forcing_probability
from stationcast.models.neural.training.step import make_step_context
from tests.models.neural.building import build, influence
from tests.synthetic import make_inputs, make_shape

NAMES = ["transformer", "graph-wavenet", "megacrn"]
SHAPE = make_shape(stations=4, history=10, horizon=6, cells=2, past_covariates=2, future_covariates=20)
INPUTS = make_inputs(SHAPE)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("part", ["history", "guidance", "past_covariates", "future_covariates"])
def test_the_last_lead_reads_all_that_is_known_of_its_station(name, part):
    read = influence(build(name, SHAPE), INPUTS, (0, -1, 2), part)

    assert read[0, :, 2].all()
    assert not read[1].any()


@pytest.mark.parametrize("name", NAMES)
def test_runs_in_the_papers_form_without_nwp_or_coordinates(name):
    shape = make_shape(stations=3, history=5, horizon=7)
    network = build(name, replace(shape, latitude=np.full(3, np.nan), longitude=np.full(3, np.nan)))
    forecast = network(make_inputs(shape))

    assert forecast.shape == (2, 7, 3, 3)
    assert forecast.isfinite().all()


@pytest.mark.parametrize("name", ["transformer:decoder_layers=2", "megacrn"])
def test_the_decoder_is_causal(name):
    read = influence(build(name, SHAPE), INPUTS, (0, 3), "guidance")

    assert read[0].flatten(1).any(dim=1).tolist() == [True] * 4 + [False] * 2


def test_the_transformer_knows_the_order_of_the_hours():
    shape = make_shape(history=10)
    network, inputs = build("transformer", shape), make_inputs(shape)
    reversed_in_time = network(replace(inputs, history=inputs.history.flip(1)))

    assert (reversed_in_time - network(inputs)).abs().max() > 1e-4


@pytest.mark.parametrize("size", ["default", "paper"])
def test_graph_wavenet_sees_the_oldest_hour_of_other_stations(size):
    shape = make_shape(history=48)
    network = build(f"graph-wavenet:size={size}", shape)

    assert influence(network, make_inputs(shape), (0, 0, 0))[0].all()
    torch.testing.assert_close(network.adaptive_graph().sum(dim=1), torch.ones(5))


@pytest.mark.parametrize(
    ("steps", "expected"),
    [(1, [1, 2] * 4), (13, [1, 2] * 4), (24, [1, 2, 4, 8] * 2), (300, [2**power for power in range(9)])],
)
def test_dilations_are_the_published_ones_until_the_window_outgrows_them(steps, expected):
    assert dilations(steps, 8) == expected


@settings(max_examples=25, deadline=None, derandomize=True)
@given(steps=st.integers(1, 80), layers=st.integers(1, 9))
def test_computing_only_the_needed_steps_equals_a_full_dilated_convolution(steps, layers):
    torch.manual_seed(0)
    spacings, sparse = dilations(steps, layers), torch.randn(1, steps, 1, 3)
    full = sparse[:, :, 0].mT
    for spacing, layer_taps in zip(spacings, taps(steps, spacings), strict=True):
        layer = GatedConvolution(3, layer_taps)
        sparse = sum(layer(sparse))
        kernel = torch.stack(layer.kernel.weight.chunk(2, dim=1)[::-1], dim=-1)
        padded = functional.pad(full, (spacing, 0))
        signal, gate = functional.conv1d(padded, kernel, layer.kernel.bias, dilation=spacing).chunk(2, dim=1)
        full = full + signal.tanh() * gate.sigmoid()

    torch.testing.assert_close(sparse.flatten(), full[0, :, -1])


def test_the_geographic_walks_follow_and_reverse_the_links_to_the_nearest():
    shape = replace(SHAPE, latitude=np.array([0, 0, 0, np.nan]), longitude=np.array([179.9, -179.9, -179, 0]))
    forward, backward = transitions(shape, neighbours=1)

    links = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
    np.testing.assert_array_equal(forward > 0, links)
    np.testing.assert_array_equal(backward.T > 0, links)
    np.testing.assert_allclose([forward.sum(axis=1), backward.sum(axis=1)], 1)
    assert forward[0, 1] > forward[2, 1]


@pytest.mark.parametrize("graph", ["embeddings", "transitions"])
def test_graph_wavenet_diffuses_on_the_learned_and_the_geographic_graph(graph):
    network = build("graph-wavenet", SHAPE)
    before = network(INPUTS)
    getattr(network, graph).data.zero_()

    assert (network(INPUTS) - before).abs().max() > 1e-5


def test_megacrn_generates_both_graphs_from_its_memory():
    memory = build("megacrn", SHAPE).memory
    before = memory.graphs()
    memory.prototypes.data[0] += 1

    assert ((memory.graphs() - before).abs().amax(dim=(1, 2)) > 1e-3).all()
    assert not torch.allclose(*before)
    torch.testing.assert_close(before.sum(dim=-1), torch.ones(2, 4))


def test_megacrn_retrieves_convex_combinations_of_its_prototypes():
    memory = build("megacrn:prototypes=3", SHAPE).memory
    retrieved, loss = memory(torch.randn(5, 2, 16))
    rows = retrieved.detach().flatten(0, 1).numpy()
    weights = np.linalg.lstsq(memory.prototypes.detach().numpy().T, rows.T)[0]

    assert (weights > 0).all()
    np.testing.assert_allclose(weights.sum(axis=0), 1, atol=1e-5)
    loss.backward()
    assert memory.query.weight.grad.any()
    assert memory.prototypes.grad is None


def test_the_recursion_on_features_gives_chebyshevs_polynomials():
    torch.manual_seed(0)
    graphs, features = torch.rand(2, 4, 4), torch.randn(4, 3, 2)
    polynomials = [torch.eye(4), *graphs, *(2 * graphs @ graphs - torch.eye(4))]
    expected = torch.cat([torch.einsum("mn,nbc->mbc", matrix, features) for matrix in polynomials], dim=-1)

    torch.testing.assert_close(chebyshev_terms(features, graphs), expected)


@pytest.mark.parametrize(
    ("step", "measured", "forced"), [(0, True, True), (0, False, False), (10**7, True, False)]
)
def test_megacrn_is_fed_measured_truth_only_early_in_training(step, measured, forced):
    network, forecasts = build("megacrn:curriculum=2000", SHAPE).train(), []
    context = make_step_context(
        (INPUTS, torch.full((2, 6, 4, 3), 5.0 if measured else np.nan)), True, torch.device("cpu"), 0, step
    )
    network.loss(replace(context, criterion=lambda forecast: forecasts.append(forecast) or 0))

    assert torch.equal(forecasts[0][:, 0], network(INPUTS)[:, 0])
    assert torch.equal(forecasts[0], network(INPUTS)) != forced
    assert forcing_probability(15_000, 2000) == pytest.approx(2000 / (2000 + math.exp(7.5)))
