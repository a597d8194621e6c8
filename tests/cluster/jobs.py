"""What the tests have workers do. It is apart from them so that a worker need not import pytest."""

import os
import signal

from distributed import WorkerPlugin

from stationcast._util.progress import log


def identify():
    def do(job):
        log.warning("job %s", job)
        return job, os.getpid(), os.environ["OMP_NUM_THREADS"]

    return do


class DiesOnce(WorkerPlugin):
    """Kills the first worker to start its second job, and writes that worker's id in `grave`."""

    name = "dies-once"

    def __init__(self, grave):
        self.grave, self.started = grave, 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing" and key.lstrip("_").startswith("work-")
        if self.started == 2 and not self.grave.exists():
            with self.grave.open("x") as file:
                file.write(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
