"""From a profile model and a formula that names `profile` to a hazard on the latent profiles."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Ints
from cohortkit.errors import InputError
from cohortkit.hazard._classic import PARAMETRIC_MODELS, ParametricFit, fit_latent
from cohortkit.hazard._intervals import Intervals
from cohortkit.results import Result, read_saved
from cohortkit.results.classification import Classification
from cohortkit.tables import Design, categories
from cohortkit.text import Text

Profiles: TypeAlias = str | PathLike[str] | Result[Any, Any]
"""A fitted profile model, or the file in which one is saved."""

COLUMN = "profile"
PROFILE_NOTE = Text(
    "The effects are those of the latent profiles, corrected for errors in their assignment by "
    "three-step maximum likelihood. Standard errors take the profile model's table of errors as known."
)


@dataclass(frozen=True)
class _ProfileModel:
    classification: Classification


def read_classification(profiles: Profiles, model: str) -> Classification:
    """The profile model's table of errors, once it is clear that hazard `model` can use it."""
    if model not in PARAMETRIC_MODELS:
        raise InputError(
            f"profiles needs a parametric model, not {model}. Choose one of {', '.join(PARAMETRIC_MODELS)}."
        )
    if not isinstance(profiles, Result | str | PathLike):
        raise InputError("profiles must be the result of fit_profiles, or the path of its model.npz.")
    source = profiles if isinstance(profiles, Result) else read_saved(profiles)
    if source.analysis != "profiles":
        raise InputError(f"profiles must be a profile model, and this is a {source.analysis} model.")
    held = source.model if isinstance(source, Result) else source.model(_ProfileModel)
    classification: Classification = held.classification
    if len(classification.names) < 2:
        raise InputError("The profile model has a single profile, so there are no profiles to compare.")
    return classification


def with_profile_factor(frame: pd.DataFrame, classification: Classification) -> pd.DataFrame:
    """The frame with its assigned profiles as categories, although they are written as numbers."""
    if COLUMN not in frame.columns:
        raise InputError(
            f"With profiles, the data need the column {COLUMN!r}: use the profile analysis's subjects.csv, "
            "or its augment()."
        )
    assigned, names = categories(frame, COLUMN), classification.names
    if strangers := [level for level in assigned.levels if level not in names]:
        raise InputError(
            f"Column {COLUMN!r} holds {strangers[0]!r}, but the profile model has only {', '.join(names)}. "
            "The data and the model must come from the same profile analysis."
        )
    codes = np.array([*(names.index(level) for level in assigned.levels), -1])[assigned.codes]
    return frame.assign(**{COLUMN: pd.Categorical.from_codes(codes, names)})


def fit_on_profiles(
    model: str,
    classification: Classification,
    rows: Intervals,
    design: Design,
    frame: pd.DataFrame,
    used: Bools,
    clusters: Ints | None,
) -> ParametricFit:
    """Fit the `used` rows of a frame from `with_profile_factor`; `rows` and `clusters` hold those alone."""
    levels = next((variable.levels for variable in design.variables if variable.name == COLUMN), None)
    if not levels:
        raise InputError(f"With profiles, the formula must hold the term {COLUMN}, as in `~ {COLUMN} + age`.")
    if absent := [name for name in classification.names if name not in levels]:
        raise InputError(
            f"Nobody in the rows used is assigned to profile {absent[0]}, so its hazard cannot be estimated. "
            "The data and the model must come from the same profile analysis."
        )
    people = frame[used]
    designs = [design.build(people, fixed={COLUMN: name}).matrix for name in classification.names]
    assigned = people[COLUMN].cat.codes.to_numpy(np.int64)
    return fit_latent(model, rows, designs, design.columns, assigned, classification.errors, clusters)
