import torch

from stationcast.models.neural import joint
from tests.models.neural.building import build
from tests.synthetic import make_inputs, make_shape


def test_decoding_the_stations_in_blocks_changes_no_forecast(monkeypatch):
    shape = make_shape(stations=7, cells=2, past_covariates=2, future_covariates=3)
    network, inputs = build("joint", shape), make_inputs(shape)
    for weight in network.parameters():
        weight.data.normal_(std=0.2)
    at_once = network(inputs)

    monkeypatch.setattr(joint, "DECODED_SERIES", 6)
    torch.testing.assert_close(network(inputs), at_once, atol=1e-4, rtol=1e-4)
