"""The one place where bytes become text. A bare CR ends a line only in a file without LF."""

import codecs
import io
import json
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np

from skcfl.exceptions import InputError, note, warn
from skcfl.io.files import limits
from skcfl.io.files.streams import PathLike, chunks, display_name, open_input, stream_of

# The detector uses the web's names, which stand for the wider code pages that Windows writes.
_WINDOWS_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}


class Text:
    """The text of a binary stream, to be read once.

    Without ``encoding`` it is Unicode, or else in the code page that chardetng detects.
    """

    def __init__(self, stream: BinaryIO, name: str, encoding: str | None = None) -> None:
        self.stream, self.name, self.encoding = stream, name, encoding
        self.lacks_last_line_feed = False
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError(
                f"{encoding!r} is not an encoding. Use a name such as utf-8, cp1252 or gbk."
            ) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, and without its end."""
        for first, block in self.blocks():
            yield from enumerate(block.decode().replace("\r\n", "\n").split("\n")[:-1], first)

    def csv_lines(self) -> Iterator[str]:
        """Lines with their ends, as the csv module wants them. A bare CR ends one too."""
        stream = io.TextIOWrapper(
            stream_of(chunk for _, chunk in self._utf8()), "utf-8", newline=""
        )
        longest = limits.MAX_LINE_BYTES
        for number, line in enumerate(iter(partial(stream.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise limits.line_too_long(f"{self.name}, line {number}")
            yield line

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines in UTF-8, each with the number of its first line.

        Every run ends with a line feed, even where the file does not.
        """
        unfinished, line_end, n_changed = bytearray(), None, 0
        for number, chunk in self._utf8():
            number += n_changed
            if line_end is None and (b"\n" in chunk or b"\r" in chunk[:-1]):
                line_end = b"\n" if b"\n" in chunk else b"\r"
            if line_end == b"\r":
                chunk, n_changed = chunk.replace(b"\r", b"\n"), n_changed + chunk.count(b"\r")
            end = chunk.rfind(b"\n") + 1
            if len(unfinished) + (chunk.find(b"\n") if end else len(chunk)) > limits.MAX_LINE_BYTES:
                raise limits.line_too_long(f"{self.name}, line {number}")
            if end:
                yield number, b"".join((unfinished, memoryview(chunk)[:end]))
                unfinished.clear()
            unfinished += chunk[end:]
        if unfinished:
            self.lacks_last_line_feed = True
            yield number, bytes(unfinished) + b"\n"

    def _utf8(self) -> Iterator[tuple[int, bytes]]:
        """Pieces in UTF-8, each with the number of the line in which it begins."""
        head = self.stream.read(4)
        if self.encoding is None and (unicode := json.detect_encoding(head)) != "utf-8":
            self.encoding = unicode
        decoder, number, blank, is_settled = None, 1, 0, False
        for chunk in chain(chunks(self.stream), [b""]):
            chunk, head, is_last = head + chunk, b"", not chunk
            # ASCII reads the same in UTF-8 and in every code page, so the choice can wait.
            if not (is_settled or chunk.isascii()):
                chunk += self.stream.readline(limits.MAX_LINE_BYTES)
                self.encoding, is_settled = self._encoding_of(chunk), True
            if self.encoding is not None:
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                try:
                    text = decoder.decode(chunk, is_last)
                    chunk = chunk if self.encoding == "utf-8" else text.encode()
                except UnicodeError as error:
                    raise self._undecodable(error, number) from None
            blank = blank + len(chunk) if chunk.isspace() else 0
            limits.check_blank_run(blank, self.name)
            yield number, chunk.removeprefix(codecs.BOM_UTF8) if number == 1 else chunk
            number += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))

    def _encoding_of(self, sample: bytes) -> str:
        if self.encoding is not None:
            if _is_utf8(sample) and not codecs.lookup(self.encoding).name.startswith("utf"):
                note(f"{self.name} is read as {self.encoding}, as you asked, but looks like UTF-8.")
            return self.encoding
        # One line of UTF-8 settles it, so that a stray byte is an error and garbles nothing.
        if any(_is_utf8(line) for line in io.BytesIO(sample) if not line.isascii()):
            return "utf-8"
        from chardetng_py import detect

        found = detect(sample)
        warn(
            f"{self.name} is not UTF-8. Its encoding was guessed to be {found}. If the text looks "
            "wrong, name the right one with --encoding (encoding= in Python)."
        )
        return _WINDOWS_CODECS.get(found, found)

    def _undecodable(self, error: UnicodeError, number: int) -> InputError:
        if isinstance(error, UnicodeDecodeError):
            number += error.object[: error.start].decode(str(self.encoding), "replace").count("\n")
        return InputError(
            f"{self.name}, line {number}: the text is not valid {self.encoding}. If the whole file "
            "has another encoding, name it with --encoding (encoding= in Python). If it is "
            "damaged or mixes encodings, save it again as UTF-8."
        )


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def read_lines(path: PathLike, encoding: str | None = None) -> list[str]:
    """The lines of a file, which may be compressed, without their ends."""
    with open_input(path) as stream:
        return [line for _, line in Text(stream, display_name(path), encoding).lines()]


def head_text(head: bytes) -> str:
    """The start of a file as text, good enough to recognise a format by."""
    text = head.decode(json.detect_encoding(head), "replace")
    return text if "\n" in text else text.replace("\r", "\n")
