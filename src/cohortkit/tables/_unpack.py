"""Files that may be compressed, opened only once they are known to be within a limit."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cohortkit.errors import InputError
from cohortkit.tables.limits import check_limit

_BLOCK_BYTES = 1 << 16
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def opener_of(path: Path) -> Callable[..., Any]:
    """The function that opens a plain, gzip, bzip2 or xz file."""
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), open)


def blocks(path: Path, limit: int) -> Iterator[bytes]:
    """A file's unpacked content in small blocks. It is refused as soon as it passes ``limit`` bytes."""
    check_limit(path.name, path.stat().st_size, "bytes", limit)
    size = 0
    try:
        with opener_of(path)(path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                size += len(block)
                check_limit(path.name, size, "bytes when unpacked", limit)
                yield block
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path.name} is cut short or damaged: {error}.") from None


def content_of(path: Path, limit: int) -> bytes:
    """A file's whole unpacked content, which is held only once it is known to be within ``limit`` bytes."""
    for _ in blocks(path, limit):
        pass
    with opener_of(path)(path, "rb") as file:
        return bytes(file.read())
