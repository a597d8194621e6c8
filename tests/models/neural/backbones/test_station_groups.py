"""Groups of stations, and the two networks that are built on them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from stationcast.models.neural.backbones.corrformer import split_trend
from stationcast.models.neural.layers import correlation
from stationcast.models.neural.layers.groups import Groups, station_points, station_tree
from tests.models.neural.building import build, count_parameters, influence
from tests.synthetic import make_inputs, make_shape

CPU = torch.device("cpu")


def noise(*size, seed=0):
    return torch.randn(size, generator=torch.Generator().manual_seed(seed))


@given(st.integers(1, 200), st.data(), st.booleans())
def test_groups_are_a_balanced_partition(stations, data, located):
    count = data.draw(st.integers(1, stations))
    groups = Groups.of(station_points(noise(stations, 2) * located), count, CPU)
    values, sizes = noise(2, stations, 3), groups.real.sum(dim=1)

    assert len(sizes) == count
    assert sizes.max() - sizes.min() <= 1
    assert sorted(groups.members[groups.real].tolist()) == list(range(stations))
    assert torch.equal(groups.scatter(groups.gather(values)), values)
    means = groups.spread(groups.mean(groups.gather(values)))
    for members, real in zip(groups.members, groups.real, strict=True):
        torch.testing.assert_close(means[:, members[0]], values[:, members[real]].mean(dim=1))


def test_neighbours_across_the_date_line_share_a_group():
    degrees = torch.tensor([[0, 179.5], [0, 150], [1, -179.5], [1, 151]])
    groups = Groups.of(station_points(degrees), 2, CPU)
    assert sorted(sorted(members) for members in groups.members.tolist()) == [[0, 2], [1, 3]]


@pytest.mark.parametrize(("stations", "counts"), [(1, [1]), (176, [11, 1]), (983, [62, 4, 1])])
def test_the_tree_stays_narrow_for_any_station_count(stations, counts):
    tree = station_tree(noise(stations, 2), 16, CPU)
    assert [len(level.members) for level in tree] == counts
    assert max(level.members.shape[1] for level in tree) <= 16


@pytest.mark.parametrize("name", ["s2transformer:group_size=3", "corrformer:branches=3"])
def test_the_order_of_the_stations_does_not_matter(name):
    shape = make_shape(stations=11, history=12, horizon=5)
    network, inputs, order = build(name, shape), make_inputs(shape), torch.randperm(11)
    torch.testing.assert_close(network(inputs.select_stations(order)), network(inputs)[:, :, order])


def test_s2transformer_joins_groups_only_through_the_attention_across_them():
    shape = make_shape(stations=11, variables=1)
    network, inputs = build("s2transformer:layers=1:group_size=4", shape), make_inputs(shape)

    def reached():
        rows = [influence(network, inputs, np.s_[0, :, station])[0, 0, :, 0] for station in range(11)]
        return torch.stack(rows)

    assert reached().all()
    network.blocks[0].across = nn.Identity()
    group = Groups.of(station_points(inputs.degrees), 3, CPU).spread(torch.arange(3)[None])
    assert torch.equal(reached(), group == group.T)


def test_s2transformer_ignores_the_padding_of_a_group():
    block = build("s2transformer", make_shape()).blocks[0]
    groups = Groups.of(station_points(noise(7, 2)), 3, CPU)
    other = replace(groups, members=torch.where(groups.real, groups.members, groups.members[-1, -1]))
    tokens = noise(2, 7, block.from_station.in_features)
    assert not torch.equal(groups.members, other.members)
    torch.testing.assert_close(block(tokens, other), block(tokens, groups))


def test_s2transformer_goes_from_fine_groups_to_coarse():
    shape = make_shape(stations=176, history=2, horizon=1, variables=1)
    network, counts = build("s2transformer:size=paper:width=8", shape), []
    for block in network.blocks:
        block.register_forward_pre_hook(lambda _, given: counts.append(len(given[1].members)))
    network(make_inputs(shape))
    assert counts == [16, 4]


@given(st.integers(5, 40), st.data())
def test_cross_correlation_recovers_a_planted_delay(length, data):
    delay = data.draw(st.integers(-(length // 2), (length - 1) // 2))
    pivot = noise(3, length)
    delayed = pivot.roll(delay, dims=-1)
    lag, _ = correlation.delays(delayed, pivot)
    assert lag == delay
    assert torch.equal(correlation.advance(delayed, lag), pivot)


@pytest.mark.parametrize("length", [1, 9, 24])
def test_auto_correlation_is_a_softmax_mix_of_rolled_values(length):
    query, key, value = noise(3, 2, length)
    scores = torch.stack([(query.roll(-lag, -1) * key).sum() / 2 for lag in range(length)])
    best = scores.topk({1: 1, 9: 2, 24: 3}[length])
    weights = zip(best.values.softmax(0), best.indices.tolist(), strict=True)
    expected = sum(weight * value.roll(-lag, -1) for weight, lag in weights)
    torch.testing.assert_close(correlation.auto_correlation(query, key, value), expected)


def test_values_pass_only_from_leading_stations_to_trailing_ones_and_never_from_padding():
    torch.manual_seed(0)
    layer, pivot = correlation.CrossCorrelation(2 * 24), noise(1, 1, 1, 2, 24)
    lags, real = torch.tensor([2, -3, 0, 5, -6]), torch.tensor([[True, True, True, True, False]])
    key = torch.stack([pivot.roll(lag, -1) for lag in lags.tolist()], dim=2)
    value = noise(*key.shape, seed=1).requires_grad_()
    mixed = layer.within(pivot, key, value, real)
    for member in range(4):
        (gradient,) = torch.autograd.grad(mixed[0, 0, member].sum(), value, retain_graph=True)
        assert torch.equal(gradient[0, 0].flatten(1).any(dim=1), (lags <= lags[member]) & real[0])


def test_alignment_and_sorting_are_undone():
    layer, (pivot, *_), key = (
        correlation.CrossCorrelation(1),
        noise(1, 1, 1, 2, 1, 9),
        noise(1, 1, 4, 2, 1, 9),
    )
    layer.fusion, value = nn.Identity(), noise(*key.shape, seed=1)
    strength = correlation.delays(key, pivot[:, :, None])[1]
    mixed = layer.within(pivot, key, value, torch.ones(1, 4, dtype=torch.bool))
    torch.testing.assert_close(mixed, value * strength.sigmoid()[..., None, None])


def test_corrformer_joins_groups_through_the_upper_levels():
    shape = make_shape(stations=7, history=12, horizon=5)
    network, inputs = build("corrformer:branches=2", shape), make_inputs(shape)
    assert influence(network, inputs, np.s_[0, :, 0])[0].any(dim=(0, 2)).sum() > 2


def test_corrformer_sheds_a_25_hour_average():
    state = noise(40, 2, 3, 1)
    seasonal, trend = split_trend(state)
    torch.testing.assert_close(trend[20], state[8:33].mean(dim=0))
    torch.testing.assert_close(seasonal + trend, state)


@pytest.mark.parametrize(("options", "blocks"), [("", 142e6), (":head_width=8", 9e6)])
def test_corrformer_has_the_published_weights_whatever_the_station_count(options, blocks):
    shapes = (make_shape(stations, 48, 72, 4) for stations in (176, 983))
    (count,) = {count_parameters(f"corrformer:size=paper{options}", shape) for shape in shapes}
    assert blocks < count < blocks + 3e6
