"""The mechanisms of DLinear, PatchTST, xPatch, iTransformer, TQNet and DUET."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from stationcast.errors import StationcastError
from stationcast.models.neural.backbones.xpatch import exponential_trend
from stationcast.models.neural.layers.series import per_station
from stationcast.models.neural.training.step import make_step_context
from stationcast.models.spec import Spec
from tests.models.neural.building import build, count_parameters, influence
from tests.synthetic import make_inputs, make_shape

SHAPE = make_shape(stations=3, variables=4)
INPUTS = make_inputs(SHAPE)


@pytest.mark.parametrize(
    ("name", "count"),
    [("dlinear", 7_056), ("patchtst", 455_112), ("itransformer", 2_139_976), ("tqnet", 596_840)],
)
def test_the_paper_size_has_the_published_number_of_parameters(name, count):
    assert count_parameters(f"{name}:size=paper", make_shape(horizon=72, variables=4)) == count


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("dlinear:window=0", "window"),
        ("patchtst:heads=5", "multiple of heads"),
        ("patchtst:patch=4", "patch_stride"),
        ("xpatch:smoothing=1", "smoothing"),
        ("tqnet:cycle=0", "cycle"),
        ("duet:active_experts=4", "active_experts"),
    ],
)
def test_unusable_options_are_refused(text, rule):
    with pytest.raises(StationcastError, match=rule):
        Spec.parse(text)


@pytest.mark.parametrize("name", ["patchtst", "xpatch", "itransformer", "tqnet"])
def test_instance_normalisation_makes_the_forecast_follow_a_change_of_units(name):
    network = build(name, SHAPE)
    converted = network(replace(INPUTS, history=3 * INPUTS.history + 10))

    torch.testing.assert_close(converted, 3 * network(INPUTS) + 10, atol=1e-3, rtol=0)


def test_dlinear_is_affine_and_starts_as_the_window_mean():
    network, other = build("dlinear:window=1", SHAPE), make_inputs(SHAPE, seed=1)
    torch.testing.assert_close(network(INPUTS)[:, 5], INPUTS.history.mean(dim=1))

    network = build("dlinear", SHAPE)
    for weight in network.parameters():
        weight.data.normal_(std=0.1)
    mixed = network(replace(INPUTS, history=0.3 * INPUTS.history + 0.7 * other.history))
    torch.testing.assert_close(mixed, 0.3 * network(INPUTS) + 0.7 * network(other))


def test_dlinear_sends_a_constant_through_the_trend_map_alone():
    network = build("dlinear", SHAPE)
    network.maps.remainder.weight.data.normal_(std=0.1)

    forecast = network(replace(INPUTS, history=torch.ones_like(INPUTS.history)))
    torch.testing.assert_close(forecast, torch.ones_like(forecast))


@pytest.mark.parametrize("name", ["dlinear", "patchtst"])
def test_a_series_is_joined_to_its_own_guidance_from_the_nearest_cell(name):
    shape = make_shape(stations=3, cells=2)
    network, inputs = build(name, shape), make_inputs(shape)
    history, guidance = (influence(network, inputs, (0, 3, 1, 2), part) for part in ("history", "guidance"))

    assert history[0, :, 1, 2].sum() == history.sum() == shape.history
    assert guidance[0, :, 1, 0, 2].sum() == guidance.sum() == shape.horizon


@pytest.mark.parametrize(("hour", "altered"), [(0, [0]), (20, [1, 2]), (47, [4, 5])])
def test_patchtst_puts_an_hour_in_at_most_two_patches(hour, altered):
    network, series = build("patchtst", SHAPE), torch.zeros(2, 48)
    series[1, hour] = 1
    before, after = network.embed(series)

    assert (before != after).any(dim=1).nonzero().flatten().tolist() == altered
    assert len(before.unique(dim=0)) == 6  # equal patches are told apart by position


def test_xpatch_smooths_exponentially():
    impulse = torch.eye(12)[5]
    np.testing.assert_allclose(
        exponential_trend(impulse, 0.3), [0] * 5 + [0.3 * 0.7**k for k in range(7)], 1e-5
    )

    series = INPUTS.history[0, :, 0, 0]
    expected = pd.Series(series.numpy()).ewm(alpha=0.3, adjust=False).mean()
    np.testing.assert_allclose(exponential_trend(series, 0.3), expected, atol=1e-6)


def test_xpatch_mixes_patches_only_in_the_pointwise_convolution():
    stream, seen = build("xpatch", SHAPE).remainder, []
    stream.pointwise.register_forward_hook(lambda _, before, after: seen.extend([before[0], after]))
    series = torch.zeros(2, 48)
    series[1, 0] = 1
    stream(series)
    before, after = ((state[0] - state[1]).abs().amax(dim=1) > 1e-6 for state in seen)

    assert before.tolist() == [True] + [False] * 5
    assert after.all()


def test_itransformer_mixes_variables_without_knowing_their_order():
    network, order = build("itransformer", SHAPE), [2, 0, 3, 1]

    permuted = network(replace(INPUTS, history=INPUTS.history[..., order]))
    torch.testing.assert_close(permuted, network(INPUTS)[..., order])
    assert influence(network, INPUTS, (0, 0, 1, 0))[0, :, 1].all()


def test_itransformer_has_a_token_for_each_calendar_feature():
    network = build("itransformer", SHAPE)
    shifted = [replace(INPUTS, calendar=INPUTS.calendar + step) for step in torch.eye(5, dtype=torch.int64)]

    read = [part for part in range(5) if not torch.equal(network(shifted[part]), network(INPUTS))]
    assert read == [0, 1, 2, 3]


def test_tqnet_queries_repeat_daily():
    network = build("tqnet", SHAPE)
    network.queries.data.normal_()
    now, next_day, next_hour = (network(replace(INPUTS, hours=INPUTS.hours + later)) for later in (0, 24, 1))

    assert torch.equal(next_day, now)
    assert (next_hour - now).abs().max() > 1e-3


@pytest.mark.parametrize("active", [1, 2])
def test_duet_runs_only_the_chosen_experts(active):
    network, rows = build(f"duet:active_experts={active}", SHAPE), []
    for expert in network.experts:
        expert.register_forward_hook(lambda _, given, __: rows.append(len(given[0])))
    network(INPUTS)
    gates, _ = network.router(per_station(INPUTS.history).flatten(0, 1))

    assert ((gates > 0).sum(dim=1) == active).all()
    assert rows == (gates > 0).sum(dim=0).tolist()
    assert max(rows) < len(gates)


def test_duet_links_a_variable_to_its_shifted_copy_and_reads_no_other():
    network, history = build("duet", SHAPE), INPUTS.history.clone()
    history[..., 2] = history[..., 0].roll(7, dims=1)
    probability = network.links.probability(per_station(history))

    np.testing.assert_allclose(probability[:, 0].detach(), [[0.99, 0, 0.99, 0]] * 6, atol=1e-4)
    read = influence(network, replace(INPUTS, history=history), (0, 0, 0, 0))[0, :, 0]
    assert read.any(dim=0).tolist() == [True, False, True, False]


def test_duet_draws_links_as_often_as_their_probability():
    links, series = build("duet", SHAPE).links.train(), per_station(INPUTS.history)[:1]
    drawn = links(series.expand(2000, -1, -1))[:, 0] == 0

    torch.testing.assert_close(drawn.float().mean(dim=0), links.probability(series)[0], atol=0.04, rtol=0)


def test_duet_penalises_a_router_that_uses_one_expert():
    router, series = build("duet", SHAPE).router, torch.randn(400, 48)
    router.score[2].weight.data[0] = 10

    # Importance and load are each (1, 0, 0, 0), whose squared coefficient of variation is 4.
    assert router(series)[1].item() == pytest.approx(8, abs=1e-3)


def test_duet_trains_its_router_and_its_metric_through_the_hard_choices():
    network = build("duet", SHAPE).train()
    network.loss(make_step_context((INPUTS, torch.randn(2, 24, 3, 4)), True, torch.device("cpu"))).backward()

    for weight in (*network.router.parameters(), network.links.metric):
        assert 0 < weight.grad.norm() < torch.inf
