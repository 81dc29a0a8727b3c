"""Reading a text matrix: chunks of whole lines, scanned on threads and spooled in order."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np

from cohortkit.clock._data import geo, scales
from cohortkit.clock._data._scan_kernels import PADDING, index_lines, scan_lines
from cohortkit.clock._data.ids import check_ids, check_size, choose_orientation, is_probe
from cohortkit.clock._data.layout import read_layout, split
from cohortkit.clock._data.matrix import Block, Matrix, Origin
from cohortkit.clock._data.request import Request, choose_samples, left_out
from cohortkit.clock._data.spool import Spool, Workspace, transposed
from cohortkit.clock._data.stream import TextStream
from cohortkit.compute import Floats, Ints, progress, worker_count
from cohortkit.errors import InputError
from cohortkit.tables import Decimal, NotANumberError, parse_numbers
from cohortkit.text import Text

_CHUNK_BYTES = 2**22
_CHUNK_LINES = 2**15
# One thread feeds them all, and cannot keep more busy.
_MAX_THREADS = 4
_COMPETITION_SAMPLE = re.compile(r"(train|test)\d+")


@dataclass
class _Chunk:
    """Whole lines of text. A row of `spans` holds a line's start, end and number in the file."""

    text: bytearray
    spans: Ints
    ids: list[str]
    consumed: int


@dataclass
class _Rows:
    ids: list[str]
    values: Block
    clipped: int
    consumed: int


def read_text(stream: TextStream, request: Request, workspace: Workspace) -> Matrix:
    """The matrix in a stream, with probes in rows, as betas."""
    return _Reader(stream, request).read(workspace)


