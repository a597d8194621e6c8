"""JSON records as the same text cells that tables give, so that one set of checks serves both."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from stationcast.readers.providers.cells import Cells, damaged
from stationcast.readers.source import Source
from stationcast.readers.text import head_text, open_text


def is_json_with(source: Source, *keys: str) -> bool:
    """Whether the file starts like JSON, and has all these keys or texts near its start."""
    if not re.match(rb"\W*[\[{]", source.head):
        return False
    head = head_text(source)
    return re.match(r"\s*[\[{]", head) is not None and all(f'"{key}"' in head for key in keys)


def load_json(source: Source) -> Any:
    try:
        with open_text(source) as file:
            return json.load(file)
    except (ValueError, RecursionError) as error:
        raise damaged(source.label, f"it is not valid JSON ({error})") from error


@contextmanager
def expecting(label: str, layout: str) -> Iterator[None]:
    """Turns what goes wrong in taking a file apart into a message that names it."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0][:100]
        raise damaged(label, f"it is not laid out as {layout} ({cause})") from error


def record_cells(label: str, records: object, keys: Iterable[str]) -> Cells:
    """A column for each key, empty where a record lacks it."""
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise damaged(label, "it does not hold a list of records")
    columns = {
        key: ["" if record.get(key) is None else str(record[key]) for record in records] for key in keys
    }
    return Cells(
        label, pd.DataFrame(columns, index=range(1, len(records) + 1), dtype=str), counted_in="record"
    )
