"""Bytes to text."""

from cohortkit.errors import InputError

# With Big5 among them, GBK files are often mistaken for it.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]


def find_encoding(content: bytes, file: str) -> str:
    """The name of the codec that reads this text. A byte-order mark may be left in what it decodes."""
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if best is None:
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16, GBK or Windows-1252. If it is text, give --encoding."
        )
    return best.encoding
