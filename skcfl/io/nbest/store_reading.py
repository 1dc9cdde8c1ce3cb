"""Open a binary store, and make sure that the kernels can trust it."""

import os
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from skcfl.data.kernels import Matrix
from skcfl.data.pool import LIST_TEXTS, ROW_TEXTS, Pool
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError
from skcfl.io.files.json_text import parse_json

MAGIC = b"\x89SKCFL\r\n"
VERSION = 3
STORED_FLAGS = ("allow_missing", "from_decoder", "counts_from_one")
STORED_NUMBERS = "model_score", "live_rank"
HEADER = struct.Struct("<8sQ")  # magic, version
TRAILER = struct.Struct("<QI8s")  # the index's length and CRC-32, magic

_MAX_INDEX_BYTES = 1 << 20
_PIECE = 1 << 20


class _Damage(Exception):
    pass


def open_store(path: Path) -> Pool:
    with path.absolute().open("rb") as file:
        try:
            size = os.fstat(file.fileno()).st_size
            return _Arrays(file, size, _index(file, size, path)).pool()
        except (_Damage, UnicodeDecodeError) as error:
            raise InputError(f"{path}: the store is damaged ({error}).") from None


def _index(file: BinaryIO, size: int, path: Path) -> dict[str, Any]:
    magic, version = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0"))
    if magic != MAGIC:
        raise InputError(f"{path} is not a store.")
    if version > VERSION:
        raise InputError(
            f"{path} is a store of format version {version}, and this skcfl reads up to version "
            f"{VERSION}. Upgrade skcfl."
        )
    file.seek(max(size - TRAILER.size, HEADER.size))
    length, crc, magic = TRAILER.unpack(file.read().ljust(TRAILER.size, b"\0"))
    if magic != MAGIC:
        raise InputError(f"{path}: the store is truncated; it lacks its end.")
    if version == 0 or length > min(size - TRAILER.size, _MAX_INDEX_BYTES):
        raise _Damage("its header or trailer is wrong")
    file.seek(size - TRAILER.size - length)
    raw = file.read(length)
    if zlib.crc32(raw) != crc:
        raise _Damage("the checksum of its index is wrong")
    index = parse_json(raw.decode(), str(path))
    if not isinstance(index, dict):
        raise _Damage("its index is no object")
    return index


class _Arrays:
    def __init__(self, file: BinaryIO, size: int, index: dict[str, Any]) -> None:
        self._file, self._size, self._index = file, size, index

    def pool(self) -> Pool:
        names = tuple(self._texts("names"))
        offsets = self._bounds("offsets", ["<i8"], step=1)
        n_lists, n_rows = len(offsets) - 1, int(offsets[-1])
        if not n_lists or len(set(names)) < len(names):
            raise _Damage("it has no lists, or no distinct feature names")
        has = self._index.keys()
        columns: dict[str, Any] = {
            name: self._texts(name, n_rows if name in ROW_TEXTS else n_lists)
            for name in (*ROW_TEXTS, *LIST_TEXTS)
            if f"{name}.bytes" in has
        }
        columns |= {n: self._array(n, ["<f8"], (n_rows,)) for n in STORED_NUMBERS if n in has}
        columns |= {flag: flag in has for flag in STORED_FLAGS}
        return Pool(
            self._features(n_rows, len(names)),
            offsets,
            names,
            self._array("ids", ["<i8"], (n_lists,))
            if "ids" in has
            else np.array(list(self._texts("ids", n_lists)), object),
            live=self._live(offsets) if "live" in has else None,
            has_ids="without_ids" not in has,
            **columns,
        )

    def _live(self, offsets: np.ndarray) -> np.ndarray:
        positions = self._array("live", ["<i8"], (len(offsets) - 1,))
        if ((positions < 0) | (positions >= np.diff(offsets))).any():
            raise _Damage("a live pick is out of range")
        marks = np.zeros(offsets[-1], bool)
        marks[offsets[:-1] + positions] = True
        return marks

    def _features(self, n_rows: int, n_features: int) -> Matrix:
        floats, integers = ["<f4", "<f8"], ["<i4", "<i8"]
        if "indptr" not in self._index:
            return self._array("features", floats, (n_rows, n_features))
        from scipy import sparse

        indptr = self._bounds("indptr", integers, (n_rows + 1,))
        indices = self._array("indices", integers, (int(indptr[-1]),))
        if len(indices) and not 0 <= indices.min() <= indices.max() < n_features:
            raise _Damage("a sparse column is out of range")
        values = self._array("features", floats, indices.shape)
        matrix = sparse.csr_array((values, indices, indptr), (n_rows, n_features))
        if not matrix.has_canonical_format:
            raise _Damage("sparse columns are out of order")
        return matrix

    def _texts(self, name: str, count: int | None = None) -> TextColumn:
        offsets = self._bounds(f"{name}.offsets", ["<i8"], None if count is None else (count + 1,))
        return TextColumn(self._array(f"{name}.bytes", ["|u1"], (int(offsets[-1]),)), offsets)

    def _bounds(
        self, name: str, types: list[str], shape: tuple[int] | None = None, step: int = 0
    ) -> np.ndarray:
        """Offsets that begin at 0 and rise by at least ``step``."""
        bounds = self._array(name, types, shape)
        pieces = (bounds[at : at + _PIECE + 1] for at in range(0, len(bounds), _PIECE))
        if bounds[:1].tolist() != [0] or any((p[1:] < p[:-1] + step).any() for p in pieces):
            raise _Damage(f"{name} does not ascend from 0")
        return bounds

    def _array(self, name: str, types: list[str], shape: tuple[int, ...] | None) -> np.ndarray:
        match self._index.get(name):
            case {"type": kind, "at": int(at), "count": int(count), "crc": crc} if kind in types:
                shape = shape or (count,)
            case _:
                raise _Damage(f"its index does not describe {name}")
        end = at + count * np.dtype(kind).itemsize
        if count != np.prod(shape, dtype=object) or not 0 <= at <= end <= self._size:
            raise _Damage(f"{name} has the wrong size")
        if count == 0:
            return np.zeros(shape, kind)
        # Checked by reading, as going through the map would count as this process's memory.
        self._file.seek(at)
        found = 0
        for start in range(at, end, _PIECE):
            found = zlib.crc32(self._file.read(min(_PIECE, end - start)), found)
        if found != crc:
            raise _Damage(f"the checksum of {name} is wrong")
        # joblib hands workers the file, not a copy, if each array has a map of its own shape.
        return np.asarray(np.memmap(self._file, kind, "r", at, shape))
