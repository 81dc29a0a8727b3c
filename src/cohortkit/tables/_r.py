"""The data frames in RDS and RData files.

rdata's own conversion is not used: it knows no dates or labels, merges columns of one name, and stops at
other objects in a saved workspace.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject, RObjectType

from cohortkit.errors import InputError
from cohortkit.tables._column_types import frame_of, unreadable
from cohortkit.tables._dates import DAY_SECONDS, from_seconds
from cohortkit.tables._options import Options, chosen_name
from cohortkit.tables._r_parser import parse
from cohortkit.tables._source import listed, remember_labels
from cohortkit.tables._unpack import content_of
from cohortkit.tables.limits import MAX_UNPACKED_BYTES

_ARRAYS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL)


def read_r(path: Path, options: Options) -> pd.DataFrame:
    """Read the data frame that was asked for, or the only one."""
    parsed = parse(content_of(path, MAX_UNPACKED_BYTES))
    reader = _Reader(options.encoding or parsed.extra.encoding or "utf-8")
    try:
        frames = reader.frames_in(parsed.object, path.stem)
        if not frames:
            raise InputError(f"{path.name} holds no data frame.")
        if len(frames) > 1 and options.sheet is None:
            raise InputError(
                f"{path.name} holds several data frames: {listed(list(frames))}. "
                "Choose one with --sheet (sheet= in Python)."
            )
        return reader.frame(frames[chosen_name(list(frames), options.sheet or 1, path.name, "data frame")])
    except UnicodeError:
        raise InputError(f"The text in {path.name} is not {reader.encoding}. Give --encoding.") from None


@dataclass
class _Reader:
    """Turns R's objects into pandas's. ``encoding`` is that of text which does not state its own."""

    encoding: str
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)

    def frames_in(self, node: RObject, name: str) -> dict[str, RObject]:
        """The data frames in a workspace or a named list, or the object itself."""
        if self._is_frame(node):
            return {name: node}
        members = self._pairs(node)
        if node.info.type is RObjectType.VEC:
            members = dict(zip(self._attribute(node, "names"), node.value, strict=False))
        return {name: member for name, member in members.items() if self._is_frame(member)}

    def frame(self, node: RObject) -> pd.DataFrame:
        row_names = self._attribute(node, "row.names")
        # Plain row numbers are stored as NA and their count.
        count = abs(int(row_names[1])) if row_names[:1] == [None] else len(row_names)
        members = zip(self._attribute(node, "names"), node.value, strict=True)
        columns = [column for name, member in members for column in self._columns(name or "", member, count)]
        if isinstance(next(iter(row_names), None), str) and "row_name" not in dict(columns):
            columns.insert(0, ("row_name", row_names))
        frame = frame_of([name for name, _ in columns], [values for _, values in columns])
        return remember_labels(frame, self.labels, self.descriptions)

    def _columns(self, name: str, node: RObject, count: int) -> Iterator[tuple[str, Any]]:
        """One column or, for a matrix such as a Surv object, each of its columns."""
        if node.info.type not in (*_ARRAYS, RObjectType.STR):
            yield name, unreadable(count)
        elif count and len(node.value) > count:
            parts = np.split(self._values(node), len(node.value) // count)
            dimensions = self._pairs(node.attributes).get("dimnames")
            headings = self._list(dimensions.value[1]) if dimensions and len(dimensions.value) == 2 else []
            for heading, part in zip(headings or range(1, len(parts) + 1), parts, strict=True):
                yield f"{name}.{heading}", _with_blanks(part)
        else:
            self._keep_labels(name, node)
            yield name, self._column(node)

    def _column(self, node: RObject) -> Any:
        classes, values = self._attribute(node, "class"), self._values(node)
        if "factor" in classes:
            codes, levels = pd.factorize(np.array(self._attribute(node, "levels"), dtype=object))
            return pd.Categorical.from_codes(np.append(-1, codes)[np.ma.filled(values, 0)], levels)
        if "integer64" in classes:
            whole = values.view(np.int64)
            return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
        values = _with_blanks(values)
        if "Date" in classes:
            return from_seconds(values * float(DAY_SECONDS), "1970-01-01")
        if "POSIXct" in classes:
            moments = pd.DatetimeIndex(from_seconds(values, "1970-01-01"), tz="UTC")
            return moments.tz_convert(next(iter(self._attribute(node, "tzone")), "") or "UTC")
        # The haven package keeps SPSS's codes for a blank beside the values.
        is_blank = pd.Series(values).isin(self._attribute(node, "na_values"))
        if limits := self._attribute(node, "na_range"):
            is_blank |= pd.Series(values).between(*limits)
        return pd.Series(values).mask(is_blank) if is_blank.any() else values

    def _keep_labels(self, name: str, node: RObject) -> None:
        attributes = self._pairs(node.attributes)
        if labels := attributes.get("labels"):
            pairs = zip(self._list(labels), self._attribute(labels, "names"), strict=False)
            self.labels[name] = {code: label for code, label in pairs if not pd.isna(code)}
        self.descriptions[name] = next(iter(self._list(attributes.get("label"))), "")

    def _is_frame(self, node: RObject) -> bool:
        return node.info.type is RObjectType.VEC and "data.frame" in self._attribute(node, "class")

    def _attribute(self, node: RObject, name: str) -> list[Any]:
        return self._list(self._pairs(node.attributes).get(name))

    def _pairs(self, node: RObject | None) -> dict[str, RObject]:
        """The members of a linked list, by name."""
        pairs = {}
        while node is not None and node.info.type is RObjectType.LIST and node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            pairs[self._texts([symbol.value])[0]], node = node.value
        return pairs

    def _list(self, node: RObject | None) -> list[Any]:
        is_vector = node is not None and node.info.type in (*_ARRAYS, RObjectType.STR)
        return list(self._values(node).tolist()) if is_vector else []

    def _values(self, node: RObject) -> Any:
        return np.array(self._texts(node.value), object) if node.info.type is RObjectType.STR else node.value

    def _texts(self, cells: list[RObject]) -> list[Any]:
        codecs = {flags: self._codec(flags) for flags in {cell.info.gp for cell in cells}}
        return [None if cell.value is None else cell.value.decode(codecs[cell.info.gp]) for cell in cells]

    def _codec(self, flags: int) -> str:
        # R itself reads text that is marked as Latin-1 as Windows-1252.
        marked = {CharFlags.UTF8: "utf-8", CharFlags.ASCII: "utf-8", CharFlags.LATIN1: "cp1252"}
        return next((codec for flag, codec in marked.items() if flags & flag), self.encoding)


def _with_blanks(values: Any) -> Any:
    """NA as plain NaN. It comes masked or, among floats, as a NaN that sets off a warning in each sum."""
    if np.ma.is_masked(values):
        return values.astype(float).filled(np.nan)
    if values.dtype.kind == "f":
        return np.where(np.isnan(values), np.nan, values)
    return np.asarray(values, np.int64 if values.dtype.kind == "i" else None)
