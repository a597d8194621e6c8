"""JSON records as the same text cells that tables give, so that one set of checks serves both."""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from stationcast.readers.providers.cells import Cells, damaged
from stationcast.readers.source import Source


def load_json(source: Source) -> Any:
    try:
        return json.loads(source.path.read_text(encoding="utf-8-sig", errors="replace"))
    except (ValueError, RecursionError) as error:
        raise damaged(source.label, f"it is not valid JSON ({error})") from error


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
