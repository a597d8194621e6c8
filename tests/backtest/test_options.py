from datetime import timedelta

import numpy as np
import pytest

from stationcast._util.arguments import parse_levels, parse_seconds
from stationcast.backtest.options import choose_stations
from stationcast.backtest.protocols import find_protocol
from stationcast.errors import StationcastError
from stationcast.variables import parse_quantile_name, quantile_name

IDS = ("1", "2", "3", "10384", "a", "b", "c", "d", "e", "f")


@pytest.mark.parametrize("given", [600, "600", "10m", " 10 MIN", "600s", timedelta(minutes=10)])
def test_a_time_budget(given):
    assert parse_seconds(given) == 600


@pytest.mark.parametrize("given", [0, "-1", "nan", "inf", "10 days", ""])
def test_what_is_no_time_budget(given):
    with pytest.raises(StationcastError, match="--time-budget"):
        parse_seconds(given)


@pytest.mark.parametrize(
    "given", ["0.9, 0.1", "10,90", ["10%", "90%"], (0.1, 0.9, 0.1), np.array([0.9, 0.1])]
)
def test_levels(given):
    assert parse_levels(given) == (0.1, 0.9)


@pytest.mark.parametrize("level", [0.001, 0.05, 0.1, 0.29, 0.975])
def test_a_quantiles_name_gives_its_level_back(level):
    assert parse_quantile_name(quantile_name("wind_speed", level)) == ("wind_speed", level)


@pytest.mark.parametrize("given", [3, 0.3, "0.3", "30%"])
def test_a_count_or_share_holds_out_the_same_stations(given):
    chosen = choose_stations(given, IDS, np.arange(10))
    assert len(chosen) == 3
    np.testing.assert_array_equal(chosen, choose_stations(3, IDS, np.arange(10)))


@pytest.mark.parametrize(
    ("given", "positions"), [("3,", [2]), ("10384", [3]), (["3"], [2]), ("B, 1", [0, 5])]
)
def test_stations_are_held_out_by_id(given, positions):
    assert choose_stations(given, IDS, np.arange(10)).tolist() == positions


def test_a_number_that_could_be_a_count_or_an_id_is_refused():
    with pytest.raises(StationcastError, match="could be a count"):
        choose_stations("3", IDS, np.arange(10))


def test_m2weather_trains_large_networks_more_briefly():
    small, large = (find_protocol("m2weather").network_defaults(stations) for stations in (176, 983))
    assert (small["patience"], small["stride"], large["patience"], large["stride"]) == (10, 1, 5, 6)
