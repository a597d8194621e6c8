"""From the paths that users give to plain files: folders, globs, compression and archives."""

import bz2
import glob
import gzip
import lzma
import os
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from stationcast._util import outputs
from stationcast.errors import StationcastError
from stationcast.readers.source import HEAD_BYTES, Source

# Limits for each file on disk. Weather data shrinks 5 to 50 times, and seldom nests three deep.
MAX_UNPACKED_BYTES = 32 * 2**30
MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 64 * 2**20
MAX_NESTING = 5
MAX_MEMBERS = 100_000

_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_DAMAGE = (
    OSError,
    UnicodeDecodeError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_ENCRYPTED_OR_PATCHED = 0b110_0001
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zmetadata")
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|liesmich|md5sums?|sha\d+sums?)\b.*|thumbs\.db|desktop\.ini"
    r"|.*\.(idx|index|inv|md|rst|pdf|docx?|html?|png|jpe?g|md5|sha\d*|py|sh|r|ipynb|part|crdownload)",
    re.IGNORECASE,
)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX")) and name not in (".", "..")


def _is_zarr(folder: Path) -> bool:
    return any((folder / marker).is_file() for marker in _ZARR_MARKERS)


@dataclass
class Unpacker:
    """Hands each plain file to `read`. What is packed goes through the temporary folder, a file at a time."""

    read: Callable[[Source], None]
    skip_bad_files: bool = False
    not_data: list[str] = field(default_factory=list)  # labels of the files passed over by name
    failures: list[str] = field(default_factory=list)  # why each bad file was skipped
    _bytes_left: int = 0
    _members_left: int = 0
    _outermost: str = ""

    def find(self, pattern: str | os.PathLike[str]) -> list[Path]:
        """The files and Zarr stores that a file name, folder or glob stands for, in order."""
        path = Path(pattern).expanduser()
        if path.exists():
            found = list(self._walk(path, set())) if path.is_dir() else [path]
        elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207 (absolute patterns)
            seen: set[Path] = set()
            # `**` also matches what is inside a folder or Zarr store that has been taken whole.
            tops = (Path(match) for match in matches if seen.isdisjoint(Path(match).resolve().parents))
            found = [file for top in tops for file in self._walk(top, seen)]
        else:
            raise StationcastError(f"{pattern}: there is no such file or folder. Check the path.")
        if not found:
            raise StationcastError(f"{pattern} holds no data files. Check the path.")
        return found

    def _walk(self, path: Path, seen: set[Path]) -> Iterator[Path]:
        real = path.resolve()
        if real in seen:
            return
        seen.add(real)
        if not path.is_dir():
            if _NOT_DATA.fullmatch(path.name) or (path.exists() and not path.is_file()):
                self.not_data.append(str(path))
            else:
                yield path
        elif _is_zarr(path):
            yield path
        else:
            try:
                children = sorted(path.iterdir())
            except OSError as error:
                raise StationcastError(f"{path} cannot be listed: {error.strerror}.") from error
            for child in children:
                if not _is_hidden(child.name):
                    yield from self._walk(child, seen)

    def visit(self, named: Path, at: Path | None = None) -> None:
        """Read everything in one file on disk. `at` is where it is, for a process in another folder."""
        path, label = at or named, str(named)
        with self._guard(label):
            allowed = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * path.stat().st_size)
            self._bytes_left, self._members_left = min(allowed, MAX_UNPACKED_BYTES), MAX_MEMBERS
            if path.is_file() or path.is_dir():
                self._open(path, label, named.name, depth=0)
            else:  # a pipe can be read only once
                with path.open("rb") as stream:
                    self._open_copy(stream, label, named.name, depth=0)

    @contextmanager
    def _guard(self, label: str) -> Iterator[None]:
        try:
            try:
                yield
            except _DAMAGE as error:
                if isinstance(error, OSError) and outputs.is_full(error):
                    raise outputs.write_error(f"temporary files in {tempfile.gettempdir()}", error) from error
                cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
                raise StationcastError(f"{label} cannot be read: {cause}. Fetch or copy it again.") from error
        except outputs.WriteError:
            raise
        except StationcastError as error:
            if not self.skip_bad_files or (isinstance(error, _PastLimit) and error.label != label):
                raise
            self.failures.append(str(error))

    def _open(self, path: Path, label: str, name: str, depth: int) -> None:
        if path.is_dir():
            self.read(Source(label, name, path, b""))
            return
        if depth == 0:
            self._outermost = label
        if depth > MAX_NESTING:
            raise _PastLimit(self._outermost, f"is packed more than {MAX_NESTING} layers deep")
        with path.open("rb") as raw:
            head = raw.read(HEAD_BYTES)
            raw.seek(0)
            for magic, decompress in _COMPRESSIONS.items():
                if re.match(magic, head):
                    inner = re.sub(r"(?i)\.(gz|gzip|bz2|xz)$", "", name)
                    self._open_copy(decompress(raw), label, inner, depth + 1, packed=raw)
                    return
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            self._open_zip(Source(label, name, path, head), depth + 1)
        elif head[257:263] in (b"ustar\x00", b"ustar "):
            self._open_tar(path, label, depth + 1)
        else:
            self.read(Source(label, name, path, head))

    def _open_zip(self, source: Source, depth: int) -> None:
        try:
            archive = zipfile.ZipFile(source.path)
        except (NotImplementedError, ValueError) as error:
            raise zipfile.BadZipFile(error) from error
        with archive:
            members = sorted((m for m in archive.infolist() if not m.is_dir()), key=lambda m: m.filename)
            names = [member.filename for member in members]
            # zipfile never returns more than a member declares, so the declared sizes can be trusted.
            self._spend(sum(member.file_size for member in members), len(members))
            if any(
                m.flag_bits & _ENCRYPTED_OR_PATCHED or m.compress_type not in (0, 8, 12, 14) for m in members
            ):
                raise StationcastError(
                    f"{source.label} has a password or an unusual compression. Unpack it yourself first."
                )
            if "xl/workbook.xml" in names or "mimetype" in names:
                self.read(source)
            elif any(PurePosixPath(name).name in _ZARR_MARKERS for name in names):
                with tempfile.TemporaryDirectory(prefix="stationcast-") as folder:
                    archive.extractall(folder)
                    for path in self._walk(Path(folder), set()):
                        self._open(path, str(source.label / path.relative_to(folder)), path.name, depth)
            else:
                for member in members:
                    with archive.open(member) as stream:
                        self._open_member(stream, source.label, member.filename, depth)

    def _open_tar(self, path: Path, label: str, depth: int) -> None:
        with tarfile.open(path, "r:") as archive:
            for member in archive:
                self._spend(member.size if member.issparse() else 0, 1)
                if member.isfile() and (stream := archive.extractfile(member)):
                    self._open_member(stream, label, member.name, depth)
            # tarfile takes a missing or damaged header for the end, so look for the real end marker.
            with path.open("rb") as raw:
                raw.seek(archive.offset)
                if raw.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("no end marker")

    def _open_member(self, stream: IO[bytes], archive: str, member: str, depth: int) -> None:
        inside = PurePosixPath(member.replace("\\", "/"))
        label = f"{archive}/{inside}"
        if any(_is_hidden(part) for part in inside.parts):
            return
        if _NOT_DATA.fullmatch(inside.name):
            self.not_data.append(label)
            return
        with self._guard(label):
            self._open_copy(stream, label, inside.name, depth)

    def _open_copy(
        self, stream: IO[bytes], label: str, name: str, depth: int, packed: IO[bytes] | None = None
    ) -> None:
        """Go on with a temporary copy. `packed` is the compressed file behind a stream of unknown length."""
        with tempfile.TemporaryDirectory(prefix="stationcast-") as folder:
            path = Path(folder) / "unpacked"
            with path.open("wb") as copy:
                while chunk := stream.read(2**20):
                    copy.write(chunk)
                    if packed:
                        self._spend(len(chunk))
                        if copy.tell() > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed.tell()):
                            raise self._too_large()
            self._open(path, label, name, depth)

    def _spend(self, size: int, members: int = 0) -> None:
        self._bytes_left -= size
        self._members_left -= members
        if self._bytes_left < 0:
            raise self._too_large()
        if self._members_left < 0:
            raise _PastLimit(self._outermost, f"holds more than {MAX_MEMBERS:,} files")

    def _too_large(self) -> StationcastError:
        limit = f"{MAX_EXPANSION} times its own size, or {MAX_UNPACKED_BYTES // 2**30} GiB"
        return _PastLimit(self._outermost, f"unpacks to more than the limit ({limit})")


class _PastLimit(StationcastError):
    """Condemns the whole file on disk, not just the member that was being read."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(f"{label} {cause}. If it is sound, unpack it yourself and give the files.")
        self.label = label
