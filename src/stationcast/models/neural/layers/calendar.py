"""The calendar as numbers."""

import torch
from torch import Tensor

from stationcast.models.neural.training.devices import send


def calendar_features(calendar: Tensor) -> Tensor:
    """`[..., 4]`: the hour, the weekday and the days of the month and year, each from −0.5 to 0.5."""
    return calendar[..., :4] / send(torch.tensor([23, 6, 30, 365]), calendar.device) - 0.5
