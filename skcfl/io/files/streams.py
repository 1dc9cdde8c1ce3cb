"""Open files and standard input as bytes, whatever their compression."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from skcfl.exceptions import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

CHUNK_BYTES = 1 << 20
COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2")
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "xz": rb"\xfd7zXZ\x00",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
}


def as_paths(paths: Paths, what: str) -> list[PathLike]:
    """One path or several, as a list."""
    if hasattr(paths, "columns"):
        raise InputError(
            f"Expected the path of a file of {what}, got a data frame. For data in memory, see "
            "NBest.from_frame and with_references."
        )
    # An open file iterates too, but over its lines.
    several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes | io.IOBase)
    found: list[Any] = list(paths) if several else [paths]  # type: ignore[arg-type]
    if not found:
        raise InputError(f"No file of {what} was given.")
    for path in found:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Expected the path of a file of {what}, got {type(path).__name__}.")
    return found


def display_name(path: PathLike) -> str:
    """What to call a file in a message."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def uncompressed_name(path: PathLike) -> str:
    """``a.csv`` for ``data/a.csv.gz``."""
    file = Path(path)
    return file.stem if file.suffix.lower() in COMPRESSED_SUFFIXES else file.name


def is_replaceable(path: PathLike) -> bool:
    """Whether the path is an ordinary file, or can become one."""
    name = os.fspath(path)
    if re.fullmatch(r"-|/dev/std(out|err)|/(dev|proc/self)/fd/\d+", name):
        return False
    return Path(name).is_file() or not Path(name).exists()


def is_same_file(first: PathLike, second: PathLike) -> bool:
    """Whether both name one ordinary file that exists, through whatever links."""
    are_files = all(os.fspath(path) != "-" and Path(path).is_file() for path in (first, second))
    return are_files and Path(first).samefile(second)


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """The decompressed bytes of a file, or of standard input for ``-``.

    Only a plain file can seek. Compression is recognised by content, and reading damaged or
    truncated data raises `InputError`.
    """
    with nullcontext(sys.stdin.buffer) if os.fspath(path) == "-" else Path(path).open("rb") as raw:
        # On some systems, opening a descriptor again shares its position.
        is_file = is_replaceable(path) and os.fspath(path) != "/dev/stdin"
        head, stream = peek(raw if is_file else stream_of(chunks(raw)), 10)
        kind = next((kind for kind, magic in _MAGIC.items() if re.match(magic, head)), None)
        yield stream if kind is None else stream_of(_decompressed(stream, kind, display_name(path)))


def peek(stream: BinaryIO, size: int) -> tuple[bytes, BinaryIO]:
    """The first bytes of a stream, and a stream that still begins with them."""
    head = stream.read(size)
    if stream.seekable():
        stream.seek(-len(head), os.SEEK_CUR)
        return head, stream
    return head, stream_of(chain([head], chunks(stream)))


@contextmanager
def seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """For formats that are read from their end: a pipe or a compressed file is saved first."""
    if stream.seekable():
        yield stream
        return
    import tempfile

    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks(stream))
        copy.seek(0)
        yield copy


def chunks(stream: BinaryIO | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def stream_of(pieces: Iterator[bytes]) -> BinaryIO:
    return io.BufferedReader(_Pieces(pieces))


def compressing(stream: BinaryIO, path: PathLike) -> AbstractContextManager[Any]:
    """Compress what is written to ``stream`` if the name of its file asks for that."""
    match Path(path).suffix.lower():
        case ".gz":  # without a name or a time, equal data gives equal files
            return gzip.GzipFile("", "wb", 6, stream, mtime=0)
        case ".xz":
            return lzma.LZMAFile(stream, "wb")
        case ".bz2":
            return bz2.BZ2File(stream, "wb")
    return nullcontext(stream)


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pending = self._pending or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(pending))
        buffer[:size], self._pending = pending[:size], pending[size:]
        return size


def _decompressed(stream: BinaryIO, kind: str, name: str) -> Iterator[bytes]:
    if kind == "Zstandard":
        raise InputError(f"{name} is compressed with Zstandard. Use gzip, xz or bzip2, or a pipe.")
    try:
        if kind == "gzip":
            yield from chunks(gzip.GzipFile(fileobj=stream))
        else:
            yield from _members(
                stream, lzma.LZMADecompressor if kind == "xz" else bz2.BZ2Decompressor
            )
    except EOFError:
        raise InputError(f"{name} is truncated: its {kind} data stops before the end.") from None
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{name}: the {kind} data is damaged ({error}).") from None


def _members(stream: BinaryIO, new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Decompress member after member. `lzma.open` and `bz2.open` drop a damaged later one."""
    member = None
    for data in chunks(stream):
        while data := data if member else data.lstrip(b"\0"):  # members may be padded
            member = member or new_decompressor()
            yield member.decompress(data, CHUNK_BYTES)
            while not (member.eof or member.needs_input):
                yield member.decompress(b"", CHUNK_BYTES)
            data, member = (member.unused_data, None) if member.eof else (b"", member)
    if member:
        raise EOFError
