"""Checked rows: what is known about each event time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError


@dataclass(frozen=True)
class RowTypes:
    """How many rows there are of each type. The five add up to the number of rows."""

    exact: int
    left_censored: int
    interval: int
    right_censored: int
    uninformative: int


@dataclass(frozen=True)
class Intervals:
    """Rows that each say that an event time lies in (left, right], or equals both.

    Attributes
    ----------
    left
        Never below `entry`: a left-censored row starts at its entry time.
    right
        Infinite where the row is right-censored.
    entry
        The row exists only because the event came after this time; 0 without late entry.
    weights
        Frequency weights.
    """

    left: Floats
    right: Floats
    entry: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.left)

    @property
    def exact(self) -> Bools:
        """The rows whose event time is known."""
        return np.equal(self.left, self.right)

    @property
    def event(self) -> Bools:
        """The rows whose event is known to have happened."""
        return np.isfinite(self.right)

    @property
    def informative(self) -> Bools:
        """The rows that enter the likelihood. The others add exactly zero to it."""
        return (self.weights > 0) & (self.event | (self.left > self.entry))

    @property
    def last_seen(self) -> Floats:
        """Each row's last observation: the right end for an event, and else the left."""
        return np.where(self.event, self.right, self.left)

    @property
    def truncated(self) -> bool:
        """Whether anybody entered late."""
        return bool(self.entry.any())

    @property
    def last_time(self) -> float:
        """The largest finite end."""
        return float(self.last_seen.max())

    @property
    def constant_rate(self) -> float:
        """Events over time at risk, with each event in the middle of its interval."""
        middle = (self.left + self.last_seen) / 2
        return float(self.weights @ self.event / (self.weights @ (middle - self.entry)))

    def take(self, rows: Ints | Bools | slice) -> Self:
        """Some of the rows."""
        return type(self)(self.left[rows], self.right[rows], self.entry[rows], self.weights[rows])

    def types(self) -> Ints:
        """Each row's type, as a place among the fields of `RowTypes`."""
        event, from_entry = self.event, self.left == self.entry
        return np.select([self.exact, event & from_entry, event, ~from_entry], range(4), 4)

    def counts(self) -> RowTypes:
        """Count the rows of each type, without their weights."""
        return RowTypes(*np.bincount(self.types(), minlength=5).tolist())


def _count_from_one(wrong: Bools) -> str:
    return f"row {wrong.argmax() + 1}"


def check_intervals(
    left: Floats,
    right: Floats,
    entry: Floats | None = None,
    weights: Floats | None = None,
    name_rows: Callable[[Bools], str] = _count_from_one,
    *,
    need_event: bool = True,
) -> Intervals:
    """Refuse impossible rows, and read a blank left end as 0 and a blank right end as infinity.

    Parameters
    ----------
    name_rows
        What messages call the rows of a mask.
    need_event
        Whether to refuse data in which nobody had the event. Such data can be scored, but not fitted.
    """
    left, right = np.asarray(left, dtype=float), np.asarray(right, dtype=float)
    entry = np.zeros(len(left)) if entry is None else np.ascontiguousarray(entry, dtype=float)
    weights = np.ones(len(left)) if weights is None else np.ascontiguousarray(weights, dtype=float)

    def refuse(wrong: Bools, problem: str, fix: str) -> None:
        if wrong.any():
            raise InputError(f"{problem} in {name_rows(wrong)}. {fix}")

    no_left, no_right = np.isnan(left), np.isnan(right)
    refuse(no_left & no_right, "Both ends of the interval are blank", "Fill in an end or remove the row.")
    left, right = np.where(no_left, 0.0, left), np.where(no_right, np.inf, right)
    refuse(
        (left < 0) | (right < 0), "A time is negative", "Times count from 0; check the start of follow-up."
    )
    refuse(np.isinf(left), "The left end is infinite", "It is the last time known to be free of the event.")
    refuse(
        left > right, "The left end is after the right end", "For no event, leave the right end blank or Inf."
    )
    refuse(
        right == 0, "The event is at time 0", "Give the first time by which it was known to have happened."
    )
    refuse(
        ~np.isfinite(entry) | (entry < 0), "The entry time is blank, negative or infinite", "Use 0 for none."
    )
    refuse(entry >= right, "Entry is not before the right end", "A subject must enter free of the event.")
    refuse((left > 0) & (left < entry), "The left end is before entry", "Use the entry time as the left end.")
    refuse(
        ~np.isfinite(weights) | (weights < 0), "The weight is blank, negative or infinite", "Use 0 or more."
    )
    intervals = Intervals(np.maximum(left, entry), right, entry, weights)
    if need_event and not (intervals.event & (weights > 0)).any():
        raise InputError("No row has an event (a finite right end), so there is no hazard to estimate.")
    return intervals
