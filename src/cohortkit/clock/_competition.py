"""The submission file and first-round score of the 2023 World Science Intelligence Competition."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cohortkit.errors import InputError
from cohortkit.results.atomic import new_file


def competition_score(age: ArrayLike, predicted: ArrayLike, is_case: ArrayLike) -> float:
    """The mean of the controls' and the cases' mean absolute error; lower is better.

    An overestimate of a case's age counts half, since disease is expected to age its tissue.
    """
    age, predicted, labels = np.asarray(age, float), np.asarray(predicted, float), np.asarray(is_case)
    if not age.shape == predicted.shape == labels.shape:
        raise InputError("age, predicted and is_case must have the same length.")
    if not np.isfinite(predicted - age).all():
        raise InputError("The score needs an age and a prediction for every sample.")
    if set(labels.tolist()) != {0, 1}:
        raise InputError("The score needs both controls and cases, with is_case as 0 and 1.")
    error, cases = predicted - age, labels.astype(bool)
    case_error = np.where(error >= 0, error / 2, -error)[cases]
    return float(np.abs(error[~cases]).mean() + case_error.mean()) / 2


def write_submission(path: str | PathLike[str], sample_ids: ArrayLike, ages: ArrayLike) -> None:
    """Write ``submit.txt``: ages to two decimals, none below 0.

    The scorer does not match ids, so give every sample of ``testmap.csv``, in its order.
    """
    table = pd.DataFrame({"sample_id": np.asarray(sample_ids), "age": np.asarray(ages, float)})
    if len(blank := table["sample_id"][~np.isfinite(table["age"])]):
        raise InputError(
            f"A submission needs an age for every sample, but {len(blank):,} have none, such as "
            f"{blank.iloc[0]!r}. Set force to predict from the probes that they have."
        )
    table["age"] = table["age"].clip(lower=0) + 0.0
    with new_file(Path(path)) as partial:
        table.to_csv(partial, index=False, float_format="%.2f", lineterminator="\n")
