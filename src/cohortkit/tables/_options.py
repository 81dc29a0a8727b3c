"""What a user can state about a file where it cannot be told from the file itself."""

from dataclasses import dataclass

from cohortkit.errors import InputError
from cohortkit.tables._source import folded, listed, quoted


@dataclass(frozen=True)
class Options:
    """The keywords of ``read_table``, checked."""

    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header_row: int | None = None
    last_row: int | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "day-first", "month-first"):
            raise InputError(f"The order of dates must be 'day-first' or 'month-first', not {self.dates!r}.")
        for row in (self.header_row, self.last_row):
            if row is not None and row < 1:
                raise InputError(f"Rows are counted from 1, as in a spreadsheet, so there is no row {row}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"The encoding {self.encoding!r} is unknown. Usual ones are utf-8, gbk, big5 and cp1252."
            ) from None


def chosen_name(names: list[str], wanted: str | int, file: str, noun: str) -> str:
    """The sheet or object that a user asked for, by its name or by its number from 1."""
    for name in (*(name for name in names if name == wanted), *names):
        if not isinstance(wanted, int) and folded(name) == folded(wanted):
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"{file} has no {noun} {quoted(wanted)}. Counting from 1, it has {listed(names)}.")
