"""rdata's parser, made quick for columns of text. It gives R's objects as they are stored."""

import struct
import warnings
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._xdr import ParserXDR

# How R's usual, portable format starts: in an RDS file, and in the two versions of RData.
_XDR_STARTS = (b"X\n", b"RDX2\nX\n", b"RDX3\nX\n")
_FLAGS_AND_LENGTH = struct.Struct(">ii")
_TYPE_AND_ATTRIBUTE_BITS = 0xFFF


def parse(content: bytes) -> Any:
    """The ``RData`` tree of an unpacked file."""
    compact = {**DEFAULT_ALTREP_MAP, b"compact_intseq": _sequence}
    start = next(filter(content.startswith, _XDR_STARTS), None)
    with warnings.catch_warnings(action="ignore"):
        if start is None:
            return parse_data(content, altrep_constructor_dict=compact)
        parser = _Parser(
            memoryview(content)[len(start) :], expand_altrep=True, altrep_constructor_dict=compact
        )
        return parser.parse_all()


def _sequence(state: RObject) -> tuple[RObjectInfo, Any]:
    """A column such as ``10:1``, which rdata cuts short if it falls."""
    count, first, step = map(int, state.value)
    return RObjectInfo(RObjectType.INT, False, False, False, 0, 0), first + step * np.arange(count)


class _Parser(ParserXDR):  # type: ignore[misc]
    def _parse_vector_value(self, *references: Any) -> list[RObject]:
        """As rdata's, which spends ten microseconds on each string. Equal strings are one object here."""
        cells = []
        known: dict[tuple[int, bytes | None], RObject] = {}
        kinds: dict[int, RObjectInfo] = {}
        read, plain_string = self.file.read, RObjectType.CHAR.value
        for _ in range(self.parse_int()):
            start = read(8)
            flags, length = _FLAGS_AND_LENGTH.unpack(start.ljust(8))
            if flags & _TYPE_AND_ATTRIBUTE_BITS != plain_string:
                self.file.seek(-len(start), 1)
                cells.append(self.parse_R_object(*references))
                continue
            key = flags, read(length) if length >= 0 else None
            if key not in known:
                if flags not in kinds:
                    kinds[flags] = RObjectInfo(RObjectType.CHAR, False, False, False, flags >> 12, 0)
                known[key] = RObject(kinds[flags], key[1], None)
            cells.append(known[key])
        return cells
