import math
from dataclasses import replace

import pytest
import torch

from stationcast.errors import StationcastError
from stationcast.models.neural.layers.channel_first import GatedEncoder
from stationcast.models.neural.tf_stnet import CellAttention, Dropout, TfStNet, TfStNetOptions
from tests.models.neural.building import build, count_parameters, influence
from tests.models.neural.plain_tf_stnet import copy_weights, rearranged
from tests.synthetic import make_inputs, make_shape

SHAPE = make_shape(stations=4, history=10, horizon=8, variables=3, cells=3)


def scrambled(shape, **options):
    """No weight is left at a value, such as zero, that would hide a mistake."""
    torch.manual_seed(0)
    network = TfStNet(shape, TfStNetOptions(width=8, **options)).eval()
    with torch.no_grad():
        for weight in network.parameters():
            weight += 0.2 * torch.randn_like(weight)
    return network


def in_double(inputs):
    names = ("history", "guidance", "past_covariates", "future_covariates", "coordinates")
    return replace(inputs, **{name: getattr(inputs, name).double() for name in names})


def gradients(network):
    return {
        name: torch.zeros_like(weight) if weight.grad is None else weight.grad
        for name, weight in network.named_parameters()
    }


@pytest.mark.parametrize("anchor", [False, True])
@pytest.mark.parametrize(("history", "horizon", "cells"), [(24, 12, 3), (10, 7, 1), (3, 2, 2), (1, 1, 2)])
def test_outputs_and_gradients_agree_with_the_plain_version(anchor, history, horizon, cells):
    shape = make_shape(5, history, horizon, 3, cells, 2 * anchor, 4 * anchor)
    ours = scrambled(shape, anchor=anchor).double()
    plain, inputs = copy_weights(ours), in_double(make_inputs(shape))
    inputs = replace(inputs, mask=inputs.history > -1)
    forecast, expected = ours(inputs), plain(inputs)
    torch.testing.assert_close(forecast, expected)

    direction = torch.randn_like(expected)
    forecast.backward(direction)
    expected.backward(direction)
    torch.testing.assert_close(rearranged(gradients(ours)), gradients(plain))
    assert plain.nwp_encoder.lift.weight.grad.abs().max() > 1e-3


def test_an_encoder_sees_only_its_own_past_as_far_as_the_dilations_reach():
    series = torch.randn(2, 20, 3, requires_grad=True)
    GatedEncoder(2, 8, layers=3)(series)[:, 12, 1].sum().backward()
    expected = torch.zeros(20, 3, dtype=torch.bool)
    expected[12 - 1 - 2 - 4 : 13, 1] = True
    assert torch.equal(series.grad.any(dim=0), expected)


def test_the_graph_is_directed_and_its_rows_sum_to_one():
    graph = scrambled(SHAPE).time.graph(torch.randn(6, 3))
    assert (graph > 0).all()
    torch.testing.assert_close(graph.sum(dim=1), torch.ones(6))
    assert not torch.allclose(graph, graph.T)


def test_attention_mixes_the_cells_and_nothing_else():
    state = torch.randn(8, 3, 4, 2, 5, requires_grad=True)
    CellAttention(8)(state)[:, 2, 0, 1, 3].sum().backward()
    assert state.grad.any(dim=0).nonzero().tolist() == [[2, cell, 1, 3] for cell in range(4)]


@pytest.mark.parametrize("level", [0.0, 1e-30, -2.0])
def test_gradients_are_finite_at_zero_amplitude(level):
    network, inputs = scrambled(SHAPE, anchor=False), make_inputs(SHAPE)
    guidance = torch.full_like(inputs.guidance, level).requires_grad_()
    network(replace(inputs, guidance=guidance)).sum().backward()
    assert all(slope.isfinite().all() for slope in (guidance.grad, *gradients(network).values()))


def test_the_same_weights_serve_any_stations_in_any_order():
    wider = replace(SHAPE, latitude=make_shape(9).latitude, longitude=make_shape(9).longitude)
    network, inputs, order = scrambled(SHAPE, anchor=False), make_inputs(wider), torch.randperm(9)
    build("tf-stnet:width=8", wider).load_state_dict(network.state_dict())
    torch.testing.assert_close(network(inputs.select_stations(order)), network(inputs)[:, :, order])


def test_only_the_anchored_network_starts_at_zero():
    anchored = replace(SHAPE, past_covariates=2, future_covariates=3)
    assert not TfStNet(anchored, TfStNetOptions())(make_inputs(anchored)).any()
    assert TfStNet(SHAPE, TfStNetOptions(anchor=False))(make_inputs(SHAPE)).all()


def test_the_frequency_pathway_starts_as_the_paper_says():
    pathway = build("tf-stnet", SHAPE).frequency
    assert pathway.filter.tolist() == [1] * (SHAPE.horizon // 2 + 1)
    for layer in (each for each in pathway.modules() if isinstance(each, torch.nn.Linear)):
        bound = math.sqrt(6 / (layer.in_features + layer.out_features))
        assert 0.9 * bound < layer.weight.abs().max() <= bound
        assert not layer.bias.any()


def test_without_the_time_pathway_a_station_has_only_its_own_guidance():
    network, inputs = scrambled(SHAPE, anchor=False, time_pathway=False), make_inputs(SHAPE)
    reached = influence(network, inputs, (0, 3, 1), "guidance")
    assert reached[0, :, 1].all() and reached.sum() == reached[0, :, 1].sum()
    assert torch.equal(network(replace(inputs, history=inputs.history + 1)), network(inputs))


def test_without_the_frequency_pathway_a_lead_ignores_later_guidance():
    network, inputs = scrambled(SHAPE, anchor=False, frequency_pathway=False), make_inputs(SHAPE)
    reached = influence(network, inputs, (0, 3, 1), "guidance")
    assert reached[0, :4].all() and not reached[0, 4:].any() and not reached[1].any()
    assert influence(network, inputs, (0, 3, 1))[0].all()
    assert influence(scrambled(SHAPE, anchor=False), inputs, (0, 3, 1), "guidance")[0, 4:, 1].all()


def test_one_pathway_must_stay():
    with pytest.raises(StationcastError, match="pathways"):
        TfStNetOptions(time_pathway=False, frequency_pathway=False)


@pytest.mark.parametrize("variables", [1, 4])
def test_the_paper_size_has_about_its_parameters(variables):
    shape = make_shape(145, 24, 24, variables, cells=2)
    assert count_parameters("tf-stnet:size=paper", shape) == pytest.approx(0.9e6, rel=0.1)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_drops_its_share_evenly_and_keeps_the_mean(share):
    torch.manual_seed(0)
    dropout, ones = Dropout(share), torch.ones(40_001, 3)
    dropped = dropout(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - share)])
    for start in range(4):
        assert (dropped.flatten()[start::4] == 0).float().mean() == pytest.approx(share, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)
