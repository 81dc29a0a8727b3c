"""Model formulas: an outcome on the left of ``~``, and terms on the right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats
from cohortkit.errors import InputError
from cohortkit.tables._expressions import Evaluator
from cohortkit.tables._source import find_column, name_rows, quoted
from cohortkit.tables._syntax import Node, parse
from cohortkit.tables._terms import Product, expand
from cohortkit.tables.covariates import Covariates
from cohortkit.tables.status import Codes, Status, event_status, flags
from cohortkit.text import Text

_ROLES = {
    ("Surv", 1): ("time",),
    ("Surv", 2): ("time", "status"),
    ("Surv", 3): ("entry", "time", "status"),
    ("Interval", 2): ("left", "right"),
    ("CurrentStatus", 2): ("time", "status"),
}
_EXAMPLE = "as in Surv(time, status) ~ age + sex, or Interval(left, right) ~ 1"


@dataclass(frozen=True)
class Survival:
    """A ``Surv`` or ``CurrentStatus`` outcome in every row, with NaN for blanks.

    ``status`` is 1, 0 or NaN. ``alive`` marks the rows with one of the ``alive`` codes, if any were given.
    ``entry`` comes from ``Surv(entry, time, status)``. ``notes`` are sentences for the report.
    """

    time: Floats
    status: Floats
    alive: Bools | None = None
    entry: Floats | None = None
    notes: tuple[Text, ...] = ()


@dataclass(frozen=True)
class Formula:
    """A parsed formula. To keep one in a saved model, keep its ``text`` and the fitted ``Design``.

    ``kind`` is Surv, Interval or CurrentStatus. ``outcome`` maps each of its roles (time, status, entry,
    left, right) to an expression.
    """

    text: str
    kind: str
    outcome: dict[str, Node]
    terms: tuple[Product, ...]

    def label(self, role: str) -> str:
        """One of the outcome's expressions as it was written, such as ``log(time)``."""
        return self.outcome[role].written()

    def logged_time(self) -> str | None:
        """``x`` where the time is written ``log(x)``, or else None."""
        time = self.outcome.get("time", Node("dot"))
        return time.arguments[0].written() if (time.kind, time.text) == ("call", "log") else None

    def covariates(self, frame: pd.DataFrame) -> Covariates:
        """Read the right side from the table that the formula was parsed with."""
        return Covariates(self.terms, frame)

    def interval(self, frame: pd.DataFrame) -> tuple[Floats, Floats]:
        """The ends of an ``Interval`` outcome, with NaN for blanks and infinity as it is written."""
        if self.kind != "Interval":
            raise InputError(f"This analysis needs the outcome Interval(left, right), not {self.kind}().")
        left, right = (_times(frame, self.outcome[role]) for role in ("left", "right"))
        return left, right

    def survival(
        self,
        frame: pd.DataFrame,
        *,
        event: Codes = None,
        alive: Codes = None,
        unknown: Codes = None,
        censored: Codes = None,
    ) -> Survival:
        """A ``Surv`` or ``CurrentStatus`` outcome. The keywords are those of ``event_status``."""
        if self.kind == "Interval":
            raise InputError("This analysis needs the outcome Surv(time, status), not Interval().")
        time = _times(frame, self.outcome["time"])
        if (infinite := np.isinf(time)).any():
            raise InputError(
                f"The time {quoted(self.label('time'))} is infinite in {name_rows(frame, infinite)}. "
                "Give the time at which follow-up ended."
            )
        codes = {"event": event, "alive": alive, "unknown": unknown, "censored": censored}
        status = _status(frame, self.outcome.get("status"), codes)
        entry = _times(frame, self.outcome["entry"]) if "entry" in self.outcome else None
        return Survival(time, status.values, status.alive, entry, status.notes)


def parse_formula(text: str, frame: pd.DataFrame) -> Formula:
    """Parse a formula, and check its names against a table's columns."""
    if not isinstance(text, str):
        raise InputError(f"The formula must be text, {_EXAMPLE}. It comes first, and the data second.")
    tree = parse(text, _names(frame))
    if tree.signs != ("~",):
        raise InputError(f"The formula {quoted(text)} needs an outcome, one ~ and terms, {_EXAMPLE}.")
    kind, outcome = _outcome(tree.arguments[0])
    outcome = {role: _resolved(node, frame) for role, node in outcome.items()}
    taken = {name for node in outcome.values() for name in node.names()}
    terms = expand(_resolved(tree.arguments[1], frame), [name for name in _names(frame) if name not in taken])
    return Formula(text, kind, outcome, tuple(terms))


