"""A sample sheet, joined to a matrix by id and never by position."""

import re
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from cohortkit.clock._data import geo
from cohortkit.clock._data.ids import quote
from cohortkit.clock._data.layout import read_geo_sheet
from cohortkit.clock._data.matrix import Matrix
from cohortkit.clock._data.sheet_columns import choose_column, read_ages, read_diseases, read_sexes
from cohortkit.clock._data.stream import open_text
from cohortkit.compute import Floats, Ints
from cohortkit.errors import InputError
from cohortkit.tables import (
    Data,
    as_frame,
    find_column,
    folded,
    identifiers,
    name_rows,
    quoted,
    read_table,
    reading_notes,
)
from cohortkit.text import Text

SHEET_OPTIONS = ("sample_id", "age", "sex", "donor", "study", "disease", "control")


@dataclass(frozen=True, eq=False)
class Samples:
    """The samples that are in both a matrix and its sheet, in the sheet's order.

    Attributes
    ----------
    table, ids
        Every row of the sheet and then a row for each sample that only the matrix has; and their ids.
    rows
        The row of `table` for each column of `matrix`.
    age, sex, donor, study, disease
        One value for each column of `matrix`, NaN or None where blank; None if the sheet has no such column.
    """

    matrix: Matrix
    table: pd.DataFrame
    ids: np.ndarray
    rows: Ints
    age: Floats
    sex: np.ndarray | None
    donor: np.ndarray | None
    study: np.ndarray | None
    disease: np.ndarray | None
    sheet_rows: int
    notes: tuple[Text, ...]

    def column(self, name: str) -> np.ndarray:
        """Any column as text, for each column of `matrix`."""
        return _labels(self.table, name)[self.rows]


def read_sheet(sheet: Data, encoding: str | None = None) -> pd.DataFrame:
    """A sample sheet from a frame, a table of any format, or a GEO series matrix."""
    if not isinstance(sheet, str | PathLike):
        return as_frame(sheet)
    path = Path(sheet).expanduser()
    if path.is_file() and (path.suffix.lower() in (".txt", ".gz", ".tsv")):
        with open_text(path, encoding) as stream:
            is_series = geo.is_metadata(stream.decode(stream.readline()))
            if is_series and (found := read_geo_sheet(stream)) is not None:
                return found
    return read_table(path, encoding=encoding)


def join_samples(
    matrix: Matrix,
    sheet: Data = None,
    *,
    sample_id: str | None = None,
    age: str | None = None,
    sex: str | None = None,
    donor: str | None = None,
    study: str | None = None,
    disease: str | None = None,
    control: str | None = None,
    encoding: str | None = None,
    need_age: bool = True,
) -> Samples:
    """Join `sheet`, or else the one inside the matrix, or else (unless `need_age`) just the matrix's ids.

    With `need_age` the samples are to be learnt from; otherwise they are to be predicted, and those that
    the sheet lacks stay in the matrix too, after the others.
    """
    table = matrix.sheet if sheet is None else read_sheet(sheet, encoding)
    if table is None:
        if need_age:
            raise InputError("A sample sheet is needed: a table with the columns sample_id and age.")
        table = pd.DataFrame({"sample_id": matrix.samples.astype(object)})
    table, id_name = _with_ids(table, sample_id, matrix)
    given = {"age": age, "sex": sex, "donor": donor, "study": study, "disease": disease}
    names = {role: name for role in given if (name := choose_column(table, role, given[role]))}
    if need_age and "age" not in names:
        find_column(table, "age")
    values, notes = _read_columns(table, names, control, need_age)

    ids, position = _match(table, id_name, matrix)
    unlisted = np.setdiff1d(np.arange(len(matrix.samples)), position)
    notes = [*reading_notes(table), *_choices({"sample_id": id_name, **names}), *notes]
    notes += _mismatches(int((position < 0).sum()), len(unlisted))
    sheet_rows = len(table)
    position = np.append(position, np.full(len(unlisted), -1) if need_age else unlisted)
    rows = np.flatnonzero(position >= 0)
    padded = {role: np.append(column, [None] * len(unlisted))[rows] for role, column in values.items()}
    return Samples(
        matrix=matrix.select(samples=position[rows]),
        table=_extended(table, id_name, matrix.samples[unlisted].tolist()),
        ids=np.append(ids, matrix.samples[unlisted].astype(object)),
        rows=rows,
        age=padded["age"].astype(float) if "age" in padded else np.full(len(rows), np.nan),
        sex=padded.get("sex"),
        donor=padded.get("donor"),
        study=padded.get("study"),
        disease=padded.get("disease"),
        sheet_rows=sheet_rows,
        notes=tuple(notes),
    )


