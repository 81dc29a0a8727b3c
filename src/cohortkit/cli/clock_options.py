"""The options that the clock's commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from cohortkit.choices import MatrixOrientation, MatrixScale
from cohortkit.cli.reading import Reading


@Parameter(name="*", group="Reading the matrix")
@dataclass(frozen=True, kw_only=True)
class MatrixOptions:
    """How to read a matrix, where the file itself leaves it unclear.

    Parameters
    ----------
    scale
        Needed for M-values, and for logits outside the competition's layout. raw is for other features.
    orientation
        Needed only if no ids look like Illumina's.
    """

    scale: MatrixScale | None = None
    orientation: MatrixOrientation | None = None

    def keywords(self) -> dict[str, Any]:
        return dict(vars(self))


@Parameter(name="*", group="Columns of the sample sheet")
@dataclass(frozen=True, kw_only=True)
class SheetColumns:
    """The sample sheet's columns, where they have unusual names.

    Parameters
    ----------
    sample_id
        The ids that the matrix uses.
    age
        Age in years.
    sex
        Sex, which group comparisons adjust for.
    donor
        The person; samples of one donor stay in one fold.
    study
        The study or site; each is also held out in turn.
    disease
        Each sample's disease.
    control
        The disease column's value for controls.
    """

    sample_id: str | None = None
    age: str | None = None
    sex: str | None = None
    donor: str | None = None
    study: str | None = None
    disease: str | None = None
    control: str | None = None

    def keywords(self) -> dict[str, Any]:
        return dict(vars(self))


def sample_sheet(path: Path | None, reading: Reading) -> Any:
    """The sheet read with the given options. Without any it stays a path, since it may be a GEO file."""
    return reading.table(path) if path and reading.keywords().keys() - {"encoding"} else path


def count_or_column(text: str) -> int | str:
    """An option that takes a number of folds or the name of a column."""
    return int(text) if text.removeprefix("-").isdecimal() else text
