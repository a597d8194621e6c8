"""Which files a dataset has read, so that an append opens only new and changed ones."""

from dataclasses import dataclass, field
from pathlib import Path

SKIPPED = "Skipped a bad file."  # how the readers' note on one begins


@dataclass
class FileIndex:
    """The files that were read for one option, by their resolved paths."""

    files: dict[str, list[int]] = field(default_factory=dict)  # size and date
    places: list[str] = field(default_factory=list)  # that they were read for
    stale: list[str] = field(default_factory=list)  # of `files`, those to read again though unchanged
    bad: list[str] = field(default_factory=list)  # skipped whole, and so not in `files`
    complete: bool = True  # whether `files`, as they were last read, hold everything that was stored

    def forget(self) -> None:
        self.stale = sorted(self.files)


@dataclass
class Visit:
    """One pass over the given files. `skip` is for the readers, and `finish` updates the index."""

    index: FileIndex
    everything: bool = False  # whether to read even the unchanged files
    read: dict[str, Path] = field(default_factory=dict)
    unchanged: int = 0
    _stamps: dict[str, list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._stale = set(self.index.stale)

    def skip(self, path: Path) -> bool:
        if not path.is_file():  # a pipe or a Zarr store has no stamp to tell a change by
            self.index.complete = False
            return False
        name, status = str(path.resolve()), path.stat()
        stamp = [status.st_size, status.st_mtime_ns]
        if self.index.files.get(name, stamp) != stamp:
            self.index.complete = False  # a logger may have overwritten what was read before
        elif name in self.index.files and not (self.everything or name in self._stale):
            self.unchanged += 1
            return True
        self.read[name], self._stamps[name] = path, stamp
        return False

    @property
    def read_again(self) -> list[str]:
        return [name for name in self.read if name in self.index.files]

    def finish(self, notes: list[str]) -> None:
        """A file that the readers' `notes` say was skipped, whole or in part, stays to be read."""
        index, failures = self.index, [note for note in notes if note.startswith(SKIPPED)]
        index.files |= self._stamps
        stale, bad = self._stale - set(self.read), set(index.bad) - set(self.read)
        for failure in failures:
            named = {name: path for name, path in self.read.items() if str(path) in failure}
            whole = {name for name, path in named.items() if f"{SKIPPED} {path}:" in failure} - self._stale
            bad |= whole
            stale |= (set(named) or set(self.read)) - whole
        index.files = {name: stamp for name, stamp in index.files.items() if name not in bad}
        index.stale, index.bad = sorted(stale - bad), sorted(bad)