def _with_ids(table: pd.DataFrame, given: str | None, matrix: Matrix) -> tuple[pd.DataFrame, str]:
    """The sheet and its column of ids: the one named, or else the only one that holds the matrix's ids."""
    known = set(matrix.samples.tolist())
    name = choose_column(table, "sample_id", given)
    if name and (given or known & set(identifiers(table, name))):
        return table, name
    # Numbers that happen to match, such as row numbers, are no evidence.
    worded = {sample for sample in known if not sample.isdigit()}
    if len(holding := [column for column in table.columns if worded & set(identifiers(table, column))]) == 1:
        return table, holding[0]
    if name is None and (table.index.name == "sample_id" or worded & set(map(str, table.index))):
        return table.rename_axis("sample_id").reset_index(), "sample_id"
    return table, name or find_column(table, "sample_id")


def _match(table: pd.DataFrame, name: str, matrix: Matrix) -> tuple[np.ndarray, Ints]:
    """Each row's id, and its column of the matrix or -1."""
    ids = _labels(table, name)
    if (repeated := pd.Index(ids).duplicated() & pd.notna(ids)).any():
        first = ids[repeated][0]
        raise InputError(
            f"The sample id {quoted(first)} is repeated in {name_rows(table, ids == first)} of the sample "
            "sheet. Give each sample one row; replicates of a person share a donor, not an id."
        )
    position = pd.Index(matrix.samples, dtype=object).get_indexer(pd.Index(ids, dtype=object))
    _match_loosely(ids, position, matrix.samples.tolist())
    if (position < 0).all():
        raise InputError(
            "No sample is in both the matrix and the sheet. The matrix has "
            f"{quote(matrix.samples[:4].tolist())}; the sheet's column {quoted(name)} has "
            f"{quote(ids[:4].tolist())}."
        )
    return ids, position


def _match_loosely(ids: np.ndarray, position: Ints, samples: list[str]) -> None:
    """Pair the ids left over that differ only in case, spacing or R's renaming, if that leaves no doubt."""
    columns: dict[str, list[int]] = defaultdict(list)
    rows: dict[str, list[int]] = defaultdict(list)
    for column in np.setdiff1d(np.arange(len(samples)), position).tolist():
        columns[_loosely(samples[column])].append(column)
    for row in np.flatnonzero((position < 0) & pd.notna(ids)).tolist():
        rows[_loosely(ids[row])].append(row)
    for key, found in rows.items():
        if len(found) == len(columns[key]) == 1:
            position[found[0]] = columns[key][0]


def _loosely(sample: str) -> str:
    """R's read.csv turns the heading 9340-R01 into X9340.R01."""
    return re.sub(r"\W", ".", folded(re.sub(r"^X(?=\d)", "", sample)))


def _read_columns(
    table: pd.DataFrame, names: dict[str, str], control: str | None, strict: bool
) -> tuple[dict[str, np.ndarray], list[Text]]:
    values: dict[str, np.ndarray] = {
        role: _labels(table, names[role]) for role in ("donor", "study") if role in names
    }
    notes: list[Text] = []
    if "age" in names:
        values["age"], notes = read_ages(table, names["age"])
    if "sex" in names:
        values["sex"] = read_sexes(table, names["sex"])
    if "disease" in names:
        values["disease"] = read_diseases(table, names["disease"], control, strict=strict)
    return values, notes


def _labels(table: pd.DataFrame, name: str) -> np.ndarray:
    return np.array(identifiers(table, name), dtype=object)


def _extended(table: pd.DataFrame, id_name: str, ids: list[str]) -> pd.DataFrame:
    if not ids:
        return table
    exact = {name: "Int64" for name, kind in table.dtypes.items() if kind.kind in "iu"}
    longer = table.astype(exact).reset_index(drop=True).reindex(range(len(table) + len(ids)))
    longer[id_name] = [*identifiers(table, id_name), *ids]
    return longer


def _choices(names: dict[str, str]) -> list[Text]:
    return [
        Text("The column {column} was taken as {role}.", column=name, role=role)
        for role, name in names.items()
        if name.casefold() != role
    ]


def _mismatches(sheet_only: int, matrix_only: int) -> list[Text]:
    notes = []
    if sheet_only:
        notes.append(
            Text("Rows of the sample sheet that are not in the matrix: {count:,}.", count=sheet_only)
        )
    if matrix_only:
        notes.append(
            Text("Samples of the matrix that are not in the sample sheet: {count:,}.", count=matrix_only)
        )
    return notes
