"""Networks built as users name them, and what their forecasts depend on."""

from dataclasses import replace

import torch

from stationcast.models.registry import model_class
from stationcast.models.spec import Spec


def build(text, shape):
    """In the paper's form, not anchored, and in evaluation mode."""
    spec = Spec.parse(text, {"anchor": False})
    torch.manual_seed(0)
    return model_class(spec.name).network_class(shape, spec.options).eval()


def count_parameters(text, shape):
    with torch.device("meta"):
        return sum(weight.numel() for weight in build(text, shape).parameters())


def influence(network, inputs, output, name="history"):
    """Which elements of one input the forecast at index `output` depends on."""
    values = getattr(inputs, name).clone().requires_grad_()
    return torch.autograd.grad(network(replace(inputs, **{name: values}))[output].sum(), values)[0] != 0
