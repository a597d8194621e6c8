"""Assessment, tiers and identity."""

import numpy as np
import pandas as pd
import pytest

from stationcast.quality.oscar import match_oscar
from stationcast.workflows.prepare import prepare
from tests.quality.weather import sites, table, weather


@pytest.fixture(scope="module")
def patchy():
    fields = weather(3, 400)
    fields["wind_speed"][1, 100:200] = fields["wind_speed"][1, 300:302] = np.nan
    fields["air_temperature"][1, 50] = 77
    for values in fields.values():
        values[2, 100:] = np.nan
    return table(fields)


def test_the_assessment_counts_what_was_there_before_filling(patchy):
    dataset = prepare(patchy, stations=sites(3))
    expected = {
        "coverage_minimum": [1, 298 / 400, 0.25],
        "coverage_mean": [1, 1497 / 1600, 0.25],
        "monthly_coverage_q10": [1, 1497 / 1600, 0.25],
        "gap_count": [0, 3, 0],
        "gap_hours_q50": [0, 2, 0],
        "longest_outage_hours": [0, 0, 300],
        "pass_rate": [1, 1497 / 1498, 1],
        "alignment_rate": [1, 1, 1],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(dataset[name], values, err_msg=name)
    assert dataset["tier"].to_numpy().tolist() == ["core", "regional", "extension"]


@pytest.mark.parametrize(("tier", "kept"), [("core", 1), ("Regional", 2), ("extension", 3)])
def test_a_tier_keeps_the_better_ones_too(patchy, tier, kept):
    assert prepare(patchy, tier=tier)["station"].to_numpy().tolist() == ["S0", "S1", "S2"][:kept]


REGISTER = pd.DataFrame(
    {
        "station": ["0-20000-0-01234", "0-276-0-77"],
        "wmo_id": ["01234", None],
        "name": ["SÃO JOÃO", "HILLTOP"],
        "latitude": [50.0, 52.0],
        "longitude": [8.0, 8.0],
        "elevation": [100.0, 900.0],
        "oscar_status": ["Operational", "Closed"],
        "gbon": [True, False],
        "rbon": [False, False],
        "gsn": [True, False],
    }
)


@pytest.mark.parametrize(
    ("station", "match", "entry"),
    [
        ({"wmo_id": "01234", "latitude": 50.1}, "confirmed", 0),
        ({"station": "0-276-0-77", "latitude": np.nan}, "confirmed", 1),
        ({"station": "012340-99999"}, "confirmed", 0),
        ({"name": "Sao Joao airport", "latitude": 50.03}, "confirmed", 0),
        ({"name": "Sao Joao airport", "elevation": 700}, "candidate", 0),
        ({"latitude": 50.04}, "candidate", 0),
        ({"station": "1234", "latitude": np.nan}, "candidate", 0),
        ({"wmo_id": "01234", "latitude": 40}, "conflict", 0),
        ({"station": "01234", "latitude": 40}, "none", None),
        ({"latitude": 50.05}, "none", None),
    ],
)
def test_only_a_confirmed_match_passes_on_status_and_membership(station, match, entry):
    ours = pd.DataFrame([{"station": "X", "latitude": 50.0, "longitude": 8.0, "elevation": 110.0} | station])
    found = match_oscar(ours, REGISTER).iloc[0]
    assert (found["oscar_match"], found["oscar_id"]) == (
        match,
        "" if entry is None else REGISTER["station"][entry],
    )
    for name, unknown in {"oscar_status": "", "gbon": False, "rbon": False, "gsn": False}.items():
        assert found[name] == (REGISTER[name][entry] if match == "confirmed" else unknown)
