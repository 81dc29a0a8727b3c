"""Finding a sample sheet's columns, and reading its ages, sexes and diseases."""

import difflib
import re

import numpy as np
import pandas as pd

from cohortkit.compute import Floats
from cohortkit.errors import InputError
from cohortkit.tables import (
    categories,
    find_column,
    identifiers,
    is_blank_label,
    listed,
    name_rows,
    numbers,
    quoted,
)
from cohortkit.text import Text

CONTROL = "control"
MAX_AGE = 130

_PER_YEAR = {"year": 1.0, "month": 12.0, "week": 365.25 / 7, "day": 365.25}
_UNITS = {
    "year": "y|yr|yrs|years?|岁|周岁|年",
    "month": "mo|mos|months?|个?月",
    "week": "wk|wks|weeks?|周",
    "day": "d|days?|天",
}
_ANY_UNIT = "|".join(_UNITS.values())
_AGE_WITH_UNIT = re.compile(rf"(.*\d) *({_ANY_UNIT})\.?(?: old)?", re.IGNORECASE)
_AGE_HEADING = re.compile(rf"(?:age|年龄)(?:in)?({_ANY_UNIT})?")
# By preference. Headings are compared in lower case, without spaces or punctuation.
_HEADINGS = {
    "sample_id": [
        "sampleid",
        "samplename",
        "sample",
        "geoaccession",
        "id",
        "样本编号",
        "样本号",
        "样本id",
        "样本",
    ],
    "age": ["age", _AGE_HEADING.pattern],
    "sex": ["sex", "gender", "性别"],
    "donor": ["donor", "donorid", "供体"],
    "study": ["study", "studyid", "site", "研究"],
    "disease": ["disease", "diseasestate", "diseasestatus", "疾病"],
}
_CONTROLS = {
    *(
        "control",
        "controls",
        "ctrl",
        "healthy",
        "healthy control",
        "normal",
        "unaffected",
        "none",
        "no disease",
    ),
    *("0", "no", "n", "false", "对照", "对照组", "健康", "正常", "否", "无"),
}
_SEXES = dict.fromkeys(("f", "female", "woman", "女"), "F") | dict.fromkeys(("m", "male", "man", "男"), "M")


def choose_column(sheet: pd.DataFrame, role: str, given: str | None) -> str | None:
    """The column that an option names, or else the one with a usual heading for its role."""
    if given is not None:
        return find_column(sheet, given)
    if role in sheet.columns:
        return role
    for pattern in _HEADINGS[role]:
        found = [name for name in sheet.columns if re.fullmatch(pattern, _bare(name))]
        if len(found) > 1:
            raise InputError(
                f"The columns {listed(found)} could each be {role}. Name one with the option {role}."
            )
        if found:
            return str(found[0])
    return None


def read_ages(sheet: pd.DataFrame, name: str) -> tuple[Floats, list[Text]]:
    """Ages in years. The heading or each cell may give a unit, as GEO's do."""
    heading = _AGE_HEADING.fullmatch(_bare(name)) or re.search(
        r"(months?|weeks?|(?<!birth)days?)$", _bare(name)
    )
    per_year = np.full(len(sheet), _per_year(heading[1] if heading else None))
    if sheet[name].dtype.kind not in "fiu":
        cells = identifiers(sheet, name)
        for row, cell in enumerate(cells):
            if cell and (parts := _AGE_WITH_UNIT.fullmatch(cell)):
                cells[row], per_year[row] = parts[1], _per_year(parts[2])
        sheet = sheet.copy()
        sheet[name] = cells
    ages = numbers(sheet, name) / per_year
    if (impossible := (ages <= -1) | (ages > MAX_AGE)).any():
        raise InputError(
            f"Column {quoted(name)} has the age {ages[impossible][0]:g} in {name_rows(sheet, impossible)}. "
            f"Ages are years, above -1 and at most {MAX_AGE}: empty the cell if it is a code for missing, or "
            "put the unit in the heading, as in 'age (months)'."
        )
    converted = (per_year != 1).any()
    return ages, [Text("Ages in months, weeks or days were converted to years.")] if converted else []


def read_sexes(sheet: pd.DataFrame, name: str) -> np.ndarray:
    """F and M for their usual spellings; other codes stay as they are."""
    column = categories(sheet, name, as_typed=True)
    levels = [
        None if level.lower() in ("unknown", "u", "未知") else _SEXES.get(level.lower(), level)
        for level in column.levels
    ]
    return np.array([*levels, None], dtype=object)[column.codes]


def read_diseases(sheet: pd.DataFrame, name: str, control: str | None, *, strict: bool) -> np.ndarray:
    """Each row's disease, with every control spelled `CONTROL`. If `strict`, controls must be clear."""
    column = categories(sheet, name)
    if control is not None:
        controls = [level for level in column.levels if level.casefold() == str(control).casefold()]
    else:
        controls = [level for level in column.levels if level.casefold() in _CONTROLS]
    if not controls and (control is not None or (strict and len(column.levels) > 1)):
        raise InputError(
            f"Cannot tell which of {listed(column.levels)} in column {quoted(name)} marks the controls. "
            "Name it with the option control."
        )
    for level in set(column.levels) - set(controls):
        if any(_is_opposite(level, other) or _is_opposite(other, level) for other in controls):
            continue
        if level.casefold() == CONTROL or difflib.get_close_matches(
            level.casefold(), map(str.casefold, controls), cutoff=0.82
        ):
            raise InputError(
                f"Column {quoted(name)} has {quoted(level)} in {name_rows(sheet, column.rows_with(level))}, "
                f"which is too like the controls' {listed(controls)} to be a disease. Correct it."
            )
    levels = [
        CONTROL if level in controls else None if is_blank_label(level) else level for level in column.levels
    ]
    return np.array([*levels, None], dtype=object)[column.codes]


def _is_opposite(label: str, other: str) -> bool:
    """As "unaffected" is of "affected", which would otherwise pass for a typo."""
    return bool(re.fullmatch(rf"(?:un|ab|non?)[ _-]?{re.escape(other)}", label, re.IGNORECASE))


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold().removesuffix(":ch1"))


def _per_year(unit: str | None) -> float:
    matches = (name for name, pattern in _UNITS.items() if re.fullmatch(pattern, (unit or "y").lower()))
    return _PER_YEAR[next(matches)]
