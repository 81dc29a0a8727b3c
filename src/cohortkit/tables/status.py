"""Event status and other yes/no columns. A blank is data here, so a typo must never become one."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats
from cohortkit.errors import InputError, as_list
from cohortkit.tables._cells import DASHES, is_blank_label, is_blank_number, is_number, simplified
from cohortkit.tables._source import find_column, listed, name_rows, quoted, value_labels
from cohortkit.tables.columns import Categories, as_text, cells, series_numbers
from cohortkit.tables.limits import MAX_LEVELS, check_limit
from cohortkit.text import Text

#: One code of a status column, or several.
Codes: TypeAlias = str | float | Iterable[str | float] | None

_ANSWERS = dict.fromkeys(("1", "true", "t", "yes", "y", "是", "有"), 1.0) | dict.fromkeys(
    ("0", "false", "f", "no", "n", "否", "无"), 0.0
)
_NO_EVENT_LABELS = {"alive", "living", "survived", "censored", "no event", "存活", "生存", "删失", "截尾"}
_ROLE_VALUES = {"event": 1.0, "alive": 0.0, "censored": 0.0, "unknown": np.nan}
_NAME_THE_EVENT = "Name the code of the event with --event (event= in Python)."


@dataclass(frozen=True)
class Status:
    """A status column: 1 for the event, 0 for none and NaN for unknown.

    ``alive`` marks the rows that hold one of the ``alive`` codes, where such codes were given.
    """

    values: Floats
    alive: Bools | None = None
    notes: tuple[Text, ...] = ()


def flags(frame: pd.DataFrame, name: str) -> Floats:
    """A yes/no column as 1, 0 and NaN for blanks."""
    return _answers(frame, find_column(frame, name), "")


def event_status(
    frame: pd.DataFrame,
    name: str,
    *,
    event: Codes = None,
    alive: Codes = None,
    unknown: Codes = None,
    censored: Codes = None,
) -> Status:
    """Read a status column.

    Without ``event`` it must hold yes/no answers. With it, every code that is not named counts as no
    event, unless it looks like a typo; ``censored`` lists those codes instead, and any other is refused.
    """
    name = find_column(frame, name)
    given = {"event": event, "alive": alive, "unknown": unknown, "censored": censored}
    named = {role: codes for role, value in given.items() if (codes := list(map(as_text, as_list(value))))}
    if not named:
        return Status(_answers(frame, name, _NAME_THE_EVENT))
    column = cells(frame, name)
    check_limit(f"The status column {quoted(name)}", len(column.levels), "different codes", MAX_LEVELS)
    roles = _roles(frame, name, column, named)
    rest = _unnamed_codes(frame, name, column, roles, named)
    values = {level: _ROLE_VALUES[role] for level, role in roles.items()}
    notes: tuple[Text, ...] = ()
    if "event" not in named:
        values |= _answer_values(frame, name, column, rest, _NAME_THE_EVENT)
    elif rest:
        _refuse_typos(frame, name, column, rest, all_listed="censored" in named)
        values |= dict.fromkeys(rest, 0.0)
        notes = (_no_event_note(frame, name, column, rest),)
    # A blank has the code -1, and so the last place.
    levels = [*column.levels, ""]
    status = np.array([values.get(level, np.nan) for level in levels])[column.codes]
    is_alive = np.array([roles.get(level) == "alive" for level in levels])[column.codes]
    return Status(status, is_alive if "alive" in named else None, notes)


def _unnamed_codes(
    frame: pd.DataFrame, name: str, column: Categories, roles: dict[str, str], named: dict[str, list[str]]
) -> list[str]:
    """The levels that no option names and that do not spell a blank."""
    unnamed = [level for level in column.levels if level not in roles]
    if "event" in named and not {"alive", "censored"} & set(named):
        for level in unnamed:
            if level in DASHES or level == "None":
                rows = name_rows(frame, column.rows_with(level))
                raise InputError(
                    f"Column {quoted(name)} has {quoted(level)} in {rows}, "
                    "which could mean no event or an unknown status. Name it with --censored or --unknown."
                )
    return _filled(frame, name, unnamed)


def _filled(frame: pd.DataFrame, name: str, levels: Iterable[str]) -> list[str]:
    labels = _labels(frame, name)
    return [
        level
        for level in levels
        if not (is_blank_label(labels[level]) if labels.get(level) else is_blank_number(level))
    ]


def _key(code: str) -> str:
    """What is compared when codes are matched: ``Dead`` is ``dead``, and ``1.0`` is ``1``."""
    text = simplified(code)
    if re.fullmatch(r"[+-]?[0-9]+(?:[.,][0-9]*)?(?:e[+-]?[0-9]+)?", text):
        return as_text(float(text.replace(",", ".")))
    return {"true": "1", "false": "0"}.get(text, text)


def _labels(frame: pd.DataFrame, name: str) -> dict[str, str]:
    return {as_text(code): label for code, label in value_labels(frame, name).items()}


def _answers(frame: pd.DataFrame, name: str, advice: str) -> Floats:
    series = frame[name]
    if series.dtype.kind in "fiub" and not value_labels(frame, name):
        values = series_numbers(frame, name, series)
        if ((values == 0) | (values == 1) | np.isnan(values)).all():
            return values.copy()
    column = cells(frame, name)
    answers = _answer_values(frame, name, column, _filled(frame, name, column.levels), advice)
    return column.spread([answers.get(level, np.nan) for level in column.levels])


def _answer_values(
    frame: pd.DataFrame, name: str, column: Categories, levels: list[str], advice: str
) -> dict[str, float]:
    """The 1 or 0 that each of these levels, or its label, stands for."""
    labels = _labels(frame, name)
    values = {}
    for level in levels:
        label = simplified(labels.get(level, ""))
        value = _ANSWERS.get(label, _ANSWERS.get(_key(level)))
        if value is None:
            rows = name_rows(frame, column.rows_with(level))
            if {_key(code) for code in levels} == {"1", "2"}:
                raise InputError(
                    f"Column {quoted(name)} is coded 1/2 (2 in {rows}), and either could mean yes. "
                    + (advice or "Code it 0/1.")
                )
            raise InputError(
                f"Column {quoted(name)} has {quoted(level)} in {rows}, which is not 0/1, true/false, "
                f"yes/no or 是/否. Correct it if it is a typo. {advice}".strip()
            )
        if advice and value == 1 and label in _NO_EVENT_LABELS:
            raise InputError(f"In column {quoted(name)}, 1 is labelled {quoted(labels[level])}. {advice}")
        values[level] = value
    return values


def _roles(frame: pd.DataFrame, name: str, column: Categories, named: dict[str, list[str]]) -> dict[str, str]:
    """The option that names each level, by its code or by its label."""
    labels = _labels(frame, name)
    spellings = {level: {_key(level), _key(labels.get(level, level))} for level in column.levels}
    spellings[""] = {""}
    roles: dict[str, str] = {}
    for role, codes in named.items():
        for code in codes:
            matches = [level for level in spellings if _key(code) in spellings[level]]
            if not matches and not (role == "unknown" and is_blank_number(code)):
                shown = [labels.get(level, level) for level in column.levels]
                near = difflib.get_close_matches(code, shown, n=1)
                hint = f"Did you mean {quoted(near[0])}?" if near else f"It holds {listed(shown)}."
                raise InputError(f"Column {quoted(name)} never holds the {role} code {quoted(code)}. {hint}")
            for level in matches:
                if roles.setdefault(level, role) != role:
                    raise InputError(f"The code {quoted(code)} is given as both {roles[level]} and {role}.")
    return roles


def _refuse_typos(
    frame: pd.DataFrame, name: str, column: Categories, rest: list[str], *, all_listed: bool
) -> None:
    counts = dict(zip(column.levels, column.counts().tolist(), strict=True))
    for level in rest:
        if doubt := "which none of the options names" if all_listed else _doubt(level, counts):
            raise InputError(
                f"Column {quoted(name)} has {quoted(level)} in {name_rows(frame, column.rows_with(level))}, "
                f"{doubt}. Correct it, or list every code that means no event with --censored."
            )


def _doubt(level: str, counts: dict[str, int]) -> str | None:
    """Why a code looks like a slip of the hand, if it does."""
    total = sum(counts.values())
    if counts[level] > max(2, 0.05 * total):
        return None
    others = [other for other in counts if counts[other] > counts[level] and not is_blank_number(other)]
    if others and all(map(is_number, others)) and not is_number(level):
        return "among codes that are numbers"
    for other in others:
        if _one_slip_apart(_key(level), _key(other)):
            return f"which looks like a typo for {quoted(other)}"
    return None


def _one_slip_apart(typed: str, meant: str) -> bool:
    """Whether one key left out, added, changed or swapped turns one code into the other."""
    if typed == meant:
        return False
    if is_number(meant):
        return len(meant) == 1 and typed == 2 * meant
    # "cause 1" and "cause 2", or "type A" and "type B", differ on purpose.
    stems = {re.sub(r"[0-9]+|(?<![^\W_])[a-z](?![^\W_])", "", code) for code in (typed, meant)}
    if len(stems) == 1 or max(len(typed), len(meant)) < 3 or not meant.isascii():
        return False
    while typed and meant and typed[0] == meant[0]:
        typed, meant = typed[1:], meant[1:]
    swapped = typed[1::-1] + typed[2:]
    return meant in (typed[1:], swapped) or meant[1:] in (typed, typed[1:])


def _no_event_note(frame: pd.DataFrame, name: str, column: Categories, rest: list[str]) -> Text:
    labels = _labels(frame, name)
    counts = dict(zip(column.levels, column.counts().tolist(), strict=True))
    codes = ", ".join(f"{labels.get(level, level)} ({counts[level]})" for level in sorted(rest))
    return Text("These codes of {column} count as no event: {codes}.", column=name, codes=codes)
