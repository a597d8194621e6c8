"""A short name for data and settings, under which work on them can be found again."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass

import numpy as np

from stationcast._util import memmap


def fingerprint(*parts: object) -> str:
    """Of plain values, arrays, and dataclasses of those."""
    digest = hashlib.sha256()
    for chunk in _bytes_of(parts):
        digest.update(chunk)
    return digest.hexdigest()[:20]


def _bytes_of(value: object) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield from (value[rows].tobytes() for rows in memmap.blocks(value.shape))
    elif is_dataclass(value):
        yield from _bytes_of([(part.name, getattr(value, part.name)) for part in fields(value)])
    elif isinstance(value, tuple | list):
        yield f"[{len(value)}".encode()
        for part in value:
            yield from _bytes_of(part)
    else:
        yield f"{value!r},".encode()
