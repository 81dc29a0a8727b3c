"""Users' files and formulas, as checked arrays."""

from cohortkit.tables._cells import (
    DASHES,
    MISSING,
    MISSING_NUMBER,
    Decimal,
    NotANumberError,
    is_blank_label,
    parse_numbers,
)
from cohortkit.tables._dates import date_text, holds_dates
from cohortkit.tables._encoding import find_encoding
from cohortkit.tables._separator import find_separator
from cohortkit.tables._source import (
    column_label,
    find_column,
    folded,
    listed,
    name_rows,
    quoted,
    reading_notes,
)
from cohortkit.tables._totals import is_summary_word
from cohortkit.tables._unpack import UNPACKERS, UNPACKING_ERRORS
from cohortkit.tables.columns import (
    Categories,
    categories,
    clusters,
    clusters_used,
    identifiers,
    is_categorical,
    numbers,
    weights,
)
from cohortkit.tables.design import Arrays, Design, Smooth, Variable
from cohortkit.tables.formula import (
    Formula,
    Survival,
    covariates_of,
    evaluate,
    parse_formula,
    variable_values,
)
from cohortkit.tables.read import Data, as_frame, own_copy, read_table
from cohortkit.tables.rows import RowCounts, Rows
from cohortkit.tables.status import Codes, flags
from cohortkit.tables.write import write_csv

__all__ = [
    "DASHES",
    "MISSING",
    "MISSING_NUMBER",
    "UNPACKERS",
    "UNPACKING_ERRORS",
    "Arrays",
    "Categories",
    "Codes",
    "Data",
    "Decimal",
    "Design",
    "Formula",
    "NotANumberError",
    "RowCounts",
    "Rows",
    "Smooth",
    "Survival",
    "Variable",
    "as_frame",
    "categories",
    "clusters",
    "clusters_used",
    "column_label",
    "covariates_of",
    "date_text",
    "evaluate",
    "find_column",
    "find_encoding",
    "find_separator",
    "flags",
    "folded",
    "holds_dates",
    "identifiers",
    "is_blank_label",
    "is_categorical",
    "is_summary_word",
    "listed",
    "name_rows",
    "numbers",
    "own_copy",
    "parse_formula",
    "parse_numbers",
    "quoted",
    "read_table",
    "reading_notes",
    "variable_values",
    "weights",
    "write_csv",
]
