"""The store: a matrix in one flat file, probe after probe. docs/clock/matrices.md gives the format."""

import json
import struct
import zlib
from collections.abc import Iterable, Sequence
from io import FileIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from cohortkit.clock._data._store_kernels import Codes, checksums, decode, decode_columns, encode
from cohortkit.clock._data.matrix import Block, Matrix, Origin
from cohortkit.compute import Ints
from cohortkit.errors import InputError
from cohortkit.text import Text

FORMAT = 1

_MAGIC = b"cohortkit store\0"
# The magic, the format, the CRC-32 of all that follows the values, and the sizes of the values and the file.
_PREFIX = struct.Struct("<16sIIQQ24x")
_READ_BYTES = 2**19


def is_store(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


class StoreWriter:
    """Appends blocks of rows to an open file. Until `finish`, its prefix says that it is incomplete."""

    def __init__(self, file: BinaryIO, is_beta: bool) -> None:
        self._file, self._is_beta = file, is_beta
        self._checksums: list[bytes] = []
        file.write(_PREFIX.pack(_MAGIC, FORMAT, 0, 0, 0))

    def append(self, block: Block) -> None:
        codes = np.empty(block.shape, np.uint16) if self._is_beta else block.view(np.uint16)
        if self._is_beta:
            encode(block, codes)
        self._checksums.append(checksums(codes).tobytes())
        self._file.write(codes.data)
        self._file.flush()  # so that the check of free disk sees it

    def finish(self, probes: Sequence[str], samples: Sequence[str], origin: Origin) -> None:
        sheet = origin.sheet
        # pandas would round numbers to 10 decimals, and write dates as milliseconds.
        options = {"orient": "split", "index": False, "double_precision": 15, "date_format": "iso"}
        header = {
            "dtype": "uint16" if self._is_beta else "float32",
            "probes": probes,
            "samples": samples,
            "notes": [{"template": note.template, "values": note.values} for note in origin.notes],
            "sheet": None if sheet is None else json.loads(sheet.to_json(**options)),
        }
        value_bytes = self._file.tell() - _PREFIX.size
        index = b"".join([json.dumps(header).encode(), b"\n", *self._checksums])
        self._file.write(index)
        size = self._file.tell()
        self._file.seek(0)
        self._file.write(_PREFIX.pack(_MAGIC, FORMAT, zlib.crc32(index), value_bytes, size))


class Store(Matrix):
    """A store on disk. It holds no file open, so it travels to other processes as a path and ids."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        value_bytes, index = self._read_index()
        text, _, sums = index.partition(b"\n")
        try:
            header = json.loads(text)
            notes = tuple(Text(note["template"], **note["values"]) for note in header["notes"])
            sheet = header["sheet"] and pd.DataFrame(
                header["sheet"]["data"], columns=header["sheet"]["columns"]
            )
            super().__init__(
                header["probes"], header["samples"], Origin(header["dtype"] == "uint16", notes, sheet)
            )
            self._checksums = np.frombuffer(sums, np.uint32)
        except (KeyError, TypeError, ValueError) as error:
            raise self._damaged("its header cannot be read") from error
        self._words = len(self.samples) * (1 if self.is_beta else 2)
        if value_bytes != 2 * self._words * len(self.probes) or len(self._checksums) != len(self.probes):
            raise self._damaged("its header does not match its values")

    def read_columns(self, start: int, stop: int) -> Block:
        """Every row of a run of columns. Checksums cover whole rows, so this is for a fresh file only."""
        words = 1 if self.is_beta else 2
        codes = np.empty((len(self.probes), words * (min(stop, len(self.samples)) - start)), np.uint16)
        with self._open() as file:
            for row in range(len(codes)):
                self._read(file, row * self._words + words * start, codes[row])
        if not self.is_beta:
            return codes.view(np.float32)
        block = np.empty(codes.shape, np.float32)
        decode(codes, block)
        return block

    def _content(self) -> Iterable[Any]:
        return [self._checksums]

    def _fill(self, rows: Ints, columns: Ints | None, out: Block) -> None:
        # A small buffer stays in the cache from the read, through the checksum, to the decoding.
        step = max(1, _READ_BYTES // (2 * self._words))
        buffer = np.empty((min(step, len(rows)), self._words), np.uint16)
        with self._open() as file:
            for first in range(0, len(rows), step):
                wanted, target = rows[first : first + step], out[first : first + step]
                codes = buffer[: len(wanted)]
                self._read_rows(file, wanted, codes)
                if not self.is_beta:
                    target[:] = codes.view(np.float32)[:, slice(None) if columns is None else columns]
                elif columns is None:
                    decode(codes, target)
                else:
                    decode_columns(codes, columns, target)

    def _read_rows(self, file: FileIO, rows: Ints, codes: Codes) -> None:
        breaks = (np.flatnonzero(rows[1:] != rows[:-1] + 1) + 1).tolist()
        for start, stop in zip([0, *breaks], [*breaks, len(rows)], strict=True):
            self._read(file, int(rows[start]) * self._words, codes[start:stop])
        wrong = checksums(codes) != self._checksums[rows]
        if wrong.any():
            raise self._damaged(f"the values of {self.probes[rows[wrong.argmax()]]} have changed")

    def _read(self, file: FileIO, word: int, codes: Codes) -> None:
        file.seek(_PREFIX.size + 2 * word)
        unread = codes.data.cast("B")
        while len(unread):
            if not (count := file.readinto(unread)):
                raise self._damaged("it ends early")
            unread = unread[count:]

    def _read_index(self) -> tuple[int, bytes]:
        with self._open() as file:
            prefix = file.read(_PREFIX.size)
            if len(prefix) < _PREFIX.size:
                raise self._damaged("it ends early")
            _, version, checksum, value_bytes, size = _PREFIX.unpack(prefix)
            if version > FORMAT:
                raise InputError(
                    f"{self.path.name} is a store of format {version}, newer than this cohortkit reads "
                    f"({FORMAT}). Upgrade cohortkit."
                )
            if (actual := self.path.stat().st_size) != size:
                raise self._damaged(
                    f"it has {actual:,} bytes, not {size:,}" if size else "it was never finished"
                )
            if not 0 < size - _PREFIX.size - value_bytes < 2**30:
                raise self._damaged("its header is lost")
            file.seek(_PREFIX.size + value_bytes)
            index = file.readall()
        if zlib.crc32(index) != checksum:
            raise self._damaged("its ids have changed")
        return value_bytes, index

    def _open(self) -> FileIO:
        try:
            return FileIO(self.path)
        except OSError as error:
            raise InputError(
                f"Cannot open the store {self.path}: {error.strerror}. On a cluster it must lie on shared "
                "storage."
            ) from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"The store {self.path.name} is truncated or damaged: {cause}. Import the matrix again."
        )
