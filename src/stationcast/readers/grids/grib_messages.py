"""Cuts a GRIB file into messages of one field each, for ecCodes to decode.

ecCodes can do this itself, but it aborts the process on a wrong section length, and it parses all the
hundreds of fields aloft before we can pass them over.
"""

import os
from collections.abc import Callable, Iterator
from typing import BinaryIO

_END = b"7777"
_MAY_FOLLOW = {0: (1,), 1: (2, 3), 2: (3,), 3: (4,), 4: (5,), 5: (6,), 6: (7,), 7: (2, 3, 4)}
_SHORTEST_SECTION = {1: 21, 2: 5, 3: 14, 4: 11, 5: 11, 6: 6, 7: 5}
_EARLIER_BITMAP = 254
_LARGE_MESSAGE = 0x800000

# Whether a GRIB 2 field is worth decoding, from its product definition section.
Wanted = Callable[[bytes], bool]


def single_fields(file: BinaryIO, wanted: Wanted) -> Iterator[bytes]:
    """Raises EOFError for a truncated file, and ValueError for a malformed one."""
    size = file.seek(0, os.SEEK_END)

    def read(start: int, length: int) -> bytes:
        if start + length > size:
            raise EOFError
        file.seek(start)
        return file.read(length)

    end = 0
    while (start := _next_message(file, end)) is not None:
        header = read(start, 16)
        if header[7] not in (1, 2):
            raise ValueError(f"the message at byte {start} is of no known edition")
        end = start + (int.from_bytes(header[8:]) if header[7] == 2 else _length_1(read, start))
        if end < start + 20 or read(end - 4, 4) != _END:
            raise ValueError(f"the message at byte {start} does not end where it says")
        if header[7] == 1:
            yield read(start, end - start)
        else:
            yield from _fields_2(read, start, end, wanted)


def _next_message(file: BinaryIO, position: int) -> int | None:
    """Padding and bulletin headings may lie between messages."""
    while True:
        file.seek(position)
        block = file.read(4096)
        if b"GRIB" in block:
            return position + block.index(b"GRIB")
        if len(block) < 4096:
            return None
        position += len(block) - 3


def _length_1(read: Callable[[int, int], bytes], start: int) -> int:
    length = int.from_bytes(read(start + 4, 3))
    if length < _LARGE_MESSAGE:
        return length
    # Past 8 MB, ECMWF counts in units of 120 bytes and gives the excess as the length of the data section.
    flags, position = read(start + 15, 1)[0], start + 8
    for _ in range(1 + (flags >> 6).bit_count()):
        position += int.from_bytes(read(position, 3))
    excess = int.from_bytes(read(position, 3))
    return (length - _LARGE_MESSAGE) * 120 - excess + 4 if excess < 120 else length


def _fields_2(read: Callable[[int, int], bytes], start: int, end: int, wanted: Wanted) -> Iterator[bytes]:
    """A message may repeat its later sections for further fields, as NCEP's wind components do."""
    sections: dict[int, tuple[int, int]] = {}
    bitmap = None
    position, previous = start + 16, 0
    while position < end - 4:
        opening = read(position, 6)
        length, number = int.from_bytes(opening[:4]), opening[4]
        if (
            number not in _MAY_FOLLOW[previous]
            or not _SHORTEST_SECTION[number] <= length <= end - 4 - position
        ):
            raise ValueError(f"the section at byte {position} is malformed")
        sections[number] = position, length
        if number == 6 and opening[5] == 0:
            bitmap = sections[6]
        elif number == 6 and opening[5] == _EARLIER_BITMAP and bitmap:
            sections[6] = bitmap
        elif number == 7 and wanted(read(*sections[4])):
            parts = [read(*sections[each]) for each in sorted(sections)]
            yield b"".join([read(start, 8), (20 + sum(map(len, parts))).to_bytes(8), *parts, _END])
        position, previous = position + length, number
    if previous != 7:
        raise ValueError(f"the message at byte {start} has no data")
