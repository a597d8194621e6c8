import pytest

from stationcast.readers.source import HEAD_BYTES
from stationcast.readers.text import text_blocks
from tests.readers.tables import reports, write

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("plain_rows", [0, 10_000])
def test_ids_keep_their_letters_wherever_the_first_accent_is(tmp_path, encoding, plain_rows):
    ids = [*(f"S{number}" for number in range(plain_rows)), "Zürich", "Zörich", "São Brás", "Cœur"]
    text = "time,station,air_temperature\n" + "".join(f"2024-03-13T14:00Z,{name},1.5\n" for name in ids)
    assert reports(tmp_path, text.encode(encoding))["station"].tolist() == ids


@pytest.mark.parametrize("encoding", ENCODINGS[:3])
@pytest.mark.parametrize("before", range(5))
def test_a_character_across_two_blocks_stays_whole(tmp_path, encoding, before):
    for length in (HEAD_BYTES, HEAD_BYTES // 2):
        text = "a" * (length - before) + "𠮷田℃" * 30 + ",1\n" * HEAD_BYTES + "é"
        assert "".join(text_blocks(write(tmp_path, text.encode(encoding)))) == text