class _Reader:
    def __init__(self, stream: TextStream, request: Request) -> None:
        self.stream, self.request, self.layout = stream, request, read_layout(stream)
        names, id_field = self.layout.names, self.layout.id_field
        fields = [at for at in range(id_field + 1, len(names)) if names[at]]
        if not fields:
            raise InputError(f"{stream.name} has no named column after its ids, which must come first.")
        headings = [names[at] for at in fields]
        orientation = choose_orientation(request.orientation, self.layout.row_ids, headings, stream.name)
        self.probes_in_rows = orientation == "probes-in-rows"
        kept, self.notes = (
            choose_samples(headings) if self.probes_in_rows else request.choose_probes(headings, stream.name)
        )
        self.columns = [headings[at] for at in kept]
        check_ids(self.columns, "sample" if self.probes_in_rows else "probe", stream.name)
        self.fields = np.array(fields)[kept]
        self.blanks = np.array([at for at in range(id_field + 1, len(names)) if not names[at]], np.int64)
        self.fewest, self.most = fields[-1] + 1, len(names)
        self.only_probes = self.probes_in_rows and request.orientation is None and request.scale != "raw"
        self.spare: list[bytearray] = []

    def read(self, workspace: Workspace) -> Matrix:
        stream, chunks = self.stream, self._chunks()
        first = next(chunks)
        self.scale = scales.choose_scale(
            self.request.scale, self._scan(first.text, first.spans), self._is_competition(), stream.name
        )
        ids: list[str] = []
        clipped = done = 0
        with Spool(workspace, self.scale != "raw") as spool, progress("Reading", stream.size) as advance:
            for rows in self._in_order(chain([first], chunks)):
                ids += rows.ids
                clipped += rows.clipped
                check_size(len(ids), "probe" if self.probes_in_rows else "sample", stream.name)
                spool.append(rows.values, stream.size and rows.consumed / stream.size)
                advance(rows.consumed - done)
                done = rows.consumed
            if self.probes_in_rows and not ids:
                raise self.request.none_found(self.layout.row_ids, stream.name)
            check_ids(ids, "probe" if self.probes_in_rows else "sample", stream.name)
            matrix = spool.finish(ids, self.columns, self._origin(clipped))
        return matrix if self.probes_in_rows else transposed(matrix, workspace)

    def _is_competition(self) -> bool:
        corner = self.layout.names[self.layout.id_field]
        return corner == "cpgsite" and all(map(_COMPETITION_SAMPLE.fullmatch, self.columns))

    def _origin(self, clipped: int) -> Origin:
        layout, notes = self.layout, [*self.notes, *scales.scale_notes(self.scale, clipped)]
        if leading := [name for name in layout.names[: layout.id_field] if name]:
            notes.append(left_out(leading))
        if layout.skipped:
            notes.append(Text("Lines above the matrix's header were skipped: {count}.", count=layout.skipped))
        if not self.stream.encoding.startswith("utf-8"):
            notes.append(
                Text(
                    "The matrix was read as {encoding}; if its ids look wrong, set the option encoding.",
                    encoding=self.stream.encoding,
                )
            )
        return Origin(self.scale != "raw", tuple(notes), layout.sheet)

    def _chunks(self) -> Iterator[_Chunk]:
        """Cut the stream at line ends. A series matrix must close with its end marker."""
        rest, line, more, closed = self.layout.body, self.layout.lines_before_body + 1, True, False
        while more or rest:
            text, size, more = self._refill(rest, more)
            whole = text.rfind(b"\n", 0, size) + 1 if more else size
            spans, ids, seen, used = self._index(text, whole)
            spans[:, 2] += line
            rest, line = bytes(text[used:size]), line + seen
            if closed and ids:
                raise InputError(f"{self.stream.name} goes on after its table ends, at line {spans[0, 2]:,}.")
            if ids and ids[-1] == geo.TABLE_END:
                closed, spans, ids = True, spans[:-1], ids[:-1]
            if ids:
                yield _Chunk(text, spans, ids, self.stream.consumed)
        if self.layout.is_geo and not closed:
            raise InputError(f"{self.stream.name} is truncated: it lacks the line {geo.TABLE_END}.")

    def _refill(self, rest: bytes, more: bool) -> tuple[bytearray, int, bool]:
        self.stream.check_line(len(rest) - rest.rfind(b"\n") - 1)
        room = max(_CHUNK_BYTES, 2 * len(rest) if b"\n" not in rest else len(rest) + 1)
        text = self.spare.pop() if self.spare else bytearray()
        if len(text) < room + PADDING:
            text = bytearray(room + PADDING)
        text[: len(rest)] = rest
        size = len(rest) + (self.stream.readinto(memoryview(text)[len(rest) : room]) if more else 0)
        return text, size, size == room

    def _index(self, text: bytearray, size: int) -> tuple[Ints, list[str], int, int]:
        spans, joined = np.empty((_CHUNK_LINES, 3), np.int64), np.empty(size + 1, np.uint8)
        kept, seen, written, used = index_lines(
            np.frombuffer(text, np.uint8),
            size,
            ord(self.layout.separator),
            self.layout.id_field,
            spans,
            joined,
        ).tolist()
        raw = self.stream.decode(joined[:written].tobytes())
        ids = raw.split("\n")[:-1]
        if not raw.replace("\n", "").isalnum():
            ids = [
                name.strip().removeprefix('"').removesuffix('"').replace('""', '"').strip() for name in ids
            ]
        return spans[:kept].copy(), ids, seen, min(used, size)

    def _in_order(self, chunks: Iterator[_Chunk]) -> Iterator[_Rows]:
        """Convert chunks on threads. `parallel_map` would not do: it holds all its tasks at once."""
        threads = min(worker_count(), _MAX_THREADS)
        pending: deque[Future[_Rows]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for chunk in chunks:
                if threads == 1:
                    yield self._convert(chunk)
                    continue
                pending.append(pool.submit(self._convert, chunk))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _convert(self, chunk: _Chunk) -> _Rows:
        spans, ids = chunk.spans, chunk.ids
        if self.probes_in_rows and self.request.probes is not None:
            self._scan(chunk.text, spans[-1:])  # unwanted or not, a cut-off last line must be noticed
            wanted = self.request.wanted(ids)
            spans, ids = spans[wanted], [ids[at] for at in wanted]
        elif self.only_probes and not all(map(is_probe, ids)):
            at = [*map(is_probe, ids)].index(False)
            raise InputError(
                f"Line {spans[at, 2]:,} of {self.stream.name} starts with {ids[at][:40]!r}, which is not a "
                "probe id like the others. Remove it if it is a note or a summary, or set orientation to "
                "keep it."
            )
        elif not self.probes_in_rows:
            check_ids(ids, "sample", self.stream.name)
        values = self._scan(chunk.text, spans)
        clipped = scales.to_betas(
            values, self.scale, lambda row, column: self._place(spans[row, 2], self.columns[column])
        )
        self.spare.append(chunk.text)
        return _Rows(ids, values, clipped, chunk.consumed)

    def _scan(self, text: bytearray, spans: Ints) -> Block:
        # Short lines must be refused before room is made for their values.
        for start, end, number in spans[spans[:, 1] - spans[:, 0] < self.fewest - 1][:1]:
            self._read_unusual_line(bytes(text[start:end]), number)
        values = np.empty((len(spans), len(self.columns)), np.float32)
        separator, decimal = ord(self.layout.separator), ord(self.layout.decimal)
        widths = np.array([self.fewest, self.most])
        understood = scan_lines(
            np.frombuffer(text, np.uint8), spans, separator, decimal, self.fields, self.blanks, widths, values
        )
        for row in np.flatnonzero(~understood):
            start, end, number = spans[row]
            values[row] = self._read_unusual_line(bytes(text[start:end]), number)
        return values

    def _read_unusual_line(self, text: bytes, number: int) -> Floats:
        """Read a line that the scanner declined by the rules of every other table, or say what is wrong."""
        count = text.count(self.layout.separator.encode()) + 1
        cells = split(self.stream.decode(text), self.layout.separator) if count < 3 * self.most else []
        if not self.fewest <= len(cells) <= self.most:
            raise InputError(
                f"Line {number:,} of {self.stream.name} has {len(cells) or count:,} fields where "
                f"{self.fewest:,} were expected. The file is truncated or damaged there."
            )
        for at in self.blanks[self.blanks < len(cells)].tolist():
            if cells[at]:
                raise InputError(
                    f"{self._place(number, at + 1)} holds {cells[at][:40]!r}, but has no heading."
                )
        return self._read_unusual_cells([cells[at] for at in self.fields], number)

    def _read_unusual_cells(self, cells: list[str], line: int) -> Floats:
        try:
            values = parse_numbers([cell.removesuffix("%") for cell in cells], Decimal(self.layout.decimal))
        except NotANumberError as error:
            cause = "has another decimal mark than the rest" if error.ambiguous else "is not a number"
            raise InputError(
                f"{self._place(line, self.columns[error.position])} holds {cells[error.position][:40]!r}, "
                f"which {cause}. Correct it, or leave it empty if it is missing."
            ) from None
        if self.request.scale != "percent":
            values[[cell.endswith("%") for cell in cells]] /= 100
        return np.where(np.isinf(values), values, values.clip(-1e38, 1e38))

    def _place(self, line: int, column: str | int) -> str:
        return f"Line {line:,}, column {column!r} of {self.stream.name}"
