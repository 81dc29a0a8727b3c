"""CSV, TSV and other text files. Arrow splits them all; an irregular one is first written out regularly."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cohortkit.compute import worker_count
from cohortkit.errors import InputError
from cohortkit.tables._cells import Cells
from cohortkit.tables._encoding import find_encoding
from cohortkit.tables._header import Row, is_empty
from cohortkit.tables._layout import frame_from_grid
from cohortkit.tables._options import Options
from cohortkit.tables._separator import SEPARATORS, find_separator
from cohortkit.tables._source import quoted
from cohortkit.tables._unpack import content_of
from cohortkit.tables.limits import (
    MAX_CELLS,
    MAX_LINE_BYTES,
    MAX_ROWS,
    MAX_TEXT_BYTES,
    check_limit,
    check_shape,
)

_SHOWN_AS = {"gb18030": "GBK (GB18030)", "cp1252": "Windows-1252"}
_SAMPLE_LINES = 100
# Arrow needs each row to lie within two blocks.
_BLOCK_BYTES = 2 * MAX_LINE_BYTES
_MARKUP = re.compile(r'<(?:!doctype|html|table|meta|\?xml)\b|(?:\[\s*)?\{\s*"', re.IGNORECASE)
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"\r\n])"?\s*', re.IGNORECASE)


def read_delimited(path: Path, options: Options) -> pd.DataFrame:
    """Read a text file, which may be compressed."""
    content = content_of(path, MAX_TEXT_BYTES)
    lines = _count_lines(content, path.name)
    codec = codecs.lookup(options.encoding or find_encoding(content, path.name)).name
    try:
        content = content if codec == "utf-8" else content.decode(codec).encode()
        content, separator = _with_separator(content.removeprefix(codecs.BOM_UTF8), path.name)
        text = _Text(content, separator, lines, path.name, options.last_row)
        frame = frame_from_grid(text, path.name, options)
    except UnicodeError:
        raise InputError(f"{path.name} is not {codec} text throughout. Give another --encoding.") from None
    if not codec.startswith("utf-8"):
        frame.attrs["reading"]["encoding"] = _SHOWN_AS.get(codec, codec.upper())
    return frame


def _count_lines(content: bytes, file: str) -> int:
    """About how many lines there are. A file past a limit is refused here, before it is decoded."""
    ending = b"\n" if content.find(b"\n", 0, MAX_LINE_BYTES + 1) >= 0 else b"\r"
    start = 0
    while len(content) - start > MAX_LINE_BYTES:
        end = content.rfind(ending, start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            check_limit(f"A line of {file}", len(content) - start, "bytes", MAX_LINE_BYTES)
        start = end + 1
    lines = content.count(ending)
    check_limit(file, lines - 1, "rows", MAX_ROWS)
    if len(content) > MAX_CELLS:
        check_shape(file, lines, max(map(content.count, SEPARATORS.encode())) // lines + 1)
    return lines


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _with_separator(content: bytes, file: str) -> tuple[bytes, str]:
    """The content, without Excel's line that declares a separator, and the separator."""
    head = list(itertools.islice(_lines(content), _SAMPLE_LINES)) or [""]
    if _MARKUP.match("".join(head).lstrip()):
        raise InputError(f"{file} is a web page, XML or JSON, not a table. Save it as .xlsx or CSV.")
    if declared := _DECLARED_SEPARATOR.fullmatch(head[0]):
        return b"\r\n" + content[len(head[0].encode()) :], declared[1]
    return content, find_separator(head) or ","


@dataclass(frozen=True)
class _Text:
    """A table as UTF-8 text."""

    content: bytes
    separator: str
    lines: int
    file: str
    last_row: int | None

    def rows(self) -> Iterator[Row]:
        # Only the strict reader notices a quote left open, but it also balks at a space after a closing one.
        sign = re.escape(self.separator)
        padded = re.compile(rf'([^"{sign}]"(?:"")*) +(?={sign}|\s*$)')
        lines = (padded.sub(r"\1", line) if '" ' in line else line for line in _lines(self.content))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            for done, row in enumerate(itertools.islice(reader, self.last_row), 1):  # noqa: B007
                yield row
        except csv.Error as error:
            raise InputError(
                f"Row {done + 1} of {self.file} cannot be split into cells ({error}). "
                "Look for a quotation mark that is not closed, or for a very long cell."
            ) from None

    def columns(self, header: Row, header_row: int) -> list[Cells]:
        check_shape(self.file, min(self.lines, self.last_row or self.lines) - header_row, len(header))
        if self.last_row is None and self._has_regular_cells():
            # Arrow refuses a row of another width. Rewriting mends it, or names it.
            with suppress(pa.ArrowInvalid):
                return _split(self.content, self.separator, len(header), header_row)
        rewritten = io.BytesIO()
        with io.TextIOWrapper(rewritten, "utf-8", newline="") as file:
            below = itertools.islice(enumerate(self.rows(), 1), header_row, None)
            writer = csv.writer(file)
            writer.writerow(range(len(header)))
            writer.writerows(self._fitted(row, header, number) for number, row in below)
            file.flush()
            try:
                return _split(rewritten.getvalue(), ",", len(header), 1)
            except pa.ArrowInvalid:
                raise InputError(
                    f"A row of {self.file} has more than {MAX_LINE_BYTES:,} bytes, which is the limit."
                ) from None

    def _has_regular_cells(self) -> bool:
        """Whether one sign parts the cells, and quotes only enclose them. Arrow overlooks an open one."""
        if self.separator == " " or not self.separator.isascii():
            return False
        if b'"' not in self.content:
            return True
        ends = rf"\x{ord(self.separator):02x}\r\n"
        cell = rf'(?:"(?:[^"]|"")*" *| *(?:[^" {ends}][^{ends}]*)?)'
        whole = pa.scalar(self.content, pa.large_binary())
        return bool(pc.match_substring_regex(whole, rf"\A{cell}(?:[{ends}]{cell})*\z").as_py())

    def _fitted(self, row: Row, header: Row, number: int) -> Row:
        """A row as wide as the header. Only empty cells may be cut off, and only unnamed ones added."""
        if len(row) == len(header):
            return row
        if not is_empty(row[len(header) :]):
            advice = "Put quotes around any text or number that contains the separator."
        elif any(header[len(row) :]) and not is_empty(row):
            advice = (
                "If the file is cut short, export it again; "
                f"if notes begin here, give --last-row {number - 1}."
            )
        else:
            return (row + [""] * len(header))[: len(header)]
        raise InputError(
            f"Row {number} of {self.file}, which starts {quoted(row[0])}, has {len(row)} cells where the "
            f"header has {len(header)}. {advice}"
        )


def _split(content: bytes, separator: str, width: int, skipped_rows: int) -> list[Cells]:
    names = list(map(str, range(width)))
    table = arrow_csv.read_csv(
        pa.py_buffer(content),
        arrow_csv.ReadOptions(
            column_names=names,
            skip_rows_after_names=skipped_rows,
            block_size=_BLOCK_BYTES,
            use_threads=len(content) > _BLOCK_BYTES and worker_count() > 1,
        ),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=b'"' in content, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return [column.combine_chunks() for column in table.columns]
