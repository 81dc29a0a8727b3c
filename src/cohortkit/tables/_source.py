"""What a frame remembers of its file, in ``attrs``, and the messages that draw on it."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from cohortkit.errors import InputError
from cohortkit.text import Text

_ROWS_NAMED = 5


class Remembered(dict[str, Any]):
    """A dictionary that pandas shares between frames; it would copy a plain one at every step."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


def reading_of(frame: pd.DataFrame) -> Mapping[str, Any]:
    """How the frame's file was read; empty for a frame that the user made."""
    reading: Mapping[str, Any] = frame.attrs.get("reading", {})
    return reading


def remember_labels(
    frame: pd.DataFrame, of_values: Mapping[str, Mapping[Any, str]], of_columns: Mapping[str, str | None]
) -> pd.DataFrame:
    """Keep a file's labels with its frame."""
    for key, labels in ("value_labels", of_values), ("column_labels", of_columns):
        frame.attrs[key] = Remembered({name: label for name, label in labels.items() if label})
    return frame


def value_labels(frame: pd.DataFrame, column: str) -> Mapping[Any, str]:
    """The labels that an SPSS, Stata, SAS or R file gives to a column's codes."""
    labels: Mapping[Any, str] = frame.attrs.get("value_labels", {}).get(column, {})
    return labels


def column_label(frame: pd.DataFrame, column: str) -> str:
    """The description that an SPSS, Stata, SAS or R file gives to a column, or else its name."""
    return str(frame.attrs.get("column_labels", {}).get(column) or column)


def reading_notes(frame: pd.DataFrame) -> list[Text]:
    """Sentences for a summary or report on whatever was not plain about the frame's file."""
    reading = reading_of(frame)
    notes = []
    if encoding := reading.get("encoding"):
        notes.append(
            Text(
                "The file was read as {encoding} text. If names look garbled, give --encoding.",
                encoding=encoding,
            )
        )
    if sheet := reading.get("sheet"):
        notes.append(Text("The data are from the sheet {sheet}.", sheet=sheet))
    if reading.get("title"):
        notes.append(
            Text("The column names are in row {row}; the text above was skipped.", row=reading["header_row"])
        )
    if last_row := reading.get("last_row"):
        notes.append(Text("As asked, nothing below row {row} was read.", row=last_row))
    if reading.get("decimal") == ",":
        notes.append(Text("Numbers were read with a decimal comma."))
    return notes


def name_rows(frame: pd.DataFrame, rows: Any) -> str:
    """Name rows, given as a mask or as positions, as their owner sees them: ``rows 3, 7 and 2 more``.

    A file's rows are numbered as a spreadsheet shows them. Those of any other frame count from 1, and
    their index is given too.
    """
    positions = np.atleast_1d(rows)
    if positions.dtype == bool:
        positions = np.flatnonzero(positions)
    shown = positions[:_ROWS_NAMED]
    more = f" and {len(positions) - len(shown):,} more" if len(positions) > len(shown) else ""
    noun = "row" if len(positions) == 1 else "rows"
    labels = frame.index[shown].tolist()
    if _follows_file(frame):
        return f"{noun} {_joined(_file_row(reading_of(frame), label) for label in labels)}{more}"
    return f"{noun} {_joined(shown + 1)} (index {_joined(labels)}){more}"


def _follows_file(frame: pd.DataFrame) -> bool:
    """Whether the index still holds the positions that the rows had when they were read."""
    count, index = reading_of(frame).get("rows"), frame.index
    if count is None or index.dtype.kind != "i" or len(index) == 0:
        return False
    renumbered = len(index) != count and index.equals(pd.RangeIndex(len(index)))
    return not renumbered and bool(index.min() >= 0 and index.max() < count)


def _file_row(reading: Mapping[str, Any], position: int) -> int:
    row: int = reading.get("header_row", 0) + 1 + position
    for empty_row in reading.get("empty_rows", ()):
        row += empty_row <= row
    return row


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def quoted(value: object) -> str:
    """A user's value as a message shows it: in quotes, on one line and short."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Sequence[object], most: int = 12) -> str:
    """The first few of a user's values, for a message."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return _joined(map(quoted, values[:most])) + more


def folded(name: object) -> str:
    """A name without the differences that a reader overlooks: case, width and spacing."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of a column's name. An unknown name is refused, with a suggestion."""
    if name in frame.columns:
        return name
    alike = [column for column in frame.columns if folded(column) == folded(name)]
    if len(alike) == 1:
        return str(alike[0])
    reading = reading_of(frame)
    message = f"{reading.get('file', 'The table')} has no column {quoted(name)}. "
    if near := alike or _near_names(name, frame.columns):
        message += f"Did you mean {' or '.join(map(quoted, near))}?"
    else:
        message += f"Its columns are {listed(list(frame.columns))}."
    if reading.get("title"):
        message += f" The names were taken from row {reading['header_row']}; --header-row picks another."
    if encoding := reading.get("encoding"):
        message += f" The file was read as {encoding}; if its names look garbled, give --encoding."
    elif reading.get("header_row") and not str(name).isascii() and not near:
        message += " If these names look garbled, give --encoding."
    raise InputError(message)


def _near_names(name: str, columns: Iterable[str]) -> list[str]:
    by_fold = {folded(column): column for column in columns}
    near = difflib.get_close_matches(folded(name), by_fold, n=1)
    near = near or [fold for fold in by_fold if fold.startswith(folded(name))][:2]
    return [by_fold[fold] for fold in near]
