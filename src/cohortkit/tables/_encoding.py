"""Bytes to text."""

from cohortkit.errors import InputError

# With Big5 among them, GBK files are often mistaken for it.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]


def find_encoding(content: bytes, file: str) -> str:
    """The name of the codec that reads this text. A byte-order mark may be left in what it decodes."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=10.0, steps=3, chunk_size=2000, preemptive_behaviour=False
    )
    best = matches.best()
    if best is None:
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16, GBK or Windows-1252. If it is text, give --encoding."
        )
    # Its ranking puts GBK above UTF-8 for a lone accent or unit sign, but valid UTF-8 is no accident.
    is_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)
    return "utf_8" if is_utf8 and not best.encoding.startswith("utf_16") else best.encoding
