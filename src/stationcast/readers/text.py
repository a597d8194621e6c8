"""Bytes as text, by the WHATWG rule: UTF-8, or UTF-16 after its byte-order mark. Bad bytes become U+FFFD."""

import io
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import webencodings

from stationcast.readers.source import Source

_BLOCK_BYTES = 2**20


def decode(blocks: Iterable[bytes]) -> Iterator[str]:
    return webencodings.iter_decode(blocks, "utf-8")[0]


def head_text(source: Source) -> str:
    """The start of the file, with every line end as a newline."""
    return io.StringIO("".join(decode([source.head])), newline=None).read()


def text_blocks(path: Path) -> Generator[str, None, None]:
    with path.open("rb") as file:
        yield from decode(iter(lambda: file.read(_BLOCK_BYTES), b""))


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
