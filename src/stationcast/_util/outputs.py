"""Outputs appear whole or not at all, and never replace what stationcast did not write."""

import ctypes
import errno
import glob
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from stationcast._util.progress import log
from stationcast.errors import StationcastError

MANIFEST = ".stationcast"

# What a staging folder holds. The system frees the lock when its process dies, however that happens.
_NEW, _OLD, _LOCK = "new", "old", "lock"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NEARLY_FULL_BYTES = 2**16
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class WriteError(StationcastError):
    """The fault lies with the disk, so going on to the next file or model is no use."""


def check_folder(target: Path, kind: str) -> None:
    """Refuse `target` unless it is new, empty, or an earlier output of this kind with nothing added to it."""
    _clear_abandoned(target)
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    try:
        manifest = json.loads((target / MANIFEST).read_text(encoding="utf-8"))
        written = set(manifest["files"]) if manifest["kind"] == kind else None
    except (OSError, ValueError, KeyError, TypeError):
        written = None
    if written is None:
        raise StationcastError(f"{target} exists and is not a stationcast {kind}. Choose another --out.")
    added = sorted(set(_files_in(target)) - written)
    if added:
        raise StationcastError(
            f"{target} holds {added[0]}, which stationcast did not write. Move it, or choose another --out."
        )


def check_file(target: Path, is_ours: Callable[[Path], bool]) -> None:
    """Refuse `target` unless it is new, empty, or recognised by `is_ours` as an earlier output."""
    if target.exists() and not (target.is_file() and (target.stat().st_size == 0 or is_ours(target))):
        raise StationcastError(
            f"{target} exists and is not an earlier output of this command. Move it, or choose another name."
        )


@contextmanager
def whole_folder(target: Path, kind: str) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `target` once the block has succeeded."""
    check_folder(target, kind)
    target = target.resolve()
    with _staging(target) as staging:
        draft = staging / _NEW
        yield draft
        manifest = {"kind": kind, "files": sorted(_files_in(draft))}
        (draft / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        check_folder(target, kind)
        if not target.exists():
            draft.rename(target)
        elif not _exchange(draft, target):
            target.rename(staging / _OLD)
            draft.rename(target)


@contextmanager
def whole_file(target: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a path with the same name, which takes the place of `target` once the block has succeeded."""
    check_file(target, is_ours)
    _clear_abandoned(target)
    target = target.resolve()
    with _staging(target) as staging:
        yield staging / _NEW / target.name
        (staging / _NEW / target.name).replace(target)


@contextmanager
def exclusive(target: Path) -> Iterator[None]:
    """Wait until no other run is changing `target`, and keep others waiting until the block ends."""
    target = target.resolve()
    path = target.with_name(f".{target.name}.lock")
    lock = FileLock(path)
    with reporting_failure(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        # The holder removes the file as it leaves, so a lock counts only if its file is still the one there.
        while not lock.is_locked:
            with path.open("ab") as file:
                try:
                    lock.acquire(blocking=False)
                except TimeoutError:
                    log.info("Waiting for another run to finish with %s", target)
                    lock.acquire()
                if not (path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())):
                    lock.release()
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()


def identity(folder: Path) -> tuple[int, int] | None:
    """What changes when an output folder is replaced. None while it is absent."""
    try:
        status = (folder / MANIFEST).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def is_being_replaced(folder: Path) -> bool:
    """Whether it is between the two renames that replace it where `_exchange` cannot."""
    folder = folder.resolve()
    return not folder.exists() and any(folder.parent.glob(f".{glob.escape(folder.name)}.*.partial/{_OLD}"))


def resume_folder(target: Path) -> Path:
    """Where unfinished work for `target` is kept between runs. The caller removes it on success."""
    target = target.resolve()
    return target.with_name(f".{target.name}.resume")


@contextmanager
def reporting_failure(target: Path | None) -> Iterator[None]:
    """Turn a full disk or a missing permission into a sentence."""
    try:
        yield
    except OSError as error:
        raise write_error(target, error) from error
    except RuntimeError as error:
        if not str(error).startswith("NetCDF:"):  # that library hides the system's reason
            raise
        raise WriteError(
            f"Cannot write {target} ({error}): the disk is probably full. Free some space and run again."
        ) from error


def is_full(error: BaseException) -> bool:
    """Whether a write met the end of the disk, a quota or a limit on file size."""
    return isinstance(error, OSError) and error.errno in _FULL


def write_error(target: Path | str | None, error: OSError) -> WriteError:
    code = error.errno
    with suppress(OSError):
        # NetCDF reports any failure to create a file as a missing permission.
        if target and not is_full(error) and shutil.disk_usage(Path(target).parent).free < _NEARLY_FULL_BYTES:
            code = errno.ENOSPC
    if code in _FULL:
        return WriteError(f"Cannot write {target}: {os.strerror(code)}. Free some space and run again.")
    return WriteError(f"Cannot write {target}: {error.strerror or error}.")


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    # Beside the target, because a rename is atomic only within one file system.
    with reporting_failure(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", suffix=".partial", dir=target.parent))
    try:
        with reporting_failure(target), FileLock(staging / _LOCK):
            (staging / _NEW).mkdir()
            yield staging
    except WriteError as error:  # of a file inside the draft, whose path means nothing to the user
        raise WriteError(str(error).replace(str(staging / _NEW), str(target))) from error
    finally:
        _dismantle(staging, target)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step where possible, so that no reader and no kill finds the place empty."""
    if sys.platform == "win32":
        return False
    system, first, second = ctypes.CDLL(None), os.fsencode(one), os.fsencode(other)
    if hasattr(system, "renameat2"):  # Linux
        return system.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _RENAME_EXCHANGE) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(first, second, _RENAME_EXCHANGE) == 0  # macOS


def _dismantle(staging: Path, target: Path) -> None:
    """Remove a staging folder, first putting back an earlier output that was never replaced."""
    with suppress(OSError):
        if (staging / _OLD).exists() and (staging / _NEW).exists():
            (staging / _OLD).rename(target)
        shutil.rmtree(staging, ignore_errors=True)


def _clear_abandoned(target: Path) -> None:
    """Dismantle what killed runs left beside `target`. A run that is still going holds its lock."""
    target = target.resolve()
    ours = re.compile(rf"\.{re.escape(target.name)}\.\w{{8}}\.partial")
    for staging in target.parent.glob(".*.partial"):
        with suppress(OSError):  # a held lock included
            if ours.fullmatch(staging.name) and {part.name for part in staging.iterdir()} <= {
                _NEW,
                _OLD,
                _LOCK,
            }:
                with FileLock(staging / _LOCK, blocking=False):
                    pass
                _dismantle(staging, target)


def _files_in(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        for name in names:
            # File managers, and tar on macOS, leave files of their own.
            if name not in (MANIFEST, ".DS_Store", "Thumbs.db") and not name.startswith("._"):
                yield (Path(parent) / name).relative_to(folder).as_posix()
