"""Runs a function in another process, where it is killed or finds the disk full."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

from stationcast._util import outputs

_CHANGES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "ctypes.dlsym"}

# Forked from a process that has loaded everything, since imports would cost more than the work.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    ["stationcast.workflows.demo", "stationcast.cli", "zarr", "netCDF4", "torch._dynamo", __name__]
)


def suffer(function, *arguments, at=None, stop=signal.SIGKILL, file_size=None):
    """The exit code and standard error of a call.

    It is sent `stop` just before its `at`th change to the disk or, if `at` is text, the first change to a
    path that ends so. No file can grow past `file_size`.
    """
    ours, theirs = _processes.Pipe(duplex=False)
    process = _processes.Process(target=_call, args=(function, arguments, at, stop, file_size, theirs))
    process.start()
    theirs.close()
    with open(ours.fileno(), closefd=False) as stream:
        said = stream.read()
    process.join()
    return process.exitcode, said


def _call(function, arguments, at, stop, file_size, pipe):
    os.dup2(pipe.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tempfile.gettempdir()  # which writes a file on first use
    count, due = itertools.count(1), [stop]

    def watch(event, details):
        changes = event in _CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if changes and due and (str(details[0]).endswith(at) if isinstance(at, str) else next(count) == at):
            os.kill(os.getpid(), due.pop())

    sys.addaudithook(watch)
    if file_size is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
    function(*arguments)


def write_folder(target: Path, text: str, exchange: bool = True):
    if not exchange:
        outputs._exchange = lambda *_: False
    with outputs.whole_folder(target, "test") as draft:
        for name in "ab":
            (draft / name).write_text(text)
