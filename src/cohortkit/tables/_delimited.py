"""CSV, TSV and other text files."""

import codecs
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cohortkit.errors import InputError
from cohortkit.tables._bulk import Bulk
from cohortkit.tables._cells import is_number
from cohortkit.tables._encoding import find_encoding
from cohortkit.tables._header import Row
from cohortkit.tables._layout import frame_from_rows
from cohortkit.tables._options import Options
from cohortkit.tables._unpack import blocks, content_of, opener_of
from cohortkit.tables.limits import MAX_CELLS, MAX_LINE_BYTES, MAX_ROWS, MAX_TEXT_BYTES, check_limit

_SHOWN_AS = {"gb18030": "GBK (GB18030)", "cp1252": "Windows-1252"}
_SEPARATORS = "\t;,|"
_SAMPLE_LINES = 100
_BULK_BYTES = 2_000_000
_MARKUP = re.compile(r'<(?:!doctype|html|table|meta|\?xml)\b|(?:\[\s*)?\{\s*"', re.IGNORECASE)


def read_delimited(path: Path, options: Options) -> pd.DataFrame:
    """Read a text file, which may be compressed."""
    lines = _count_lines(path)
    codec = codecs.lookup(options.encoding or find_encoding(content_of(path, MAX_TEXT_BYTES), path.name)).name
    try:
        with opener_of(path)(path, "rt", encoding=codec, newline="") as file:
            rows, separator = _split(file, path.name)
            is_plain = codec == "utf-8" and opener_of(path) is open and separator != " "
            is_large = path.stat().st_size > _BULK_BYTES and options.last_row is None
            bulk = Bulk(path, separator, lines) if is_plain and is_large else None
            frame = frame_from_rows(rows, path.name, options, separator=separator, bulk=bulk)
    except UnicodeError:
        raise InputError(f"{path.name} is not {codec} text throughout. Give another --encoding.") from None
    if not codec.startswith("utf-8"):
        frame.attrs["reading"]["encoding"] = _SHOWN_AS.get(codec, codec.upper())
    return frame


def _count_lines(path: Path) -> int:
    """The number of lines, from a quick pass that holds little of the file and refuses one past a limit."""
    lines = cells = unfinished = 0
    for block in blocks(path, MAX_TEXT_BYTES):
        ending = b"\n" if b"\n" in block else b"\r"
        first_end = block.find(ending)
        unfinished += len(block) if first_end < 0 else first_end
        check_limit(f"A line of {path.name}", unfinished, "bytes", MAX_LINE_BYTES)
        if first_end >= 0:
            unfinished = len(block) - block.rfind(ending) - 1
        ends = block.count(ending)
        lines += ends
        cells += ends + max(block.count(sign) for sign in _SEPARATORS.encode())
        check_limit(path.name, lines - 1, "rows", MAX_ROWS)
        check_limit(path.name, cells, "cells", MAX_CELLS, "Keep only the columns that the analysis needs.")
    return lines + (unfinished > 0)


def _split(lines: Iterator[str], file: str) -> tuple[Iterator[Row], str]:
    """The rows of cells, and the separator between them."""
    head = [next(lines, "").removeprefix("\ufeff"), *itertools.islice(lines, _SAMPLE_LINES)]
    if _MARKUP.match("".join(head).lstrip()):
        raise InputError(f"{file} is a web page, XML or JSON, not a table. Save it as .xlsx or CSV.")
    if declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', head[0], re.IGNORECASE):
        head[0] = "\n"
    separator = declared[1] if declared else _find_separator(head)
    return _rows(itertools.chain(head, lines), separator, file), separator


def _find_separator(head: list[str]) -> str:
    """The separator that gives the most lines the same number of cells, the header among them."""
    scores: dict[str, tuple[int, int]] = {}
    for separator in _SEPARATORS + " ":
        try:
            rows = [row for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if any(row)]
        except csv.Error:
            continue
        width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))
        if separator == " " and (
            scores or count < len(rows) or not any(map(is_number, itertools.chain(*rows)))
        ):
            continue
        if width > 1:
            # A sign that splits quoted text leaves its quotation marks behind.
            scores[separator] = count, -sum(cell.count('"') for row in rows for cell in row)
    return max(scores, key=scores.__getitem__, default=",")


def _rows(lines: Iterator[str], separator: str, file: str) -> Iterator[Row]:
    # Only the strict reader notices a quote left open, but it also balks at a space after a closing one.
    sign = re.escape(separator)
    padded = re.compile(rf'([^"{sign}]"(?:"")*) +(?={sign}|\s*$)')
    lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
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
