"""What is shown for each sample: the ages and intervals that are withheld, and the table of them."""

from typing import Any

import numpy as np
import pandas as pd

from cohortkit.clock._clocks.age import UNCHECKED, Ages
from cohortkit.clock._model import Subjects
from cohortkit.compute import Floats
from cohortkit.results import beside_input


def shown_ages(ages: Ages, *, force: bool, recalibrated: bool = False) -> tuple[Floats, Floats]:
    """Ages, blank without enough probes; and half-widths, blank for samples unlike the training data.

    A recalibrated clock's interval comes from the sample's own study, so a flag does not withhold it.
    """
    vouched = ages.enough_probes if recalibrated else ages.reason == ""
    return np.where(ages.enough_probes | force, ages.predicted, np.nan), np.where(
        vouched, ages.half_width, np.nan
    )


def subject_frame(subjects: Subjects) -> pd.DataFrame:
    """Every row of the sample sheet, then our columns."""
    people, ages, predicted = subjects.people, subjects.ages, subjects.predicted
    unfamiliar = pd.Series(ages.reason != "")
    if (unchecked := ages.reason == UNCHECKED).any() or len(people.rows) < len(people.table):
        unfamiliar = unfamiliar.astype("boolean").mask(unchecked)
    columns: dict[str, Any] = {
        "predicted_age": predicted,
        "age_low": predicted - subjects.half_width,
        "age_high": predicted + subjects.half_width,
        "acceleration": subjects.acceleration,
        "age_gap": predicted - people.ages,
        "unfamiliar": unfamiliar,
        "reason": ages.reason.astype(object),
        "distance": ages.distance,
        "probes_observed": ages.probes_observed,
        "weight_observed": ages.weight_observed,
    }
    if subjects.folds is not None:
        columns["held_out_fold"] = pd.array(subjects.folds + 1, dtype="Int64")
    columns |= {f"risk_{disease}": chances for disease, chances in subjects.risks.items()}
    ours = pd.DataFrame(columns).set_axis(people.rows).reindex(range(len(people.table)))
    ours.insert(0, "used", people.by_row(subjects.used))
    sheet = people.table
    if "sample_id" in sheet and _same_ids(sheet["sample_id"], people.ids):
        sheet = sheet.assign(sample_id=people.ids)
    else:
        ours.insert(0, "sample_id", people.ids)
    return beside_input(sheet, ours)


def _same_ids(column: pd.Series, ids: np.ndarray) -> bool:
    known = pd.notna(ids)
    return bool((column[known].astype(str).to_numpy() == ids[known]).all())
