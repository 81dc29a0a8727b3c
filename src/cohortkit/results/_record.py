"""How a result came about: its settings, its rows, and what the user should know."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortkit.errors import CohortkitWarning, StatisticalWarning, warn
from cohortkit.tables.rows import RowCounts
from cohortkit.text import Text


@dataclass(frozen=True)
class Record:
    """Saved with the model and shown in its report, so it names no subject."""

    settings: dict[str, Any]
    rows: RowCounts
    notes: tuple[Text, ...] = ()
    warnings: tuple[Text, ...] = ()


class Notes:
    """Collects a fit's remarks about its input, and its warnings, for the summary and the report."""

    def __init__(self, notes: Iterable[Text] = ()) -> None:
        self._notes = list(notes)
        self._warnings: list[Text] = []

    def add(self, note: Text) -> None:
        self._notes.append(note)

    def warn(self, warning: Text, category: type[CohortkitWarning] = StatisticalWarning) -> None:
        """Keep a warning, and issue it now."""
        if warning not in self._warnings:
            self._warnings.append(warning)
            warn(warning, category)

    def record(self, settings: dict[str, Any], rows: RowCounts) -> Record:
        """`settings` are the keywords as used, with the root seed and without `jobs` or `scheduler`."""
        return Record(_plain(settings), rows, tuple(self._notes), tuple(self._warnings))


def _plain(value: Any) -> Any:
    """A setting as JSON holds it, so that a loaded result has the settings of the fitted one."""
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple | list | set | range):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
