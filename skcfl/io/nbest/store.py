"""The binary store: one file of plain arrays, which opens memory-mapped.

A header with the format version comes first, then the arrays, then an index of them in JSON and a
trailer that locates it. With the index last, a store can be written in one pass.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from skcfl.data.collect import Bounds, Texts, index_type
from skcfl.data.kernels import is_sparse
from skcfl.data.nbest import NBest, view_of
from skcfl.data.pool import LIST_TEXTS, ROW_TEXTS, Pool
from skcfl.data.text import TextColumn
from skcfl.io.files.atomic import atomic_write
from skcfl.io.files.spool import disk_spools
from skcfl.io.files.streams import PathLike
from skcfl.io.nbest.blocks import blocks_of
from skcfl.io.nbest.formats.base import BlockWriter
from skcfl.io.nbest.store_reading import (
    HEADER,
    MAGIC,
    STORED_FLAGS,
    STORED_NUMBERS,
    TRAILER,
    VERSION,
    open_store,
)

ALIGNMENT = 64
_PIECE = 1 << 20


def write_store(lists: NBest | Iterator[NBest], path: PathLike) -> None:
    """Write a store. Given an iterator, only one part at a time is in memory."""
    with atomic_write(path) as stream:
        Store().write_blocks(blocks_of(lists), stream)


class Store(BlockWriter):
    keeps_float32 = True

    def recognises(self, head: bytes) -> bool:
        return head.startswith(MAGIC)

    def read(self, path: Path) -> NBest:
        return view_of(open_store(path))

    def write_blocks(self, blocks: Iterable[Pool], stream: BinaryIO) -> None:
        """The features go straight to the stream. The smaller arrays wait on disk to follow."""
        blocks = iter(blocks)
        first = next(blocks)
        output = _Output(stream)
        with disk_spools(getattr(stream, "name", None)) as new_spool:
            offsets, indptr = Bounds(new_spool()), Bounds(new_spool())
            ids, indices, live = new_spool(), new_spool(), new_spool()
            numbers = {
                name: new_spool() for name in STORED_NUMBERS if getattr(first, name) is not None
            }
            texts = {name: Texts(new_spool) for name in ("names", *_text_columns(first))}
            for block in chain([first], blocks):
                if as_csr := is_sparse(block.features):
                    indices.write(block.features.indices.astype(np.int32, copy=False))
                    indptr.extend(block.features.indptr)
                output.append("features", block.features.data if as_csr else block.features)
                offsets.extend(block.offsets)
                for name, spool in numbers.items():
                    spool.write(getattr(block, name).astype(np.float64, copy=False))
                if block.live is not None:  # as positions, which take less room than marks
                    live.write(np.flatnonzero(block.live) - block.offsets[:-1])
                if block.ids.dtype.kind == "i":
                    ids.write(block.ids)
                for name, column in _text_columns(block).items():
                    texts[name].extend(column)

            texts["names"].extend(TextColumn.from_strings(block.feature_names))
            output.copy("offsets", offsets.spool, np.int64)
            if as_csr:
                output.copy("indices", indices, np.int32, index_type(indptr.end))
                output.copy("indptr", indptr.spool, np.int64, index_type(indptr.end))
            for name, spool in numbers.items():
                output.copy(name, spool, np.float64)
            if block.ids.dtype.kind == "i":
                output.copy("ids", ids, np.int64)
            if block.live is not None:
                output.copy("live", live, np.int64)
            flags = {name: getattr(block, name) for name in STORED_FLAGS}
            for flag, is_set in (flags | {"without_ids": not block.has_ids}).items():
                if is_set:
                    output.append(flag, np.zeros(0, np.uint8))
            for name in texts:
                output.copy(f"{name}.bytes", texts[name].buffer, np.uint8)
                output.copy(f"{name}.offsets", texts[name].bounds.spool, np.int64)
        output.finish()


def _text_columns(block: Pool) -> dict[str, TextColumn]:
    ids = None if block.ids.dtype.kind == "i" else TextColumn.from_strings(block.ids)
    columns = {"ids": ids} | {name: getattr(block, name) for name in (*ROW_TEXTS, *LIST_TEXTS)}
    return {name: column for name, column in columns.items() if column is not None}


class _Output:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._size = stream, 0
        self._arrays: dict[str, dict[str, Any]] = {}
        self._write(HEADER.pack(MAGIC, VERSION))

    def _write(self, data: bytes | memoryview) -> None:
        self._stream.write(data)
        self._size += len(data)

    def append(self, name: str, values: np.ndarray) -> None:
        """Begin an array, or lengthen the latest one."""
        values = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1)
        if name not in self._arrays:
            self._write(bytes(-self._size % ALIGNMENT))
            self._arrays[name] = {"type": values.dtype.str, "at": self._size, "count": 0, "crc": 0}
        entry, data = self._arrays[name], values.view(np.uint8).data
        entry.update(count=entry["count"] + len(values), crc=zlib.crc32(data, entry["crc"]))
        self._write(data)

    def copy(self, name: str, spool: Any, dtype: Any, stored_as: Any = None) -> None:
        self.append(name, np.zeros(0, stored_as or dtype))
        spool.file.seek(0)
        while piece := spool.file.read(_PIECE):
            self.append(name, np.frombuffer(piece, dtype).astype(stored_as or dtype, copy=False))
        spool.file.close()

    def finish(self) -> None:
        index = json.dumps(self._arrays).encode()
        self._write(index + TRAILER.pack(len(index), zlib.crc32(index), MAGIC))
