"""Bytes as text: UTF-8, UTF-16 after its byte-order mark, or Windows-1252."""

import io
from collections.abc import Generator
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

from stationcast.readers.source import HEAD_BYTES, Source

_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # the last has the five bytes that Windows-1252 lacks


def text_blocks(path: Path) -> Generator[str, None, None]:
    """A block at a time, as a file may be larger than memory."""
    from bs4.dammit import UnicodeDammit

    encoding = _ENCODINGS[0]
    with path.open("rb") as file:
        while block := file.read(HEAD_BYTES):
            # No character is cut in two after a pair of ASCII bytes.
            while not block[-2:].isascii() and len(block) < 2 * HEAD_BYTES and (more := file.read(64)):
                block += more
            decoded = UnicodeDammit(block, user_encodings=[encoding, *_ENCODINGS])
            encoding = str(decoded.original_encoding)
            yield decoded.unicode_markup or ""


@lru_cache(maxsize=1)  # each format asks for it in turn
def head_text(source: Source) -> str:
    """The start of the file, with every line end as a newline."""
    return io.StringIO(next(text_blocks(source.path), ""), newline=None).read()


def open_text(source: Source) -> TextIO:
    """The whole file, with every line end as a newline."""
    return io.TextIOWrapper(as_stream(text_blocks(source.path)), encoding="utf-8")


def as_stream(blocks: Generator[str, None, None]) -> io.BufferedReader:
    """Text as a stream of UTF-8, for parsers that take a file."""
    return io.BufferedReader(_Stream(blocks))


class _Stream(io.RawIOBase):
    def __init__(self, blocks: Generator[str, None, None]) -> None:
        self._blocks, self._block = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._block.readinto(buffer)) and (text := next(self._blocks, None)) is not None:
            self._block = io.BytesIO(text.encode())
        return size

    def close(self) -> None:
        self._blocks.close()
        super().close()
