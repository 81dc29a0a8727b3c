"""Which of the input's rows an analysis used, and why it left the others out."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Bools, Floats
from cohortkit.errors import InputError
from cohortkit.text import Text


@dataclass(frozen=True)
class RowCounts:
    """The account that every result gives. A row is counted under the first reason that applies to it."""

    read: int
    left_out: tuple[tuple[Text, int], ...] = ()

    @property
    def used(self) -> int:
        return self.read - sum(count for _, count in self.left_out)


class Rows:
    """The one way to drop a row, so that none goes silently."""

    def __init__(self, read: int) -> None:
        self.used: Bools = np.ones(read, dtype=bool)
        self._left_out: list[tuple[Text, int]] = []

    def leave_out(self, unusable: Bools, reason: Text) -> None:
        """Drop the input rows marked in `unusable`. `reason` is a phrase such as "age is blank"."""
        if count := int(np.count_nonzero(unusable & self.used)):
            self.used &= ~unusable
            self._left_out.append((reason, count))

    def leave_out_blank(self, blank: Bools, name: str | None) -> None:
        self.leave_out(blank, Text("{name} is blank", name=name))

    def leave_out_zero(self, weights: Floats, name: str | None) -> None:
        self.leave_out(weights == 0, Text("{name} is zero", name=name))

    def refuse_if_none(self) -> None:
        if not self.used.any():
            raise InputError(f"No row can be used: {', '.join(str(reason) for reason, _ in self._left_out)}.")

    @property
    def counts(self) -> RowCounts:
        return RowCounts(len(self.used), tuple(self._left_out))
