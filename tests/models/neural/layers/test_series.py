"""The layers that the series networks share, against NumPy, SciPy and PyTorch's own."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d
from torch import nn

from stationcast.models.neural.layers import series as layers
from stationcast.models.neural.layers.attention import FEW_TOKENS, EncoderLayer, sinusoidal_positions

quickly = settings(max_examples=30, deadline=None, derandomize=True)


def noise(*size):
    return torch.randn(size, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("split", "join", "where"),
    [
        (layers.per_series, layers.from_series, (1 * 20 + 2 * 5 + 3,)),
        (layers.per_station, layers.from_stations, (1 * 4 + 2, 3)),
        (layers.per_variable, layers.from_variables, (1 * 5 + 3, 2)),
    ],
)
def test_reshaping_keeps_each_series_whole_and_is_undone(split, join, where):
    values = noise(2, 7, 4, 5)

    assert torch.equal(split(values)[where], values[1, :, 2, 3])
    assert torch.equal(join(split(values)[..., :3], values), values[:, :3])


@quickly
@given(steps=st.integers(1, 60), half_window=st.integers(0, 15))
def test_the_trend_is_a_moving_average_with_repeated_edges(steps, half_window):
    series, window = noise(3, steps), 2 * half_window + 1
    trend = torch.from_numpy(uniform_filter1d(series.numpy(), window, mode="nearest"))
    maps = layers.DecomposedLinear(steps, 5, window)

    torch.testing.assert_close(maps(series), maps.remainder(series - trend) + maps.trend(trend))


@quickly
@given(steps=st.integers(1, 60), stride=st.integers(1, 8), overlap=st.integers(0, 12))
def test_patches_cover_every_step_and_repeat_the_last(steps, stride, overlap):
    length = stride + overlap
    cut = layers.patches(torch.arange(steps), length, stride)

    starts = stride * np.arange(layers.patch_count(steps, length, stride))
    np.testing.assert_array_equal(cut, np.minimum(starts[:, None] + np.arange(length), steps - 1))
    assert set(cut.flatten().tolist()) == set(range(steps))


def test_revin_standardises_each_series_and_is_reversible():
    norm, series = layers.InstanceNorm(30, anchored=False, variables=2), 5 + 3 * noise(4, 2, 30)
    norm.gain.data, norm.shift.data = torch.tensor([[2.0], [0.5]]), torch.tensor([[1.0], [-1.0]])
    normalised, moments = norm(series)

    torch.testing.assert_close(normalised.mean(dim=-1), norm.shift.T.expand(4, 2))
    torch.testing.assert_close(normalised.std(dim=-1, correction=0), norm.gain.T.expand(4, 2))
    torch.testing.assert_close(norm.restore(normalised, moments), series)


def test_an_anchored_departure_dies_away_with_the_lead():
    norm = layers.InstanceNorm(72, anchored=True)
    forecast = norm.restore(torch.zeros(1, 72), norm(torch.ones(1, 48))[1])[0]

    assert (forecast.diff() < 0).all()
    assert 0 < forecast[-1] < forecast[0] < 1


def test_batch_norm_is_pytorchs_on_the_last_axis_and_survives_a_lone_row():
    ours, theirs, state = layers.BatchNorm(3), nn.BatchNorm1d(3), 2 + noise(4, 5, 3)

    torch.testing.assert_close(ours(state), theirs(state.mT).mT)
    torch.testing.assert_close(ours(state[:1, 0]), theirs.eval()(state[:1, 0]))


@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize("count", [5, FEW_TOKENS + 1])
def test_the_encoder_layer_matches_pytorchs(pre_norm, count):
    ours = EncoderLayer(12, 3, 20, pre_norm=pre_norm)
    theirs = nn.TransformerEncoderLayer(12, 3, 20, 0.0, "gelu", batch_first=True, norm_first=pre_norm)
    projections = (ours.attention.query, ours.attention.key, ours.attention.value)
    theirs.self_attn.in_proj_weight.data = torch.cat([layer.weight for layer in projections])
    theirs.self_attn.in_proj_bias.data = torch.cat([layer.bias for layer in projections])
    theirs.self_attn.out_proj = ours.attention.output
    theirs.linear1, _, theirs.linear2 = ours.feed_forward
    tokens, allowed = noise(2, count, 12), torch.ones(count, count, dtype=torch.bool).tril()

    torch.testing.assert_close(ours(tokens), theirs(tokens))
    torch.testing.assert_close(ours(tokens, first=2), theirs(tokens)[:, :2])
    torch.testing.assert_close(ours(tokens, allowed), theirs(tokens, ~allowed))
    torch.testing.assert_close(ours(tokens, causal=True), theirs(tokens, ~allowed))


def test_positions_follow_the_published_formula_at_an_odd_width():
    angle = 7 / 10_000 ** (np.array([0, 0, 2, 2, 4]) / 5)
    expected = np.where(np.arange(5) % 2, np.cos(angle), np.sin(angle))

    np.testing.assert_allclose(sinusoidal_positions(8, 5)[7], expected, atol=1e-6)
