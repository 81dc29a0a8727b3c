"""The options of every command that reads a data file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a data file, where the file itself leaves it unclear.

    Parameters
    ----------
    sheet
        A workbook's sheet, or an RData file's data frame: its name, or its number from 1.
    encoding
        The text's encoding, if it is not UTF-8, UTF-16, GBK or Windows-1252; for example big5.
    decimal
        The decimal mark, for numbers such as 1,234.
    dates
        The order of dates such as 01/02/2024.
    header_row
        The row that holds the column names.
    last_row
        The last row of data, where totals or notes follow.
    missing
        A further code for a blank, as in --missing=-99. May be repeated.
    """

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    header_row: int | None = None
    last_row: int | None = None
    missing: Annotated[list[str] | None, Parameter(negative=(), allow_leading_hyphen=True)] = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as keywords of ``read_table``."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def table(self, path: Path) -> Any:
        """Read a file with these options, as a pandas frame."""
        from cohortkit.tables import read_table

        return read_table(path, **self.keywords())
