"""Outputs appear whole or not at all, and never replace what stationcast did not write."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stationcast.errors import StationcastError

MANIFEST = ".stationcast"


def check_folder(target: Path, kind: str) -> None:
    """Refuse `target` unless it is new, empty, or an earlier output of this kind with nothing added to it."""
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
        draft = staging / "new"
        draft.mkdir()
        yield draft
        manifest = {"kind": kind, "files": sorted(_files_in(draft))}
        (draft / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        check_folder(target, kind)
        if target.exists():
            target.rename(staging / "old")
        try:
            draft.rename(target)
        except BaseException:
            if (staging / "old").exists():
                (staging / "old").rename(target)
            raise


@contextmanager
def whole_file(target: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a path with the same name, which takes the place of `target` once the block has succeeded."""
    check_file(target, is_ours)
    target = target.resolve()
    with _staging(target) as staging:
        yield staging / target.name
        (staging / target.name).replace(target)


def resume_folder(target: Path) -> Path:
    """Where unfinished work for `target` is kept between runs. The caller removes it on success."""
    target = target.resolve()
    return target.with_name(f".{target.name}.resume")


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    # Beside the target, because a rename is atomic only within one file system.
    with reporting_failure(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", suffix=".partial", dir=target.parent))
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def reporting_failure(target: Path | None) -> Iterator[None]:
    """Turn a full disk or a missing permission into a sentence."""
    try:
        yield
    except OSError as error:
        raise StationcastError(f"Cannot write {target}: {error.strerror or error}.") from error


def _files_in(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        for name in names:
            if name not in (MANIFEST, ".DS_Store", "Thumbs.db"):
                yield (Path(parent) / name).relative_to(folder).as_posix()
