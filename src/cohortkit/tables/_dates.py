"""Columns of dates, as days since 1970."""

import datetime as dt
import re
from typing import Any

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.errors import InputError
from cohortkit.tables._cells import is_blank_number, simplified
from cohortkit.tables._source import name_rows, quoted, reading_of
from cohortkit.tables.columns import as_text, cells

DAY_SECONDS = 86_400
_EPOCH = dt.datetime(1970, 1, 1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_TIME = (
    r"(?:[ t:]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r"(?:z| ?utc|(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_YEAR_LAST = re.compile(rf"(?P<former>\d\d?)[-/.] ?(?P<latter>\d\d?)[-/.] ?{_YEAR}{_TIME}")
_SHAPES = (
    re.compile(rf"(?P<year>\d{{4}}) ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?) ?日?{_TIME}"),
    re.compile(rf"(?P<day>\d\d?)[-/. ]*{_MONTH_NAME}[-/, ]*{_YEAR}{_TIME}"),
    re.compile(rf"{_MONTH_NAME}[- ]*(?P<day>\d\d?)[-, ]+{_YEAR}{_TIME}"),
    _YEAR_LAST,
)
_NEVER = ("inf", "+inf", "infinity", "∞")


def _match(cell: str) -> re.Match[str] | None:
    text = simplified(cell)
    return next((match for shape in _SHAPES if (match := shape.fullmatch(text))), None)


def date_text(days: float) -> str:
    """The date on which a count of days since 1970 falls."""
    return str(np.datetime64(int(np.floor(days)), "D"))


def holds_dates(series: pd.Series) -> bool:
    """Whether a column has a date type, or most of its first values are written as dates."""
    if series.dtype.kind != "O" or isinstance(series.dtype, pd.CategoricalDtype):
        return bool(series.dtype.kind == "M")
    first = [str(value) for value in series.dropna().iloc[:200].unique()]
    filled = [cell for cell in first if not is_blank_number(cell) and simplified(cell) not in _NEVER]
    return bool(filled) and 2 * sum(_match(cell) is not None for cell in filled) >= len(filled)


def holds_compact_dates(values: Floats) -> bool:
    """Whether most of these numbers are dates written like 20240131."""
    filled = values[np.isfinite(values)][:200]
    if len(filled) == 0 or not 1.8e7 < np.median(filled) < 2.2e7:
        return False
    return bool(np.isfinite(compact_days(filled)).mean() > 0.8)


def compact_days(values: Floats) -> Floats:
    """Numbers like 20240131 as days since 1970, with NaN for any that is no date."""
    codes, distinct = pd.factorize(values)
    texts = [text if len(text) == 8 else "" for text in map(as_text, distinct)]
    elapsed = pd.to_datetime(texts, format="%Y%m%d", errors="coerce") - _EPOCH
    result: Floats = np.append(elapsed / pd.Timedelta(days=1), np.nan)[codes]
    return np.where(np.isinf(values), values, result)


def from_seconds(seconds: Floats, origin: str | None) -> Any:
    """Seconds since ``origin`` as dates or, without one, as durations. Infinity is a blank."""
    finite = np.where(np.isinf(seconds), np.nan, seconds)
    elapsed = np.rint(finite * 1000).astype("timedelta64[ms]")
    return elapsed if origin is None else np.datetime64(origin, "ms") + elapsed


def days(frame: pd.DataFrame, name: str) -> Floats:
    """A column of dates as days since 1970, with NaN for blanks."""
    series = frame[name]
    if series.dtype.kind == "M":
        moments = pd.to_datetime(series, utc=True).dt.tz_convert(_zone(frame, series)).dt.tz_localize(None)
        return np.asarray((moments.to_numpy() - np.datetime64(_EPOCH, "s")) / np.timedelta64(1, "D"))
    column = cells(frame, name)
    matches = [_match(level) for level in column.levels]
    year_last = any(match and match.re is _YEAR_LAST for match in matches)
    order = _day_order(frame, name) if year_last else None
    values = []
    for level, match in zip(column.levels, matches, strict=True):
        try:
            values.append(_days_of(level, match, order))
        except ValueError as error:
            rows = name_rows(frame, column.rows_with(level))
            raise InputError(f"Column {quoted(name)} has {quoted(level)} in {rows}, {error}.") from None
    return column.spread(values)


def _zone(frame: pd.DataFrame, series: pd.Series) -> Any:
    """The zone in which to read a column's clock: the table's first, since its plain dates are local too."""
    if not isinstance(series.dtype, pd.DatetimeTZDtype):
        return "UTC"
    return next(dtype.tz for dtype in frame.dtypes if isinstance(dtype, pd.DatetimeTZDtype))


def _days_of(cell: str, match: re.Match[str] | None, order: str | None) -> float:
    if match is None:
        if is_blank_number(cell):
            return np.nan
        if simplified(cell) in _NEVER:
            return np.inf
        raise ValueError("which is not a date like 2024-01-31")
    parts = match.groupdict()
    if len(parts["year"]) < 4:
        raise ValueError("whose century and order are unclear. Write the year with four digits")
    if match.re is _YEAR_LAST:
        if order is None and int(parts["former"]) != int(parts["latter"]):
            raise ValueError(
                "and either the day or the month could be first. "
                "Give --dates day-first or --dates month-first"
            )
        day, month = ("former", "latter") if order == "day-first" else ("latter", "former")
        parts |= {"day": parts[day], "month": parts[month]}
    month_number = _MONTHS.index(parts["name"]) + 1 if "name" in parts else int(parts["month"])
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        moment = dt.datetime(
            int(parts["year"]), month_number, int(parts["day"]), hour, int(parts["minute"] or 0)
        )
    except ValueError:
        among = f" among {order} dates" if match.re is _YEAR_LAST else ""
        raise ValueError(f"which is not a possible date{among}") from None
    zone = parts["zone"] or "+0"
    ahead = dt.timedelta(hours=int(zone), minutes=int(zone[0] + (parts["zone_minute"] or "0")))
    return (moment - _EPOCH - ahead + dt.timedelta(seconds=float(parts["second"] or 0))) / dt.timedelta(
        days=1
    )


def _day_order(frame: pd.DataFrame, name: str) -> str | None:
    """The order that the user stated, or that a day above 12 shows, here or in the other date columns."""
    if stated := reading_of(frame).get("dates"):
        return str(stated)
    if own := _orders_shown(frame, name):
        return max(sorted(set(own)), key=own.count)
    dated = [other for other in frame.columns if frame[other].dtype.kind == "O" and holds_dates(frame[other])]
    shown = {order for other in dated for order in _orders_shown(frame, other)}
    return shown.pop() if len(shown) == 1 else None


def _orders_shown(frame: pd.DataFrame, name: str) -> list[str]:
    matches = (_YEAR_LAST.fullmatch(simplified(level)) for level in cells(frame, name).levels)
    pairs = [(int(match["former"]), int(match["latter"])) for match in matches if match]
    return [
        "day-first" if former > 12 else "month-first" for former, latter in pairs if max(former, latter) > 12
    ]
