"""A small made-up network with runs of NWP, as tidy tables."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

NETWORK_START = pd.Timestamp("2024-03-01")
IDS = ["A", "B", "C", "D"]
LEADS = np.arange(0, 49, 3)
WEATHER = {
    "air_temperature": (10, 3),
    "station_pressure": (990, 3),
    "relative_humidity": (60, 6),
    "wind_speed": (7, 1.2),
}


def make_network(days, seed=0):
    """Stations, observations and NWP. The NWP has a bias per station, and errors that last some hours."""
    random = np.random.default_rng(seed)
    hours = np.arange(24 * (days + 3))
    stations = pd.DataFrame(
        {"station": IDS, "latitude": [50, 50.4, 50.1, 49.7], "longitude": [8, 8.2, 8.7, 8.3]}
    )
    observations = pd.MultiIndex.from_product(
        [hours[: 24 * days], range(len(IDS))], names=["time", "station"]
    )
    nwp = pd.MultiIndex.from_product(
        [hours[: 24 * days : 12], LEADS, range(len(IDS))],
        names=["forecast_reference_time", "lead_hours", "station"],
    )
    observations, nwp = observations.to_frame(index=False), nwp.to_frame(index=False)

    def drifting(memory, columns):
        return lfilter(
            [np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(len(hours), columns)), axis=0
        )

    for name, (level, spread) in WEATHER.items():
        modelled = level + spread * (0.7 * np.sin(2 * np.pi * hours / 24)[:, None] + drifting(0.99, 1))
        actual = modelled + spread * (np.array([0.6, -0.5, 0.4, 0.8]) + 0.3 * drifting(0.9, len(IDS)))
        observations[name] = actual[observations["time"], observations["station"]].round(2)
        valid = nwp["forecast_reference_time"] + nwp["lead_hours"]
        nwp[name] = (modelled[valid, 0] + 0.03 * spread * random.normal(size=len(nwp))).round(2)
    for table, time in ((observations, "time"), (nwp, "forecast_reference_time")):
        table[time] = NETWORK_START + pd.to_timedelta(table[time], unit="h")
        table["station"] = np.array(IDS)[table["station"]]
    return stations, observations, nwp
