"""The time and the peak memory of a block of code."""

import threading
import time
from typing import Self

import psutil

SAMPLING_SECONDS = 0.05


class ResourceMonitor:
    """Adds up the time spent inside it, and watches the process's resident memory meanwhile."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.peak_mb = 0.0
        self._process = psutil.Process()

    def __enter__(self) -> Self:
        self._stop = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        self._began = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self._began
        self._stop.set()
        self._watcher.join()

    def _watch(self) -> None:
        stopped = False
        while not stopped:
            stopped = self._stop.wait(SAMPLING_SECONDS)
            self.peak_mb = max(self.peak_mb, self._process.memory_info().rss / 1e6)
