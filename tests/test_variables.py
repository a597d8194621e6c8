import json
from dataclasses import replace
from math import inf

import pytest

from stationcast.variables import VARIABLES, Variable

OWN = Variable("snow_depth", "cm", "length", (-inf, inf), "surface_snow_thickness", "cm")


@pytest.mark.parametrize("variable", [*VARIABLES.values(), OWN], ids=lambda variable: variable.name)
def test_a_record_comes_back_from_strict_json(variable):
    assert Variable.from_json(json.loads(json.dumps(variable.to_json(), allow_nan=False))) == variable


def test_a_record_of_another_release_keeps_what_it_states():
    known = replace(VARIABLES["air_temperature"], limits=(-5.0, 5.0))
    for variable in (known, OWN):
        stored = variable.to_json() | {"added_later": 1}
        del stored["stuck_hours"]
        assert Variable.from_json(stored) == variable
    stored = known.to_json()
    stored["jumps"]["added_later"] = 1
    assert Variable.from_json(stored) == known
