"""Files that may be compressed, unpacked no further than a limit."""

import bz2
import io
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib

from cohortkit.errors import InputError
from cohortkit.tables.limits import check_limit

#: How a compressed file starts, and the function that opens it.
UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
UNPACKING_ERRORS: tuple[Any, ...] = (EOFError, OSError, isal_zlib.error, lzma.LZMAError)
_BLOCK_BYTES = 1 << 20


def content_of(path: Path, limit: int) -> bytes:
    """The content of a plain, gzip, bzip2 or xz file. It is refused as soon as it passes ``limit`` bytes."""
    check_limit(path.name, path.stat().st_size, "bytes", limit)
    with path.open("rb") as file:
        start = file.read(8)
    unpack = next((opener for magic, opener in UNPACKERS.items() if start.startswith(magic)), None)
    if unpack is None:
        return path.read_bytes()
    content = io.BytesIO()
    try:
        with unpack(path) as file:
            while content.write(file.read(_BLOCK_BYTES)):
                check_limit(path.name, content.tell(), "bytes when unpacked", limit)
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path.name} is cut short or damaged: {error}.") from None
    return content.getvalue()
