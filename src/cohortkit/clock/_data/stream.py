"""A file or pipe, packed or not, in any encoding, as one forward stream of UTF-8."""

import codecs
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from cohortkit.errors import InputError
from cohortkit.tables import UNPACKERS, UNPACKING_ERRORS, find_encoding

MAX_LINE_BYTES = 64 * 2**20
# Real matrices unpack to 2 to 6 times their size.
MAX_UNPACKED_RATIO = 200
_ALWAYS_UNPACKED = 128 * 2**20
_HEAD_BYTES = 2**18
_DAMAGE = (*UNPACKING_ERRORS, zipfile.BadZipFile, zlib.error)


class TextStream:
    """UTF-8 bytes whose lines end in LF or CRLF.

    Attributes
    ----------
    size
        The bytes on disk, or None for a pipe.
    """

    def __init__(self, file: Any, name: str, size: int | None, encoding: str | None) -> None:
        self.name, self.size = name, size
        self._delivered = 0
        with self._naming_damage():
            self._packed = _Replay(file)
            unpack = next((f for magic, f in UNPACKERS.items() if self._packed.head.startswith(magic)), None)
            plain = _Replay(unpack(io.BufferedReader(self._packed))) if unpack else self._packed
        if not plain.head:
            raise InputError(f"{name} is empty.")
        self.encoding = _codec(encoding or find_encoding(_whole_characters(plain.head), name))
        self._reader: io.BufferedReader[Any] = io.BufferedReader(plain)
        ends_lines_with_return = b"\n" not in plain.head and b"\r" in plain.head
        if not self.encoding.startswith("utf-8") or ends_lines_with_return:
            self._reader = io.BufferedReader(_Recoded(self._reader, self.encoding))

    @property
    def consumed(self) -> int:
        """How many of the bytes on disk have been read."""
        return self._packed.count

    def readline(self) -> bytes:
        with self._naming_damage():
            line = self._reader.readline(MAX_LINE_BYTES + 1)
        self.check_line(len(line))
        self._count(len(line))
        return line

    def readinto(self, buffer: memoryview) -> int:
        """Fill the buffer, unless the stream ends first."""
        with self._naming_damage():
            count = self._reader.readinto(buffer)
        self._count(count)
        return count

    def decode(self, text: bytes) -> str:
        with self._naming_damage():
            return text.decode().removeprefix("\ufeff")

    def check_line(self, length: int) -> None:
        if length > MAX_LINE_BYTES:
            raise InputError(
                f"{self.name} has a line of over {MAX_LINE_BYTES >> 20} MiB, which is the limit."
            )

    def _count(self, count: int) -> None:
        self._delivered += count
        if self._delivered > max(_ALWAYS_UNPACKED, MAX_UNPACKED_RATIO * self.consumed):
            raise InputError(
                f"{self.name} unpacks to over {MAX_UNPACKED_RATIO} times its size, which is the limit."
            )

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise InputError(f"{self.name} is damaged or not {self.encoding} text. Set encoding.") from error
        except _DAMAGE as error:
            raise InputError(f"{self.name} is truncated or damaged: {error}") from error


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextStream]:
    """Open a file, a named pipe or, as ``-``, standard input."""
    if str(path) == "-":
        yield TextStream(sys.stdin.buffer, "standard input", None, encoding)
        return
    with ExitStack() as stack:
        size = path.stat().st_size if path.is_file() else None
        try:
            if size and path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(path))
                member = _only_member(archive, path.name)
                file, size = stack.enter_context(archive.open(member)), member.file_size
            else:
                file = stack.enter_context(path.open("rb"))
        except (OSError, RuntimeError, zipfile.BadZipFile) as error:
            raise InputError(f"Cannot read {path}, which may be damaged: {error}") from error
        yield TextStream(file, path.name, size, encoding)


def _codec(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise InputError(
            f"The encoding {name!r} is unknown. Usual ones are utf-8, gbk, big5 and cp1252."
        ) from None
    return codecs.lookup(name).name


def _whole_characters(head: bytes) -> bytes:
    """No byte below the digits is part of a longer character, except in UTF-16, where the length is even."""
    return (
        head if len(head) < _HEAD_BYTES or b"\0" in head else head.rstrip(bytes(range(ord("0"), 256))) or head
    )


def _only_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not (m.is_dir() or m.filename.startswith("__MACOSX/"))]
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files. Unpack it, and name the matrix.")
    if members[0].file_size > max(_ALWAYS_UNPACKED, MAX_UNPACKED_RATIO * members[0].compress_size):
        raise InputError(f"{name} unpacks to over {MAX_UNPACKED_RATIO} times its size, which is the limit.")
    return members[0]


class _Replay(io.RawIOBase):
    """Lets the head of a stream be looked at before it is read, even in a pipe."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.head: bytes = file.read(_HEAD_BYTES)
        self._unread = io.BytesIO(self.head)
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._unread.readinto(buffer) or self._file.readinto(buffer)
        self.count += count
        return count


class _Recoded(io.RawIOBase):
    def __init__(self, file: Any, encoding: str) -> None:
        self._text = io.TextIOWrapper(file, encoding)
        self._unread = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._unread.readinto(buffer):
            return count
        self._unread = io.BytesIO(self._text.read(_HEAD_BYTES).encode())
        return self._unread.readinto(buffer)