def covariates_of(frame: pd.DataFrame, terms: str | Sequence[str]) -> Covariates:
    """Covariates with no outcome: a right side such as ``"age + C(site)"``, or a list of columns or terms."""
    columns = _names(frame)
    texts = [terms] if isinstance(terms, str) else terms
    nodes = [Node("name", text) if text in columns else parse(text, columns) for text in texts]
    total = Node("chain", "", (Node("number", "1"), *nodes), ("+",) * len(nodes))
    return Covariates(expand(_resolved(total, frame), ()), frame)


def evaluate(frame: pd.DataFrame, expression: str) -> Floats:
    """A column or an expression of times, such as ``entered - born``, with NaN for blanks."""
    node = Node("name", expression) if expression in frame.columns else parse(expression, _names(frame))
    return _times(frame, _resolved(node, frame))


def variable_values(frame: pd.DataFrame, name: str) -> Floats:
    """A design's number or date variable as it enters the formula: dates are days since 1970."""
    return Evaluator(frame).column(name).values.copy()


def _names(frame: pd.DataFrame) -> tuple[str, ...]:
    # From pandas 3 on, stepping through the names is much slower than listing them.
    return tuple(frame.columns.tolist())


def _outcome(node: Node) -> tuple[str, dict[str, Node]]:
    plain, keywords = node.split_arguments()
    kind = next((kind for kind, _ in _ROLES if kind.lower() == node.text.lower()), "")
    if kind == "Surv" and keywords.get("type") == Node("string", "interval2"):
        kind = "Interval"
        del keywords["type"]
    keywords = {{"event": "status"}.get(role, role): value for role, value in keywords.items()}
    roles = _ROLES.get((kind, len(plain) + len(keywords)), ())
    if node.kind != "call" or not roles or set(keywords) != set(roles[len(plain) :]):
        raise InputError(
            f"The outcome {quoted(node.written())} must be Surv(time, status), Interval(left, right) "
            "or CurrentStatus(time, status)."
        )
    return kind, dict(zip(roles, plain, strict=False)) | keywords


def _resolved(node: Node, frame: pd.DataFrame) -> Node:
    """The tree with each name spelt as the table spells it."""
    if node.kind == "name":
        return node if node.text in frame.columns else replace(node, text=find_column(frame, node.text))
    if node.kind == "call" and node.text == "Q" and node.arguments[0].kind == "string":
        return Node("name", find_column(frame, node.arguments[0].text))
    if node.kind == "keyword" and node.text != "by" and node.arguments[0].kind == "name":
        return node
    return replace(node, arguments=tuple(_resolved(argument, frame) for argument in node.arguments))


def _times(frame: pd.DataFrame, node: Node) -> Floats:
    evaluator = Evaluator(frame)
    quantity = evaluator.quantity(node)
    label = node.written()
    if quantity.is_date:
        raise InputError(
            f"{quoted(label)} holds dates, and follow-up needs a start date. Subtract it to get days: "
            f"write {label} - start, with the name of your column of start dates."
        )
    from_dates = any(column.is_date for column in evaluator.quantities.values())
    if from_dates and node.text[:3] != "log" and (early := quantity.values < 0).any():
        raise InputError(
            f"{quoted(label)} is negative in {name_rows(frame, early)}: it ends before it starts."
        )
    return quantity.values.copy()


def _status(frame: pd.DataFrame, node: Node | None, codes: dict[str, Codes]) -> Status:
    if node is not None and node.kind == "name":
        return event_status(frame, node.text, **codes)
    if node is not None and node.signs == ("==",) and codes["event"] is None:
        column, code = node.arguments
        if column.kind == "name" and code.kind in ("number", "string"):
            return event_status(frame, column.text, **(codes | {"event": code.text}))
    if any(value is not None for value in codes.values()):
        raise InputError("Codes such as --event need a plain column as the status: Surv(time, cause).")
    if node is None:
        return Status(np.ones(len(frame)))
    result = pd.DataFrame({node.written(): Evaluator(frame).numbers(node)}, index=frame.index)
    result.attrs = frame.attrs
    return Status(flags(result, node.written()))
