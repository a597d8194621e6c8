"""A damaged archive file is named in an error, or gives nothing that the whole file does not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stationcast.errors import StationcastError
from stationcast.readers.providers import find_reader
from stationcast.readers.source import ReadOptions
from tests.readers.archive_samples import SAMPLES, read, source_of

# A digit changed into another digit is beyond any reader, so the noise has none.
NOISE = st.lists(st.sampled_from([b"\x00", b"\xff", b"?", b"*", b"~", b"{"]), min_size=1, max_size=3).map(
    b"".join
)


def facts(reading):
    """Every number in a reading, with its time and variable."""
    found = set()
    for frame in (reading.reports, reading.stations):
        for row in [] if frame is None else frame.to_dict("records"):
            numbers = {name: value for name, value in row.items() if isinstance(value, float)}
            found |= {(row.get("time"), name, value) for name, value in numbers.items() if value == value}
    return found


def attempt(folder, sample, content):
    """The reading of `content`, or None if it is refused or no longer recognised."""
    source = source_of(folder, content, sample.name)
    reader = find_reader(source)
    try:
        return reader and reader(source, ReadOptions())
    except StationcastError as error:
        assert source.label in str(error)
        return None


@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_never_gives_wrong_values(tmp_path, kind):
    sample = SAMPLES[kind]
    content, start = sample.content, len(sample.header.encode(sample.encoding))
    true = facts(read(tmp_path, content, sample.name))
    if kind == "dwd geography":  # without the newest position, an earlier one stands
        true |= facts(read(tmp_path, sample.header + sample.rows[1]))

    @settings(max_examples=8)
    @given(st.integers(start, len(content) - 1), st.integers(0, len(content) - 1), NOISE)
    def check(place, anywhere, noise):
        for harmed in (content[:place], content[:place] + noise + content[place + len(noise) :]):
            reading = attempt(tmp_path, sample, harmed)
            assert reading is None or facts(reading) <= true
        attempt(tmp_path, sample, content[:anywhere])
        attempt(tmp_path, sample, content[:anywhere] + noise + content[place:])

    check()


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("dwd wind", "   2.0; 200;eor", "   2.", "line 3 has 4 fields instead of 6"),
        ("dwd wind", "2024010101", "202401011", "line 3 has '202401011' as mess_datum, not a time"),
        ("dwd wind", "2024010101", "2024023001", "line 3 .* not a time"),
        ("iem", "50.00", "5O.00", "line 2 has '5O.00' as tmpf, not a number"),
        ("iem", "50.00", "inf", "line 2 .* not a number"),
        ("iem with tabs and a zone", "America/Chicago", "Nowhere", "'Nowhere' is not known"),
        ("iem with tabs and a zone", "20.00\n", "2", "line 6 has no line end"),
        ("iem", "50.00", "5٣.00", "line 2 .* not a number"),
        ("knmi", "  100\n", "  10", "line 8 has no line end"),
        ("knmi script", "  999,2021", "# STN,YYYYMMDD,H,T\n  999,2021", "line 10 .* other columns"),
        ("knmi", "   24,", "   25,", "line 8 .* not an hour"),
        ("isd", "REMSYN004BUFR", "REMSYN004BUFR0000", "line 1 .* length it declares"),
        ("isd", "MA1102101097051", "MA110210109705", "line 1 .* quality codes"),
        ("isd lite", "   201", "   21", "line 2 .* ISD-Lite record"),
        ("isd csv", '"10100,1,09999,1"', '"10100,1,09', "line 3 cannot be split"),
        ("inmet new", "120;1;0;", "120;1;0", "line 10 has 8 fields instead of 9"),
        ("inmet new", "CODIGO (WMO):;A999\n", "", "CODIGO"),
        ("open-meteo csv", "1,2024-03-10T02", "7,2024-03-10T02", "line 7 .* listed location"),
        ("open-meteo json", "10.0,", "", "one value for each time"),
        ("oscar json", '"Silent",', '"Silent"', "not valid JSON .*line"),
    ],
)
def test_the_error_names_the_line_and_the_cause(tmp_path, kind, old, new, message):
    sample = SAMPLES[kind]
    assert old in sample.text
    with pytest.raises(StationcastError, match=f"^downloads/download: .*{message}"):
        read(tmp_path, sample.text.replace(old, new))


def test_a_whole_last_value_needs_no_line_end(tmp_path):
    sample = SAMPLES["iem with tabs and a zone"]
    assert facts(read(tmp_path, sample.text.rstrip())) == facts(read(tmp_path, sample.text))


def test_a_doubtful_last_altitude_is_left_out_of_a_list(tmp_path):
    reading = read(tmp_path, SAMPLES["synop list"].text[:-2])
    assert reading.stations["elevation"].isna().tolist() == [False, True]
    assert "last altitude" in reading.notes[0]
