"""CSV, TSV and other text files."""

import codecs
import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cohortkit.errors import InputError
from cohortkit.tables._encoding import find_encoding
from cohortkit.tables._layout import Row, frame_from_rows
from cohortkit.tables._options import Options
from cohortkit.tables._unpack import unpacked
from cohortkit.tables.limits import MAX_LINE_BYTES, MAX_TEXT_BYTES, check_limit, check_shape

_SHOWN_AS = {"gb18030": "GBK (GB18030)", "cp1252": "Windows-1252"}
_SEPARATORS = "\t;,|"
_SAMPLE_LINES = 100


def read_delimited(path: Path, options: Options) -> pd.DataFrame:
    """Read a text file, which may be compressed."""
    text, encoding = _decode(_checked_bytes(path), path.name, options.encoding)
    head = list(itertools.islice(_lines(text), _SAMPLE_LINES))
    declared = head[0].strip().strip('"') if head else ""
    is_declared = len(declared) == 5 and declared.lower().startswith("sep=")
    separator = declared[-1] if is_declared else _find_separator(head)
    rows = _rows(_lines(text), separator, path.name)
    if is_declared:
        rows = itertools.chain([[]], itertools.islice(rows, 1, None))
    frame = frame_from_rows(rows, path.name, options, separator=separator)
    frame.attrs["reading"]["encoding"] = encoding
    return frame


def _checked_bytes(path: Path) -> bytes:
    """The file's content, once a pass that holds little of it has found it within the limits."""
    lines = separators = line_length = 0
    for block in unpacked(path, MAX_TEXT_BYTES):
        ends = max(block.count(b"\n"), block.count(b"\r"))
        line_length = 0 if ends else line_length + len(block)
        check_limit(f"A line of {path.name}", line_length, "bytes", MAX_LINE_BYTES)
        lines += ends
        separators += max(block.count(separator.encode()) for separator in _SEPARATORS)
        check_shape(path.name, lines - _SAMPLE_LINES, 1)
    return b"".join(unpacked(path, MAX_TEXT_BYTES))


def _decode(content: bytes, file: str, encoding: str | None) -> tuple[str, str | None]:
    """The text, and the name of its encoding unless that is UTF-8."""
    codec = codecs.lookup(encoding or find_encoding(content, file)).name
    try:
        text = content.decode(codec).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file} is not {codec} text: {error}. Give another --encoding.") from None
    return text, None if codec.startswith("utf-8") else _SHOWN_AS.get(codec, codec.upper())


def _lines(text: str) -> Iterator[str]:
    # StringIO takes four bytes for a character, so it gets the text in pieces.
    start = 0
    while start < len(text):
        stop = text.find("\n", start + 1_000_000) + 1 or len(text)
        yield from io.StringIO(text[start:stop], newline="")
        start = stop


def _find_separator(head: list[str]) -> str:
    """The separator that gives the most lines the same number of cells, the header among them."""
    scores: dict[str, int] = {}
    for separator in _SEPARATORS + " ":
        try:
            rows = [row for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if any(row)]
        except csv.Error:
            continue
        width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))
        if width > 1 and (separator != " " or (count == len(rows) and not scores)):
            scores[separator] = count
    return max(scores, key=scores.__getitem__, default=",")


def _rows(lines: Iterator[str], separator: str, file: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for done, row in enumerate(reader, 1):  # noqa: B007
            yield row
    except csv.Error as error:
        raise InputError(
            f"Row {done + 1} of {file} cannot be split into cells ({error}). "
            "Look for a quotation mark that is not closed, or for a very long cell."
        ) from None
