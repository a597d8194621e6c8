"""Progress and remarks, on standard error."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

Item = TypeVar("Item")

log = logging.getLogger("stationcast")
console = Console(stderr=True)
_bars = Progress(console=console, transient=True, redirect_stdout=False)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a progress bar, if standard error is a terminal. Bars may nest."""
    if not console.is_terminal:
        yield from items
        return
    task = _bars.add_task(escape(description), total=total)
    _bars.start()
    try:
        yield from _bars.track(items, total=total, task_id=task)
    finally:
        _bars.remove_task(task)
        if not _bars.tasks:
            _bars.stop()
