"""The content of a file that may be compressed, a block at a time and within a limit."""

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
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def unpacked(path: Path, limit: int) -> Iterator[bytes]:
    """Blocks of a plain, gzip, bzip2 or xz file, which is refused as soon as it passes ``limit`` bytes."""
    check_limit(path.name, path.stat().st_size, "bytes", limit)
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), open)
    size = 0
    try:
        with opener(path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                size += len(block)
                check_limit(path.name, size, "bytes when unpacked", limit)
                yield block
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path.name} is cut short or damaged: {error}.") from None
